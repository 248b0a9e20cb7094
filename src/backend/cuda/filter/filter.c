/* The buffers of the GPU's filter. */
#include "backend/cuda/kernels.h"
#include "core/memory.h"

#include <stdlib.h>

typedef struct filter {
    tl_context *context;
    tl_filtering problem;
    tl_cuda_fft fft;
    void *repaired, *weights, *redundancy;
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
    tl_cuda_fft_free(&self->fft, self->context);
    void *buffers[] = {self->repaired, self->weights, self->redundancy};
    for (size_t i = 0; i < TL_COUNT_OF(buffers); i++) tl_cuda_release(self->context, buffers[i]);
    free(self);
}

static tl_status allocate_buffers(filter *self, tl_error *error)
{
    tl_context *context = self->context;
    const tl_filtering *problem = &self->problem;
    const unsigned long long none = 0;
    TL_TRY(
        tl_cuda_allocate(context, problem->batch * (int64_t)sizeof(tl_view_weights), &self->weights, error));
    TL_TRY(tl_cuda_allocate(context, problem->batch * problem->columns * (int64_t)sizeof(float),
                            &self->redundancy, error));
    TL_TRY(tl_cuda_upload(context, &none, sizeof none, &self->repaired, error));
    return tl_cuda_fft_init(&self->fft, context, problem->response, problem->length, error);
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
    tl_cuda_filtering job = {self->problem, *batch, self->fft, self->repaired};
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
