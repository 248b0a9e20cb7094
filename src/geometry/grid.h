#pragma once

#include "core/status.h"
#include <tomolith/scan.h>

tl_status tl_check_grid(const tl_grid *grid, tl_error *error);

static inline double tl_grid_position(const tl_grid *grid, int axis, double index)
{
    return grid->centre[axis] + (index - (double)(grid->size[axis] - 1) / 2) * grid->voxel[axis];
}

/* At most `count` of the grid's slices, from `first`. */
static inline tl_grid tl_grid_slices(const tl_grid *grid, int64_t first, int64_t count)
{
    tl_grid part = *grid;
    part.size[2] = count < grid->size[2] - first ? count : grid->size[2] - first;
    part.centre[2] = tl_grid_position(grid, 2, (double)first + (double)(part.size[2] - 1) / 2);
    return part;
}
