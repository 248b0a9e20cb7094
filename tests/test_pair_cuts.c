/* Every way to cut a matched pair gives the values of the whole, and a device's way suits its scan. */
#include "io/bricks.h"
#include "stream/pair_cut.h"
#include "support/balls.h"

#include <stdlib.h>

typedef struct arrays {
    tl_array input, output;
} arrays;

static tl_status read_region(void *user, const int64_t start[3], const tl_array *into, tl_error *error)
{
    (void)error;
    const tl_array region = tl_array_region(&((const arrays *)user)->input, start, into->shape);
    tl_array_copy(NULL, into, &region);
    return TL_OK;
}

static tl_status write_region(void *user, const int64_t start[3], const tl_array *frames, tl_error *error)
{
    (void)error;
    const tl_array region = tl_array_region(&((const arrays *)user)->output, start, frames->shape);
    tl_array_copy(NULL, &region, frames);
    return TL_OK;
}

static tl_pair_job cut_job(const tl_scan *scan, const tl_grid *grid, tl_model model, bool forward,
                           int64_t bytes)
{
    tl_pair_job job = {device,
                       scan,
                       grid,
                       .projector = tl_projector_defaults(),
                       .forward = forward,
                       .writes_rows = true,
                       .devices = 1,
                       .budget = {bytes, bytes}};
    job.projector.model = model;
    ASSERT_OK(tl_cut_pair(&job, &test_error));
    return job;
}

static tl_pair_cut random_cut(const tl_pair_job *job, uint64_t *seed)
{
    const int64_t rows = job->scan->options.rows, kind = random_integer(seed, 0, 3);
    const bool walls =
        kind & 1 && (job->forward || device->device == TL_HOST) && job->projector.model != TL_MODEL_SAMPLED;
    const bool bands = kind & 2 && job->forward;
    tl_pair_cut cut = {walls ? TL_WALLS : TL_SLICES, .band = rows, .tallest = rows};
    cut.layers = 3 + random_integer(seed, 0, job->grid->size[cut.axis] / 2);
    cut.views = random_integer(seed, 1, job->rays.count);
    if (bands) cut.band = 3 + random_integer(seed, 0, rows / 2);
    cut.buffering.parcels = random_integer(seed, 1, 2);
    cut.buffering.slabs = random_integer(seed, 1, 2);
    cut.buffering.inflow_bytes = random_integer(seed, 1, 20000);
    cut.buffering.outflow_frames = random_integer(seed, 1, 9);
    return cut;
}

static tl_array noise_of(const int64_t shape[3], uint64_t seed)
{
    return tl_contiguous_array(new_noise(tl_element_count(shape), seed), TL_FLOAT32, TL_HOST, shape);
}

static tl_array in_one_piece(tl_context *context, const tl_pair_job *job, const arrays *like)
{
    const tl_array whole = noise_of(like->output.shape, 3);
    tl_projector *plan = NULL;
    ASSERT_OK(tl_projector_create(context, job->scan, job->grid, &job->projector, &plan, &test_error));
    ASSERT_OK((job->forward ? tl_project : tl_backproject)(plan, &like->input, &whole, NULL, &test_error));
    tl_projector_free(plan);
    return whole;
}

static void check_cut(const tl_pair_job *job)
{
    const tl_scan_options *scan = &job->scan->options;
    const int64_t *size = job->grid->size;
    const int64_t volume[3] = {size[2], size[1], size[0]},
                  views[3] = {scan->views, scan->rows, scan->columns};
    arrays cut = {noise_of(job->forward ? volume : views, 1), noise_of(job->forward ? views : volume, 2)};
    ASSERT_OK(
        tl_run_pair(job, read_region, &(tl_slab_sink){.user = &cut, .take = write_region}, &test_error));
    /* A GPU's whole is itself a few millionths from the reference, and a cut moves the blocks that it rounds
     * from. So its cuts meet the reference as its block shapes must in test_project_kernels.c. */
    const bool on_gpu = device->device != TL_HOST;
    tl_array whole = in_one_piece(on_gpu ? reference : device, job, &cut);
    ASSERT_NEAR(volume_error(&cut.output, &whole), 0, on_gpu ? 1e-5 : 1e-6);
    free(cut.input.data), free(cut.output.data), free(whole.data);
}

DEVICE_TEST(any_cut_gives_the_whole)
{
    static const tl_map_class CLASSES[] = {TL_MAPS_SLICES, TL_MAPS_UPRIGHT, TL_MAPS_LEVEL, TL_MAPS_GENERAL};
    static const tl_model MODELS[] = {TL_MODEL_AUTO, TL_MODEL_JOSEPH, TL_MODEL_SIDDON, TL_MODEL_SAMPLED};
    uint64_t seed = 8;
    for (uint64_t trial = 0; trial < 128; trial++) {
        geometry made = random_geometry(trial, CLASSES[trial % 4]);
        tl_scan *scan = NULL; /* without the angles, which no longer describe its views */
        ASSERT_OK(
            tl_scan_with_views(made.scan, made.scan->views, made.scan->options.views, &scan, &test_error));
        tl_pair_job job = cut_job(scan, &made.grid, MODELS[trial / 4 % 4], trial / 16 % 4 > 0, 1 << 30);
        job.cut = random_cut(&job, &seed);
        check_cut(&job);
        tl_rays_free(&job.rays);
        tl_scan_free(made.scan), tl_scan_free(scan);
    }
}

DEVICE_TEST(one_slice_of_a_fan_goes_in_walls)
{
    if (device->device != TL_HOST) skip();
    tl_scan *scan = even_scan(cone_beam(20, 1, 60), 0, 360);
    const tl_grid grid = {{50, 45, 1}, {1, 1, 0.1}, {2, -3, 0}};
    for (int forward = 0; forward < 2; forward++) {
        tl_pair_job job = cut_job(scan, &grid, TL_MODEL_AUTO, forward, 1 << 30);
        job.cut.axis = TL_WALLS;
        job.cut.layers = 11;
        check_cut(&job);
        tl_rays_free(&job.rays);
    }
    tl_scan_free(scan);
}

/* How many times a projection reads its volume, with a tenth of the memory of both arrays. */
static double passes_within_a_tenth(tl_scan *scan, tl_grid grid, tl_slab_axis axis)
{
    const tl_scan_options *shape = &scan->options;
    const int64_t budget =
        4 * (tl_element_count(grid.size) + shape->views * shape->rows * shape->columns) / 10;
    tl_pair_job job = cut_job(scan, &grid, TL_MODEL_AUTO, true, budget);
    assert_int_equal(job.cut.axis, axis);
    assert_true(tl_pair_slab_bytes(&job, job.cut.layers) + job.cut.views * tl_pair_view_bytes(&job) <=
                budget);
    int64_t layers = 0;
    for (int64_t i = 0; i < tl_count_pair_outputs(&job); i++) {
        const tl_pair_part output = tl_pair_output(&job, i);
        for (int64_t index = 0; index < tl_count_pair_terms(&job, &output); index++) {
            const tl_pair_part term = tl_pair_term(&job, &output, index);
            if (term.rays.rows > 0) layers += term.layers;
        }
    }
    tl_rays_free(&job.rays);
    tl_scan_free(scan);
    return (double)layers / (double)grid.size[axis];
}

DEVICE_TEST(a_cpu_suits_its_cut_to_the_scan)
{
    if (device->device != TL_HOST) skip();
    const tl_grid cube = {{2048, 2048, 2048}, {1, 1, 1}, {0, 0, 0}},
                  rod = {{256, 256, 8000}, {1, 1, 1}, {0, 0, 0}};
    tl_scan_options cone = cone_beam(1800, 2048, 2048), helix = cone_beam(20000, 64, 256);
    cone.source_to_axis = helix.source_to_axis = 4000;
    cone.source_to_detector = helix.source_to_detector = 6000;
    helix.feed = 80;
    assert_true(passes_within_a_tenth(even_scan(parallel_beam(1800, 2048, 2048), 0, 180), cube, TL_SLICES) <
                1.2);
    assert_true(passes_within_a_tenth(even_scan(cone, 0, 360), cube, TL_WALLS) < 20);
    assert_true(passes_within_a_tenth(even_scan(helix, 0, 36000), rod, TL_SLICES) < 3);
}

static double voxels_read(const tl_pair_job *job, const tl_pair_part *term)
{
    const tl_scan_window read = tl_pair_voxels(job, term);
    return (double)(read.views * read.rows * job->grid->size[0]);
}

/* Choosing takes no device. */
static void a_gpu_projects_a_large_cone_in_bands(void **state)
{
    (void)state;
    tl_scan_options cone = cone_beam(1440, 1536, 1536);
    cone.source_to_axis = 2048;
    cone.source_to_detector = 3072;
    tl_scan *scan = even_scan(cone, 0, 360);
    const tl_grid grid = {{1024, 1024, 1024}, {1, 1, 1}, {0, 0, 0}};
    tl_pair_job job = {
        &(tl_context){.device = 0}, scan,        &grid, .projector = tl_projector_defaults(), .forward = true,
        .writes_rows = true,        .devices = 1};
    ASSERT_OK(tl_rays_init(&job.rays, scan, &grid, &test_error));
    tl_cut_for_gpu(&job, (int64_t)1700 << 20);
    assert_true(tl_pair_slab_bytes(&job, job.cut.layers) + job.cut.views * tl_pair_view_bytes(&job) <=
                (int64_t)1700 << 20);
    assert_int_equal(job.cut.axis, TL_WALLS);
    assert_true(tl_sum_over_terms(&job, voxels_read) < 6 * (double)tl_element_count(grid.size));
    tl_rays_free(&job.rays);
    tl_scan_free(scan);
}

DEVICE_TEST(a_volume_that_is_decoded_in_frames_is_not_cut_into_walls)
{
    if (device->device != TL_HOST) skip();
    tl_scan *scan = even_scan(cone_beam(400, 200, 200), 0, 360);
    const tl_grid grid = {{128, 128, 128}, {1, 1, 1}, {0, 0, 0}};
    tl_pair_job job = cut_job(scan, &grid, TL_MODEL_AUTO, true, 7 << 20);
    assert_int_equal(job.cut.axis, TL_WALLS);
    job.rows_decoded = grid.size[1];
    tl_cut_for_cpu(&job, 7 << 20);
    assert_int_equal(job.cut.axis, TL_SLICES);
    tl_rays_free(&job.rays);
    tl_scan_free(scan);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_cut_gives_the_whole),
        cmocka_unit_test(one_slice_of_a_fan_goes_in_walls),
        cmocka_unit_test(a_cpu_suits_its_cut_to_the_scan),
        cmocka_unit_test(a_gpu_projects_a_large_cone_in_bands),
        cmocka_unit_test(a_volume_that_is_decoded_in_frames_is_not_cut_into_walls),
    };
    return run_on_devices(tests, TL_COUNT_OF(tests), argc, argv);
}
