/* Where a level's volume lies. Voxels that only some views see can mimic almost any change of the geometry,
 * so it has them only if the object does reach that far. */
#pragma once

#include "core/numbers.h"
#include "geometry/scan.h"
#include <tomolith/array.h>

/* Whether the axis runs along the detector's rows, and not its columns. */
static inline bool tl_lies_sideways(const tl_scan_options *scan)
{
    return fabs(tan(tl_radians(scan->roll_degrees))) > 1;
}

/* The grid that takes in every ray, with voxels as large as the pixels. */
tl_grid tl_grid_around(const tl_scan *scan);

/* Narrows a grid's x and y to what lies within the object's shadow in every view. `spans`, for free(), holds
 * those voxels of each of its rows. Without `integrals`, that is all of them. */
tl_status tl_find_support(const tl_scan *scan, const tl_array *integrals, tl_grid *grid, tl_span **spans,
                          tl_error *error);
