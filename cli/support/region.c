#include "support/region.h"

#include <inttypes.h>
#include <math.h>

static tl_status select_slices(cli_run *run, const int64_t slices[2], tl_grid *grid)
{
    int64_t count = grid->size[2], first = slices[0], end = slices[1] == INT64_MAX ? count : slices[1];
    if (first >= count || end > count)
        return cli_refuse(run, "--slices goes past the grid, whose slices are 0:%" PRId64, count);
    grid->centre[2] += ((double)first + (double)end - (double)count) / 2 * grid->voxel[2];
    grid->size[2] = end - first;
    return TL_OK;
}

tl_status cli_apply_region(cli_run *run, const cli_region *region, tl_grid *grid)
{
    const tl_grid *asked = &region->grid;
    for (int axis = 0; axis < 3; axis++) {
        if (asked->voxel[axis] > 0) {
            double voxels = round((double)grid->size[axis] * grid->voxel[axis] / asked->voxel[axis]);
            bool one_plane = grid->size[axis] == 1;
            if (!one_plane) grid->size[axis] = (int64_t)fmin(fmax(voxels, 1), 1e18);
            grid->voxel[axis] = asked->voxel[axis];
        }
        if (asked->size[axis] > 0) grid->size[axis] = asked->size[axis];
        if (asked->centre[axis] != TL_UNSET) grid->centre[axis] = asked->centre[axis];
    }
    return region->slices[1] ? select_slices(run, region->slices, grid) : TL_OK;
}
