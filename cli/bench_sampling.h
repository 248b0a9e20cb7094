/* The part of `bench` that times the sampler. */
#pragma once

#include "support/report.h"

#include <sampling.h>

/* Prints the workload's rows unless the run is in JSON, and appends them to `rows`. */
tl_status run_bench_sampling(cli_run *run, const bench_sampling *workload, bool sweep, json_t *rows);
