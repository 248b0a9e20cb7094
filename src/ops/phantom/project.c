/* Line integrals of ellipsoids. */
#include "geometry/scan.h"
#include "ops/phantom/ellipsoid.h"

/* In the ball's frame, ray c is `first` plus c times `step`, and one of the step's vectors is zero. So a
 * ray's moment is linear in c, and the test for a hit is a quadratic in c, whose roots bound the footprint.
 */
static void bound_footprint(tl_ray first, tl_ray step, int64_t columns, int64_t *begin, int64_t *end)
{
    tl_vector moment = tl_cross(first.origin, first.direction);
    tl_vector growth =
        tl_moved(tl_cross(step.origin, first.direction), 1, tl_cross(first.origin, step.direction));
    double a = tl_dot(growth, growth) - tl_dot(step.direction, step.direction);
    double b = tl_dot(growth, moment) - tl_dot(step.direction, first.direction);
    double c = tl_dot(moment, moment) - tl_dot(first.direction, first.direction);
    double middle = -b / a, reach = sqrt(fmax(b * b - a * c, 0)) / a + 2; /* with room for rounding */
    bool bounded = a > 1e-6 * tl_dot(growth, growth) && isfinite(middle + reach);
    *begin = bounded ? (int64_t)fmin(fmax(middle - reach, 0), (double)columns) : 0;
    *end = bounded ? (int64_t)fmin(fmax(middle + reach, 0), (double)columns) : columns;
}

/* The span of the ray's parameter that lies in the unit ball. */
static double chord(const tl_scan *scan, tl_ray ray)
{
    double half = tl_half_chord(ray.origin, ray.direction);
    if (!scan->options.clip_rays) return 2 * half;
    double middle = -tl_dot(ray.origin, ray.direction) / tl_dot(ray.direction, ray.direction);
    tl_range ends = tl_scan_is_cone(scan) ? (tl_range){0, 1} : (tl_range){-INFINITY, 0};
    return fmax(fmin(middle + half, ends.high) - fmax(middle - half, ends.low), 0);
}

static void add_chords(const tl_ball_map *map, const void *geometry, int64_t view, int64_t row, double *sums)
{
    const tl_scan *scan = geometry;
    tl_vector across = scan->views[view].column_step, zero = {0, 0, 0};
    tl_ray first = tl_scan_ray(scan, view, 0, (double)row);
    tl_ray step = tl_scan_is_cone(scan) ? (tl_ray){zero, across} : (tl_ray){across, zero};
    tl_ray ball_first = {tl_ball_point(map, first.origin), tl_ball_direction(map, first.direction)};
    tl_ray ball_step = {tl_ball_direction(map, step.origin), tl_ball_direction(map, step.direction)};
    bool curved = scan->options.curved;
    int64_t begin = 0, end = scan->options.columns;
    if (!curved) bound_footprint(ball_first, ball_step, scan->options.columns, &begin, &end);
    for (int64_t column = begin; column < end; column++) {
        double steps = (double)column;
        tl_vector direction = curved ? tl_scan_ray(scan, view, steps, (double)row).direction
                                     : tl_moved(first.direction, steps, step.direction);
        tl_ray in_ball = {tl_moved(ball_first.origin, steps, ball_step.origin),
                          tl_ball_direction(map, direction)};
        sums[column] += map->value * chord(scan, in_ball) * tl_length(direction);
    }
}

tl_status tl_phantom_project(tl_context *context, const tl_ellipsoid *ellipsoids, int64_t count,
                             const tl_scan *scan, const tl_array *projections, tl_error *error)
{
    tl_array array;
    TL_TRY(tl_import_host_floats(projections, 1, "the projections", &array, error));
    const int64_t shape[3] = {scan->options.views, scan->options.rows, scan->options.columns};
    TL_TRY(tl_array_expect_shape(&array, shape, "the projections", error));
    return tl_sum_ellipsoids(context, ellipsoids, count, add_chords, scan, &array, error);
}
