#include "geometry/rays.h"

#include "core/memory.h"
#include "geometry/grid.h"
#include "geometry/orbit.h"

#include <stdlib.h>

static const double NEGLIGIBLE = 1e-12;

static void to_step(double step[3], tl_vector vector, const tl_grid *grid)
{
    const double parts[] = {vector.x, vector.y, vector.z};
    for (int i = 0; i < 3; i++)
        step[i] = fabs(parts[i]) > NEGLIGIBLE * tl_length(vector) ? parts[i] / grid->voxel[i] : 0;
}

static void to_point(double point[3], tl_vector vector, const tl_grid *grid)
{
    const double parts[] = {vector.x, vector.y, vector.z};
    for (int i = 0; i < 3; i++) point[i] = (parts[i] - tl_grid_position(grid, i, 0)) / grid->voxel[i];
}

tl_ray_view tl_lower_view(const tl_scan *scan, int64_t index, const tl_grid *grid, const tl_ray_space *space)
{
    const tl_view level = tl_level_view(scan, index), *view = &level;
    tl_arc_shape arc = tl_detector_arc(scan, index);
    tl_ray_view lowered = {.bend = arc.bend};
    (space->cone ? to_point : to_step)(lowered.source, view->source, grid);
    to_point(lowered.centre, view->centre, grid);
    to_step(lowered.column_step, view->column_step, grid);
    to_step(lowered.row_step, view->row_step, grid);
    to_step(lowered.inward, arc.inward, grid);
    tl_line middle = tl_pixel_line(space, &lowered, (double)(space->columns - 1) / 2, 0);
    lowered.axis = tl_major_axis(middle.direction[0], middle.direction[1], 0);
    return lowered;
}

static bool is_standing(const tl_ray_space *space, const tl_ray_view *view)
{
    if (view->row_step[0] != 0 || view->row_step[1] != 0 || view->column_step[2] != 0) return false;
    if (!space->cone && view->source[2] != 0) return false;
    tl_line left = tl_pixel_line(space, view, -0.5, 0),
            right = tl_pixel_line(space, view, (double)space->columns - 0.5, 0);
    double steepest = tan(tl_radians(80)), first = left.direction[view->axis],
           last = right.direction[view->axis];
    return first * last > 0 && fabs(left.direction[!view->axis]) < steepest * fabs(first) &&
           fabs(right.direction[!view->axis]) < steepest * fabs(last);
}

/* Of a flat, standing detector: whether every ray runs more along x or y than along z. */
static bool is_shallow(const tl_ray_space *space, const tl_ray_view *view)
{
    for (int corner = 0; corner < 4; corner++) {
        tl_line line = tl_pixel_line(space, view, (double)((corner & 1) * (space->columns - 1)),
                                     (double)((corner >> 1) * (space->rows - 1)));
        if (fabs(line.direction[2]) >= fabs(line.direction[view->axis])) return false;
    }
    return true;
}

/* Whether the grid reaches past the detector, or for an arc, past the chord between its ends. */
static bool reaches_detector(const tl_scan *scan, int64_t index, const tl_grid *grid)
{
    tl_ray ray = tl_scan_ray(scan, index, 0, 0);
    tl_vector pixel = tl_scan_is_cone(scan) ? tl_moved(ray.origin, 1, ray.direction) : ray.origin;
    tl_vector normal = tl_cross(scan->views[index].column_step, scan->views[index].row_step);
    normal = tl_scaled(normal, tl_dot(normal, ray.direction));
    double farthest =
        tl_dot(normal, tl_moved((tl_vector){grid->centre[0], grid->centre[1], grid->centre[2]}, -1, pixel));
    const double parts[] = {normal.x, normal.y, normal.z};
    for (int i = 0; i < 3; i++) farthest += fabs(parts[i]) * grid->voxel[i] * (double)grid->size[i] / 2;
    return farthest > 0;
}

static tl_grid with_margin(tl_grid grid, int64_t voxels)
{
    for (int i = 0; i < 3; i++) grid.size[i] += 2 * voxels;
    return grid;
}

/* One row and one slice are a problem in two dimensions, so the slice is made thick enough to hold the whole
 * row. */
static void thicken_lone_slice(const tl_scan *scan, tl_grid *grid)
{
    double reach = hypot(fabs(grid->centre[0]) + grid->voxel[0] * (double)grid->size[0],
                         fabs(grid->centre[1]) + grid->voxel[1] * (double)grid->size[1]);
    for (int64_t index = 0; index < scan->options.views; index++) {
        const tl_view *view = &scan->views[index];
        double height = fabs(view->row_step.z);
        if (tl_scan_is_cone(scan))
            height *= (1 + reach / hypot(view->source.x, view->source.y)) / tl_magnification(scan, index);
        if (isfinite(height)) grid->voxel[2] = fmax(grid->voxel[2], height);
    }
}

tl_status tl_rays_init(tl_rays *rays, const tl_scan *scan, const tl_grid *grid, tl_error *error)
{
    const tl_scan_options *shape = &scan->options;
    *rays =
        (tl_rays){.space = {.rows = shape->rows, .columns = shape->columns, .cone = tl_scan_is_cone(scan)},
                  .count = shape->views,
                  .views = tl_allocate(shape->views, sizeof *rays->views, error),
                  .maps = tl_allocate(shape->views, sizeof *rays->maps, error),
                  .standing = true};
    if (!rays->views || !rays->maps) return TL_ERROR_MEMORY;
    TL_TRY(tl_check_grid(grid, error));
    tl_grid own = *grid;
    bool planar = shape->rows == 1 && grid->size[2] == 1;
    if (planar) thicken_lone_slice(scan, &own);
    tl_grid padded = with_margin(own, 1), clipped = with_margin(own, 2);
    TL_TRY(tl_scan_maps(scan, &padded, rays->maps, error));
    TL_TRY(tl_scan_maps(scan, &own, rays->maps, error));
    memcpy(rays->space.size, own.size, sizeof own.size);
    memcpy(rays->space.voxel, own.voxel, sizeof own.voxel);

    bool upright = !planar && !shape->curved;
    for (int64_t index = 0; index < shape->views; index++) {
        const tl_ray_view *view = &rays->views[index];
        rays->views[index] = tl_lower_view(scan, index, &own, &rays->space);
        rays->space.clip |= shape->clip_rays && reaches_detector(scan, index, &clipped);
        rays->standing &= is_standing(&rays->space, view);
        upright &= is_shallow(&rays->space, view) && view->row_step[2] * rays->views[0].row_step[2] > 0;
    }
    upright &= rays->standing && !rays->space.clip;
    rays->ray_class = !upright ? TL_RAYS_GENERAL : rays->space.cone ? TL_RAYS_UPRIGHT : TL_RAYS_SLICES;
    return TL_OK;
}

void tl_rays_free(tl_rays *rays)
{
    free(rays->views);
    free(rays->maps);
    *rays = (tl_rays){0};
}
