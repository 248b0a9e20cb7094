/* Batches of 2D problems, which a GPU takes together. */
#include "support/devices.h"
#include "support/geometries.h"

#include <stdlib.h>

enum { GAP = 3 }; /* elements between items, which no call may touch */

typedef struct batch {
    geometry at;
    int64_t items;
    bool forward, add;
} batch;

static tl_array items_of(const batch *self, bool projections)
{
    const tl_scan_options *scan = &self->at.scan->options;
    const int64_t *size = self->at.grid.size;
    tl_array item = projections ? tl_host_array(NULL, TL_FLOAT32, scan->views, 1, scan->columns)
                                : tl_host_array(NULL, TL_FLOAT32, 1, size[1], size[0]);
    tl_array all = {NULL, TL_FLOAT32, device->device, 4, {self->items}, {tl_element_count(item.shape) + GAP}};
    memcpy(all.shape + 1, item.shape, 3 * sizeof *item.shape);
    memcpy(all.strides + 1, item.strides, 3 * sizeof *item.strides);
    return all;
}

static float *apply_on(tl_context *context, const batch *self, int64_t *count)
{
    tl_context *under_test = device;
    device = context;
    tl_array in = items_of(self, !self->forward), out = items_of(self, self->forward);
    *count = self->items * out.strides[0];
    float *input = new_noise(self->items * in.strides[0], 1), *output = new_noise(*count, 2);
    in.data = copy_to_device(input, self->items * in.strides[0] * 4);
    out.data = copy_to_device(output, *count * 4);
    tl_apply_options apply = tl_apply_defaults();
    apply.add = self->add;
    tl_projector *plan = NULL;
    ASSERT_OK(tl_projector_create(context, self->at.scan, &self->at.grid, NULL, &plan, &test_error));
    ASSERT_OK((self->forward ? tl_project : tl_backproject)(plan, &in, &out, &apply, &test_error));
    move_to_host(output, out.data, *count * 4);
    tl_projector_info info = tl_projector_info_defaults();
    tl_projector_describe(plan, &info);
    if (context->device != TL_HOST)
        assert_string_equal(self->forward ? info.forward_kernel : info.back_kernel, "batches of slices");
    tl_projector_free(plan);
    release_on_device(in.data);
    free(input);
    device = under_test;
    return output;
}

static void check(geometry at, int64_t items, bool add)
{
    for (int forward = 0; forward < 2; forward++) {
        const batch all = {at, items, forward, add}, first = {at, 1, forward, add};
        int64_t count = 0, first_count = 0;
        float *expected = apply_on(reference, &all, &count), *output = apply_on(device, &all, &count),
              *alone = apply_on(device, &first, &first_count);
        ASSERT_NEAR(relative_error(output, expected, count), 0, 1e-4);
        assert_memory_equal(alone, output, (size_t)first_count * 4);
        free(expected);
        free(output);
        free(alone);
    }
    tl_scan_free(at.scan);
}

DEVICE_TEST(random_fans_and_parallel_beams)
{
    const int64_t counts[] = {1, 3, 5, 16, 19, 32, 37};
    for (uint64_t seed = 0; seed < 2 * TL_COUNT_OF(counts); seed++) {
        uint64_t random = seed;
        tl_scan_options options = tl_scan_defaults();
        options.views = random_integer(&random, 1, 11);
        options.rows = 1;
        options.pixel[0] = pow(4, random_real(&random, -1, 1));
        options.columns = (int64_t)(50 / options.pixel[0]);
        options.axis_column = random_real(&random, 0.3, 0.7) * (double)options.columns;
        if (seed % 4) {
            options.beam = TL_BEAM_CONE;
            options.source_to_axis = 90;
            options.source_to_detector = 100;
        }
        tl_grid grid = {
            {random_integer(&random, 1, 45), random_integer(&random, 1, 45), 1}, {1, 0.8, 1}, {2, 1, 0}};
        check((geometry){even_scan(options, random_real(&random, 0, 360), seed % 2 ? 360 : -360), grid},
              counts[seed % TL_COUNT_OF(counts)], seed % 3 == 0);
    }
}

DEVICE_TEST(more_views_than_a_launch_and_a_wide_detector)
{
    tl_scan_options options = tl_scan_defaults();
    options.views = 300;
    options.rows = 1;
    options.columns = 12;
    check((geometry){even_scan(options, 0, 180), {{9, 7, 1}, {1, 1, 1}, {0}}}, 6, false);
    options.views = 3;
    options.columns = 9000;
    check((geometry){even_scan(options, 5, 30), {{8000, 5, 1}, {1, 1, 1}, {0}}}, 2, false);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_fans_and_parallel_beams),
        cmocka_unit_test(more_views_than_a_launch_and_a_wide_detector),
    };
    return run_on_devices(tests, TL_COUNT_OF(tests), argc, argv);
}
