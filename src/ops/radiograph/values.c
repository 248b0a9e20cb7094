/* Between Hounsfield units, attenuation and intensities. */
#include <tomolith/radiograph.h>

#include "backend/backend.h"

#include <math.h>
#include <stdatomic.h>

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
    TL_TRY(tl_array_import(values, 0, "the values", &job.values, error));
    if (job.values.device != TL_HOST)
        return TL_FAIL(error, TL_ERROR_INPUT, "the values must be in host memory");
    if (job.values.type != TL_FLOAT32) return TL_FAIL(error, TL_ERROR_INPUT, "the values must be float32");
    tl_pool_run(context->pool, job.values.shape[0], convert_frame, &job);
    return job.not_finite ? TL_FAIL(error, TL_ERROR_INPUT, "some values are not finite") : TL_OK;
}
