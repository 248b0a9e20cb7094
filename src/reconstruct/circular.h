/* Filtered back projection of a scan that turns in one plane, a batch of views at a time. */
#pragma once

#include "reconstruct/job.h"
#include "reconstruct/window.h"

tl_status tl_circular_fbp(tl_fbp_job *job, tl_error *error);

/* Sets the window's rows. */
tl_status tl_circular_rows(const tl_scan *scan, const tl_grid *grid, tl_scan_window *window, tl_error *error);
