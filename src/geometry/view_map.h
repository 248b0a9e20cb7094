/* Where voxels land on the detector. */
#pragma once

#include "core/numbers.h"
#include "core/status.h"
#include <tomolith/scan.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Three affine functions of a voxel's index (x, y, z, 1). The voxel lands at the pixel index
 * (column / depth, row / depth). Depth is 1 for a parallel beam. For a cone it is 0 at the source,
 * and 1 at the source's distance from the axis. */
typedef struct tl_view_map {
    double column[4], row[4], depth[4];
} tl_view_map;

TL_INLINE double tl_linear_form(const double function[4], double x, double y, double z)
{
    return function[0] * x + function[1] * y + function[2] * z + function[3];
}

/* From the most special to the most general. Each has the zeros of those after it. */
typedef enum tl_map_class {
    TL_MAPS_SLICES,  /* depth is 1, and the row depends on z alone: slices are independent */
    TL_MAPS_UPRIGHT, /* the column does not depend on z */
    TL_MAPS_LEVEL,   /* depth does not depend on z: a rolled detector, say */
    TL_MAPS_GENERAL
} tl_map_class;

/* Fills a map for each view. Fails if the grid reaches a source. */
tl_status tl_scan_maps(const tl_scan *scan, const tl_grid *grid, tl_view_map *maps, tl_error *error);

/* The class of all `count` maps over a volume of `size` voxels. Terms that are only rounding error
 * become exact zeros. */
tl_map_class tl_classify_maps(tl_view_map *maps, int64_t count, const int64_t size[3]);

/* What a box of voxels covers in one view. Columns and rows mean nothing unless depth.low > 0. */
typedef struct tl_footprint {
    tl_range column, row, depth;
} tl_footprint;

tl_footprint tl_box_footprint(const tl_view_map *map, const int64_t first[3], const int64_t size[3]);

/* Renumbers the slices from the last to the first. Only the row may depend on z. */
TL_INLINE void tl_reverse_slices(tl_view_map *map, int64_t slices)
{
    map->row[3] += map->row[2] * (double)(slices - 1);
    map->row[2] = -map->row[2];
}

/* Multiplies the depth, and leaves each voxel on its pixel. */
TL_INLINE void tl_scale_map(tl_view_map *map, double factor)
{
    for (int i = 0; i < 4; i++) {
        map->column[i] *= factor;
        map->row[i] *= factor;
        map->depth[i] *= factor;
    }
}

/* Renumbers the pixels so that (`column`, `row`) becomes (0, 0). */
TL_INLINE void tl_move_map_origin(tl_view_map *map, double column, double row)
{
    for (int i = 0; i < 4; i++) {
        map->column[i] -= column * map->depth[i];
        map->row[i] -= row * map->depth[i];
    }
}

#ifdef __cplusplus
}
#endif
