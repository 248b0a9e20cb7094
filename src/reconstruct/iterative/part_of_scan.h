#pragma once

#include "reconstruct/window.h"

/* The scan of just a window's rays, for tl_scan_free. */
tl_status tl_part_of_scan(const tl_scan *scan, tl_scan_window window, tl_scan **part, tl_error *error);
