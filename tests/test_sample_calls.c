/* What the sampler's calls promise besides their values. */
#include "support/testing.h"

#include <math.h>
#include <stdlib.h>

static tl_context *open_cpu(int64_t threads)
{
    tl_context_options options = tl_context_defaults();
    options.device = "cpu";
    options.threads = threads;
    tl_context *context = NULL;
    ASSERT_OK(tl_context_create(&options, &context, &test_error));
    return context;
}

static const tl_affine OBLIQUE = {{{0.9, 0.3, -0.2, 1.3}, {-0.3, 0.8, 0.1, 9.1}, {0.2, -0.1, 1.1, -2.7}}};

enum { SIDE = 40, COUNT = SIDE * SIDE * SIDE };

static tl_array cube(float *data) { return tl_host_array(data, TL_FLOAT32, SIDE, SIDE, SIDE); }

static tl_sampler *cubic_sampler(tl_context *context, const tl_array *image, tl_boundary boundary)
{
    tl_sampler_options options = tl_sampler_defaults();
    options.interpolation = TL_INTERPOLATION_CUBIC;
    options.boundary = boundary;
    tl_sampler *plan = NULL;
    ASSERT_OK(tl_sampler_create(context, image, &options, &plan, &test_error));
    return plan;
}

static tl_resample_options by_matrix(const tl_affine *matrix)
{
    tl_resample_options options = tl_resample_defaults();
    options.matrix = matrix;
    return options;
}

static void no_result_depends_on_the_threads(void **state)
{
    (void)state;
    float *noise = new_noise(COUNT, 1), *results = new_floats((int64_t)4 * COUNT);
    for (ptrdiff_t i = 0; i < 2; i++) {
        tl_context *context = open_cpu(1 + 4 * i);
        tl_array image = cube(noise), output = cube(results + 2 * i * COUNT),
                 back = cube(results + (2 * i + 1) * COUNT);
        tl_sampler *plan = cubic_sampler(context, &image, TL_BOUNDARY_WRAP);
        tl_resample_options options = by_matrix(&OBLIQUE);
        ASSERT_OK(tl_resample(plan, &output, &options, &test_error));
        ASSERT_OK(tl_resample_transpose(plan, &image, &back, &options, &test_error));
        tl_sampler_free(plan);
        tl_context_free(context);
    }
    assert_memory_equal(results, results + (ptrdiff_t)2 * COUNT, sizeof(float) * 2 * COUNT);
    free(noise);
    free(results);
}

static double weighted_sum(tl_sampler *plan, const tl_affine *matrix, const tl_array *weights)
{
    float values[60];
    tl_array output = *weights;
    output.data = values;
    tl_resample_options options = by_matrix(matrix);
    ASSERT_OK(tl_resample(plan, &output, &options, &test_error));
    double sum = 0;
    for (int i = 0; i < 60; i++) sum += (double)values[i] * ((float *)weights->data)[i];
    return sum;
}

static void the_gradient_of_a_matrix_matches_differences(void **state)
{
    (void)state;
    const double step = 1e-3;
    tl_context *context = open_cpu(1);
    float *noise = new_noise(COUNT, 2);
    double gradient[12];
    tl_array image = cube(noise), weights = tl_host_array(noise, TL_FLOAT32, 3, 4, 5);
    tl_array by_entries = {gradient, TL_FLOAT64, TL_HOST, 2, {3, 4}, {4, 1}};
    tl_sampler *plan = cubic_sampler(context, &image, TL_BOUNDARY_CONSTANT);
    tl_resample_options options = by_matrix(&OBLIQUE);
    ASSERT_OK(tl_resample_gradient(plan, &weights, &by_entries, NULL, &options, &test_error));
    for (int i = 0; i < 12; i++) {
        tl_affine above = OBLIQUE, below = OBLIQUE;
        above.rows[i / 4][i % 4] += step;
        below.rows[i / 4][i % 4] -= step;
        double difference = weighted_sum(plan, &above, &weights) - weighted_sum(plan, &below, &weights);
        assert_true(fabs(gradient[i]) > 0.01);
        ASSERT_NEAR(gradient[i], difference / (2 * step), 5e-3);
    }
    tl_sampler_free(plan);
    tl_context_free(context);
    free(noise);
}

static void a_shape_is_enough_for_a_transpose(void **state)
{
    (void)state;
    tl_context *context = open_cpu(1);
    float place = 1.25F, value = 8, line[3] = {7, 7, 7};
    tl_array image = {NULL, TL_FLOAT32, TL_HOST, 1, {3}, {1}};
    tl_array points = {&place, TL_FLOAT32, TL_HOST, 2, {1, 1}, {1, 1}},
             values = {&value, TL_FLOAT32, TL_HOST, 1, {1}, {1}};
    tl_sampler *plan = NULL;
    ASSERT_OK(tl_sampler_create(context, &image, NULL, &plan, &test_error));
    ASSERT_FAILS(tl_sample(plan, &points, &values, NULL, &test_error), TL_ERROR_INPUT, "no values");
    image.data = line;
    ASSERT_OK(tl_sample_transpose(plan, &points, &values, &image, NULL, &test_error));
    assert_memory_equal(line, ((float[]){0, 6, 2}), sizeof line);
    ASSERT_OK(tl_sampler_update(plan, &image, &test_error));
    ASSERT_OK(tl_sample(plan, &points, &values, NULL, &test_error));
    ASSERT_NEAR(value, 5, 0);
    tl_sampler_free(plan);
    tl_context_free(context);
}

static void bad_calls_say_why(void **state)
{
    (void)state;
    tl_context *context = open_cpu(1);
    float data[3][30] = {0};
    tl_array image = tl_host_array(data[0], TL_FLOAT32, 5, 2, 3),
             other = tl_host_array(data[1], TL_FLOAT32, 5, 3, 2);
    tl_array values = {data[2], TL_FLOAT32, TL_HOST, 2, {5, 3}, {3, 1}};
    tl_sampler_options options = tl_sampler_defaults();
    tl_sampler *plan = NULL;
    options.channels = true;
    ASSERT_FAILS(tl_sampler_create(context, &image, &options, &plan, &test_error), TL_ERROR_INPUT,
                 "5 channels");
    options = tl_sampler_defaults();
    options.smoothing[1] = -1;
    ASSERT_FAILS(tl_sampler_create(context, &image, &options, &plan, &test_error), TL_ERROR_INPUT,
                 "smoothing");

    ASSERT_OK(tl_sampler_create(context, &image, NULL, &plan, &test_error));
    ASSERT_FAILS(tl_sampler_update(plan, &other, &test_error), TL_ERROR_INPUT, "must be 5 x 2 x 3");
    ASSERT_FAILS(tl_sample(plan, &other, &values, NULL, &test_error), TL_ERROR_INPUT, "2 coordinates");
    ASSERT_FAILS(tl_sample(plan, &image, &values, NULL, &test_error), TL_ERROR_INPUT, "must be 5 x 2");
    ASSERT_FAILS(tl_resample(plan, &image, NULL, &test_error), TL_ERROR_INPUT, "the image itself");
    tl_affine matrix = {{{NAN}}};
    tl_resample_options moved = by_matrix(&matrix);
    ASSERT_FAILS(tl_resample(plan, &other, &moved, &test_error), TL_ERROR_INPUT, "not finite");
    ASSERT_FAILS(tl_lerp(context, &image, &other, 0, NULL, &image, &test_error), TL_ERROR_INPUT, "5 x 3 x 2");
    ASSERT_FAILS(tl_lerp(context, &image, &image, NAN, NULL, &image, &test_error), TL_ERROR_INPUT, "finite");
    tl_sampler_free(plan);
    tl_context_free(context);
}

static void a_gpu_matrix_is_not_on_the_host(void **state)
{
    (void)state;
    tl_context *context = open_cpu(1);
    float data[3][12] = {0};
    tl_array image = tl_host_array(data[0], TL_FLOAT32, 2, 2, 3),
             output = tl_host_array(data[1], TL_FLOAT32, 2, 2, 3);
    tl_array matrix = {data[2], TL_FLOAT32, TL_HOST, 2, {3, 4}, {4, 1}};
    tl_sampler *plan = cubic_sampler(context, &image, TL_BOUNDARY_CLAMP);
    tl_resample_options options = tl_resample_defaults();
    options.gpu_matrix = &matrix;
    ASSERT_FAILS(tl_resample(plan, &output, &options, &test_error), TL_ERROR_INPUT, "on the GPU");
    matrix.shape[1] = 3;
    ASSERT_FAILS(tl_resample(plan, &output, &options, &test_error), TL_ERROR_INPUT, "must be 3 x 4");
    tl_sampler_free(plan);
    tl_context_free(context);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_result_depends_on_the_threads),
        cmocka_unit_test(the_gradient_of_a_matrix_matches_differences),
        cmocka_unit_test(a_shape_is_enough_for_a_transpose),
        cmocka_unit_test(bad_calls_say_why),
        cmocka_unit_test(a_gpu_matrix_is_not_on_the_host),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
