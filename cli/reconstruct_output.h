/* The reconstruct command's output: its units, its type and its recipe. */
#pragma once

#include "reconstruct_job.h"

/* Refuses an output that could not be written, before the long work. */
tl_status check_output(cli_run *run, reconstruct_job *job);

/* All the steps below, for a volume that is whole in memory. It is left in the output's units. */
tl_status write_output(cli_run *run, reconstruct_job *job, const tl_array *volume);

/* In place, on the sample and on each slab. */
tl_status convert_to_output_units(cli_run *run, const reconstruct_job *job, const tl_array *slices);

/* The slices that an automatic window is taken from: `count` of them, `step` apart. None if it is not needed.
 */
typedef struct slice_sample {
    int64_t first, step, count;
} slice_sample;
slice_sample output_sample(const reconstruct_job *job);

/* Settles the window from those slices, and opens the job's writer with the recipe. */
tl_status begin_output(cli_run *run, reconstruct_job *job, const tl_array *sample);

/* Appends slices to the job's writer, which is the caller's to finish. */
tl_status append_output(cli_run *run, reconstruct_job *job, const tl_array *slices);
