/* What the convolution of fft.cuh needs in the GPU's memory. */
#include "backend/cuda/kernels.h"
#include "core/memory.h"
#include "core/roots.h"

#include <stdlib.h>

/* Counts in the order of reversed bits, below `length`. */
static int64_t next_reversed(int64_t number, int64_t length)
{
    int64_t bit = length / 2;
    for (; number & bit; bit /= 2) number ^= bit;
    return number | bit;
}

static void fill_twiddles(float2 *twiddles, double complex *roots, int64_t length)
{
    tl_fill_roots(roots, length, length);
    int64_t radix = tl_fft_first_radix((int)length);
    for (int64_t span = length; span > TL_FFT_RADIX; span /= radix, radix = TL_FFT_RADIX) {
        const int64_t stride = span / radix, step = length / span;
        for (int64_t k = 0, output = 0; k < radix; k++, output = next_reversed(output, radix))
            for (int64_t j = 0; j < stride; j++) {
                const double complex root = roots[output * j * step];
                twiddles[span + k * stride + j] = (float2){(float)creal(root), (float)cimag(root)};
            }
    }
}

static void fill_gains(float *gains, const double *response, int64_t length)
{
    for (int64_t i = 0, frequency = 0; i < length; i++, frequency = next_reversed(frequency, length))
        gains[i % TL_FFT_RADIX * (length / TL_FFT_RADIX) + i / TL_FFT_RADIX] =
            (float)(response[tl_min(frequency, length - frequency)] / (double)length);
}

tl_status tl_cuda_fft_init(tl_cuda_fft *fft, tl_context *context, const double *response, int64_t length,
                           tl_error *error)
{
    const int64_t work_bytes = tl_fft_work_bytes(context->state, length);
    if (work_bytes) TL_TRY(tl_cuda_allocate(context, work_bytes, (void **)&fft->work, error));
    float2 *twiddles = tl_allocate(2 * length, sizeof *twiddles, error);
    float *gains = tl_allocate(length, sizeof *gains, error);
    double complex *roots = tl_allocate(length, sizeof *roots, error);
    tl_status status = twiddles && gains && roots ? TL_OK : TL_ERROR_MEMORY;
    if (status == TL_OK) {
        fill_twiddles(twiddles, roots, length);
        fill_gains(gains, response, length);
        status = tl_cuda_upload(context, twiddles, 2 * length * (int64_t)sizeof *twiddles,
                                (void **)&fft->twiddles, error);
    }
    if (status == TL_OK)
        status = tl_cuda_upload(context, gains, length * (int64_t)sizeof *gains, (void **)&fft->gains, error);
    free(twiddles);
    free(gains);
    free(roots);
    return status;
}

void tl_cuda_fft_free(tl_cuda_fft *fft, tl_context *context)
{
    tl_cuda_release(context, fft->twiddles);
    tl_cuda_release(context, fft->gains);
    tl_cuda_release(context, fft->work);
}
