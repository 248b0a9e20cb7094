#pragma once

#include "robustness/jobs.h"

/* Runs a test for each job that `pattern` matches, in which each of its calls to the system fails in turn.
 * `device` may be absent. The working folder has the inputs. Returns the failures. */
int try_all_faults(const job *jobs, const char *device, const char *pattern);

/* Enters a scratch folder, in memory where there is one, and makes the inputs. leave_scratch ends it. */
void begin_trials(void);
