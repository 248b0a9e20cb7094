/* The tables and buffers of the GPU's filter. */
#include "backend/cuda/kernels.h"
#include "core/memory.h"

#include <stdlib.h>

typedef struct filter {
    tl_context *context;
    tl_filtering problem;
    void *twiddles, *gains, *work, *repaired, *weights, *redundancy;
} filter;

static tl_status sum_frames(tl_context *context, const tl_array *frames, float scale, float *sum, bool add,
                            tl_error *error)
{
    return tl_cuda_check(tl_launch_sum_frames(context->state, frames, scale, sum, add), error);
}

static void destroy(void *state)
{
    filter *self = state;
    if (!self) return;
    void *buffers[] = {self->twiddles, self->gains,   self->work,
                       self->repaired, self->weights, self->redundancy};
    for (size_t i = 0; i < TL_COUNT_OF(buffers); i++) cudaFree(buffers[i]);
    free(self);
}

static int64_t bit_reversed(int64_t index, int64_t length)
{
    int64_t reversed = 0;
    for (; length > 1; length /= 2, index /= 2) reversed = 2 * reversed + index % 2;
    return reversed;
}

static void fill_tables(const tl_filtering *problem, float2 *twiddles, float *gains)
{
    int64_t length = problem->length, radix = tl_fft_first_radix((int)length);
    for (int64_t span = length; span > TL_FFT_RADIX; span /= radix, radix = TL_FFT_RADIX)
        for (int64_t i = 0, stride = span / radix; i < span; i++) {
            double angle =
                -2 * TL_PI * (double)(bit_reversed(i / stride, radix) * (i % stride)) / (double)span;
            twiddles[span + i] = (float2){(float)cos(angle), (float)sin(angle)};
        }
    for (int64_t i = 0; i < length; i++) {
        int64_t frequency = bit_reversed(i, length);
        gains[i % TL_FFT_RADIX * (length / TL_FFT_RADIX) + i / TL_FFT_RADIX] =
            (float)(problem->response[tl_min(frequency, length - frequency)] / (double)length);
    }
}

static tl_status upload_tables(filter *self, tl_error *error)
{
    int64_t length = self->problem.length;
    float2 *twiddles = tl_allocate(2 * length, sizeof *twiddles, error);
    float *gains = tl_allocate(length, sizeof *gains, error);
    tl_status status = twiddles && gains ? TL_OK : TL_ERROR_MEMORY;
    if (status == TL_OK) {
        fill_tables(&self->problem, twiddles, gains);
        status = tl_cuda_upload(self->context, twiddles, 2 * length * (int64_t)sizeof *twiddles,
                                &self->twiddles, error);
    }
    if (status == TL_OK)
        status = tl_cuda_upload(self->context, gains, length * (int64_t)sizeof *gains, &self->gains, error);
    free(twiddles);
    free(gains);
    return status;
}

static tl_status allocate_buffers(filter *self, tl_error *error)
{
    tl_context *context = self->context;
    const tl_filtering *problem = &self->problem;
    const unsigned long long none = 0;
    int64_t work_bytes = tl_filter_work_bytes(context->state, problem->length);
    if (work_bytes) TL_TRY(tl_cuda_allocate(context, work_bytes, &self->work, error));
    TL_TRY(
        tl_cuda_allocate(context, problem->batch * (int64_t)sizeof(tl_view_weights), &self->weights, error));
    TL_TRY(tl_cuda_allocate(context, problem->batch * problem->columns * (int64_t)sizeof(float),
                            &self->redundancy, error));
    TL_TRY(tl_cuda_upload(context, &none, sizeof none, &self->repaired, error));
    return upload_tables(self, error);
}

static tl_status create(tl_context *context, const tl_filtering *problem, void **state, tl_error *error)
{
    filter *self = tl_allocate(1, sizeof *self, error);
    if (!self) return TL_ERROR_MEMORY;
    *self = (filter){.context = context, .problem = *problem};
    tl_status status = allocate_buffers(self, error);
    if (status == TL_OK)
        *state = self;
    else
        destroy(self);
    return status;
}

/* A copy from pageable memory has read its source by the time that it returns. */
static tl_status run(void *state, const tl_filter_batch *batch, tl_error *error)
{
    const filter *self = state;
    const tl_cuda_device *gpu = self->context->state;
    size_t views = (size_t)batch->frames.shape[0];
    tl_cuda_filtering job = {self->problem, *batch, self->twiddles, self->gains, self->work, self->repaired};
    job.batch.weights = self->weights;
    TL_CUDA(cudaMemcpyAsync(self->weights, batch->weights, views * sizeof *batch->weights,
                            cudaMemcpyHostToDevice, gpu->stream));
    if (batch->redundancy) {
        job.batch.redundancy = self->redundancy;
        TL_CUDA(cudaMemcpyAsync(self->redundancy, batch->redundancy,
                                views * (size_t)self->problem.columns * sizeof(float), cudaMemcpyHostToDevice,
                                gpu->stream));
    }
    return tl_cuda_check(tl_launch_filter(gpu, &job), error);
}

static tl_status count_repaired(void *state, int64_t *repaired, tl_error *error)
{
    const filter *self = state;
    const tl_cuda_device *gpu = self->context->state;
    TL_CUDA(cudaMemcpyAsync(repaired, self->repaired, sizeof *repaired, cudaMemcpyDeviceToHost, gpu->stream));
    return tl_cuda_check(cudaStreamSynchronize(gpu->stream), error);
}

const tl_filter_table tl_cuda_filter = {sum_frames, create, run, count_repaired, destroy};
