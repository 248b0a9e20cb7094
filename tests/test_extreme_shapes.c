/* Thin arrays with one axis longer than a GPU's grids of blocks and its textures may be. */
#include "support/balls.h"

#include <stdlib.h>

enum { LONG = 66001 };
typedef enum long_axis { ALONG_X, ALONG_Y, ALONG_Z, MANY_VIEWS, LONG_AXES } long_axis;

/* The views look across the long axis, so that rays are short. */
static geometry thin_geometry(long_axis axis, bool cone)
{
    tl_scan_options options = (cone ? cone_beam : parallel_beam)(
        axis == MANY_VIEWS ? LONG : 2, axis == ALONG_Z ? LONG : 2, axis < ALONG_Z ? LONG : 4);
    options.source_to_axis *= 1000;
    options.source_to_detector *= 1000;
    geometry made = {even_scan(options, axis == ALONG_Y ? 93 : 3, 360),
                     {{3, 2, 2}, {1, 1, 1}, {0.2, 0.1, 0.3}}};
    if (axis != MANY_VIEWS) made.grid.size[axis] = LONG;
    return made;
}

static tl_array noise_for(const tl_scan *scan)
{
    const int64_t shape[] = {scan->options.views, scan->options.rows, scan->options.columns};
    return tl_contiguous_array(new_noise(tl_element_count(shape), 4), TL_FLOAT32, TL_HOST, shape);
}

/* For the filter, where the reference would take the square of the length. */
static tl_context *oracle;

static void expect_same(const tl_array results[2], const char *what, int variant, double tolerance)
{
    const int64_t count = tl_element_count(results[0].shape);
    const float *values = results[1].data;
    int64_t zeros = 0;
    for (int64_t i = 0; i < count; i++) zeros += values[i] == 0;
    assert_true(zeros < count / 2);
    const double error = relative_error(results[0].data, values, count);
    if (!(error <= tolerance)) fail_msg("%s, variant %d, is off by %g", what, variant, error);
    free(results[0].data), free(results[1].data);
}

DEVICE_TEST(pairs)
{
    const tl_model models[] = {TL_MODEL_DISTANCE, TL_MODEL_JOSEPH, TL_MODEL_SIDDON, TL_MODEL_SAMPLED};
    for (int variant = 0; variant < 4 * 2 * LONG_AXES; variant++) {
        const geometry at = thin_geometry((long_axis)(variant / 8), variant / 4 % 2);
        tl_projector_options options = tl_projector_defaults();
        options.model = models[variant % 4];
        tl_array volume = new_volume(&at.grid), projections = noise_for(at.scan), forward[2], back[2];
        free(volume.data);
        volume.data = new_noise(tl_element_count(at.grid.size), 3);
        for (int side = 0; side < 2; side++) {
            tl_projector *plan = NULL;
            ASSERT_OK(tl_projector_create(side ? reference : device, at.scan, &at.grid, &options, &plan,
                                          &test_error));
            forward[side] = noise_for(at.scan);
            back[side] = new_volume(&at.grid);
            ASSERT_OK(tl_project(plan, &volume, &forward[side], NULL, &test_error));
            ASSERT_OK(tl_backproject(plan, &projections, &back[side], NULL, &test_error));
            tl_projector_free(plan);
        }
        expect_same(forward, "forward", variant, 1e-4);
        expect_same(back, "back", variant, 1e-4);
        free(volume.data), free(projections.data);
        tl_scan_free(at.scan);
    }
}

DEVICE_TEST(filtered_back_projection_with_corrections)
{
    tl_corrections corrections = tl_corrections_defaults();
    corrections.hardening = (const double[]){1, 0.1};
    corrections.hardening_terms = 2;
    corrections.air_columns[0] = 1;
    tl_reconstruct_options options = tl_reconstruct_defaults();
    options.corrections = &corrections;
    for (int variant = 0; variant < 2 * LONG_AXES; variant++) {
        const geometry at = thin_geometry((long_axis)(variant / 2), variant % 2);
        tl_array projections = noise_for(at.scan), volumes[2];
        for (int side = 0; side < 2; side++) {
            volumes[side] = new_volume(&at.grid);
            ASSERT_OK(tl_reconstruct(side ? oracle : device, at.scan, &at.grid, &projections, &volumes[side],
                                     &options, NULL, &test_error));
        }
        expect_same(volumes, "the volume", variant, 1e-4);
        free(projections.data);
        tl_scan_free(at.scan);
    }
}

/* An image that no texture holds is read exactly. */
DEVICE_TEST(resampling)
{
    const tl_affine matrix = {{{1, 0, 0, 0.3}, {0, 1, 0, 0.2}, {0, 0, 1, -0.4}}};
    const tl_resample_options mapped = {sizeof mapped, .matrix = &matrix};
    for (int variant = 0; variant < 3 * 3; variant++) {
        tl_grid grid = {{2, 2, 2}, {1, 1, 1}, {0}};
        grid.size[variant / 3] = LONG;
        tl_array image = new_volume(&grid), read[2], spread[2];
        free(image.data);
        image.data = new_noise(tl_element_count(grid.size), 5);
        for (int side = 0; side < 2; side++) {
            tl_sampler_options options = tl_sampler_defaults();
            options.interpolation = (tl_interpolation)(variant % 3);
            options.boundary = TL_BOUNDARY_MIRROR;
            if (!side && device->device != TL_HOST) options.precision = TL_PRECISION_TEXTURE;
            tl_sampler *plan = NULL;
            ASSERT_OK(tl_sampler_create(side ? reference : device, &image, &options, &plan, &test_error));
            read[side] = new_volume(&grid);
            spread[side] = new_volume(&grid);
            ASSERT_OK(tl_resample(plan, &read[side], &mapped, &test_error));
            ASSERT_OK(tl_resample_transpose(plan, &image, &spread[side], &mapped, &test_error));
            tl_sampler_free(plan);
        }
        expect_same(read, "reading", variant, 1e-5);
        expect_same(spread, "the transpose", variant, 1e-5);
        free(image.data);
    }
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(pairs),
                                       cmocka_unit_test(filtered_back_projection_with_corrections),
                                       cmocka_unit_test(resampling)};
    tl_context_options options = tl_context_defaults();
    options.device = "cpu:baseline";
    if (tl_context_create(&options, &oracle, NULL) != TL_OK) return 1;
    char *usual[] = {NULL, "cuda", "cuda-oldest"};
    const int failures =
        run_on_devices(tests, TL_COUNT_OF(tests), argc > 1 ? argc : 3, argc > 1 ? argv : usual);
    tl_context_free(oracle);
    return failures;
}
