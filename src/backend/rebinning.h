/* Moves views onto other rays than were measured, and back projects the parallel fans of a helix.
 * Every pointer is to device memory. */
#pragma once

#include "backend/backend.h"
#include "backend/correcting.h"
#include "geometry/landing.h"

/* Where a rebinned pixel lies in a frame: at (column + right, row + down), which is within it. */
typedef struct tl_place {
    int32_t column, row;
    float right, down; /* from 0 to 1 */
    float gain;
} tl_place;

/* A time between two frames. The second is not read if `later` is 0. */
typedef struct tl_moment {
    int32_t frame;
    float later;
} tl_moment;

/* Where a rebinned column lies in one frame, as polynomials in the rows from its middle. Lowest term first.
 */
typedef struct tl_track {
    float column[3], row[3];
} tl_track;

/* Each pixel is its gain times the frames' value at its place and moment. That is linear in time, and
 * Catmull and Rom's cubic along rows and columns, with the frame's edge repeated beyond it. */
typedef struct tl_rebinning {
    const float *frames; /* [frame][frame_rows][frame_columns] */
    int64_t frame_rows, frame_columns;
    const tl_place *places;   /* [rows][columns] */
    const tl_moment *moments; /* [count][columns]; NULL: each view is of the frame with its own index */
    float *views;             /* [count][rows][columns] */
    int64_t count, rows, columns;
    /* [frame][columns], with moments, for frames that differ: they replace the places, but not their gains.
     */
    const tl_track *tracks;
} tl_rebinning;

TL_INLINE tl_place tl_place_on_track(const tl_rebinning *job, const tl_track *track, int64_t row, float gain)
{
    const float up = (float)row - 0.5F * (float)(job->rows - 1), *c = track->column, *r = track->row;
    const float x = fminf(fmaxf(c[0] + up * (c[1] + up * c[2]), 0), (float)(job->frame_columns - 1)),
                y = fminf(fmaxf(r[0] + up * (r[1] + up * r[2]), 0), (float)(job->frame_rows - 1));
    const tl_place place = {(int32_t)x, (int32_t)y, x - (float)(int32_t)x, y - (float)(int32_t)y, gain};
    return place;
}

/* Rebinning whose places follow from each view's geometry, with no gain. */
typedef struct tl_warping {
    tl_rebinning pixels; /* without places, moments or tracks */
    const tl_warp *warps;
    bool same;                          /* the first warp serves every view */
    int64_t first_row, first_frame_row; /* of the views and the frames, as the warps count them */
} tl_warping;

TL_INLINE tl_place tl_warped_place(const tl_warping *job, int64_t view, int64_t row, int64_t column)
{
    const tl_pixel at =
        tl_warped(job->warps + (job->same ? 0 : view), (double)column, (double)(job->first_row + row));
    const double x = fmin(fmax(at.column, 0.), (double)(job->pixels.frame_columns - 1)),
                 y = fmin(fmax(at.row - (double)job->first_frame_row, 0.),
                          (double)(job->pixels.frame_rows - 1));
    const tl_place place = {(int32_t)x, (int32_t)y, (float)(x - (int32_t)x), (float)(y - (int32_t)y), 1};
    return place;
}

typedef struct tl_entry {
    int32_t input;
    float weight;
} tl_entry;

/* A matrix. Output i takes the entries from starts[i] to before starts[i + 1]. */
typedef struct tl_sparse {
    int64_t outputs, inputs;
    const int32_t *starts;
    const tl_entry *entries;
} tl_sparse;

/* Applies one matrix to each frame's rows, and another to its columns. Both arrays are contiguous. */
typedef struct tl_combining {
    const float *from;
    float *to;
    int64_t frames;
    tl_sparse rows, columns;
    bool add;
} tl_combining;

/* Combines the line integrals of frames, as the corrections' `integrals` gives them, without storing those.
 * Each output has entries. Their inputs rise, and neither the first nor the last falls from one output to the
 * next. */
typedef struct tl_reducing {
    tl_array frames;  /* of any type and strides */
    tl_levels levels; /* without blends */
    tl_sparse rows, columns;
    float *to;
    int64_t *repaired; /* is added to, unless NULL */
} tl_reducing;

/* The weights of the samples at -1, 0, 1 and 2. */
TL_INLINE void tl_catmull_rom(float t, float weights[4])
{
    float s = 1 - t;
    weights[0] = -0.5F * t * s * s;
    weights[1] = s * (1 + t * (1 - 1.5F * t));
    weights[2] = t * (1 + s * (1 - 1.5F * s));
    weights[3] = -0.5F * s * t * t;
}

enum {
    TL_HELIX_ANGLES = 128, /* the most in one back projection */
    TL_HELIX_SLICES = 64,  /* likewise */
    TL_HELIX_SLACK = 32    /* floats after the last view, which a kernel may load but not use */
};

/* Weights are divided by their sum, or by this if the sum is smaller, so that a voxel fades as it leaves the
 * last view. A row has more than this from a hundredth of the detector's height inwards. */
#define TL_HELIX_LEAST_WEIGHT 1e-3F

/* Vertical fans, side by side. */
typedef struct tl_helix_view {
    float height;     /* of the source of the fan through the axis, above slice 0 */
    float end_weight; /* multiplies its weight; 0 if there is no such view */
    float side;       /* 1 if it looks along its angle, and -1 if against it */
    int32_t slot;     /* in `filtered` */
} tl_helix_view;

/* A voxel lies p from the axis along (cos a, sin a) and t along (-sin a, cos a), both times a view's side.
 * Its fan has the angle g = asin(curvature * p), and it lands at
 *
 *   column = axis_column + p / pixel[0]
 *   row = level_row + (z - height - lift * g) / (pixel[1] * (cos g + curvature * t) * (flat ? cos g : 1))
 *
 * For each angle, it adds the weighted mean of the views' bilinear values there. Beyond a view, columns are
 * zero and rows repeat the edge. */
typedef struct tl_helix_backprojection {
    const float *filtered; /* [slot][rows][pitch], and then arranged */
    int64_t slots, rows, columns, pitch;
    double axis_column, level_row, pixel[2];
    double curvature; /* 1 over the source's distance from the axis; 0 for a parallel beam */
    double lift;      /* of the source, for each radian */
    bool flat;
    float taper; /* a row's weight rises as 3t^2 - 2t^3 over this share of the height, from each edge */

    const tl_helix_view *views; /* [angles][rotations] */
    int64_t angles, rotations;
    double first_radians, step_radians;

    float *volume; /* contiguous */
    int64_t size[3];
    double corner[2], voxel[3]; /* `corner` is the x and y of voxel 0 */
    bool add;
    int64_t skipped; /* slices at the start that `size` counts, but that `volume` does not hold */
    /* If the grid is not along the axis, this takes a voxel's index to its x, y and z, in place of `corner`
     * and `voxel`. */
    bool oblique;
    tl_affine placement;
} tl_helix_backprojection;

typedef struct tl_rebin_table {
    tl_status (*rebin)(tl_context *context, const tl_rebinning *job, tl_error *error);
    tl_status (*warp)(tl_context *context, const tl_warping *job, tl_error *error);
    tl_status (*combine)(tl_context *context, const tl_combining *job, tl_error *error);
    /* May be NULL, where the two steps stay in a cache. */
    tl_status (*reduce)(tl_context *context, const tl_reducing *job, tl_error *error);
    /* Turns `count` of the job's views into the layout that its kernel reads, in place. May be NULL. */
    tl_status (*arrange)(tl_context *context, const tl_helix_backprojection *job, float *views, int64_t count,
                         tl_error *error);
    tl_status (*backproject)(tl_context *context, const tl_helix_backprojection *job, tl_error *error);
} tl_rebin_table;
