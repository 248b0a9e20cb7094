#include <tomolith/phantom.h>

#include "core/numbers.h"
#include "core/status.h"
#include "geometry/grid.h"

#include <math.h>

/* Lengths are in half widths of the grid. */
static const tl_phantom OBJECTS[] = {
    /* Shepp and Logan's head with Toft's contrast, in the usual extension to 3D. Values are a tenth of
     * the table's, so that the brain attenuates like water. */
    {{{0.10, {0, 0, 0}, {0.69, 0.92, 0.81}, 0},
      {-0.08, {0, -0.0184, 0}, {0.6624, 0.874, 0.78}, 0},
      {-0.02, {0.22, 0, 0}, {0.11, 0.31, 0.22}, -18},
      {-0.02, {-0.22, 0, 0}, {0.16, 0.41, 0.28}, 18},
      {0.01, {0, 0.35, -0.15}, {0.21, 0.25, 0.41}, 0},
      {0.01, {0, 0.1, 0.25}, {0.046, 0.046, 0.05}, 0},
      {0.01, {0, -0.1, 0.25}, {0.046, 0.046, 0.05}, 0},
      {0.01, {-0.08, -0.605, 0}, {0.046, 0.023, 0.05}, 0},
      {0.01, {0, -0.606, 0}, {0.023, 0.023, 0.02}, 0},
      {0.01, {0.06, -0.605, 0}, {0.023, 0.046, 0.02}, 0}},
     10},
    {{{0.02, {0, 0, 0}, {0.8, 0.8, 0.8}, 0}}, 1},
};

tl_status tl_phantom_fit(tl_phantom_name name, const tl_grid *grid, tl_phantom *phantom, tl_error *error)
{
    if ((size_t)name >= TL_COUNT_OF(OBJECTS))
        return TL_FAIL(error, TL_ERROR_INPUT, "there is no phantom number %d", (int)name);
    TL_TRY(tl_check_grid(grid, error));
    *phantom = OBJECTS[name];
    double half_width =
        fmin((double)grid->size[0] * grid->voxel[0], (double)grid->size[1] * grid->voxel[1]) / 2;
    for (int64_t i = 0; i < phantom->count; i++)
        for (int axis = 0; axis < 3; axis++) {
            tl_ellipsoid *ellipsoid = &phantom->ellipsoids[i];
            ellipsoid->centre[axis] = grid->centre[axis] + half_width * ellipsoid->centre[axis];
            ellipsoid->radii[axis] *= half_width;
        }
    return TL_OK;
}
