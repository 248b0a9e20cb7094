/* The adjoints of the steps of filtered back projection that interpolate. They serve its derivative.
 * `splat` and `unwarp` add to what their output holds. On a GPU the sums are atomic, so their last bits can
 * differ between runs. */
#pragma once

#include "backend/rebinning.h"

/* The adjoint of backprojection.h. Every pointer is to device memory. */
typedef struct tl_splatting {
    const float *volume; /* contiguous */
    int64_t size[3];
    const tl_view_map *maps; /* [count] */
    float *views;            /* [count][rows][columns] */
    int64_t count, rows, columns;
} tl_splatting;

TL_INLINE void tl_accumulate(float *sum, float value)
{
#ifdef __CUDA_ARCH__
    atomicAdd(sum, value);
#else
    *sum += value;
#endif
}

TL_INLINE void tl_splat_voxel(const tl_splatting *job, int64_t view, int64_t x, int64_t y, int64_t z)
{
    const tl_view_map *map = &job->maps[view];
    const double nearness = 1 / tl_linear_form(map->depth, (double)x, (double)y, (double)z),
                 column = tl_linear_form(map->column, (double)x, (double)y, (double)z) * nearness,
                 row = tl_linear_form(map->row, (double)x, (double)y, (double)z) * nearness;
    if (!(column > -1 && column < (double)job->columns && row > -1 && row < (double)job->rows)) return;
    const int64_t left = (int64_t)(column + 1) - 1, top = (int64_t)(row + 1) - 1;
    const float right = (float)(column - (double)left), down = (float)(row - (double)top),
                value = (float)(nearness * nearness) * job->volume[(z * job->size[1] + y) * job->size[0] + x];
    for (int64_t r = tl_max(top, 0); r < tl_min(top + 2, job->rows); r++)
        for (int64_t c = tl_max(left, 0); c < tl_min(left + 2, job->columns); c++)
            tl_accumulate(job->views + (view * job->rows + r) * job->columns + c,
                          value * (r == top ? 1 - down : down) * (c == left ? 1 - right : right));
}

/* From the job's views to its frames, which `frames` points to as well. */
TL_INLINE void tl_unwarp_pixel(const tl_warping *job, float *frames, int64_t view, int64_t row,
                               int64_t column)
{
    const tl_rebinning *shape = &job->pixels;
    const tl_place place = tl_warped_place(job, view, row, column);
    const float value = shape->views[(view * shape->rows + row) * shape->columns + column];
    float across[4], down[4];
    tl_catmull_rom(place.right, across);
    tl_catmull_rom(place.down, down);
    for (int i = 0; i < 4; i++) {
        float *line =
            frames + (view * shape->frame_rows + tl_clamp(place.row - 1 + i, 0, shape->frame_rows - 1)) *
                         shape->frame_columns;
        for (int j = 0; j < 4; j++)
            tl_accumulate(line + tl_clamp(place.column - 1 + j, 0, shape->frame_columns - 1),
                          value * down[i] * across[j]);
    }
}

/* Swaps the rows of frames with their columns, which is its own adjoint. `rows` and `columns` are the
 * result's. */
typedef struct tl_swapping {
    const float *from;
    float *to;
    int64_t frames, rows, columns;
    bool add;
} tl_swapping;

TL_INLINE void tl_swap_pixel(const tl_swapping *job, int64_t line, int64_t column)
{
    float *to = job->to + line * job->columns + column;
    *to = (job->add ? *to : 0) +
          job->from[(line / job->rows * job->columns + column) * job->rows + line % job->rows];
}

typedef struct tl_adjoint_table {
    tl_status (*swap)(tl_context *context, const tl_swapping *job, tl_error *error);
    tl_status (*clear)(tl_context *context, float *values, int64_t count, tl_error *error);
    tl_status (*splat)(tl_context *context, const tl_splatting *job, tl_error *error);
    tl_status (*unwarp)(tl_context *context, const tl_warping *job, float *frames, tl_error *error);
} tl_adjoint_table;
