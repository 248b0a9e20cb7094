/* Gridding against the reference's sums, on white noise. */
#include "backend/reference/reference.h"
#include "ops/fbp/fourier.h"
#include "ops/project/backprojector.h"
#include "support/devices.h"
#include "support/geometries.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { SEEDS = 40, GUARD = 64, CHECKED = 600 };
static const double EXACT = 1e-4;

/* The volume starts as NaN and has a NaN guard after it. */
static float *grid_on_device(const tl_backprojection *problem, const tl_view_batch *views)
{
    const int64_t voxels = tl_element_count(problem->size);
    float *volume = new_floats(voxels + GUARD);
    for (int64_t i = 0; i < voxels + GUARD; i++) volume[i] = NAN;
    float *there = copy_to_device(volume, (voxels + GUARD) * 4);
    tl_reconstruct_options options = tl_reconstruct_defaults();
    options.backprojection = TL_BACKPROJECTION_FOURIER;
    tl_gridding_shape shape;
    ASSERT_OK(tl_choose_gridding(problem, &options, &shape, &test_error));
    ASSERT_OK(tl_grid_views(device, problem, &shape, views, there, (tl_progress_span){0}, &test_error));
    move_to_host(volume, there, (voxels + GUARD) * 4);
    for (int64_t i = 0; i < voxels + GUARD; i++) assert_true((isnan(volume[i]) != 0) == (i >= voxels));
    return volume;
}

/* The last slice has the same bits by itself. Frees the scan, and returns the error. */
static double check(geometry at, float amplitude, uint64_t seed)
{
    tl_backprojector plan;
    ASSERT_OK(tl_backprojector_init(&plan, device, at.scan, &at.grid, &test_error));
    tl_backprojection *problem = &plan.problem;
    const int64_t *size = at.grid.size, area = size[0] * size[1],
                  pitch = problem->columns + (int64_t)(seed % 3),
                  samples = problem->views * problem->rows * pitch;
    float *noise = new_noise(samples, seed), found[CHECKED], expected[CHECKED];
    for (int64_t i = 0; i < samples; i++)
        noise[i] = i % pitch < problem->columns ? noise[i] * amplitude : NAN;
    const tl_view_batch here = {noise, pitch, 0, problem->views},
                        there = {copy_to_device(noise, samples * 4), pitch, 0, problem->views};
    float *volume = grid_on_device(problem, &there);
    double *hat = tl_reference_band_limited_hat(&test_error);
    for (int i = 0; i < CHECKED; i++) {
        const int64_t voxel = random_integer(&seed, 0, area * size[2] - 1);
        found[i] = volume[voxel];
        expected[i] = (float)tl_reference_fourier_voxel(hat, problem, &here, voxel % size[0],
                                                        voxel / size[0] % size[1], voxel / area);
    }
    const double error = relative_error(found, expected, CHECKED);
    if (!(error <= EXACT))
        fail_msg("%" PRId64 " x %" PRId64 " x %" PRId64 " voxels are off by %g", size[0], size[1], size[2],
                 error);

    for (int64_t view = 0; view < problem->views; view++)
        plan.maps[view].row[3] += plan.maps[view].row[2] * (double)(size[2] - 1);
    problem->size[2] = 1;
    float *last = grid_on_device(problem, &there);
    assert_memory_equal(last, volume + (size[2] - 1) * area, (size_t)area * 4);
    release_on_device(there.data);
    void *held[] = {noise, volume, hat, last};
    for (size_t i = 0; i < TL_COUNT_OF(held); i++) free(held[i]);
    tl_backprojector_free(&plan);
    tl_scan_free(at.scan);
    return error;
}

static tl_scan *parallel(int64_t views, int64_t rows, int64_t columns, double start, double range)
{
    tl_scan_options options = tl_scan_defaults();
    options.beam = TL_BEAM_PARALLEL;
    options.views = views;
    options.rows = rows;
    options.columns = columns;
    return even_scan(options, start, range);
}

DEVICE_TEST(random_scans_and_grids)
{
    double worst = 0;
    for (uint64_t seed = 0; seed < SEEDS; seed++)
        worst = fmax(worst, check(random_geometry(seed, TL_MAPS_SLICES), 1, seed));
    printf("    worst error %.1e\n", worst);
}

/* Each odd factor and each power of two's remainder, for the rows and along both axes. */
DEVICE_TEST(every_kind_of_length)
{
    for (int64_t size = 20; size < 700; size += size / 6)
        check((geometry){parallel(5, 2, size + 3, 10, 180), {{size, 720 - size, 2}, {1, 1, 1}, {0}}}, 1, 1);
}

/* Cells in the thousands leave a float too few bits. The longest rows do not fit a GPU's shared memory. */
DEVICE_TEST(long_rows_and_lines)
{
    const int64_t sizes[] = {4100, 8192, 25000};
    for (uint64_t i = 0; i < 2 * TL_COUNT_OF(sizes); i++) {
        const int64_t size = sizes[i / 2];
        const tl_grid grid = {{i % 2 ? size : 9, i % 2 ? 9 : size, 2}, {1, 1, 1}, {0}};
        check((geometry){parallel(7, 2, size, 0, 175), grid}, 1, i);
    }
}

/* Views that repeat, that lie on the axes, and that crowd into a narrow range. */
DEVICE_TEST(many_views)
{
    const double ranges[] = {180, 720, -0.01, 0};
    for (uint64_t i = 0; i < TL_COUNT_OF(ranges); i++)
        check((geometry){parallel(600, 3, 150, 0, ranges[i]), {{150, 141, 3}, {1, 1, 1}, {0}}}, 1, i);
}

DEVICE_TEST(data_of_any_magnitude)
{
    const float amplitudes[] = {1e-20F, 1e20F, 0};
    for (uint64_t i = 0; i < TL_COUNT_OF(amplitudes); i++)
        check(random_geometry(i, TL_MAPS_SLICES), amplitudes[i], i);
}

DEVICE_TEST(what_it_cannot_do_is_refused)
{
    tl_scan *scan = parallel(3, 1, 8, 0, 180);
    const tl_grid grid = {{4, 4, 1}, {1, 1, 1}, {0}}, far = {{4, 4, 1}, {1, 1, 1}, {1e6, 0, 0}};
    float views[3 * 8] = {0}, voxels[4 * 4];
    const tl_array from = tl_host_array(views, TL_FLOAT32, 3, 1, 8),
                   to = tl_host_array(voxels, TL_FLOAT32, 1, 4, 4);
    tl_reconstruct_options options = tl_reconstruct_defaults();
    options.backprojection = TL_BACKPROJECTION_FOURIER;
    tl_projector *pair = NULL;
    ASSERT_FAILS(tl_projector_create_fbp(device, scan, &grid, &options, &pair, NULL, &test_error),
                 TL_ERROR_INPUT, "no adjoint");
    ASSERT_FAILS(tl_reconstruct(device, scan, &far, &from, &to, &options, NULL, &test_error), TL_ERROR_INPUT,
                 "span under");
    options.precision = TL_PRECISION_TEXTURE;
    ASSERT_FAILS(tl_reconstruct(device, scan, &grid, &from, &to, &options, NULL, &test_error), TL_ERROR_INPUT,
                 "exact precision");
    options.backprojection = (tl_backprojection_path)3;
    ASSERT_FAILS(tl_reconstruct(device, scan, &grid, &from, &to, &options, NULL, &test_error), TL_ERROR_INPUT,
                 "number 3");
    tl_scan_free(scan);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_scans_and_grids), cmocka_unit_test(every_kind_of_length),
        cmocka_unit_test(long_rows_and_lines),    cmocka_unit_test(many_views),
        cmocka_unit_test(data_of_any_magnitude),  cmocka_unit_test(what_it_cannot_do_is_refused),
    };
    return run_on_devices(tests, TL_COUNT_OF(tests), argc, argv);
}
