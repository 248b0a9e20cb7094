/* Host arrays that pass the memory budget, and volumes past 2^31 voxels. */
#include "geometry/grid.h"
#include "geometry/scan.h"
#include "stream/project_arrays.h"
#include "support/balls.h"
#include "support/own_memory.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static tl_array noise_like(int64_t frames, int64_t rows, int64_t columns, uint64_t seed)
{
    return tl_host_array(new_noise(frames * rows * columns, seed), TL_FLOAT32, frames, rows, columns);
}

DEVICE_TEST(arrays_go_in_slabs_within_a_budget)
{
    uint64_t seed = 20;
    for (int trial = 0; trial < 8; trial++) {
        int64_t views = random_integer(&seed, 30, 300), rows = random_integer(&seed, 130, 200);
        tl_scan *scan = trial % 2 ? even_scan(cone_beam(views, rows, 24), 0, 360)
                                  : even_scan(parallel_beam(views, rows, 24), 0, 180);
        tl_grid grid = {
            {17, 20, random_integer(&seed, 130, 200)}, {1, 1, random_real(&seed, 0.8, 1.1)}, {0, 0, 0.3}};
        tl_array projections = noise_like(views, rows, 24, seed),
                 whole = reconstruct_on_device(scan, &grid, &projections, NULL, NULL);
        tl_report report = tl_report_defaults();
        device->memory = 200 << 10;
        tl_array slabs = reconstruct_on_device(scan, &grid, &projections, NULL, &report);
        device->memory = 0;
        assert_true(report.slabs > 1);
        ASSERT_NEAR(volume_error(&slabs, &whole), 0, 1e-6);
        free(projections.data), free(whole.data), free(slabs.data);
        tl_scan_free(scan);
    }
}

/* A CPU never goes in slabs by itself, so there this asks for them. */
static void apply_within(int64_t bytes, tl_projector *plan, bool forward, const tl_array *volume,
                         const tl_array *projections, const tl_apply_options *subset)
{
    device->memory = bytes;
    if (device->device == TL_HOST) plan->slab_bytes = bytes;
    tl_status status = forward ? tl_project(plan, volume, projections, subset, &test_error)
                               : tl_backproject(plan, projections, volume, subset, &test_error);
    device->memory = 0;
    ASSERT_OK(status);
}

DEVICE_TEST(a_pair_goes_in_slabs_within_a_budget)
{
    const int64_t side = device->device == TL_HOST ? 24 : 224, slices = side + 40, views[] = {7, 0, 3, 3, 11};
    tl_scan_options shape = cone_beam(12, slices, side);
    shape.source_to_axis = 1000;
    shape.source_to_detector = 1500;
    tl_scan *scan = even_scan(shape, 5, 360);
    tl_grid grid = {{side, side, slices}, {1, 1, 1}, {0, 0, 0}};
    for (int trial = 0; trial < 6; trial++) {
        bool forward = trial % 2;
        tl_projector_options options = tl_projector_defaults();
        options.model = (const tl_model[]){TL_MODEL_JOSEPH, TL_MODEL_DISTANCE, TL_MODEL_SIDDON}[trial / 2];
        tl_apply_options subset = {sizeof subset, views, TL_COUNT_OF(views), trial % 3 == 0, NULL, NULL};
        tl_array results[2];
        for (int cut = 0; cut < 2; cut++) {
            tl_projector *plan = NULL;
            ASSERT_OK(tl_projector_create(device, scan, &grid, &options, &plan, &test_error));
            if (!plan->scan) ASSERT_OK(tl_scan_copy(scan, &plan->scan, &test_error));
            tl_array volume = noise_like(slices, side, side, 1),
                     projections = noise_like(subset.view_count, slices, side, 2);
            const int64_t budget = cut * tl_element_count(grid.size) * 3;
            take_peak_of_own_memory();
            apply_within(budget, plan, forward, &volume, &projections, &subset);
            assert_true(!cut || take_peak_of_own_memory() <= budget);
            assert_true(!cut || plan->volume.device.bytes == 0);
            results[cut] = forward ? projections : volume;
            free(forward ? volume.data : projections.data);
            tl_projector_free(plan);
        }
        ASSERT_NEAR(volume_error(&results[1], &results[0]), 0, 1e-6);
        free(results[0].data), free(results[1].data);
    }
    tl_scan_free(scan);
}

/* Row 3. The slices lie on a few pages that are mapped again and again, so only the last stay. */
DEVICE_TEST(more_than_two_billion_voxels)
{
    enum { SIDE = 256, SLICES = 32768 + 64, KEPT = 64, VIEWS = 2, ROWS = 1024 };
    static int runs_on_cpus; /* they share their indexing, and each takes seconds */
    if (device->device == TL_HOST && runs_on_cpus++) skip();
    const size_t kept_bytes = sizeof(float) * KEPT * SIDE * SIDE;
    char *pages = mmap(NULL, kept_bytes * (SLICES / KEPT), PROT_NONE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    int lost = memfd_create("lost", 0);
    assert_true(pages != MAP_FAILED && ftruncate(lost, (off_t)kept_bytes) == 0);
    for (size_t i = 0; i < SLICES / KEPT; i++) {
        int sharing = i + 1 < SLICES / KEPT ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS;
        assert_true(mmap(pages + i * kept_bytes, kept_bytes, PROT_READ | PROT_WRITE, MAP_FIXED | sharing,
                         lost, 0) != MAP_FAILED);
    }
    tl_scan *scan = even_scan(parallel_beam(VIEWS, ROWS, SIDE), 10, 180);
    tl_grid grid = {{SIDE, SIDE, SLICES}, {1, 1, 0.03}, {0, 0, 0}},
            last = tl_grid_slices(&grid, SLICES - KEPT, KEPT);
    tl_array projections = noise_like(VIEWS, ROWS, SIDE, 3),
             volume = tl_host_array(pages, TL_FLOAT32, SLICES, SIDE, SIDE);
    assert_true(tl_element_count(volume.shape) > (int64_t)1 << 31);
    device->memory = (int64_t)16 << 30; /* so that it goes in one piece */
    tl_status status = tl_reconstruct(device, scan, &grid, &projections, &volume, NULL, NULL, &test_error);
    device->memory = 0;
    ASSERT_OK(status);
    tl_array alone = reconstruct_on_device(scan, &last, &projections, NULL, NULL),
             end = tl_array_slice(&volume, 0, SLICES - KEPT, KEPT);
    ASSERT_NEAR(volume_error(&end, &alone), 0, 1e-6);
    munmap(pages, kept_bytes * (SLICES / KEPT));
    close(lost);
    free(projections.data), free(alone.data);
    tl_scan_free(scan);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arrays_go_in_slabs_within_a_budget),
        cmocka_unit_test(a_pair_goes_in_slabs_within_a_budget),
        cmocka_unit_test(more_than_two_billion_voxels),
    };
    return run_on_devices(tests, TL_COUNT_OF(tests), argc, argv);
}
