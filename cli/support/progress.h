/* The progress bar, and the signals that stop a run where it can clean up. */
#pragma once

#include "support/run.h"

void cli_catch_signals(void);

/* False after a signal. */
bool cli_may_go_on(void);

void cli_begin_stage(cli_run *run, const char *name);

/* A tl_progress whose `user` is the run. It draws only on a terminal, and is false after a signal. */
bool cli_progress(void *user, double done);

/* Erases the bar, and returns the seconds since the stage began. */
double cli_end_stage(cli_run *run);
