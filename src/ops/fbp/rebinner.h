/* Sorts the rays of a helix's frames into its parallel fans, as line integrals. */
#pragma once

#include "backend/rebinning.h"
#include "ops/fbp/job.h"

typedef struct tl_rebinner {
    tl_fbp_job *job;
    const tl_helix *helix;
    tl_rebinning problem;
    tl_span views, frames; /* in hand */
    double *fans;          /* for each column, how much further the scan has turned than for the axis */
    tl_place *places;
    tl_moment *moments;
    /* [frame][column], unless the helix is steady. A delay is what the frame adds to the column's fan. */
    tl_track *tracks;
    float *delays;
    tl_staging staged_places, staged_moments, staged_tracks;
} tl_rebinner;

/* For a job that has started. Free the rebinner even if this fails, and once no kernel is running. */
tl_status tl_rebinner_init(tl_rebinner *self, tl_fbp_job *job, const tl_helix *helix, int64_t most_views,
                           int64_t most_frames, tl_error *error);
void tl_rebinner_free(tl_rebinner *self);

/* Fetches the frames that these views are made from. `rebinned` stays valid until the next run. */
tl_status tl_rebinner_run(tl_rebinner *self, tl_span views, tl_array *rebinned, tl_error *error);
