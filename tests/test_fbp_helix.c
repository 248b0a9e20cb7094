/* Helical scans come out with the right values in the right places. */
#include "geometry/affine.h"
#include "geometry/grid.h"
#include "geometry/helix.h"
#include "ops/fbp/fbp.h"
#include "ops/fbp/window.h"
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

/* Frees the scan, and gives it back as vectors in another place. */
static tl_scan *moved_by(tl_scan *scan, const tl_affine *map)
{
    for (tl_view *view = scan->views; view < scan->views + scan->options.views; view++)
        *view = (tl_view){(tl_scan_is_cone(scan) ? tl_affine_point : tl_affine_step)(map, view->source),
                          tl_affine_point(map, view->centre), tl_affine_step(map, view->column_step),
                          tl_affine_step(map, view->row_step)};
    tl_scan *moved = NULL;
    ASSERT_OK(tl_scan_with_views(scan, scan->views, scan->options.views, &moved, &test_error));
    tl_scan_free(scan);
    return moved;
}

static const tl_grid BALL_GRID = {{28, 28, 28}, {1, 1, 1}, {17, -14, 2}};

/* Of a smooth ball in the grid's middle, whose samples do not alias. The rays of `measured` are taken for
 * those of `stated`. */
static tl_array image_as(const tl_scan *measured, const tl_scan *stated, const tl_grid *grid)
{
    tl_array projections =
        project_ball(measured, ball_at(grid->centre[0], grid->centre[1], grid->centre[2], 11));
    float *values = projections.data;
    for (int64_t i = 0; i < tl_element_count(projections.shape); i++) values[i] = powf(values[i], 5);
    tl_array volume = reconstruct_on_device(stated, grid, &projections, NULL, NULL);
    free(projections.data);
    return volume;
}

/* Frees the scan. */
static tl_array image_of(tl_scan *scan, const tl_grid *grid)
{
    tl_array volume = image_as(scan, scan, grid);
    tl_scan_free(scan);
    return volume;
}

/* The fifth power of a chord is the line integral of (11^2 - r^2)^2, up to a factor. Frees the scan. */
static double error_of_image(tl_scan *scan, const tl_grid *grid)
{
    tl_array volume = image_of(scan, grid), truth = new_volume(grid);
    float *value = truth.data, *found = volume.data;
    for (int z = 0; z < 28; z++)
        for (int y = 0; y < 28; y++)
            for (int x = 0; x < 28; x++, found++) {
                const double squared = pow(x - 13.5, 2) + pow(y - 13.5, 2) + pow(z - 13.5, 2);
                *value++ = (float)(pow(2 * BALL_VALUE, 5) * 15 / 16 * pow(fmax(121 - squared, 0), 2));
                if (squared > 14 * 14) *found = 0; /* a corner may be outside the field */
            }
    const double error = volume_error(&volume, &truth);
    free(volume.data);
    free(truth.data);
    return error;
}

/* The image is near the steady scan's, and clearly nearer than if the straying were ignored. Frees
 * both scans. */
static void assert_mended(tl_scan *straying, tl_scan *steady, double tolerance)
{
    tl_array ignored = image_as(straying, steady, &BALL_GRID), found = image_of(straying, &BALL_GRID),
             expected = image_of(steady, &BALL_GRID);
    ASSERT_NEAR(volume_error(&found, &expected), 0,
                fmin(tolerance, 0.75 * volume_error(&ignored, &expected)));
    void *arrays[] = {ignored.data, found.data, expected.data};
    for (size_t i = 0; i < TL_COUNT_OF(arrays); i++) free(arrays[i]);
}

/* The last spot flies back further than the scan turns, which leaves half as many directions. */
DEVICE_TEST(a_focal_spot_may_fly)
{
    const double jumps[][3] = {{1.1, 0, 0}, {0, 0, 1.2}, {0.9, 3, -0.8}, {3.4, 0, 0}};
    for (size_t i = 0; i < 2 * TL_COUNT_OF(jumps); i++) {
        tl_scan_options options = helical_cone(0.9, 4);
        options.curved = i % 2;
        options.axis_column = 40.75;
        const double sense = options.curved ? 1 : -1;
        assert_mended(with_flying_spot(helix(options, sense), jumps[i / 2]), helix(options, sense),
                      i < 6 ? 0.01 : 0.03);
    }
}

DEVICE_TEST(source_and_detector_may_wobble)
{
    for (uint64_t seed = 0; seed < 6; seed++) {
        tl_scan_options options = helical_cone(seed & 1 ? 0.8 : -0.8, 4);
        options.curved = seed % 3 == 1;
        if (seed % 3 == 2) {
            options.beam = TL_BEAM_PARALLEL;
            options.pixel[0] = options.pixel[1] = 1;
        }
        tl_scan *scan = helix(options, 1);
        uint64_t random = seed;
        const double phase = random_real(&random, 0, 6), rate = random_real(&random, 0.08, 0.2);
        for (int64_t k = 0; k < options.views; k++) {
            tl_view *view = &scan->views[k];
            const tl_vector sway = {sin(rate * (double)k + phase), cos(1.3 * rate * (double)k),
                                    0.5 * sin(0.7 * rate * (double)k)};
            if (tl_scan_is_cone(scan)) view->source = tl_moved(view->source, 0.8, sway);
            view->centre = tl_moved(view->centre, random_real(&random, 0.3, 1), sway);
        }
        const tl_affine still = tl_affine_identity();
        assert_mended(moved_by(scan, &still), helix(options, 1), 0.01);
    }
}

DEVICE_TEST(vectors_may_be_floats_about_any_upright_axis)
{
    for (int i = 0; i < 4; i++) {
        tl_scan_options options = helical_cone(0.6, 5);
        options.curved = i == 1;
        if (i == 2) options.axis_column = 12.25;
        if (i == 3) options.beam = TL_BEAM_PARALLEL;
        tl_scan *scan = helix(options, 1);
        const tl_grid usual = fitted(scan, 0);
        tl_array expected = image_of(scan, &BALL_GRID);
        const tl_affine shift = {{{1, 0, 0, 150}, {0, 1, 0, -41}, {0, 0, 1, 700}}};
        scan = moved_by(helix(options, 1), &shift);
        double *numbers = (double *)scan->views;
        for (int64_t k = 0; k < 12 * options.views; k++) numbers[k] = (float)numbers[k];
        tl_grid grid = BALL_GRID, found = fitted(scan, 0);
        for (int axis = 0; axis < 3; axis++) {
            grid.centre[axis] += shift.rows[axis][3];
            assert_int_equal(found.size[axis], usual.size[axis]);
            ASSERT_NEAR(found.voxel[axis], usual.voxel[axis], 1e-5);
            ASSERT_NEAR(found.centre[axis], usual.centre[axis] + shift.rows[axis][3], 1e-3);
        }
        tl_helix fit;
        ASSERT_OK(tl_helix_init(&fit, scan, &test_error));
        assert_true(fit.steady && !fit.oblique);
        tl_helix_free(&fit);
        tl_array volume = image_of(scan, &grid);
        ASSERT_NEAR(volume_error(&volume, &expected), 0, 1e-4);
        free(volume.data);
        free(expected.data);
    }
}

/* The upright scan's own error is the blur of its samples. */
DEVICE_TEST(the_axis_may_point_anywhere)
{
    const double leans[] = {0.02, 1, 35, 90, 170};
    tl_scan_options options = helical_cone(0.9, 4);
    options.curved = true;
    const double upright = error_of_image(helix(options, 1), &BALL_GRID);
    ASSERT_NEAR(upright, 0, 0.02);
    for (size_t i = 0; i < TL_COUNT_OF(leans); i++) {
        tl_affine map = tl_affine_turn((int)i % 2, leans[i]);
        tl_affine_set_column(&map, 3, (tl_vector){5, 60, -30});
        const tl_vector centre = tl_affine_point(&map, (tl_vector){17, -14, 2});
        const tl_grid grid = {{28, 28, 28}, {1, 1, 1}, {centre.x, centre.y, centre.z}};
        tl_scan *scan = helix(options, 1);
        if (i == 2) scan = with_flying_spot(scan, (double[]){0.5, 0, 0.4});
        ASSERT_NEAR(error_of_image(moved_by(scan, &map), &grid) / upright, 1, 0.05);
    }
}

/* Three slabs of the kernel's, the outer ones partly beyond the scan. */
DEVICE_TEST(case_20_slabs_read_few_views_and_equal_the_whole)
{
    for (int kind = 0; kind < 4; kind++) {
        tl_scan *scan = helix(helical_cone(1, 7), kind % 2 ? 1 : -1);
        const tl_affine lean = tl_affine_turn(0, 3);
        if (kind == 2) scan = with_flying_spot(scan, (double[]){3.3, 2, 0.5});
        if (kind == 3) scan = moved_by(scan, &lean);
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

/* Most frames are read for two rotations. */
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

    /* The table jumps; and it moves along z while the gantry is tilted. */
    tl_scan *jumping = helix(helical_cone(1, 3), 1), *tilted = helix(helical_cone(1, 3), 1);
    for (int k = 0; k < 3 * TURN_VIEWS; k++) {
        tl_view *one = &jumping->views[k], *other = &tilted->views[k];
        one->source.z += 9 * (k > 200);
        one->centre.z += 9 * (k > 200);
        other->centre.y += 0.4 * other->source.z;
        other->source.y += 0.4 * other->source.z;
    }
    const tl_affine still = tl_affine_identity();
    assert_refused(moved_by(jumping, &still), 1, "does not: use an iterative method, such as cgls");
    assert_refused(moved_by(tilted, &still), 1, "must rise evenly along the axis that it turns about");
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
        cmocka_unit_test(a_focal_spot_may_fly),
        cmocka_unit_test(source_and_detector_may_wobble),
        cmocka_unit_test(vectors_may_be_floats_about_any_upright_axis),
        cmocka_unit_test(the_axis_may_point_anywhere),
        cmocka_unit_test(case_20_slabs_read_few_views_and_equal_the_whole),
        cmocka_unit_test(little_memory_gives_the_same_volume),
        cmocka_unit_test(case_18_bad_counts_are_repaired_and_counted_once),
        cmocka_unit_test(scans_that_cannot_be_inverted_name_their_cause),
    };
    return run_on_devices(tests, TL_COUNT_OF(tests), argc, argv);
}
