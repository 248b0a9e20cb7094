/* A matched pair as a flow, in which slabs of the volume meet batches of views. Back, the flow's slabs are
 * the volume's and its parcels are batches. Forward, the two change places. */
#pragma once

#include "stream/pipeline.h"

/* A slab is some slices, which only the rows of their shadow see. Or it is a wall: the same lines of every
 * slice, which keeps the pillars of a CPU's kernels whole, and cuts few of a cone's rays at a slant. */
typedef enum tl_slab_axis { TL_WALLS = 1, TL_SLICES = 2 } tl_slab_axis;

typedef struct tl_pair_cut {
    tl_slab_axis axis;
    int64_t layers;  /* in a slab, along its axis */
    int64_t views;   /* in a batch */
    int64_t band;    /* forward: the rows that are made together, from just the slices that they see */
    int64_t tallest; /* of the shadows that are held apart from the output */
    tl_buffering buffering;
} tl_pair_cut;

typedef struct tl_pair_job {
    /* Given. */
    tl_context *context;
    const tl_scan *scan;
    const tl_grid *grid;
    const tl_affine *directions; /* of the volume; or NULL. Rays then have the lengths of its own axes */
    tl_projector_options projector;
    bool forward;
    bool writes_rows;     /* the sink takes some rows of frames, and not only whole ones */
    int64_t rows_decoded; /* at once by the input's reader; or 0 */
    int64_t devices;
    tl_budget budget;
    tl_progress progress;
    void *progress_user;

    /* After tl_cut_pair, which also decides the model. */
    tl_rays rays; /* in the volume's axes */
    tl_pair_cut cut;
} tl_pair_job;

/* Free the job's rays even if this fails. */
tl_status tl_cut_pair(tl_pair_job *job, tl_error *error);

/* Both ends are host floats. `read` takes the sink's `user`. */
tl_status tl_run_pair(const tl_pair_job *job, tl_read_region read, const tl_slab_sink *sink, tl_error *error);
