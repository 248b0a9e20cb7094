/* Where the footprints that meet a brick lie on each view, and which loop reads them. */
#pragma once

#include "backend/cuda/backproject/staged_tiles.cuh"
#include "backend/cuda/project/upright_adjoint_boxes.cuh"
#include "backend/cuda/project/upright_adjoint_sweep.cuh"

/* How a view is read. A positive number is the length of a run of boxes. */
enum : signed char { TALL = 0, FROM_IMAGE = -1, MISSED = -2 };

struct PlacedView {
    LocalMap map; /* as map_along_planes gives it */
    int2 first;   /* the tile's first pixel */
    int middle;   /* the bytes from there to the map's origin */
    short rows;
    signed char reading;
    bool axis;
};

template <int PITCH, int DEPTH>
__device__ inline PlacedView place_view(const Images &images, LocalMap map, bool axis, int3 size, int room)
{
    const Bounds bounds(map, axis, size);
    if (bounds.miss(map.origin, images.columns, images.rows)) return {map, {}, 0, 0, MISSED, axis};
    auto [columns, rows, steps, regular] = bounds;
    int run = DEPTH;
    while (run > 0 && !runs_fit(run, steps.low, steps.high)) run /= 2;
    if (run > 0) rows.widen(1.5F + 0.5F * run * (1 - steps.low)); /* what a run reads beyond its boxes */
    /* The limits only keep the numbers small: a footprint that meets one fits no tile. */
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
