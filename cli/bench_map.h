/* The part of bench that goes over the map. */
#pragma once

#include "map.h"
#include "support/run.h"

/* Times the scans that the operands name, or all. With a `folder`, it saves them there instead. */
tl_status run_bench_map(cli_run *run, const bench_map_options *options, const char *folder);
