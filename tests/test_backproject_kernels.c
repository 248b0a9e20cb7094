/* Every back projection kernel against the reference, on white noise over seeded random geometries. */
#include "ops/project/backprojector.h"
#include "support/devices.h"
#include "support/geometries.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { SEEDS = 40, GUARD = 64 };
static const double EXACT = 1e-4;

/* The volume starts as NaN and has a NaN guard after it, and so has each row of the views. */
static float *backproject_on(tl_context *context, geometry at, float amplitude, tl_precision precision,
                             uint64_t seed, const char **kernel)
{
    tl_context *under_test = device;
    device = context;
    const tl_scan_options *shape = &at.scan->options;
    int64_t pitch =
        seed % 2 ? tl_round_up(shape->columns, TL_PITCH_MULTIPLE) : shape->columns + (int64_t)(seed % 3);
    int64_t samples = shape->views * shape->rows * pitch, voxels = tl_element_count(at.grid.size);
    float *views = new_noise(samples, seed), *volume = new_floats(voxels + GUARD);
    for (int64_t i = 0; i < samples; i++) views[i] = i % pitch < shape->columns ? views[i] * amplitude : NAN;
    for (int64_t i = 0; i < voxels + GUARD; i++) volume[i] = NAN;
    const float *device_views = copy_to_device(views, samples * 4);
    float *device_volume = copy_to_device(volume, (voxels + GUARD) * 4);

    tl_backprojector plan;
    ASSERT_OK(tl_backprojector_init(&plan, context, at.scan, &at.grid, &test_error));
    ASSERT_OK(tl_backprojector_start(&plan, precision, &test_error));
    int64_t split = (int64_t)(seed % (uint64_t)shape->views);
    tl_view_batch parts[] = {
        {device_views, pitch, 0, split},
        {device_views + split * shape->rows * pitch, pitch, split, shape->views - split}};
    for (int part = 0; part < 2; part++)
        ASSERT_OK(tl_backprojector_run(&plan, &parts[part], device_volume, &test_error));
    move_to_host(volume, device_volume, (voxels + GUARD) * 4);
    for (int64_t i = 0; i < GUARD; i++) assert_true(isnan(volume[voxels + i]));
    *kernel = plan.kernel;
    tl_backprojector_free(&plan);
    release_on_device(device_views);
    free(views);
    device = under_test;
    return volume;
}

/* Frees the scan. */
static double check(geometry at, float amplitude, tl_precision precision, double tolerance, uint64_t seed,
                    const char **kernel)
{
    float *expected = backproject_on(reference, at, amplitude, TL_PRECISION_EXACT, seed, kernel);
    float *volume = backproject_on(device, at, amplitude, precision, seed, kernel);
    double error = relative_error(volume, expected, tl_element_count(at.grid.size));
    if (!(error <= tolerance))
        fail_msg("seed %" PRIu64 ": the kernel \"%s\" is off by %g", seed, *kernel, error);
    free(volume);
    free(expected);
    tl_scan_free(at.scan);
    return error;
}

static void check_exact(geometry at, uint64_t seed)
{
    const char *kernel = NULL;
    check(at, 1, TL_PRECISION_EXACT, EXACT, seed, &kernel);
}

static void check_class(tl_map_class map_class, tl_precision precision, double tolerance)
{
    struct {
        const char *kernel;
        int cases;
        double worst;
    } tally[SEEDS] = {0};
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        const char *kernel = NULL;
        double error = check(random_geometry(seed + 1000 * (uint64_t)map_class, map_class), 1, precision,
                             tolerance, seed, &kernel);
        int at = 0;
        while (tally[at].kernel && strcmp(tally[at].kernel, kernel) != 0) at++;
        tally[at].kernel = kernel;
        tally[at].cases++;
        tally[at].worst = fmax(tally[at].worst, error);
    }
    for (int at = 0; at < SEEDS && tally[at].kernel; at++)
        printf("    %s: %d cases, worst error %.1e\n", tally[at].kernel, tally[at].cases, tally[at].worst);
}

DEVICE_TEST(independent_slices) { check_class(TL_MAPS_SLICES, TL_PRECISION_EXACT, EXACT); }
DEVICE_TEST(upright_detectors) { check_class(TL_MAPS_UPRIGHT, TL_PRECISION_EXACT, EXACT); }
DEVICE_TEST(rolled_detectors) { check_class(TL_MAPS_LEVEL, TL_PRECISION_EXACT, EXACT); }
DEVICE_TEST(any_placement) { check_class(TL_MAPS_GENERAL, TL_PRECISION_EXACT, EXACT); }

/* A weight is off by up to 1/512 along each axis, which on white noise comes to about 4e-3. */
DEVICE_TEST(texture_unit)
{
    if (device->device == TL_HOST) skip();
    for (int map_class = TL_MAPS_SLICES; map_class <= TL_MAPS_GENERAL; map_class++)
        check_class((tl_map_class)map_class, TL_PRECISION_TEXTURE, 2e-2);
}

DEVICE_TEST(data_of_any_magnitude)
{
    const float amplitudes[] = {1e-20F, 1e-6F, 1e6F, 1e20F, 0};
    const char *kernel = NULL;
    for (uint64_t i = 0; i < 4 * TL_COUNT_OF(amplitudes); i++)
        check(random_geometry(i, (tl_map_class)(i % 4)), amplitudes[i / 4], TL_PRECISION_EXACT, EXACT, i,
              &kernel);
}

static tl_scan_options detector(tl_beam beam, int64_t views, int64_t rows, int64_t columns,
                                double source_to_axis)
{
    tl_scan_options options = tl_scan_defaults();
    options.beam = beam;
    options.views = views;
    options.rows = rows;
    options.columns = columns;
    options.source_to_axis = options.source_to_detector = source_to_axis;
    return options;
}

/* Pixel indices in the thousands leave a float too few bits for the weights. */
DEVICE_TEST(far_from_the_detectors_origin)
{
    for (int kind = 0; kind < 3; kind++) {
        tl_scan_options options = detector(kind ? TL_BEAM_CONE : TL_BEAM_PARALLEL, 2, 2100, 4097, 20000);
        options.roll_degrees = kind == 2;
        check_exact((geometry){even_scan(options, 3, 10), {{40, 20, 70}, {1, 1, 1}, {1900, 0, 850}}}, 1);
    }
}

/* With a voxel one pixel high at the axis, a near source sweeps the ratio through every kind of run. */
DEVICE_TEST(ratios_around_one)
{
    for (int height = 0; height < 3; height++) {
        tl_grid grid = {{130, 33, 70}, {1, 1, 0.8 + 0.2 * height}, {0, 0, 10}};
        check_exact((geometry){even_scan(detector(TL_BEAM_CONE, 9, 150, 200, 200), 0, 360), grid}, 1);
    }
}

/* A near source also takes them past half a pixel. */
DEVICE_TEST(slices_thinner_than_the_rows)
{
    for (int height = 1; height <= 5; height++) {
        tl_grid grid = {{70, 33, 70}, {1, 1, 0.1 * height}, {0, 0, 3}};
        check_exact((geometry){even_scan(detector(TL_BEAM_CONE, 5, 40, 100, 200), 0, 360), grid}, 1);
    }
}

/* As in tomosynthesis, where a GPU's bricks are oblong. */
DEVICE_TEST(voxels_that_are_long_along_the_rays)
{
    for (int kind = 0; kind < 4; kind++) {
        const int along = kind % 2;
        tl_grid grid = {{0, 0, 50}, {1, 1, 1}, {0}};
        grid.size[along] = 11;
        grid.size[!along] = 125;
        grid.voxel[along] = kind < 2 ? 10 : 30;
        tl_scan *scan = even_scan(detector(TL_BEAM_CONE, 5, 60, 300, 2000), along ? -25 : 65, 60);
        check_exact((geometry){scan, grid}, 1);
    }
}

/* The corner next to the source casts footprints many times as large as the middle's, which fit no tile. */
DEVICE_TEST(a_source_beside_the_corner)
{
    for (int kind = 0; kind < 6; kind++) {
        tl_scan_options options = detector(TL_BEAM_CONE, 5, 170, 330, 86);
        options.pixel[0] = options.pixel[1] = kind < 3 ? 1 : 0.55;
        options.roll_degrees = kind % 3 ? 4 : 0;
        options.axis_tilt_degrees = kind % 3 == 2 ? 3 : 0;
        const char *kernel = NULL;
        double error = check((geometry){even_scan(options, 43, 250), {{96, 93, 37}, {1, 1, 1}, {0, 0, 5}}}, 1,
                             TL_PRECISION_EXACT, EXACT, (uint64_t)kind, &kernel);
        printf("    %s: error %.1e\n", kernel, error);
    }
}

/* More than three batches. */
DEVICE_TEST(many_views)
{
    for (int beam = TL_BEAM_PARALLEL; beam <= TL_BEAM_CONE; beam++)
        check_exact((geometry){even_scan(detector((tl_beam)beam, 777, 20, 30, 100), 0, 360),
                               {{19, 17, 13}, {1, 1, 1}, {0}}},
                    0);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(independent_slices),
        cmocka_unit_test(upright_detectors),
        cmocka_unit_test(rolled_detectors),
        cmocka_unit_test(any_placement),
        cmocka_unit_test(texture_unit),
        cmocka_unit_test(data_of_any_magnitude),
        cmocka_unit_test(far_from_the_detectors_origin),
        cmocka_unit_test(ratios_around_one),
        cmocka_unit_test(slices_thinner_than_the_rows),
        cmocka_unit_test(voxels_that_are_long_along_the_rays),
        cmocka_unit_test(a_source_beside_the_corner),
        cmocka_unit_test(many_views),
    };
    return run_on_devices(tests, TL_COUNT_OF(tests), argc, argv);
}
