/* What a reconstruction assumed and where its time went, for people and as JSON. */
#pragma once

#include "support/run.h"

typedef struct reconstruction {
    const char *preview; /* or NULL */
    int method;
    tl_dataset_info data;
    tl_grid grid;
    tl_reconstruct_options options;
    tl_report report;
    double read_seconds, reconstruct_seconds, write_seconds;
} reconstruction;

/* Indexed by the library's enums, and ended by NULL. */
extern const char *const METHOD_NAMES[], *const FILTER_NAMES[], *const PADDING_NAMES[];

tl_status summarise_reconstruction(cli_run *run, const reconstruction *done);
