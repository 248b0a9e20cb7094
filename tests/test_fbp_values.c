/* From counts to attenuation: flats, darks, bad pixels, filters, padding, layouts and bad arguments. */
#include "support/balls.h"

#include <stdlib.h>

enum { VIEWS = 120, ROWS = 44, COLUMNS = 64, PIXELS = ROWS * COLUMNS };
static const tl_grid GRID = {{44, 44, 40}, {1, 1, 1}, {0}};

/* A detector whose gain and dark differ from pixel to pixel, and whose two flats and two darks differ too. */
typedef struct exposure {
    tl_scan *scan;
    tl_ellipsoid ball;
    tl_array integrals, counts, flats, darks;
    tl_reconstruct_options options;
} exposure;

static void expose(exposure *self)
{
    self->scan = even_scan(cone_beam(VIEWS, ROWS, COLUMNS), 0, 360);
    self->ball = ball_at(2, -3, 0, 15);
    self->options = tl_reconstruct_defaults();
    self->integrals = project_ball(self->scan, self->ball);
    float *counts = new_floats((int64_t)VIEWS * PIXELS), *flats = new_floats((int64_t)2 * PIXELS),
          *darks = new_floats((int64_t)2 * PIXELS);
    uint64_t seed = 18;
    for (int64_t pixel = 0; pixel < PIXELS; pixel++) {
        double dark = random_real(&seed, 80, 120), open = random_real(&seed, 20000, 40000);
        for (int64_t frame = 0; frame < 2; frame++) {
            darks[frame * PIXELS + pixel] = (float)(dark + (frame ? 30 : -30));
            flats[frame * PIXELS + pixel] = (float)(dark + open * (frame ? 1.1 : 0.9));
        }
        for (int64_t at = pixel; at < (int64_t)VIEWS * PIXELS; at += PIXELS)
            counts[at] = (float)(dark + open * exp(-tl_element(self->integrals.data, TL_FLOAT32, at)));
    }
    self->counts = tl_host_array(counts, TL_FLOAT32, VIEWS, ROWS, COLUMNS);
    self->flats = tl_host_array(flats, TL_FLOAT32, 2, ROWS, COLUMNS);
    self->darks = tl_host_array(darks, TL_FLOAT32, 2, ROWS, COLUMNS);
    self->options.flats = &self->flats;
    self->options.darks = &self->darks;
}

static void free_exposure(exposure *self)
{
    tl_scan_free(self->scan);
    free(self->integrals.data);
    free(self->counts.data);
    free(self->flats.data);
    free(self->darks.data);
}

/* Returns the report of a reconstruction that must equal that of the line integrals. */
static tl_report assert_matches_integrals(const exposure *self, const tl_array *projections,
                                          const tl_reconstruct_options *options, double tolerance)
{
    tl_report report = tl_report_defaults();
    tl_array expected = reconstruct_on_device(self->scan, &GRID, &self->integrals, NULL, NULL);
    tl_array volume = reconstruct_on_device(self->scan, &GRID, projections, options, &report);
    ASSERT_NEAR(volume_error(&volume, &expected), 0, tolerance);
    assert_ball_is_right(&volume, &GRID, self->ball, 0.005);
    free(expected.data);
    free(volume.data);
    return report;
}

DEVICE_TEST(flats_and_darks_undo_the_detector)
{
    exposure self;
    expose(&self);
    tl_report report = assert_matches_integrals(&self, &self.counts, &self.options, 1e-4);
    assert_int_equal(report.values, TL_VALUES_INTENSITIES);
    assert_int_equal(report.repaired_pixels, 0);
    free_exposure(&self);
}

DEVICE_TEST(case_18_bad_pixels_are_repaired_and_counted)
{
    exposure self;
    expose(&self);
    float *counts = self.counts.data, *flats = self.flats.data, *darks = self.darks.data;
    const float bad[] = {0, 10, -5, NAN, INFINITY};
    for (int64_t i = 0; i < 5; i++) counts[tl_array_offset(&self.counts, 20 * i, 18 + i, 25 + i)] = bad[i];
    for (int64_t at = 21 * COLUMNS + 40; at < (int64_t)2 * PIXELS; at += PIXELS) flats[at] = darks[at];
    flats[23 * COLUMNS + 1] = NAN;
    assert_int_equal(assert_matches_integrals(&self, &self.counts, &self.options, 2e-3).repaired_pixels,
                     5 + 2 * VIEWS);

    /* With nothing good to repair from, the volume is still finite. */
    for (int64_t i = 0; i < (int64_t)VIEWS * PIXELS; i++) counts[i] = bad[i / PIXELS % 5];
    tl_array volume = reconstruct_on_device(self.scan, &GRID, &self.counts, &self.options, NULL);
    assert_true(isfinite(inner_mean(&volume, &GRID, self.ball)));
    free(volume.data);
    free_exposure(&self);
}

DEVICE_TEST(integers_without_flats_find_the_air)
{
    exposure self;
    expose(&self);
    memcpy(self.counts.data, self.integrals.data, sizeof(float) * VIEWS * PIXELS);
    ASSERT_OK(tl_phantom_expose(reference, 46900, 0, 1, &self.counts, &test_error));
    tl_array integers = tl_host_array(new_floats((int64_t)VIEWS * PIXELS), TL_UINT16, VIEWS, ROWS, COLUMNS);
    tl_array_copy(NULL, &integers, &self.counts);
    ASSERT_NEAR(assert_matches_integrals(&self, &integers, NULL, 0.05).air, 46900, 50);
    tl_reconstruct_options stated = tl_reconstruct_defaults();
    stated.air = 46900;
    ASSERT_NEAR(assert_matches_integrals(&self, &self.counts, &stated, 0.05).air, 46900, 0);
    free(integers.data);
    free_exposure(&self);
}

DEVICE_TEST(arrays_of_any_layout_on_either_side)
{
    exposure self;
    expose(&self);
    tl_array odd = tl_host_array(new_floats((int64_t)2 * VIEWS * PIXELS), TL_FLOAT64, VIEWS, ROWS, COLUMNS);
    void *storage = odd.data;
    memcpy(odd.strides, (int64_t[]){1, (int64_t)VIEWS * COLUMNS, VIEWS}, 3 * sizeof(int64_t));
    odd = tl_array_slice(&odd, 1, ROWS - 1, ROWS);
    odd.strides[1] *= -1;
    tl_array_copy(NULL, &odd, &self.integrals);
    assert_int_equal(assert_matches_integrals(&self, &odd, NULL, 1e-6).values, TL_VALUES_LINE_INTEGRALS);
    free(storage);

    tl_array expected = reconstruct_on_device(self.scan, &GRID, &self.integrals, NULL, NULL);
    tl_array volume = new_volume(&GRID), transposed = new_volume(&GRID), there = volume,
             projections = self.integrals;
    memcpy(transposed.strides, (int64_t[]){1, 40, (int64_t)40 * 44}, 3 * sizeof(int64_t));
    ASSERT_OK(
        tl_reconstruct(device, self.scan, &GRID, &self.integrals, &transposed, NULL, NULL, &test_error));
    tl_array_copy(NULL, &volume, &transposed);
    ASSERT_NEAR(volume_error(&volume, &expected), 0, 0);

    int64_t bytes = 4 * tl_element_count(GRID.size);
    there.data = copy_to_device(transposed.data, bytes);
    projections.data = copy_to_device(self.integrals.data, (int64_t)4 * VIEWS * PIXELS);
    there.device = projections.device = device->device;
    ASSERT_OK(tl_reconstruct(device, self.scan, &GRID, &projections, &there, NULL, NULL, &test_error));
    move_to_host(transposed.data, there.data, bytes);
    ASSERT_NEAR(volume_error(&transposed, &expected), 0, 0);
    release_on_device(projections.data);
    free(volume.data);
    free(transposed.data);
    free(expected.data);
    free_exposure(&self);
}

/* One view of a cosine comes back multiplied by pi, its frequency and the filter's window. */
DEVICE_TEST(filters_have_their_textbook_gains)
{
    enum { WIDTH = 1025 };
    const struct {
        tl_filter filter;
        double cutoff, gain; /* at half the Nyquist frequency */
    } cases[] = {{TL_FILTER_RAMP, 1, 1},         {TL_FILTER_SHEPP_LOGAN, 1, 0.90032},
                 {TL_FILTER_COSINE, 1, 0.70711}, {TL_FILTER_HAMMING, 1, 0.54},
                 {TL_FILTER_HANN, 1, 0.5},       {TL_FILTER_PARZEN, 1, 0.25},
                 {TL_FILTER_HANN, 0.75, 0.25},   {TL_FILTER_COSINE, 0.4, 0}};
    float wave[WIDTH], centre = 0;
    for (int i = 0; i < WIDTH; i++) wave[i] = (float)cos(TL_PI / 2 * i);
    tl_scan *scan = even_scan(parallel_beam(1, 1, WIDTH), 0, 180);
    tl_array projections = tl_host_array(wave, TL_FLOAT32, 1, 1, WIDTH),
             volume = tl_host_array(&centre, TL_FLOAT32, 1, 1, 1);
    for (size_t i = 0; i < TL_COUNT_OF(cases); i++) {
        tl_reconstruct_options options = tl_reconstruct_defaults();
        options.filter = cases[i].filter;
        options.cutoff = cases[i].cutoff;
        ASSERT_OK(tl_reconstruct(device, scan, &(tl_grid){{1, 1, 1}, {1, 1, 1}, {0}}, &projections, &volume,
                                 &options, NULL, &test_error));
        ASSERT_NEAR(centre / (TL_PI / 4), cases[i].gain, 2e-3);
    }
    tl_scan_free(scan);
}

DEVICE_TEST(padding_flattens_an_object_twice_as_wide_as_the_detector)
{
    tl_scan *scan = even_scan(parallel_beam(120, 1, 100), 0, 180);
    const tl_grid line = {{97, 1, 1}, {1, 1, 1}, {0}};
    tl_array projections = project_ball(scan, ball_at(0, 0, 0, 100));
    tl_reconstruct_options options = tl_reconstruct_defaults();
    tl_array padded = reconstruct_on_device(scan, &line, &projections, &options, NULL);
    options.padding = TL_PADDING_ZERO;
    tl_array cut = reconstruct_on_device(scan, &line, &projections, &options, NULL);
    for (int x = 0; x < 97; x++) ASSERT_NEAR(((float *)padded.data)[x] / BALL_VALUE, 1, 0.1);
    assert_true(((float *)cut.data)[0] > 3 * BALL_VALUE);
    free(projections.data);
    free(padded.data);
    free(cut.data);
    tl_scan_free(scan);
}

static bool stop_at_once(void *calls, double done)
{
    ++*(int *)calls;
    return !(done > 0 && done < 1);
}

DEVICE_TEST(progress_can_stop_the_work)
{
    tl_scan *scan = even_scan(parallel_beam(1000, 1, 8), 0, 180);
    const tl_grid grid = {{8, 8, 1}, {1, 1, 1}, {0}};
    tl_array projections = project_ball(scan, ball_at(0, 0, 0, 2)), volume = new_volume(&grid);
    int calls = 0;
    tl_reconstruct_options options = tl_reconstruct_defaults();
    options.progress = stop_at_once;
    options.progress_user = &calls;
    ASSERT_FAILS(tl_reconstruct(device, scan, &grid, &projections, &volume, &options, NULL, &test_error),
                 TL_CANCELLED, "stopped");
    assert_int_equal(calls, 1);
    free(projections.data);
    free(volume.data);
    tl_scan_free(scan);
}

/* Frees the scan. */
static void assert_refused(tl_scan *scan, tl_grid grid, const tl_reconstruct_options *options,
                           const char *words)
{
    static float samples[10 * 4 * 8], voxels[4 * 4 * 4];
    tl_array projections = tl_host_array(samples, TL_FLOAT32, 10, 4, 8),
             volume = tl_host_array(voxels, TL_FLOAT32, 4, 4, 4);
    ASSERT_FAILS(tl_reconstruct(device, scan, &grid, &projections, &volume, options, NULL, &test_error),
                 TL_ERROR_INPUT, words);
    tl_scan_free(scan);
}

DEVICE_TEST(bad_arguments_name_their_cause)
{
    const tl_grid grid = {{4, 4, 4}, {1, 1, 1}, {0}};
    tl_scan_options good = cone_beam(10, 4, 8), along_z = good, wide = good, sideways = good;
    along_z.axis_tilt_degrees = 90;
    along_z.beam = TL_BEAM_PARALLEL;
    wide.curved = sideways.curved = true;
    wide.pixel[0] = 100;
    wide.axis_column = 0.5;
    sideways.roll_degrees = 90;
    assert_refused(even_scan(cone_beam(11, 4, 8), 0, 360), grid, NULL,
                   "10 x 4 x 8, but the geometry needs 11 x 4 x 8");
    assert_refused(even_scan(good, 0, 360), (tl_grid){{4, 4, 5}, {1, 1, 1}, {0}}, NULL,
                   "the shape of the volume");
    assert_refused(even_scan(good, 0, 360), (tl_grid){{4, 4, 4}, {200, 200, 1}, {0}}, NULL,
                   "source is inside the volume");
    assert_refused(even_scan(good, 0, 360), (tl_grid){{4, 4, 4}, {1, NAN, 1}, {0}}, NULL,
                   "voxel size along y");
    assert_refused(even_scan(along_z, 0, 360), grid, NULL, "rays run along z");
    assert_refused(even_scan(wide, 0, 360), grid, NULL, "reaches 82.8 degrees");
    assert_refused(even_scan(sideways, 0, 360), grid, NULL, "arc to run around the axis");
    tl_reconstruct_options options = tl_reconstruct_defaults();
    options.cutoff = 0;
    assert_refused(even_scan(good, 0, 360), grid, &options, "cut-off");
    options = tl_reconstruct_defaults();
    options.values = TL_VALUES_INTENSITIES;
    assert_refused(even_scan(good, 0, 360), grid, &options, "not positive");
    options.size = 0;
    assert_refused(even_scan(good, 0, 360), grid, &options, "defaults function");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(flats_and_darks_undo_the_detector),
        cmocka_unit_test(case_18_bad_pixels_are_repaired_and_counted),
        cmocka_unit_test(integers_without_flats_find_the_air),
        cmocka_unit_test(arrays_of_any_layout_on_either_side),
        cmocka_unit_test(filters_have_their_textbook_gains),
        cmocka_unit_test(padding_flattens_an_object_twice_as_wide_as_the_detector),
        cmocka_unit_test(progress_can_stop_the_work),
        cmocka_unit_test(bad_arguments_name_their_cause),
    };
    return run_on_devices(tests, TL_COUNT_OF(tests), argc, argv);
}
