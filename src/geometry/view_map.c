#include "geometry/view_map.h"

#include "geometry/grid.h"
#include "geometry/orbit.h"

#include <inttypes.h>

/* gradient . (position - origin), as a function of the voxel's index */
static void in_indices(double function[4], tl_vector gradient, tl_vector origin, const tl_grid *grid)
{
    tl_vector first = {tl_grid_position(grid, 0, 0), tl_grid_position(grid, 1, 0),
                       tl_grid_position(grid, 2, 0)};
    function[0] = gradient.x * grid->voxel[0];
    function[1] = gradient.y * grid->voxel[1];
    function[2] = gradient.z * grid->voxel[2];
    function[3] = tl_dot(gradient, tl_moved(first, -1, origin));
}

/* Writes a position in the basis of the column step, the row step and the ray of pixel (0, 0). */
static tl_view_map map_of_view(const tl_scan *scan, int64_t index, const tl_grid *grid)
{
    tl_view level = tl_level_view(scan, index), *view = &level;
    tl_ray ray = tl_tangent_ray(&(tl_scan){.options = scan->options, .views = view}, 0, 0, 0);
    tl_vector normal = tl_cross(view->column_step, view->row_step);
    double scale = 1 / tl_dot(normal, ray.direction);
    tl_view_map map = {.depth = {0, 0, 0, 1}};
    if (tl_scan_is_cone(scan)) {
        scale *= tl_magnification(scan, index);
        in_indices(map.depth, tl_scaled(normal, scale), ray.origin, grid);
    }
    in_indices(map.column, tl_scaled(tl_cross(view->row_step, ray.direction), scale), ray.origin, grid);
    in_indices(map.row, tl_scaled(tl_cross(ray.direction, view->column_step), scale), ray.origin, grid);
    return map;
}

tl_status tl_scan_maps(const tl_scan *scan, const tl_grid *grid, tl_view_map *maps, tl_error *error)
{
    const double nearest_depth = 1e-6, farthest_pixel = 1e9;
    for (int64_t view = 0; view < scan->options.views; view++) {
        maps[view] = map_of_view(scan, view, grid);
        tl_footprint footprint = tl_box_footprint(&maps[view], (int64_t[3]){0}, grid->size);
        if (!(footprint.depth.low > nearest_depth))
            return TL_FAIL(error, TL_ERROR_INPUT,
                           "in view %" PRId64
                           " the source is inside the volume, or part of the volume is behind it: "
                           "check source_to_axis and the volume's size and voxel, which are in millimetres",
                           view);
        if (!(fmax(footprint.column.high, footprint.row.high) < farthest_pixel &&
              fmin(footprint.column.low, footprint.row.low) > -farthest_pixel))
            return TL_FAIL(error, TL_ERROR_INPUT,
                           "in view %" PRId64
                           " the volume lands over 10^9 pixels from the detector: check the units",
                           view);
    }
    return TL_OK;
}

/* Zeroes the term if it moves no voxel by more than 1e-8 pixel. */
static bool vanishes(double *term, int64_t voxels, double pixels_per_unit)
{
    if (fabs(*term) * (double)(voxels - 1) * pixels_per_unit > 1e-8) return false;
    *term = 0;
    return true;
}

static tl_map_class classify(tl_view_map *map, const int64_t size[3])
{
    tl_footprint footprint = tl_box_footprint(map, (int64_t[3]){0}, size);
    double per_unit = 1 / footprint.depth.low;
    double reach = 1 + fmax(fmax(footprint.column.high, -footprint.column.low),
                            fmax(footprint.row.high, -footprint.row.low));
    if (!vanishes(&map->depth[2], size[2], reach * per_unit)) return TL_MAPS_GENERAL;
    if (!vanishes(&map->column[2], size[2], per_unit)) return TL_MAPS_LEVEL;
    bool parallel = map->depth[0] == 0 && map->depth[1] == 0 && map->depth[3] == 1;
    if (parallel && vanishes(&map->row[0], size[0], 1) && vanishes(&map->row[1], size[1], 1))
        return TL_MAPS_SLICES;
    return TL_MAPS_UPRIGHT;
}

tl_map_class tl_classify_maps(tl_view_map *maps, int64_t count, const int64_t size[3])
{
    tl_map_class widest = TL_MAPS_SLICES;
    for (int64_t view = 0; view < count; view++) {
        tl_map_class found = classify(&maps[view], size);
        if (found > widest) widest = found;
    }
    return widest;
}

static void include(tl_range *range, double value)
{
    if (value < range->low) range->low = value;
    if (value > range->high) range->high = value;
}

tl_footprint tl_box_footprint(const tl_view_map *map, const int64_t first[3], const int64_t size[3])
{
    const tl_range empty = {INFINITY, -INFINITY};
    tl_footprint footprint = {empty, empty, empty};
    for (int corner = 0; corner < 8; corner++) {
        double at[3];
        for (int axis = 0; axis < 3; axis++)
            at[axis] = (double)(first[axis] + (corner >> axis & 1) * (size[axis] - 1));
        double depth = tl_linear_form(map->depth, at[0], at[1], at[2]);
        include(&footprint.column, tl_linear_form(map->column, at[0], at[1], at[2]) / depth);
        include(&footprint.row, tl_linear_form(map->row, at[0], at[1], at[2]) / depth);
        include(&footprint.depth, depth);
    }
    return footprint;
}
