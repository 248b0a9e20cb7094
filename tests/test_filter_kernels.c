/* Every filter kernel against the reference, on noise of every type and layout, with bad pixels. */
#include "support/devices.h"

#include <inttypes.h>
#include <stdlib.h>

enum { SEEDS = 60, MOST_VIEWS = 5 };

typedef struct trial {
    tl_filtering problem;
    tl_filter_batch batch;
    tl_view_weights weights[MOST_VIEWS];
    void *storage; /* of the frames */
    int64_t storage_bytes;
} trial;

static float random_float(uint64_t *seed, double low, double high)
{
    return (float)random_real(seed, low, high);
}

/* Counts that fit any type, in a layout that may be transposed, reversed or spaced out. */
static void make_frames(trial *self, uint64_t *seed, const int64_t shape[3], tl_type type)
{
    int64_t count = tl_element_count(shape), spacing = random_integer(seed, 0, 3) == 0 ? 2 : 1;
    float *values = new_floats(count);
    const float bad[] = {0, 3, NAN, INFINITY, -INFINITY};
    for (int64_t i = 0; i < count; i++) values[i] = random_float(seed, 20, 120);
    for (int64_t left = random_integer(seed, 0, 6); left > 0; left--) {
        int64_t first = random_integer(seed, 0, count - 1), run = left == 6 ? 80 : random_integer(seed, 1, 3);
        for (int64_t i = first; i < tl_min(first + run, count); i++)
            values[i] = bad[random_integer(seed, 0, 4)];
    }
    self->storage = new_floats(2 * count * spacing);
    self->storage_bytes = count * spacing * (int64_t)tl_type_size(type);
    tl_array *frames = &self->batch.frames, from = tl_contiguous_array(values, TL_FLOAT32, TL_HOST, shape);
    *frames = tl_contiguous_array(self->storage, type, TL_HOST, shape);
    if (random_integer(seed, 0, 3) == 0) {
        frames->strides[1] = 1;
        frames->strides[2] = shape[1];
    }
    for (int axis = 0; axis < 3; axis++) {
        frames->strides[axis] *= spacing;
        if (random_integer(seed, 0, 5) > 0) continue;
        *frames = tl_array_slice(frames, axis, shape[axis] - 1, shape[axis]);
        frames->strides[axis] *= -1;
    }
    tl_array_copy(NULL, frames, &from);
    free(values);
}

static float *random_floats(uint64_t *seed, int64_t count, double low, double high)
{
    float *values = new_floats(count);
    for (int64_t i = 0; i < count; i++) values[i] = random_float(seed, low, high);
    return values;
}

static void make_weights(trial *self, uint64_t *seed, int64_t views)
{
    int64_t columns = self->problem.columns;
    float step = 0.6F / (float)columns;
    for (int64_t view = 0; view < views; view++)
        self->weights[view] = (tl_view_weights){
            .ray = {-0.3F, 1, random_float(seed, -0.2, 0.2)},
            .column_step = {step, random_float(seed, -0.1, 0.1) * step, 0.02F * step},
            .row_step = {-0.02F * step, 0, 0.01F},
            .inward = {random_float(seed, -1, 1), 3, 0.1F},
            .middle_row = random_float(seed, -5, 5),
            .shear = view % 2 ? random_float(seed, -0.2, 0.2) : 0,
            .keystone = view % 2 ? random_float(seed, -1e-3, 1e-3) : 0,
        };
    self->batch.weights = self->weights;
    if (random_integer(seed, 0, 1)) return;
    float *shares = new_floats(views * columns);
    for (int64_t i = 0; i < views * columns; i++) shares[i] = (float)(0.5 + 0.5 * sin(0.1 * (double)i));
    self->batch.redundancy = shares;
}

static void make_trial(trial *self, uint64_t seed, int64_t views, int64_t rows, int64_t columns)
{
    tl_type type = (tl_type)(seed % (TL_FLOAT16 + 1));
    int64_t widening = random_integer(&seed, 0, 1) * random_integer(&seed, 0, tl_min(columns, 300)),
            length = 64;
    while (length < 2 * (columns + widening)) length *= 2;
    double *response = test_calloc((size_t)length / 2 + 1, sizeof *response);
    for (int64_t k = 0; k <= length / 2; k++)
        response[k] = (double)(k + 1) / (double)length * random_real(&seed, 0.5, 1);
    tl_filtering *problem = &self->problem;
    *self = (trial){.problem = {.rows = rows,
                                .columns = columns,
                                .batch = MOST_VIEWS,
                                .width = columns + widening,
                                .length = length,
                                .response = response,
                                .air = 200}};
    problem->lead = random_integer(&seed, 0, widening);
    problem->taper = random_integer(&seed, 0, 2) ? columns / 2 : 0;
    problem->slope_columns = random_integer(&seed, 0, 2) ? random_integer(&seed, 0, columns / 8) : 0;
    for (int end = 0; end < 2; end++) problem->repeats[end] = tl_max(random_integer(&seed, -3, 3), 0);
    problem->intensities = random_integer(&seed, 0, 3) > 0;
    if (problem->intensities && random_integer(&seed, 0, 2))
        problem->dark = random_floats(&seed, rows * columns, 4, 10);
    if (problem->intensities && random_integer(&seed, 0, 2)) {
        float *flat = random_floats(&seed, rows * columns, 150, 250);
        flat[random_integer(&seed, 0, rows * columns - 1)] = 0;
        flat[random_integer(&seed, 0, rows * columns - 1)] = NAN;
        problem->flat = flat;
    }
    self->batch.pitch = problem->width + random_integer(&seed, 0, 5);
    make_frames(self, &seed, (int64_t[]){views, rows, columns}, type);
    make_weights(self, &seed, views);
}

static void free_trial(trial *self)
{
    test_free((void *)self->problem.response);
    free((void *)self->problem.flat);
    free((void *)self->problem.dark);
    free((void *)self->batch.redundancy);
    free(self->storage);
}

/* Returns the filtered rows without their gaps. `sum` receives a multiple of the frames' sum. */
static float *run_on(tl_context *context, const trial *self, int64_t *repaired, float **sum)
{
    tl_context *under_test = device;
    device = context;
    const tl_filter_table *kernels = context->backend->filter;
    tl_filtering problem = self->problem;
    tl_filter_batch batch = self->batch;
    int64_t pixels = problem.rows * problem.columns,
            lines = batch.frames.shape[0] * tl_filtered_rows(&problem);
    if (problem.flat) problem.flat = copy_to_device(problem.flat, pixels * 4);
    if (problem.dark) problem.dark = copy_to_device(problem.dark, pixels * 4);
    char *storage = copy_to_device(self->storage, self->storage_bytes);
    batch.frames.data = storage + ((char *)batch.frames.data - (char *)self->storage);
    batch.frames.device = context->device;
    float *filtered = new_noise(lines * batch.pitch, 1);
    batch.filtered = copy_to_device(filtered, lines * batch.pitch * 4);

    void *filter = NULL;
    ASSERT_OK(kernels->create(context, &problem, &filter, &test_error));
    for (int run = 0; run < 2; run++) ASSERT_OK(kernels->run(filter, &batch, &test_error));
    ASSERT_OK(kernels->count_repaired(filter, repaired, &test_error));
    move_to_host(filtered, batch.filtered, lines * batch.pitch * 4);
    for (int64_t line = 0; line < lines; line++)
        memmove(filtered + line * problem.width, filtered + line * batch.pitch, (size_t)problem.width * 4);

    *sum = new_noise(pixels, 2);
    float *device_sum = copy_to_device(*sum, pixels * 4);
    for (int run = 0; run < 2; run++)
        ASSERT_OK(kernels->sum_frames(context, &batch.frames, 0.25F, device_sum, run, &test_error));
    move_to_host(*sum, device_sum, pixels * 4);
    for (int64_t i = 0; i < pixels; i++)
        if (!isfinite((*sum)[i])) (*sum)[i] = -1;

    kernels->destroy(filter);
    release_on_device(problem.flat);
    release_on_device(problem.dark);
    release_on_device(storage);
    device = under_test;
    return filtered;
}

static void check(uint64_t seed, int64_t views, int64_t rows, int64_t columns)
{
    trial self;
    make_trial(&self, seed, views, rows, columns);
    int64_t repaired = 0, expected_repaired = 0;
    float *sum = NULL, *expected_sum = NULL;
    float *expected = run_on(reference, &self, &expected_repaired, &expected_sum),
          *filtered = run_on(device, &self, &repaired, &sum);
    double error =
        relative_error(filtered, expected, views * tl_filtered_rows(&self.problem) * self.problem.width);
    if (!(error <= 1e-4)) fail_msg("seed %" PRIu64 ": the filter is off by %g", seed, error);
    assert_int_equal(repaired, expected_repaired);
    ASSERT_NEAR(relative_error(sum, expected_sum, rows * columns), 0, 1e-6);
    free(filtered);
    free(expected);
    free(sum);
    free(expected_sum);
    free_trial(&self);
}

DEVICE_TEST(random_frames)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        uint64_t random = seed;
        int64_t views = random_integer(&random, 1, MOST_VIEWS),
                rows = random_integer(&random, 1, seed % 4 ? 20 : 1);
        check(seed, views, rows, random_integer(&random, 1, seed % 3 ? 300 : 10));
    }
}

/* The longest does not fit a GPU's shared memory. */
DEVICE_TEST(long_rows)
{
    const int64_t widths[] = {500, 1024, 2048, 4000, 8200};
    for (uint64_t i = 0; i < TL_COUNT_OF(widths); i++) check(i, 1, 3, widths[i]);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(random_frames), cmocka_unit_test(long_rows)};
    return run_on_devices(tests, TL_COUNT_OF(tests), argc, argv);
}
