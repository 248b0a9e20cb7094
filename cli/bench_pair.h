/* The part of bench that times a matched pair. */
#pragma once

#include "bench.h"
#include "support/report.h"

/* Prints the results unless --json was given, and appends them to `rows`. */
tl_status run_bench_pair(cli_run *run, const bench_workload *workload, const bench_pair_options *options,
                         json_t *rows);
