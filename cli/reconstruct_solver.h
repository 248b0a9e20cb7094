/* The reconstruct command's iterative methods. */
#pragma once

#include "reconstruct_job.h"

/* Fills the job's volume. A run that is stopped leaves a checkpoint beside the output. */
tl_status solve_iteratively(cli_run *run, reconstruct_job *job);

/* Once the output is whole: removes the checkpoint, and draws the convergence plot. */
tl_status finish_iterations(cli_run *run, const reconstruct_job *job);
