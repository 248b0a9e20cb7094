/* Cuts a reconstruction into slabs of slices that fit the context's memory, and that its devices can share.
 */
#pragma once

#include "ops/correct/correct.h"
#include "ops/fbp/survey.h"
#include "stream/pipeline.h"
#include <tomolith/dataset.h>

/* What the result's last bits follow. */
typedef struct tl_slab_cut {
    int64_t slices, batch; /* in each slab but the last, and views at a time */
} tl_slab_cut;

typedef struct tl_slab_job {
    /* Given, before tl_open_slab_job. */
    tl_context *context;
    tl_dataset_info data;
    tl_grid grid;
    tl_reconstruct_options options;
    bool in_place; /* the first device fills the caller's array, and works alone */
    bool narrows;  /* the sink makes a copy of each piece, in a smaller type */
    int32_t parts; /* the processes that share the slabs, or 0 */

    /* After tl_open_slab_job. `data` then has its values decided and its air settled. */
    tl_file_info files[3]; /* by tl_stack */
    tl_correction_plan corrections;
    tl_fbp_survey survey;
    int64_t rows_decoded; /* the fewest of a view that reading any of it costs */

    /* After tl_cut_slabs. */
    tl_slab_cut cut;
    int64_t slabs;
    tl_buffering buffering;
} tl_slab_job;

typedef enum tl_stack { TL_PROJECTIONS, TL_FLATS, TL_DARKS } tl_stack;

/* Checks the arguments, and reads no more than the air level needs. Close the job even if this fails. */
tl_status tl_open_slab_job(tl_slab_job *job, const tl_dataset_info *data, const tl_grid *grid,
                           const tl_reconstruct_options *options, tl_error *error);
void tl_close_slab_job(tl_slab_job *job);

/* A report of what is known before any slab is done. */
tl_report tl_slab_job_report(const tl_slab_job *job);

int64_t tl_slab_job_devices(const tl_slab_job *job);

/* Takes `earlier`, which may be NULL, if that fits, or if it is `binding`. */
tl_status tl_cut_slabs(tl_slab_job *job, const tl_slab_cut *earlier, bool binding, tl_error *error);

tl_status tl_run_slabs(const tl_slab_job *job, const tl_slab_sink *sink, tl_report *report, tl_error *error);

static inline bool tl_takes_views_together(const tl_slab_job *job)
{
    return job->corrections.settings.rings || job->survey.together;
}

/* A slab's views come in parcels: a batch each, or all in one where rings or a helix need them together. */
typedef struct tl_slab {
    int64_t first_slice;
    tl_grid grid;
    tl_scan_window window; /* that the back projection reads, in the corrected scan */
    int64_t parcels, parcel_views;
} tl_slab;

/* Those of the job's cut, for free(). */
tl_status tl_list_slabs(const tl_slab_job *job, tl_slab **slabs, tl_error *error);

typedef struct tl_parcel {
    tl_scan_window corrected, read;
} tl_parcel;

tl_parcel tl_parcel_of(const tl_slab_job *job, const tl_slab *slab, int64_t index);

/* For tl_correction_job. */
int64_t tl_parcel_chunk_pixels(const tl_slab_job *job, const tl_parcel *parcel);
