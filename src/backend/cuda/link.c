#include "backend/link.h"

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

tl_status tl_link_open(tl_link *link, int32_t device, int64_t bytes, tl_error *error)
{
    link->device = device;
    TL_CUDA(cudaSetDevice(device));
    cudaStream_t stream = NULL;
    TL_CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    link->stream = stream;
    char *pages = mmap(NULL, (size_t)bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages != MAP_FAILED && pin(pages, bytes)) {
        link->buffer = pages;
        link->bytes = bytes;
        return TL_OK;
    }
    if (pages != MAP_FAILED) munmap(pages, (size_t)bytes);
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
    if (link->buffer) cudaHostUnregister(link->buffer);
    if (link->buffer) munmap(link->buffer, (size_t)link->bytes);
    cudaStreamDestroy(link->stream);
    *link = (tl_link){0};
}
