/* Sizes tiles that hold every brick's footprint. */
#pragma once

#include "backend/cuda/backproject/staged_tiles.cuh"

/* The most pixels between two voxels of one brick, wherever in `range` they land. */
static double widest_footprint(const double *function, const double *depth, tl_range range, double nearest,
                               int brick_depth)
{
    const int steps[] = {BRICK_SIDE - 1, BRICK_SIDE - 1, brick_depth - 1};
    double at_low = 0, at_high = 0;
    for (int axis = 0; axis < 3; axis++) {
        at_low += steps[axis] * fabs(function[axis] - range.low * depth[axis]);
        at_high += steps[axis] * fabs(function[axis] - range.high * depth[axis]);
    }
    return fmax(at_low, at_high) / nearest + 4 * ROUNDING;
}

static bool fit_depth(const tl_backprojection *problem, int margin, int brick_depth, tl_staged_tiling *tiling)
{
    constexpr int MAX_ROWS = 1024;
    const int64_t origin[3] = {}, whole_bricks[] = {tl_round_up(problem->size[0], BRICK_SIDE),
                                                    tl_round_up(problem->size[1], BRICK_SIDE),
                                                    tl_round_up(problem->size[2], DEPTH_STEP)};
    double columns = 0, rows = 0;
    for (const tl_view_map *map = problem->maps; map < problem->maps + problem->views; map++) {
        tl_footprint footprint = tl_box_footprint(map, origin, whole_bricks);
        if (!(footprint.depth.low > 0)) return false;
        /* The constants are for rounding to whole pixels, neighbours and alignment. */
        columns = fmax(columns, floor(widest_footprint(map->column, map->depth, footprint.column,
                                                       footprint.depth.low, brick_depth)) +
                                    2 + ALIGNMENT + margin);
        rows = fmax(rows, floor(widest_footprint(map->row, map->depth, footprint.row, footprint.depth.low,
                                                 brick_depth)) +
                              5 + 2 * margin);
        if (columns > WIDE || rows > MAX_ROWS) return false;
    }
    *tiling = {brick_depth,
               columns <= NARROW   ? NARROW
               : columns <= MEDIUM ? MEDIUM
                                   : WIDE,
               (int)tl_round_up((int64_t)rows, STRIP), BRICK_SIDE};
    return true;
}

/* False if the footprints are too large. `margin` adds that many columns, and twice as many rows. */
static bool fit_tiles(const tl_cuda_device *gpu, const tl_backprojection *problem, int margin,
                      tl_staged_tiling *tiling)
{
    const int budgets[] = {gpu->shared_per_multiprocessor / 2 - RESERVED_BYTES, gpu->shared_per_block};
    for (int budget : budgets)
        for (int depth = (int)tl_min(MAX_DEPTH, tl_round_up(problem->size[2], DEPTH_STEP)); depth > 0;
             depth -= DEPTH_STEP)
            if (fit_depth(problem, margin, depth, tiling) &&
                shared_bytes(gpu, *tiling, problem->batch) + BARRIER_BYTES <= budget)
                return true;
    return false;
}
