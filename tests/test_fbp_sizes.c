/* Reconstruction at extreme sizes. */
#include "geometry/grid.h"
#include "support/balls.h"

#include <stdlib.h>

static tl_array noise_for(const tl_scan *scan)
{
    const int64_t shape[] = {scan->options.views, scan->options.rows, scan->options.columns};
    return tl_contiguous_array(new_noise(tl_element_count(shape), 4), TL_FLOAT32, TL_HOST, shape);
}

/* Frees the scan. */
static void assert_equals_reference(tl_scan *scan, tl_grid grid)
{
    tl_array projections = noise_for(scan), expected = new_volume(&grid);
    ASSERT_OK(tl_reconstruct(reference, scan, &grid, &projections, &expected, NULL, NULL, &test_error));
    tl_array volume = reconstruct_on_device(scan, &grid, &projections, NULL, NULL);
    assert_true(((const float *)expected.data)[0] != 0);
    ASSERT_NEAR(volume_error(&volume, &expected), 0, 1e-4);
    free(projections.data);
    free(expected.data);
    free(volume.data);
    tl_scan_free(scan);
}

DEVICE_TEST(case_4_extreme_shapes)
{
    for (int cone = 0; cone < 2; cone++) {
        tl_scan_options (*beam)(int64_t, int64_t, int64_t) = cone ? cone_beam : parallel_beam;
        const tl_grid small = {{9, 8, 3}, {1, 1, 1}, {0}};
        assert_equals_reference(even_scan(beam(16385, 4, 16), 0, 360), small);
        tl_scan_options wide = beam(5, 3, 4097);
        wide.source_to_axis *= 30;
        wide.source_to_detector *= 30;
        assert_equals_reference(even_scan(wide, 0, 360), (tl_grid){{2900, 5, 2}, {1, 1, 1}, {0}});
        assert_equals_reference(even_scan(beam(60, 1, 50), 0, 360), (tl_grid){{33, 35, 1}, {1, 1, 1}, {0}});
        assert_equals_reference(even_scan(beam(1, 20, 30), 25, 360), small);
        assert_equals_reference(even_scan(beam(30, 20, 30), 0, 360), (tl_grid){{1, 1, 1}, {1, 1, 1}, {0}});
        assert_equals_reference(even_scan(beam(1, 1, 1), 0, 360), (tl_grid){{1, 1, 1}, {1, 1, 1}, {0}});
    }
}

DEVICE_TEST(case_5_magnification_200)
{
    tl_scan_options options = cone_beam(40, 60, 400);
    options.source_to_axis = 5;
    options.source_to_detector = 1000;
    options.pixel[0] = options.pixel[1] = 0.2;
    assert_equals_reference(even_scan(options, 0, 360),
                            (tl_grid){{50, 40, 40}, {1e-3, 1e-3, 1e-3}, {0.12, -0.1, 0.003}});
}

static void assert_slab_alone_is_the_same(const tl_scan *scan, const tl_grid *grid,
                                          const tl_array *projections, const tl_array *volume, int64_t first,
                                          int64_t count)
{
    tl_grid slab = *grid;
    slab.size[2] = count;
    slab.centre[2] = tl_grid_position(grid, 2, (double)first + (double)(count - 1) / 2);
    tl_array alone = reconstruct_on_device(scan, &slab, projections, NULL, NULL),
             part = tl_array_slice(volume, 0, first, count);
    assert_true(((const float *)alone.data)[tl_element_count(alone.shape) / 2] != 0);
    ASSERT_NEAR(volume_error(&part, &alone), 0, 2e-5);
    free(alone.data);
}

/* These take 9 GiB, and are slow under a sanitizer. */
static bool can_hold_huge_arrays(void)
{
#ifdef __SANITIZE_ADDRESS__
    return false;
#else
    return tl_min(device->info.memory, reference->info.memory) > (int64_t)15 << 30;
#endif
}

DEVICE_TEST(case_3_over_2_to_the_31_voxels)
{
    if (!can_hold_huge_arrays()) skip();
    const tl_grid grid = {{1024, 1024, 2060}, {0.5, 0.5, 0.5}, {0}};
    tl_array volume = new_volume(&grid);
    for (int cone = 0; cone < 2; cone++) {
        tl_scan_options options = (cone ? cone_beam : parallel_beam)(2, 1300, 800);
        options.source_to_axis *= 10;
        options.source_to_detector *= 10;
        tl_scan *scan = even_scan(options, 10, 150);
        tl_array projections = noise_for(scan);
        ASSERT_OK(tl_reconstruct(device, scan, &grid, &projections, &volume, NULL, NULL, &test_error));
        assert_slab_alone_is_the_same(scan, &grid, &projections, &volume, 0, 6);
        assert_slab_alone_is_the_same(scan, &grid, &projections, &volume, 2044, 16);
        free(projections.data);
        tl_scan_free(scan);
    }
    free(volume.data);
}

/* The last rows of the last views lie past 2^31. They are also reconstructed from an array of their own. */
DEVICE_TEST(case_3_over_2_to_the_31_samples)
{
    if (!can_hold_huge_arrays()) skip();
    enum { VIEWS = 33, ROWS = 1 << 17, COLUMNS = 512, KEPT = 8 };
    const int64_t bytes = (int64_t)VIEWS * ROWS * COLUMNS;
    void *on_host = new_floats(bytes / 4);
    tl_array huge = tl_host_array(on_host, TL_UINT8, VIEWS, ROWS, COLUMNS);
    tl_array small =
        tl_host_array(new_noise((int64_t)VIEWS * KEPT * COLUMNS, 5), TL_UINT8, VIEWS, KEPT, COLUMNS);
    tl_array last_rows = tl_array_slice(&huge, 1, ROWS - KEPT, KEPT);
    tl_array_copy(NULL, &last_rows, &small);
    huge.data = copy_to_device(on_host, bytes);
    huge.device = device->device;

    tl_reconstruct_options options = tl_reconstruct_defaults();
    options.air = 255;
    tl_grid grid = {{64, 64, KEPT}, {1, 1, 1}, {0}};
    tl_scan *small_scan = even_scan(parallel_beam(VIEWS, KEPT, COLUMNS), 0, 180),
            *scan = even_scan(parallel_beam(VIEWS, ROWS, COLUMNS), 0, 180);
    tl_array expected = reconstruct_on_device(small_scan, &grid, &small, &options, NULL);
    grid.centre[2] = (ROWS - KEPT) / 2.;
    tl_array volume = reconstruct_on_device(scan, &grid, &huge, &options, NULL);
    ASSERT_NEAR(volume_error(&volume, &expected), 0, 1e-6);
    release_on_device(huge.data);
    void *arrays[] = {on_host, small.data, expected.data, volume.data};
    for (size_t i = 0; i < TL_COUNT_OF(arrays); i++) free(arrays[i]);
    tl_scan_free(small_scan);
    tl_scan_free(scan);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(case_4_extreme_shapes),
        cmocka_unit_test(case_5_magnification_200),
        cmocka_unit_test(case_3_over_2_to_the_31_voxels),
        cmocka_unit_test(case_3_over_2_to_the_31_samples),
    };
    return run_on_devices(tests, TL_COUNT_OF(tests), argc, argv);
}
