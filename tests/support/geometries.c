#include "support/geometries.h"

#include <stdlib.h>

tl_scan *even_scan(tl_scan_options options, double start, double range)
{
    double *degrees = test_calloc((size_t)options.views, sizeof *degrees);
    for (int64_t k = 0; k < options.views; k++)
        degrees[k] = start + (double)k * range / (double)options.views;
    options.degrees = degrees;
    tl_scan *scan = NULL;
    ASSERT_OK(tl_scan_create(&options, &scan, &test_error));
    test_free(degrees);
    return scan;
}

static bool chance(uint64_t *seed, double share) { return random_real(seed, 0, 1) < share; }

static double random_factor(uint64_t *seed, double most) { return pow(most, random_real(seed, -1, 1)); }

static tl_grid random_grid(uint64_t *seed)
{
    tl_grid grid;
    double spread = chance(seed, 0.5) ? 1.1 : 2, voxel = chance(seed, 0.5) ? 1 : random_factor(seed, 5);
    for (int axis = 0; axis < 3; axis++) {
        grid.size[axis] = random_integer(seed, 1, chance(seed, 0.15) ? 3 : axis == 2 ? 150 : 45);
        grid.voxel[axis] = voxel * random_factor(seed, spread);
        grid.centre[axis] = voxel * random_real(seed, -4, 4);
    }
    return grid;
}

/* Moves each view on its own, in the ways that its class allows. */
static void disturb(uint64_t *seed, tl_scan *scan, tl_map_class map_class)
{
    bool mirrored = chance(seed, 0.25), upside_down = chance(seed, 0.25), shaken = chance(seed, 0.5);
    double pitch = map_class == TL_MAPS_GENERAL ? random_real(seed, -0.3, 0.3) : 0;
    double slant = chance(seed, 0.3) ? random_real(seed, -0.3, 0.3) : 0;
    for (int64_t index = 0; index < scan->options.views; index++) {
        tl_view *view = &scan->views[index];
        tl_vector normal = tl_unit(tl_cross(view->column_step, view->row_step));
        view->column_step = tl_moved(tl_scaled(view->column_step, mirrored ? -1 : 1),
                                     slant * tl_length(view->column_step), normal);
        view->row_step = tl_moved(tl_scaled(view->row_step, upside_down ? -1 : 1),
                                  pitch * tl_length(view->row_step), normal);
        if (!shaken) continue;
        view->centre = tl_moved(view->centre, random_real(seed, -3, 3), view->column_step);
        view->centre = tl_moved(view->centre, random_real(seed, -3, 3), view->row_step);
    }
}

geometry random_geometry(uint64_t seed, tl_map_class map_class)
{
    geometry made = {.grid = random_grid(&seed)};
    double extent[3];
    for (int axis = 0; axis < 3; axis++)
        extent[axis] =
            (double)(made.grid.size[axis] + 8) * made.grid.voxel[axis] + 2 * fabs(made.grid.centre[axis]);
    double width = hypot(extent[0], extent[1]);

    tl_scan_options options = tl_scan_defaults();
    options.views = random_integer(&seed, 1, chance(&seed, 0.1) ? 40 : 12);
    options.columns = (int64_t)(width * random_real(&seed, 0.6, 1.4)) + 12;
    options.rows = (int64_t)(extent[2] * random_real(&seed, 0.6, 1.4)) + 12;
    options.axis_column = (double)options.columns * random_real(&seed, 0.35, 0.65);
    options.central_row = (double)options.rows * random_real(&seed, 0.35, 0.65);
    if (map_class != TL_MAPS_SLICES && (map_class != TL_MAPS_LEVEL || chance(&seed, 0.7))) {
        double magnification = random_real(&seed, 0.8, 6);
        options.beam = TL_BEAM_CONE;
        options.source_to_axis = hypot(width, extent[2]) * 4 * random_factor(&seed, 5);
        options.source_to_detector = options.source_to_axis * magnification;
        options.pixel[0] = options.pixel[1] = magnification;
        if (chance(&seed, 0.2)) options.feed = extent[2] / 3;
    }
    if (map_class >= TL_MAPS_LEVEL)
        options.roll_degrees = random_real(&seed, -1, 1) * (chance(&seed, 0.6) ? 3 : 180);
    if (map_class >= TL_MAPS_LEVEL && (map_class == TL_MAPS_GENERAL || options.beam == TL_BEAM_PARALLEL) &&
        chance(&seed, 0.5))
        options.axis_tilt_degrees = random_real(&seed, -40, 40);
    double start = chance(&seed, 0.3) ? 0 : random_real(&seed, -360, 360);
    made.scan = even_scan(options, start, chance(&seed, 0.5) ? 360 : random_real(&seed, -400, 400));
    if (map_class != TL_MAPS_LEVEL || options.beam == TL_BEAM_PARALLEL) disturb(&seed, made.scan, map_class);
    return made;
}

tl_scan *with_flying_spot(tl_scan *scan, const double jump[3])
{
    for (int64_t view = 0; view < scan->options.views; view++) {
        tl_vector *source = &scan->views[view].source, out = tl_unit((tl_vector){source->x, source->y, 0});
        tl_vector step = {jump[1] * out.x - jump[0] * out.y, jump[1] * out.y + jump[0] * out.x, jump[2]};
        *source = tl_moved(*source, view % 2 ? -1 : 1, step);
    }
    tl_scan *flying = NULL;
    ASSERT_OK(tl_scan_with_views(scan, scan->views, scan->options.views, &flying, &test_error));
    tl_scan_free(scan);
    return flying;
}
