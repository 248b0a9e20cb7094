/* Adding to the gradient by the image, in the GPU's memory. */
#pragma once

#include "backend/cuda/sample/grid/walk.cuh"

/* Channels count through all the images that have a gradient. */
__device__ inline int64_t image_channel(const tl_cuda_grid &grid, int item, int channel)
{
    return (grid.by_image.step ? item * (int64_t)grid.channels : 0) + channel;
}

/* A channel's fixed sums count in units of 2 to this power. */
__device__ inline int fixed_power(const tl_fixed_sums &fixed, int64_t channel)
{
    return (int)(fixed.largest[channel] >> 23) - 126 + fixed.headroom - 62;
}

__device__ inline double power_of_two(int power) { return __hiloint2double((1023 + power) << 20, 0); }

struct channel_sums {
    const tl_cuda_grid &grid;
    int64_t start;
    double to_fixed = 0;

    __device__ channel_sums(const tl_cuda_grid &grid, int item, int channel)
        : grid(grid), start(item * grid.by_image.step + channel * grid.by_image.field.channel_step)
    {
        if (grid.fixed.sums)
            to_fixed = power_of_two(-fixed_power(grid.fixed, image_channel(grid, item, channel)));
    }

    __device__ int64_t row(int y, int z) const
    {
        return start + tl_field_offset(&grid.by_image.field, 0, 0, y, z);
    }

    /* What is not finite gives the same sum in any order. */
    __device__ void add(int64_t row, int x, float value) const
    {
        const int64_t offset = row + x * grid.by_image.field.step[0];
        if (grid.fixed.sums && isfinite(value))
            atomicAdd((unsigned long long *)grid.fixed.sums + offset, __double2ll_rn(value * to_fixed));
        else
            atomicAdd((float *)grid.by_image.field.data + offset, value);
    }
};

/* On a boundary of 16 bytes. */
__device__ inline void add_quad(float *to, const float (&values)[4])
{
#if __CUDA_ARCH__ >= 900 && CUDART_VERSION >= 12010
    atomicAdd((float4 *)to, {values[0], values[1], values[2], values[3]});
#else
    for (int i = 0; i < 4; i++) atomicAdd(to + i, values[i]);
#endif
}
