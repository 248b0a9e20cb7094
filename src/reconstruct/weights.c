#include "reconstruct/weights.h"

#include "geometry/view_map.h"

#include <inttypes.h>

static const double MAX_ROLL_DEGREES = 10;
static const double STEEPEST_RAYS = 1000; /* rise over run */
static const double SCAN_END_RISE_DEGREES = 30;

static double middle_row(const tl_scan *scan) { return (double)(scan->options.rows - 1) / 2; }

static tl_status check_orbit(const tl_scan *scan, tl_error *error)
{
    bool cone = tl_scan_is_cone(scan);
    double lowest = INFINITY, highest = -INFINITY;
    for (int64_t index = 0; index < scan->options.views; index++) {
        const tl_view *view = &scan->views[index];
        double elevation = view->source.z / hypot(view->source.x, view->source.y);
        lowest = fmin(lowest, elevation);
        highest = fmax(highest, elevation);
        if (!(fabs(elevation) < STEEPEST_RAYS && highest - lowest < 0.02 * (1 + elevation * elevation)))
            return TL_FAIL(
                error, TL_ERROR_INPUT,
                "filtered back projection needs a scan that turns about z, in one plane or along an "
                "even helix, but this one's %s",
                !(fabs(elevation) < STEEPEST_RAYS) ? "rays run along z"
                : cone                             ? "source does neither"
                                                   : "rays turn about another axis");
        tl_vector along = tl_unit(view->column_step);
        if (fabs(along.z) > sin(tl_radians(MAX_ROLL_DEGREES + 1e-6)) ||
            fabs(tl_dot(along, tl_view_tangent(scan, index))) < 0.2)
            return TL_FAIL(error, TL_ERROR_INPUT,
                           "filtered back projection needs a detector that faces the axis, and whose roll "
                           "stays within %g "
                           "degrees of its mean, or of 0 if it has one row, but in view %" PRId64
                           " it does not",
                           MAX_ROLL_DEGREES, index);
    }
    return TL_OK;
}

/* The fan positions that every row of every view sees. */
static tl_range common_fan(const tl_scan *scan)
{
    tl_range fan = {-INFINITY, INFINITY};
    for (int64_t view = 0; view < scan->options.views; view++)
        for (int end = 0; end < 2; end++) {
            double row = (double)(end * (scan->options.rows - 1));
            double first = tl_fan_position(scan, view, 0, row);
            double last = tl_fan_position(scan, view, (double)(scan->options.columns - 1), row);
            fan.low = fmax(fan.low, fmin(first, last));
            fan.high = fmin(fan.high, fmax(first, last));
        }
    return fan;
}

static void widen_rows(tl_weights *weights, double reach)
{
    const tl_scan *scan = weights->scan;
    double columns = (double)scan->options.columns, first = 0, last = columns - 1;
    for (int64_t view = 0; view < scan->options.views; view++) {
        double mirrored = tl_fan_column(scan, view, -weights->wide_side * reach);
        first = fmin(first, floor(mirrored) - 1);
        last = fmax(last, ceil(mirrored) + 1);
    }
    weights->lead = (int64_t)fmin(-first, 2 * columns);
    weights->width = weights->lead + (int64_t)fmin(last + 1, 3 * columns);
}

/* An axis within a pixel of the middle leaves nothing to gain from the wider side. In laminography a ray's
 * opposite only resembles it, so the gain must be large. */
static void find_offset(tl_weights *weights, tl_range fan)
{
    double pixel = (fan.high - fan.low) / (double)weights->scan->options.columns,
           wing = fabs(fan.high + fan.low);
    if (!tl_nearly_full_turn(&weights->coverage) || !(pixel > 0) || wing < 2 * pixel) return;
    if (tl_is_laminography(weights->scan) && wing < fmin(-fan.low, fan.high)) return;
    weights->wide_side = fan.high + fan.low > 0 ? 1 : -1;
    weights->overlap = fmin(-fan.low, fan.high);
    weights->rise = fmin(2 * weights->overlap, fmax(wing, 0.2 * weights->overlap));
    widen_rows(weights, weights->overlap + wing);
}

tl_status tl_weights_init(tl_weights *weights, const tl_scan *scan, tl_error *error)
{
    *weights = (tl_weights){.scan = scan, .width = scan->options.columns};
    TL_TRY(check_orbit(scan, error));
    tl_coverage *coverage = &weights->coverage;
    TL_TRY(tl_measure_coverage(scan, 2 * TL_PI, coverage, error));
    weights->covered_degrees = tl_degrees(coverage->covered);
    bool full_turn = coverage->arc_count == 0;
    tl_range fan = common_fan(scan);
    find_offset(weights, fan);

    bool tilted = tl_is_laminography(scan);
    bool complete = fan.low <= 0 && fan.high >= 0 && (!tilted || tl_nearly_full_turn(coverage));
    if (weights->wide_side != 0) {
        weights->weighting = TL_WEIGHTING_OFFSET_DETECTOR;
        weights->shared = true;
    } else if (tl_scan_is_cone(scan)) {
        weights->weighting = full_turn ? TL_WEIGHTING_FULL_TURN : TL_WEIGHTING_SHORT_SCAN;
        weights->shared = !full_turn;
        complete &= coverage->covered + 1e-6 >= TL_PI + 2 * fmin(-fan.low, fan.high);
    } else if (tilted && full_turn) {
        weights->weighting = TL_WEIGHTING_FULL_TURN;
        for (int64_t view = 0; view < scan->options.views; view++) coverage->cells[view] /= 2;
    } else {
        /* Opposite parallel views hold the same rays, so they share one half circle. */
        weights->weighting = full_turn ? TL_WEIGHTING_FULL_TURN : TL_WEIGHTING_HALF_TURN;
        tl_coverage_free(coverage);
        TL_TRY(tl_measure_coverage(scan, TL_PI, coverage, error));
        complete &= coverage->arc_count == 0;
    }
    if (!complete) weights->weighting = TL_WEIGHTING_LIMITED_ANGLE;
    return TL_OK;
}

void tl_weights_free(tl_weights *weights) { tl_coverage_free(&weights->coverage); }

static void to_floats(float *floats, tl_vector vector, double factor)
{
    floats[0] = (float)(vector.x * factor);
    floats[1] = (float)(vector.y * factor);
    floats[2] = (float)(vector.z * factor);
}

static double flat_cross(tl_vector a, tl_vector b) { return a.x * b.y - a.y * b.x; }

tl_view_weights tl_weights_of_view(const tl_weights *weights, int64_t view, int64_t first_row)
{
    const tl_scan *scan = weights->scan;
    tl_vector across = scan->views[view].column_step, up = scan->views[view].row_step;
    tl_vector ray = tl_scan_ray(scan, view, 0, (double)first_row).direction;
    tl_vector middle = tl_scan_ray(scan, view, 0, middle_row(scan)).direction,
              tangent = tl_view_tangent(scan, view);
    double cell = weights->coverage.cells[view], per_length = 1 / tl_length(ray);

    tl_view_weights result = {.middle_row = (float)(middle_row(scan) - (double)first_row)};
    to_floats(result.ray, ray, per_length);
    result.shear = (float)(flat_cross(middle, up) / flat_cross(middle, across));
    if (tl_scan_is_cone(scan)) {
        result.keystone = (float)(flat_cross(up, across) / flat_cross(middle, across));
        to_floats(result.column_step, across, per_length);
        to_floats(result.row_step, up, per_length);
        tl_vector inward = tl_unit(tl_cross(tangent, up));
        double scale =
            (weights->shared ? 1 : 0.5) * cell * tl_magnification(scan, view) / hypot(across.x, across.y);
        to_floats(result.inward, inward, copysign(scale, tl_dot(inward, middle)));
    } else {
        double tilt_cosine = hypot(ray.x, ray.y) * per_length;
        to_floats(result.inward, ray, per_length * tilt_cosine * cell / fabs(tl_dot(across, tangent)));
    }
    return result;
}

static double smooth_step(double along)
{
    if (along <= 0 || along >= 1) return along > 0;
    double sine = sin(TL_PI / 2 * along);
    return sine * sine;
}

/* Falls smoothly to zero towards the ends of the scan, and towards an offset detector's near edge. */
static double trust(const tl_weights *weights, double angle, double fan)
{
    double result = 1;
    if (weights->coverage.arc_count)
        result =
            smooth_step(tl_depth_in_coverage(&weights->coverage, angle) / tl_radians(SCAN_END_RISE_DEGREES));
    if (weights->wide_side != 0)
        result *= smooth_step((weights->wide_side * fan + weights->overlap) / fmax(weights->rise, DBL_MIN));
    return result;
}

typedef struct share_job {
    const tl_weights *weights;
    int64_t first;
    float *shares;
} share_job;

static void fill_view(void *argument, int64_t index, int worker)
{
    (void)worker;
    const share_job *job = argument;
    const tl_scan *scan = job->weights->scan;
    int64_t view = job->first + index, columns = scan->options.columns;
    double angle = tl_view_angle(scan, view);
    for (int64_t column = 0; column < columns; column++) {
        double fan = tl_fan_position(scan, view, (double)column, middle_row(scan));
        double own = trust(job->weights, angle, fan);
        double opposite = trust(job->weights, angle + TL_PI - (tl_scan_is_cone(scan) ? 2 * fan : 0), -fan);
        job->shares[index * columns + column] = own > 0 ? (float)(own / (own + opposite)) : 0;
    }
}

void tl_fill_shares(const tl_weights *weights, tl_pool *pool, int64_t first, int64_t count, float *shares)
{
    tl_pool_run(pool, count, fill_view, &(share_job){weights, first, shares});
}
