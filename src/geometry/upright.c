#include "geometry/upright.h"

#include "core/memory.h"
#include "geometry/detector.h"
#include "geometry/orbit.h"

#include <inttypes.h>
#include <stdlib.h>

/* A row that rises by fewer pixels than this from end to end is filtered as it lies. */
static const double LEVEL_ROW = 0.5;
static const double FEW_COLUMNS = 32;
static const double WIDEST_FAN_DEGREES = 80;

static tl_vector along_with(tl_vector vector, tl_vector guide)
{
    return tl_scaled(tl_unit(vector), tl_dot(vector, guide) < 0 ? -1 : 1);
}

/* The horizontal direction in a flat detector. One that faces along the axis has many, so it takes the
 * source's. */
static tl_vector level_direction(const tl_scan *scan, int64_t view)
{
    const tl_view *at = &scan->views[view];
    tl_vector normal = tl_unit(tl_cross(at->column_step, at->row_step)),
              tangent = tl_view_tangent(scan, view);
    tl_vector level = fabs(normal.z) < 0.99 ? tl_cross(normal, (tl_vector){0, 0, 1})
                                            : tl_moved(tangent, -tl_dot(tangent, normal), normal);
    return along_with(level, at->column_step);
}

/* In view 0's detector, and averaged over the views, whose detectors may shake. */
static tl_vector mean_level_direction(const tl_scan *scan, const tl_detector *first)
{
    tl_vector sum = {0};
    for (int64_t view = 0; view < scan->options.views; view++) {
        tl_detector detector = tl_detector_of(scan, view);
        sum = tl_moved(sum, 1, tl_carry(&detector, first, level_direction(scan, view)));
    }
    return tl_unit(sum);
}

static tl_status check_arcs(const tl_scan *scan, const tl_detector *first, tl_error *error)
{
    if (fabs(tl_dot(tl_unit(first->axes[1]), tl_view_tangent(scan, 0))) > sqrt(0.5) + 1e-9)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "filtered back projection needs a curved detector's arc to run around the axis, but "
                       "it is rolled by over 45 degrees");
    for (int end = 0; end < 2; end++) {
        double fan = tl_degrees(fabs(tl_fan_position(scan, 0, 2 * end * first->middle[0], first->middle[1])));
        if (fan > WIDEST_FAN_DEGREES)
            return TL_FAIL(error, TL_ERROR_INPUT,
                           "the curved detector reaches %.1f degrees from the central ray, but filtered back "
                           "projection takes at most %g",
                           fan, WIDEST_FAN_DEGREES);
    }
    for (int64_t view = 1; view < scan->options.views; view++) {
        tl_detector detector = tl_detector_of(scan, view);
        if (fabs(detector.bend / first->bend - 1) * first->middle[0] > TL_RIGID_PIXELS ||
            fabs(detector.rise - first->rise) > TL_RIGID_PIXELS)
            return TL_FAIL(
                error, TL_ERROR_INPUT,
                "filtered back projection needs a curved detector that is fixed to its source, but "
                "in view %" PRId64 " it has moved",
                view);
    }
    return TL_OK;
}

/* The new detector in view 0, centred on a real pixel. A curved one's touches the arc at the central ray. */
static tl_view upright_plane(const tl_scan *scan, const tl_detector *real)
{
    const tl_view *view = &scan->views[0];
    tl_view plane = {.source = view->source};
    tl_vector across, normal = tl_cross(view->column_step, view->row_step);
    double column = floor(real->middle[0]), row = floor(real->middle[1]);
    if (real->bend != 0) {
        across = along_with(tl_view_tangent(scan, 0), view->column_step);
        normal = tl_cross(across, view->row_step);
        column = round(tl_fan_column(scan, 0, 0));
    } else {
        across = mean_level_direction(scan, real);
    }
    plane.column_step = tl_scaled(across, tl_length(view->column_step));
    plane.row_step =
        tl_scaled(along_with(tl_cross(normal, across), view->row_step), tl_length(view->row_step));
    plane.centre = tl_pixel_point(scan, 0, column, row);
    if (real->bend != 0) return plane;
    /* A roll turns about the middle, so the default grid's slices still land on rows. */
    plane.centre = tl_moved(tl_moved(view->centre, column - real->middle[0], plane.column_step),
                            row - real->middle[1], plane.row_step);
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

static tl_status carry_views(const tl_scan *scan, const tl_detector *real, tl_view plane, extent kept,
                             tl_scan **upright, tl_error *error)
{
    tl_scan_options options = tl_scan_defaults();
    options.beam = scan->options.beam;
    options.views = scan->options.views;
    options.feed = scan->options.feed;
    options.columns = (int64_t)fmin(kept.columns[1] - kept.columns[0] + 1, 1e18);
    options.rows = (int64_t)fmin(kept.rows[1] - kept.rows[0] + 1, 1e18);
    tl_vector centre = tl_moved(plane.centre, (kept.columns[0] + kept.columns[1]) / 2, plane.column_step);
    centre = tl_moved(tl_moved(centre, (kept.rows[0] + kept.rows[1]) / 2, plane.row_step), -1, real->origin);
    tl_view *views = tl_allocate(options.views, sizeof *views, error);
    if (!views) return TL_ERROR_MEMORY;
    for (int64_t view = 0; view < options.views; view++) {
        tl_detector to = tl_detector_of(scan, view);
        views[view] = (tl_view){scan->views[view].source, tl_moved(to.origin, 1, tl_carry(real, &to, centre)),
                                tl_carry(real, &to, plane.column_step), tl_carry(real, &to, plane.row_step)};
    }
    options.vectors = (const double *)views;
    tl_status status = tl_scan_create(&options, upright, error);
    free(views);
    return status;
}

/* Where few columns overlap, their shares change so fast that the filtered views cancel only if opposite
 * pixels coincide. This is how far the columns must move for that, by at most a quarter of a pixel. */
static double shift_to_match(const tl_scan *scan, const tl_detector *real, const tl_view *plane)
{
    double axis = tl_fan_column(scan, 0, 0), narrow = fmin(axis, 2 * real->middle[0] - axis);
    if (!(narrow > 0 && narrow < FEW_COLUMNS && narrow < real->middle[0] / 2)) return 0;
    tl_detector frame = tl_plane_of(plane, real->cone);
    return remainder(tl_locate(&frame, tl_pixel_point(scan, 0, axis, real->middle[1])).column, 0.5);
}

tl_status tl_upright_scan(const tl_scan *scan, tl_scan **upright, tl_error *error)
{
    *upright = NULL;
    tl_detector real = tl_detector_of(scan, 0);
    if (real.bend != 0) TL_TRY(check_arcs(scan, &real, error));
    tl_view view = upright_plane(scan, &real);
    /* A detector that is not on its side is within 45 degrees of level, unless its vectors are unsound. */
    if (real.bend == 0 && !(tl_dot(tl_unit(view.column_step), tl_unit(real.axes[0])) > 0.5)) return TL_OK;
    double rise = fabs(tl_dot(view.column_step, real.duals[1])) * (double)scan->options.columns;
    bool needed = real.bend != 0 || (rise > LEVEL_ROW && scan->options.rows > 1), full_turn = false;
    double shift = shift_to_match(scan, &real, &view);
    if (needed || shift != 0) TL_TRY(tl_turns_fully(scan, &full_turn, error));
    if (full_turn && fabs(shift) > 1e-4)
        view.centre = tl_moved(view.centre, shift, view.column_step);
    else if (!needed)
        return TL_OK;
    tl_detector plane = tl_plane_of(&view, real.cone);
    return carry_views(scan, &real, view, measure_extent(scan, &real, &plane, full_turn), upright, error);
}
