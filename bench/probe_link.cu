/* The ways across the host link: pinned, pageable, the library's own copy, and managed memory. */
#include "core/clock.h"
#include "core/memory.h"
#include "probe_gpu.cuh"

constexpr int THREADS = 256;

__global__ static void touch(float4 *values) { values[(size_t)blockIdx.x * THREADS + threadIdx.x].x += 1; }

struct crossing {
    tl_context *context;
    const tl_cuda_device *gpu;
    size_t bytes;
    void *device;
    bench_findings *findings;
    tl_error *error;

    void note(const char *name, double seconds) const
    {
        bench_note(findings, name, "GB/s", 1e-9 * bytes / seconds, 0);
    }

    tl_status time_copy(const char *name, void *to, const void *from) const
    {
        double seconds = 0;
        TL_TRY(time_queued(
            context, [&] { return cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, gpu->stream); },
            &seconds, error));
        note(name, seconds);
        return TL_OK;
    }

    tl_status time_own_copy(const char *name, void *host, bool upload) const
    {
        const int64_t shape[3] = {1, (int64_t)bytes >> 20, 1 << 20};
        tl_array sides[2] = {tl_contiguous_array(host, TL_UINT8, TL_HOST, shape),
                             tl_contiguous_array(device, TL_UINT8, context->device, shape)};
        tl_status status = TL_OK;
        double seconds = 0;
        auto copy = [&] {
            if (status == TL_OK) status = tl_cuda_copy(context, &sides[upload], &sides[!upload], error);
            return cudaSuccess;
        };
        TL_TRY(time_queued(context, copy, &seconds, error));
        note(name, seconds);
        return status;
    }

    cudaError_t prefetch(const void *managed) const
    {
#if CUDART_VERSION >= 13000
        return cudaMemPrefetchAsync(managed, bytes, {cudaMemLocationTypeDevice, context->device}, 0,
                                    gpu->stream);
#else
        return cudaMemPrefetchAsync(managed, bytes, context->device, gpu->stream);
#endif
    }

    /* From when the host has written the memory until a kernel has used all of it. */
    tl_status time_managed(const char *name, bool prefetched) const
    {
        held<void *, cudaFree> managed;
        TL_CUDA(cudaMallocManaged(&managed.handle, bytes));
        double seconds = INFINITY;
        for (int run = 0; run < 2; run++) {
            memset(managed.handle, 1, bytes);
            double start = tl_now();
            if (prefetched) TL_CUDA(prefetch(managed.handle));
            TL_CUDA(
                launch(gpu, touch, bytes / sizeof(float4) / THREADS, THREADS, 0, (float4 *)managed.handle));
            TL_CUDA(cudaStreamSynchronize(gpu->stream));
            seconds = fmin(seconds, tl_now() - start);
        }
        note(name, seconds);
        return TL_OK;
    }

    tl_status time_pageable(void *host) const
    {
        memset(host, 1, bytes);
        TL_TRY(time_copy("pageable-to-device", device, host));
        TL_TRY(time_copy("pageable-from-device", host, device));
        TL_TRY(time_own_copy("tomolith-to-device", host, true));
        return time_own_copy("tomolith-from-device", host, false);
    }
};

tl_status bench_probe_link(tl_context *context, bench_findings *findings, tl_error *error)
{
    const size_t bytes = buffer_bytes(context) / 4 >> 20 << 20;
    held<void *, cudaFree> device;
    held<void *, cudaFreeHost> pinned;
    TL_CUDA(cudaMalloc(&device.handle, bytes));
    const crossing link = {context, (const tl_cuda_device *)context->state, bytes, device.handle, findings,
                           error};
    double start = tl_now();
    TL_CUDA(cudaMallocHost(&pinned.handle, bytes));
    link.note("pinning", tl_now() - start);
    TL_TRY(link.time_copy("pinned-from-device", pinned.handle, device.handle));
    TL_TRY(link.time_copy("pinned-to-device", device.handle, pinned.handle));

    void *pageable = tl_allocate_aligned((int64_t)bytes, 1, error);
    tl_status status = pageable ? link.time_pageable(pageable) : TL_ERROR_MEMORY;
    free(pageable);
    TL_TRY(status);

    int migrates = 0;
    TL_CUDA(cudaDeviceGetAttribute(&migrates, cudaDevAttrConcurrentManagedAccess, context->device));
    if (!migrates) return TL_OK;
    TL_TRY(link.time_managed("managed-on-demand", false));
    return link.time_managed("managed-prefetched", true);
}
