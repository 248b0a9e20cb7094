/* What the threads of a block find together. Every one of them must call these. */
#pragma once

#include "backend/cuda/sample/grid/kernels.h"

constexpr int GRID_WARPS = TL_GRID_THREADS / 32;

extern __shared__ int4 box_memory[];

__device__ inline int least_in_warp(int value)
{
#if __CUDA_ARCH__ >= 800
    return __reduce_min_sync(~0U, value);
#else
    for (int lanes = 16; lanes > 0; lanes /= 2) value = min(value, __shfl_xor_sync(~0U, value, lanes));
    return value;
#endif
}

/* Replaces each with the block's least. The next call must follow another barrier. */
template <int COUNT> __device__ inline void find_least_in_block(int (&values)[COUNT])
{
    __shared__ int parts[COUNT][GRID_WARPS];
    for (int &value : values) value = least_in_warp(value);
    if (threadIdx.x % 32 == 0)
        for (int i = 0; i < COUNT; i++) parts[i][threadIdx.x / 32] = values[i];
    __syncthreads();
    for (int i = 0; i < COUNT; i++) values[i] = least_in_warp(parts[i][threadIdx.x % GRID_WARPS]);
}

/* A box of sums counts in integers, since only their atomic sums are one instruction in shared memory. The
 * sum of the tile's magnitudes bounds each cell, and so sets this unit. It is 0 if they are, and negative if
 * there is no bound. This holds a barrier, and calls take turns with `side`. */
__device__ inline float find_unit(float magnitude, float largest_weight, int side)
{
    __shared__ float4 parts[2][GRID_WARPS / 4];
    for (int lanes = 16; lanes > 0; lanes /= 2) magnitude += __shfl_xor_sync(~0U, magnitude, lanes);
    if (threadIdx.x % 32 == 0) ((float *)parts[side])[threadIdx.x / 32] = magnitude;
    __syncthreads();
    float bound = 0;
    for (const float4 &four : parts[side]) bound += four.x + four.y + four.z + four.w;
    bound *= largest_weight;
    return bound == 0 ? 0 : bound < 0x1p120F ? fmaxf(bound * 0x1p-31F, FLT_MIN) : -1;
}

/* Exact for what a box can count. */
__device__ inline unsigned inverse_of(int divisor)
{
    return __float2uint_ru(__fdividef(0x1.00001p31F, (float)divisor));
}
__device__ inline int divide(int number, unsigned inverse) { return (int)__umulhi(2 * number, inverse); }
