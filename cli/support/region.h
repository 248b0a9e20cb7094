/* The flags that change a grid. */
#pragma once

#include "support/run.h"

typedef struct cli_region {
    tl_grid grid;      /* --size, --voxel and --centre, over tl_grid_defaults */
    int64_t slices[2]; /* --slices, or zeros */
} cli_region;

/* A new voxel size without a new size keeps the extent. Slices count in the grid that results. */
tl_status cli_apply_region(cli_run *run, const cli_region *region, tl_grid *grid);
