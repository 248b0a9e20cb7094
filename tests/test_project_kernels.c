/* Both directions of every model against the reference, on white noise over seeded random geometries. */
#include "support/devices.h"
#include "support/geometries.h"
#include "support/projectors.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { SEEDS = 12, GUARD = 64, MOST_VIEWS = 300, MOST_ANSWERS = 1024, STEPS = 400000 };

typedef struct trial {
    geometry at;
    tl_projector_options options;
    tl_apply_options apply;
    int64_t views[MOST_VIEWS];
    int64_t shapes[2][3]; /* of the volume and of the projections */
    uint64_t seed;
    int block_shape; /* to force on the device; or 0, or USUAL_SHAPE */
} trial;

enum { USUAL_SHAPE = -1 };

/* The output starts as NaN, or as noise if it is added to, and has a NaN guard after it. */
static float *apply_on(tl_context *context, const trial *self, bool forward, const char **kernel)
{
    tl_context *under_test = device;
    device = context;
    int64_t in_count = tl_element_count(self->shapes[!forward]),
            out_count = tl_element_count(self->shapes[forward]);
    float *input = new_noise(in_count, self->seed + forward), *output = new_noise(out_count + GUARD, 9);
    for (int64_t i = self->apply.add ? out_count : 0; i < out_count + GUARD; i++) output[i] = NAN;
    tl_array in = tl_contiguous_array(copy_to_device(input, in_count * 4), TL_FLOAT32, context->device,
                                      self->shapes[!forward]);
    tl_array out = tl_contiguous_array(copy_to_device(output, (out_count + GUARD) * 4), TL_FLOAT32,
                                       context->device, self->shapes[forward]);
    tl_projector_options options = self->options;
    if (context == reference) options.precision = TL_PRECISION_EXACT;
    tl_projector *plan = NULL;
    ASSERT_OK(tl_projector_create(context, self->at.scan, &self->at.grid, &options, &plan, &test_error));
    if (context != reference)
        plan->shape = self->block_shape == USUAL_SHAPE ? usual_shape(plan, forward) : self->block_shape;
    ASSERT_OK((forward ? tl_project : tl_backproject)(plan, &in, &out, &self->apply, &test_error));
    move_to_host(output, out.data, (out_count + GUARD) * 4);
    for (int64_t i = 0; i < GUARD; i++) assert_true(isnan(output[out_count + i]));
    tl_projector_info info = tl_projector_info_defaults();
    tl_projector_describe(plan, &info);
    *kernel = forward ? info.forward_kernel : info.back_kernel;
    tl_projector_free(plan);
    release_on_device(in.data);
    free(input);
    device = under_test;
    return output;
}

/* The reference takes most of the time, so its answers are kept for the next device. */
static struct {
    uint64_t key;
    float *values;
} answers[MOST_ANSWERS];

static uint64_t mix(uint64_t key, const void *data, size_t bytes)
{
    for (size_t i = 0; i < bytes; i += sizeof key) {
        uint64_t word = 0;
        memcpy(&word, (const char *)data + i, sizeof word);
        key = tl_hash(key + word);
    }
    return key;
}

static const float *reference_answer(const trial *self, bool forward)
{
    const tl_scan_options *scan = &self->at.scan->options;
    const double choices[] = {forward,
                              scan->curved,
                              scan->clip_rays,
                              self->options.model,
                              self->options.maximum,
                              self->options.interpolation,
                              self->options.samples_per_voxel};
    uint64_t key = mix(mix(self->seed, choices, sizeof choices), self->shapes, sizeof self->shapes);
    key = mix(mix(key, &self->at.grid, sizeof self->at.grid), scan->vectors,
              (size_t)scan->views * sizeof(tl_view));
    size_t i = 0;
    while (answers[i].values && answers[i].key != key) assert_true(++i < MOST_ANSWERS);
    const char *kernel = NULL;
    if (!answers[i].values) answers[i].values = apply_on(reference, self, forward, &kernel);
    answers[i].key = key;
    return answers[i].values;
}

static double dot_with_noise(const float *values, int64_t count, uint64_t seed, double *norm)
{
    float *noise = new_noise(count, seed);
    double sum = 0, squared = 0;
    for (int64_t i = 0; i < count; i++) {
        sum += (double)values[i] * noise[i];
        squared += (double)values[i] * values[i];
    }
    *norm = sqrt(squared / 3); /* the values' norm times the noise's RMS */
    free(noise);
    return sum;
}

/* Odd seeds take a subset of the views, and every third adds to its output. Frees the scan. */
static void check(geometry at, tl_projector_options options, uint64_t seed, double worst[2])
{
    const tl_scan_options *shape = &at.scan->options;
    trial self = {
        at,
        options,
        tl_apply_defaults(),
        {0},
        {{at.grid.size[2], at.grid.size[1], at.grid.size[0]}, {shape->views, shape->rows, shape->columns}},
        seed,
        USUAL_SHAPE};
    self.apply.add = seed % 3 == 2 && !options.maximum;
    if (seed % 2) {
        self.apply.views = self.views;
        self.apply.view_count = self.shapes[1][0] = tl_min(shape->views / 2 + 1, MOST_VIEWS);
        for (uint64_t i = 0, random = seed; i < (uint64_t)self.apply.view_count; i++)
            self.views[i] = random_integer(&random, 0, shape->views - 1);
    }
    bool texture = options.precision == TL_PRECISION_TEXTURE, matched = !texture && !options.maximum;
    double dots[2] = {0}, typical = 0;
    for (int forward = !matched; forward < 2; forward++) {
        const char *kernel = NULL;
        int64_t count = tl_element_count(self.shapes[forward]);
        const float *expected = reference_answer(&self, forward);
        float *output = apply_on(device, &self, forward, &kernel);
        double error = relative_error(output, expected, count);
        if (!(error <= (texture ? 2e-2 : 1e-4)))
            fail_msg("seed %" PRIu64 ": %s, the kernel \"%s\" is off by %g", seed,
                     forward ? "forward" : "back", kernel, error);
        worst[forward] = fmax(worst[forward], error);
        dots[forward] = dot_with_noise(output, count, seed + !forward, &typical);
        if (options.model != TL_MODEL_SIDDON && options.model != TL_MODEL_SAMPLED) {
            float *again = apply_on(device, &self, forward, &kernel);
            assert_memory_equal(again, output, (size_t)count * 4);
            free(again);
        }
        free(output);
    }
    /* Case 15: the two directions are transposes. */
    if (matched && !self.apply.add) ASSERT_NEAR(dots[0], dots[1], 2e-4 * typical);
    tl_scan_free(at.scan);
}

/* Some cones are curved, and some detectors are moved into the volume and clip their rays. */
static geometry projector_geometry(uint64_t seed, tl_map_class map_class)
{
    geometry at = random_geometry(seed + 77 * (uint64_t)map_class, map_class);
    tl_scan_options options = at.scan->options;
    /* Large problems keep fewer views, and the largest only the middle of the detector. */
    int64_t row_steps = options.columns * tl_max(at.grid.size[0], at.grid.size[1]);
    options.rows = tl_min(options.rows, tl_max(STEPS / row_steps, 40));
    options.central_row -= (double)(at.scan->options.rows - options.rows) / 2;
    options.views = tl_min(options.views, tl_clamp(STEPS / (row_steps * options.rows), 2, 9));
    options.clip_rays = seed % 4 == 3;
    if (options.beam == TL_BEAM_CONE && seed % 5 == 4) {
        options.curved = true;
        options.vectors = NULL;
    } else {
        options.degrees = NULL;
    }
    if (options.curved && options.clip_rays) {
        options.pixel[0] = options.pixel[1] = 1;
        options.source_to_detector = options.source_to_axis;
    }
    tl_scan *scan = NULL;
    ASSERT_OK(tl_scan_create(&options, &scan, &test_error));
    tl_scan_free(at.scan);
    return (geometry){scan, at.grid};
}

/* The model that a plan takes, or TL_MODEL_AUTO if it refuses. */
static tl_model model_taken(geometry at, tl_model asked)
{
    const tl_projector_options options = model(asked);
    tl_projector *plan = NULL;
    const tl_model taken =
        tl_projector_create(device, at.scan, &at.grid, &options, &plan, &test_error) == TL_OK
            ? plan->info.model
            : TL_MODEL_AUTO;
    tl_projector_free(plan);
    return taken;
}

/* Joseph's model takes the geometries that another cannot. Returns how many those were not. */
static int check_classes(tl_projector_options options, tl_map_class last, uint64_t seeds)
{
    int taken = 0;
    for (int map_class = TL_MAPS_SLICES; map_class <= (int)last; map_class++) {
        double worst[2] = {0};
        for (uint64_t seed = 0; seed < seeds; seed++) {
            const geometry at = projector_geometry(seed, (tl_map_class)map_class);
            const bool applies = model_taken(at, options.model) == options.model;
            check(at, applies ? options : model(TL_MODEL_JOSEPH), seed, worst);
            taken += applies;
        }
        printf("    class %d: worst error %.1e forward, %.1e back\n", map_class, worst[1], worst[0]);
    }
    return taken;
}

DEVICE_TEST(joseph)
{
    assert_int_equal(check_classes(model(TL_MODEL_JOSEPH), TL_MAPS_GENERAL, SEEDS), 4 * SEEDS);
}

/* It applies to nearly all of these two classes. */
DEVICE_TEST(distance)
{
    assert_true(check_classes(model(TL_MODEL_DISTANCE), TL_MAPS_UPRIGHT, (uint64_t)2 * SEEDS) > 3 * SEEDS);
}

/* And this to all that are flat and clip no ray. */
DEVICE_TEST(warped)
{
    assert_true(check_classes(model(TL_MODEL_WARPED), TL_MAPS_GENERAL, SEEDS) > 2 * SEEDS);
}

/* What the random ones miss: pixels of many voxels and voxels of many pixels, long lines, several batches, a
 * near source, long voxels, steep rays, and rolls on both sides of the one at which rows and columns swap. */
DEVICE_TEST(warped_at_extremes)
{
    const struct {
        int64_t views, rows, columns;
        double pixel, source_to_axis, roll, tilt;
        tl_grid grid;
    } cases[] = {
        {3, 12, 9, 6.5, 90, 2, 0, {{50, 46, 60}, {1, 1, 1}, {0}}},
        {3, 150, 170, 0.03, 60, -1, 0, {{5, 4, 3}, {1, 1, 1}, {0}}},
        {2, 5, 3001, 1, 20000, 0.1, 0, {{2900, 9, 3}, {1, 1, 1}, {0}}},
        {2, 3000, 6, 1, 0, 0.05, 0, {{6, 5, 2900}, {1, 1, 1}, {0}}},
        {270, 8, 24, 1, 100, 3, 0, {{17, 19, 5}, {1, 1, 1}, {0}}},
        {6, 70, 70, 1, 38, 0, 0, {{36, 36, 36}, {1, 1, 1}, {0}}},
        {5, 50, 60, 1, 150, 0, 0, {{60, 5, 40}, {1, 10, 1}, {0}}},
        {9, 60, 60, 1, 0, 0, 55, {{50, 45, 14}, {1, 1, 1}, {0}}},
        {4, 40, 50, 0.8, 100, 44.9, 20, {{30, 25, 20}, {1, 1, 1}, {3, 0, 2}}},
        {4, 40, 50, 0.8, 0, -45.1, -20, {{30, 25, 20}, {1, 1, 1}, {3, 0, 2}}},
        {4, 40, 50, 0.8, 100, 180, 0, {{30, 25, 1}, {1, 1, 1}, {0, 0, 2}}},
        {4, 10, 10, 1, 100, 1, 0, {{8, 8, 8}, {1, 1, 1}, {14, 0, 0}}},
    };
    double worst[2] = {0};
    for (size_t i = 0; i < TL_COUNT_OF(cases); i++) {
        tl_scan_options options = tl_scan_defaults();
        options.beam = cases[i].source_to_axis > 0 ? TL_BEAM_CONE : TL_BEAM_PARALLEL;
        options.views = cases[i].views;
        options.rows = cases[i].rows;
        options.columns = cases[i].columns;
        options.pixel[0] = options.pixel[1] = cases[i].pixel;
        options.source_to_axis = options.source_to_detector = cases[i].source_to_axis;
        options.roll_degrees = cases[i].roll;
        options.axis_tilt_degrees = cases[i].tilt;
        check((geometry){even_scan(options, 5, 240), cases[i].grid}, model(TL_MODEL_WARPED), 2 * i, worst);
    }
    printf("    worst error %.1e forward, %.1e back\n", worst[1], worst[0]);
}

DEVICE_TEST(siddon)
{
    assert_int_equal(check_classes(model(TL_MODEL_SIDDON), TL_MAPS_GENERAL, SEEDS / 2), 2 * SEEDS);
}

static void check_sampled(tl_precision precision)
{
    double worst[2] = {0};
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        tl_projector_options options = model(TL_MODEL_SAMPLED);
        options.precision = precision;
        options.samples_per_voxel = seed % 2 ? 2 : 0.7;
        options.interpolation = seed % 3 == 1 && precision == TL_PRECISION_EXACT ? TL_INTERPOLATION_NEAREST
                                                                                 : TL_INTERPOLATION_LINEAR;
        options.maximum = seed % 5 == 0;
        check(projector_geometry(seed, (tl_map_class)(seed / 3)), options, seed, worst);
    }
    printf("    worst error %.1e forward, %.1e back\n", worst[1], worst[0]);
}

DEVICE_TEST(sampled) { check_sampled(TL_PRECISION_EXACT); }

DEVICE_TEST(sampled_through_the_texture_unit)
{
    if (device->device == TL_HOST) skip();
    check_sampled(TL_PRECISION_TEXTURE);
}

/* Closely spaced views around 45 degrees, more than one launch of them, lone planes, voxels much
 * larger and smaller than pixels, and large indices. */
DEVICE_TEST(shapes_that_fast_kernels_treat_specially)
{
    const struct {
        int64_t views, rows, columns;
        double start, range, source_to_axis;
        tl_grid grid;
    } cases[] = {
        {19, 10, 130, 38, 12, 150, {{70, 66, 9}, {1, 1, 1}, {0, 0, 2}}},
        {2, 90, 130, 44, 4, 150, {{70, 66, 50}, {1, 1, 1}, {0, 0, 10}}},
        {5, 50, 70, -4, 8, 200, {{64, 70, 70}, {0.7, 0.7, 0.7}, {0}}},
        {270, 6, 24, 0, 360, 100, {{17, 19, 5}, {1, 1, 1}, {0}}},
        {30, 1, 70, 0, 360, 100, {{40, 41, 1}, {1, 1, 1}, {0}}},
        {2, 3, 4097, 3, 10, 20000, {{4000, 9, 2}, {1, 1, 1}, {0}}},
        {3, 90, 70, 20, 200, 200, {{8, 9, 20}, {7.5, 6, 4}, {0}}},
        {3, 12, 9, 20, 200, 200, {{50, 40, 70}, {0.13, 0.2, 0.15}, {0}}},
        {3, 100, 100, 20, 200, 2000, {{2, 1, 2}, {30, 80, 70}, {0}}},
        {2, 3000, 8, 3, 100, 20000, {{6, 5, 2900}, {1, 1, 1}, {0}}},
        {2, 12, 540, 3, 100, 2000, {{260, 35, 10}, {1, 1, 1}, {0}}},
        {2, 400, 30, 20, 200, 300, {{5, 4, 10}, {5, 5, 35}, {0}}},
    };
    double worst[2] = {0};
    for (size_t i = 0; i < 4 * TL_COUNT_OF(cases); i++) {
        tl_scan_options options = tl_scan_defaults();
        options.beam = i & 1 ? TL_BEAM_CONE : TL_BEAM_PARALLEL;
        options.views = cases[i / 4].views;
        options.rows = cases[i / 4].rows;
        options.columns = cases[i / 4].columns;
        options.source_to_axis = options.source_to_detector = cases[i / 4].source_to_axis;
        check((geometry){even_scan(options, cases[i / 4].start, cases[i / 4].range), cases[i / 4].grid},
              model(i & 2 ? TL_MODEL_JOSEPH : TL_MODEL_DISTANCE), 0, worst);
    }
}

/* Each height of a voxel in rows has its own loop, and each depth of a brick its own kernel. The views
 * alternate between the axes, and the nearer source makes neighbouring columns differ. */
DEVICE_TEST(distance_at_every_height_of_voxel)
{
    const double heights[] = {0.2, 0.55, 0.86, 0.95, 1.04, 1.1, 1.22, 1.45, 1.9, 2.7};
    const int64_t slices[] = {13, 30, 70};
    double worst[2] = {0};
    for (size_t i = 0; i < 3 * TL_COUNT_OF(heights); i++) {
        const tl_grid grid = {{18, 21, slices[i % 3]}, {1, 1, heights[i / 3]}, {0}};
        tl_scan_options options = tl_scan_defaults();
        options.beam = TL_BEAM_CONE;
        options.views = 4;
        options.rows = (int64_t)(grid.voxel[2] * (double)grid.size[2]) + 2;
        options.columns = 26;
        options.source_to_axis = options.source_to_detector = i % 2 ? 2000 : 30 + (double)options.rows;
        check((geometry){even_scan(options, 41, 330), grid}, model(TL_MODEL_DISTANCE), 0, worst);
    }
    printf("    worst error %.1e forward, %.1e back\n", worst[1], worst[0]);
}

/* Voxels of several pixels, or pixels of several voxels, for each of which a GPU has kernels of its own. The
 * detector may be curved, mirrored or upside down, and a helix leaves most bricks outside most views. */
static geometry unequal_geometry(uint64_t seed)
{
    uint64_t random = seed + 500;
    const bool wide_voxels = seed & 1;
    const double ratio = random_real(&random, 1.5, 6), height = wide_voxels ? 1 / ratio : 1 + ratio / 2;
    const int64_t side = wide_voxels ? 40 : 75;
    const tl_grid grid = {{random_integer(&random, 1, side), random_integer(&random, 1, side),
                           random_integer(&random, 2, side)},
                          {1, random_real(&random, 0.8, 1.2), 1},
                          {random_real(&random, -5, 5), 1, -2}};
    tl_scan_options options = tl_scan_defaults();
    options.beam = TL_BEAM_CONE;
    options.views = random_integer(&random, 1, wide_voxels ? 5 : 21);
    options.pixel[0] = seed % 3 ? height : 1.3;
    options.pixel[1] = height;
    options.columns = (int64_t)((double)side * random_real(&random, 0.3, 0.9) / options.pixel[0]) + 1;
    options.rows = (int64_t)((double)side * random_real(&random, 0.1, 0.8) / height) + 2;
    options.source_to_axis = options.source_to_detector = (double)side * random_real(&random, 1.3, 4);
    options.feed = seed % 5 ? 0 : 30;
    options.curved = seed & 8;
    tl_scan *scan = even_scan(options, random_real(&random, 0, 360), 340);
    for (tl_view *view = scan->views; view < scan->views + options.views; view++) {
        view->column_step = tl_scaled(view->column_step, seed & 2 ? -1 : 1);
        view->row_step = tl_scaled(view->row_step, seed & 4 ? -1 : 1);
    }
    return (geometry){scan, grid};
}

DEVICE_TEST(voxels_and_pixels_of_unequal_size)
{
    double worst[2] = {0};
    for (uint64_t seed = 0; seed < (uint64_t)3 * SEEDS; seed++)
        check(unequal_geometry(seed), model(seed < 32 ? TL_MODEL_DISTANCE : TL_MODEL_JOSEPH), seed / 2,
              worst);
    printf("    worst error %.1e forward, %.1e back\n", worst[1], worst[0]);
}

/* A wide fan and a tall detector close to the source, so that the outer rays run more along z than along the
 * view's axis. The source may fly beside the axis of an arc. */
DEVICE_TEST(distance_along_steep_rays)
{
    double worst[2] = {0};
    for (uint64_t i = 0; i < 8; i++) {
        tl_scan_options options = tl_scan_defaults();
        options.beam = TL_BEAM_CONE;
        options.views = 3;
        options.pixel[0] = options.pixel[1] = i & 1 ? 0.6 : 2.3;
        options.columns = (int64_t)(40 / options.pixel[0]);
        options.rows = (int64_t)(70 / options.pixel[1]);
        options.source_to_axis = options.source_to_detector = 36;
        options.curved = i & 6;
        tl_scan *scan = even_scan(options, 43, 290);
        if (i & 4) scan = with_flying_spot(scan, (double[]){i & 2 ? 0.65 : 0.3, 1, 2});
        check((geometry){scan, {{45, 38, 50}, {1, 1, 1}, {0, 1, 6}}}, model(TL_MODEL_DISTANCE), i, worst);
    }
    printf("    worst error %.1e forward, %.1e back\n", worst[1], worst[0]);
}

/* One row and one slice: flat and curved, whole and clipped, and with the row partly off the slice. */
DEVICE_TEST(fans)
{
    double worst[2] = {0};
    for (uint64_t seed = 0; seed < (uint64_t)2 * SEEDS; seed++) {
        uint64_t random = seed;
        tl_scan_options options = tl_scan_defaults();
        options.beam = TL_BEAM_CONE;
        options.views = 7;
        options.rows = 1;
        options.pixel[0] = pow(5, random_real(&random, -1, 1));
        options.columns = (int64_t)(70 / options.pixel[0]);
        options.central_row = random_real(&random, -0.6, 0.6);
        options.source_to_axis = 90;
        options.source_to_detector = 100;
        options.curved = seed & 4;
        options.clip_rays = seed & 8;
        tl_grid grid = {
            {random_integer(&random, 1, 75), random_integer(&random, 1, 75), 1}, {1, 0.8, 1}, {2, 1, 0}};
        check((geometry){even_scan(options, random_real(&random, 0, 360), 360), grid},
              model(TL_MODEL_DISTANCE), seed, worst);
    }
    printf("    worst error %.1e forward, %.1e back\n", worst[1], worst[0]);
}

/* A CPU takes a few slices one at a time, with lanes along the row. Pixels range from a tenth of a voxel to
 * ten, and the detector may be mirrored, upside down, curved or off the slices. Every eighth slice is wide
 * enough for the larger bricks. */
DEVICE_TEST(a_few_slices)
{
    double worst[2] = {0};
    for (uint64_t seed = 0; seed < (uint64_t)6 * SEEDS; seed++) {
        uint64_t random = seed + 900;
        const bool is_wide = seed % 8 == 7;
        const tl_grid grid = {{is_wide ? 2000 : random_integer(&random, 1, 90),
                               random_integer(&random, 1, is_wide ? 4 : 90),
                               random_integer(&random, 1, 1 << seed % 4)},
                              {1, random_real(&random, 0.7, 1.4), 1},
                              {2, -1, random_real(&random, -3, 3)}};
        const double extent = hypot((double)grid.size[0], 1.4 * (double)grid.size[1]) + 16;
        tl_scan_options options = tl_scan_defaults();
        options.beam = seed % 3 ? TL_BEAM_CONE : TL_BEAM_PARALLEL;
        options.views = 3;
        options.pixel[0] = pow(is_wide ? 2 : 10, random_real(&random, -1, 1));
        options.pixel[1] = pow(3, random_real(&random, -1, 1));
        options.columns = (int64_t)(extent * random_real(&random, 0.3, 0.9) / options.pixel[0]) + 1;
        options.rows = random_integer(&random, 2, 12);
        options.source_to_axis = options.source_to_detector = extent * random_real(&random, 0.8, 3);
        options.curved = seed % 3 == 1;
        options.clip_rays = seed % 5 == 0;
        tl_scan *scan = even_scan(options, seed % 7 ? random_real(&random, 0, 360) : 0, 135);
        const double mirror = random_integer(&random, 0, 1) ? -1 : 1,
                     flip = random_integer(&random, 0, 1) ? -1 : 1;
        for (tl_view *view = scan->views; view < scan->views + options.views; view++) {
            view->column_step = tl_scaled(view->column_step, mirror);
            view->row_step = tl_scaled(view->row_step, flip);
        }
        if (seed % 6 == 4) scan = with_flying_spot(scan, (double[]){1.5, 1, 0.5});
        check((geometry){scan, grid}, model(seed % 9 < 2 ? TL_MODEL_JOSEPH : TL_MODEL_DISTANCE), seed / 2,
              worst);
    }
    printf("    worst error %.1e forward, %.1e back\n", worst[1], worst[0]);
}

/* The rays of one view step through the planes of all three axes, or of z alone. A lone row is rolled too. */
DEVICE_TEST(joseph_along_steep_rays)
{
    double worst[2] = {0};
    for (uint64_t i = 0; i < 8; i++) {
        tl_scan_options options = tl_scan_defaults();
        options.beam = i & 1 ? TL_BEAM_CONE : TL_BEAM_PARALLEL;
        options.views = 3;
        options.columns = 61;
        options.rows = i == 2 || i == 3 ? 1 : 46;
        options.pixel[0] = options.pixel[1] = 1.3;
        options.source_to_axis = options.source_to_detector = 70;
        options.roll_degrees = 20;
        options.axis_tilt_degrees = i & 1 ? 37 : 65;
        options.clip_rays = i & 4;
        check((geometry){even_scan(options, 43, 290), {{70, 38, 67}, {1, 1, 1}, {0, 1, 2}}},
              model(TL_MODEL_JOSEPH), i, worst);
    }
    printf("    worst error %.1e forward, %.1e back\n", worst[1], worst[0]);
}

/* A CPU packs these views in several passes, over views and over slabs. The forward direction has no passes,
 * so it is the judge. */
DEVICE_TEST(many_wide_views_are_still_matched)
{
    for (int cone = 0; cone < 2; cone++) {
        tl_scan_options options = tl_scan_defaults();
        options.beam = cone ? TL_BEAM_CONE : TL_BEAM_PARALLEL;
        options.views = cone ? 100 : 270;
        options.rows = 2;
        options.columns = 4097;
        options.pixel[1] = 35;
        options.source_to_axis = options.source_to_detector = 20000;
        const trial self = {.at = {even_scan(options, 3, 360), {{5, 4, 70}, {1, 1, 1}, {0}}},
                            .options = model(TL_MODEL_DISTANCE),
                            .apply = tl_apply_defaults(),
                            .shapes = {{70, 4, 5}, {options.views, 2, 4097}}};
        double dots[2] = {0}, typical = 0;
        for (int forward = 0; forward < 2; forward++) {
            const char *kernel = NULL;
            float *output = apply_on(device, &self, forward, &kernel);
            dots[forward] =
                dot_with_noise(output, tl_element_count(self.shapes[forward]), !forward, &typical);
            free(output);
        }
        ASSERT_NEAR(dots[0], dots[1], 2e-4 * typical);
        tl_scan_free(self.at.scan);
    }
}

static int count_forward_shapes(const trial *self)
{
    tl_projector *plan = NULL;
    ASSERT_OK(tl_projector_create(device, self->at.scan, &self->at.grid, &self->options, &plan, &test_error));
    const char *const *names = device->backend->projector->shapes(plan->state, true);
    int count = 0;
    while (names[count]) count++;
    tl_projector_free(plan);
    return count;
}

/* The views are close enough to share tiles, and the voxels' heights and widths reach every loop. */
DEVICE_TEST(every_shape_of_the_upright_forward_kernel)
{
    if (device->device == TL_HOST) skip();
    const double voxels[][2] = {{1, 1}, {0.45, 0.85}, {3, 0.62}, {0.8, 1.2}, {1.1, 20}, {0.3, 0.48}};
    for (size_t i = 0; i < 2 * TL_COUNT_OF(voxels); i++) {
        const double width = voxels[i / 2][0], height = voxels[i / 2][1];
        tl_scan_options options = tl_scan_defaults();
        options.beam = TL_BEAM_CONE;
        options.views = 9;
        options.rows = 70;
        options.columns = 37;
        options.source_to_axis = options.source_to_detector = 150;
        const int64_t slices = (int64_t)(55 / height);
        trial self = {
            .at = {even_scan(options, 41, 9), {{28, 23, slices}, {width, width, height}, {1, 0, 2}}},
            .options = model(i % 2 ? TL_MODEL_JOSEPH : TL_MODEL_DISTANCE),
            .apply = tl_apply_defaults(),
            .shapes = {{slices, 23, 28}, {options.views, options.rows, options.columns}}};
        self.apply.add = i % 3 == 0;
        for (int count = count_forward_shapes(&self); self.block_shape < count; self.block_shape++) {
            const char *kernel = NULL;
            float *output = apply_on(device, &self, true, &kernel);
            double error =
                relative_error(output, reference_answer(&self, true), tl_element_count(self.shapes[1]));
            if (!(error <= 1e-5))
                fail_msg("case %zu: shape %d of \"%s\" is off by %g", i, self.block_shape, kernel, error);
            free(output);
        }
        tl_scan_free(self.at.scan);
    }
}

static tl_context *cpu_with_threads(int64_t threads)
{
    tl_context_options options = {sizeof options, device->info.name, threads, 0};
    tl_context *context = NULL;
    ASSERT_OK(tl_context_create(&options, &context, &test_error));
    return context;
}

DEVICE_TEST(threads_do_not_change_the_bits)
{
    if (device->device != TL_HOST) skip();
    tl_context *one = cpu_with_threads(1), *many = cpu_with_threads(7);
    for (int i = 0; i < 40; i++) {
        const int64_t slices = i < 20 ? 10 : 2, kind = i / 4 % 5;
        tl_scan_options options = tl_scan_defaults();
        options.beam = i & 1 ? TL_BEAM_CONE : TL_BEAM_PARALLEL;
        options.views = 20;
        options.rows = 12;
        options.columns = 70;
        options.source_to_axis = options.source_to_detector = 100;
        options.roll_degrees = kind % 4 == 0 ? 5 : 0;
        options.axis_tilt_degrees = kind == 0 && slices == 2 ? 42 : 0;
        const trial self = {.at = {even_scan(options, 3, 360), {{45, 37, slices}, {1, 1, 1}, {0}}},
                            .options = model((tl_model)(TL_MODEL_JOSEPH + kind)),
                            .apply = tl_apply_defaults(),
                            .shapes = {{slices, 37, 45}, {20, 12, 70}}};
        const char *kernel = NULL;
        bool forward = i & 2;
        float *alone = apply_on(one, &self, forward, &kernel),
              *shared = apply_on(many, &self, forward, &kernel);
        assert_memory_equal(alone, shared, (size_t)tl_element_count(self.shapes[forward]) * 4);
        free(alone);
        free(shared);
        tl_scan_free(self.at.scan);
    }
    tl_context_free(one);
    tl_context_free(many);
}

/* Footprints of many voxels, voxels of many pixels, a wide arc, and a source right beside the volume. */
DEVICE_TEST(extreme_proportions)
{
    const struct {
        int64_t rows, columns;
        double pixel, source_to_axis;
        bool curved;
        tl_grid grid;
    } cases[] = {
        {12, 9, 13, 90, false, {{70, 66, 80}, {1, 1, 1}, {0}}},
        {150, 170, 0.04, 60, false, {{5, 4, 3}, {1, 1, 1}, {0}}},
        {60, 70, 1.5, 50, true, {{50, 45, 70}, {1, 1, 0.6}, {0}}},
        {70, 60, 1, 31, false, {{40, 40, 40}, {1, 1, 1}, {0}}},
    };
    double worst[2] = {0};
    for (size_t i = 0; i < 4 * TL_COUNT_OF(cases); i++) {
        tl_scan_options options = tl_scan_defaults();
        options.beam = TL_BEAM_CONE;
        options.views = 3;
        options.rows = cases[i / 4].rows;
        options.columns = cases[i / 4].columns;
        options.central_row = 0.3 * (double)options.rows;
        options.pixel[0] = options.pixel[1] = cases[i / 4].pixel;
        options.source_to_axis = cases[i / 4].source_to_axis;
        options.source_to_detector = 2 * options.source_to_axis;
        options.curved = cases[i / 4].curved;
        check((geometry){even_scan(options, 40, 200), cases[i / 4].grid}, model(TL_MODEL_JOSEPH + i % 4), 0,
              worst);
    }
    printf("    worst error %.1e forward, %.1e back\n", worst[1], worst[0]);
}

/* The source is several pixels from the arc's axis, so bricks must find their rays from where it is. */
DEVICE_TEST(a_flying_spot_before_an_arc)
{
    double worst[2] = {0};
    for (uint64_t i = 0; i < 8; i++) {
        tl_scan_options options = tl_scan_defaults();
        options.beam = TL_BEAM_CONE;
        options.views = 4;
        options.rows = i < 4 ? 24 : 1;
        options.columns = 300;
        options.central_row = i < 4 ? -3 : 0;
        options.pixel[0] = 0.5;
        options.source_to_axis = 70;
        options.source_to_detector = 140;
        options.curved = true;
        tl_scan *scan = with_flying_spot(even_scan(options, 20, 300), (double[]){2.7, 1, i < 4 ? 2 : 0});
        const tl_grid grid = {{52, 47, i < 4 ? 20 : 1}, {1, 1, 0.6}, {0, 0, i < 4 ? 7 : 0}};
        check((geometry){scan, grid}, model(TL_MODEL_JOSEPH + i % 4), 0, worst);
    }
    printf("    worst error %.1e forward, %.1e back\n", worst[1], worst[0]);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(joseph),
        cmocka_unit_test(distance),
        cmocka_unit_test(warped),
        cmocka_unit_test(warped_at_extremes),
        cmocka_unit_test(siddon),
        cmocka_unit_test(sampled),
        cmocka_unit_test(sampled_through_the_texture_unit),
        cmocka_unit_test(shapes_that_fast_kernels_treat_specially),
        cmocka_unit_test(distance_at_every_height_of_voxel),
        cmocka_unit_test(voxels_and_pixels_of_unequal_size),
        cmocka_unit_test(distance_along_steep_rays),
        cmocka_unit_test(fans),
        cmocka_unit_test(a_few_slices),
        cmocka_unit_test(joseph_along_steep_rays),
        cmocka_unit_test(many_wide_views_are_still_matched),
        cmocka_unit_test(every_shape_of_the_upright_forward_kernel),
        cmocka_unit_test(threads_do_not_change_the_bits),
        cmocka_unit_test(extreme_proportions),
        cmocka_unit_test(a_flying_spot_before_an_arc),
    };
    int failures = run_on_devices(tests, TL_COUNT_OF(tests), argc, argv);
    for (size_t i = 0; i < MOST_ANSWERS; i++) free(answers[i].values);
    return failures;
}
