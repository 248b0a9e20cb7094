#include "phantom_model.h"

#include "support/arrays.h"

#include <math.h>
#include <stdlib.h>

const char *const PHANTOM_NAMES[] = {"shepp-logan", "ball", NULL};

/* Lengths are in half widths of the grid. */
static const phantom_object OBJECTS[] = {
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

static double extent(const tl_grid *grid, int axis) { return (double)grid->size[axis] * grid->voxel[axis]; }

phantom_object fit_phantom(int name, const tl_grid *grid)
{
    phantom_object object = OBJECTS[name];
    double half_width = fmin(extent(grid, 0), extent(grid, 1)) / 2;
    for (int64_t i = 0; i < object.count; i++)
        for (int axis = 0; axis < 3; axis++) {
            tl_ellipsoid *ellipsoid = &object.ellipsoids[i];
            ellipsoid->centre[axis] = grid->centre[axis] + half_width * ellipsoid->centre[axis];
            ellipsoid->radii[axis] *= half_width;
        }
    return object;
}

static int64_t whole(double count) { return (int64_t)fmin(ceil(count - 1e-6), 1e18); }

tl_status make_default_scan(cli_run *run, tl_beam beam, int64_t views, const tl_grid *grid, tl_scan **scan)
{
    bool cone = beam == TL_BEAM_CONE;
    double width = fmax(extent(grid, 0), extent(grid, 1)), pixel = fmin(grid->voxel[0], grid->voxel[1]);
    /* A cone's detector is a quarter larger, for the side of the object that is nearer to the source. */
    double magnification = cone ? 1.5 : 1, margin = cone ? 1.25 : 1, turn = cone ? 360 : 180;
    tl_scan_options options = tl_scan_defaults();
    options.beam = beam;
    options.source_to_axis = cone ? 4 * width : 0;
    options.source_to_detector = magnification * options.source_to_axis;
    options.pixel[0] = magnification * pixel;
    options.pixel[1] = magnification * grid->voxel[2];
    options.columns = whole(margin * width / pixel);
    options.rows = grid->size[2] == 1 ? 1 : whole(margin * (double)grid->size[2]);
    options.views = views ? views : whole(turn / 120 * width / pixel);
    const int64_t shape[3] = {options.views, 1, 1};
    TRY(cli_check_memory(run, 14 * cli_array_bytes(TL_FLOAT64, shape),
                         "the angles and vectors of the views"));
    tl_array angles;
    TRY(cli_allocate(run, TL_FLOAT64, shape, &angles));
    double *degrees = angles.data;
    for (int64_t view = 0; view < options.views; view++)
        degrees[view] = (double)view * turn / (double)options.views;
    options.degrees = degrees;
    tl_status status = tl_scan_create(&options, scan, &run->error);
    free(degrees);
    return status;
}
