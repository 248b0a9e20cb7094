#include "solve/margins.h"

#include "core/array.h"
#include "core/memory.h"
#include "geometry/grid.h"
#include "geometry/orbit.h"
#include "geometry/view_map.h"

#include <stdlib.h>

/* Of the silhouette's radius: for the views between those that were looked at, and for an object that is
 * wider than the detector, whose rest only needs somewhere to go. */
static const double SPARE = 1.03, TRUNCATED = 1.25;
/* Times the grid, or the data, whichever is larger. */
static const double MOST_GROWTH = 16;
/* For a small region: the rest's voxels over its own; its margins, in the first; and how many times fewer
 * voxels make that worth while. */
static const double COARSER = 3, NARROWEST = 4, LEAST_SAVING = 4;

tl_grid tl_grid_with_margins(const tl_grid *grid, const tl_margins *margins)
{
    tl_grid grown = *grid;
    for (int axis = 0; axis < 3; axis++) {
        grown.size[axis] += margins->before[axis] + margins->after[axis];
        grown.centre[axis] += (double)(margins->after[axis] - margins->before[axis]) / 2 * grid->voxel[axis];
    }
    return grown;
}

static void hold(const tl_grid *grid, int axis, double position, tl_margins *margins)
{
    const double slack = 0.01;
    double index = (position - tl_grid_position(grid, axis, 0)) / grid->voxel[axis];
    if (!isfinite(index)) return;
    index = fmin(fmax(index, -(double)TL_MAX_LENGTH), (double)TL_MAX_LENGTH);
    margins->before[axis] = tl_max(margins->before[axis], (int64_t)ceil(-index - 0.5 - slack));
    margins->after[axis] =
        tl_max(margins->after[axis], (int64_t)ceil(index + 0.5 - slack) - grid->size[axis]);
}

tl_ray tl_ray_past_axis(const tl_scan *scan, int64_t view, double column, double row)
{
    tl_ray ray = tl_scan_ray(scan, view, column, row);
    ray.direction = tl_scaled(ray.direction, 1 / hypot(ray.direction.x, ray.direction.y));
    ray.origin = tl_moved(ray.origin, -(ray.origin.x * ray.direction.x + ray.origin.y * ray.direction.y),
                          ray.direction);
    return ray;
}

static bool misses_from_above(const tl_grid *grid, tl_ray ray)
{
    double across = (ray.origin.x - grid->centre[0]) * ray.direction.y -
                    (ray.origin.y - grid->centre[1]) * ray.direction.x;
    return 2 * fabs(across) > (double)(grid->size[0] + 1) * grid->voxel[0] * fabs(ray.direction.y) +
                                  (double)(grid->size[1] + 1) * grid->voxel[1] * fabs(ray.direction.x);
}

/* The radius that holds the object, and whether any of it is outside the grid as seen from above. */
static double object_radius(const tl_scan *scan, const tl_grid *grid, const tl_silhouette *seen,
                            int64_t count, bool *outside)
{
    double radius = 0;
    for (int64_t i = 0; i < 2 * count; i++) {
        int64_t column = seen[i / 2].columns[i % 2];
        bool truncated = column == (i % 2 ? scan->options.columns - 1 : 0);
        tl_ray ray =
            tl_ray_past_axis(scan, seen[i / 2].view, (double)column, (double)(scan->options.rows - 1) / 2);
        ray.origin = tl_scaled(ray.origin, truncated ? TRUNCATED : 1);
        *outside |= misses_from_above(grid, ray);
        radius = fmax(radius, SPARE * hypot(ray.origin.x, ray.origin.y));
    }
    return radius;
}

/* Where the silhouette ends within the detector, the object ends no farther out than that ray does at the
 * axis. Otherwise it goes on, and the last row leaves it at its far side. */
static void include_heights(const tl_scan *scan, const tl_silhouette *seen, double radius, tl_range *heights)
{
    for (int corner = 0; corner < 6; corner++) {
        const int end = corner % 2, side = corner / 2;
        double column =
            side < 2 ? (double)seen->columns[side] : (double)(seen->columns[0] + seen->columns[1]) / 2;
        tl_ray ray = tl_ray_past_axis(scan, seen->view, column, (double)seen->rows[end] + end - 0.5);
        bool goes_on = seen->rows[end] == (end ? scan->options.rows - 1 : 0);
        double rise = goes_on ? radius * fabs(ray.direction.z) : 0;
        *heights =
            (tl_range){fmin(heights->low, ray.origin.z - rise), fmax(heights->high, ray.origin.z + rise)};
    }
}

/* A few rows far from a cone's mid-plane look like laminography too, but their detector stands upright. */
static bool is_tilted(const tl_scan *scan)
{
    tl_vector normal = tl_cross(scan->views[0].column_step, scan->views[0].row_step);
    return tl_is_laminography(scan) && fabs(normal.z) > sin(tl_radians(5)) * tl_length(normal);
}

/* Laminography's object is a plate, which the rays cross through the grid's top and bottom. */
static void hold_plate(const tl_scan *scan, const tl_grid *grid, const tl_silhouette *seen,
                       tl_margins *margins)
{
    for (int corner = 0; corner < 8; corner++) {
        tl_ray ray = tl_scan_ray(scan, seen->view, (double)seen->columns[corner & 1],
                                 (double)seen->rows[corner >> 1 & 1]);
        double height = tl_grid_position(grid, 2, corner >> 2 ? (double)(grid->size[2] - 1) : 0);
        tl_vector point = tl_moved(ray.origin, (height - ray.origin.z) / ray.direction.z, ray.direction);
        hold(grid, 0, point.x, margins);
        hold(grid, 1, point.y, margins);
    }
}

static bool is_reasonable(const tl_scan *scan, const tl_grid *grid, const tl_margins *margins,
                          tl_view_map *maps)
{
    const tl_scan_options *shape = &scan->options;
    tl_grid grown = tl_grid_with_margins(grid, margins);
    double field =
        (double)shape->columns * (double)tl_max(shape->columns, shape->views) * (double)shape->rows;
    if ((double)grown.size[0] * (double)grown.size[1] * (double)grown.size[2] >
        MOST_GROWTH * fmax((double)tl_element_count(grid->size), field))
        return false;
    for (int axis = 0; axis < 3; axis++) grown.size[axis] += 2; /* as the projectors ask */
    return tl_scan_maps(scan, &grown, maps, NULL) == TL_OK;
}

double tl_pixel_at_axis(const tl_scan *scan, int axis)
{
    return tl_length(axis ? scan->views[0].row_step : scan->views[0].column_step) / tl_magnification(scan, 0);
}

double tl_narrow_margins(const tl_scan *scan, const tl_grid *grid, tl_margins *margins)
{
    const double coarse = fmax(COARSER * fmin(grid->voxel[0], grid->voxel[1]), tl_pixel_at_axis(scan, 0));
    tl_margins narrow = *margins;
    for (int axis = 0; axis < 2; axis++) {
        const int64_t most = (int64_t)fmin(
            fmax((double)grid->size[axis] / 4, NARROWEST * coarse / grid->voxel[axis]), TL_MAX_LENGTH);
        narrow.before[axis] = tl_min(narrow.before[axis], most);
        narrow.after[axis] = tl_min(narrow.after[axis], most);
    }
    const tl_grid whole = tl_grid_with_margins(grid, margins), part = tl_grid_with_margins(grid, &narrow);
    if ((double)whole.size[0] * (double)whole.size[1] <
        LEAST_SAVING * (double)part.size[0] * (double)part.size[1])
        return 0;
    *margins = narrow;
    return coarse;
}

tl_status tl_limit_margins(const tl_scan *scan, const tl_grid *grid, tl_margins *margins, tl_error *error)
{
    tl_view_map *maps = tl_allocate(scan->options.views, sizeof *maps, error);
    if (!maps) return TL_ERROR_MEMORY;
    for (int64_t total = 1; total > 0 && !is_reasonable(scan, grid, margins, maps);) {
        margins->too_narrow = true;
        total = 0;
        for (int axis = 0; axis < 3; axis++) {
            total += margins->before[axis] = margins->before[axis] * 7 / 8;
            total += margins->after[axis] = margins->after[axis] * 7 / 8;
        }
    }
    free(maps);
    return TL_OK;
}

tl_status tl_find_object_frame(tl_orbit *own, const tl_scan *scan, tl_error *error)
{
    const double wobble = 0.01; /* in radians, and of the detector's width */
    *own = (tl_orbit){scan, tl_affine_identity(), NULL};
    if (scan->degrees) return TL_OK;
    const tl_vector axis = tl_axis_of_turning(scan);
    const bool leans = hypot(axis.x, axis.y) > wobble;
    tl_affine frame = leans ? tl_turn_to_z(axis) : own->frame;
    if (!tl_turns_about(scan, axis) || !tl_centre_frame(&frame, scan)) return TL_OK;
    const double width =
        (double)scan->options.columns * tl_length(scan->views[0].column_step) / tl_magnification(scan, 0);
    if (!leans && hypot(frame.rows[0][3], frame.rows[1][3]) < wobble * width) return TL_OK;
    TL_TRY(tl_moved_scan(&frame, scan, &own->moved, error));
    own->scan = own->moved;
    own->frame = frame;
    return TL_OK;
}

tl_margins tl_find_margins(const tl_scan *scan, const tl_orbit *own, const tl_grid *grid,
                           const tl_silhouette *silhouettes, int64_t count, bool sideways)
{
    tl_margins margins = {0};
    const double *along = own->frame.rows[2];
    const bool leans = along[2] != 1;
    if (is_tilted(own->scan)) {
        for (int64_t i = 0; i < count && sideways; i++) hold_plate(scan, grid, &silhouettes[i], &margins);
        return margins;
    }
    tl_grid shifted = *grid;
    for (int i = 0; i < 2; i++) shifted.centre[i] += own->frame.rows[i][3];
    bool outside = leans;
    const double radius = margins.radius = object_radius(own->scan, &shifted, silhouettes, count, &outside);
    tl_range heights = {INFINITY, -INFINITY};
    for (int64_t i = 0; i < count; i++) include_heights(own->scan, &silhouettes[i], radius, &heights);

    /* The box around that cylinder. */
    const tl_affine back = tl_affine_inverse(&own->frame);
    for (int i = 0; i < 3; i++) {
        const bool lengthwise = fabs(along[i]) >= fmax(fabs(along[(i + 1) % 3]), fabs(along[(i + 2) % 3]));
        const bool planar = scan->options.rows == 1 && grid->size[i] == 1;
        if (lengthwise ? planar : !(outside && sideways)) continue;
        const double reach = radius * sqrt(fmax(1 - along[i] * along[i], 0));
        for (int corner = 0; corner < 4; corner++)
            hold(grid, i,
                 back.rows[i][3] + along[i] * (corner & 1 ? heights.high : heights.low) +
                     (corner & 2 ? reach : -reach),
                 &margins);
    }
    return margins;
}
