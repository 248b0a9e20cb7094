/* The part of a scan that filtered back projection reads for a grid. */
#pragma once

#include "geometry/part_of_scan.h"

/* Takes any scan. A detector on its side needs all its rows, and only a helix needs less than all its views.
 * Give tl_fbp the whole scan even so, since the weights depend on it. */
tl_status tl_fbp_window(const tl_scan *scan, const tl_grid *grid, tl_scan_window *window, tl_error *error);
