#include "backend/pinned.h"

#include "backend/cuda/device.h"

#include <sys/mman.h>

/* The driver would allocate small pages, which takes it long, and holds up every other thread's calls. Large
 * pages that are already there are pinned at once. */
static bool pin(char *pages, int64_t bytes)
{
    enum { SMALL_PAGE = 4096 };
    madvise(pages, (size_t)bytes, MADV_HUGEPAGE);
    for (int64_t at = 0; at < bytes; at += SMALL_PAGE) pages[at] = 0;
    return tl_cuda_check(cudaHostRegister(pages, (size_t)bytes, cudaHostRegisterDefault), NULL) == TL_OK;
}

static tl_status open_pinned(tl_context *context, int64_t bytes, tl_pinned *pinned, tl_error *error)
{
    TL_CUDA(cudaSetDevice(context->device));
    cudaStream_t stream = NULL;
    TL_CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    pinned->stream = stream;
    char *pages = mmap(NULL, (size_t)bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages != MAP_FAILED && pin(pages, bytes)) {
        pinned->buffer = pages;
        pinned->bytes = bytes;
        return TL_OK;
    }
    if (pages != MAP_FAILED) munmap(pages, (size_t)bytes);
    return TL_FAIL(error, TL_ERROR_MEMORY, "the host cannot pin another %.3g MiB for the GPU",
                   (double)bytes / (1 << 20));
}

static tl_status move(const tl_pinned *pinned, void *to, const void *from, int64_t bytes, tl_error *error)
{
    TL_CUDA(cudaSetDevice(pinned->context->device));
    TL_CUDA(cudaMemcpyAsync(to, from, (size_t)bytes, cudaMemcpyDefault, pinned->stream));
    return tl_cuda_check(cudaStreamSynchronize(pinned->stream), error);
}

static void close_pinned(tl_pinned *pinned)
{
    cudaSetDevice(pinned->context->device);
    if (pinned->buffer) cudaHostUnregister(pinned->buffer);
    if (pinned->buffer) munmap(pinned->buffer, (size_t)pinned->bytes);
    cudaStreamDestroy(pinned->stream);
}

const tl_pinned_table tl_cuda_pinned = {open_pinned, move, close_pinned};
