/* What a reconstruction assumed and where its time went, for people and as JSON. */
#pragma once

#include "reconstruct_job.h"

/* Indexed by the job's method, and ended by NULL. */
extern const char *const METHOD_NAMES[];

/* What --json prints. */
json_t *describe_reconstruction(const cli_run *run, const reconstruct_job *done);

tl_status summarise_reconstruction(cli_run *run, const reconstruct_job *done);
