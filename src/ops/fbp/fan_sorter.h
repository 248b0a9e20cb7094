/* Works out when and where a helical scan measured each ray of its parallel fans. */
#pragma once

#include "backend/rebinning.h"
#include "geometry/helix.h"
#include "ops/fbp/job.h"

typedef struct tl_fan_sorter {
    const tl_helix *helix;
    tl_span views, frames; /* in hand */
    double *fans;          /* for each column, how much further the scan has turned than for the axis */
    tl_moment *moments;
    /* [frame][column], unless the helix is steady. A delay is what the frame adds to the column's fan. */
    tl_track *tracks;
    float *delays;
    tl_staging staged_moments, staged_tracks;
} tl_fan_sorter;

/* Free the sorter even if this fails, and once no kernel is running. */
tl_status tl_fan_sorter_init(tl_fan_sorter *sorter, tl_context *context, const tl_helix *helix,
                             int64_t most_views, int64_t most_frames, tl_error *error);
void tl_fan_sorter_free(tl_fan_sorter *sorter);

/* Gives the tables of some rebinned views, on the device. They count frames from the first of
 * `sorter->frames`. */
tl_status tl_sort_fans(tl_fan_sorter *sorter, tl_span views, const tl_moment **moments,
                       const tl_track **tracks, tl_error *error);
