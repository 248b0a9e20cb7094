/* Checks of outputs, for before the long work. */
#pragma once

#include "support/run.h"

/* That `path` is free or may be replaced, is in a folder that takes files, and harms no input. */
tl_status cli_check_output(cli_run *run, const char *path);

/* The same, for a file that must end in `extension`. */
tl_status cli_check_output_as(cli_run *run, const char *path, const char *extension);

/* Checks the run's output, and begins it. `grid` may be NULL. */
tl_status cli_open_writer(cli_run *run, tl_type type, const int64_t shape[3], const tl_grid *grid,
                          tl_writer **writer);

/* The same, with a placement, a recipe, a value scale or channels. */
tl_status cli_open_writer_with(cli_run *run, tl_type type, const int64_t shape[3], tl_writer_options options,
                               tl_writer **writer);
