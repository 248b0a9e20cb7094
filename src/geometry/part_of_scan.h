#pragma once

#include "geometry/view_map.h"

/* Whole rows of consecutive views: at least one of each. */
typedef struct tl_scan_window {
    int64_t first_view, views, first_row, rows;
} tl_scan_window;

/* The scan of just a window's rays, for tl_scan_free. */
tl_status tl_part_of_scan(const tl_scan *scan, tl_scan_window window, tl_scan **part, tl_error *error);

/* The same for a list of whole views. */
tl_status tl_views_of_scan(const tl_scan *scan, const int64_t *views, int64_t count, tl_scan **part,
                           tl_error *error);

/* The rows of `views` views from `first_view` that see a slab of `size` voxels from `first_slice`: none if no
 * ray meets it. `maps` are the whole scan's, for the whole grid. A voxel may count `reach` rows beyond its
 * footprint. */
tl_scan_window tl_slab_footprint(const tl_scan *scan, const tl_view_map *maps, int64_t first_view,
                                 int64_t views, int64_t first_slice, const int64_t size[3], double reach);
