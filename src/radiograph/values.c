/* Between Hounsfield units, attenuation, intensities and greys. */
#include <tomolith/radiograph.h>

#include "backend/backend.h"

#include <math.h>
#include <stdatomic.h>

static tl_status import_from_host(const tl_array *theirs, const char *name, tl_array *ours, tl_error *error)
{
    TL_TRY(tl_array_import(theirs, 0, name, ours, error));
    if (ours->device == TL_HOST) return TL_OK;
    return TL_FAIL(error, TL_ERROR_INPUT, "%s must be in host memory", name);
}

typedef struct converting {
    tl_array values;
    tl_conversion conversion;
    double water;
    atomic_bool not_finite;
} converting;

static float convert(tl_conversion conversion, double water, float value)
{
    if (conversion == TL_LINE_INTEGRALS_TO_INTENSITIES) return expf(-value);
    if (conversion == TL_ATTENUATION_TO_HOUNSFIELD) return (float)(1000 * (value / water - 1));
    return value > -1000 ? (float)((value + 1000.) * (water / 1000)) : 0;
}

static void convert_frame(void *argument, int64_t frame, int worker)
{
    (void)worker;
    converting *job = argument;
    const tl_array *values = &job->values;
    bool finite = true;
    for (int64_t row = 0; row < values->shape[1]; row++)
        for (int64_t column = 0; column < values->shape[2]; column++) {
            float *value = (float *)values->data + tl_array_offset(values, frame, row, column);
            finite = finite && isfinite(*value);
            *value = convert(job->conversion, job->water, *value);
        }
    if (!finite) job->not_finite = true;
}

tl_status tl_convert_values(tl_context *context, tl_conversion conversion, double water,
                            const tl_array *values, tl_error *error)
{
    if (!context) return TL_FAIL(error, TL_ERROR_INPUT, "a conversion needs a context");
    if ((unsigned)conversion > TL_LINE_INTEGRALS_TO_INTENSITIES)
        return TL_FAIL(error, TL_ERROR_INPUT, "the conversion is not a known one");
    if (conversion != TL_LINE_INTEGRALS_TO_INTENSITIES && !(water > 0 && isfinite(water)))
        return TL_FAIL(error, TL_ERROR_INPUT, "the attenuation of water is %g, but must be a positive number",
                       water);
    converting job = {.conversion = conversion, .water = water};
    TL_TRY(import_from_host(values, "the values", &job.values, error));
    if (job.values.type != TL_FLOAT32) return TL_FAIL(error, TL_ERROR_INPUT, "the values must be float32");
    tl_pool_run(context->pool, job.values.shape[0], convert_frame, &job);
    return job.not_finite ? TL_FAIL(error, TL_ERROR_INPUT, "some values are not finite") : TL_OK;
}

static double value_at(const tl_array *values, int64_t frame, int64_t row, int64_t column)
{
    return tl_element(values->data, values->type, tl_array_offset(values, frame, row, column));
}

static void complete_window(const tl_array *values, double window[2])
{
    double lowest = INFINITY, highest = -INFINITY;
    for (int64_t frame = 0; frame < values->shape[0]; frame++)
        for (int64_t row = 0; row < values->shape[1]; row++)
            for (int64_t column = 0; column < values->shape[2]; column++) {
                double value = value_at(values, frame, row, column);
                if (isfinite(value) && value < lowest) lowest = value;
                if (isfinite(value) && value > highest) highest = value;
            }
    if (lowest > highest) lowest = highest = 0;
    if (window[0] == TL_UNSET) window[0] = lowest;
    if (window[1] == TL_UNSET) window[1] = highest;
}

tl_status tl_convert_to_greys(const tl_array *values, double window[2], const tl_array *greys,
                              tl_error *error)
{
    tl_array from, to;
    TL_TRY(import_from_host(values, "the values", &from, error));
    TL_TRY(import_from_host(greys, "the greys", &to, error));
    TL_TRY(tl_array_expect_shape(&to, from.shape, "the greys", error));
    if (to.type != TL_UINT8) return TL_FAIL(error, TL_ERROR_INPUT, "the greys must be uint8");
    if (!window || !isfinite(window[0]) || !isfinite(window[1]))
        return TL_FAIL(error, TL_ERROR_INPUT, "the window's ends must be two finite numbers");
    if (window[0] == TL_UNSET || window[1] == TL_UNSET) complete_window(&from, window);
    const double black = window[0], scale = window[1] == black ? 0 : 255 / (window[1] - black);
    for (int64_t frame = 0; frame < from.shape[0]; frame++)
        for (int64_t row = 0; row < from.shape[1]; row++)
            for (int64_t column = 0; column < from.shape[2]; column++) {
                double level = (value_at(&from, frame, row, column) - black) * scale;
                ((uint8_t *)to.data)[tl_array_offset(&to, frame, row, column)] =
                    (uint8_t)lrint(fmin(fmax(level, 0), 255));
            }
    return TL_OK;
}
