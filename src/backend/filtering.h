/* One pass from raw frames to filtered views. For each row of each view:
 *
 *   1. Intensities become line integrals: -log((value - dark) / (flat - dark)).
 *   2. Bad pixels take the mean of the nearest good one on each side, within TL_REPAIR_REACH.
 *   3. Each pixel is multiplied by its ray's weight.
 *   4. The row's ends fade out over `taper` pixels, and the row is convolved, on a circle of `length`. */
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

typedef struct tl_filtering {
    int64_t rows, columns;
    int64_t batch;          /* the most views in one run */
    int64_t lead, width;    /* a filtered row has `width` columns, and the frame's first is at `lead` */
    int64_t length;         /* a power of two, at least 64 and twice the width */
    int64_t taper;          /* at most half the columns; see tl_taper_gain */
    const double *response; /* on the host: the filter's gain at frequencies 0 to length / 2 */
    bool intensities;
    const float *flat, *dark; /* [rows][columns] in device memory, for as long as the filter lives; or NULL */
    float air;                /* the flat, where that is NULL */
} tl_filtering;

typedef struct tl_filter_batch {
    tl_array frames;                /* in device memory, of any type and strides */
    const tl_view_weights *weights; /* on the host, one for each frame */
    const float *redundancy;        /* on the host, [frames][columns]; NULL: all ones */
    float *filtered;                /* in device memory, [frames][rows][pitch] */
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

/* What is left of a row's end value at `distance` pixels beyond it, from 1 to `taper`. */
TL_INLINE double tl_taper_gain(int64_t distance, int64_t taper)
{
    return cos(TL_PI / 2 * (double)distance / (double)(taper + 1));
}
