/* Several inputs with one recipe. */
#pragma once

#include "support/run.h"

#include <jansson.h>

/* Plans and runs the job of a run that has one input. `summary` receives its report, if it gets that far. */
typedef tl_status reconstruction(cli_run *run, json_t **summary);

/* Whether the run has several inputs, or names its output for its input. */
bool is_batch(const cli_run *run);

/* Checks every output, and then reconstructs each input in turn. Only an interruption ends it early. */
tl_status reconstruct_batch(cli_run *run, reconstruction *reconstruct);
