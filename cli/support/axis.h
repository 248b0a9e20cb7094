/* --axis-column and --roll, and the search that settles whichever is "auto". */
#pragma once

#include "support/flags.h"
#include "support/text.h"

/* It starts as zeros. */
typedef struct cli_axis {
    const char *column, *roll; /* as typed; or NULL */
    bool found_column, found_roll;
    tl_centre_report report;
    double seconds;
} cli_axis;

enum { CLI_AXIS_FLAG_COUNT = 2 };

void cli_axis_flags(cli_axis *axis, cli_flag flags[CLI_AXIS_FLAG_COUNT]);
tl_status cli_axis_options(cli_run *run, const cli_axis *axis, tl_dataset_options *options);

/* With the run's context open. It describes the dataset again into `data`, and warns of a doubtful result. */
tl_status cli_find_axis(cli_run *run, tl_dataset *dataset, tl_dataset_info *data, cli_axis *axis);

/* Nothing, and JSON's null, if there was no search. */
void cli_print_axis(FILE *stream, const cli_axis *axis);
json_t *cli_axis_json(const cli_axis *axis);
