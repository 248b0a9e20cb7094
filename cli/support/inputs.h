/* A command opens or notes every input here, before it checks or opens an output. */
#pragma once

#include "support/run.h"

/* As tl_reader_open and tl_dataset_open. */
tl_status cli_open_reader(cli_run *run, const char *path, const tl_reader_options *options,
                          tl_reader **reader);
tl_status cli_open_dataset(cli_run *run, const char *path, const tl_dataset_options *options,
                           tl_dataset **dataset);

/* For a file that the command is about to load. `path` may be NULL. */
tl_status cli_note_input(cli_run *run, const char *path);
tl_status cli_note_scan_file(cli_run *run, const char *path);
