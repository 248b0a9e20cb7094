/* A ball comes out with the right value in the right place, however it was scanned. */
#include "support/balls.h"

#include <stdlib.h>

static const double MID_PLANE = 0.005, OFF_PLANE = 0.01;
static const tl_grid CUBE = {{64, 64, 44}, {1, 1, 1}, {0, 0, 0}};

static tl_ellipsoid off_axis_ball(void) { return ball_at(9.3, -6.1, 0, 16); }

static tl_array ball_volume(tl_scan *scan, tl_grid grid, tl_ellipsoid ball)
{
    tl_array projections = project_ball(scan, ball),
             volume = reconstruct_on_device(scan, &grid, &projections, NULL, NULL);
    free(projections.data);
    tl_scan_free(scan);
    return volume;
}

/* Frees the scans. */
static void assert_same_values(tl_scan *scan, tl_scan *other)
{
    const tl_grid inside_field = {{44, 44, 20}, {1, 1, 1}, {0, 0, 0}};
    tl_array expected = ball_volume(scan, inside_field, off_axis_ball()),
             volume = ball_volume(other, inside_field, off_axis_ball());
    ASSERT_NEAR(volume_error(&volume, &expected), 0, 1e-4);
    free(expected.data);
    free(volume.data);
}

static tl_scan *scan_at(tl_scan_options options, const double *degrees)
{
    tl_scan *scan = NULL;
    options.degrees = degrees;
    ASSERT_OK(tl_scan_create(&options, &scan, &test_error));
    return scan;
}

DEVICE_TEST(case_1_voxels_that_are_not_cubes)
{
    const tl_grid grids[] = {{{120, 120, 24}, {0.5, 0.5, 2}, {0}}, {{64, 100, 44}, {1, 0.6, 1}, {0}}};
    for (int i = 0; i < 2; i++)
        check_ball(even_scan(cone_beam(120, 50, 80), 0, 360), grids[i], off_axis_ball(), MID_PLANE);
}

DEVICE_TEST(case_2_any_number_of_views)
{
    const int64_t counts[] = {180, 360, 1441};
    for (int i = 0; i < 3; i++) {
        check_ball(even_scan(cone_beam(counts[i], 30, 48), 0, 360), (tl_grid){{32, 32, 28}, {1, 1, 1}, {0}},
                   ball_at(2, 1, 0, 11), MID_PLANE);
        check_ball(even_scan(parallel_beam(counts[i], 30, 48), 0, 180),
                   (tl_grid){{32, 32, 28}, {1, 1, 1}, {0}}, ball_at(2, 1, 0, 11), MID_PLANE);
    }
}

DEVICE_TEST(case_2_any_scale)
{
    const double scales[] = {1e-3, 1e3};
    for (int i = 0; i < 4; i++) {
        double s = scales[i / 2];
        tl_scan_options options = i % 2 ? cone_beam(120, 50, 80) : parallel_beam(120, 50, 80);
        options.source_to_axis *= s;
        options.source_to_detector *= s;
        options.pixel[0] = options.pixel[1] *= s;
        check_ball(even_scan(options, 0, 360), (tl_grid){{64, 64, 44}, {s, s, s}, {0}},
                   ball_at(9.3 * s, -6.1 * s, 0, 16 * s), MID_PLANE);
    }
}

/* Off the mid-plane, FDK itself shades a short scan's ball, moving its centroid by about radius^2 / (7 R).
 * So whole balls are scanned from the benchmarks' distance, and a wide fan is judged in its mid-plane. */
static tl_scan_options distant_cone(int64_t views, int64_t rows, int64_t columns)
{
    tl_scan_options options = cone_beam(views, rows, columns);
    options.source_to_axis = 1024;
    options.source_to_detector = 1536;
    return options;
}

static void check_short_scan(double axis_column, double start, double direction, double extra_degrees)
{
    for (int wide = 0; wide < 2; wide++) {
        tl_scan_options options = (wide ? cone_beam : distant_cone)(150, 50, 80);
        options.axis_column = axis_column;
        double range = 180 + 2 * tl_degrees(atan(40 / options.source_to_axis)) + extra_degrees;
        tl_grid grid = CUBE;
        if (wide) grid.size[2] = 1;
        assert_int_equal(
            check_ball(even_scan(options, start, direction * range), grid, off_axis_ball(), MID_PLANE),
            TL_WEIGHTING_SHORT_SCAN);
    }
}

DEVICE_TEST(case_6_short_scans)
{
    const double starts[] = {0, 37, -110, 275.5};
    for (int i = 0; i < 8; i++) check_short_scan(TL_UNSET, starts[i / 2], i % 2 ? -1 : 1, 0);
    check_short_scan(TL_UNSET, 10, 1, 100);
}

DEVICE_TEST(case_7_short_scan_slightly_off_centre) { check_short_scan(39.5 + 0.3, 20, 1, 0); }

DEVICE_TEST(too_few_angles_are_reported)
{
    for (int cone = 0; cone < 2; cone++) {
        tl_scan *scan = even_scan((cone ? cone_beam : parallel_beam)(90, 1, 80), 0, cone ? 185 : 150);
        tl_report report = tl_report_defaults();
        tl_array projections = project_ball(scan, off_axis_ball());
        free(reconstruct_on_device(scan, &(tl_grid){{8, 8, 1}, {1, 1, 1}, {0}}, &projections, NULL, &report)
                 .data);
        assert_int_equal(report.weighting, TL_WEIGHTING_LIMITED_ANGLE);
        ASSERT_NEAR(report.covered_degrees, cone ? 185 : 150, 1e-6);
        free(projections.data);
        tl_scan_free(scan);
    }
}

/* The ball reaches 65 mm from the axis, where the detector is 80 mm wide and would see 40 if centred. */
DEVICE_TEST(case_8_offset_detectors)
{
    for (int i = 0; i < 8; i++) {
        tl_scan_options options = i & 2 ? cone_beam(240, 100, 80) : parallel_beam(240, 100, 80);
        options.axis_column = 39.5 + (i & 1 ? 32 : -32);
        options.roll_degrees = i & 4 ? 1 : 0;
        tl_scan *scan = even_scan(options, 0, 360);
        tl_grid grid = {{0, 0, 1}, {0}, {0}};
        ASSERT_OK(tl_scan_fit_grid(scan, &grid, &test_error));
        assert_int_equal(grid.size[0], 144);
        assert_int_equal(check_ball(scan, grid, ball_at(20, -15, 0, 39), MID_PLANE),
                         TL_WEIGHTING_OFFSET_DETECTOR);
    }
}

DEVICE_TEST(offset_detector_with_roll_far_from_the_middle_row)
{
    tl_scan_options options = parallel_beam(240, 200, 80);
    options.axis_column = 15;
    options.roll_degrees = 0.5;
    check_ball(even_scan(options, 0, 360), (tl_grid){{64, 64, 44}, {1, 1, 1}, {0, 0, 70}},
               ball_at(3, 2, 70, 16), MID_PLANE);
}

DEVICE_TEST(case_9_repeated_angles)
{
    assert_same_values(even_scan(cone_beam(90, 30, 80), 0, 360), even_scan(cone_beam(91, 30, 80), 0, 364));
    assert_same_values(even_scan(cone_beam(90, 30, 80), 0, 360), even_scan(cone_beam(180, 30, 80), 0, 720));
    assert_same_values(even_scan(parallel_beam(90, 30, 80), 0, 180),
                       even_scan(parallel_beam(91, 30, 80), 0, 182));
}

DEVICE_TEST(case_10_uneven_angles)
{
    enum { VIEWS = 144 };
    double jittered[45], golden[VIEWS], shuffled[VIEWS], crowded[VIEWS];
    uint64_t seed = 10;
    for (int k = 0; k < 45; k++) jittered[k] = 8 * k + random_real(&seed, -3.5, 3.5);
    for (int k = 0; k < VIEWS; k++) {
        golden[k] = k * 180 * (3 - sqrt(5));
        shuffled[k] = 360. * (k * 55 % VIEWS) / VIEWS;
        crowded[k] = k < 100 ? 0.9 * k : 90 + 270. * (k - 100) / (VIEWS - 100);
    }
    for (int cone = 0; cone < 2; cone++) {
        tl_scan_options (*beam)(int64_t, int64_t, int64_t) = cone ? cone_beam : parallel_beam;
        assert_int_equal(check_ball(scan_at(beam(45, 50, 80), jittered), CUBE, off_axis_ball(), MID_PLANE),
                         TL_WEIGHTING_FULL_TURN);
        check_ball(scan_at(beam(VIEWS, 50, 80), golden), CUBE, off_axis_ball(), MID_PLANE);
        assert_same_values(even_scan(beam(VIEWS, 30, 80), 0, 360), scan_at(beam(VIEWS, 30, 80), shuffled));

        /* A ball looks the same from every side, so only a long object shows that weights follow gaps. */
        tl_ellipsoid rod = {BALL_VALUE, {0, 0, 0}, {10, 28, 16}, 30};
        tl_array volume = ball_volume(scan_at(beam(VIEWS, 50, 80), crowded), CUBE, rod);
        ASSERT_NEAR(inner_mean(&volume, &CUBE, rod) / BALL_VALUE, 1, MID_PLANE);
        free(volume.data);
    }
}

DEVICE_TEST(case_11_half_and_full_parallel_turns)
{
    assert_int_equal(
        check_ball(even_scan(parallel_beam(90, 50, 80), 0, 180), CUBE, off_axis_ball(), MID_PLANE),
        TL_WEIGHTING_HALF_TURN);
    assert_same_values(even_scan(parallel_beam(90, 30, 80), 0, 180),
                       even_scan(parallel_beam(180, 30, 80), 0, 360));
    assert_same_values(even_scan(parallel_beam(90, 30, 80), 0, 180),
                       even_scan(parallel_beam(120, 30, 80), 0, 240));
}

DEVICE_TEST(case_12_a_point_on_the_axis)
{
    for (int i = 0; i < 8; i++) {
        int64_t pixels = 32 + (i & 1), n = 16 + (i >> 1 & 1);
        tl_grid grid = {{n, n, n}, {1, 1, 1}, {0}};
        tl_array volume =
            ball_volume(even_scan((i & 4 ? cone_beam : parallel_beam)(64, pixels, pixels), 0, 360), grid,
                        ball_at(0, 0, 0, 1.5));
        const float *value = volume.data;
        double sum = 0, moment[3] = {0};
        for (int64_t at = 0; at < n * n * n; at++) {
            const int64_t index[] = {at % n, at / n % n, at / n / n};
            sum += value[at] * value[at];
            for (int axis = 0; axis < 3; axis++) moment[axis] += value[at] * value[at] * (double)index[axis];
        }
        for (int axis = 0; axis < 3; axis++) ASSERT_NEAR(moment[axis] / sum, (double)(n - 1) / 2, 1e-3);
        free(volume.data);
    }
}

DEVICE_TEST(a_region_off_the_mid_plane)
{
    tl_scan_options options = cone_beam(180, 70, 100);
    options.central_row = 20;
    check_ball(even_scan(options, 0, 360), (tl_grid){{33, 31, 32}, {1, 1, 1}, {20, -10, 18}},
               ball_at(20.4, -10.2, 18.3, 12), OFF_PLANE);
}

DEVICE_TEST(a_fan_beam)
{
    tl_scan_options options = cone_beam(360, 1, 200);
    options.source_to_axis = 150;
    options.source_to_detector = 225;
    check_ball(even_scan(options, 0, 360), (tl_grid){{128, 128, 1}, {1, 1, 1}, {0}}, ball_at(30, 20, 0, 25),
               MID_PLANE);
    check_ball(even_scan(options, 0, -250), (tl_grid){{128, 128, 1}, {1, 1, 1}, {0}}, ball_at(30, 20, 0, 25),
               MID_PLANE);
}

DEVICE_TEST(detectors_that_are_rolled_or_on_their_side)
{
    const double rolls[] = {2, 90, -89, 180};
    for (int i = 0; i < 8; i++) {
        tl_scan_options options = i % 2 ? cone_beam(120, 76, 80) : parallel_beam(120, 76, 80);
        options.roll_degrees = rolls[i / 2];
        check_ball(even_scan(options, 0, 360), CUBE, off_axis_ball(), MID_PLANE);
    }
}

DEVICE_TEST(vectors_with_a_slanted_mirrored_and_shaken_detector)
{
    uint64_t seed = 3;
    for (int cone = 0; cone < 2; cone++) {
        tl_scan *scan = even_scan((cone ? distant_cone : parallel_beam)(150, 56, 90), 0, cone ? 220 : 180);
        for (int64_t k = 0; k < 150; k++) {
            tl_view *view = &scan->views[k];
            view->column_step = tl_moved(tl_scaled(view->column_step, -1), 0.3,
                                         tl_cross(view->column_step, tl_unit(view->row_step)));
            view->centre = tl_moved(view->centre, random_real(&seed, -2, 2), view->column_step);
            view->centre = tl_moved(view->centre, random_real(&seed, -2, 2), view->row_step);
        }
        tl_scan *shaken = NULL;
        ASSERT_OK(tl_scan_with_views(scan, scan->views, 150, &shaken, &test_error));
        tl_scan_free(scan);
        check_ball(shaken, CUBE, off_axis_ball(), MID_PLANE);
    }
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(case_1_voxels_that_are_not_cubes),
        cmocka_unit_test(case_2_any_number_of_views),
        cmocka_unit_test(case_2_any_scale),
        cmocka_unit_test(case_6_short_scans),
        cmocka_unit_test(case_7_short_scan_slightly_off_centre),
        cmocka_unit_test(too_few_angles_are_reported),
        cmocka_unit_test(case_8_offset_detectors),
        cmocka_unit_test(offset_detector_with_roll_far_from_the_middle_row),
        cmocka_unit_test(case_9_repeated_angles),
        cmocka_unit_test(case_10_uneven_angles),
        cmocka_unit_test(case_11_half_and_full_parallel_turns),
        cmocka_unit_test(case_12_a_point_on_the_axis),
        cmocka_unit_test(a_region_off_the_mid_plane),
        cmocka_unit_test(a_fan_beam),
        cmocka_unit_test(detectors_that_are_rolled_or_on_their_side),
        cmocka_unit_test(vectors_with_a_slanted_mirrored_and_shaken_detector),
    };
    return run_on_devices(tests, TL_COUNT_OF(tests), argc, argv);
}
