/* The GPU's pair for parallel beams, on what its bands, bundles, batches and halves treat specially. */
#include "support/devices.h"
#include "support/geometries.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct stack {
    int64_t views, rows, columns;
    double start, range;
    tl_grid grid;
    float mean, magnitude; /* of the input, which is magnitude * (mean + noise) */
    int64_t stride;        /* through the views, modulo their count */
} stack;

static float *apply_on(tl_context *context, const stack *at, bool forward, int64_t *count)
{
    tl_context *under_test = device;
    device = context;
    const int64_t shapes[2][3] = {{at->grid.size[2], at->grid.size[1], at->grid.size[0]},
                                  {at->views, at->rows, at->columns}};
    const int64_t in_count = tl_element_count(shapes[!forward]);
    *count = tl_element_count(shapes[forward]);
    float *input = new_noise(in_count, 1), *output = new_noise(*count, 2);
    for (int64_t i = 0; i < in_count; i++) input[i] = at->magnitude * (at->mean + input[i]);
    tl_array in = tl_contiguous_array(copy_to_device(input, in_count * 4), TL_FLOAT32, context->device,
                                      shapes[!forward]);
    tl_array out =
        tl_contiguous_array(copy_to_device(output, *count * 4), TL_FLOAT32, context->device, shapes[forward]);

    tl_scan_options options = tl_scan_defaults();
    options.views = at->views;
    options.rows = at->rows;
    options.columns = at->columns;
    tl_scan *scan = even_scan(options, at->start, at->range);
    int64_t *views = test_calloc((size_t)at->views, sizeof *views);
    for (int64_t i = 0; i < at->views; i++) views[i] = i * at->stride % at->views;
    tl_apply_options apply = tl_apply_defaults();
    apply.views = views;
    apply.view_count = at->views;
    tl_projector *plan = NULL;
    ASSERT_OK(tl_projector_create(context, scan, &at->grid, NULL, &plan, &test_error));
    ASSERT_OK((forward ? tl_project : tl_backproject)(plan, &in, &out, &apply, &test_error));
    move_to_host(output, out.data, *count * 4);
    tl_projector_info info = tl_projector_info_defaults();
    tl_projector_describe(plan, &info);
    if (context != reference)
        assert_string_equal(forward ? info.forward_kernel : info.back_kernel, "tensor cores");

    tl_projector_free(plan);
    tl_scan_free(scan);
    release_on_device(in.data);
    test_free(views);
    free(input);
    device = under_test;
    return output;
}

static void check(stack at)
{
    if (device->device == TL_HOST) skip();
    double errors[2];
    for (int forward = 0; forward < 2; forward++) {
        int64_t count = 0;
        float *expected = apply_on(reference, &at, forward, &count),
              *output = apply_on(device, &at, forward, &count),
              *again = apply_on(device, &at, forward, &count);
        errors[forward] = relative_error(output, expected, count);
        assert_memory_equal(again, output, (size_t)count * 4);
        free(expected);
        free(output);
        free(again);
    }
    printf("    error %.1e forward, %.1e back\n", errors[1], errors[0]);
    ASSERT_NEAR(errors[0], 0, 1e-4);
    ASSERT_NEAR(errors[1], 0, 1e-4);
}

DEVICE_TEST(close_views_through_several_bands)
{
    check((stack){37, 2, 610, 41, 9, {{601, 531, 2}, {1, 1, 1}, {0}}, 0, 1, 1});
}

DEVICE_TEST(rounding_towards_zero_stays_small)
{
    check((stack){9, 2, 40, 80, 20, {{1100, 1100, 2}, {1, 1, 1}, {0}}, 2, 1, 1});
}

DEVICE_TEST(scattered_views)
{
    check((stack){23, 3, 300, 5, 360, {{290, 270, 2}, {1, 1, 1}, {9, -5, 0}}, 0, 1, 7});
}

DEVICE_TEST(more_views_than_a_batch)
{
    check((stack){1100, 20, 12, 0, 360, {{9, 7, 70}, {1, 1, 0.3}, {0}}, 0, 1, 3});
}

DEVICE_TEST(more_slices_than_the_scratch_holds)
{
    check((stack){2, 3, 300000, 10, 20, {{9, 7, 70}, {1, 1, 0.04}, {0}}, 0, 1, 1});
}

DEVICE_TEST(narrow_and_wide_voxels)
{
    check((stack){20, 9, 50, 0, 180, {{130, 120, 20}, {0.3, 0.3, 0.3}, {0}}, 0, 1, 1});
    check((stack){20, 30, 90, 0, 180, {{30, 25, 9}, {2.5, 2.5, 2.5}, {0}}, 0, 1, 1});
}

DEVICE_TEST(data_far_outside_the_range_of_halves)
{
    check((stack){9, 9, 40, 0, 180, {{30, 25, 9}, {1, 1, 1}, {0}}, 0, 1e-30F, 1});
    check((stack){9, 9, 40, 0, 180, {{30, 25, 9}, {1, 1, 1}, {0}}, 0, 1e30F, 1});
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(close_views_through_several_bands),
        cmocka_unit_test(rounding_towards_zero_stays_small),
        cmocka_unit_test(scattered_views),
        cmocka_unit_test(more_views_than_a_batch),
        cmocka_unit_test(more_slices_than_the_scratch_holds),
        cmocka_unit_test(narrow_and_wide_voxels),
        cmocka_unit_test(data_far_outside_the_range_of_halves),
    };
    return run_on_devices(tests, TL_COUNT_OF(tests), argc, argv);
}
