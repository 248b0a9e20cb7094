/* Warping, combining and masking against the reference, and the adjoints by their inner products. */
#include "backend/adjoints.h"
#include "backend/masking.h"
#include "ops/project/backprojector.h"
#include "support/devices.h"
#include "support/geometries.h"

#include <stdlib.h>

enum { SEEDS = 24, MOST_VIEWS = 20 };

static double inner(const float *a, const float *b, int64_t count)
{
    double sum = 0;
    for (int64_t i = 0; i < count; i++) sum += (double)a[i] * b[i];
    return sum;
}

/* `ax` and `y` have `outputs` values, and `x` and `aty` have `inputs`. */
static void assert_adjoint(const float *ax, const float *y, int64_t outputs, const float *x, const float *aty,
                           int64_t inputs)
{
    const double typical = sqrt(inner(ax, ax, outputs) * inner(y, y, outputs) / (double)outputs);
    ASSERT_NEAR(inner(ax, y, outputs), inner(x, aty, inputs), 2e-4 * typical);
}

static float *on_device(const float *values, int64_t count) { return copy_to_device(values, 4 * count); }

static float *from_device(float *there, int64_t count)
{
    float *values = new_floats(count);
    move_to_host(values, there, 4 * count);
    return values;
}

static tl_warp random_warp(uint64_t *seed, const tl_rebinning *shape)
{
    const double turn = random_real(seed, -0.4, 0.4), curved = (double)random_integer(seed, 0, 1);
    return (tl_warp){{cos(turn), -sin(turn), -0.5 * (double)shape->columns},
                     {sin(turn), cos(turn), -0.5 * (double)shape->rows - 3},
                     {random_real(seed, -1e-3, 1e-3), random_real(seed, -1e-3, 1e-3), 1},
                     curved * 0.004,
                     curved * random_real(seed, -3, 3),
                     curved * random_real(seed, -0.01, 0.01),
                     {0.5 * (double)shape->frame_columns, 0.5 * (double)shape->frame_rows + 2}};
}

static void check_warp(uint64_t seed)
{
    tl_warping job = {.same = seed % 3 == 0, .first_row = 3, .first_frame_row = 2};
    tl_rebinning *shape = &job.pixels;
    int64_t *sizes[] = {&shape->rows, &shape->frame_rows, &shape->columns, &shape->frame_columns};
    for (int i = 0; i < 4; i++) *sizes[i] = random_integer(&seed, 1, i < 2 ? 20 : 150);
    shape->count = random_integer(&seed, 1, MOST_VIEWS);
    tl_warp warps[MOST_VIEWS];
    for (int view = 0; view < MOST_VIEWS; view++) warps[view] = random_warp(&seed, shape);
    const int64_t inputs = shape->count * shape->frame_rows * shape->frame_columns,
                  outputs = shape->count * shape->rows * shape->columns;
    float *x = new_noise(inputs, seed), *y = new_noise(outputs, seed + 1), *expected = new_floats(outputs);
    job.warps = warps;
    shape->frames = x;
    shape->views = expected;
    ASSERT_OK(reference->backend->rebin->warp(reference, &job, &test_error));

    job.warps = copy_to_device(warps, sizeof warps);
    float *frames = on_device(x, inputs);
    shape->frames = frames;
    shape->views = on_device(y, outputs);
    ASSERT_OK(device->backend->rebin->warp(device, &job, &test_error));
    float *ax = from_device(shape->views, outputs);
    ASSERT_NEAR(relative_error(ax, expected, outputs), 0, 1e-5);

    shape->views = on_device(y, outputs);
    ASSERT_OK(device->backend->adjoint->clear(device, frames, inputs, &test_error));
    ASSERT_OK(device->backend->adjoint->unwarp(device, &job, frames, &test_error));
    float *aty = from_device(frames, inputs);
    assert_adjoint(expected, y, outputs, x, aty, inputs);
    release_on_device(shape->views);
    release_on_device(job.warps);
    void *arrays[] = {x, y, expected, ax, aty};
    for (size_t i = 0; i < TL_COUNT_OF(arrays); i++) free(arrays[i]);
}

DEVICE_TEST(warps_and_their_adjoints)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) check_warp(seed);
}

enum { MOST_OUTPUTS = 70, MOST_ENTRIES = 6 };

typedef struct matrix {
    int32_t starts[MOST_OUTPUTS + 1];
    tl_entry entries[MOST_OUTPUTS * MOST_ENTRIES];
} matrix;

static tl_sparse random_matrix(uint64_t *seed, int64_t most_inputs, matrix *storage)
{
    const tl_sparse made = {random_integer(seed, 1, MOST_OUTPUTS), random_integer(seed, 1, most_inputs),
                            storage->starts, storage->entries};
    *storage = (matrix){0};
    for (int64_t i = 0; i < made.outputs; i++) {
        storage->starts[i + 1] = storage->starts[i] + (int32_t)random_integer(seed, i == 0, MOST_ENTRIES);
        for (int32_t k = storage->starts[i]; k < storage->starts[i + 1]; k++)
            storage->entries[k] = (tl_entry){(int32_t)random_integer(seed, 0, made.inputs - 1),
                                             (float)random_real(seed, -1, 1)};
    }
    return made;
}

DEVICE_TEST(sparse_combinations)
{
    for (uint64_t trial = 0; trial < SEEDS; trial++) {
        uint64_t seed = trial;
        matrix matrices[2];
        tl_combining job = {.frames = random_integer(&seed, 1, 9), .add = trial % 2};
        job.rows = random_matrix(&seed, 30, &matrices[0]);
        job.columns = random_matrix(&seed, trial % 3 ? 90 : 12000, &matrices[1]);
        const int64_t inputs = job.frames * job.rows.inputs * job.columns.inputs,
                      outputs = job.frames * job.rows.outputs * job.columns.outputs;
        float *from = new_noise(inputs, seed), *expected = new_noise(outputs, seed + 1),
              *to = on_device(expected, outputs);
        job.from = from;
        job.to = expected;
        ASSERT_OK(reference->backend->rebin->combine(reference, &job, &test_error));

        const matrix *there = copy_to_device(matrices, sizeof matrices);
        job.rows = (tl_sparse){job.rows.outputs, job.rows.inputs, there[0].starts, there[0].entries};
        job.columns = (tl_sparse){job.columns.outputs, job.columns.inputs, there[1].starts, there[1].entries};
        job.from = on_device(from, inputs);
        job.to = to;
        ASSERT_OK(device->backend->rebin->combine(device, &job, &test_error));
        float *found = from_device(to, outputs);
        ASSERT_NEAR(relative_error(found, expected, outputs), 0, 1e-5);
        release_on_device(there);
        release_on_device(job.from);
        void *arrays[] = {from, expected, found};
        for (size_t i = 0; i < TL_COUNT_OF(arrays); i++) free(arrays[i]);
    }
}

DEVICE_TEST(splatting_is_the_adjoint_of_back_projection)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        const geometry at = random_geometry(seed, TL_MAPS_GENERAL);
        const tl_scan_options *shape = &at.scan->options;
        const int64_t *size = at.grid.size, voxels = tl_element_count(size),
                      pixels = shape->views * shape->rows * shape->columns;
        tl_backprojector plan;
        ASSERT_OK(tl_backprojector_init(&plan, reference, at.scan, &at.grid, &test_error));
        ASSERT_OK(tl_backprojector_start(&plan, TL_PRECISION_EXACT, &test_error));
        float *x = new_noise(pixels, seed), *y = new_noise(voxels, seed + 1), *ax = new_floats(voxels);
        ASSERT_OK(tl_backprojector_run(&plan, &(tl_view_batch){x, shape->columns, 0, shape->views}, ax,
                                       &test_error));
        const tl_splatting job = {on_device(y, voxels),
                                  {size[0], size[1], size[2]},
                                  copy_to_device(plan.maps, shape->views * (int64_t)sizeof *plan.maps),
                                  on_device(x, pixels),
                                  shape->views,
                                  shape->rows,
                                  shape->columns};
        ASSERT_OK(device->backend->adjoint->clear(device, job.views, pixels, &test_error));
        ASSERT_OK(device->backend->adjoint->splat(device, &job, &test_error));
        float *aty = from_device(job.views, pixels);
        assert_adjoint(ax, y, voxels, x, aty, pixels);
        release_on_device(job.volume);
        release_on_device(job.maps);
        void *arrays[] = {x, y, ax, aty};
        for (size_t i = 0; i < TL_COUNT_OF(arrays); i++) free(arrays[i]);
        tl_backprojector_free(&plan);
        tl_scan_free(at.scan);
    }
}

DEVICE_TEST(swapping_and_masking)
{
    enum { FRAMES = 3, ROWS = 19, COLUMNS = 37, COUNT = FRAMES * ROWS * COLUMNS };
    float *values = new_noise(COUNT, 1);
    const tl_swapping swap = {
        on_device(values, COUNT), on_device(values, COUNT), FRAMES, ROWS, COLUMNS, true};
    ASSERT_OK(device->backend->adjoint->swap(device, &swap, &test_error));
    /* The cylinder lies along x. */
    const tl_masking mask = {
        swap.to, {COLUMNS, ROWS, FRAMES}, {{{0, 1, 0, -9}, {0, 0, 4, -4}, {1, 0, 0, 0}}}, 6.5, {2.5, 30.5}};
    ASSERT_OK(device->backend->mask(device, &mask, &test_error));
    float *found = from_device(swap.to, COUNT);
    for (int i = 0; i < COUNT; i++) {
        const int x = i % COLUMNS, y = i / COLUMNS % ROWS, z = i / COLUMNS / ROWS;
        const bool kept = x > 2 && x <= 30 && abs(y - 9) <= (z == 1 ? 6 : 5);
        ASSERT_NEAR(found[i], kept ? values[i] + values[(z * COLUMNS + x) * ROWS + y] : 0, 0);
    }
    release_on_device(swap.from);
    free(values);
    free(found);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(warps_and_their_adjoints),
                                       cmocka_unit_test(sparse_combinations),
                                       cmocka_unit_test(splatting_is_the_adjoint_of_back_projection),
                                       cmocka_unit_test(swapping_and_masking)};
    return run_on_devices(tests, TL_COUNT_OF(tests), argc, argv);
}
