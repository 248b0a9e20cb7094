/* A GPU's memory. The driver takes longer to map and unmap a few blocks than a small job takes to run, so a
 * context keeps those that it released last, unless it has a budget. */
#include "backend/cuda/device.h"

enum { MOST_KEPT_BYTES = 64 << 20 };

static void *take_block(tl_cuda_spares *spares, int index)
{
    const tl_cuda_block block = spares->blocks[index];
    spares->bytes -= block.bytes;
    spares->count--;
    memmove(spares->blocks + index, spares->blocks + index + 1,
            (size_t)(spares->count - index) * sizeof block);
    return block.memory;
}

static void *reuse(tl_cuda_spares *spares, size_t bytes)
{
    void *memory = NULL;
    pthread_mutex_lock(&spares->lock);
    for (int i = spares->count - 1; i >= 0 && !memory; i--)
        if (spares->blocks[i].bytes == bytes) memory = take_block(spares, i);
    pthread_mutex_unlock(&spares->lock);
    return memory;
}

tl_status tl_cuda_allocate(tl_context *context, int64_t bytes, void **memory, tl_error *error)
{
    tl_cuda_device *gpu = context->state;
    *memory = reuse(&gpu->spares, (size_t)bytes);
    if (*memory) return TL_OK;
    tl_status status = tl_cuda_check(cudaMalloc(memory, (size_t)bytes), error);
    if (status != TL_OK) *memory = NULL;
    if (status != TL_ERROR_MEMORY) return status;
    return TL_FAIL(
        error, status,
        "%s has not enough memory for another %.3g GiB: set a smaller memory budget, or use the CPU",
        context->info.name, (double)bytes / (1 << 30));
}

tl_status tl_cuda_upload(tl_context *context, const void *table, int64_t bytes, void **memory,
                         tl_error *error)
{
    const tl_cuda_device *gpu = context->state;
    TL_TRY(tl_cuda_allocate(context, bytes, memory, error));
    return tl_cuda_check(cudaMemcpyAsync(*memory, table, (size_t)bytes, cudaMemcpyHostToDevice, gpu->stream),
                         error);
}

static void keep(tl_cuda_spares *spares, tl_cuda_block block)
{
    pthread_mutex_lock(&spares->lock);
    while (spares->count == TL_COUNT_OF(spares->blocks) || spares->bytes + block.bytes > MOST_KEPT_BYTES)
        cudaFree(take_block(spares, 0));
    spares->blocks[spares->count++] = block;
    spares->bytes += block.bytes;
    pthread_mutex_unlock(&spares->lock);
}

void tl_cuda_release(tl_context *context, void *memory)
{
    if (!memory) return;
    tl_cuda_device *gpu = context->state;
    size_t bytes = 0;
    /* A block that would push most others out is not worth keeping. */
    if (!context->memory && gpu->get_address_range(NULL, &bytes, (CUdeviceptr)memory) == CUDA_SUCCESS &&
        bytes <= MOST_KEPT_BYTES / 2 && tl_cuda_check(cudaDeviceSynchronize(), NULL) == TL_OK)
        keep(&gpu->spares, (tl_cuda_block){memory, bytes});
    else
        cudaFree(memory);
}

void tl_cuda_trim(tl_context *context)
{
    tl_cuda_spares *spares = &((tl_cuda_device *)context->state)->spares;
    pthread_mutex_lock(&spares->lock);
    while (spares->count > 0) cudaFree(take_block(spares, 0));
    pthread_mutex_unlock(&spares->lock);
}
