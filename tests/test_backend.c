/* Back ends of one kernel: on the host the rest falls to the reference, and on a GPU it is refused. */
#include "backend/correcting.h"
#include "backend/pinned.h"
#include "support/testing.h"

#include <stdio.h>

static int own_calls, closings;

static tl_status square(tl_context *context, const tl_polynomial *polynomial, const tl_array *lines,
                        tl_error *error)
{
    (void)context, (void)polynomial, (void)error;
    own_calls++;
    float *values = lines->data;
    for (int64_t i = 0; i < tl_element_count(lines->shape); i++) values[i] *= values[i];
    return TL_OK;
}

static tl_status open_toy(tl_context *context, const char *variant, tl_error *error)
{
    (void)error;
    if (variant) context->device = 0;
    snprintf(context->info.name, sizeof context->info.name, "toy");
    return TL_OK;
}

static void close_toy(tl_context *context) { closings += context->device == TL_HOST ? 1 : 10; }

static tl_status open_broken(tl_context *context, const char *variant, tl_error *error)
{
    (void)context, (void)variant;
    return TL_FAIL(error, TL_ERROR_DEVICE, "the card is unplugged");
}

static bool yes(void) { return true; }

static const tl_backend broken = {.name = "broken", .open = open_broken, .has_hardware = yes},
                        toy = {.name = "toy",
                               .open = open_toy,
                               .close = close_toy,
                               .memory = &tl_host_memory,
                               .correction = &(const tl_correction_table){.apply_polynomial = square}};

static tl_context *open_context(const char *name)
{
    const tl_backend *const backends[] = {&broken, &toy, NULL};
    const tl_context_options options = {sizeof options, name, 1, 0};
    tl_context *context = NULL;
    own_calls = closings = 0;
    ASSERT_OK(tl_context_create_among(backends, &options, &context, &test_error));
    return context;
}

/* Squares 1, 2, 3 and 4 with the toy's kernel, and bins them with the one beside it. */
static tl_status mean_square(tl_context *context, float *mean)
{
    float values[] = {1, 2, 3, 4};
    const tl_correction_table *kernels = context->backend->correction;
    const tl_array from = tl_contiguous_array(values, TL_FLOAT32, context->device, (int64_t[]){1, 2, 2}),
                   to = tl_contiguous_array(mean, TL_FLOAT32, context->device, (int64_t[]){1, 1, 1});
    ASSERT_OK(kernels->apply_polynomial(context, &(tl_polynomial){{0, 1}}, &from, &test_error));
    assert_int_equal(own_calls, 1);
    return kernels->bin(context, (int64_t[]){2, 2}, &from, &to, &test_error);
}

/* One ray along y, through two voxels of a millimetre. */
static tl_status project_ray(tl_context *context, float *integral)
{
    tl_scan_options options = tl_scan_defaults();
    options.views = options.rows = options.columns = 1;
    options.degrees = (const double[]){0};
    tl_scan *scan = NULL;
    ASSERT_OK(tl_scan_create(&options, &scan, &test_error));
    const tl_grid grid = {{1, 2, 1}, {1, 1, 1}, {0, 0, 0}};
    const tl_array volume = tl_contiguous_array((float[]){3, 5}, TL_FLOAT32, TL_HOST, (int64_t[]){1, 2, 1}),
                   pixel = tl_contiguous_array(integral, TL_FLOAT32, TL_HOST, (int64_t[]){1, 1, 1});
    tl_projector *projector = NULL;
    tl_status status = tl_projector_create(context, scan, &grid, NULL, &projector, &test_error);
    if (status == TL_OK) status = tl_project(projector, &volume, &pixel, NULL, &test_error);
    tl_projector_free(projector);
    tl_scan_free(scan);
    return status;
}

static void the_host_falls_to_the_reference(void **state)
{
    (void)state;
    tl_context *context = open_context("toy");
    float result = 0;
    ASSERT_OK(mean_square(context, &result));
    assert_float_equal(result, 7.5, 0);
    ASSERT_OK(project_ray(context, &result));
    assert_float_equal(result, 8, 1e-6);
    tl_context_free(context);
    assert_int_equal(closings, 1);
}

static void a_gpu_refuses_what_it_lacks(void **state)
{
    (void)state;
    tl_context *context = open_context("toy:gpu");
    float result = 0;
    assert_int_equal(mean_square(context, &result), TL_ERROR_DEVICE);
    assert_string_equal(test_error.message, "toy has no kernel for bin: use the device \"cpu\"");
    assert_int_equal(project_ray(context, &result), TL_ERROR_DEVICE);
    assert_non_null(strstr(test_error.message, "no kernel for projector"));
    tl_pinned pinned = {0};
    assert_int_equal(tl_pinned_open(&pinned, context, 64, NULL), TL_ERROR_DEVICE);
    tl_pinned_close(&pinned);
    tl_context_free(context);
    assert_int_equal(closings, 10);
}

static void auto_takes_the_first_that_opens(void **state)
{
    (void)state;
    tl_context *context = open_context("auto");
    assert_string_equal(context->info.name, "toy");
    assert_non_null(strstr(tl_context_take_warning(context), "the card is unplugged"));
    tl_context_free(context);
    assert_int_equal(tl_context_create_among((const tl_backend *[]){&broken, NULL}, NULL, &context, NULL),
                     TL_ERROR_DEVICE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_host_falls_to_the_reference),
                                       cmocka_unit_test(a_gpu_refuses_what_it_lacks),
                                       cmocka_unit_test(auto_takes_the_first_that_opens)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
