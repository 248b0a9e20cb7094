/* The grid of a volume that is in a file, from what the scan file and that file each state. */
#pragma once

#include "support/run.h"

typedef enum grid_source {
    GRID_FROM_SCAN_FILE,
    GRID_FROM_VOLUME_FILE,
    GRID_BY_DEFAULT,
    GRID_FROM_FLAG
} grid_source;

typedef struct volume_grid {
    tl_grid grid;
    grid_source source; /* of the voxel size */
    bool has_directions;
    tl_affine directions; /* the volume file's placement, whose spacing and origin `grid` overrides */
} volume_grid;

/* What neither file states is left as in tl_grid_defaults. `scan_file` and `reader` may be NULL. */
tl_status stated_grid(cli_run *run, const char *scan_file, const char *volume_file, const tl_reader *reader,
                      volume_grid *found);

/* The same, completed from the scan. */
tl_status fitted_grid(cli_run *run, const char *scan_file, const tl_scan *scan, const char *volume_file,
                      const tl_reader *reader, volume_grid *found);

/* The grid with its directions. */
tl_affine placement_of(const volume_grid *space);

bool same_grid(const tl_grid *a, const tl_grid *b);
