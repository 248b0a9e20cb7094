/* Adds a view to a column of voxels without staging it. */
#pragma once

#include "backend/cuda/backproject/brick.cuh"

/* Two neighbours among `count` pixels, and their weights at a position. Beyond the pixels, those fall to 0.
 */
struct Neighbours {
    int first;
    float weights[2];

    __device__ Neighbours(int origin, float position, int count)
    {
        first = max(min((int)((unsigned)origin + __float2int_rd(position)), count - 2), 0);
        const float past = position - (float)(first - origin);
        weights[0] = __saturatef(1 - fabsf(past));
        weights[1] = __saturatef((count > 1 ? 1.F : 0.F) - fabsf(past - 1));
    }
};

/* In an image of one row, `pitch` is 0. One that is not `wide` has one column. */
__device__ inline float read_between(const float *image, int pitch, bool wide, Neighbours across,
                                     Neighbours down)
{
    auto blended = [&](const float *left) {
        const float value = across.weights[0] * __ldg(left);
        return wide ? fmaf(across.weights[1], __ldg(left + 1), value) : value;
    };
    const float *upper = image + across.first + (int64_t)down.first * pitch;
    return fmaf(down.weights[0], blended(upper), down.weights[1] * blended(upper + pitch));
}

/* `foot` is the column's place in the map's brick. `read(column, row)` counts from the map's origin. */
template <bool UPRIGHT, int DEPTH, class Read>
__device__ inline void add_samples(float (&sum)[DEPTH], LocalMap map, int2 foot, bool plain, Read read)
{
    const float column = at_foot(map.column, foot.x, foot.y), row = at_foot(map.row, foot.x, foot.y),
                depth = at_foot(map.depth, foot.x, foot.y);
#pragma unroll
    for (int k = 0; k < DEPTH; k++) {
        const float z = k, inverse = reciprocal(UPRIGHT ? depth : fmaf(z, map.depth.z, depth));
        const float value = read((UPRIGHT ? column : fmaf(z, map.column.z, column)) * inverse,
                                 fmaf(z, map.row.z, row) * inverse);
        sum[k] = fmaf(plain ? 1 : inverse * inverse, value, sum[k]);
    }
}

template <bool UPRIGHT, int DEPTH>
__device__ inline void add_directly(float (&sum)[DEPTH], const tl_cuda_backprojection &job, int view,
                                    LocalMap map, int2 foot)
{
    const float *pixels = job.views + (int64_t)view * job.rows * job.pitch;
    const int pitch = job.rows > 1 ? (int)job.pitch : 0;
    add_samples<UPRIGHT>(sum, map, foot, job.plain, [&](float column, float row) {
        return read_between(pixels, pitch, job.columns > 1, Neighbours(map.origin.x, column, job.columns),
                            Neighbours(map.origin.y, row, job.rows));
    });
}
