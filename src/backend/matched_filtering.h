/* The linear steps around a matched back projector that make it a filtered one, and their transposes. For
 * each row of each view:
 *
 *   1. Each pixel is multiplied by its ray's weight.
 *   2. The row's ends fade out, and it is convolved, as in filtering.h.
 *   3. For each term, each filtered pixel is multiplied by that term's gain.
 *
 * The terms are back projected apart. Where there are several, tl_mix_voxel adds them up. */
#pragma once

#include "backend/backend.h"

enum { TL_FAN_TERMS = 3 };

/* Each gain is linear in a pixel's ray, or in the direction of that. */
typedef struct tl_view_gains {
    tl_view_weights weights;
    float area[3]; /* a pixel's, as a vector; or zeros, for a gain of 1 */
    float terms[TL_FAN_TERMS][2];
} tl_view_gains;

typedef struct tl_matched_filtering {
    int64_t views, rows, columns;
    int64_t lead, width, length, taper; /* as in tl_filtering */
    int64_t terms;                      /* 1 or TL_FAN_TERMS */
    /* These are on the host, for as long as the filter lives. */
    const double *response;
    const tl_view_gains *gains;
    const float *shares; /* [views][columns]; NULL: all ones */
} tl_matched_filtering;

/* Both arrays are in device memory. */
typedef struct tl_matched_pass {
    float *pixels;        /* [items][count][rows][columns], with `item_stride` */
    float *filtered;      /* [items][terms][count][rows][width] */
    const int64_t *views; /* on the host */
    int64_t count;        /* up to TL_MAX_BATCH */
    int64_t items, item_stride;
    bool transposed; /* from `filtered` to `pixels` */
    bool add;        /* to the pixels */
} tl_matched_pass;

typedef struct tl_term_mixing {
    float *slices; /* [items][y][x], with `item_stride` */
    float *terms;  /* [items][TL_FAN_TERMS][y][x] */
    int64_t items, item_stride, size[2];
    double first[2], step[2]; /* of the voxels, in radii of the source's orbit */
    bool transposed;          /* from `slices` to `terms` */
    bool add;                 /* to the slices */
} tl_term_mixing;

typedef struct tl_matched_filter_table {
    /* What it leaves in `state` is destroyed even if it fails. */
    tl_status (*create)(tl_context *context, const tl_matched_filtering *problem, void **state,
                        tl_error *error);
    /* These two allocate nothing, and do not wait for a GPU. */
    tl_status (*run)(void *state, const tl_matched_pass *pass, tl_error *error);
    tl_status (*mix)(tl_context *context, const tl_term_mixing *job, tl_error *error);
    void (*destroy)(void *state); /* takes NULL */
} tl_matched_filter_table;

typedef struct tl_pixel_gains {
    float before;              /* without its share */
    float after[TL_FAN_TERMS]; /* only the first, if there is one term */
} tl_pixel_gains;

/* `column` counts in the frame, and may lie beyond it. */
TL_INLINE tl_pixel_gains tl_gains_at(const tl_view_gains *view, int64_t terms, int column, int row)
{
    const tl_view_weights *weights = &view->weights;
    float ray[3], inward = 0, section = 0, squared = 0;
    for (int axis = 0; axis < 3; axis++) {
        ray[axis] = weights->ray[axis] + (float)row * weights->row_step[axis] +
                    (float)column * weights->column_step[axis];
        inward += ray[axis] * weights->inward[axis];
        section += ray[axis] * view->area[axis];
        squared += ray[axis] * ray[axis];
    }
    const float per_length = 1 / sqrtf(squared);
    const bool has_area = view->area[0] != 0 || view->area[1] != 0 || view->area[2] != 0;
    tl_pixel_gains gains = {inward * per_length, {0}};
    for (int term = 0; term < TL_FAN_TERMS; term++)
        gains.after[term] = (has_area ? fabsf(section) * per_length : 1) *
                            (terms == 1 ? 1 : ray[0] * view->terms[term][0] + ray[1] * view->terms[term][1]);
    return gains;
}

TL_INLINE void tl_mix_voxel(const tl_term_mixing *job, int64_t item, int64_t i, int64_t j)
{
    const double x = job->first[0] + (double)i * job->step[0], y = job->first[1] + (double)j * job->step[1];
    const double per_chords = 1 / (1 - x * x - y * y);
    const double weights[TL_FAN_TERMS] = {per_chords, x * per_chords, y * per_chords};
    const int64_t voxels = job->size[0] * job->size[1], voxel = j * job->size[0] + i;
    float *whole = job->slices + item * job->item_stride + voxel;
    float *terms = job->terms + item * TL_FAN_TERMS * voxels + voxel;
    if (job->transposed) {
        for (int term = 0; term < TL_FAN_TERMS; term++)
            terms[term * voxels] = (float)(weights[term] * *whole);
        return;
    }
    double sum = job->add ? *whole : 0;
    for (int term = 0; term < TL_FAN_TERMS; term++) sum += weights[term] * terms[term * voxels];
    *whole = (float)sum;
}
