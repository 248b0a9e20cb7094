/* Adds a view to a column of voxels without staging it. */
#pragma once

#include "backend/cuda/backproject/brick.cuh"

constexpr int DIRECT_DEPTH = 8;

__device__ inline float exact_sample(const tl_cuda_backprojection &job, int view, int2 origin, float column,
                                     float row)
{
    float left = floorf(column), top = floorf(row), corners[2][2];
#pragma unroll
    for (unsigned i = 0; i < 4; i++) {
        unsigned c = (unsigned)origin.x + (int)left + i % 2, r = (unsigned)origin.y + (int)top + i / 2;
        bool inside = c < job.columns && r < job.rows;
        corners[i / 2][i % 2] =
            inside ? __ldg(job.views + ((int64_t)view * job.rows + r) * job.pitch + c) : 0;
    }
    return blend(blend(corners[0][0], corners[0][1], column - left),
                 blend(corners[1][0], corners[1][1], column - left), row - top);
}

/* `foot` is the first voxel's place in the map's brick. */
template <bool TEXTURE, int DEPTH>
__device__ void add_directly(float (&sum)[DEPTH], const tl_cuda_backprojection &job, int view, LocalMap map,
                             int3 foot, cudaTextureObject_t texture = 0)
{
    const float column = at_foot(map.column, foot.x, foot.y), row = at_foot(map.row, foot.x, foot.y),
                depth = at_foot(map.depth, foot.x, foot.y);
#pragma unroll
    for (int k = 0; k < DEPTH; k++) {
        const float z = foot.z + k, inverse = reciprocal(fmaf(z, map.depth.z, depth));
        const float u = fmaf(z, map.column.z, column) * inverse, v = fmaf(z, map.row.z, row) * inverse;
        const float value =
            TEXTURE ? tex2DLayered<float>(texture, u + (map.origin.x + 0.5F), v + (map.origin.y + 0.5F), view)
                    : exact_sample(job, view, map.origin, u, v);
        sum[k] = fmaf(job.plain ? 1 : inverse * inverse, value, sum[k]);
    }
}
