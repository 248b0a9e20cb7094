/* The same scan on other pixels of its detector: fewer, or larger. */
#pragma once

#include "geometry/scan.h"

/* Along the columns or the rows, in the scan's own pixels. */
typedef struct tl_pixel_layout {
    double first, size; /* the first one's centre, and each one's size */
    int64_t count;
} tl_pixel_layout;

/* `layouts` are those of the columns and of the rows. */
tl_status tl_scan_with_pixels(const tl_scan *scan, const tl_pixel_layout *layouts, tl_scan **binned,
                              tl_error *error);
