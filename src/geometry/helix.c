/* Finds the helix in a scan's vectors, and lays out its rebinned detector. */
#include "geometry/helix.h"

#include "core/memory.h"
#include "geometry/orbit.h"

#include <inttypes.h>
#include <stdlib.h>

static double height_of(const tl_scan *scan, int64_t view)
{
    return (tl_scan_is_cone(scan) ? scan->views[view].source : scan->views[view].centre).z;
}

static void unwind(tl_helix *helix, const tl_scan *scan)
{
    int64_t last = scan->options.views - 1;
    for (int64_t view = 1; view <= last; view++)
        helix->turned[view] =
            scan->degrees
                ? tl_radians(scan->degrees[view] - scan->degrees[0])
                : helix->turned[view - 1] +
                      remainder(tl_view_angle(scan, view) - tl_view_angle(scan, view - 1), 2 * TL_PI);
    helix->feed = 2 * TL_PI * (height_of(scan, last) - height_of(scan, 0)) / helix->turned[last];
    helix->sense = helix->turned[last] < 0 ? -1 : 1;
    for (int64_t view = 1; view <= last; view++) helix->turned[view] *= helix->sense;
}

static double strayed(tl_vector now, tl_vector first, double radians, double rise)
{
    tl_vector due = {first.x * cos(radians) - first.y * sin(radians),
                     first.x * sin(radians) + first.y * cos(radians), first.z + rise};
    return tl_length(tl_moved(now, -1, due));
}

/* The first view that is not view 0 screwed along the axis, or 0. */
static int64_t first_stray(const tl_helix *helix, const tl_scan *scan)
{
    const tl_view *first = &scan->views[0];
    bool cone = tl_scan_is_cone(scan);
    double pixel = fmin(tl_length(first->column_step), tl_length(first->row_step));
    for (int64_t view = 1; view < scan->options.views; view++) {
        const tl_view *now = &scan->views[view];
        double radians = helix->sense * helix->turned[view], rise = helix->feed * radians / (2 * TL_PI);
        double moved =
            strayed(now->source, first->source, radians, cone ? rise : 0) * tl_magnification(scan, 0) +
            strayed(now->centre, first->centre, radians, rise) +
            strayed(now->column_step, first->column_step, radians, 0) * (double)scan->options.columns / 2 +
            strayed(now->row_step, first->row_step, radians, 0) * (double)scan->options.rows / 2;
        if (!(moved < TL_RIGID_PIXELS * pixel)) return view;
    }
    return 0;
}

static tl_status check_order(const tl_helix *helix, tl_error *error)
{
    int64_t last = helix->scan->options.views - 1;
    for (int64_t view = 1; view <= last; view++)
        if (helix->turned[view] < helix->turned[view - 1])
            return TL_FAIL(error, TL_ERROR_INPUT,
                           "a helical scan must turn one way, but view %" PRId64
                           " turns back: its angles must go on past 360 degrees",
                           view);
    for (int64_t view = 1; view <= last; view++) {
        double gap = helix->turned[view] - helix->turned[view - 1];
        if (tl_is_wedge(gap, helix->turned[last] / (double)last) || gap > TL_PI)
            return TL_FAIL(error, TL_ERROR_INPUT, "the helical scan skips %.4g degrees before view %" PRId64,
                           tl_degrees(gap), view);
    }
    return TL_OK;
}

/* How far a real pixel's ray passes from the axis. */
static double passing(const tl_helix *helix, double column, double row)
{
    double fan = tl_fan_position(helix->scan, 0, column, row);
    return helix->curvature > 0 ? sin(fan) / helix->curvature : fan;
}

/* A real pixel's height over the source, scaled to the axis as an upright detector's rows are. */
static double elevation(const tl_helix *helix, double column, double row)
{
    tl_ray ray = tl_scan_ray(helix->scan, 0, column, row);
    if (helix->curvature == 0) return ray.origin.z - height_of(helix->scan, 0);
    double run = hypot(ray.direction.x, ray.direction.y);
    if (helix->flat) run *= cos(tl_fan_position(helix->scan, 0, column, row));
    return ray.direction.z / run / helix->curvature;
}

/* Keeps the real rows where they are level, and otherwise the heights that every column has. */
static tl_status lay_out_rows(tl_helix *helix, double axis_column, tl_error *error)
{
    const tl_scan_options *shape = &helix->scan->options;
    const double columns[] = {0, axis_column, (double)(shape->columns - 1)};
    double anchor = elevation(helix, axis_column, 0), first = -INFINITY, last = INFINITY;
    for (int i = 0; i < 3; i++) {
        double one = elevation(helix, columns[i], 0),
               other = elevation(helix, columns[i], (double)(shape->rows - 1));
        first = fmax(first, round((fmin(one, other) - anchor) / helix->pixel[1]));
        last = fmin(last, round((fmax(one, other) - anchor) / helix->pixel[1]));
    }
    helix->level_row = -anchor / helix->pixel[1] - first;
    bool level_rays = helix->curvature > 0 || fabs(tl_unit(helix->scan->views[0].source).z) < 1e-6;
    if (!(level_rays && helix->level_row >= -1 && helix->level_row <= last - first + 1 && first <= last &&
          last - first < 4 * (double)shape->rows))
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "in a helical scan, every column of the detector must see a ray that is square to the "
                       "axis: check roll, axis_tilt and central_row");
    helix->rows = (int64_t)(last - first) + 1;
    return TL_OK;
}

/* Columns fall on the real ones near the axis. A nearly centred detector's narrow side is extended. */
static tl_status lay_out_columns(tl_helix *helix, double axis_column, tl_error *error)
{
    const tl_scan_options *shape = &helix->scan->options;
    double low = -INFINITY, high = INFINITY;
    for (int end = 0; end < 2; end++) {
        double row = (double)(end * (shape->rows - 1)), one = passing(helix, 0, row),
               other = passing(helix, (double)(shape->columns - 1), row);
        low = fmax(low, fmin(one, other));
        high = fmin(high, fmax(one, other));
    }
    double narrow = fmin(-low, high), wide = fmax(-low, high);
    if (!(narrow >= 0 && wide < 4 * helix->pixel[0] * (double)shape->columns))
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "in a helical scan the detector must see the axis, but that lands on column %g",
                       axis_column);
    helix->offset = narrow < 0.5 * wide || (narrow < 0.95 * wide - helix->pixel[0] &&
                                            fabs(helix->feed) <= tl_helix_largest_feed(helix, wide, true));
    helix->field_radius = helix->offset ? wide : narrow;
    double anchor = passing(helix, round(axis_column), (double)(shape->rows - 1) / 2);
    /* Opposite pixels must coincide, or the steep shares of a small overlap leave a spot on the axis. */
    if (helix->offset) anchor -= remainder(anchor, helix->pixel[0] / 2);
    double first = ceil(((helix->offset ? low : -wide) - anchor) / helix->pixel[0] - 1e-6),
           last = floor(((helix->offset ? high : wide) - anchor) / helix->pixel[0] + 1e-6);
    helix->axis_column = -anchor / helix->pixel[0] - first;
    helix->columns = (int64_t)fmax(last - first, 0) + 1;
    return TL_OK;
}

static tl_status lay_out_views(tl_helix *helix, tl_error *error)
{
    int64_t last = helix->scan->options.views - 1;
    double turned = helix->turned[last], lap = helix->offset ? 2 * TL_PI : TL_PI;
    double one = helix->sense * tl_helix_fan(helix, 0),
           other = helix->sense * tl_helix_fan(helix, helix->columns - 1);
    double fan = fabs(one - other), angles = ceil(lap * (double)last / turned - 1e-6);
    double views = floor((turned - fan) * angles / lap + 1e-6) + 1;
    if (!(views >= angles))
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "the helical scan turns by %.4g degrees, but needs %g plus its fan of %.4g",
                       tl_degrees(turned), tl_degrees(lap), tl_degrees(fan));
    helix->angles = (int64_t)angles;
    helix->views = (int64_t)views;
    helix->step = lap / angles;
    /* Both ends leave as much of the scan unused. */
    helix->lead = (turned - (views - 1) * helix->step - one - other) / 2;
    helix->first_radians = tl_view_angle(helix->scan, 0) + helix->sense * helix->lead;
    return TL_OK;
}

static tl_status lay_out(tl_helix *helix, tl_error *error)
{
    const tl_scan *scan = helix->scan;
    const tl_view *view = &scan->views[0];
    double axis = tl_fan_column(scan, 0, 0), row = (double)(scan->options.rows - 1) / 2;
    helix->flat = !scan->options.curved;
    helix->curvature = tl_scan_is_cone(scan) ? 1 / hypot(view->source.x, view->source.y) : 0;
    helix->pixel[0] = fabs(passing(helix, axis + 1e-3, row) - passing(helix, axis - 1e-3, row)) * 500;
    helix->pixel[1] = fabs(elevation(helix, axis, row + 0.5) - elevation(helix, axis, row - 0.5));
    TL_TRY(lay_out_rows(helix, fmin(fmax(axis, 0), (double)(scan->options.columns - 1)), error));
    TL_TRY(lay_out_columns(helix, axis, error));
    return lay_out_views(helix, error);
}

tl_status tl_helix_init(tl_helix *helix, const tl_scan *scan, tl_error *error)
{
    *helix = (tl_helix){0};
    const tl_scan_options *shape = &scan->options;
    double travel = fabs(height_of(scan, shape->views - 1) - height_of(scan, 0)) * tl_magnification(scan, 0);
    bool stated = shape->feed != 0;
    /* A circle's vectors may drift a little. */
    if (shape->views == 1 ||
        !(stated || travel > 0.1 * (double)shape->rows * tl_length(scan->views[0].row_step)))
        return TL_OK;
    helix->turned = tl_allocate(shape->views, sizeof *helix->turned, error);
    if (!helix->turned) return TL_ERROR_MEMORY;
    unwind(helix, scan);
    int64_t stray = first_stray(helix, scan);
    if (stray && !stated) return TL_OK;
    helix->scan = scan;
    TL_TRY(check_order(helix, error));
    if (stray)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "a helical scan must rise evenly as it turns, but view %" PRId64 " does not", stray);
    return lay_out(helix, error);
}

void tl_helix_free(tl_helix *helix)
{
    free(helix->turned);
    *helix = (tl_helix){0};
}

double tl_helix_height(const tl_helix *helix, int64_t view)
{
    return height_of(helix->scan, 0) +
           helix->feed * helix->sense * (helix->lead + (double)view * helix->step) / (2 * TL_PI);
}

double tl_helix_fan(const tl_helix *helix, int64_t column)
{
    return asin(((double)column - helix->axis_column) * helix->pixel[0] * helix->curvature);
}

tl_vector tl_helix_point(const tl_helix *helix, int64_t column, int64_t row, double *cosine)
{
    const tl_scan *scan = helix->scan;
    tl_vector tangent = tl_view_tangent(scan, 0), inward = {-tangent.y, tangent.x, 0};
    double across = ((double)column - helix->axis_column) * helix->pixel[0], sine = across * helix->curvature;
    double ahead = sqrt(1 - sine * sine);
    double up = ((double)row - helix->level_row) * helix->pixel[1] * (helix->flat ? ahead : 1);
    *cosine = 1 / sqrt(1 + up * helix->curvature * up * helix->curvature);
    tl_vector point = tl_moved((tl_vector){0, 0, height_of(scan, 0) + up}, across, tangent);
    /* It is as far from the source as the axis is. */
    return tl_moved(point, -across * sine / (1 + ahead), inward);
}
