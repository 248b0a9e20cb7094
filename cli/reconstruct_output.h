/* The reconstruct command's output: its units, its type and its recipe. */
#pragma once

#include "reconstruct_job.h"

/* Refuses an output that could not be written, before the long work. */
tl_status check_output(cli_run *run, reconstruct_job *job);

/* Filtered back projection in slabs, from the dataset to the output and its preview. */
tl_status reconstruct_to_output(cli_run *run, reconstruct_job *job);

/* The output and its preview, for a volume that is whole in memory. It is left in the output's units. */
tl_status write_output(cli_run *run, reconstruct_job *job, const tl_array *volume);
