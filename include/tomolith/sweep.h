/* Labelled trial slices, side by side, that differ in one option or one key of the geometry. */
#ifndef TOMOLITH_SWEEP_H
#define TOMOLITH_SWEEP_H

#include "job.h"

typedef struct tl_trials {
    /* A job's option that takes numbers, or a number of the scan file's geometry. "hardening[1]" is the
     * second number of that option. */
    const char *key;
    const double *values;
    int64_t count;
} tl_trials;

/* Takes the place of tl_job_plan and tl_job_run, for data without an output, and writes a PNG to `path`. The
 * axis is searched for only once. tl_job_describe then gives what the trials started from. */
TL_API tl_status tl_job_sweep(tl_job *job, tl_context *context, const tl_job_data *data,
                              const tl_trials *trials, const char *path, const tl_sweep_options *options,
                              tl_error *error);

#endif
