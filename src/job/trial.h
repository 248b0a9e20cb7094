/* A trial is a job of its own, like a settled one but for a few options. Trials share the rows that were
 * read.
 */
#pragma once

#include "core/progress.h"
#include "io/scan/dataset.h"
#include "job/job.h"

enum { TL_STACK_PROJECTIONS, TL_STACK_FLATS, TL_STACK_DARKS, TL_STACKS };

typedef struct tl_trial_source {
    const tl_dataset *dataset; /* or NULL, for arrays */
    tl_reader *caches[TL_STACKS];
    int64_t room; /* the bytes that they may still keep */
} tl_trial_source;

/* The bytes that trials on this context may keep. */
static inline int64_t tl_trial_room(const tl_context *context) { return tl_context_host_budget(context) / 4; }

/* Close them even if this fails. */
tl_status tl_open_trial_caches(tl_trial_source *source, const tl_dataset_info *data, tl_error *error);
void tl_close_trial_caches(tl_trial_source *source);

typedef struct tl_trial {
    tl_job *job;
    tl_scan *scan;      /* or NULL, for that of the job that it is like */
    bool keeps_grid;    /* where that scan would fit another */
    tl_dataset dataset; /* which owns nothing */
    tl_progress_span progress;
} tl_trial;

/* Makes a job with those options that make a volume from a settled scan. Paths and lists stay `like`'s. Free
 * it even if this fails. */
tl_status tl_job_like(const tl_job *like, tl_job **job, tl_error *error);

/* One that owns nothing, with the job's scan and grid, and that leaves every option to the job. */
tl_dataset tl_settled_dataset(const tl_dataset *dataset, const tl_job *job);

tl_status tl_plan_trial(const tl_trial_source *source, const tl_job *like, tl_context *context,
                        tl_trial *trial, tl_error *error);
void tl_trial_free(tl_trial *trial);
