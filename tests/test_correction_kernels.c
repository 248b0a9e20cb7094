/* Every back end's corrections against the reference's, alone and together, on seeded random scans. */
#include "ops/correct/correct.h"
#include "support/balls.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    DRIFT = 1,
    OUTLIERS = 2,
    AIR = 4,
    BIN = 8,
    RINGS = 16,
    PHASE = 32,
    HARDENING = 64,
    CROP = 128,
    ALL = 255
};
enum { FLATS = 6 };

typedef struct trial {
    uint64_t seed, random;
    tl_scan *scan;
    tl_array projections, flats, darks;
    tl_corrections corrections;
    tl_prepare_options options;
    int64_t flats_at[3];
    double hardening[8];
} trial;

static tl_array new_frames(int64_t frames, int64_t rows, int64_t columns)
{
    return tl_host_array(new_floats(frames * rows * columns), TL_FLOAT32, frames, rows, columns);
}

/* Mostly faint, but here and there a strong narrow stripe or a wide one. */
static double stripe_at(uint64_t seed, int64_t row, int64_t column)
{
    uint64_t key = seed * 1000003 + (uint64_t)(row * 10007);
    return 0.01 * tl_uniform(key + (uint64_t)column) + (tl_hash(key + (uint64_t)column) % 41 == 0 ? 0.2 : 0) +
           (tl_hash(~key + (uint64_t)(column / 6)) % 13 == 0 ? 0.15 : 0);
}

static void record_counts(trial *self)
{
    const int64_t *shape = self->projections.shape, pixels = shape[1] * shape[2];
    float *counts = self->projections.data, *flats = self->flats.data, *darks = self->darks.data;
    for (int64_t i = 0; i < FLATS * pixels; i++)
        flats[i] = (float)random_real(&self->random, 9990, 10010) + 30.F * (float)(int)(i / pixels);
    for (int64_t i = 0; i < 2 * pixels; i++) darks[i] = (float)random_real(&self->random, 95, 105);
    for (int64_t i = 0; i < shape[0] * pixels; i++) {
        int64_t view = i / pixels, row = i % pixels / shape[2], column = i % shape[2];
        double across = 4 * ((double)column / (double)shape[2] - 0.5) -
                        0.5 * sin(2 * TL_PI * (double)view / (double)shape[0]);
        double noise = column % 53 == 17 ? 0.3 : 0.005, chance = random_real(&self->random, 0, 1);
        double integral = exp(-across * across) + stripe_at(self->seed, row, column) +
                          random_real(&self->random, -noise, noise);
        counts[i] = (float)(100 + 9900 * exp(-integral));
        if (column % 67 == 30) counts[i] = 4000;
        if (chance < 0.004) counts[i] = (float[]){0, NAN, 40000, 300}[(int)(chance * 1000)];
    }
}

/* The same counts in another type, stored with the views last. */
static void store_otherwise(trial *self, tl_type type)
{
    const int64_t *shape = self->projections.shape;
    tl_array other = self->projections;
    other.type = type;
    other.data = new_floats(2 * tl_element_count(shape));
    memcpy(other.strides, (int64_t[]){1, shape[0] * shape[2], shape[0]}, 3 * sizeof(int64_t));
    tl_array_copy(NULL, &other, &self->projections);
    free(self->projections.data);
    self->projections = other;
}

static void choose_corrections(trial *self, unsigned steps)
{
    uint64_t *random = &self->random;
    const int64_t *shape = self->projections.shape;
    tl_corrections *chosen = &self->corrections;
    *chosen = tl_corrections_defaults();
    int64_t columns = shape[2];
    if (steps & CROP) {
        chosen->crop_columns[0] = random_integer(random, 0, columns / 4);
        chosen->crop_columns[1] = columns - random_integer(random, 0, columns / 4);
        chosen->crop_rows[0] = random_integer(random, 0, shape[1] / 2);
        columns = chosen->crop_columns[1] - chosen->crop_columns[0];
    }
    if (steps & DRIFT) {
        memcpy(self->flats_at, (int64_t[]){random_integer(random, 0, 3), shape[0] / 2, shape[0] - 1},
               sizeof self->flats_at);
        chosen->flats_at = self->flats_at;
        chosen->flat_groups = random_integer(random, 1, 3);
    }
    if (steps & OUTLIERS) {
        chosen->zingers = self->seed % 3 ? 0.5 : 0;
        chosen->dead_pixels = self->seed % 3 == 1 ? 0 : 0.7;
    }
    if (steps & AIR)
        for (int side = 0; side < 2; side++)
            chosen->air_columns[side] =
                self->seed % 4 == (uint64_t)side ? 0 : random_integer(random, 0, columns / 4);
    if (steps & BIN) chosen->bin = tl_min(random_integer(random, 2, 4), columns);
    chosen->rings = steps & RINGS;
    chosen->ring_width = 2 * random_integer(random, 2, 15) + 1;
    if (steps & PHASE) {
        chosen->delta_over_beta = random_real(random, 10, 1000);
        chosen->energy_kev = 0.01;
        chosen->propagation = 300;
    }
    for (int i = 0; i < 8; i++) self->hardening[i] = i ? random_real(random, 0, 1) * pow(0.1, i) : 1;
    chosen->hardening = self->hardening;
    if (steps & HARDENING) chosen->hardening_terms = random_integer(random, 1, 8);
}

static void make_trial(trial *self, uint64_t seed, unsigned steps, int64_t views, int64_t rows,
                       int64_t columns)
{
    *self = (trial){.seed = seed,
                    .random = seed,
                    .scan = even_scan(parallel_beam(views, rows, columns), 0, 360),
                    .projections = new_frames(views, rows, columns),
                    .flats = new_frames(FLATS, rows, columns),
                    .darks = new_frames(2, rows, columns),
                    .options = tl_prepare_defaults()};
    record_counts(self);
    if (seed % 3 == 2) store_otherwise(self, seed % 2 ? TL_UINT16 : TL_FLOAT64);
    choose_corrections(self, steps);
    self->options.flats = steps & DRIFT || seed % 4 ? &self->flats : NULL;
    self->options.darks = seed % 5 ? &self->darks : NULL;
    self->options.air = 10000;
}

/* The result is stored with its rows and columns swapped, if `strided`. */
static tl_array correct_on(tl_context *context, const trial *self, int64_t chunk_pixels, bool on_device,
                           bool strided, tl_prepare_report *report)
{
    tl_correction_plan plan;
    tl_correction_job job = {.plan = &plan, .chunk_pixels = chunk_pixels};
    ASSERT_OK(tl_plan_corrections(self->scan, &self->corrections, &plan, &test_error));
    ASSERT_OK(tl_import_measurement(context, self->scan, tl_whole_window(self->scan), &self->projections,
                                    &self->options, &job.measured, &test_error));
    tl_crop_measurement(&plan, &job.measured);
    job.window = tl_whole_window(plan.scan);
    const tl_scan_options *shape = &plan.scan->options;
    tl_array result = new_frames(shape->views, shape->rows, shape->columns);
    tl_array stored = strided ? new_frames(shape->views, shape->columns, shape->rows)
                              : new_frames(shape->views, shape->rows, shape->columns),
             target = stored;
    if (on_device) ASSERT_OK(tl_context_allocate(context, &target, &test_error));
    job.integrals = strided ? tl_transposed_frames(&target) : target;
    ASSERT_OK(tl_correct(context, &job, report, &test_error));
    if (on_device) {
        ASSERT_OK(tl_context_copy(context, &stored, &target, &test_error));
        tl_context_release(context, &target);
    }
    tl_array upright = strided ? tl_transposed_frames(&stored) : stored;
    tl_array_copy(NULL, &result, &upright);
    free(stored.data);
    tl_correction_plan_free(&plan);
    return result;
}

static void check(uint64_t seed, unsigned steps, int64_t views, int64_t rows, int64_t columns)
{
    trial self;
    make_trial(&self, seed, steps, views, rows, columns);
    tl_prepare_report expected_report, report;
    tl_array expected = correct_on(reference, &self, 0, false, false, &expected_report);
    tl_array whole = correct_on(device, &self, 0, true, false, &report);
    tl_array chunked =
        correct_on(device, &self, views * columns * (int64_t)(1 + seed % 3), seed % 2, seed % 4 > 1, &report);
    int64_t count = tl_element_count(expected.shape);
    double error = relative_error(whole.data, expected.data, count);
    if (!(error <= 1e-5)) fail_msg("seed %" PRIu64 ", steps %u: off by %g", seed, steps, error);
    assert_memory_equal(whole.data, chunked.data, (size_t)count * sizeof(float));
    assert_int_equal(report.repaired_pixels, expected_report.repaired_pixels);
    assert_int_equal(report.outliers, expected_report.outliers);
    void *arrays[] = {expected.data,         whole.data,      chunked.data,
                      self.projections.data, self.flats.data, self.darks.data};
    for (size_t i = 0; i < TL_COUNT_OF(arrays); i++) free(arrays[i]);
    tl_scan_free(self.scan);
}

static void check_random_shape(uint64_t seed, unsigned steps)
{
    uint64_t random = seed;
    int64_t views = random_integer(&random, 16, steps & PHASE ? 19 : 140),
            rows = random_integer(&random, 1, seed % 4 ? 7 : 1);
    check(seed, steps, views, rows,
          random_integer(&random, 1,
                         seed % 5 == 0   ? 12
                         : steps & PHASE ? 60
                                         : 200));
}

DEVICE_TEST(each_step_alone)
{
    for (unsigned step = DRIFT; step < ALL; step *= 2)
        for (uint64_t seed = 0; seed < (step == RINGS ? 16 : 6); seed++)
            check_random_shape(seed + 100 * (uint64_t)step, step);
}

DEVICE_TEST(steps_together)
{
    for (uint64_t seed = 0; seed < 24; seed++)
        check_random_shape(seed, seed < 4 ? ALL : (unsigned)(tl_hash(seed) & ALL));
}

DEVICE_TEST(long_rows_and_many_views)
{
    check(1, RINGS, 20, 2, 4097);
    check(2, RINGS, 4099, 1, 40);
}

/* The circle does not fit the oldest GPU's shared memory, and is too long for the reference's plain sums.
 * Far from the ends, a short row that repeats gives what a longer one does. */
DEVICE_TEST(phase_of_a_long_row)
{
    enum { PERIOD = 25, LONG_ROW = 9000, SHORT_ROW = 200, VIEWS = 3 };
    tl_corrections corrections = tl_corrections_defaults();
    corrections.delta_over_beta = 500;
    corrections.energy_kev = 0.01;
    corrections.propagation = 300;
    tl_prepare_options options = tl_prepare_defaults();
    options.corrections = &corrections;
    float middles[2][VIEWS * PERIOD];
    for (int is_long = 0; is_long < 2; is_long++) {
        int64_t columns = is_long ? LONG_ROW : SHORT_ROW;
        tl_scan *scan = even_scan(parallel_beam(VIEWS, 1, columns), 0, 180);
        tl_array from = new_frames(VIEWS, 1, columns), to = new_frames(VIEWS, 1, columns);
        for (int64_t i = 0; i < VIEWS * columns; i++)
            ((float *)from.data)[i] = (float)tl_uniform((uint64_t)(i / columns * PERIOD + i % PERIOD));
        ASSERT_OK(tl_prepare(is_long ? device : reference, scan, &from, &to, &options, NULL, &test_error));
        for (int64_t i = 0; i < (int64_t)VIEWS * PERIOD; i++)
            middles[is_long][i] = ((float *)to.data)[i / PERIOD * columns + columns / 2 + i % PERIOD];
        free(from.data);
        free(to.data);
        tl_scan_free(scan);
    }
    ASSERT_NEAR(relative_error(middles[1], middles[0], (int64_t)VIEWS * PERIOD), 0, 1e-5);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_step_alone), cmocka_unit_test(steps_together),
                                       cmocka_unit_test(long_rows_and_many_views),
                                       cmocka_unit_test(phase_of_a_long_row)};
    return run_on_devices(tests, TL_COUNT_OF(tests), argc, argv);
}
