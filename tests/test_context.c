/* The public way to a device's memory, and halves. */
#include "support/devices.h"

#include <stdlib.h>

DEVICE_TEST(a_strided_array_of_five_axes_goes_there_and_back)
{
    enum { COUNT = 2 * 3 * 4 * 5 * 6 };
    int16_t original[COUNT], returned[COUNT];
    for (int i = 0; i < COUNT; i++) original[i] = (int16_t)i;
    tl_array turned = {original, TL_INT16, TL_HOST, 5, {2, 3, 4, 5, 6}, {1, 2, 6, 24, 120}}, there = turned;
    ASSERT_OK(tl_context_allocate(device, &there, &test_error));
    tl_array back = there;
    back.data = returned;
    back.device = TL_HOST;
    ASSERT_OK(tl_context_copy(device, &there, &turned, &test_error));
    ASSERT_OK(tl_context_copy(device, &back, &there, &test_error));
    for (int i = 0; i < COUNT; i++)
        assert_int_equal(returned[i],
                         i / 360 + i / 120 % 3 * 2 + i / 30 % 4 * 6 + i / 6 % 5 * 24 + i % 6 * 120);
    back.shape[4]--;
    assert_int_equal(tl_context_copy(device, &back, &there, NULL), TL_ERROR_INPUT);
    tl_context_release(device, &there);
    assert_null(there.data);
}

/* A GPU hands out again what was released. These are more blocks, and more bytes, than it keeps. */
DEVICE_TEST(arrays_that_come_and_go_keep_their_values)
{
    enum { ARRAYS = 100 };
    tl_array held[ARRAYS] = {0};
    uint64_t seed = 5;
    for (int32_t step = 0; step < 7 * ARRAYS; step++) {
        const bool fills = step / ARRAYS % 2 == 0 && step < 6 * ARRAYS;
        const int32_t index =
            step < 6 * ARRAYS ? (int32_t)random_integer(&seed, 0, ARRAYS - 1) : step % ARRAYS;
        int32_t mark = fills ? index : -1;
        tl_array *array = &held[index], here = {&mark, TL_INT32, TL_HOST, 1, {1}, {1}};
        if (fills == (array->data != NULL)) continue;
        if (fills) {
            *array = (tl_array){.type = TL_INT32, .axes = 1, .shape = {1 << 3 * random_integer(&seed, 0, 7)}};
            ASSERT_OK(tl_context_allocate(device, array, &test_error));
        }
        tl_array last = *array;
        last.data = (int32_t *)array->data + array->shape[0] - 1;
        last.shape[0] = 1;
        ASSERT_OK(tl_context_copy(device, fills ? &last : &here, fills ? &here : &last, &test_error));
        assert_int_equal(mark, index);
        if (!fills) tl_context_release(device, array);
    }
}

DEVICE_TEST(an_array_past_the_limit_is_refused)
{
    tl_array huge = {.axes = 4, .shape = {1 << 20, 1 << 20, 1 << 20, 1 << 20}};
    assert_int_equal(tl_context_allocate(device, &huge, NULL), TL_ERROR_INPUT);
}

static void halves_follow_the_standard(void **state)
{
    (void)state;
    for (uint16_t half = 0; half < 0x7C00; half++) {
        int exponent = half >> 10, fraction = half & 1023;
        double value = exponent ? ldexp(1024 + fraction, exponent - 25) : ldexp(fraction, -24),
               step = ldexp(1, (exponent ? exponent : 1) - 25);
        assert_true(tl_half_to_float(half) == value && tl_half_to_float(half | 0x8000) == -value);
        assert_int_equal(tl_half_from_double(-value - 0.49 * step), half | 0x8000);
        assert_int_equal(tl_half_from_double(value + step / 2), half + half % 2);
    }
    assert_true(isinf(tl_half_to_float(0x7C00)) && isnan(tl_half_to_float(tl_half_from_double(NAN))));
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_strided_array_of_five_axes_goes_there_and_back),
        cmocka_unit_test(arrays_that_come_and_go_keep_their_values),
        cmocka_unit_test(an_array_past_the_limit_is_refused),
        cmocka_unit_test(halves_follow_the_standard),
    };
    return run_on_devices(tests, TL_COUNT_OF(tests), argc, argv);
}
