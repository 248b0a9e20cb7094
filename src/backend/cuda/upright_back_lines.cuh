/* Adds one view to a thread's voxels: a short line along one of the view's planes, in each of a few slices.
 * Each detector column is resampled along z once, and then shared out among the line's voxels. */
#pragma once

#include "backend/cuda/upright_back_tiles.cuh"

constexpr int LINE = 4;

/* A thread's line of voxels: the low corner of its first, and how many lie within the volume. */
struct Line {
    float start, plane, bottom, length;
};

/* Takes a line's detector columns in turn. Its boxes move and grow evenly from one column to the next. */
struct Sweep {
    float first, last; /* columns */
    float origin;      /* the column whose middle meets the line's start */
    Boxes at_origin, change;
    float reach, scale; /* a ray `d` columns past the line's start is d * reach / step voxels along it */
    float covered[LINE] = {}; /* of each voxel, up to the last edge */

    __device__ Sweep(const LocalMap &map, Line line)
    {
        float distance = at_foot(map.depth, line.start, line.plane), inverse = reciprocal(distance);
        float column = at_foot(map.column, line.start, line.plane), start = column * inverse;
        float end =
            fmaf(line.length, map.column.x, column) * reciprocal(fmaf(line.length, map.depth.x, distance));
        first = floorf(fminf(start, end)), last = floorf(fmaxf(start, end)), origin = start - 0.5F;
        at_origin = {fmaf(line.bottom, map.row.z, at_foot(map.row, line.start, line.plane)) * inverse,
                     map.row.z * inverse};
        float spread = fmaf(-start, map.depth.x, map.column.x), per_spread = reciprocal(spread);
        change = {fmaf(-at_origin.edge, map.depth.x, map.row.x) * per_spread,
                  -at_origin.step * map.depth.x * per_spread};
        reach = map.row.z * per_spread, scale = reciprocal(reach * at_origin.step);
    }

    __device__ Boxes boxes_at(float column) const
    {
        float past = column - origin;
        return {fmaf(past, change.edge, at_origin.edge), fmaf(past, change.step, at_origin.step)};
    }

    /* Gives the lengths of the voxels that lie between the last edge and the column's edge on this `side`. */
    __device__ void advance(float column, float side, float (&overlaps)[LINE])
    {
        float past = column - origin + side, per_step = reciprocal(fmaf(past, change.step, at_origin.step));
#pragma unroll
        for (int i = 0; i < LINE; i++) {
            float part = __saturatef(fmaf(past * reach, per_step, -i));
            overlaps[i] = part - covered[i], covered[i] = part;
        }
    }

    /* A box's height over the column's width, with the overlaps' sign. */
    __device__ float weight(float step) const
    {
        return step * scale * fmaf(step, step, -0.25F * change.step * change.step);
    }
};

/* The warp steps together. A lane that is done takes its last column again, with no overlap. */
template <int PITCH, int DEPTH, class Average>
__device__ inline void add_columns(float (&sum)[LINE][DEPTH], Sweep sweep, Tile<PITCH> tile, Average average)
{
    float overlaps[LINE], means[DEPTH], column = sweep.first - 1;
    sweep.advance(sweep.first, -0.5F, overlaps);
#pragma unroll 1
    do {
        column = fminf(column + 1, sweep.last);
        const Boxes boxes = sweep.boxes_at(column);
        average(means, tile.column_at(column + SIGNED_BIAS), boxes);
        sweep.advance(column, 0.5F, overlaps);
        const float weight = sweep.weight(boxes.step);
#pragma unroll
        for (int i = 0; i < LINE; i++) {
            if (!__any_sync(~0U, overlaps[i] != 0)) continue;
#pragma unroll
            for (int k = 0; k < DEPTH; k++) sum[i][k] = fmaf(overlaps[i] * weight, means[k], sum[i][k]);
        }
    } while (__any_sync(~0U, column < sweep.last));
}

template <int PITCH, int RUN, int DEPTH>
__device__ inline void add_staged(float (&sum)[LINE][DEPTH], const Sweep &sweep, Tile<PITCH> tile, int run)
{
    if constexpr (RUN == TALL)
        add_columns(sum, sweep, tile, [](float(&means)[DEPTH], unsigned column, Boxes boxes) {
            average_tall_boxes<PITCH>(means, column, boxes);
        });
    else if (run == RUN)
        add_columns(sum, sweep, tile, [](float(&means)[DEPTH], unsigned column, Boxes boxes) {
            average_runs<PITCH, RUN>(means, column, boxes);
        });
    else
        add_staged<PITCH, RUN / 2>(sum, sweep, tile, run);
}

/* Where no tile serves. Only columns on the detector are sure to cross the planes. */
template <int DEPTH>
__device__ inline void add_from_image(float (&sum)[LINE][DEPTH], Sweep sweep, const Images &images, int view,
                                      int2 origin)
{
    const float first = fmaxf(sweep.first, -origin.x),
                last = fminf(sweep.last, images.columns - 1 - origin.x);
    float overlaps[LINE];
    sweep.advance(first, -0.5F, overlaps);
#pragma unroll 1
    for (int index = (int)first; index <= (int)last; index++) {
        const float column = index;
        const Boxes boxes = sweep.boxes_at(column);
        const float weight = sweep.weight(boxes.step) * reciprocal(boxes.step);
        sweep.advance(column, 0.5F, overlaps);
#pragma unroll
        for (int k = 0; k < DEPTH; k++) {
            float low = fmaf(k, boxes.step, boxes.edge);
            float total = integrate_box(images.data + view * images.stride, images.pitch,
                                        make_int2(images.columns, images.rows), origin,
                                        make_float2(column, low), make_float2(column + 1, low + boxes.step));
#pragma unroll
            for (int i = 0; i < LINE; i++) sum[i][k] = fmaf(overlaps[i], total * weight, sum[i][k]);
        }
    }
}
