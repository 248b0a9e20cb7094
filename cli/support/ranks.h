/* A run that mpirun or srun started as one of several. */
#pragma once

#include "support/run.h"

/* Joins the others, if there are any, and takes this rank's share of the machine. Only the first rank
 * reports. */
tl_status cli_join_ranks(cli_run *run);

/* For tl_volume_file_options. */
bool cli_meet_ranks(const cli_run *run);

/* After a failure, this ends every rank. */
void cli_leave_ranks(const cli_run *run, int exit_status);
