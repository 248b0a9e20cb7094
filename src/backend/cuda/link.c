#include "backend/link.h"

#include "backend/cuda/device.h"

tl_status tl_link_open(tl_link *link, int32_t device, int64_t bytes, tl_error *error)
{
    link->device = device;
    TL_CUDA(cudaSetDevice(device));
    cudaStream_t stream = NULL;
    TL_CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    link->stream = stream;
    if (tl_cuda_check(cudaMallocHost(&link->buffer, (size_t)bytes), error) == TL_OK) return TL_OK;
    link->buffer = NULL;
    return TL_FAIL(error, TL_ERROR_MEMORY, "the host cannot pin another %.3g MiB for the GPU",
                   (double)bytes / (1 << 20));
}

tl_status tl_link_move(const tl_link *link, void *to, const void *from, int64_t bytes, tl_error *error)
{
    TL_CUDA(cudaSetDevice(link->device));
    TL_CUDA(cudaMemcpyAsync(to, from, (size_t)bytes, cudaMemcpyDefault, link->stream));
    return tl_cuda_check(cudaStreamSynchronize(link->stream), error);
}

void tl_link_close(tl_link *link)
{
    if (!link->stream) return;
    cudaSetDevice(link->device);
    if (link->buffer) cudaFreeHost(link->buffer);
    cudaStreamDestroy(link->stream);
    *link = (tl_link){0};
}
