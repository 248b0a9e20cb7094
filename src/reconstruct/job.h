/* What the reconstructions of a circle and of a helix share: the clock, the raw frames and the volume. */
#pragma once

#include "backend/correcting.h"
#include "prepare/frames.h"
#include "reconstruct/fbp.h"

typedef struct tl_fbp_job {
    tl_context *context;
    const tl_fbp_input *input;
    tl_report *report;
    double lap_start;

    int64_t first_row, rows; /* the part of the real detector that the grid needs */
    tl_stage stage;
    tl_levels levels;
    void *flat, *dark, *scratch_volume; /* on the device */
    float *volume;                      /* contiguous, on the device */
} tl_fbp_job;

/* Settles the rows, their flat and dark, and the volume. */
tl_status tl_job_start(tl_fbp_job *job, int64_t first_row, int64_t rows, tl_error *error);

/* Waits for the device, and gives the caller the volume. */
tl_status tl_job_finish(tl_fbp_job *job, tl_error *error);
void tl_job_free(tl_fbp_job *job);

/* Waits for the device, and books the time since the last lap. */
tl_status tl_job_lap(tl_fbp_job *job, double *seconds, tl_error *error);

/* Fails if the caller wants to stop. */
tl_status tl_job_progress(const tl_fbp_job *job, double done, tl_error *error);

tl_status tl_job_allocate(const tl_fbp_job *job, int64_t floats, void **memory, tl_error *error);

/* Brings the needed rows of some views to the device, as tl_stage_frames does. */
tl_status tl_job_fetch(tl_fbp_job *job, int64_t first_view, int64_t count, tl_array *frames, tl_error *error);

/* Likewise for a table. `stage` is the table's own. */
tl_status tl_stage_table(tl_stage *stage, const void *table, int64_t bytes, const void **staged,
                         tl_error *error);
