/* The names and the default scans of the phantom command. */
#pragma once

#include "support/run.h"

/* In the order of tl_phantom_name, and ending with NULL. */
extern const char *const PHANTOM_NAMES[];

/* A circular scan that sees all of a phantom in the grid. With 0 views, as many as suit the grid. */
tl_status make_default_scan(cli_run *run, tl_beam beam, int64_t views, const tl_grid *grid, tl_scan **scan);
