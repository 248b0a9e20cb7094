/* Where a brick's footprint lies on each view. */
#pragma once

#include "backend/cuda/backproject/staged_sums.cuh"
#include "backend/cuda/tiles.cuh"

static_assert(BRICK_THREADS == TILE_THREADS);

constexpr int STRIP = 16; /* rows in one bulk copy */

/* Each is 12 past a multiple of 32, so that the few rows under a warp fall on different banks. */
constexpr int NARROW = 44, MEDIUM = 76, WIDE = 108;

constexpr int TOO_LARGE = -1;

struct StagedView {
    LocalMap map;   /* whose origin is the tile's first pixel */
    int rows;       /* 0 if the footprint misses the detector, and TOO_LARGE if it fits no tile */
    float drift;    /* the largest |rows a slice - 1| */
    float steepest; /* the most rows a slice */
};

__host__ __device__ inline int brick_height(tl_staged_tiling tiling)
{
    return BRICK_THREADS / tiling.brick_width;
}

/* The most that place_tile adds to a footprint's extent: rounding, neighbours, runs and alignment. */
constexpr int ADDED_COLUMNS = 2 + ALIGNMENT, ADDED_ROWS = 6;

/* For a brick of `size` voxels. */
__device__ inline StagedView place_tile(const tl_cuda_backprojection &job, tl_staged_tiling tiling,
                                        const LocalMap &map, int3 size)
{
    float left = INFINITY, right = -INFINITY, top = INFINITY, bottom = -INFINITY, drift = 0, steepest = 0;
    bool ahead = true; /* of the source, which a brick that juts out of the volume may not be */
#pragma unroll
    for (int i = 0; i < 8; i++) {
        float x = i & 1 ? size.x - 1 : 0, y = i & 2 ? size.y - 1 : 0, z = i & 4 ? size.z - 1 : 0;
        float depth = fmaf(z, map.depth.z, at_foot(map.depth, x, y)), inverse = reciprocal(depth);
        float column = fmaf(z, map.column.z, at_foot(map.column, x, y)) * inverse,
              row = fmaf(z, map.row.z, at_foot(map.row, x, y)) * inverse;
        left = fminf(left, column), right = fmaxf(right, column), top = fminf(top, row),
        bottom = fmaxf(bottom, row);
        drift = fmaxf(drift, fabsf(map.row.z * inverse - 1));
        steepest = fmaxf(steepest, map.row.z * inverse);
        ahead &= depth > 0;
    }
    if (!(ahead && fmaxf(right - left, bottom - top) < FLOOR_BIAS)) return {map, TOO_LARGE, 0, 0};
    /* Runs read up to one row before those that their voxels need, and two after. */
    int2 first = make_int2((map.origin.x + (int)floorf(left - ROUNDING)) & -ALIGNMENT,
                           map.origin.y + (int)floorf(top - ROUNDING) - 1);
    int2 last = make_int2(map.origin.x + (int)floorf(right + ROUNDING) + 1,
                          map.origin.y + (int)floorf(bottom + ROUNDING) + 3);
    const int rows = last.y - first.y + 1;
    if (last.x < 0 || last.y < 0 || first.x >= job.columns || first.y >= job.rows) return {map, 0, 0, 0};
    if (last.x - first.x >= tiling.pitch || rows > tiling.rows) return {map, TOO_LARGE, 0, 0};
    return {{moved(map.column, map.depth, first.x - map.origin.x),
             moved(map.row, map.depth, first.y - map.origin.y), map.depth, first},
            rows,
            drift,
            steepest};
}

__device__ inline int depth_of_brick(const tl_cuda_backprojection &job, tl_staged_tiling tiling, int3 corner)
{
    return min(tiling.brick_depth, (job.size[2] - corner.z + DEPTH_STEP - 1) & -DEPTH_STEP);
}

inline int64_t shared_bytes(const tl_cuda_device *gpu, tl_staged_tiling tiling, int64_t views)
{
    return (int64_t)ring_slots(gpu->bulk_copies) * tiling.rows * tiling.pitch * 4 +
           views * (int64_t)sizeof(StagedView);
}
