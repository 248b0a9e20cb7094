/* A matched pair as a flow. Each slab of the volume meets each batch of views, in just the rows of its
 * shadow. Back, the flow's slabs are the volume's and its parcels are batches. Forward, the two change
 * places. */
#pragma once

#include "stream/pipeline.h"

typedef struct tl_pair_job {
    /* Given. */
    tl_context *context;
    const tl_scan *scan;
    const tl_grid *grid;
    const tl_affine *directions; /* of the volume; or NULL. Rays then have the lengths of its own axes */
    tl_projector_options projector;
    bool forward;
    int64_t devices;
    tl_budget budget;
    tl_progress progress;
    void *progress_user;

    /* After tl_cut_pair, which also decides the model. */
    tl_rays rays;           /* in the volume's axes */
    int64_t slices, slabs;  /* in each slab at the most, and their number */
    int64_t views, batches; /* likewise */
    int64_t tallest;        /* of the slabs' shadows */
    tl_buffering buffering;
} tl_pair_job;

/* Free the job's rays even if this fails. */
tl_status tl_cut_pair(tl_pair_job *job, tl_error *error);

/* The first slice of a slab, or the end of the last. */
int64_t tl_pair_slab_start(const tl_pair_job *job, int64_t slab);
/* It has no rows if no ray of the batch meets the slab. */
tl_scan_window tl_pair_shadow(const tl_pair_job *job, int64_t slab, int64_t batch);

/* Both ends are host floats. `read` takes the sink's `user`. */
tl_status tl_run_pair(const tl_pair_job *job, tl_read_region read, const tl_slab_sink *sink, tl_error *error);
