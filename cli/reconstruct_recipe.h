#pragma once

#include "reconstruct_job.h"

/* How the volume was made, as JSON, for free(); or NULL. It has the command line and whatever the parts
 * describe, so a new flag needs nothing here. */
char *compose_recipe(const cli_run *run, const reconstruct_job *job);
