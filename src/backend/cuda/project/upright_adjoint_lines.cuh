/* Adds one view to a thread's voxels: a short line along one of the view's planes, in each of a few slices.
 * Each detector column is resampled along z once, and then shared out among the line's voxels. */
#pragma once

#include "backend/cuda/project/upright_adjoint_tiles.cuh"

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
        const float weight = boxes.step * sweep.per_width(boxes.step);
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
        const float weight = sweep.per_width(boxes.step);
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
