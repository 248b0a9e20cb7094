/* The line integrals on the host, smoothed and thinned to several sizes. */
#pragma once

#include "core/progress.h"
#include "estimate/centre/source.h"
#include "geometry/binning.h"
#include <tomolith/prepare.h>

/* A detector with fewer rows counts as one row in the source's plane. */
enum { TL_FEWEST_SPATIAL_ROWS = 8, TL_MOST_PYRAMID_LEVELS = 16 };

typedef struct tl_recording {
    const tl_scan *scan;
    tl_frame_source projections, flats, darks;
    tl_values values; /* these two are settled */
    double air;
    tl_corrections corrections; /* only those that take each view alone, and no bins */
} tl_recording;

typedef struct tl_frame_level {
    tl_pixel_layout layouts[2]; /* of the columns and the rows, on the recorded detector */
    tl_array integrals;
} tl_frame_level;

/* The rough level only brings views within reach of each other. The coarse one shows every kind of change. */
enum { TL_ROUGH_LEVEL, TL_COARSE_LEVEL };

/* From the rough level to the finest. */
typedef struct tl_frame_pyramid {
    tl_frame_level levels[TL_MOST_PYRAMID_LEVELS];
    int count;
} tl_frame_pyramid;

/* Lays out the levels, for a finest one with up to `binning` pixels to each of its own across. `cropped` is
 * the recording's scan after its crop. */
void tl_plan_frame_pyramid(const tl_recording *recording, const tl_scan *cropped, double binning,
                           tl_frame_pyramid *pyramid);

/* Reads batches of views, in about `bytes` beside the levels. Free the pyramid even if this fails. */
tl_status tl_fill_frame_pyramid(tl_context *context, const tl_recording *recording, const tl_scan *cropped,
                                int64_t bytes, tl_progress_span progress, tl_frame_pyramid *pyramid,
                                tl_error *error);
void tl_frame_pyramid_free(tl_frame_pyramid *pyramid);
