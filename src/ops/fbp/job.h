/* What the reconstructions of a circle and of a helix share: the clock, the raw frames and the volume. */
#pragma once

#include "backend/correcting.h"
#include "geometry/helix.h"
#include "ops/correct/frames.h"
#include "ops/fbp/fbp.h"
#include "ops/fbp/reduction.h"

typedef struct tl_fbp_job {
    tl_context *context;
    const tl_fbp_input *input; /* its scan is the reduction's */
    const tl_reduction *reduction;
    tl_report *report;
    tl_field field;
    double booked_until;

    int64_t first_row, rows; /* of the input's scan, that the grid needs */
    tl_span real_rows;       /* that they are made from */
    tl_staging stage;
    tl_levels levels, real_levels;      /* of fetched frames, and of the frames before any reduction */
    void *flat, *dark, *scratch_volume; /* on the device */
    float *volume;                      /* contiguous, on the device */

    /* For frames that become line integrals before the filter. */
    tl_separable reducer;
    tl_buffer integrals, reduced;
    bool *counted;  /* for each view, since some are fetched twice */
    void *repaired; /* on the device */
} tl_fbp_job;

/* Settles the rows, their flat and dark, and the volume. */
tl_status tl_job_start(tl_fbp_job *job, int64_t first_row, int64_t rows, tl_error *error);

/* Waits for the device, and gives the caller the volume. */
tl_status tl_job_finish(tl_fbp_job *job, tl_error *error);
void tl_fbp_job_free(tl_fbp_job *job);

/* Waits for the device, and books the time since the last call. */
tl_status tl_job_book_time(tl_fbp_job *job, double *seconds, tl_error *error);

/* Fails if the caller wants to stop. */
tl_status tl_job_progress(const tl_fbp_job *job, double done, tl_error *error);

tl_status tl_job_allocate(const tl_fbp_job *job, int64_t floats, void **memory, tl_error *error);

/* These are in job_frames.c. */

/* Brings the needed rows of some views to the device, as tl_stage_frames does, and reduces them. */
tl_status tl_job_fetch(tl_fbp_job *job, int64_t first_view, int64_t count, tl_array *frames, tl_error *error);

/* Replaces fetched frames by their line integrals: contiguous floats of the job's own, until the next fetch.
 */
tl_status tl_job_integrals(tl_fbp_job *job, int64_t first_view, tl_array *frames, tl_error *error);

/* Adds the bad pixels that those two met to the report, once the device is idle. */
tl_status tl_job_count_repairs(tl_fbp_job *job, tl_error *error);

tl_array tl_job_real_rows(const tl_fbp_job *job, const tl_array *frames);

/* Filtered back projection of a scan that turns in one plane, a batch of views at a time. */
tl_status tl_circular_fbp(tl_fbp_job *job, tl_error *error);

/* Weighted filtered back projection of a helix, after Stierstorfer and others (2004). */
tl_status tl_helical_fbp(tl_fbp_job *job, const tl_helix *helix, tl_error *error);
