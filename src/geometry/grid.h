#pragma once

#include "core/status.h"
#include <tomolith/scan.h>

tl_status tl_check_grid(const tl_grid *grid, tl_error *error);

static inline double tl_grid_position(const tl_grid *grid, int axis, double index)
{
    return grid->centre[axis] + (index - (double)(grid->size[axis] - 1) / 2) * grid->voxel[axis];
}
