/* How filtered back projection lays out a scan that turns in one plane: the detector that it filters, and the
 * rows of it that a grid reads. */
#pragma once

#include "backend/rebinning.h"
#include "geometry/helix.h"
#include "geometry/orbit_frame.h"
#include "ops/correct/frames.h"
#include "ops/project/backprojector.h"

typedef struct tl_circle {
    const tl_scan *scan;
    tl_orbit orbit;
    const tl_scan *filtered; /* in the orbit's frame: the scan, or else `upright` */
    const tl_scan *seen;     /* the same, in the grid's frame */
    tl_scan *upright, *placed;
    tl_warp *warps; /* from `upright` to the scan */
    bool same_warps;

    tl_backprojector backprojector; /* its rows are those below, with their repeats */
    tl_span rows;                   /* of `filtered` */
    int64_t repeats[2];             /* as in tl_filtering */
    tl_span scan_rows;              /* that `rows` are made from */
} tl_circle;

/* `context` may be NULL, and takes no memory yet. A grid that is one slice of a thicker one is `sliced`. Free
 * the circle even if this fails. */
tl_status tl_circle_init(tl_circle *self, tl_context *context, const tl_scan *scan, const tl_grid *grid,
                         bool sliced, tl_error *error);
void tl_circle_free(tl_circle *self);

/* Widens the rows to the whole detector. */
void tl_circle_take_all_rows(tl_circle *self);

/* The views at a time, where each pixel is made from `area` real ones. */
int64_t tl_circle_batch(const tl_circle *self, double area);

/* Describes the warp of an upright circle, without its arrays. `stage` keeps its table on the device. */
tl_status tl_stage_warping(const tl_circle *self, tl_staging *stage, tl_warping *warping, tl_error *error);

static inline tl_warping tl_warping_of_views(tl_warping all, int64_t first, int64_t count)
{
    all.pixels.count = count;
    all.warps += all.same ? 0 : first;
    return all;
}
