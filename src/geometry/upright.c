#include "geometry/upright.h"

#include "core/memory.h"
#include "geometry/detector.h"
#include "geometry/helix.h"
#include "geometry/orbit.h"
#include "geometry/orbit_frame.h"

#include <stdlib.h>

/* A row that rises by fewer pixels than this from end to end is filtered as it lies. */
static const double LEVEL_ROW = 0.5;
/* A parallel beam's slices are independent only if its rows are level. Vectors in float32 rise by less. */
static const double LEVEL_PARALLEL_ROW = 1e-3;
/* A roll that stays this near to its mean harms less than it would cost to follow. */
static const double STEADY_ROLL_DEGREES = 2;
/* Columns are set along the grid's z if that turns them by no more than this, and moves their ends by no more
 * than this share of the way from the axis to the nearer edge. */
static const double MOST_LEAN_DEGREES = 3, MOST_LEAN_SHARE = 0.05;
static const double FEW_COLUMNS = 32;
static const double WIDEST_FAN_DEGREES = 80;

static tl_vector along_with(tl_vector vector, tl_vector guide)
{
    return tl_scaled(tl_unit(vector), tl_dot(vector, guide) < 0 ? -1 : 1);
}

/* In a flat detector, the line that the source's path lies along when seen from the detector's centre. */
static tl_vector level_direction(const tl_scan *scan, int64_t view)
{
    const tl_view *at = &scan->views[view];
    const tl_vector tangent = tl_view_tangent(scan, view);
    return along_with(tl_cross(tl_cross(at->column_step, at->row_step),
                               tl_cross(tangent, tl_central_direction(scan, view))),
                      tangent);
}

/* In view 0's detector, and averaged over the views, whose detectors may shake. */
static tl_vector mean_level_direction(const tl_scan *scan, const tl_detector *first)
{
    tl_vector sum = {0};
    for (int64_t view = 0; view < tl_distinct_views(scan); view++) {
        tl_detector detector = tl_detector_of(scan, view);
        sum = tl_moved(sum, 1,
                       tl_carry(&detector, first, along_with(level_direction(scan, view), detector.axes[0])));
    }
    return tl_unit(sum);
}

/* Whether a flat detector turns in its own plane against the source's path, as in planar CT. */
static bool spins(const tl_scan *scan, const tl_detector *first, tl_vector mean)
{
    for (int64_t view = 0; view < tl_distinct_views(scan); view++) {
        const tl_detector detector = tl_detector_of(scan, view);
        const tl_vector carried = tl_unit(tl_carry(first, &detector, mean));
        if (!(fabs(tl_dot(carried, level_direction(scan, view))) > cos(tl_radians(STEADY_ROLL_DEGREES))))
            return true;
    }
    return false;
}

static tl_status check_arcs(const tl_scan *scan, const tl_detector *first, tl_error *error)
{
    if (fabs(tl_dot(tl_unit(first->axes[1]), tl_view_tangent(scan, 0))) > sqrt(0.5) + 1e-9)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "filtered back projection needs a curved detector's arc to run around the axis, but "
                       "it is rolled by over 45 degrees: " TL_USE_A_SOLVER);
    for (int end = 0; end < 2; end++) {
        double fan = tl_degrees(fabs(tl_fan_position(scan, 0, 2 * end * first->middle[0], first->middle[1])));
        if (fan > WIDEST_FAN_DEGREES)
            return TL_FAIL(error, TL_ERROR_INPUT,
                           "the curved detector reaches %.1f degrees from the central ray, but filtered back "
                           "projection takes at most %g: " TL_USE_A_SOLVER,
                           fan, WIDEST_FAN_DEGREES);
    }
    return TL_OK;
}

/* How the new detector lies on the real one. */
typedef struct layout {
    const tl_scan *scan;
    tl_detector first;
    tl_vector level; /* in view 0, if the detector is flat */
    bool spins;
    double axis_column, shift;
    const tl_vector *plumb; /* the direction of every view's columns; or NULL */
} layout;

/* The new detector, centred on a real pixel. A curved one's touches the arc at the central ray. */
static tl_view upright_plane(const layout *self, int64_t index)
{
    const tl_scan *scan = self->scan;
    const tl_view *view = &scan->views[index];
    const tl_detector real = tl_detector_of(scan, index);
    const double *middle = real.middle, row = floor(middle[1]);
    double pixel[] = {tl_length(view->column_step), tl_length(view->row_step)};
    tl_vector across, normal = tl_cross(view->column_step, view->row_step), upward = view->row_step;
    if (real.bend != 0) {
        across = along_with(tl_view_tangent(scan, index), view->column_step);
        normal = tl_cross(across, view->row_step);
    } else if (self->spins) {
        across = level_direction(scan, index);
        upward = tl_cross(across, tl_central_direction(scan, index));
        pixel[0] = pixel[1] = fmin(pixel[0], pixel[1]);
    } else {
        across = tl_unit(tl_carry(&self->first, &real, self->level));
    }
    tl_view plane = {view->source, view->centre, tl_scaled(across, pixel[0]),
                     tl_scaled(along_with(tl_cross(normal, across), upward), pixel[1])};
    if (self->plumb) plane.row_step = tl_scaled(along_with(*self->plumb, plane.row_step), pixel[1]);
    /* A roll turns about the middle, so the default grid's slices still land on rows. */
    plane.centre = real.bend != 0
                       ? tl_pixel_point(scan, index, round(self->axis_column), row)
                       : tl_moved(tl_moved(view->centre, floor(middle[0]) - middle[0], plane.column_step),
                                  row - middle[1], plane.row_step);
    plane.centre = tl_moved(plane.centre, self->shift, plane.column_step);
    return plane;
}

/* The whole pixels of the plane that are kept, as first and last. */
typedef struct extent {
    double columns[2], rows[2];
} extent;

/* Rows take in every real pixel. Columns are as wide as a level line across the detector. Over a full turn,
 * the narrow side ends where every row does, as far as the wide side makes up for it. */
static extent measure_extent(const tl_scan *scan, const tl_detector *real, const tl_detector *plane,
                             bool full_turn)
{
    const double columns[] = {0, fmin(fmax(tl_fan_column(scan, 0, 0), 0), 2 * real->middle[0]),
                              2 * real->middle[0]};
    tl_pixel at[3][3];
    extent kept = {.rows = {INFINITY, -INFINITY}};
    for (int i = 0; i < 3; i++)
        for (int j = 0; j < 3; j++) {
            at[i][j] = tl_locate(plane, tl_pixel_point(scan, 0, columns[i], j * real->middle[1]));
            kept.rows[0] = fmin(kept.rows[0], round(at[i][j].row));
            kept.rows[1] = fmax(kept.rows[1], round(at[i][j].row));
        }
    double cosine = real->bend != 0 ? 1 : tl_dot(tl_unit(real->axes[0]), tl_unit(plane->axes[0]));
    double axis = at[1][1].column, sides[2] = {axis - at[0][1].column, at[2][1].column - axis};
    int narrow = sides[1] < sides[0];
    for (int side = 0; side < 2; side++) {
        const tl_pixel *edge = at[side ? 2 : 0];
        double reach = sides[side] / (cosine * cosine);
        if (full_turn && side == narrow) {
            double lean = reach - sides[side] + fabs(edge[2].column - edge[0].column) / 2;
            reach -= fmin(fmin(lean, sides[!side] - sides[side]), 0.75 * reach);
        }
        kept.columns[side] = round(side ? axis + reach : axis - reach);
    }
    return kept;
}

/* Rows take in every real pixel of every view, and columns the shortest level line through the centre. */
static extent measure_spinning_extent(const layout *self)
{
    const tl_scan *scan = self->scan;
    double half_width = INFINITY, half_height = 0;
    for (int64_t view = 0; view < scan->options.views; view++) {
        const tl_view plane = upright_plane(self, view);
        const tl_detector real = tl_detector_of(scan, view), ours = tl_plane_of(&plane, real.cone);
        double height = 0;
        for (int i = 0; i < 2; i++) {
            half_width =
                fmin(half_width, (real.middle[i] + 0.5) / fabs(tl_dot(plane.column_step, real.duals[i])));
            height += real.middle[i] * fabs(tl_dot(real.axes[i], ours.duals[1]));
        }
        half_height = fmax(half_height, height);
    }
    const double columns = fmax(round(2 * half_width), 1), rows = round(2 * half_height) + 1;
    return (extent){{-floor((columns - 1) / 2), floor(columns / 2)},
                    {-floor((rows - 1) / 2), floor(rows / 2)}};
}

static tl_status make_scan(const layout *self, extent kept, tl_scan **upright, tl_error *error)
{
    tl_scan shape = *self->scan;
    shape.options.curved = false;
    shape.options.columns = (int64_t)fmin(kept.columns[1] - kept.columns[0] + 1, 1e18);
    shape.options.rows = (int64_t)fmin(kept.rows[1] - kept.rows[0] + 1, 1e18);
    tl_view *views = tl_allocate(shape.options.views, sizeof *views, error);
    if (!views) return TL_ERROR_MEMORY;
    for (int64_t view = 0; view < shape.options.views; view++) {
        tl_view *plane = &views[view];
        *plane = upright_plane(self, view);
        plane->centre = tl_moved(plane->centre, (kept.columns[0] + kept.columns[1]) / 2, plane->column_step);
        plane->centre = tl_moved(plane->centre, (kept.rows[0] + kept.rows[1]) / 2, plane->row_step);
    }
    tl_status status = tl_scan_with_views(&shape, views, shape.options.views, upright, error);
    free(views);
    return status;
}

/* Where few columns overlap, their shares change so fast that the filtered views cancel only if opposite
 * pixels coincide. This is how far the columns must move for that, by at most a quarter of a pixel. */
static double shift_to_match(const layout *self, const tl_view *plane)
{
    const tl_detector *real = &self->first;
    double axis = self->axis_column, narrow = fmin(axis, 2 * real->middle[0] - axis);
    if (!(narrow > 0 && narrow < FEW_COLUMNS && narrow < real->middle[0] / 2)) return 0;
    tl_detector frame = tl_plane_of(plane, real->cone);
    return remainder(tl_locate(&frame, tl_pixel_point(self->scan, 0, axis, real->middle[1])).column, 0.5);
}

/* A wobble would otherwise leave the back projector a detector in any pose, which takes twice as long. */
static bool is_nearly_along(const layout *self, tl_vector plumb)
{
    const tl_detector *real = &self->first;
    const double narrow = fmin(self->axis_column, 2 * real->middle[0] - self->axis_column) *
                          tl_length(real->axes[0]),
                 most = fmin(sin(tl_radians(MOST_LEAN_DEGREES)),
                             MOST_LEAN_SHARE * narrow / (real->middle[1] * tl_length(real->axes[1])));
    if (real->bend != 0 || self->shift != 0 || !(hypot(plumb.x, plumb.y) <= most)) return false;
    for (int64_t view = 0; view < tl_distinct_views(self->scan); view++)
        if (!(tl_length(tl_cross(tl_unit(upright_plane(self, view).row_step), plumb)) <= most)) return false;
    return true;
}

tl_status tl_upright_scan(const tl_scan *scan, tl_vector grid_z, tl_scan **upright, tl_error *error)
{
    *upright = NULL;
    layout self = {scan, tl_detector_of(scan, 0), .axis_column = tl_fan_column(scan, 0, 0)};
    const tl_detector *real = &self.first;
    const bool curved = real->bend != 0, tall = scan->options.rows > 1;
    if (curved) TL_TRY(check_arcs(scan, real, error));
    if (!curved) self.level = mean_level_direction(scan, real);
    self.spins = !curved && tall && spins(scan, real, self.level);
    tl_view view = upright_plane(&self, 0);
    /* Rays along the axis leave no level direction, which the weights refuse. */
    if (!isfinite(tl_length(view.row_step))) return TL_OK;
    if (self.spins) return make_scan(&self, measure_spinning_extent(&self), upright, error);
    /* A detector that is not on its side is within 45 degrees of level, unless its vectors are unsound. */
    if (!curved && !(tl_dot(tl_unit(view.column_step), tl_unit(real->axes[0])) > 0.5)) return TL_OK;
    double rise = fabs(tl_dot(view.column_step, real->duals[1])) * (double)scan->options.columns;
    bool needed = curved || (rise > (real->cone ? LEVEL_ROW : LEVEL_PARALLEL_ROW) && tall), full_turn = false;
    double shift = shift_to_match(&self, &view);
    if (needed || shift != 0) TL_TRY(tl_turns_fully(scan, &full_turn, error));
    if (full_turn && fabs(shift) > 1e-4)
        self.shift = shift;
    else if (!needed)
        return TL_OK;
    if (is_nearly_along(&self, grid_z)) self.plumb = &grid_z;
    view = upright_plane(&self, 0);
    tl_detector plane = tl_plane_of(&view, real->cone);
    return make_scan(&self, measure_extent(scan, real, &plane, full_turn), upright, error);
}
