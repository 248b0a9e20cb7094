/* One pass from raw frames to filtered views. For each row of each view:
 *
 *   1. Intensities become line integrals: -log((value - dark) / (flat - dark)).
 *   2. Bad pixels take the mean of the nearest good one on each side, within TL_REPAIR_REACH.
 *   3. Each pixel is multiplied by its ray's weight.
 *   4. The row's ends are continued over `taper` pixels, and the row is convolved, on a circle of `length`.
 *
 * The first and the last row of each filtered view may then be repeated beyond it. */
#pragma once

#include "core/numbers.h"
#include "core/status.h"
#include <tomolith/array.h>
#include <tomolith/context.h>

#include <math.h>

enum { TL_REPAIR_REACH = 32 };

/* A line integral past this is damage, and would overflow a float on its way through the filter. */
#define TL_LARGEST_INTEGRAL 1e20F

/* For a pixel at or below its dark, with no good neighbour: one count in 65,536. Other such pixels get 0. */
#define TL_STARVED_INTEGRAL 11.090355F

/* A pixel's ray is ray + column * column_step + row * row_step. Its weight is the ray's direction cosine
 * with `inward`, which carries the view's scale, times its share from the redundancy table. That is read,
 * linearly and clamped, at (column + shear * r) / (1 + keystone * r), where r is row - middle_row. */
typedef struct tl_view_weights {
    float ray[3], column_step[3], row_step[3], inward[3];
    float middle_row, shear, keystone;
} tl_view_weights;

/* `shares` are the view's, or NULL. Counting from the pixel's own column keeps the fraction exact on a wide
 * detector. */
TL_INLINE float tl_share_at(const tl_view_weights *view, const float *shares, int64_t columns, int column,
                            int row)
{
    if (!shares) return 1;
    if (view->shear == 0 && view->keystone == 0) return shares[column];
    const float from_middle = (float)row - view->middle_row,
                shift = (view->shear - view->keystone * (float)column) * from_middle /
                        (1 + view->keystone * from_middle),
                whole = floorf(shift);
    const int64_t left = column + (int64_t)whole;
    const float first = shares[tl_clamp(left, 0, columns - 1)],
                second = shares[tl_clamp(left + 1, 0, columns - 1)];
    return first + (shift - whole) * (second - first);
}

typedef struct tl_filtering {
    int64_t rows, columns;
    int64_t batch;          /* the most views in one run */
    int64_t lead, width;    /* a filtered row has `width` columns, and the frame's first is at `lead` */
    int64_t length;         /* a power of two, at least 64 and twice the width */
    int64_t taper;          /* at most half the columns; see tl_taper_gain */
    int64_t slope_columns;  /* at most a quarter of the columns; see tl_fit_ending. 0: the ends only fade */
    int64_t repeats[2];     /* of the first row before it, and of the last after it */
    const double *response; /* on the host: the filter's gain at frequencies 0 to length / 2 */
    bool intensities;
    const float *flat, *dark; /* [rows][columns] in device memory, for as long as the filter lives; or NULL */
    float air;                /* the flat, where that is NULL */
} tl_filtering;

typedef struct tl_filter_batch {
    tl_array frames;                /* in device memory, of any type and strides */
    const tl_view_weights *weights; /* on the host, one for each frame */
    const float *redundancy;        /* on the host, [frames][columns]; NULL: all ones */
    float *filtered;                /* in device memory, [frames][rows and repeats][pitch] */
    int64_t pitch;
} tl_filter_batch;

typedef struct tl_filter_table {
    /* Adds `scale` times each frame to `sum`, [rows][columns], or without `add` starts it anew. */
    tl_status (*sum_frames)(tl_context *context, const tl_array *frames, float scale, float *sum, bool add,
                            tl_error *error);
    /* Takes all the memory that runs will need. */
    tl_status (*create)(tl_context *context, const tl_filtering *problem, void **state, tl_error *error);
    /* The host's arrays are free again on return. */
    tl_status (*run)(void *state, const tl_filter_batch *batch, tl_error *error);
    /* Bad pixels in all the runs so far. It waits for them. */
    tl_status (*count_repaired)(void *state, int64_t *repaired, tl_error *error);
    void (*destroy)(void *state); /* takes NULL */
} tl_filter_table;

TL_INLINE int64_t tl_filtered_rows(const tl_filtering *problem)
{
    return problem->repeats[0] + problem->rows + problem->repeats[1];
}

/* The square of a uniform cylinder's line integrals is a parabola. So a row's end is continued by the root of
 * 1 - slope * distance - curvature * distance^2, or by tl_taper_gain where that is less. */
typedef struct tl_ending {
    float slope, curvature;
} tl_ending;

/* The parabola passes through the mean squares of the unweighted integrals in three windows of
 * `slope_columns`: the first two from the end, and one in the middle. This gives where they start. */
TL_INLINE int64_t tl_ending_window(const tl_filtering *problem, int window)
{
    return window < 2 ? window * problem->slope_columns : (problem->columns - problem->slope_columns) / 2;
}

/* `sums` are of the squares in those windows. A row that rises outwards is not followed. */
TL_INLINE tl_ending tl_fit_ending(const tl_filtering *problem, float end, const float sums[3])
{
    const float width = (float)problem->slope_columns, middle = (float)tl_ending_window(problem, 2),
                scale = 1 / (width * end * end);
    const float near = (sums[1] - sums[0]) / width, far = (sums[2] - sums[0]) / middle,
                curvature = fmaxf((near - far) / (middle - width), 0);
    const tl_ending ending = {fminf(fmaxf((near + curvature * (2 * width - 1)) * scale, 0), 1),
                              fminf(fmaxf(curvature * scale, 0), 1)};
    return ending;
}

/* The most that is left of a row's end value at `distance` pixels beyond it, from 1 to `taper`. */
TL_INLINE double tl_taper_gain(int64_t distance, int64_t taper)
{
    return cos(TL_PI / 2 * (double)distance / (double)(taper + 1));
}
