/* Filtered back projection as a stage: its tiles are slabs of slices, and its chunks are batches of views. */
#pragma once

#include "ops/correct/correct.h"
#include "ops/fbp/plan.h"
#include "stream/executor.h"
#include <tomolith/dataset.h>

/* What the result's last bits follow. */
typedef struct tl_slab_cut {
    int64_t slices, batch; /* in each slab but the last, and views at a time */
} tl_slab_cut;

typedef struct tl_slab_job {
    /* Given, before tl_open_slab_job. */
    tl_context *context;
    tl_dataset_info data; /* for arrays, only its scan */
    tl_grid grid;
    tl_reconstruct_options options;
    bool in_place; /* the first device fills the caller's array, and works alone */
    bool narrows;  /* the sink makes a copy of each piece, in a smaller type */
    int32_t parts; /* the processes that share the slabs, or 0 */

    /* After tl_open_slab_job. `data` then has its values decided and its air settled. */
    tl_measurement measured; /* the arrays, or just the files' types and shapes */
    tl_correction_plan corrections;
    tl_fbp_plan fbp_plan;

    /* After tl_cut_slabs. */
    tl_slab_cut cut;
    int64_t slabs;
    tl_setting setting;
    tl_tiling tiling;
} tl_slab_job;

/* Checks the arguments, and reads no more than the air level needs. Close the job even if this fails. */
tl_status tl_open_slab_job(tl_slab_job *job, const tl_dataset_info *data, const tl_grid *grid,
                           const tl_reconstruct_options *options, tl_error *error);
/* The same for arrays, but without the plan. */
tl_status tl_open_array_job(tl_slab_job *job, const tl_scan *scan, const tl_grid *grid,
                            const tl_array *projections, const tl_reconstruct_options *options,
                            tl_error *error);
void tl_close_slab_job(tl_slab_job *job);

/* A report of what is known before any slab is done. */
tl_report tl_slab_job_report(const tl_slab_job *job);

/* Takes `earlier`, which may be NULL, if that fits, or if it is `binding`. */
tl_status tl_cut_slabs(tl_slab_job *job, const tl_slab_cut *earlier, bool binding, tl_error *error);

tl_status tl_run_slabs(const tl_slab_job *job, const tl_sink *sink, tl_report *report, tl_error *error);

/* Gridding holds all of a slab's filtered views, so even arrays that fit may have to go in slabs. */
tl_status tl_cut_in_memory(tl_slab_job *job, const tl_array *volume, tl_error *error);

/* A job on arrays, on the caller's thread: as one tile, unless that has cut it. */
tl_status tl_run_in_memory(const tl_slab_job *job, const tl_array *volume, tl_report *report,
                           tl_error *error);
