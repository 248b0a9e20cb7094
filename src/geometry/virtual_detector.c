#include "geometry/virtual_detector.h"

#include "core/array.h"
#include "core/memory.h"
#include "geometry/grid.h"

#include <stdlib.h>

/* A pixel's size in voxels at the grid's centre, under the finest real pixels and under coarse ones. Pixels
 * as large as the voxels would beat against them, and solvers would draw that moire. */
static const tl_range WIDTHS = {0.625, 0.85}, HEIGHTS = {0.8, 0.9};
static const double MOST_TO_A_PIXEL = 2; /* of a coarse real detector, along each side */

/* Degrees of a ray from its view's axis, seen from above, and from the level. */
static const double WIDEST = 85, STEEPEST = 60;
static const double STEEPEST_LINE = 2; /* the slope of a real line of pixels on this detector */

/* One view's plane, through the grid's centre. A point lands at (right, up) / ahead, in pixels from the
 * corner of one of them. Each of the three is linear in the point. */
typedef struct plane {
    bool cone;
    int axis;
    tl_vector origin, normal, right, up;
    double distance; /* of a cone's source */
    double pitch[2], shift[2];
    tl_range columns, rows, room; /* those that are needed; and columns that may be */
} plane;

typedef struct projective {
    tl_vector rows[3];
} projective;

/* `weight` is 1 for a point less the origin, and 0 for a step. */
static tl_vector landing(const plane *on, tl_vector offset, double weight)
{
    const double ahead = on->cone ? tl_dot(offset, on->normal) / on->distance : weight;
    return (tl_vector){tl_dot(offset, on->right) / on->pitch[0] + on->shift[0] * ahead,
                       tl_dot(offset, on->up) / on->pitch[1] + on->shift[1] * ahead, ahead};
}

static tl_vector applied(const projective *map, double x, double y)
{
    const tl_vector point = {x, y, 1};
    const double ahead = tl_dot(map->rows[2], point);
    return (tl_vector){tl_dot(map->rows[0], point) / ahead, tl_dot(map->rows[1], point) / ahead, ahead};
}

/* Between the real detector and the plane. Real pixel k of line l covers (k, l) to (k + 1, l + 1). */
typedef struct both_ways {
    projective there, back;
} both_ways;

static both_ways maps_of(const plane *on, tl_vector corner, tl_vector along, tl_vector across)
{
    const tl_vector a = landing(on, along, 0), b = landing(on, across, 0),
                    c = landing(on, tl_moved(corner, -1, on->origin), 1);
    return (both_ways){{{{a.x, b.x, c.x}, {a.y, b.y, c.y}, {a.z, b.z, c.z}}},
                       {{tl_cross(b, c), tl_cross(c, a), tl_cross(a, b)}}};
}

/* How a coordinate of a map's image changes with x and with y. */
static tl_vector gradient(const projective *map, int coordinate, double x, double y)
{
    const tl_vector at = applied(map, x, y);
    return tl_scaled(tl_moved(map->rows[coordinate], coordinate ? -at.y : -at.x, map->rows[2]), 1 / at.z);
}

static void include(tl_range *range, double value)
{
    *range = (tl_range){fmin(range->low, value), fmax(range->high, value)};
}

static tl_range common(tl_range a, tl_range b)
{
    return (tl_range){fmax(a.low, b.low), fmin(a.high, b.high)};
}

/* The whole pixels that a range touches, and some more. Rounding does not add one. */
static tl_range pixels_of(tl_range range, double margin)
{
    return (tl_range){floor(range.low - margin + 1e-9), ceil(range.high + margin - 1e-9)};
}

static bool is_empty(const plane *on)
{
    return on->columns.low >= on->columns.high || on->rows.low >= on->rows.high;
}

/* In millimetres, as are the voxel and the real pixel. */
static double pitch_for(tl_range sizes, double voxel, double pixel)
{
    return fmax(fmax(sizes.high * fmin(voxel, pixel), sizes.low * voxel), pixel / MOST_TO_A_PIXEL);
}

/* Returns the real pixels to one of the plane's, or NaN if the rays run along z. */
static double place_plane(plane *on, const tl_view *view, const tl_grid *whole)
{
    const tl_vector centre = {whole->centre[0], whole->centre[1], whole->centre[2]},
                    ray = on->cone ? tl_moved(centre, -1, view->source) : view->source;
    on->origin = on->cone ? view->source : centre;
    on->distance = hypot(ray.x, ray.y);
    on->normal = (tl_vector){ray.x / on->distance, ray.y / on->distance, 0};
    on->right = (tl_vector){on->normal.y, -on->normal.x, 0};
    on->up = tl_moved((tl_vector){0, 0, 1}, on->cone ? 0 : -ray.z / on->distance, on->normal);
    on->axis = tl_major_axis(ray.x, ray.y, 0);
    on->pitch[0] = on->pitch[1] = 1;

    const projective back = maps_of(on, view->centre, view->column_step, view->row_step).back;
    const double height = on->cone ? ray.z : 0;
    const tl_vector columns = gradient(&back, 0, 0, height), rows = gradient(&back, 1, 0, height);
    const double per_mm[] = {hypot(columns.x, rows.x), hypot(columns.y, rows.y)};
    on->pitch[0] = pitch_for(WIDTHS, whole->voxel[!on->axis], 1 / per_mm[0]);
    on->pitch[1] = pitch_for(HEIGHTS, whole->voxel[2], 1 / per_mm[1]);
    /* Rows count from the grid's foot, so they lie alike on its slices at any height of the source. */
    on->shift[1] = (on->origin.z - tl_grid_position(whole, 2, -0.5)) / on->pitch[1];
    return on->pitch[0] * per_mm[0] * on->pitch[1] * per_mm[1];
}

/* The real detector, as lines that run rightwards on the plane and follow each other upwards. */
typedef struct real_lines {
    both_ways maps;
    int32_t count, length;
    bool sideways; /* they are its columns */
    tl_line_layout layout;
} real_lines;

static real_lines lines_of(const plane *on, const tl_view *view, const tl_scan_options *shape)
{
    const int32_t counts[] = {(int32_t)shape->columns, (int32_t)shape->rows};
    const tl_vector steps[] = {view->column_step, view->row_step};
    const bool sideways = fabs(tl_dot(tl_unit(steps[1]), on->right)) >
                          (1 + 0x1p-20) * fabs(tl_dot(tl_unit(steps[0]), on->right));
    const both_ways centred = maps_of(on, view->centre, steps[sideways], steps[!sideways]);
    const tl_vector x = gradient(&centred.there, 0, 0, 0), y = gradient(&centred.there, 1, 0, 0);
    const int32_t along = x.x < 0 ? -1 : 1, across = (x.x * y.y - x.y * y.x) * along < 0 ? -1 : 1;
    real_lines lines = {.count = counts[!sideways], .length = counts[sideways], .sideways = sideways};
    const tl_vector corner = tl_moved(tl_moved(view->centre, -along * lines.length / 2., steps[sideways]),
                                      -across * lines.count / 2., steps[!sideways]);
    lines.maps = maps_of(on, corner, tl_scaled(steps[sideways], along), tl_scaled(steps[!sideways], across));
    lines.layout.step = along * (sideways ? counts[0] : 1);
    lines.layout.line = across * (sideways ? 1 : counts[0]);
    lines.layout.first = (along < 0 ? (1 - lines.length) * lines.layout.step : 0) +
                         (across < 0 ? (1 - lines.count) * lines.layout.line : 0);
    return lines;
}

/* Where the edges between the real lines cross each of the plane's columns, of which line 0 is at `left`. */
static tl_line_maps up_columns(const real_lines *lines, double left, double bottom)
{
    const tl_vector line = lines->maps.back.rows[1], ahead = lines->maps.back.rows[2];
    const tl_vector foot = {left, bottom, 1};
    return (tl_line_maps){.first = {tl_dot(ahead, foot), -tl_dot(line, foot), -ahead.y, line.y},
                          .change = {.a = ahead.x, .b = -line.x}};
}

static tl_line_maps along_lines(const real_lines *lines, double left)
{
    const tl_vector ahead = lines->maps.there.rows[2],
                    right = tl_moved(lines->maps.there.rows[0], -left, ahead);
    return (tl_line_maps){.first = {right.x, right.z + right.y / 2, ahead.x, ahead.z + ahead.y / 2},
                          .change = {.b = right.y, .d = ahead.y}};
}

/* Finds the columns that the real detector reads, its rows to one of the plane's pixels, and the millimetres
 * that its lines rise by in a pixel. False if it is not wholly ahead, or they are too steep. */
static bool cover_detector(plane *on, const real_lines *lines, double *reach, double *shear)
{
    tl_range columns = {INFINITY, -INFINITY};
    for (int top = 0; top < 2; top++) {
        tl_vector ends[2];
        for (int i = 0; i < 2; i++) {
            ends[i] = applied(&lines->maps.there, i * lines->length, top * lines->count);
            const tl_vector rows = gradient(&lines->maps.back, !lines->sideways, ends[i].x, ends[i].y);
            *reach = fmax(*reach, fabs(rows.x) + fabs(rows.y));
            include(&columns, ends[i].x);
        }
        if (!(ends[0].z > 0 && ends[1].z > 0 &&
              fabs(ends[1].y - ends[0].y) * on->pitch[1] <
                  STEEPEST_LINE * (ends[1].x - ends[0].x) * on->pitch[0]))
            return false;
        *shear = fmax(*shear, fabs(ends[1].y - ends[0].y) * on->pitch[1] / lines->length);
    }
    on->columns = pixels_of(columns, TL_REMAP_REACH);
    return true;
}

/* Cuts the columns to the slab's footprint, and gives its rows. False if it is not wholly ahead. */
static bool cover_slab(plane *on, const tl_grid *slab)
{
    tl_range columns = {INFINITY, -INFINITY};
    on->rows = columns;
    const double border = 2 * (fabs(on->normal.x) * slab->voxel[0] + fabs(on->normal.y) * slab->voxel[1]);
    for (int corner = 0; corner < 8; corner++) {
        double at[3];
        for (int i = 0; i < 3; i++)
            at[i] = tl_grid_position(slab, i, (double)((corner >> i & 1) * slab->size[i]) - 0.5);
        const tl_vector point = landing(on, tl_moved((tl_vector){at[0], at[1], at[2]}, -1, on->origin), 1);
        if (on->cone && !(point.z * on->distance > border)) return false;
        include(&columns, point.x / point.z);
        include(&on->rows, point.y / point.z);
    }
    on->columns = common(on->columns, pixels_of(columns, 0));
    return true;
}

/* Radians from the plane's normal to the view's axis, rightwards. */
static double axis_angle(const plane *on)
{
    return atan(on->axis ? on->right.y / on->normal.y : on->right.x / on->normal.x);
}

/* Columns stay clear of the planes of voxels, and of the point where the real lines meet. */
static tl_range room_for_columns(const plane *on, const real_lines *lines)
{
    tl_range room = {-INFINITY, INFINITY};
    const double angle = axis_angle(on), widest = tl_radians(WIDEST), scale = on->distance / on->pitch[0];
    if (on->cone)
        room = (tl_range){scale * tan(fmax(angle, 0) - widest), scale * tan(fmin(angle, 0) + widest)};
    const double right = lines->maps.there.rows[0].x, ahead = lines->maps.there.rows[2].x;
    if (ahead > 0) room.high = fmin(room.high, right / ahead - 1);
    if (ahead < 0) room.low = fmax(room.low, right / ahead + 1);
    return (tl_range){ceil(room.low), floor(room.high)};
}

/* Cuts the rows to those that the real detector reads. False if their rays are too steep. */
static bool cover_rows(plane *on, const real_lines *lines, double *slant)
{
    const tl_line_maps maps = up_columns(lines, 0, 0);
    tl_range read = {INFINITY, -INFINITY};
    double widest = 0;
    for (int side = 0; side < 2; side++) {
        const double column = side ? on->columns.high : on->columns.low;
        include(&read, tl_edge_at(tl_map_of_line(&maps, column), 0));
        include(&read, tl_edge_at(tl_map_of_line(&maps, column), lines->count));
        widest =
            fmax(widest, fabs((on->cone ? atan(column * on->pitch[0] / on->distance) : 0) - axis_angle(on)));
    }
    const tl_range seen = common(read, on->rows);
    const double highest = fmax(on->shift[1] - seen.low, seen.high - on->shift[1]) * on->pitch[1],
                 slope = on->cone ? highest / on->distance : hypot(on->up.x, on->up.y);
    /* A column takes its heights from its middle, which may pass beside the slab. */
    *slant = fmin(slope, tan(tl_radians(STEEPEST))) * tan(widest) * on->pitch[0] / on->pitch[1] / 2;
    on->rows = common(pixels_of(read, TL_REMAP_REACH), pixels_of(on->rows, *slant));
    return seen.low >= seen.high || slope <= tan(tl_radians(STEEPEST));
}

static bool survey_view(tl_virtual_detector *self, plane *on, const tl_scan *scan, int64_t index,
                        const tl_grid *whole, const tl_grid *slab)
{
    const tl_view view = tl_level_view(scan, index);
    on->cone = tl_scan_is_cone(scan);
    const double fineness = place_plane(on, &view, whole);
    if (!isfinite(fineness)) return false;
    self->fineness = fmin(self->fineness, fineness);
    const real_lines lines = lines_of(on, &view, &scan->options);
    double rows_to_a_pixel = 0, shear = 0, slant = 0;
    if (!cover_detector(on, &lines, &rows_to_a_pixel, &shear) || !cover_slab(on, slab)) return false;
    self->shear = fmax(self->shear, shear / whole->voxel[2]);
    on->room = room_for_columns(on, &lines);
    if (is_empty(on)) return true;
    if (on->columns.low < on->room.low || on->columns.high > on->room.high || !cover_rows(on, &lines, &slant))
        return false;
    self->reach = fmax(self->reach, (TL_REMAP_REACH + 1 + slant) * rows_to_a_pixel);
    return true;
}

/* The window moves only where it must, since neighbouring views are faster if they read the same voxels. */
static void move_window(const plane *on, const tl_scan_options *shape, double corner[2])
{
    const double columns = (double)shape->columns, rows = (double)shape->rows;
    if (!is_empty(on)) {
        corner[0] = fmin(fmax(corner[0], on->columns.high - columns), on->columns.low);
        corner[1] = fmin(fmax(corner[1], on->rows.high - rows), on->rows.low);
    }
    corner[0] = fmin(fmax(corner[0], on->room.low), on->room.high - columns);
}

static void place_view(tl_virtual_detector *self, const plane *on, const tl_scan *scan, int64_t index,
                       const double corner[2])
{
    const int32_t columns = (int32_t)self->scan.options.columns, rows = (int32_t)self->scan.options.rows;
    const tl_view real = tl_level_view(scan, index);
    tl_view *view = &self->scan.views[index];
    *view = (tl_view){real.source,
                      tl_moved(on->origin, on->cone ? on->distance : 0, on->normal),
                      tl_scaled(on->right, on->pitch[0]),
                      {0, 0, on->pitch[1]}};
    view->centre = tl_moved(view->centre, corner[0] + columns / 2., view->column_step);
    view->centre = tl_moved(view->centre, corner[1] + rows / 2. - on->shift[1], view->row_step);
    self->axes[index] = on->axis;

    const real_lines lines = lines_of(on, &real, &scan->options);
    const tl_line_layout by_columns = {0, 1, columns}, by_rows = {0, columns, 1};
    const tl_line_maps up = up_columns(&lines, corner[0] + 0.5, corner[1]),
                       along = along_lines(&lines, corner[0]);
    self->passes[0][index] =
        (tl_line_maps){up.first, up.change, columns, rows, lines.count, by_columns, by_columns};
    self->passes[1][index] =
        (tl_line_maps){along.first, along.change, lines.count, columns, lines.length, by_rows, lines.layout};
    self->most_lines = tl_max(self->most_lines, lines.count);
    self->longest_line = tl_max(self->longest_line, lines.length);
}

static bool lay(tl_virtual_detector *self, plane *planes, const tl_scan *scan, const tl_grid *whole,
                const tl_grid *slab)
{
    const tl_scan_options *real = &scan->options;
    double columns = 2, rows = 2, room = TL_MAX_LENGTH; /* one row could make a problem in two dimensions */
    for (int64_t index = 0; index < real->views; index++) {
        plane *on = &planes[index];
        if (!survey_view(self, on, scan, index, whole, slab)) return false;
        room = fmin(room, on->room.high - on->room.low);
        if (is_empty(on)) continue;
        columns = fmax(columns, on->columns.high - on->columns.low);
        rows = fmax(rows, on->rows.high - on->rows.low);
    }
    const double longest = fmax(rows, (double)tl_max(real->rows, real->columns));
    if (columns > room || rows > TL_MAX_LENGTH || columns * longest > INT32_MAX) return false;
    self->scan.options = (tl_scan_options){
        .beam = real->beam, .views = real->views, .rows = (int64_t)rows, .columns = (int64_t)columns};
    double corner[2] = {-floor(columns / 2), -floor(rows / 2)};
    for (int64_t index = 0; index < real->views; index++) {
        move_window(&planes[index], &self->scan.options, corner);
        place_view(self, &planes[index], scan, index, corner);
    }
    return true;
}

tl_status tl_lay_virtual_detector(tl_virtual_detector *self, const tl_scan *scan, const tl_grid *whole,
                                  const tl_grid *slab, tl_error *error)
{
    const tl_scan_options *real = &scan->options;
    *self = (tl_virtual_detector){.fineness = INFINITY};
    if (real->curved || real->rows * real->columns > INT32_MAX) return TL_OK;
    plane *planes = tl_allocate(real->views, sizeof *planes, error);
    self->scan.views = tl_allocate(real->views, sizeof *self->scan.views, error);
    self->axes = tl_allocate(real->views, sizeof *self->axes, error);
    self->passes[0] = tl_allocate(real->views, 2 * sizeof **self->passes, error);
    const bool allocated = planes && self->scan.views && self->axes && self->passes[0];
    if (allocated) {
        self->passes[1] = self->passes[0] + real->views;
        self->fits = lay(self, planes, scan, whole, slab);
    }
    free(planes);
    return allocated ? TL_OK : TL_ERROR_MEMORY;
}

void tl_virtual_detector_free(tl_virtual_detector *self)
{
    free(self->scan.views);
    free(self->axes);
    free(self->passes[0]);
    *self = (tl_virtual_detector){0};
}

tl_status tl_virtual_rays(const tl_virtual_detector *self, const tl_grid *slab, tl_rays *rays,
                          tl_error *error)
{
    TL_TRY(tl_rays_init(rays, &self->scan, slab, error));
    bool level = !rays->space.cone;
    for (int64_t index = 0; index < rays->count; index++) {
        rays->views[index].axis = self->axes[index];
        level &= rays->views[index].source[2] == 0;
    }
    rays->standing = true;
    rays->ray_class = level ? TL_RAYS_SLICES : TL_RAYS_UPRIGHT;
    return TL_OK;
}
