/* Every tiling of a projector gives the values of the whole, and a device's own suits its scan. */
#include "geometry/scan.h"
#include "stream/projector_stage.h"
#include "support/balls.h"

#include <stdlib.h>

static tl_projector_stage stage_on(tl_context *context, const tl_scan *scan, const tl_grid *grid,
                                   bool forward, int64_t bytes)
{
    return (tl_projector_stage){{context, 1, .budget = {bytes, bytes}},
                                scan,
                                grid,
                                .projector = tl_projector_defaults(),
                                .forward = forward,
                                .writes_rows = true};
}

static void tile_at_random(tl_projector_stage *job, uint64_t *seed)
{
    tl_stage *stage = &job->stage;
    tl_tiling *tiling = &job->tiling;
    const int64_t kind = random_integer(seed, 0, 3), *size = job->grid->size;
    const bool along_y =
        kind & 1 && (job->forward || device->device == TL_HOST) && job->projector.model != TL_MODEL_SAMPLED;
    const int64_t layers = 3 + random_integer(seed, 0, size[2 - along_y] / 2);
    const int64_t views = random_integer(seed, 1, job->rays.count);
    *tiling = (tl_tiling){stage->shape[0], stage->shape[1], .chunk = job->forward ? layers : views};
    if (job->forward) {
        stage->shares_input = stage->in_one_chunk = false;
        stage->chunk_axis = along_y;
        stage->chunk.last = stage->rows.last = 2;
        tiling->frames = views;
        if (kind & 2) tiling->rows = 3 + random_integer(seed, 0, stage->shape[1] / 2);
    } else {
        *(along_y ? &tiling->rows : &tiling->frames) = layers;
    }
    tiling->chunk_buffers = random_integer(seed, 1, 2);
    tiling->tile_buffers = random_integer(seed, 1, 2);
    tiling->read_bytes = random_integer(seed, 1, 20000);
    tiling->write_frames = random_integer(seed, 1, 9);
}

static tl_array noise_of(const int64_t shape[3], uint64_t seed)
{
    return tl_contiguous_array(new_noise(tl_element_count(shape), seed), TL_FLOAT32, TL_HOST, shape);
}

static tl_array in_one_piece(tl_context *context, const tl_projector_stage *job, const tl_array *input)
{
    const tl_array whole = noise_of(job->stage.shape, 3);
    tl_projector *plan = NULL;
    ASSERT_OK(tl_projector_create(context, job->scan, job->grid, &job->projector, &plan, &test_error));
    ASSERT_OK((job->forward ? tl_project : tl_backproject)(plan, input, &whole, NULL, &test_error));
    tl_projector_free(plan);
    return whole;
}

static void check_tiling(const tl_projector_stage *job)
{
    const tl_scan_options *scan = &job->scan->options;
    const int64_t *size = job->grid->size;
    const int64_t volume[3] = {size[2], size[1], size[0]},
                  views[3] = {scan->views, scan->rows, scan->columns};
    tl_array_end input = {.array = noise_of(job->forward ? volume : views, 1)},
                 output = {.array = noise_of(job->stage.shape, 2)};
    tl_report report;
    ASSERT_OK(tl_run_projector_stage(job, (tl_feed){&input, tl_read_array},
                                     &(tl_sink){&output, .take = tl_write_array}, (tl_progress_span){0},
                                     &report, &test_error));
    /* A GPU's whole is itself a few millionths from the reference, and a tiling moves the blocks that it
     * rounds from. So its tilings meet the reference as its block shapes must in test_project_kernels.c. */
    const bool on_gpu = strcmp(device->backend->name, "cuda") == 0;
    tl_array whole = in_one_piece(on_gpu ? reference : device, job, &input.array);
    ASSERT_NEAR(volume_error(&output.array, &whole), 0, on_gpu ? 1e-5 : 1e-6);
    free(input.array.data), free(output.array.data), free(whole.data);
}

DEVICE_TEST(any_tiling_gives_the_whole)
{
    static const tl_map_class CLASSES[] = {TL_MAPS_SLICES, TL_MAPS_UPRIGHT, TL_MAPS_LEVEL, TL_MAPS_GENERAL};
    static const tl_model MODELS[] = {TL_MODEL_AUTO, TL_MODEL_JOSEPH, TL_MODEL_SIDDON, TL_MODEL_SAMPLED};
    uint64_t seed = 8;
    for (uint64_t trial = 0; trial < 128; trial++) {
        geometry made = random_geometry(trial, CLASSES[trial % 4]);
        tl_scan *scan = NULL; /* without the angles, which no longer describe its views */
        ASSERT_OK(
            tl_scan_with_views(made.scan, made.scan->views, made.scan->options.views, &scan, &test_error));
        tl_projector_stage job = stage_on(device, scan, &made.grid, trial / 16 % 4 > 0, 1 << 30);
        job.projector.model = MODELS[trial / 4 % 4];
        ASSERT_OK(tl_plan_projector_stage(&job, &test_error));
        tile_at_random(&job, &seed);
        check_tiling(&job);
        tl_rays_free(&job.rays);
        tl_scan_free(made.scan), tl_scan_free(scan);
    }
}

DEVICE_TEST(one_slice_of_a_fan_goes_in_y_slabs)
{
    if (device->device != TL_HOST) skip();
    tl_scan *scan = even_scan(cone_beam(20, 1, 60), 0, 360);
    const tl_grid grid = {{50, 45, 1}, {1, 1, 0.1}, {2, -3, 0}};
    for (int forward = 0; forward < 2; forward++) {
        tl_projector_stage job = stage_on(device, scan, &grid, forward, 1 << 30);
        ASSERT_OK(tl_plan_projector_stage(&job, &test_error));
        job.stage.shares_input = job.stage.in_one_chunk = false;
        job.stage.chunk_axis = forward;
        *(forward ? &job.tiling.chunk : &job.tiling.rows) = 11;
        check_tiling(&job);
        tl_rays_free(&job.rays);
    }
    tl_scan_free(scan);
}

/* Plans a projection, checks that it keeps its budget, and returns how many times it reads the volume. */
static double passes_of(tl_projector_stage *job)
{
    ASSERT_OK(tl_plan_projector_stage(job, &test_error));
    const tl_stage *stage = &job->stage;
    tl_tile *tiles = NULL;
    ASSERT_OK(tl_list_tiles(stage, NULL, &job->tiling, &tiles, &test_error));
    double voxels = 0;
    for (const tl_tile *tile = tiles; tile < tiles + tl_count_tiles(stage, &job->tiling); tile++) {
        voxels += (double)tl_element_count(tile->need.shape);
        const int64_t chunk = tile->chunks ? tl_region_bytes(tl_chunk_of(stage, tile, 0), TL_FLOAT32) : 0;
        assert_true(job->tiling.tile_buffers * tl_region_bytes(tile->out, TL_FLOAT32) +
                        job->tiling.chunk_buffers * chunk + stage->scratch_bytes(job, tile) <=
                    job->setting.budget.host);
    }
    free(tiles);
    tl_rays_free(&job->rays);
    return voxels / (double)tl_element_count(job->grid->size);
}

/* With a tenth of the memory of both arrays. */
static double passes_within_a_tenth(tl_scan *scan, tl_grid grid, int chunk_axis)
{
    const tl_scan_options *shape = &scan->options;
    const int64_t budget =
        4 * (tl_element_count(grid.size) + shape->views * shape->rows * shape->columns) / 10;
    tl_projector_stage job = stage_on(device, scan, &grid, true, budget);
    const double passes = passes_of(&job);
    assert_int_equal(job.stage.chunk_axis, chunk_axis);
    tl_scan_free(scan);
    return passes;
}

DEVICE_TEST(a_cpu_suits_its_tiling_to_the_scan)
{
    if (device->device != TL_HOST) skip();
    const tl_grid cube = {{2048, 2048, 2048}, {1, 1, 1}, {0, 0, 0}},
                  rod = {{256, 256, 8000}, {1, 1, 1}, {0, 0, 0}};
    tl_scan_options cone = cone_beam(1800, 2048, 2048), helix = cone_beam(20000, 64, 256);
    cone.source_to_axis = helix.source_to_axis = 4000;
    cone.source_to_detector = helix.source_to_detector = 6000;
    helix.feed = 80;
    assert_true(passes_within_a_tenth(even_scan(parallel_beam(1800, 2048, 2048), 0, 180), cube, 0) < 1.2);
    assert_true(passes_within_a_tenth(even_scan(cone, 0, 360), cube, 1) < 20);
    assert_true(passes_within_a_tenth(even_scan(helix, 0, 36000), rod, 1) < 3);
}

/* Choosing takes no device. */
static void a_gpu_projects_a_large_cone_in_row_blocks(void **state)
{
    (void)state;
    tl_scan_options cone = cone_beam(1440, 1536, 1536);
    cone.source_to_axis = 2048;
    cone.source_to_detector = 3072;
    tl_scan *scan = even_scan(cone, 0, 360);
    const tl_grid grid = {{1024, 1024, 1024}, {1, 1, 1}, {0, 0, 0}};
    tl_projector_stage job =
        stage_on(&(tl_context){.device = 0, .pool = reference->pool}, scan, &grid, true, (int64_t)1700 << 20);
    assert_true(passes_of(&job) < 6);
    assert_int_equal(job.stage.chunk_axis, 1);
    tl_scan_free(scan);
}

DEVICE_TEST(a_volume_that_is_decoded_in_frames_is_not_cut_along_y)
{
    if (device->device != TL_HOST) skip();
    tl_scan *scan = even_scan(cone_beam(400, 200, 200), 0, 360);
    const tl_grid grid = {{128, 128, 128}, {1, 1, 1}, {0, 0, 0}};
    for (int decoded = 0; decoded < 2; decoded++) {
        tl_projector_stage job = stage_on(device, scan, &grid, true, 7 << 20);
        job.setting.rows_decoded = decoded * grid.size[1];
        passes_of(&job);
        assert_int_equal(job.stage.chunk_axis, !decoded);
    }
    tl_scan_free(scan);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_tiling_gives_the_whole),
        cmocka_unit_test(one_slice_of_a_fan_goes_in_y_slabs),
        cmocka_unit_test(a_cpu_suits_its_tiling_to_the_scan),
        cmocka_unit_test(a_gpu_projects_a_large_cone_in_row_blocks),
        cmocka_unit_test(a_volume_that_is_decoded_in_frames_is_not_cut_along_y),
    };
    return run_on_devices(tests, TL_COUNT_OF(tests), argc, argv);
}
