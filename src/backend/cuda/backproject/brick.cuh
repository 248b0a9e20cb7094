/* A block owns a brick of voxels, and each thread one column of it along z. */
#pragma once

#include "backend/cuda/kernels.h"

constexpr int BRICK_SIDE = 16, BRICK_THREADS = BRICK_SIDE * BRICK_SIDE;

inline int64_t brick_count(const tl_cuda_backprojection *job, int3 brick)
{
    return tl_ceil_div(job->size[0], brick.x) * tl_ceil_div(job->size[1], brick.y) *
           tl_ceil_div(job->size[2], brick.z);
}

template <int SIDE = BRICK_SIDE> int64_t brick_count(const tl_cuda_backprojection *job, int depth)
{
    return brick_count(job, make_int3(SIDE, SIDE, depth));
}

__device__ inline int3 brick_corner(const tl_cuda_backprojection &job, int3 brick)
{
    unsigned across = (job.size[0] + brick.x - 1) / brick.x, down = (job.size[1] + brick.y - 1) / brick.y;
    return make_int3(blockIdx.x % across * brick.x, blockIdx.x / across % down * brick.y,
                     blockIdx.x / across / down * brick.z);
}

template <int SIDE = BRICK_SIDE> __device__ int3 brick_corner(const tl_cuda_backprojection &job, int depth)
{
    return brick_corner(job, make_int3(SIDE, SIDE, depth));
}

/* A warp covers 8 x 4 columns, and each half of it 4 x 4, so that its reads lie close together. */
__device__ inline int2 my_column()
{
    int thread = threadIdx.x;
    return make_int2((thread & 3) + (thread >> 2 & 12), (thread >> 2 & 3) + (thread >> 4 & 12));
}

__device__ inline float *voxel_at(const tl_cuda_backprojection &job, int3 at)
{
    return job.volume + at.z * job.slice_stride + (int64_t)at.y * job.size[0] + at.x;
}

/* Only one thread of a launch adds to a voxel, so the sum has a fixed order. The atomic only saves waiting
 * for a load. */
__device__ inline void put_value(const tl_cuda_backprojection &job, float *voxel, float value)
{
    if (job.add)
        atomicAdd(voxel, value);
    else
        *voxel = value;
}

__device__ inline void put_voxel(const tl_cuda_backprojection &job, int x, int y, int z, float value)
{
    if (x >= job.size[0] || y >= job.size[1] || z >= job.size[2] || z < job.skipped) return;
    put_value(job, voxel_at(job, make_int3(x, y, z)), value);
}

/* A view's map from a brick's own indices to pixels counted from `origin`. Both are small numbers, so a
 * float keeps the weights exact however large the detector is. */
struct LocalMap {
    float4 column, row, depth;
    int2 origin;
};

constexpr float ROUNDING = 0.01F; /* more than a float position can be off */

__device__ inline float4 local_function(const double *function, int3 corner)
{
    return make_float4((float)function[0], (float)function[1], (float)function[2],
                       (float)tl_linear_form(function, corner.x, corner.y, corner.z));
}

__device__ inline LocalMap localise(tl_view_map map, int3 corner)
{
    double inverse = 1 / tl_linear_form(map.depth, corner.x, corner.y, corner.z);
    int2 origin = make_int2((int)(tl_linear_form(map.column, corner.x, corner.y, corner.z) * inverse),
                            __double2int_rd(tl_linear_form(map.row, corner.x, corner.y, corner.z) * inverse));
    tl_move_map_origin(&map, origin.x, origin.y);
    return {local_function(map.column, corner), local_function(map.row, corner),
            local_function(map.depth, corner), origin};
}

/* The function for pixels counted from `by`. */
__device__ inline float4 moved(float4 function, float4 depth, float by)
{
    return make_float4(fmaf(-by, depth.x, function.x), fmaf(-by, depth.y, function.y),
                       fmaf(-by, depth.z, function.z), fmaf(-by, depth.w, function.w));
}

/* Adding this, rounded down, leaves the floor of a small positive number in the low bits. It is cheaper
 * than converting, and the high bits are taken off the tile's address beforehand. */
constexpr float FLOOR_BIAS = 8388608.F;
constexpr unsigned FLOOR_BIAS_BITS = 0x4B000000;

/* The function at z = 0. */
__device__ inline float at_foot(float4 function, float x, float y)
{
    return fmaf(function.x, x, fmaf(function.y, y, function.w));
}

/* One instruction, good to one unit in the last place. */
__device__ inline float reciprocal(float value)
{
    float result;
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(value));
    return result;
}

__device__ inline float blend(float from, float to, float share) { return fmaf(share, to - from, from); }
