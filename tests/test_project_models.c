/* The projector models against closed forms, and the plan's handling of arrays, through the public API. */
#include "support/balls.h"

#include <stdlib.h>

static tl_projector *new_plan(const tl_scan *scan, const tl_grid *grid, int model)
{
    tl_projector_options options = tl_projector_defaults();
    options.model = (tl_model)model;
    tl_projector *plan = NULL;
    ASSERT_OK(tl_projector_create(device, scan, grid, &options, &plan, &test_error));
    return plan;
}

static tl_array new_projections(const tl_scan *scan)
{
    const int64_t shape[] = {scan->options.views, scan->options.rows, scan->options.columns};
    return tl_contiguous_array(new_floats(tl_element_count(shape)), TL_FLOAT32, TL_HOST, shape);
}

/* The result is for free(). */
static float *projected(const tl_scan *scan, const tl_grid *grid, int model, const tl_array *volume)
{
    tl_projector *plan = new_plan(scan, grid, model);
    tl_array projections = new_projections(scan);
    ASSERT_OK(tl_project(plan, volume, &projections, NULL, &test_error));
    tl_projector_free(plan);
    return projections.data;
}

static tl_array volume_of_ones(const tl_grid *grid)
{
    tl_array volume = new_volume(grid);
    for (int64_t i = 0; i < tl_element_count(grid->size); i++) ((float *)volume.data)[i] = 1;
    return volume;
}

enum {
    PARALLEL,
    FAN,
    CONE,
    HELICAL,
    CURVED,
    CURVED_OFF_CENTRE,
    FLYING,
    NON_CUBIC,
    LAMINOGRAPHY,
    ROLLED,
    KINDS
};

/* A field of about 32 mm, in `count` voxels each way. */
static geometry geometry_of_kind(int kind, int64_t count)
{
    double voxel = 32.0 / (double)count;
    tl_grid grid = {{count, count, kind == FAN ? 1 : count}, {voxel, voxel, voxel}, {1, -1, 0}};
    if (kind == NON_CUBIC)
        grid = (tl_grid){{count * 2, count, count * 3 / 4}, {voxel / 2, voxel, voxel * 4 / 3}, {1, -1, 0}};
    tl_scan_options options = tl_scan_defaults();
    options.views = 3;
    options.columns = count * 3 / 2;
    options.rows = kind == FAN ? 1 : count * 3 / 2;
    options.beam = kind == PARALLEL ? TL_BEAM_PARALLEL : TL_BEAM_CONE;
    options.source_to_axis = 60;
    options.source_to_detector = 120;
    options.pixel[0] = options.pixel[1] = voxel * (kind == PARALLEL ? 0.9 : 1.9);
    options.curved = kind == CURVED || kind == CURVED_OFF_CENTRE || kind == FLYING;
    if (kind == CURVED_OFF_CENTRE) options.axis_column = 0.4 * (double)options.columns;
    if (kind == HELICAL) options.feed = 12;
    if (kind == LAMINOGRAPHY) options.axis_tilt_degrees = 50;
    if (kind == ROLLED) options.roll_degrees = 20;
    tl_scan *scan = even_scan(options, 11, 340);
    return (geometry){kind == FLYING ? with_flying_spot(scan, (double[]){2, 1, 1.5}) : scan, grid};
}

/* A shift of half a pixel would converge too, so each view's sum and centroid are checked as well. */
static void assert_same_moments(const float *values, const tl_array *exact)
{
    int64_t columns = exact->shape[2], pixels = exact->shape[1] * columns;
    for (int64_t view = 0; view < exact->shape[0]; view++) {
        double moments[2][3] = {0};
        for (int which = 0; which < 2; which++)
            for (int64_t i = 0; i < pixels; i++) {
                double value = (which ? values : (const float *)exact->data)[view * pixels + i];
                int64_t row = i / columns;
                moments[which][0] += value;
                moments[which][1] += value * (double)(i % columns);
                moments[which][2] += value * (double)row;
            }
        ASSERT_NEAR(moments[1][0] / moments[0][0], 1, 0.01);
        for (int i = 1; i < 3; i++)
            ASSERT_NEAR(moments[1][i] / moments[1][0], moments[0][i] / moments[0][0], 0.1);
    }
}

DEVICE_TEST(models_converge_on_ellipsoids)
{
    const tl_ellipsoid shapes[] = {{0.02, {2, -1, 1}, {12, 9, 11}, 25}, {0.03, {5, 2, -1}, {4, 6, 5}, -40}};
    for (int kind = 0; kind < KINDS; kind++) {
        double errors[TL_MODEL_WARPED + 1][2] = {0};
        for (int fine = 0; fine < 2; fine++) {
            geometry at = geometry_of_kind(kind, fine ? 64 : 16);
            tl_array volume = new_volume(&at.grid), exact = new_projections(at.scan);
            ASSERT_OK(tl_phantom_volume(device, shapes, 2, &at.grid, &volume, &test_error));
            ASSERT_OK(tl_phantom_project(device, shapes, 2, at.scan, &exact, &test_error));
            for (int model = TL_MODEL_JOSEPH; model <= TL_MODEL_WARPED; model++) {
                if (model == TL_MODEL_DISTANCE && kind >= LAMINOGRAPHY) continue;
                if (model == TL_MODEL_WARPED &&
                    (kind == FAN || kind == LAMINOGRAPHY || at.scan->options.curved))
                    continue;
                float *values = projected(at.scan, &at.grid, model, &volume);
                double *error = errors[model];
                error[fine] = relative_error(values, exact.data, tl_element_count(exact.shape));
                if (fine && !(error[1] < 0.04 && error[1] < 0.5 * error[0]))
                    fail_msg("scan %d, model %d: the error went from %g to %g", kind, model, error[0],
                             error[1]);
                if (fine) assert_same_moments(values, &exact);
                free(values);
            }
            free(volume.data);
            free(exact.data);
            tl_scan_free(at.scan);
        }
    }
}

/* Every ray runs along an edge of voxels, or at 45 degrees through the edges that stand upright. */
DEVICE_TEST(case_13_rays_along_faces_and_edges)
{
    const tl_grid grid = {{8, 8, 4}, {1, 1, 1}, {0}};
    tl_array volume = volume_of_ones(&grid);
    for (int model = TL_MODEL_JOSEPH; model <= TL_MODEL_SAMPLED; model++)
        for (int degrees = 0; degrees < 360; degrees += 45) {
            bool diagonal = degrees % 90 != 0, blurred = diagonal && model == TL_MODEL_SAMPLED;
            tl_scan_options options = parallel_beam(1, 3, 17);
            options.pixel[0] = diagonal ? sqrt(0.5) : 1;
            tl_scan *scan = even_scan(options, degrees, 0);
            float *values = projected(scan, &grid, model, &volume);
            for (int i = 0; i < 3 * 17; i++) {
                int out = abs(i % 17 - 8);
                if (!diagonal && out == 4) /* the two outer faces share one chord */
                    ASSERT_NEAR(values[i] + values[i + 2 * (8 - i % 17)], 8, 1e-4);
                else if (!diagonal)
                    ASSERT_NEAR(values[i], out < 4 ? 8 : 0, 1e-4);
                else if (!blurred || (out > 0 && out < 8)) /* trilinear reads round off the corners */
                    ASSERT_NEAR(values[i], sqrt(2) * (8 - out), blurred ? 0.05 : 1e-4);
            }
            free(values);
            tl_scan_free(scan);
        }
    free(volume.data);
}

/* The same rays, on a detector that is upright or on its side. The model rounds the corners of the chord's
 * graph, as far as its remapping reaches. */
DEVICE_TEST(case_13_for_the_warped_model)
{
    enum { SIDE = 24, PIXELS = 2 * SIDE + 1, REACH = 5 };
    const tl_grid grid = {{SIDE, SIDE, SIDE}, {1, 1, 1}, {0}};
    tl_array volume = volume_of_ones(&grid);
    for (int turn = 0; turn < 16; turn++) {
        const bool diagonal = turn & 1, sideways = turn & 8;
        tl_scan_options options = parallel_beam(1, sideways ? PIXELS : 3, sideways ? 3 : PIXELS);
        options.pixel[0] = options.pixel[1] = diagonal ? sqrt(0.5) : 1;
        options.roll_degrees = sideways ? 90 : 0;
        tl_scan *scan = even_scan(options, 45 * turn, 0);
        float *values = projected(scan, &grid, TL_MODEL_WARPED, &volume);
        for (int i = 0; i < 3 * PIXELS; i++) {
            const int out = abs((sideways ? i / 3 : i % PIXELS) - SIDE);
            if (!diagonal && abs(out - SIDE / 2) >= REACH)
                ASSERT_NEAR(values[i], out < SIDE / 2 ? SIDE : 0, 1e-4);
            /* Planes of voxels make steps of the slope, and their ripple is within a tenth of a voxel. */
            if (diagonal && out >= REACH && out <= SIDE - REACH)
                ASSERT_NEAR(values[i], sqrt(2) * (SIDE - out), 0.1);
        }
        free(values);
        tl_scan_free(scan);
    }
    free(volume.data);
}

DEVICE_TEST(case_14_a_detector_inside_the_volume)
{
    const tl_grid grid = {{8, 8, 8}, {1, 1, 1}, {0}};
    tl_array volume = volume_of_ones(&grid);
    for (int model = TL_MODEL_JOSEPH; model <= TL_MODEL_SAMPLED; model++)
        for (int variant = 0; variant < 4; variant++) {
            bool cone = variant & 1;
            tl_scan_options options = cone ? cone_beam(4, 3, 5) : parallel_beam(4, 3, 5);
            options.pixel[0] = options.pixel[1] = 1;
            options.source_to_axis = 40;
            options.source_to_detector = 41.25;
            options.clip_rays = variant & 2;
            tl_scan *scan = even_scan(options, 0, 360);
            float *values = projected(scan, &grid, model, &volume);
            double depth = !options.clip_rays ? 8 : cone ? 5.25 : 4;
            for (int i = 0; i < 4 * 3 * 5; i++) {
                int column = i % 5 - 2, row = i / 5 % 3 - 1;
                double slant = cone ? hypot(hypot(column, row), 41.25) / 41.25 : 1;
                ASSERT_NEAR(values[i], depth * slant, model == TL_MODEL_SAMPLED ? 5e-3 : 1e-4);
            }
            free(values);
            tl_scan_free(scan);
        }
    free(volume.data);
}

/* The default for a rolled detector, which is another model where it clips. */
DEVICE_TEST(case_14_with_a_roll)
{
    const tl_grid grid = {{16, 16, 16}, {1, 1, 1}, {0}};
    tl_array volume = volume_of_ones(&grid);
    for (int clip = 0; clip < 2; clip++) {
        tl_scan_options options = cone_beam(4, 3, 5);
        options.pixel[0] = options.pixel[1] = 1;
        options.source_to_axis = 40;
        options.source_to_detector = 41.25;
        options.roll_degrees = 3;
        options.clip_rays = clip;
        tl_scan *scan = even_scan(options, 0, 360);
        float *values = projected(scan, &grid, TL_MODEL_AUTO, &volume);
        for (int i = 0; i < 4 * 3 * 5; i++) {
            const int column = i % 5 - 2, row = i / 5 % 3 - 1;
            ASSERT_NEAR(values[i], (clip ? 9.25 : 16) * hypot(hypot(column, row), 41.25) / 41.25, 2e-3);
        }
        free(values);
        tl_scan_free(scan);
    }
    free(volume.data);
}

/* However tall the row is beside the slice, none of it misses. */
DEVICE_TEST(a_lone_row_and_slice_are_a_2d_problem)
{
    const tl_grid grid = {{10, 12, 1}, {1, 1, 0.01}, {0}};
    tl_array volume = volume_of_ones(&grid);
    tl_array slice = {volume.data, TL_FLOAT32, TL_HOST, 2, {12, 10}, {10, 1}};
    for (int model = TL_MODEL_JOSEPH; model <= TL_MODEL_SAMPLED; model++)
        for (int cone = 0; cone < 2; cone++) {
            tl_scan_options options = cone ? cone_beam(2, 1, 5) : parallel_beam(2, 1, 5);
            options.pixel[1] = 7;
            tl_scan *scan = even_scan(options, 0, 180);
            tl_projector *plan = new_plan(scan, &grid, model);
            float values[2][5];
            tl_array sinogram = {values, TL_FLOAT32, TL_HOST, 2, {2, 5}, {5, 1}};
            ASSERT_OK(tl_project(plan, &slice, &sinogram, NULL, &test_error));
            ASSERT_NEAR(values[0][2], 12, 1e-4);
            ASSERT_NEAR(values[1][2], 10, 1e-4);
            tl_projector_free(plan);
            tl_scan_free(scan);
        }
    free(volume.data);
}

/* One small problem for the tests of arrays. */
enum { VIEWS = 5, ROWS = 6, COLUMNS = 14, PIXELS = ROWS * COLUMNS, RAYS = VIEWS * PIXELS };
enum { WIDTH = 9, DEPTH = 8, SLICES = 4, VOXELS = WIDTH * DEPTH * SLICES };

static const tl_grid small_grid = {{WIDTH, DEPTH, SLICES}, {1, 1, 1}, {0}};

static tl_projector *small_plan(int model)
{
    tl_scan *scan = even_scan(cone_beam(VIEWS, ROWS, COLUMNS), 10, 360);
    tl_projector *plan = new_plan(scan, &small_grid, model);
    tl_scan_free(scan);
    return plan;
}

static void apply_small(tl_projector *plan, bool forward, float *voxels, float *pixels,
                        const tl_apply_options *options)
{
    tl_array volume = tl_host_array(voxels, TL_FLOAT32, SLICES, DEPTH, WIDTH);
    tl_array views = tl_host_array(pixels, TL_FLOAT32, options ? options->view_count : VIEWS, ROWS, COLUMNS);
    ASSERT_OK(forward ? tl_project(plan, &volume, &views, options, &test_error)
                      : tl_backproject(plan, &views, &volume, options, &test_error));
}

DEVICE_TEST(subsets_of_views_add_up_to_the_whole)
{
    float *voxels = new_noise(VOXELS, 1);
    for (int model = TL_MODEL_JOSEPH; model <= TL_MODEL_WARPED; model++) {
        tl_projector *plan = small_plan(model);
        float whole[VIEWS][PIXELS], part[3][PIXELS], spread[VOXELS], summed[VOXELS];
        apply_small(plan, true, voxels, (float *)whole, NULL);
        apply_small(plan, false, spread, (float *)whole, NULL);
        const int64_t order[VIEWS] = {3, 0, 4, 2, 1};
        for (int first = 0; first < VIEWS; first += 3) {
            tl_apply_options subset = {sizeof subset, order + first, tl_min(3, VIEWS - first),
                                       false,         NULL,          NULL};
            apply_small(plan, true, voxels, (float *)part, &subset);
            subset.add = first > 0;
            apply_small(plan, false, summed, (float *)part, &subset);
            subset.add = true;
            apply_small(plan, true, voxels, (float *)part, &subset);
            for (int i = 0; i < subset.view_count; i++)
                for (int pixel = 0; pixel < PIXELS; pixel++)
                    ASSERT_NEAR(part[i][pixel], 2 * whole[order[first + i]][pixel], 1e-4);
        }
        ASSERT_NEAR(relative_error(summed, spread, VOXELS), 0, 1e-5);
        tl_projector_free(plan);
    }
    free(voxels);
}

static tl_array batch_of(void *data, int64_t items, int64_t frames, int64_t rows, int64_t columns)
{
    return (tl_array){data,
                      TL_FLOAT32,
                      TL_HOST,
                      4,
                      {items, frames, rows, columns},
                      {frames * rows * columns, rows * columns, columns, 1}};
}

DEVICE_TEST(a_batch_is_its_items_one_by_one)
{
    tl_projector *plan = small_plan(TL_MODEL_AUTO);
    float *voxels = new_noise(3 * (int64_t)VOXELS, 2), pixels[3][RAYS], spread[3][VOXELS], alone[RAYS];
    tl_array volumes = batch_of(voxels, 3, SLICES, DEPTH, WIDTH);
    tl_array projections = batch_of(pixels, 3, VIEWS, ROWS, COLUMNS);
    ASSERT_OK(tl_project(plan, &volumes, &projections, NULL, &test_error));
    volumes.data = spread;
    ASSERT_OK(tl_backproject(plan, &projections, &volumes, NULL, &test_error));
    for (int64_t item = 0; item < 3; item++) {
        apply_small(plan, true, voxels + item * VOXELS, alone, NULL);
        assert_memory_equal(alone, pixels[item], sizeof alone);
        apply_small(plan, false, voxels, alone, NULL);
        assert_memory_equal(voxels, spread[item], sizeof spread[item]);
    }
    free(voxels);
    tl_projector_free(plan);
}

/* The volume is uint16 with its axes swapped, and the projections are float64 with their columns reversed. */
DEVICE_TEST(host_arrays_have_any_type_and_strides)
{
    uint16_t swapped[VOXELS];
    float voxels[VOXELS], pixels[RAYS], spread[VOXELS];
    double reversed[RAYS], gapped[2 * VOXELS] = {0};
    tl_array volume = {
        swapped, TL_UINT16, TL_HOST, 3, {SLICES, DEPTH, WIDTH}, {1, SLICES, (int64_t)SLICES * DEPTH}};
    for (int i = 0; i < VOXELS; i++)
        voxels[i] = swapped[tl_array_offset(&volume, i / WIDTH / DEPTH, i / WIDTH % DEPTH, i % WIDTH)] =
            (uint16_t)(i * 37 % 101);
    tl_array projections = tl_host_array(reversed + COLUMNS - 1, TL_FLOAT64, VIEWS, ROWS, COLUMNS);
    projections.strides[2] = -1;
    tl_projector *plan = small_plan(TL_MODEL_AUTO);
    apply_small(plan, true, voxels, pixels, NULL);
    ASSERT_OK(tl_project(plan, &volume, &projections, NULL, &test_error));
    for (int i = 0; i < RAYS; i++) assert_true(reversed[i + COLUMNS - 1 - 2 * (i % COLUMNS)] == pixels[i]);

    volume = tl_host_array(gapped, TL_FLOAT64, SLICES, DEPTH, WIDTH);
    for (int axis = 0; axis < 3; axis++) volume.strides[axis] *= 2;
    apply_small(plan, false, spread, pixels, NULL);
    ASSERT_OK(tl_backproject(plan, &projections, &volume, NULL, &test_error));
    for (int i = 0; i < 2 * VOXELS; i++) assert_true(gapped[i] == (i % 2 ? 0 : spread[i / 2]));
    tl_projector_free(plan);
}

DEVICE_TEST(a_maximum_is_the_brightest_voxel_on_the_ray)
{
    float voxels[VOXELS], pixels[SLICES * WIDTH];
    for (int i = 0; i < VOXELS; i++) voxels[i] = (float)(i * 37 % 101) - (i % WIDTH == 2 ? 200.0F : 0);
    tl_scan *scan = even_scan(parallel_beam(1, SLICES, WIDTH), 0, 0);
    tl_projector_options options = tl_projector_defaults();
    options.model = TL_MODEL_SAMPLED;
    options.interpolation = TL_INTERPOLATION_NEAREST;
    options.maximum = true;
    tl_projector *plan = NULL;
    ASSERT_OK(tl_projector_create(device, scan, &small_grid, &options, &plan, &test_error));
    tl_array volume = tl_host_array(voxels, TL_FLOAT32, SLICES, DEPTH, WIDTH),
             view = tl_host_array(pixels, TL_FLOAT32, 1, SLICES, WIDTH);
    ASSERT_OK(tl_project(plan, &volume, &view, NULL, &test_error));
    for (int i = 0; i < SLICES * WIDTH; i++) {
        float largest = 0;
        for (int y = 0; y < DEPTH; y++)
            largest = fmaxf(largest, voxels[tl_array_offset(&volume, i / WIDTH, y, i % WIDTH)]);
        ASSERT_NEAR(pixels[i], largest, 0);
    }
    ASSERT_FAILS(tl_backproject(plan, &view, &volume, NULL, &test_error), TL_ERROR_INPUT, "no transpose");
    tl_projector_free(plan);
    tl_scan_free(scan);
}

static void assert_no_plan(const tl_scan *scan, tl_grid grid, tl_projector_options options, const char *words)
{
    tl_projector *plan = NULL;
    ASSERT_FAILS(tl_projector_create(device, scan, &grid, &options, &plan, &test_error), TL_ERROR_INPUT,
                 words);
    assert_null(plan);
}

DEVICE_TEST(bad_options_are_refused)
{
    geometry rolled = geometry_of_kind(ROLLED, 8);
    const tl_projector_options usual = tl_projector_defaults();
    tl_projector_options options[] = {usual, usual, usual, usual};
    options[0].model = TL_MODEL_DISTANCE;
    options[1].model = (tl_model)7;
    options[2].samples_per_voxel = NAN;
    options[3].maximum = true;
    const char *words[] = {"use joseph", "not a known one", "samples per voxel", "only the sampled model"};
    for (size_t i = 0; i < TL_COUNT_OF(options); i++)
        assert_no_plan(rolled.scan, rolled.grid, options[i], words[i]);
    assert_no_plan(NULL, rolled.grid, usual, "needs a context, a scan and a grid");
    assert_no_plan(rolled.scan, (tl_grid){{8, 8, 8}, {20, 20, 20}, {0}}, usual, "source is inside");
    geometry curved = geometry_of_kind(CURVED, 8);
    options[0].model = TL_MODEL_WARPED;
    assert_no_plan(curved.scan, curved.grid, options[0], "needs a flat detector");
    tl_scan_free(curved.scan);
    tl_scan_free(rolled.scan);
}

DEVICE_TEST(bad_arrays_are_refused)
{
    float voxels[2 * VOXELS] = {0}, pixels[RAYS] = {0};
    tl_projector *plan = small_plan(TL_MODEL_AUTO);
    tl_array volume = tl_host_array(voxels, TL_FLOAT32, SLICES, DEPTH, WIDTH),
             views = tl_host_array(pixels, TL_FLOAT32, VIEWS, ROWS, COLUMNS),
             pair = batch_of(voxels, 2, SLICES, DEPTH, WIDTH);
    ASSERT_FAILS(tl_project(NULL, &volume, &views, NULL, &test_error), TL_ERROR_INPUT, "no projector");
    ASSERT_FAILS(tl_project(plan, NULL, &views, NULL, &test_error), TL_ERROR_INPUT, "the volume");
    ASSERT_FAILS(tl_project(plan, &views, &views, NULL, &test_error), TL_ERROR_INPUT, "the volume");
    ASSERT_FAILS(tl_backproject(plan, &volume, &volume, NULL, &test_error), TL_ERROR_INPUT,
                 "the projections");
    ASSERT_FAILS(tl_project(plan, &pair, &views, NULL, &test_error), TL_ERROR_INPUT, "the batch has 2");
    tl_apply_options subset = {sizeof subset, (int64_t[]){0, 1, 2, 3, VIEWS}, VIEWS, false, NULL, NULL};
    ASSERT_FAILS(tl_project(plan, &volume, &views, &subset, &test_error), TL_ERROR_INPUT, "view 5");
    subset.view_count = views.shape[0] = 0;
    ASSERT_FAILS(tl_project(plan, &volume, &views, &subset, &test_error), TL_ERROR_INPUT, "the projections");
    tl_projector_free(plan);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(models_converge_on_ellipsoids),
        cmocka_unit_test(case_13_rays_along_faces_and_edges),
        cmocka_unit_test(case_13_for_the_warped_model),
        cmocka_unit_test(case_14_a_detector_inside_the_volume),
        cmocka_unit_test(case_14_with_a_roll),
        cmocka_unit_test(a_lone_row_and_slice_are_a_2d_problem),
        cmocka_unit_test(subsets_of_views_add_up_to_the_whole),
        cmocka_unit_test(a_batch_is_its_items_one_by_one),
        cmocka_unit_test(host_arrays_have_any_type_and_strides),
        cmocka_unit_test(a_maximum_is_the_brightest_voxel_on_the_ray),
        cmocka_unit_test(bad_options_are_refused),
        cmocka_unit_test(bad_arrays_are_refused),
    };
    return run_on_devices(tests, TL_COUNT_OF(tests), argc, argv);
}
