/* Lays out a helix's rebinned detector and its views. */
#include "geometry/helix.h"

#include "geometry/affine.h"

#include <inttypes.h>
#include <stdlib.h>

/* Of a pixel or a view. A count that is whole in theory must not depend on how the vectors were rounded. */
static const double ROUNDING = 2e-3;

/* A flying or shaking source may step back, by less than a view. A few dropped frames are bridged. */
static tl_status check_order(tl_helix *helix, tl_error *error)
{
    const int64_t last = helix->scan->options.views - 1;
    const double *turned = helix->turned, usual = turned[last] / (double)last;
    double farthest = 0;
    for (int64_t view = 1; view <= last; view++) {
        helix->slack = fmax(helix->slack, farthest - turned[view]);
        farthest = fmax(farthest, turned[view]);
        if (helix->slack > usual)
            return TL_FAIL(
                error, TL_ERROR_INPUT,
                "a helical scan must turn one way, but view %" PRId64 " turns back: " TL_USE_A_SOLVER, view);
    }
    for (int64_t view = 1; view <= last; view++) {
        double gap = turned[view] - turned[view - 1];
        if (gap > fmax(3.5 * usual, tl_radians(5)) || gap > TL_PI)
            return TL_FAIL(error, TL_ERROR_INPUT,
                           "the helical scan skips %.4g degrees before view %" PRId64 ": " TL_USE_A_SOLVER,
                           tl_degrees(gap), view);
    }
    return TL_OK;
}

/* How far a real pixel's ray passes from the axis. */
static double passing(const tl_helix *helix, double column, double row)
{
    tl_ray ray = tl_helix_ray(helix, column, row);
    return (ray.origin.x * ray.direction.y - ray.origin.y * ray.direction.x) /
           hypot(ray.direction.x, ray.direction.y);
}

/* In the middle row. The rays of a flat row cross a line in the ratio of their tangents. */
static double column_of_axis(const tl_helix *helix)
{
    const tl_detector *detector = &helix->nominal;
    const double across = detector->cone ? detector->axes[2].x : detector->origin.x,
                 steps = -across / detector->axes[0].x;
    if (detector->bend == 0) return detector->middle[0] + steps;
    const tl_vector point = tl_moved(helix->nominal_view.centre, steps, detector->axes[0]);
    return tl_locate(detector, point).column;
}

/* A real pixel's height over the source, scaled to the axis as an upright detector's rows are. */
static double elevation(const tl_helix *helix, double column, double row)
{
    tl_ray ray = tl_helix_ray(helix, column, row);
    if (helix->curvature == 0) return ray.origin.z;
    double run = helix->flat ? ray.direction.y : hypot(ray.direction.x, ray.direction.y);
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
    double climb = fabs(helix->nominal_view.source.z) * (double)shape->columns / 2 * helix->pixel[0];
    bool level_rays = helix->curvature > 0 || climb < 0.1 * helix->pixel[1];
    if (!(level_rays && helix->level_row >= -1 && helix->level_row <= last - first + 1 && first <= last &&
          last - first < 4 * (double)shape->rows))
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "in a helical scan, every column of the detector must see a ray that is square to the "
                       "axis: check roll, axis_tilt and central_row, or " TL_USE_A_SOLVER);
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
                       "in a helical scan the detector must see the axis, but that lands on column %g: check "
                       "axis_column, or " TL_USE_A_SOLVER,
                       axis_column);
    helix->offset = narrow < 0.5 * wide || (narrow < 0.95 * wide - helix->pixel[0] &&
                                            fabs(helix->feed) <= tl_helix_largest_feed(helix, wide, true));
    helix->field_radius = helix->offset ? wide : narrow;
    double anchor = passing(helix, round(axis_column + ROUNDING), (double)(shape->rows - 1) / 2);
    /* Opposite pixels must coincide, or the steep shares of a small overlap leave a spot on the axis. */
    if (helix->offset) anchor = round(2 * anchor / helix->pixel[0] + ROUNDING) * helix->pixel[0] / 2;
    double first = ceil(((helix->offset ? low : -wide) - anchor) / helix->pixel[0] - ROUNDING),
           last = floor(((helix->offset ? high : wide) - anchor) / helix->pixel[0] + ROUNDING);
    helix->axis_column = -anchor / helix->pixel[0] - first;
    helix->columns = (int64_t)fmax(last - first, 0) + 1;
    return TL_OK;
}

static tl_status lay_out_views(tl_helix *helix, tl_error *error)
{
    int64_t last = helix->scan->options.views - 1;
    double turned = helix->turned[last], rotation = helix->offset ? 2 * TL_PI : TL_PI;
    double one = helix->sense * tl_helix_fan(helix, 0),
           other = helix->sense * tl_helix_fan(helix, helix->columns - 1);
    double fan = fabs(one - other), angles = ceil(rotation * (double)last / turned - ROUNDING);
    double views = floor((turned - fan) * angles / rotation + ROUNDING) + 1;
    if (!(views >= angles))
        return TL_FAIL(
            error, TL_ERROR_INPUT,
            "the helical scan turns by %.4g degrees, but needs %g plus its fan of %.4g: " TL_USE_A_SOLVER,
            tl_degrees(turned), tl_degrees(rotation), tl_degrees(fan));
    helix->angles = (int64_t)angles;
    helix->views = (int64_t)views;
    helix->step = rotation / angles;
    /* Both ends leave as much of the scan unused. */
    helix->lead = (turned - (views - 1) * helix->step - one - other) / 2;
    helix->first_radians = helix->start_radians + helix->sense * helix->lead;
    double widest = fmax(fabs(one), fabs(other));
    helix->slack += asin(fmin(sin(widest) / (1 - helix->swell), 1)) - widest + 1e-8;
    return TL_OK;
}

static tl_status lay_out(tl_helix *helix, tl_error *error)
{
    const tl_scan *scan = helix->scan;
    double axis = column_of_axis(helix), row = helix->nominal.middle[1];
    helix->flat = !scan->options.curved;
    helix->pixel[0] = fabs(passing(helix, axis + 1e-3, row) - passing(helix, axis - 1e-3, row)) * 500;
    helix->pixel[1] = fabs(elevation(helix, axis, row + 0.5) - elevation(helix, axis, row - 0.5));
    TL_TRY(lay_out_rows(helix, fmin(fmax(axis, 0), (double)(scan->options.columns - 1)), error));
    TL_TRY(lay_out_columns(helix, axis, error));
    return lay_out_views(helix, error);
}

tl_status tl_helix_init(tl_helix *helix, const tl_scan *scan, tl_error *error)
{
    *helix = (tl_helix){0};
    TL_TRY(tl_fit_helix(helix, scan, error));
    if (!helix->scan) return TL_OK;
    TL_TRY(check_order(helix, error));
    return lay_out(helix, error);
}

void tl_helix_free(tl_helix *helix)
{
    free(helix->turned);
    *helix = (tl_helix){0};
}

double tl_helix_height(const tl_helix *helix, int64_t view)
{
    return helix->start_height +
           helix->feed * helix->sense * (helix->lead + (double)view * helix->step) / (2 * TL_PI);
}

double tl_helix_sine(const tl_helix *helix, double curvature, int64_t column)
{
    return fmin(fmax(((double)column - helix->axis_column) * helix->pixel[0] * curvature, -1), 1);
}

double tl_helix_fan(const tl_helix *helix, int64_t column)
{
    return asin(tl_helix_sine(helix, helix->curvature, column));
}

/* The height that a rebinned pixel's ray gains for each millimetre that it runs, over the curvature. */
static double climb_of(const tl_helix *helix, double fan_cosine, double row)
{
    return (row - helix->level_row) * helix->pixel[1] * (helix->flat ? fan_cosine : 1);
}

double tl_helix_cosine(const tl_helix *helix, int64_t column, int64_t row)
{
    const double slope = climb_of(helix, cos(tl_helix_fan(helix, column)), (double)row) * helix->curvature;
    return 1 / sqrt(1 + slope * slope);
}

tl_helix_frame tl_helix_frame_of(const tl_helix *helix, int64_t view)
{
    const tl_affine back = tl_helix_to_nominal(helix, view);
    const tl_vector source = tl_affine_point(&back, helix->scan->views[view].source);
    return (tl_helix_frame){tl_affine_inverse(&back), tl_detector_of(helix->scan, view),
                            helix->curvature > 0 ? 1 / fabs(source.y) : 0};
}

tl_vector tl_helix_point(const tl_helix *helix, const tl_helix_frame *frame, int64_t column, double row)
{
    const double across = ((double)column - helix->axis_column) * helix->pixel[0],
                 sine = tl_helix_sine(helix, frame->curvature, column),
                 nominal_sine = tl_helix_sine(helix, helix->curvature, column),
                 ahead = sqrt(1 - nominal_sine * nominal_sine);
    const tl_vector point = {across * sqrt(1 - sine * sine), -across * sine,
                             climb_of(helix, ahead, row) * ahead};
    return tl_affine_point(&frame->from_nominal, point);
}
