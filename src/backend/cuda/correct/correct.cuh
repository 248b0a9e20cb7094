/* What the corrections' kernels share. */
#pragma once

#include "backend/correcting.h"
#include "backend/cuda/launch.cuh"

__device__ inline float smaller(float a, float b) { return fminf(a, b); }
__device__ inline float larger(float a, float b) { return fmaxf(a, b); }

typedef float sortable;
#define NETWORK_INLINE __device__ __forceinline__
#define UNROLLED _Pragma("unroll")
#include "backend/networks.h"

template <class Kernel, class... Arguments>
tl_status start(tl_context *context, tl_error *error, Kernel kernel, int64_t blocks, int threads,
                int shared_bytes, Arguments... arguments)
{
    return tl_cuda_check(
        launch((const tl_cuda_device *)context->state, kernel, blocks, threads, shared_bytes, arguments...),
        error);
}

tl_status tl_cuda_remove_stripes(tl_context *context, const tl_stripes *stripes, const tl_array *lines,
                                 tl_error *error);
tl_status tl_cuda_retrieve_phase(tl_context *context, const tl_phase *phase, const tl_array *lines,
                                 tl_error *error);
