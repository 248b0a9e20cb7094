/* Copies between ordinary host memory and a GPU, at the speed of the link.
 *
 * The driver's own copy from pageable memory runs on one thread, at a fraction of that, and pinning a
 * whole array takes longer than copying it. So several threads pass pieces through small pinned buffers. */
#include "backend/cuda/device.h"

#include <stdatomic.h>

enum { PIECE_BYTES = 2 << 20 };

typedef struct transfer {
    tl_context *context;
    const tl_array *host, *device;
    bool upload;
    int64_t piece_shape[3], pieces_along[3], pieces;
    _Atomic int64_t next;
    _Atomic cudaError_t failure;
} transfer;

typedef struct piece {
    tl_array host, pinned;
    void *device;
    size_t bytes;
} piece;

static piece piece_at(const transfer *job, int64_t index, void *pinned)
{
    tl_array host = *job->host, device = *job->device;
    for (int axis = 2; axis >= 0; axis--) {
        int64_t first = index % job->pieces_along[axis] * job->piece_shape[axis];
        int64_t count = tl_min(job->piece_shape[axis], host.shape[axis] - first);
        host = tl_array_slice(&host, axis, first, count);
        device = tl_array_slice(&device, axis, first, count);
        index /= job->pieces_along[axis];
    }
    return (piece){host, tl_contiguous_array(pinned, host.type, TL_HOST, host.shape), device.data,
                   (size_t)tl_element_count(host.shape) * tl_type_size(host.type)};
}

#define PASS_ON(call)                                                                                        \
    do {                                                                                                     \
        cudaError_t result_ = (call);                                                                        \
        if (result_ != cudaSuccess) return result_;                                                          \
    } while (0)

static cudaError_t open_lane(tl_cuda_lane *lane)
{
    if (!lane->stream) PASS_ON(cudaStreamCreate(&lane->stream));
    for (int side = 0; side < 2; side++)
        if (!lane->moved[side]) PASS_ON(cudaEventCreateWithFlags(&lane->moved[side], cudaEventDisableTiming));
    return lane->pinned ? cudaSuccess : cudaMallocHost((void **)&lane->pinned, (size_t)2 * PIECE_BYTES);
}

void tl_cuda_close_lane(tl_cuda_lane *lane)
{
    if (lane->pinned) cudaFreeHost(lane->pinned);
    for (int side = 0; side < 2; side++)
        if (lane->moved[side]) cudaEventDestroy(lane->moved[side]);
    if (lane->stream) cudaStreamDestroy(lane->stream);
}

static cudaError_t send(const transfer *job, const tl_cuda_lane *lane, const piece *next)
{
    if (!job->upload)
        return cudaMemcpyAsync(next->pinned.data, next->device, next->bytes, cudaMemcpyDeviceToHost,
                               lane->stream);
    tl_array_copy(NULL, &next->pinned, &next->host);
    return cudaMemcpyAsync(next->device, next->pinned.data, next->bytes, cudaMemcpyHostToDevice,
                           lane->stream);
}

static cudaError_t move_pieces(transfer *job, tl_cuda_lane *lane)
{
    PASS_ON(cudaSetDevice(job->context->device));
    PASS_ON(open_lane(lane));
    piece travelling = {0};
    for (int64_t side = 0;; side = !side) {
        int64_t index = atomic_fetch_add(&job->next, 1);
        piece next = {0};
        if (index < job->pieces) {
            next = piece_at(job, index, lane->pinned + side * PIECE_BYTES);
            PASS_ON(send(job, lane, &next));
            PASS_ON(cudaEventRecord(lane->moved[side], lane->stream));
        }
        if (travelling.bytes) {
            PASS_ON(cudaEventSynchronize(lane->moved[!side]));
            if (!job->upload) tl_array_copy(NULL, &travelling.host, &travelling.pinned);
        }
        if (!next.bytes) return cudaSuccess;
        travelling = next;
    }
}

static void run_lane(void *argument, int64_t lane, int worker)
{
    (void)worker;
    transfer *job = argument;
    tl_cuda_device *gpu = job->context->state;
    cudaError_t result = move_pieces(job, &gpu->lanes[lane]);
    if (result != cudaSuccess) job->failure = result;
}

tl_status tl_cuda_copy(tl_context *context, const tl_array *to, const tl_array *from, tl_error *error)
{
    bool upload = from->device == TL_HOST;
    transfer job = {.context = context,
                    .host = upload ? from : to,
                    .device = upload ? to : from,
                    .upload = upload,
                    .pieces = 1};
    /* A piece spans an axis only if it takes the later ones whole, so it is contiguous on the GPU. */
    int64_t room = PIECE_BYTES / (int64_t)tl_type_size(to->type);
    for (int axis = 2; axis >= 0; axis--) {
        job.pieces_along[axis] = tl_ceil_div(to->shape[axis], room);
        job.piece_shape[axis] = tl_ceil_div(to->shape[axis], job.pieces_along[axis]);
        job.pieces_along[axis] = tl_ceil_div(to->shape[axis], job.piece_shape[axis]);
        job.pieces *= job.pieces_along[axis];
        room = tl_max(1, room / to->shape[axis]);
    }
    tl_pool_run(context->pool, tl_min(job.pieces, tl_min(TL_CUDA_LANES, tl_pool_size(context->pool))),
                run_lane, &job);
    return tl_cuda_check(job.failure, error);
}
