#include "ops/fbp/response.h"

#include "core/memory.h"
#include "core/roots.h"

#include <math.h>
#include <stdlib.h>

/* `f` runs from 0 to 1 at the cut-off. */
static double window(tl_filter filter, double f)
{
    switch (filter) {
    case TL_FILTER_RAMP:
        break;
    case TL_FILTER_SHEPP_LOGAN:
        return f > 0 ? sin(TL_PI * f / 2) / (TL_PI * f / 2) : 1;
    case TL_FILTER_COSINE:
        return cos(TL_PI * f / 2);
    case TL_FILTER_HAMMING:
        return 0.54 + 0.46 * cos(TL_PI * f);
    case TL_FILTER_HANN:
        return 0.5 + 0.5 * cos(TL_PI * f);
    case TL_FILTER_PARZEN:
        return f <= 0.5 ? 1 - 6 * f * f * (1 - f) : 2 * pow(1 - f, 3);
    }
    return 1;
}

/* Stockham's transform, which passes the data between two arrays. Returns the one that has the result. */
static double complex *transform(double complex *data, double complex *spare, double complex *roots,
                                 int64_t length)
{
    tl_fill_roots(roots, length / 2, length);
    for (int64_t half = length / 2, stride = 1; half >= 1; half /= 2, stride *= 2) {
        for (int64_t i = 0; i < half; i++) {
            double complex twiddle = roots[i * stride];
            for (int64_t j = 0; j < stride; j++) {
                double complex a = data[stride * i + j], b = data[stride * (i + half) + j];
                spare[stride * 2 * i + j] = a + b;
                spare[stride * (2 * i + 1) + j] = (a - b) * twiddle;
            }
        }
        double complex *next = spare;
        spare = data;
        data = next;
    }
    return data;
}

tl_status tl_filter_response(tl_filter filter, double cutoff, int64_t length, double **response,
                             tl_error *error)
{
    if ((unsigned)filter > TL_FILTER_PARZEN)
        return TL_FAIL(error, TL_ERROR_INPUT, "there is no filter number %d", (int)filter);
    if (!(cutoff > 0 && cutoff <= 1))
        return TL_FAIL(error, TL_ERROR_INPUT, "the cut-off is %g, but must be above 0 and at most 1", cutoff);
    double complex *taps = tl_allocate(2 * length + length / 2, sizeof *taps, error);
    *response = taps ? tl_allocate(length / 2 + 1, sizeof **response, error) : NULL;
    if (*response) {
        /* Sampling the ramp itself would zero the mean of each row, and shift the whole volume.
         * The transform of its band-limited taps does not. */
        taps[0] = 0.25;
        for (int64_t i = 1; i < length / 2; i += 2)
            taps[i] = taps[length - i] = -1 / pow(TL_PI * (double)i, 2);
        const double complex *ramp = transform(taps, taps + length, taps + 2 * length, length);
        for (int64_t k = 0; k <= length / 2; k++) {
            double f = 2 * (double)k / (double)length / cutoff;
            (*response)[k] = f <= 1 ? creal(ramp[k]) * window(filter, f) : 0;
        }
    }
    free(taps);
    return *response ? TL_OK : TL_ERROR_MEMORY;
}

tl_status tl_check_padding(tl_padding padding, tl_error *error)
{
    if ((unsigned)padding <= TL_PADDING_FADE) return TL_OK;
    return TL_FAIL(error, TL_ERROR_INPUT, "there is no padding number %d", (int)padding);
}
