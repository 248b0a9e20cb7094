/* The solvers' steps on vectors. Each makes one pass, at the speed of memory. */
#include "backend/cuda/launch.cuh"
#include "backend/vectors.h"

enum { THREADS = 256, WARP = 32 };

/* Thread 0 ends with the block's sums. */
__device__ static void add_up(double sums[2])
{
    __shared__ double of_warps[THREADS / WARP][2];
    for (int k = 0; k < 2; k++) {
        for (int lanes = WARP / 2; lanes > 0; lanes /= 2) sums[k] += __shfl_xor_sync(~0U, sums[k], lanes);
        if (threadIdx.x % WARP == 0) of_warps[threadIdx.x / WARP][k] = sums[k];
    }
    __syncthreads();
    if (threadIdx.x != 0) return;
    for (int warp = 1; warp < THREADS / WARP; warp++)
        for (int k = 0; k < 2; k++) sums[k] += of_warps[warp][k];
}

template <tl_vector_step STEP>
__global__ __launch_bounds__(THREADS) static void step_elements(tl_vector_call call)
{
    const float coefficient = (float)tl_step_coefficient(STEP, &call);
    double sums[2] = {0, 0};
    for (int64_t i = (int64_t)blockIdx.x * THREADS + threadIdx.x; i < call.count;
         i += (int64_t)gridDim.x * THREADS)
        tl_step_element(STEP, &call, coefficient, i, sums);
    if (!call.sums[0] && !call.sums[1]) return;
    add_up(sums);
    if (threadIdx.x == 0)
        for (int k = 0; k < 2; k++) call.scratch[k * TL_VECTOR_PARTS + blockIdx.x] = sums[k];
}

__global__ static void finish_sums(tl_vector_call call, int parts)
{
    double sums[2] = {0, 0};
    for (int part = (int)threadIdx.x; part < parts; part += THREADS)
        for (int k = 0; k < 2; k++) sums[k] += call.scratch[k * TL_VECTOR_PARTS + part];
    add_up(sums);
    if (threadIdx.x != 0) return;
    for (int k = 0; k < 2; k++)
        if (call.sums[k]) *call.sums[k] = sums[k] + (call.add ? *call.sums[k] : 0);
}

static tl_status step(tl_context *context, const tl_vector_call *call, tl_error *error)
{
#define TL_KERNEL(name) step_elements<name>,
    void (*const kernels[])(tl_vector_call) = {TL_FOR_EACH_VECTOR_STEP(TL_KERNEL)};
#undef TL_KERNEL
    const auto *gpu = (const tl_cuda_device *)context->state;
    const int parts = (int)tl_min(tl_ceil_div(call->count, THREADS), TL_VECTOR_PARTS);
    TL_CUDA(launch(gpu, kernels[call->step], parts, THREADS, 0, *call));
    if (call->sums[0] || call->sums[1]) TL_CUDA(launch(gpu, finish_sums, 1, THREADS, 0, *call, parts));
    return TL_OK;
}

/* A block takes a piece of one slice. */
template <bool DUAL>
__global__ __launch_bounds__(THREADS) static void vary(tl_variation_call call, unsigned pieces)
{
    const int64_t plane = call.size[0] * call.size[1], z = blockIdx.x / pieces,
                  place = (int64_t)(blockIdx.x % pieces) * THREADS + threadIdx.x;
    if (place >= plane) return;
    if (DUAL) {
        const bool has_next[3] = {(place + 1) % call.size[0] != 0, place + call.size[0] < plane,
                                  z + 1 < call.size[2]};
        tl_variation_dual(&call, z * plane + place, has_next);
    } else {
        tl_variation_primal(&call, z * plane + place);
    }
}

static tl_status variation(tl_context *context, const tl_variation_call *call, tl_error *error)
{
    const int64_t pieces = tl_ceil_div(call->size[0] * call->size[1], THREADS);
    return tl_cuda_check(launch((const tl_cuda_device *)context->state, call->dual ? vary<true> : vary<false>,
                                pieces * call->size[2], THREADS, 0, *call, (unsigned)pieces),
                         error);
}

__global__ __launch_bounds__(THREADS) static void ramp_spans(tl_ramp_call call)
{
    __shared__ tl_ramp_tree tree;
    tl_ramp_span(&call, blockIdx.x, &tree, (int)threadIdx.x, (int)blockDim.x);
}

static tl_status ramp(tl_context *context, const tl_ramp_call *call, tl_error *error)
{
    const int64_t spans = call->views * call->rows * tl_spans_in_row(call);
    return tl_cuda_check(
        launch((const tl_cuda_device *)context->state, ramp_spans, spans, THREADS / 2, 0, *call), error);
}

const tl_vector_table tl_cuda_vector = {step, variation, ramp};
