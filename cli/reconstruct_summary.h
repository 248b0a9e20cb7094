#pragma once

#include "support/run.h"

#include <jansson.h>

/* The report of the run's job, or NULL for want of memory. It prints the rows for people, if they are wanted.
 */
json_t *summarise_reconstruction(const cli_run *run, const tl_job_info *job);
