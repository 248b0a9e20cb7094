/* Copies the box of the image that a tile covers. The copy settles the type, the strides and the boundary. */
#pragma once

#include "backend/cpu/sample/runs.h"

enum { FRACTION_BITS = 22, LONGEST_BOX = 500 };

typedef struct image_box {
    int64_t first[3], count[3];
    double origin[3]; /* a position's first tap in the box is the whole part of its distance from here */
    bool all_read;    /* no position takes the fill for being outside, or not finite */
} image_box;

typedef struct bounds {
    double low[3], high[3];
} bounds;

KERNEL_INLINE void row_start(tl_tile tile, int64_t row, int64_t first[3])
{
    first[0] = tile.first[0];
    first[1] = tile.first[1] + row % tile.count[1];
    first[2] = tile.first[2] + row / tile.count[1];
}

KERNEL_INLINE double affine_position(const double row[4], const int64_t at[3])
{
    return row[0] * (double)at[0] + row[1] * (double)at[1] + row[2] * (double)at[2] + row[3];
}

static bounds affine_bounds(const tl_affine *matrix, tl_tile tile)
{
    bounds reach;
    for (int axis = 0; axis < 3; axis++) {
        reach.low[axis] = reach.high[axis] = affine_position(matrix->rows[axis], tile.first);
        for (int j = 0; j < 3; j++) {
            double span = matrix->rows[axis][j] * (double)(tile.count[j] - 1);
            *(span < 0 ? &reach.low[axis] : &reach.high[axis]) += span;
        }
    }
    return reach;
}

/* Keeps every row's positions in `runs`. Those that read nothing do not count. */
static bounds displaced_bounds(const tl_reading *reading, tl_tile tile, tl_run *runs)
{
    int64_t rows = tile.count[1] * tile.count[2], first[3];
    int count = (int)tile.count[0];
    for (int64_t row = 0; row < rows; row++) {
        row_start(tile, row, first);
        locate_run(&reading->sampler->problem, reading->positions, first, count, &runs[row]);
    }
    bounds reach = {{INFINITY, INFINITY, INFINITY}, {-INFINITY, -INFINITY, -INFINITY}};
    for (int axis = 0; axis < 3; axis++) {
        VECTOR_ALIGNED double low[TL_RUN], high[TL_RUN];
        for (int i = 0; i < TL_RUN; i++) low[i] = -(high[i] = -INFINITY);
        for (int64_t row = 0; row < rows; row++)
            for (int i = 0; i < count; i++) {
                double position = runs[row].position[axis][i];
                low[i] = (runs[row].reads[i] & (position < low[i])) ? position : low[i];
                high[i] = (runs[row].reads[i] & (position > high[i])) ? position : high[i];
            }
        for (int i = 0; i < count; i++) {
            if (low[i] < reach.low[axis]) reach.low[axis] = low[i];
            if (high[i] > reach.high[axis]) reach.high[axis] = high[i];
        }
    }
    return reach;
}

static bool is_all_fill(const tl_sampling *problem, const bounds *reach)
{
    if (reach->low[0] > reach->high[0]) return true;
    if (!problem->boxed && problem->boundary != TL_BOUNDARY_CONSTANT) return false;
    for (int axis = 0; axis < problem->dimensions; axis++)
        if (reach->high[axis] < -2 || reach->low[axis] > (double)problem->size[axis] + 1) return true;
    return false;
}

/* False if it is too far away, or too long, for fixed point. */
static bool find_box(const tl_sampling *problem, const bounds *reach, image_box *box)
{
    const double slack = 0x1p-16;                                        /* more than fixed point rounds by */
    int taps = problem->interpolation == TL_INTERPOLATION_CUBIC ? 4 : 2; /* the nearest is one of two */
    *box = (image_box){.count = {1, 1, 1}, .all_read = true};
    for (int axis = 0; axis < problem->dimensions; axis++) {
        double low = floor(reach->low[axis] - slack), high = floor(reach->high[axis] + slack);
        if (!(fabs(low) < 0x1p30 && high - low < LONGEST_BOX)) return false;
        box->origin[axis] = low;
        box->first[axis] = (int64_t)low - (taps == 4);
        box->count[axis] = (int64_t)(high - low) + taps;
        if (problem->boxed && (low < 0 || high > (double)problem->size[axis] - 2)) box->all_read = false;
    }
    return true;
}

KERNEL_APART void stage_box(const tl_host_sampler *sampler, int64_t channel, const image_box *box, float *to)
{
    const tl_sampling *problem = &sampler->problem;
    const tl_field image = sampler->image;
    const int64_t width = box->count[0], size = (int64_t)tl_type_size(image.type);
    const float fill = (float)problem->fill;
    const int64_t left = tl_clamp(box->first[0], 0, image.size[0] - 1);
    const int64_t within = tl_min(width, image.size[0] - left);
    for (int64_t z = 0; z < box->count[2]; z++) {
        int64_t plane = tl_fold(box->first[2] + z, image.size[2], problem->boundary);
        for (int64_t y = 0; y < box->count[1]; y++, to += width) {
            int64_t row = tl_fold(box->first[1] + y, image.size[1], problem->boundary);
            if ((plane | row) < 0) {
                fill_line(to, width, fill);
                continue;
            }
            int64_t offset = tl_field_offset(&image, channel, 0, row, plane);
            if (plane + 1 < image.size[2])
                prefetch_elements(&image, size, offset + image.step[2] + left, within);
            load_endless(&image, offset, box->first[0], width, problem->boundary, fill, to);
        }
    }
    store(to, splat(0)); /* a linear read loads two floats past its taps */
}
