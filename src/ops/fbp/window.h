/* The part of a scan that filtered back projection reads for a grid. */
#pragma once

#include "core/status.h"
#include <tomolith/scan.h>

/* Whole rows of consecutive views: at least one of each. */
typedef struct tl_scan_window {
    int64_t first_view, views, first_row, rows;
} tl_scan_window;

/* Takes any scan. A detector on its side needs all its rows, and only a helix needs less than all its views.
 * Give tl_fbp the whole scan even so, since the weights depend on it. */
tl_status tl_fbp_window(const tl_scan *scan, const tl_grid *grid, tl_scan_window *window, tl_error *error);
