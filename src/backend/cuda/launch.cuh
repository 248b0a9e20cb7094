#pragma once

#include "backend/cuda/kernels.h"

/* Grids have one axis, as the other two are limited to 65,535 blocks. */
template <class... Parameters, class... Arguments>
cudaError_t launch(const tl_cuda_device *gpu, void (*kernel)(Parameters...), int64_t blocks, int threads,
                   int shared_bytes, Arguments... arguments)
{
    enum { SHARED_WITHOUT_ASKING = 16 << 10 };
    if (blocks > INT32_MAX) return cudaErrorInvalidConfiguration;
    if (shared_bytes > SHARED_WITHOUT_ASKING) {
        /* Always the most, since contexts on other threads share this setting. */
        cudaFuncAttributes attributes;
        cudaError_t result = cudaFuncGetAttributes(&attributes, kernel);
        if (result == cudaSuccess)
            result = cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                          gpu->shared_per_block - (int)attributes.sharedSizeBytes);
        if (result != cudaSuccess) return result;
    }
    kernel<<<(unsigned)blocks, threads, shared_bytes, gpu->stream>>>(arguments...);
    return cudaGetLastError();
}
