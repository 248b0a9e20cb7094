/* Helical scans come out with the right values in the right places. */
#include "geometry/grid.h"
#include "reconstruct/fbp.h"
#include "reconstruct/window.h"
#include "support/balls.h"

#include <stdlib.h>

enum { ROWS = 16, COLUMNS = 80, TURN_VIEWS = 120 };

static tl_scan_options helical_cone(double pitch, double turns)
{
    tl_scan_options options = cone_beam((int64_t)(TURN_VIEWS * turns), ROWS, COLUMNS);
    options.source_to_axis = 120;
    options.source_to_detector = 180;
    options.feed = pitch * ROWS;
    return options;
}

static tl_scan *helix(tl_scan_options options, double sense)
{
    return even_scan(options, 25, sense * 360 * (double)options.views / TURN_VIEWS);
}

static tl_grid fitted(const tl_scan *scan, double voxel)
{
    tl_grid grid = tl_grid_defaults();
    grid.voxel[0] = grid.voxel[1] = voxel;
    ASSERT_OK(tl_scan_fit_grid(scan, &grid, &test_error));
    return grid;
}

/* The largest error in Hounsfield units of a slice's mean over a disc. */
static double worst_slice(const tl_array *volume, const tl_grid *grid, double x, double y, double radius)
{
    const float *value = volume->data;
    double worst = 0;
    for (int64_t k = 0; k < grid->size[2]; k++) {
        double sum = 0, count = 0;
        for (int64_t j = 0; j < grid->size[1]; j++)
            for (int64_t i = 0; i < grid->size[0]; i++, value++)
                if (hypot(tl_grid_position(grid, 0, (double)i) - x,
                          tl_grid_position(grid, 1, (double)j) - y) < radius) {
                    sum += *value;
                    count++;
                }
        assert_true(isfinite(sum));
        worst = fmax(worst, fabs(1000 * (sum / count / BALL_VALUE - 1)));
    }
    return worst;
}

/* Over the whole default grid, in five discs as a scanner's uniformity is tested. */
DEVICE_TEST(case_21_a_water_cylinder)
{
    const tl_ellipsoid water = {BALL_VALUE, {1.5, -2, 0}, {33, 33, 1e5}, 0};
    const double discs[][2] = {{0, 0}, {22, 0}, {0, 22}, {-22, 0}, {0, -22}};
    for (int i = 0; i < 4; i++) {
        tl_scan_options options = helical_cone(i & 1 ? 0.5 : 1, 3);
        options.curved = i & 2;
        tl_scan *scan = helix(options, i == 0 || i == 3 ? 1 : -1);
        tl_grid grid = fitted(scan, 2);
        tl_report report = tl_report_defaults();
        tl_array projections = project_ball(scan, water),
                 volume = reconstruct_on_device(scan, &grid, &projections, NULL, &report);
        assert_int_equal(report.weighting, TL_WEIGHTING_HELICAL);
        ASSERT_NEAR(report.covered_degrees, 1080, 1e-6);
        assert_true((double)grid.size[2] > 2 * options.feed);
        for (size_t k = 0; k < TL_COUNT_OF(discs); k++) {
            double worst =
                worst_slice(&volume, &grid, water.centre[0] + discs[k][0], water.centre[1] + discs[k][1], 5);
            ASSERT_NEAR(worst, 0, 5);
        }
        free(projections.data);
        free(volume.data);
        tl_scan_free(scan);
    }
}

static void check_off_axis_ball(tl_scan *scan)
{
    check_ball(scan, (tl_grid){{28, 28, 28}, {1, 1, 1}, {17, -14, 2}}, ball_at(17.3, -14.1, 2.4, 11), 0.005);
}

DEVICE_TEST(a_ball_is_right_in_either_sense)
{
    for (int i = 0; i < 8; i++) {
        tl_scan_options options = helical_cone(i & 1 ? -1 : 1, 4);
        options.curved = i & 4;
        check_off_axis_ball(helix(options, i & 2 ? -1 : 1));
    }
}

DEVICE_TEST(a_ball_is_right_at_any_pitch)
{
    const double pitches[] = {0.02, 0.3, 1.45};
    for (size_t i = 0; i < TL_COUNT_OF(pitches); i++) {
        tl_scan_options options = helical_cone(pitches[i], i == 1 ? 7 : 3);
        if (i == 0) options.rows = 40;
        check_off_axis_ball(helix(options, 1));
    }
}

DEVICE_TEST(a_ball_is_right_on_any_detector)
{
    for (int i = 0; i < 8; i++) {
        tl_scan_options options = helical_cone(0.9, 4);
        if (i == 0) options.axis_column = 40.75;
        if (i == 1) options.central_row = 5;
        if (i == 2) options.roll_degrees = 2;
        if (i == 3) options.roll_degrees = 180;
        if (i == 4) {
            options.roll_degrees = 90;
            options.rows = COLUMNS;
            options.columns = ROWS;
        }
        if (i == 5) {
            options.beam = TL_BEAM_PARALLEL;
            options.pixel[0] = options.pixel[1] = 1;
        }
        if (i >= 6) {
            options = helical_cone(0.6, 5);
            options.columns = 50;
            options.axis_column = i == 6 ? 8.3 : 40;
            options.curved = i == 7;
        }
        check_off_axis_ball(helix(options, 1));
    }
}

DEVICE_TEST(a_ball_is_right_in_a_cone_of_10_degrees)
{
    tl_scan_options options = cone_beam(2 * (int64_t)TURN_VIEWS, 64, COLUMNS);
    options.source_to_axis = 360;
    options.source_to_detector = 540;
    options.feed = 64;
    check_ball(helix(options, 1), (tl_grid){{42, 42, 42}, {1, 1, 1}, {12, -8, 0}}, ball_at(12, -8, 0, 16),
               0.005);
}

DEVICE_TEST(a_single_row)
{
    tl_scan_options options = helical_cone(0, 32);
    options.rows = 1;
    options.feed = 1;
    check_off_axis_ball(helix(options, 1));
}

DEVICE_TEST(uneven_angles_and_vectors)
{
    tl_scan_options options = helical_cone(1, 4), vectors = cone_beam(options.views, ROWS, COLUMNS);
    double degrees[4 * TURN_VIEWS];
    uint64_t seed = 5;
    for (int k = 0; k < 4 * TURN_VIEWS; k++) degrees[k] = -3.02 * k + random_real(&seed, -1.2, 1.2);
    options.degrees = degrees;
    tl_scan *scan = NULL, *same = NULL;
    ASSERT_OK(tl_scan_create(&options, &scan, &test_error));
    vectors.vectors = scan->options.vectors;
    ASSERT_OK(tl_scan_create(&vectors, &same, &test_error));
    check_off_axis_ball(scan);
    check_off_axis_ball(same);
}

/* Three slabs of the kernel's, the outer ones partly beyond the scan. */
DEVICE_TEST(case_20_slabs_read_few_views_and_equal_the_whole)
{
    for (int sense = -1; sense <= 1; sense += 2) {
        tl_scan *scan = helix(helical_cone(1, 7), sense);
        const tl_grid grid = {{20, 18, 150}, {2, 2, 1}, {3, 0, 0}};
        tl_array projections = project_ball(scan, (tl_ellipsoid){BALL_VALUE, {4, 2, 1}, {20, 15, 80}, 30});
        tl_array whole = reconstruct_on_device(scan, &grid, &projections, NULL, NULL),
                 pieces = new_volume(&grid);
        for (int64_t first = 0; first < 150; first += 10) {
            tl_grid slab = grid;
            slab.size[2] = 10;
            slab.centre[2] = tl_grid_position(&grid, 2, (double)first + 4.5);
            tl_scan_window window;
            ASSERT_OK(tl_fbp_window(scan, &slab, &window, &test_error));
            assert_in_range(window.views, 1, 2.3 * TURN_VIEWS);
            tl_array part = tl_array_slice(&pieces, 0, first, 10);
            reconstruct_window(scan, &slab, &projections, &part);
        }
        ASSERT_NEAR(volume_error(&pieces, &whole), 0, 1e-6);
        void *arrays[] = {projections.data, whole.data, pieces.data};
        for (size_t i = 0; i < TL_COUNT_OF(arrays); i++) free(arrays[i]);
        tl_scan_free(scan);
    }
}

static bool note_progress(void *user, double done)
{
    assert_true(done > *(double *)user);
    *(double *)user = done;
    return true;
}

DEVICE_TEST(little_memory_gives_the_same_volume)
{
    for (int offset = 0; offset < 2; offset++) {
        tl_scan_options options = helical_cone(-0.6, 9);
        if (offset) options.axis_column = 11.2;
        tl_scan *scan = helix(options, offset ? 1 : -1);
        const tl_grid grid = {{12, 10, 80}, {3, 3, 1}, {3, 0, 0}};
        double done = 0;
        tl_fbp_input input = {.scan = scan,
                              .grid = &grid,
                              .volume = new_volume(&grid),
                              .options = tl_reconstruct_defaults(),
                              .projections =
                                  project_ball(scan, (tl_ellipsoid){BALL_VALUE, {4, 2, 1}, {20, 15, 50}, 30}),
                              .helix_pixels = (int64_t)150 * ROWS * COLUMNS};
        input.options.values = TL_VALUES_LINE_INTEGRALS;
        input.options.progress = note_progress;
        input.options.progress_user = &done;
        tl_report report = tl_report_defaults();
        ASSERT_OK(tl_fbp(device, &input, &report, &test_error));
        ASSERT_NEAR(done, 1, 0);
        tl_array expected = reconstruct_on_device(scan, &grid, &input.projections, NULL, NULL);
        ASSERT_NEAR(volume_error(&input.volume, &expected), 0, 1e-6);
        void *arrays[] = {input.projections.data, input.volume.data, expected.data};
        for (size_t i = 0; i < TL_COUNT_OF(arrays); i++) free(arrays[i]);
        tl_scan_free(scan);
    }
}

/* Most frames are read for two laps. */
DEVICE_TEST(case_18_bad_counts_are_repaired_and_counted_once)
{
    tl_scan *scan = helix(helical_cone(1, 2), 1);
    const tl_grid grid = {{28, 28, 40}, {1, 1, 1}, {0}};
    const tl_ellipsoid ball = ball_at(1, 2, 0, 10);
    tl_array counts = project_ball(scan, ball);
    float *values = counts.data;
    for (int64_t i = 0; i < tl_element_count(counts.shape); i++)
        values[i] = i % ((int64_t)ROWS * COLUMNS) == 90 ? NAN : 500 * expf(-values[i]);
    double done = 0;
    tl_reconstruct_options options = tl_reconstruct_defaults();
    options.air = 500;
    options.progress = note_progress;
    options.progress_user = &done;
    tl_report report = tl_report_defaults();
    tl_array volume = reconstruct_on_device(scan, &grid, &counts, &options, &report);
    assert_ball_is_right(&volume, &grid, ball, 0.005);
    tl_scan_window window;
    ASSERT_OK(tl_fbp_window(scan, &grid, &window, &test_error));
    assert_int_equal(report.repaired_pixels, window.views);
    ASSERT_NEAR(done, 1, 0);
    free(counts.data);
    free(volume.data);
    tl_scan_free(scan);
}

static void assert_refused(tl_scan *scan, double voxel, const char *words)
{
    tl_grid grid = {{8, 8, 2}, {voxel, voxel, 1}, {0}};
    tl_array projections = project_ball(scan, ball_at(0, 0, 0, 1)), volume = new_volume(&grid);
    ASSERT_FAILS(tl_reconstruct(device, scan, &grid, &projections, &volume, NULL, NULL, &test_error),
                 TL_ERROR_INPUT, words);
    free(projections.data);
    free(volume.data);
    tl_scan_free(scan);
}

DEVICE_TEST(scans_that_cannot_be_inverted_name_their_cause)
{
    assert_refused(helix(helical_cone(1.8, 2), 1), 9, "a pitch of 1.8, which leaves gaps");
    assert_refused(helix(helical_cone(1, 0.55), 1), 1, "needs 180 plus its fan");
    assert_refused(helix(helical_cone(1, 2), 1), 30, "source is inside the volume");
    tl_scan_options options = helical_cone(1, 2);
    options.axis_column = 10;
    assert_refused(helix(options, 1), 9, "this offset detector allows");
    options.axis_column = -10;
    assert_refused(helix(options, 1), 1, "must see the axis");
    options = helical_cone(1, 2);
    options.axis_tilt_degrees = 20;
    assert_refused(helix(options, 1), 1, "axis_tilt");

    double degrees[2 * TURN_VIEWS];
    for (int skips = 0; skips < 2; skips++) {
        for (int k = 0; k < 2 * TURN_VIEWS; k++)
            degrees[k] = 3 * k + (skips ? 40 * (k > 99) : -9 * (k > 119));
        options = helical_cone(1, 2);
        options.degrees = degrees;
        tl_scan *scan = NULL;
        ASSERT_OK(tl_scan_create(&options, &scan, &test_error));
        assert_refused(scan, 1, skips ? "skips 43 degrees before view 100" : "view 120 turns back");
    }
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(case_21_a_water_cylinder),
        cmocka_unit_test(a_ball_is_right_in_either_sense),
        cmocka_unit_test(a_ball_is_right_at_any_pitch),
        cmocka_unit_test(a_ball_is_right_on_any_detector),
        cmocka_unit_test(a_ball_is_right_in_a_cone_of_10_degrees),
        cmocka_unit_test(a_single_row),
        cmocka_unit_test(uneven_angles_and_vectors),
        cmocka_unit_test(case_20_slabs_read_few_views_and_equal_the_whole),
        cmocka_unit_test(little_memory_gives_the_same_volume),
        cmocka_unit_test(case_18_bad_counts_are_repaired_and_counted_once),
        cmocka_unit_test(scans_that_cannot_be_inverted_name_their_cause),
    };
    return run_on_devices(tests, TL_COUNT_OF(tests), argc, argv);
}
