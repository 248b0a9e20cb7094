#include "phantom_model.h"

#include "support/arrays.h"

#include <math.h>

const char *const PHANTOM_NAMES[] = {"shepp-logan", "ball", NULL};

static double extent(const tl_grid *grid, int axis) { return (double)grid->size[axis] * grid->voxel[axis]; }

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
    return tl_scan_create(&options, scan, &run->error);
}
