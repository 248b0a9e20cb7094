/* What the convolution of fft.cuh needs in the GPU's memory. */
#include "backend/cuda/kernels.h"
#include "core/memory.h"

#include <stdlib.h>

static int64_t bit_reversed(int64_t index, int64_t length)
{
    int64_t reversed = 0;
    for (; length > 1; length /= 2, index /= 2) reversed = 2 * reversed + index % 2;
    return reversed;
}

static void fill_tables(const double *response, int64_t length, float2 *twiddles, float *gains)
{
    int64_t radix = tl_fft_first_radix((int)length);
    for (int64_t span = length; span > TL_FFT_RADIX; span /= radix, radix = TL_FFT_RADIX)
        for (int64_t i = 0, stride = span / radix; i < span; i++) {
            double angle =
                -2 * TL_PI * (double)(bit_reversed(i / stride, radix) * (i % stride)) / (double)span;
            twiddles[span + i] = (float2){(float)cos(angle), (float)sin(angle)};
        }
    for (int64_t i = 0; i < length; i++) {
        int64_t frequency = bit_reversed(i, length);
        gains[i % TL_FFT_RADIX * (length / TL_FFT_RADIX) + i / TL_FFT_RADIX] =
            (float)(response[tl_min(frequency, length - frequency)] / (double)length);
    }
}

tl_status tl_cuda_fft_init(tl_cuda_fft *fft, tl_context *context, const double *response, int64_t length,
                           tl_error *error)
{
    const int64_t work_bytes = tl_fft_work_bytes(context->state, length);
    if (work_bytes) TL_TRY(tl_cuda_allocate(context, work_bytes, (void **)&fft->work, error));
    float2 *twiddles = tl_allocate(2 * length, sizeof *twiddles, error);
    float *gains = tl_allocate(length, sizeof *gains, error);
    tl_status status = twiddles && gains ? TL_OK : TL_ERROR_MEMORY;
    if (status == TL_OK) {
        fill_tables(response, length, twiddles, gains);
        status = tl_cuda_upload(context, twiddles, 2 * length * (int64_t)sizeof *twiddles,
                                (void **)&fft->twiddles, error);
    }
    if (status == TL_OK)
        status = tl_cuda_upload(context, gains, length * (int64_t)sizeof *gains, (void **)&fft->gains, error);
    free(twiddles);
    free(gains);
    return status;
}

void tl_cuda_fft_free(tl_cuda_fft *fft, tl_context *context)
{
    tl_cuda_release(context, fft->twiddles);
    tl_cuda_release(context, fft->gains);
    tl_cuda_release(context, fft->work);
}
