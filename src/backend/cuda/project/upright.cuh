/* What both directions of the pairs for upright detectors need. */
#pragma once

#include "backend/cuda/project/operators.h"
#include "core/memory.h"

inline bool rows_fall(const tl_cuda_pair *pair) { return pair->problem.rays->views[0].row_step[2] < 0; }

/* Whether the kernels of prefix sums apply. Their detector may be curved and their rays steep, but it takes a
 * few rows to repay the sums. */
inline bool takes_prefix_sums(const tl_cuda_pair *pair)
{
    constexpr int FEWEST_ROWS = 8;
    const tl_rays *rays = pair->problem.rays;
    for (const tl_ray_view *view = rays->views; view < rays->views + rays->count; view++)
        if ((view->row_step[2] < 0) != rows_fall(pair)) return false;
    return pair->problem.options.model == TL_MODEL_DISTANCE && !rays->space.clip &&
           rays->space.rows >= FEWEST_ROWS;
}

/* The millimetres that rays near one pixel travel from one plane across `axis` to the next. */
struct RayLengths {
    float ray[3], across[2], up, spacing; /* in millimetres, over the first ray's length */
    int axis;

    __device__ RayLengths(const tl_ray_space &space, const tl_ray_view &view, int across_axis, double column,
                          double row)
        : axis(across_axis)
    {
        tl_line line = tl_pixel_line(&space, &view, column, row);
        double scale =
            1 / (fabs(line.direction[0]) * space.voxel[0] + fabs(line.direction[1]) * space.voxel[1]);
        for (int i = 0; i < 3; i++) ray[i] = (float)(line.direction[i] * space.voxel[i] * scale);
        for (int i = 0; i < 2; i++)
            across[i] = space.cone ? (float)(view.column_step[i] * space.voxel[i] * scale) : 0;
        up = space.cone ? (float)(view.row_step[2] * space.voxel[2] * scale) : 0;
        spacing = (float)(axis ? space.voxel[1] : space.voxel[0]);
    }

    __device__ float at(float columns, float rows) const
    {
        float x = fmaf(columns, across[0], ray[0]), y = fmaf(columns, across[1], ray[1]),
              z = fmaf(rows, up, ray[2]);
        return __fdividef(spacing, rsqrtf(x * x + y * y + z * z) * fabsf(axis ? y : x));
    }
};
