/* The corrections' geometry, and reconstructions from only the part of a scan that a grid needs. */
#include "ops/correct/measurement.h"
#include "ops/correct/plan.h"
#include "support/balls.h"

#include <stdlib.h>

static tl_scan *as_vectors(const tl_scan *scan)
{
    tl_scan_options options = scan->options;
    options.degrees = NULL;
    tl_scan *made = NULL;
    ASSERT_OK(tl_scan_create(&options, &made, &test_error));
    return made;
}

static void assert_bins_are_centred(const tl_scan *scan, const tl_corrections *asked)
{
    tl_scan *binned = NULL;
    ASSERT_OK(tl_prepare_scan(scan, asked, &binned, NULL, &test_error));
    int64_t bin = asked->bin, columns = (asked->crop_columns[1] - asked->crop_columns[0]) / bin;
    assert_int_equal(binned->options.columns, columns);
    assert_int_equal(binned->options.rows, (scan->options.rows - asked->crop_rows[0]) / bin);
    for (int64_t column = 0; column < columns; column++) {
        int64_t view = column % scan->options.views, row = column % binned->options.rows;
        double middle = (double)(bin - 1) / 2;
        tl_ray got = tl_scan_ray(binned, view, (double)column, (double)row),
               expected = tl_scan_ray(scan, view, (double)(asked->crop_columns[0] + column * bin) + middle,
                                      (double)(asked->crop_rows[0] + row * bin) + middle);
        ASSERT_NEAR(tl_length(tl_moved(got.origin, -1, expected.origin)), 0, 1e-9);
        ASSERT_NEAR(tl_length(tl_moved(got.direction, -1, expected.direction)), 0, 1e-9);
    }
    tl_scan_free(binned);
}

static void a_binned_ray_passes_through_its_pixels_middle(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 30; seed++) {
        uint64_t random = seed;
        tl_scan_options options = seed % 3 ? cone_beam(5, 17, 61) : parallel_beam(5, 17, 61);
        options.curved = seed % 3 == 2;
        options.axis_column = random_real(&random, 10, 50);
        options.roll_degrees = seed % 2 ? 90 : random_real(&random, -5, 5);
        options.feed = random_real(&random, -9, 9);
        tl_corrections asked = tl_corrections_defaults();
        asked.bin = random_integer(&random, 1, 5);
        asked.crop_columns[0] = random_integer(&random, 0, 20);
        asked.crop_columns[1] = random_integer(&random, 30, 61);
        asked.crop_rows[0] = random_integer(&random, 0, 10);
        tl_scan *scans[2] = {even_scan(options, 10, 360)};
        scans[1] = as_vectors(scans[0]);
        for (int i = 0; i < 2; i++) {
            assert_bins_are_centred(scans[i], &asked);
            tl_scan_free(scans[i]);
        }
    }
}

static tl_corrections many_corrections(void)
{
    static const double hardening[] = {1, 0.1};
    tl_corrections asked = tl_corrections_defaults();
    asked.crop_columns[0] = 1;
    asked.crop_rows[0] = 3;
    asked.zingers = 0.1;
    asked.air_columns[0] = 2;
    asked.bin = 2;
    asked.rings = true;
    asked.delta_over_beta = 300;
    asked.energy_kev = 0.01;
    asked.propagation = 100;
    asked.hardening = hardening;
    asked.hardening_terms = 2;
    return asked;
}

/* A ball, with stripes and noise. */
static tl_array measured_ball(const tl_scan *scan)
{
    tl_array projections = project_ball(scan, ball_at(3, -2, 1, 25));
    float *values = projections.data;
    for (int64_t i = 0; i < tl_element_count(projections.shape); i++)
        values[i] += (float)(0.02 * tl_uniform((uint64_t)(i % projections.strides[0])) +
                             0.01 * tl_uniform(~(uint64_t)i));
    return projections;
}

static void check_window(tl_scan *scan, const tl_corrections *asked)
{
    tl_grid grid = {{20, 20, 2}, {2, 2, 2}, {0, 0, 5}};
    tl_reconstruct_options options = tl_reconstruct_defaults();
    options.corrections = asked;
    tl_array projections = measured_ball(scan), volume = new_volume(&grid);

    tl_scan *prepared = NULL;
    ASSERT_OK(tl_prepare_scan(scan, asked, &prepared, NULL, &test_error));
    tl_array integrals = measured_ball(prepared);
    tl_prepare_options alone = tl_prepare_defaults();
    alone.corrections = asked;
    ASSERT_OK(tl_prepare(device, scan, &projections, &integrals, &alone, NULL, &test_error));
    tl_array expected = reconstruct_on_device(prepared, &grid, &integrals, NULL, NULL);

    device->memory = 1; /* so that it goes in slabs, which read only their windows */
    tl_status status =
        tl_reconstruct(device, scan, &grid, &projections, &volume, &options, NULL, &test_error);
    device->memory = 0;
    ASSERT_OK(status);
    ASSERT_NEAR(volume_error(&volume, &expected), 0, 1e-6);
    void *arrays[] = {projections.data, volume.data, integrals.data, expected.data};
    for (size_t i = 0; i < TL_COUNT_OF(arrays); i++) free(arrays[i]);
    tl_scan_free(prepared);
    tl_scan_free(scan);
}

DEVICE_TEST(a_window_gives_what_the_whole_scan_does)
{
    tl_corrections asked = many_corrections();
    check_window(even_scan(parallel_beam(33, 80, 84), 0, 180), &asked);
    tl_scan_options options = cone_beam(33, 80, 84);
    options.roll_degrees = 2;
    check_window(even_scan(options, 0, 360), &asked);
    options.roll_degrees = 90;
    check_window(even_scan(options, 0, 360), &asked);
}

DEVICE_TEST(a_helix_needs_only_some_views)
{
    tl_corrections asked = many_corrections();
    asked.rings = false;
    tl_scan_options options = cone_beam(161, 23, 84);
    options.feed = 12;
    check_window(even_scan(options, 0, 5 * 360), &asked);
}

/* Stripes run along the axis, whichever way the detector lies. */
DEVICE_TEST(a_detector_on_its_side_is_corrected_as_an_upright_one)
{
    tl_scan *upright = even_scan(cone_beam(40, 10, 80), 0, 360), *sideways = NULL;
    ASSERT_OK(tl_scan_transpose(upright, &sideways, &test_error));
    tl_grid grid = {{30, 30, 3}, {2, 2, 2}, {0, 0, 0}};
    tl_corrections asked = many_corrections();
    tl_reconstruct_options options = tl_reconstruct_defaults();
    options.corrections = &asked;
    tl_array projections = measured_ball(upright), turned = tl_transposed_frames(&projections);
    tl_array expected = reconstruct_on_device(upright, &grid, &projections, &options, NULL);
    asked.crop_columns[0] = 3;
    asked.crop_rows[0] = 1;
    tl_array volume = reconstruct_on_device(sideways, &grid, &turned, &options, NULL);
    ASSERT_NEAR(volume_error(&volume, &expected), 0, 1e-5);
    free(projections.data);
    free(expected.data);
    free(volume.data);
    tl_scan_free(upright);
    tl_scan_free(sideways);
}

/* A GPU takes a deep volume in halves, and begins with whichever the first rows are for. */
DEVICE_TEST(a_deep_volume_is_right_whichever_way_up)
{
    for (int flipped = 0; flipped < 2; flipped++) {
        tl_scan_options shape = cone_beam(20, 170, 48);
        shape.roll_degrees = 180 * flipped;
        tl_scan *scan = even_scan(shape, 0, 360);
        tl_grid grid = {{9, 8, 150}, {2, 2, 1}, {0, 0, 1}};
        tl_corrections asked = tl_corrections_defaults();
        asked.rings = true;
        tl_prepare_options alone = tl_prepare_defaults();
        tl_reconstruct_options options = tl_reconstruct_defaults();
        alone.corrections = options.corrections = &asked;
        tl_array projections = measured_ball(scan), integrals = measured_ball(scan);
        ASSERT_OK(tl_prepare(device, scan, &projections, &integrals, &alone, NULL, &test_error));
        tl_array expected = reconstruct_on_device(scan, &grid, &integrals, NULL, NULL);
        tl_array volume = reconstruct_on_device(scan, &grid, &projections, &options, NULL);
        ASSERT_NEAR(volume_error(&volume, &expected), 0, 1e-5);
        void *arrays[] = {projections.data, volume.data, integrals.data, expected.data};
        for (size_t i = 0; i < TL_COUNT_OF(arrays); i++) free(arrays[i]);
        tl_scan_free(scan);
    }
}

typedef struct watcher {
    double done, stop_at;
} watcher;

static bool watch(void *user, double done)
{
    watcher *self = user;
    assert_true(done >= self->done && done <= 1);
    self->done = done;
    return done < self->stop_at;
}

DEVICE_TEST(progress_rises_and_can_stop_the_work)
{
    tl_scan *scan = even_scan(parallel_beam(20, 9, 70), 0, 180);
    tl_grid grid = {{8, 8, 1}, {2, 2, 2}, {0, 0, 1}};
    tl_array projections = measured_ball(scan), volume = new_volume(&grid);
    tl_corrections asked = many_corrections();
    watcher seen = {0, 2};
    tl_reconstruct_options options = tl_reconstruct_defaults();
    options.corrections = &asked;
    options.progress = watch;
    options.progress_user = &seen;
    ASSERT_OK(tl_reconstruct(device, scan, &grid, &projections, &volume, &options, NULL, &test_error));
    ASSERT_NEAR(seen.done, 1, 0);
    seen = (watcher){0, 0};
    ASSERT_FAILS(tl_reconstruct(device, scan, &grid, &projections, &volume, &options, NULL, &test_error),
                 TL_CANCELLED, "corrections were stopped");
    ASSERT_FAILS(tl_prepare(device, scan, &projections, &projections, NULL, NULL, &test_error),
                 TL_ERROR_INPUT, "same array");
    free(projections.data);
    free(volume.data);
    tl_scan_free(scan);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_binned_ray_passes_through_its_pixels_middle),
        cmocka_unit_test(a_window_gives_what_the_whole_scan_does),
        cmocka_unit_test(a_helix_needs_only_some_views),
        cmocka_unit_test(a_detector_on_its_side_is_corrected_as_an_upright_one),
        cmocka_unit_test(a_deep_volume_is_right_whichever_way_up),
        cmocka_unit_test(progress_rises_and_can_stop_the_work),
    };
    return run_on_devices(tests, TL_COUNT_OF(tests), argc, argv);
}
