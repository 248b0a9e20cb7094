#pragma once

#include "backend/cuda/kernels.h"

/* For __launch_bounds__. The oldest cards hold only 1024 threads on a multiprocessor. */
constexpr int resident_blocks(int threads, int wanted)
{
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
    constexpr int MOST_THREADS = 1024;
#else
    constexpr int MOST_THREADS = 1536;
#endif
    return wanted * threads < MOST_THREADS ? wanted : MOST_THREADS / threads;
}

/* Lets the kernel have all of a block's shared memory: always the most, since contexts on other threads share
 * this setting. Asking takes half as long as a launch, so the context remembers. */
inline cudaError_t allow_shared_memory(const tl_cuda_device *gpu, const void *kernel)
{
    tl_cuda_allowed *allowed = gpu->allowed;
    for (const void *known : allowed->kernels)
        if (known == kernel) return cudaSuccess;
    cudaFuncAttributes attributes;
    cudaError_t result = cudaFuncGetAttributes(&attributes, kernel);
    if (result == cudaSuccess)
        result = cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                      gpu->shared_per_block - (int)attributes.sharedSizeBytes);
    if (result == cudaSuccess) allowed->kernels[allowed->count++ % TL_COUNT_OF(allowed->kernels)] = kernel;
    return result;
}

/* Grids have one axis, as the other two are limited to 65,535 blocks. */
template <class... Parameters, class... Arguments>
cudaError_t launch(const tl_cuda_device *gpu, void (*kernel)(Parameters...), int64_t blocks, int threads,
                   int shared_bytes, Arguments... arguments)
{
    enum { SHARED_WITHOUT_ASKING = 16 << 10 };
    if (blocks > INT32_MAX) return cudaErrorInvalidConfiguration;
    if (shared_bytes > SHARED_WITHOUT_ASKING) {
        const cudaError_t result = allow_shared_memory(gpu, (const void *)kernel);
        if (result != cudaSuccess) return result;
    }
    kernel<<<(unsigned)blocks, threads, shared_bytes, gpu->stream>>>(arguments...);
    return cudaGetLastError();
}
