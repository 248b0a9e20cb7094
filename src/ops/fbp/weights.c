#include "ops/fbp/weights.h"

#include "geometry/helix.h"
#include "geometry/orbit_frame.h"

#include <inttypes.h>

static const double MAX_ROLL_DEGREES = 10;
static const double STEEPEST_RAYS = 1000; /* rise over run */
/* From end to end, in radians. The lesser is allowed even if the detector is not as high. */
static const double MOST_WOBBLE = 0.2, SLIGHT_WOBBLE = 0.02;

static double middle_row(const tl_scan *scan) { return (double)(scan->options.rows - 1) / 2; }

static double radius_of(const tl_scan *scan, int64_t view)
{
    return hypot(scan->views[view].source.x, scan->views[view].source.y);
}

static tl_status check_plane(const tl_weights *weights, tl_error *error)
{
    const tl_scan *scan = weights->scan;
    const bool cone = tl_scan_is_cone(scan);
    double lowest = INFINITY, highest = -INFINITY, radius = 0;
    for (int64_t view = 0; view < tl_distinct_views(scan); view++) {
        const tl_vector ray = tl_central_direction(scan, view);
        if (!(fabs(ray.z) < STEEPEST_RAYS * hypot(ray.x, ray.y)))
            return TL_FAIL(error, TL_ERROR_INPUT,
                           "filtered back projection needs a scan that turns about an axis, but this one's "
                           "rays run along %s: " TL_USE_A_SOLVER,
                           scan->degrees ? "z" : "it");
        const double height = cone ? scan->views[view].source.z : asin(ray.z);
        lowest = fmin(lowest, height);
        highest = fmax(highest, height);
        radius += radius_of(scan, view) / (double)tl_distinct_views(scan);
    }
    const double seen =
        (double)scan->options.rows * tl_length(scan->views[0].row_step) / weights->magnification;
    if (highest - lowest <=
        (cone ? fmin(fmax(seen, SLIGHT_WOBBLE * radius), MOST_WOBBLE * radius) : MOST_WOBBLE))
        return TL_OK;
    return TL_FAIL(
        error, TL_ERROR_INPUT,
        "filtered back projection needs a scan that turns in one plane or along an even helix, but "
        "this one's %s by %.3g %s: " TL_USE_A_SOLVER,
        cone ? "source leaves its plane" : "rays change their tilt",
        cone ? highest - lowest : tl_degrees(highest - lowest), cone ? "mm" : "degrees");
}

static tl_status check_detector(const tl_scan *scan, tl_error *error)
{
    for (int64_t view = 0; view < tl_distinct_views(scan); view++) {
        const tl_vector along = tl_unit(scan->views[view].column_step);
        if ((scan->options.rows == 1 && fabs(along.z) > sin(tl_radians(MAX_ROLL_DEGREES + 1e-6))) ||
            fabs(tl_dot(along, tl_view_tangent(scan, view))) < 0.2)
            return TL_FAIL(
                error, TL_ERROR_INPUT,
                "filtered back projection needs a detector that faces the axis, and that is rolled by "
                "at most %g degrees if it has one row, but in view %" PRId64
                " it is not so: " TL_USE_A_SOLVER,
                MAX_ROLL_DEGREES, view);
    }
    return TL_OK;
}

/* Each row is filtered alone, so it must hold the fan. With fewer angles, it may sweep across the object. */
static tl_status check_fan(const tl_redundancy *redundancy, tl_error *error)
{
    const tl_scan *scan = redundancy->scan;
    double narrowest = INFINITY;
    for (int end = 0; end < 2; end++) {
        const double row = 2 * end * middle_row(scan);
        narrowest = fmin(narrowest, fabs(tl_fan_position(scan, 0, (double)(scan->options.columns - 1), row) -
                                         tl_fan_position(scan, 0, 0, row)));
    }
    if (redundancy->fan.high - redundancy->fan.low >= narrowest / 2 - 1e-9 || scan->options.columns == 1 ||
        redundancy->turn.covered < 0.9 * TL_PI)
        return TL_OK;
    return TL_FAIL(error, TL_ERROR_INPUT,
                   "filtered back projection needs every view to see much the same part of the fan, but the "
                   "detector moves sideways by over half its width: " TL_USE_A_SOLVER);
}

static void widen_rows(tl_weights *weights)
{
    const tl_scan *scan = weights->scan;
    const tl_redundancy *redundancy = &weights->redundancy;
    const double reach = fmax(-redundancy->fan.low, redundancy->fan.high);
    double columns = (double)scan->options.columns, first = 0, last = columns - 1;
    for (int64_t view = 0; view < tl_distinct_views(scan); view++) {
        double mirrored = tl_fan_column(scan, view, -redundancy->wide_side * reach);
        const double rounding = 4e-3; /* a whole column stays so, if the vectors were floats */
        first = fmin(first, floor(mirrored + rounding) - 1);
        last = fmax(last, ceil(mirrored - rounding) + 1);
    }
    weights->lead = (int64_t)fmin(-first, 2 * columns);
    weights->width = weights->lead + (int64_t)fmin(last + 1, 3 * columns);
}

tl_status tl_weights_init(tl_weights *weights, const tl_scan *scan, tl_error *error)
{
    *weights = (tl_weights){
        .scan = scan, .width = scan->options.columns, .magnification = tl_mean_magnification(scan)};
    const tl_redundancy *redundancy = &weights->redundancy;
    TL_TRY(check_plane(weights, error));
    TL_TRY(check_detector(scan, error));
    TL_TRY(tl_redundancy_init(&weights->redundancy, scan, error));
    TL_TRY(check_fan(redundancy, error));
    weights->shared = tl_shares_differ(redundancy);
    /* With less than that, no voxel beyond the narrow side has half of its rays from there. */
    if (weights->shared && redundancy->offset > 0 &&
        (tl_wing_bridged(redundancy) > 0 || redundancy->turn.covered > 1.5 * TL_PI))
        widen_rows(weights);
    return TL_OK;
}

void tl_weights_free(tl_weights *weights) { tl_redundancy_free(&weights->redundancy); }

static void to_floats(float *floats, tl_vector vector, double factor)
{
    floats[0] = (float)(vector.x * factor);
    floats[1] = (float)(vector.y * factor);
    floats[2] = (float)(vector.z * factor);
}

static double flat_cross(tl_vector a, tl_vector b) { return a.x * b.y - a.y * b.x; }

/* The source's way through the view's cell, in its own distances from the axis for each radian. */
static tl_vector source_velocity(const tl_weights *weights, int64_t view)
{
    const tl_scan *scan = weights->scan;
    const tl_cell *cell = &weights->redundancy.turn.cells[view];
    const tl_vector tangent = tl_view_tangent(scan, view), outward = {tangent.y, -tangent.x, 0};
    const double swell = radius_of(scan, cell->after < 0 ? view : cell->after) -
                         radius_of(scan, cell->before < 0 ? view : cell->before);
    return tl_moved(tangent, swell / 2 * cell->part / cell->radians / radius_of(scan, view), outward);
}

tl_view_weights tl_weights_of_view(const tl_weights *weights, int64_t view, int64_t first_row)
{
    const tl_scan *scan = weights->scan;
    tl_vector across = scan->views[view].column_step, up = scan->views[view].row_step;
    tl_vector ray = tl_scan_ray(scan, view, 0, (double)first_row).direction;
    tl_vector middle = tl_scan_ray(scan, view, 0, middle_row(scan)).direction,
              tangent = tl_view_tangent(scan, view);
    double radians = tl_view_radians(&weights->redundancy, view), per_length = 1 / tl_length(ray);

    tl_view_weights result = {.middle_row = (float)(middle_row(scan) - (double)first_row)};
    to_floats(result.ray, ray, per_length);
    result.shear = (float)(flat_cross(middle, up) / flat_cross(middle, across));
    if (tl_scan_is_cone(scan)) {
        result.keystone = (float)(flat_cross(up, across) / flat_cross(middle, across));
        to_floats(result.column_step, across, per_length);
        to_floats(result.row_step, up, per_length);
        const tl_vector facing = tl_cross(tangent, up);
        const double scale = radians * pow(weights->magnification, 2) / tl_magnification(scan, view) /
                             hypot(across.x, across.y) / tl_length(facing);
        to_floats(result.inward, tl_cross(source_velocity(weights, view), up),
                  copysign(scale, tl_dot(facing, middle)));
    } else {
        double tilt_cosine = hypot(ray.x, ray.y) * per_length;
        to_floats(result.inward, ray, per_length * tilt_cosine * radians / fabs(tl_dot(across, tangent)));
    }
    return result;
}

/* A view beside a gap takes many times as long as the others, so threads share its columns. */
enum { TASK_COLUMNS = 256 };

typedef struct share_job {
    const tl_weights *weights;
    int64_t first, parts;
    float *shares;
} share_job;

static void fill_part(void *argument, int64_t task, int worker)
{
    (void)worker;
    const share_job *job = argument;
    const int64_t columns = job->weights->scan->options.columns, index = task / job->parts,
                  first = task % job->parts * TASK_COLUMNS;
    tl_view_shares(&job->weights->redundancy, job->first + index,
                   (tl_span){first, tl_min(first + TASK_COLUMNS, columns)}, job->shares + index * columns);
}

void tl_fill_shares(const tl_weights *weights, tl_pool *pool, int64_t first, int64_t count, float *shares)
{
    const int64_t parts = tl_ceil_div(weights->scan->options.columns, TASK_COLUMNS);
    tl_pool_run(pool, count * parts, fill_part, &(share_job){weights, first, parts, shares});
}
