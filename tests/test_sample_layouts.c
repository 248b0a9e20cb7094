/* Each of a GPU's layouts against the reference, and the choice among them. */
#include "backend/sampling.h"
#include "support/operands.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const double RANGE = 200, TOLERANCE = 1e-5 * 200;

typedef struct plans {
    tl_sampler_options options;
    operand image;
    tl_sampler *expected, *tested;
} plans;

static void open_plans(plans *both)
{
    tl_sampler_options plain = both->options;
    plain.layout = NULL;
    plain.precision = TL_PRECISION_EXACT;
    ASSERT_OK(tl_sampler_create(reference, &both->image.host, &plain, &both->expected, &test_error));
    ASSERT_OK(tl_sampler_create(device, &both->image.tested, &both->options, &both->tested, &test_error));
}

static void close_plans(plans *both)
{
    tl_sampler_free(both->expected);
    tl_sampler_free(both->tested);
}

static void expect_result(const plans *both, const char *layout, operand *result, double tolerance)
{
    tl_sampler_info info = tl_sampler_info_defaults();
    tl_sampler_describe(both->tested, &info);
    if (layout) assert_string_equal(info.layout, layout);
    ASSERT_NEAR(largest_difference(result), 0, tolerance);
    free_operand(result);
}

/* Neighbouring seeds run through every interpolation, boundary and type. */
static plans random_plans(uint64_t seed, const char *layout, int dimensions, uint64_t *state)
{
    static const tl_type types[] = {TL_FLOAT32, TL_INT16, TL_FLOAT32, TL_UINT8, TL_FLOAT16};
    plans both = {.options = tl_sampler_defaults()};
    both.options.layout = layout;
    both.options.channels = true;
    both.options.boundary = (tl_boundary)(seed % 6);
    both.options.interpolation = (tl_interpolation)(seed / 6 % 3);
    both.options.fill = 7;
    int64_t shape[4] = {random_integer(state, 1, 3)};
    for (int axis = 1; axis <= dimensions; axis++) shape[axis] = random_integer(state, 2, 44);
    if (seed % 5 == 0) shape[dimensions] = tl_round_up(shape[dimensions], 4);
    both.image = random_operand(types[seed % 5], dimensions + 1, shape, seed % 5 ? (int)(seed % 7) : 0, 0,
                                RANGE, state);
    return both;
}

static void check_points(const plans *both, const char *layout, const operand *points, bool with_gradients,
                         uint64_t *state)
{
    const bool exact = both->options.precision == TL_PRECISION_EXACT;
    const int64_t shape[3] = {both->image.host.shape[0], points->host.shape[0], points->host.shape[1]};
    const bool nearest = both->options.interpolation == TL_INTERPOLATION_NEAREST;
    operand values = random_operand(nearest ? both->image.host.type : TL_FLOAT32, 2, shape, (int)(*state % 4),
                                    0, 1, state);
    operand gradients = random_operand(TL_FLOAT32, 3, shape, 0, 0, 1, state);
    tl_sample_options options = tl_sample_defaults();
    options.gradients = with_gradients ? &gradients.host : NULL;
    ASSERT_OK(tl_sample(both->expected, &points->host, &values.host, &options, &test_error));
    options.gradients = with_gradients ? &gradients.tested : NULL;
    ASSERT_OK(tl_sample(both->tested, &points->tested, &values.tested, &options, &test_error));
    expect_result(both, layout, &values, exact ? TOLERANCE : 4 * RANGE / 256);
    expect_result(both, layout, &gradients, 4 * TOLERANCE);
}

static void check_transpose(const plans *both, const operand *points, uint64_t *state)
{
    const tl_array *like = &both->image.host;
    operand values =
        random_operand(TL_FLOAT32, 2, (int64_t[]){like->shape[0], points->host.shape[0]}, 0, -1, 1, state);
    operand image = random_operand(TL_FLOAT32, like->axes, like->shape, 0, 0, 1, state);
    ASSERT_OK(
        tl_sample_transpose(both->expected, &points->host, &values.host, &image.host, NULL, &test_error));
    ASSERT_OK(
        tl_sample_transpose(both->tested, &points->tested, &values.tested, &image.tested, NULL, &test_error));
    expect_result(both, "sorted", &image, 1e-5 * sqrt((double)values.count));
    free_operand(&values);
}

static operand random_points(uint64_t seed, int dimensions, uint64_t *state)
{
    const int64_t count = seed % 9 ? random_integer(state, 1, 10000) : 8192;
    operand points = random_operand(seed % 4 ? TL_FLOAT32 : TL_FLOAT64, 2, (int64_t[]){count, dimensions},
                                    (int)(seed / 2 % 8), -3, 33, state);
    set_nth_value(&points.host, points.count / 2, NAN);
    share(&points);
    return points;
}

DEVICE_TEST(sorted_points)
{
    if (device->device == TL_HOST) skip();
    for (uint64_t seed = 0; seed < 36; seed++) {
        uint64_t state = tl_hash(seed);
        const int dimensions = seed < 18 ? 3 : (int)random_integer(&state, 1, 2);
        plans both = random_plans(seed, "sorted", dimensions, &state);
        const bool texture = seed % 2 && both.options.interpolation == TL_INTERPOLATION_LINEAR;
        if (texture) both.options.precision = TL_PRECISION_TEXTURE;
        operand points = random_points(seed, dimensions, &state);
        open_plans(&both);
        check_points(&both, "sorted", &points, !texture && seed % 3, &state);
        check_transpose(&both, &points, &state);
        close_plans(&both);
        free_operand(&both.image);
        free_operand(&points);
    }
}

DEVICE_TEST(copies_follow_new_values)
{
    if (device->device == TL_HOST) skip();
    for (uint64_t seed = 0; seed < 24; seed++) {
        uint64_t state = tl_hash(seed);
        const bool texture = seed / 6 % 2;
        plans both = random_plans(seed, texture ? "linear" : "cells", 3, &state);
        both.options.interpolation = TL_INTERPOLATION_LINEAR;
        if (texture) both.options.precision = TL_PRECISION_TEXTURE;
        operand points = random_points(seed, 3, &state), old = both.image;
        open_plans(&both);
        check_points(&both, both.options.layout, &points, false, &state);
        both.image = random_operand(TL_FLOAT32, 4, old.host.shape, 0, 0, RANGE, &state);
        ASSERT_OK(tl_sampler_update(both.expected, &both.image.host, &test_error));
        ASSERT_OK(tl_sampler_update(both.tested, &both.image.tested, &test_error));
        check_points(&both, both.options.layout, &points, !texture, &state);
        close_plans(&both);
        free_operand(&both.image);
        free_operand(&old);
        free_operand(&points);
    }
}

/* Maps with zeros, and flat ones, are where the choice of pieces to stage could divide by nothing. */
DEVICE_TEST(tiles_under_special_maps)
{
    if (device->device == TL_HOST) skip();
    static const tl_affine maps[] = {
        {{{1, 0, 0, 0}, {0, 1, 0, 0}, {0, 0, 1, 0}}},
        {{{0, 0, 1, -3}, {-1, 0, 0, 30.5}, {0, 1, 0, 2}}},
        {{{1.9, 0, 0, 0.45}, {0, 1.7, 0, -9}, {0, 0, 1.5, 0.25}}},
        {{{0.1, 0, 0, 3}, {0, 0.2, 0, -1}, {0, 0, -0.01, 2}}},
        {{{0.8, -0.6, 0, 9}, {0.6, 0.8, 0, -7}, {0, 0, 0, 1.3}}},
        {{{0.1, 0.2, 0.3, 1}, {0.3, 0.6, 0.9, -7}, {0.07, 0.14, 0.21, 0}}},
        {{{0.9, -0.25, 0.33, -2e4}, {0.33, 0.9, -0.25, 5}, {-0.25, 0.33, 0.9, 1}}},
    };
    for (uint64_t seed = 0; seed < 12 * TL_COUNT_OF(maps); seed++) {
        uint64_t state = tl_hash(seed);
        plans both = random_plans(seed, "tiles", 3, &state);
        both.options.interpolation = seed / 6 % 2 ? TL_INTERPOLATION_CUBIC : TL_INTERPOLATION_LINEAR;
        open_plans(&both);
        operand output =
            random_operand(TL_FLOAT32, 4, (int64_t[]){both.image.host.shape[0], 19, 18, 35}, 0, 0, 1, &state);
        tl_resample_options options = tl_resample_defaults();
        options.matrix = &maps[seed / 12];
        ASSERT_OK(tl_resample(both.expected, &output.host, &options, &test_error));
        ASSERT_OK(tl_resample(both.tested, &output.tested, &options, &test_error));
        expect_result(&both, "tiles", &output, TOLERANCE);
        close_plans(&both);
        free_operand(&both.image);
    }
}

/* On an image larger than the cache, the GPU itself decides whether the points need sorting. */
DEVICE_TEST(scattered_and_ordered_points_in_a_large_image)
{
    if (device->device == TL_HOST) skip();
    enum { SIDE = 256, COUNT = 600001 };
    uint64_t state = 1;
    plans both = {.options = tl_sampler_defaults()};
    both.options.channels = true;
    both.image = random_operand(TL_FLOAT32, 4, (int64_t[]){1, SIDE, SIDE, SIDE}, 0, 0, RANGE, &state);
    operand points = random_operand(TL_FLOAT32, 2, (int64_t[]){COUNT, 3}, 0, 0, SIDE, &state);
    open_plans(&both);
    check_points(&both, NULL, &points, true, &state);
    for (int64_t i = 0; i < COUNT; i++) set_nth_value(&points.host, 3 * i + 2, (double)i * SIDE / COUNT);
    share(&points);
    check_points(&both, NULL, &points, true, &state);
    close_plans(&both);
    free_operand(&both.image);
    free_operand(&points);
}

DEVICE_TEST(tuning_writes_its_choice_once_and_later_plans_follow_it)
{
    if (device->device == TL_HOST) skip();
    char path[] = "/tmp/tomolith-tuning-XXXXXX", line[512];
    FILE *file = fdopen(mkstemp(path), "r");
    assert_non_null(file);
    uint64_t state = 1;
    plans both = random_plans(0, NULL, 3, &state);
    both.options.interpolation = TL_INTERPOLATION_LINEAR;
    both.options.tune = true;
    both.options.tune_cache = path;
    operand points = random_points(0, 3, &state);
    open_plans(&both);
    for (int call = 0; call < 2; call++) check_points(&both, NULL, &points, false, &state);
    close_plans(&both);
    assert_non_null(fgets(line, sizeof line, file));
    assert_int_equal(fgetc(file), EOF);
    assert_non_null(strstr(line, device->info.description));
    assert_non_null(strstr(line, tl_version()));

    /* Sorting never wins on so small an image. */
    file = freopen(path, "w", file);
    fprintf(file, "another card\tcells\n%.*s\tsorted\r\n", (int)strcspn(line, "\t"), line);
    fclose(file);
    open_plans(&both);
    check_points(&both, "sorted", &points, false, &state);
    close_plans(&both);
    unlink(path);
    free_operand(&both.image);
    free_operand(&points);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sorted_points),
        cmocka_unit_test(copies_follow_new_values),
        cmocka_unit_test(tiles_under_special_maps),
        cmocka_unit_test(scattered_and_ordered_points_in_a_large_image),
        cmocka_unit_test(tuning_writes_its_choice_once_and_later_plans_follow_it),
    };
    return run_on_devices(tests, TL_COUNT_OF(tests), argc, argv);
}
