/* The inner loop of Joseph's adjoint, which adds a ray to the squares of voxels that it passes in a brick.
 */
#pragma once

#include "backend/cuda/pipeline.cuh"
#include "backend/cuda/project/ray.cuh"

/* Whole steps, in two thirds of the instructions that Joseph::weigh takes. The weight is at most 2^20, in the
 * sums' units. Within a brick a position fits in 32 bits, of which the top byte is the voxel. The other
 * three, read as a float, are the fraction times 2^-125: floats that small are evenly spaced. */
template <bool ALONG_Z>
__device__ void spread_squares(const Ray &ray, Span steps, const Voxels<int> &voxels, const int *origin)
{
    constexpr unsigned FRACTION = (1 << 24) - 1;
    constexpr float ONE = 0x1p-125F, BIAS = 1.5F * ONE, LIFT = 0x1p102F; /* a sum's unit is ONE / 2^23 */
    if (steps.from >= steps.to) return;
    const unsigned across = voxels.stride[0], upwards = ALONG_Z ? sizeof(int) : voxels.stride[1];
    unsigned at[2], step[2],
        plane = shared_address(origin) + steps.from * voxels.stride[2] - across - upwards;
#pragma unroll
    for (int i = 0; i < 2; i++) {
        step[i] = (unsigned)((ray.step[i] + 128) >> 8);
        at[i] = (unsigned)(ray.start[i] >> 8) + (1 << 24) + steps.from * step[i];
    }
    const float lifted = ray.weight * LIFT, whole = lifted * ONE;
    auto add = [](unsigned address, float a, float b) {
        atomicAdd((int *)__cvta_shared_to_generic(address),
                  __float_as_int(fmaf(a, b, BIAS)) - __float_as_int(BIAS));
    };
#pragma unroll 2
    for (int left = steps.to - steps.from; left > 0; left--) {
        const unsigned corner = __dp2a_hi(across << 16, at[0], __dp2a_hi(upwards << 16, at[1], plane));
        const float far = lifted * __uint_as_float(at[0] & FRACTION), near = whole - far,
                    up = __uint_as_float(at[1] & FRACTION), down = ONE - up;
        add(corner, near, down);
        add(corner + upwards, near, up);
        add(corner + across, far, down);
        add(corner + across + upwards, far, up);
        at[0] += step[0], at[1] += step[1], plane += voxels.stride[2];
    }
}
