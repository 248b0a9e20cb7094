/* A command opens or notes every input before it checks or opens an output. */
#pragma once

#include "support/run.h"

tl_file_info cli_describe(const tl_reader *reader);
tl_scan_options cli_geometry(const tl_scan *scan);

/* As tl_reader_open with the run's `raw`. `path` is one of the arguments. */
tl_status cli_open_reader(cli_run *run, const char *path, tl_reader **reader);

/* Opens the operand as the run's dataset. */
tl_status cli_open_dataset(cli_run *run, const tl_dataset_options *options);

/* As tl_scan_load. */
tl_status cli_load_scan(cli_run *run, const char *path, tl_scan **scan, tl_grid *grid);

/* For before the long work: that `path` is free or may be replaced, is in a folder that takes files, harms no
 * input, and ends in `ending` unless that is NULL. */
tl_status cli_check_output(cli_run *run, const char *path, const char *ending);

/* Checks the run's output, and begins it as the run's writer. */
tl_status cli_open_writer(cli_run *run, tl_type type, const int64_t shape[3], tl_writer_options options);
