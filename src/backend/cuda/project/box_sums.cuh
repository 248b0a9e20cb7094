/* What both directions of the distance-driven pair share: stacks of boxes, and their integrals over an image.
 * Row j covers j to j + 1. */
#pragma once

#include "backend/cuda/backproject/staged_sums.cuh"
#include "backend/cuda/tiles.cuh"

/* As FLOOR_BIAS, for numbers of either sign. */
constexpr float SIGNED_BIAS = 1.5F * FLOOR_BIAS;
constexpr unsigned SIGNED_BIAS_BITS = FLOOR_BIAS_BITS + (1 << 22);

/* Box k runs from edge + k * step for one step. */
struct Boxes {
    float edge, step;
};

/* Where a tile does not serve, this integrates the image where it lies. The box counts from `origin`. */
__device__ __attribute__((noinline)) static float integrate_box(const float *image, int64_t pitch, int2 size,
                                                                int2 origin, float2 low, float2 high)
{
    float total = 0;
    int left = max((int)floorf(low.x), -origin.x), right = min((int)ceilf(high.x), size.x - origin.x);
#pragma unroll 1
    for (int row = max((int)floorf(low.y), -origin.y); row < min((int)ceilf(high.y), size.y - origin.y);
         row++) {
        float height = fminf(row + 1, high.y) - fmaxf(row, low.y);
#pragma unroll 1
        for (int column = left; column < right; column++)
            total = fmaf(height * (fminf(column + 1, high.x) - fmaxf(column, low.x)),
                         __ldg(image + (origin.y + row) * pitch + origin.x + column), total);
    }
    return total;
}

/* Box k is `height` high from edge + k * step, and spans `across`. */
template <int MOST>
__device__ inline void add_unstaged(float (&sum)[MOST], int depth, const Images &images, int image,
                                    int2 origin, float2 across, Boxes boxes, float height, float weight)
{
    along_column<1, MOST>(depth, [&](int k) {
        float low = fmaf(k, boxes.step, boxes.edge);
        sum[k] += weight * integrate_box(images.data + image * images.stride, images.pitch,
                                         make_int2(images.columns, images.rows), origin,
                                         make_float2(across.x, low), make_float2(across.y, low + height));
    });
}
