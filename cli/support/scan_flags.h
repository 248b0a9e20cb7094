/* The flags that stand for a scan file, or replace its keys. */
#pragma once

#include "support/flags.h"

/* What is kept as typed until it is settled. It starts as zeros. */
typedef struct cli_scan_texts {
    const char *pixel, *flats, *darks;
    int values;
} cli_scan_texts;

enum { CLI_SCAN_FLAG_COUNT = 13 };

void cli_scan_flags(cli_scan_texts *texts, tl_dataset_options *options, cli_flag flags[CLI_SCAN_FLAG_COUNT]);
tl_status cli_scan_options(cli_run *run, const cli_scan_texts *texts, tl_dataset_options *options);

cli_flag cli_allow_missing_flag(bool *allowed);
