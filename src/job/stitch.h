/* The state of a tl_stitch. */
#pragma once

#include "estimate/stitch/piece.h"
#include <tomolith/stitch.h>

struct tl_stitch {
    tl_context *context;
    tl_interpolation interpolation;
    tl_piece *pieces;
    tl_stitched_part *results;
    tl_stitch_info info;
};

/* json/. The scan and the grid that a volume's recipe records. It leaves `scan->views` 0 unless that is a
 * scan of keys, on a grid that was not turned. `recipe` may be NULL. */
tl_status tl_recipe_geometry(const char *recipe, tl_scan_options *scan, tl_grid *grid, tl_error *error);
