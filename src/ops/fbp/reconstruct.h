/* Reconstruction in one piece, from arrays. */
#pragma once

#include "ops/correct/measurement.h"

typedef struct tl_whole_job {
    const tl_scan *scan;
    const tl_grid *grid;
    tl_reconstruct_options options;
    tl_measurement measured;
    tl_array volume;
} tl_whole_job;

/* Checks the arguments of tl_reconstruct, for a job that has its scan and grid. */
tl_status tl_import_whole_job(const tl_context *context, const tl_array *projections, const tl_array *volume,
                              const tl_reconstruct_options *options, tl_whole_job *job, tl_error *error);
tl_status tl_check_padding(tl_padding padding, tl_error *error);

tl_status tl_reconstruct_whole(tl_context *context, const tl_whole_job *whole, tl_report *report,
                               tl_error *error);
