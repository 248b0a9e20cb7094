/* What the GPU's probes share. */
#pragma once

#include "backend/cuda/launch.cuh"
#include "probes.h"
#include "timing.h"

/* `queue()` returns a cudaError_t. */
template <class Queue>
tl_status time_queued(tl_context *context, Queue queue, double *seconds, tl_error *error)
{
    bench_run run = [](void *argument, tl_error *failure) {
        return tl_cuda_check((*(Queue *)argument)(), failure);
    };
    return bench_time(context, run, &queue, seconds, error);
}

/* Frees a pointer or a handle on every way out of a function. */
template <class Handle, cudaError_t (*RELEASE)(Handle)> struct held {
    Handle handle = {};
    ~held()
    {
        if (handle) RELEASE(handle);
    }
};

/* Large against any cache, and small against the card. */
inline size_t buffer_bytes(const tl_context *context)
{
    return (size_t)tl_min(1 << 30, context->info.memory / 8) >> 20 << 20;
}
