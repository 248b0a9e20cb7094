/* What the projectors that sum in integers must keep of their data. */
#include "support/devices.h"
#include "support/geometries.h"
#include "support/projectors.h"

#include <stdlib.h>

/* Sums in integers must follow the data's scale, and must not turn what is not finite into numbers. */
static void check_magnitudes(tl_model which, double roll_degrees, double voxel, bool forward)
{
    enum { SIDE = 12, COUNT = SIDE * SIDE * SIDE, MIDDLE = (SIDE + 1) * SIDE / 2 };
    tl_scan_options shape = tl_scan_defaults();
    shape.views = shape.rows = shape.columns = SIDE;
    shape.roll_degrees = roll_degrees;
    if (which == TL_MODEL_DISTANCE) {
        shape.beam = TL_BEAM_CONE;
        shape.source_to_axis = shape.source_to_detector = 100;
    }
    tl_scan *scan = even_scan(shape, 0, 180);
    const tl_projector_options options = model(which);
    tl_projector *plan = NULL;
    ASSERT_OK(tl_projector_create(device, scan, &(tl_grid){{SIDE, SIDE, SIDE}, {voxel, voxel, voxel}, {0}},
                                  &options, &plan, &test_error));
    plan->shape = usual_shape(plan, forward);
    const float factors[] = {1, 0x1p-110F, 0x1p110F, NAN, INFINITY};
    float *noise = new_noise(COUNT, 1), input[COUNT], output[COUNT], plain[COUNT];
    const tl_array in = tl_host_array(input, TL_FLOAT32, SIDE, SIDE, SIDE),
                   out = tl_host_array(output, TL_FLOAT32, SIDE, SIDE, SIDE);
    for (size_t k = 0; k < TL_COUNT_OF(factors); k++) {
        for (int i = 0; i < COUNT; i++)
            input[i] = noise[i] * (isfinite(factors[k]) || i == MIDDLE ? factors[k] : 1);
        ASSERT_OK((forward ? tl_project : tl_backproject)(plan, &in, &out, NULL, &test_error));
        if (k == 0) memcpy(plain, output, sizeof plain);
        bool finite = true;
        for (int i = 0; i < COUNT; i++) {
            finite &= isfinite(output[i]) != 0;
            output[i] /= factors[k];
        }
        assert_int_equal(finite, isfinite(factors[k]) != 0);
        if (finite) ASSERT_NEAR(relative_error(output, plain, COUNT), 0, 1e-5);
    }
    free(noise);
    tl_projector_free(plan);
    tl_scan_free(scan);
}

DEVICE_TEST(data_of_any_magnitude)
{
    check_magnitudes(TL_MODEL_JOSEPH, 5, 1, false);
    if (device->device == TL_HOST) return; /* where these two have no integer sums */
    check_magnitudes(TL_MODEL_DISTANCE, 0, 2.5, false);
    check_magnitudes(TL_MODEL_DISTANCE, 0, 0.3, true);
}

/* Methods such as MLEM divide by these sums, so none may fall below zero, nor leave noise where the data are
 * zero. The data span many orders of magnitude, and are zero in the middle of each column. */
DEVICE_TEST(integer_sums_keep_zeros_and_signs)
{
    if (device->device == TL_HOST) skip();
    enum { SIDE = 24, PLANE = SIDE * SIDE, COUNT = PLANE * SIDE };
    tl_scan_options shape = tl_scan_defaults();
    shape.beam = TL_BEAM_CONE;
    shape.views = shape.rows = shape.columns = SIDE;
    shape.source_to_axis = shape.source_to_detector = 200;
    tl_scan *scan = even_scan(shape, 7, 360);
    for (int turn = 0; turn < 3; turn++) {
        const bool forward = turn == 0;
        const double voxel = forward ? 0.4 : 2.2;
        const tl_projector_options options = model(turn < 2 ? TL_MODEL_DISTANCE : TL_MODEL_JOSEPH);
        float *input = new_noise(COUNT, 2), output[COUNT];
        for (int i = 0; i < COUNT; i++)
            input[i] = abs(i / (forward ? PLANE : SIDE) % SIDE - SIDE / 2) < 8 ? 0 : powf(input[i], 8);
        tl_projector *plan = NULL;
        ASSERT_OK(tl_projector_create(device, scan,
                                      &(tl_grid){{SIDE, SIDE, SIDE}, {voxel, voxel, voxel}, {0}}, &options,
                                      &plan, &test_error));
        plan->shape = usual_shape(plan, forward);
        const tl_array in = tl_host_array(input, TL_FLOAT32, SIDE, SIDE, SIDE),
                       out = tl_host_array(output, TL_FLOAT32, SIDE, SIDE, SIDE);
        ASSERT_OK((forward ? tl_project : tl_backproject)(plan, &in, &out, NULL, &test_error));
        float largest = 0;
        for (int i = 0; i < COUNT; i++) {
            assert_true(i / (forward ? SIDE : PLANE) % SIDE == SIDE / 2 ? output[i] == 0 : output[i] >= 0);
            largest = fmaxf(largest, output[i]);
        }
        assert_true(largest > 0);
        tl_projector_free(plan);
        free(input);
    }
    tl_scan_free(scan);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(data_of_any_magnitude),
        cmocka_unit_test(integer_sums_keep_zeros_and_signs),
    };
    return run_on_devices(tests, TL_COUNT_OF(tests), argc, argv);
}
