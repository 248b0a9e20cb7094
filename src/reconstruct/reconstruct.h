/* Reconstruction from just the part of a scan that a grid needs. */
#pragma once

#include "reconstruct/window.h"
#include <tomolith/reconstruct.h>

/* What to read of the scan as it was recorded, with the corrections' margins. `corrections` may be NULL. */
tl_status tl_needed_window(const tl_scan *scan, const tl_grid *grid, const tl_corrections *corrections,
                           tl_scan_window *window, tl_error *error);

/* As tl_reconstruct, where the projections, flats and darks hold `window`, which covers tl_needed_window's.
 * The result is the whole scan's, provided that the options state the air level where one is needed. */
tl_status tl_reconstruct_window(tl_context *context, const tl_scan *scan, const tl_grid *grid,
                                tl_scan_window window, const tl_array *projections, const tl_array *volume,
                                const tl_reconstruct_options *options, tl_report *report, tl_error *error);
