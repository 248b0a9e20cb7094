/* Which of a view's rays can reach a brick, and how many of them can reach one voxel. */
#pragma once

#include "geometry/rays.h"

struct Bundle {
    int column, row, rows; /* the rectangle's first pixel, and its height */
    int rays;              /* in the rectangle */
    float crowd;           /* no voxel meets more rays than this */
    int stride;            /* rays this many rows apart seldom meet the same voxel */
};

__device__ inline tl_range including(tl_range range, double value)
{
    return {fmin(range.low, value), fmax(range.high, value)};
}

/* The most pixels that a step of one voxel along every axis can move a point that lands within `pixels`. */
__device__ inline double pixels_per_voxel(const double *function, const double *depth, tl_range pixels,
                                          double least_depth)
{
    double sum = 0;
    for (int i = 0; i < 3; i++)
        sum += fmax(fabs(function[i] - pixels.low * depth[i]), fabs(function[i] - pixels.high * depth[i]));
    return sum / least_depth;
}

/* Along the axis that the rows follow best, in the middle of the footprint. */
__device__ inline double rows_per_voxel(const tl_view_map &map, const tl_footprint &footprint)
{
    double most = 0;
    for (int i = 0; i < 3; i++)
        most = fmax(most, fabs(2 * map.row[i] - (footprint.row.low + footprint.row.high) * map.depth[i]));
    return most / (footprint.depth.low + footprint.depth.high);
}

/* A ray counts if it passes within a voxel of one of the brick's, or within `margin` pixels of such a ray. */
__device__ inline Bundle find_bundle(const tl_ray_space &space, const tl_ray_view &view,
                                     const tl_view_map &map, int3 corner, int3 size, double2 margin)
{
    const tl_range nothing = {INFINITY, -INFINITY};
    tl_footprint footprint = {nothing, nothing, nothing};
#pragma unroll 1
    for (int i = 0; i < 8; i++) {
        double x = corner.x + (i & 1 ? size.x : -1), y = corner.y + (i & 2 ? size.y : -1),
               z = corner.z + (i & 4 ? size.z : -1), depth = tl_linear_form(map.depth, x, y, z),
               inverse = 1 / depth;
        footprint = {including(footprint.column, tl_linear_form(map.column, x, y, z) * inverse),
                     including(footprint.row, tl_linear_form(map.row, x, y, z) * inverse),
                     including(footprint.depth, depth)};
    }
    const double wide = pixels_per_voxel(map.column, map.depth, footprint.column, footprint.depth.low) +
                        margin.x,
                 high = pixels_per_voxel(map.row, map.depth, footprint.row, footprint.depth.low) + margin.y;
    constexpr double LEAST_SPACING = 0.9, MOST_STRIDE = 32; /* in voxels, and in rows */
    const int stride = (int)fmin(ceil(LEAST_SPACING * rows_per_voxel(map, footprint)), MOST_STRIDE);
    if (view.bend != 0) tl_bend_footprint(&space, &view, &footprint);
    const double column = fmax(ceil(footprint.column.low - margin.x), 0.),
                 row = fmax(ceil(footprint.row.low - margin.y), 0.);
    const double columns = fmin(floor(footprint.column.high + margin.x) + 1, (double)space.columns) - column,
                 rows = fmin(floor(footprint.row.high + margin.y) + 1, (double)space.rows) - row;
    if (!(columns > 0 && rows > 0)) return {};
    return {(int)column,
            (int)row,
            (int)rows,
            (int)(columns * rows),
            (float)(fmin(2 * wide + 1, columns) * fmin(2 * high + 1, rows)),
            max(stride, 1)};
}
