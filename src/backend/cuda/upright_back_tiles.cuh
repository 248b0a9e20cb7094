/* Where the footprints that meet a brick lie on each view, and which loop reads them. */
#pragma once

#include "backend/cuda/shadow_tiles.cuh"
#include "backend/cuda/upright_back_boxes.cuh"

/* How a view is read. A positive number is the length of a run of boxes. */
enum : signed char { TALL = 0, FROM_IMAGE = -1, MISSED = -2 };

struct PlacedView {
    LocalMap map; /* from the brick's middle, with x along the planes. Pixel i covers i to i + 1. */
    int2 first;   /* the tile's first pixel */
    int middle;   /* the bytes from there to the map's origin */
    short rows;
    signed char reading;
    bool axis;
};

__device__ inline float4 swapped(float4 function)
{
    return make_float4(function.y, function.x, function.z, function.w);
}

/* The least and the greatest of some numbers. */
struct Span {
    float low = INFINITY, high = -INFINITY;

    __device__ void take(float value) { low = fminf(low, value), high = fmaxf(high, value); }

    __device__ void widen(float by) { low -= by, high += by; }

    __device__ float largest() const { return fmaxf(-low, high); }
};

/* All of these are ratios of linear functions, so the brick's corners bound them. */
template <int PITCH, int DEPTH>
__device__ inline PlacedView place_view(const Images &images, LocalMap map, bool axis, int3 size, int room)
{
    if (!axis) {
        map = {swapped(map.column), swapped(map.row), swapped(map.depth), map.origin};
        size = make_int3(size.y, size.x, size.z);
    }
    map.column = moved(map.column, map.depth, -0.5F), map.row = moved(map.row, map.depth, -0.5F);
    Span columns, rows, steps, spreads, rises, growths; /* the last two from one column to the next */
#pragma unroll
    for (int i = 0; i < 8; i++) {
        float x = (i & 1 ? size.x : 0) - (size.x >> 1) - 0.5F, y = (i & 2 ? size.y - 1 : 0) - (size.y >> 1),
              z = (i & 4 ? size.z : 0) - (size.z >> 1) - 0.5F;
        float inverse = reciprocal(at_foot(map.depth, x, y)), column = at_foot(map.column, x, y) * inverse,
              row = fmaf(z, map.row.z, at_foot(map.row, x, y)) * inverse, step = map.row.z * inverse;
        float spread = fmaf(-column, map.depth.x, map.column.x), per_spread = reciprocal(spread);
        columns.take(column), rows.take(row), steps.take(step), spreads.take(spread);
        rises.take(fmaf(-row, map.depth.x, map.row.x) * per_spread);
        growths.take(map.depth.x * step * per_spread);
    }
    /* The middle of a column is up to half a pixel beside the brick, and its far edge a whole one. */
    columns.widen(ROUNDING), rows.widen(0.51F * rises.largest() + ROUNDING);
    bool regular = (spreads.low > 0 || spreads.high < 0) && steps.low > 2 * growths.largest();
    steps.widen(0.51F * growths.largest());
    int run = DEPTH;
    while (run > 0 && !runs_fit(run, steps.low, steps.high)) run /= 2;
    if (columns.high + map.origin.x < 0 || columns.low + map.origin.x > images.columns ||
        (regular && (rows.high + map.origin.y < 0 || rows.low + map.origin.y > images.rows)))
        return {map, {}, 0, 0, MISSED, axis};

    if (run > 0) rows.widen(1.5F + 0.5F * run * (1 - steps.low)); /* what a run reads beyond its boxes */
    /* The limits only keep the numbers small: a shadow that meets one fits no tile. */
    const int left = floorf(fmaxf(columns.low, -2 * PITCH)), bottom = floorf(fmaxf(rows.low, -room));
    const int2 first = make_int2((map.origin.x + left) & -ALIGNMENT, map.origin.y + bottom);
    const int before = map.origin.x - first.x;
    if (!(regular && columns.high + before < PITCH && rows.high - bottom < room))
        return {map, {}, 0, 0, FROM_IMAGE, axis};
    return {map,
            first,
            4 * (before - bottom * PITCH),
            (short)((int)floorf(rows.high) - bottom + 1),
            (signed char)run,
            axis};
}
