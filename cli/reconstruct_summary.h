#pragma once

#include "support/run.h"

/* Prints the report of the run's job: as rows for people, or as JSON. */
tl_status summarise_reconstruction(cli_run *run, const tl_job_info *job);
