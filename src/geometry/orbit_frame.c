#include "geometry/orbit_frame.h"

#include "core/memory.h"
#include "geometry/orbit.h"

#include <stdlib.h>

/* Vectors that were rounded to float32 lean and stray by less than this share. */
static const double ROUNDING = 1e-6;

tl_vector tl_central_direction(const tl_scan *scan, int64_t view)
{
    const tl_view *at = &scan->views[view];
    return tl_unit(tl_scan_is_cone(scan) ? tl_moved(at->centre, -1, at->source) : at->source);
}

tl_vector tl_axis_of_turning(const tl_scan *scan)
{
    const int64_t views = scan->options.views;
    tl_vector mean = {0}, area = {0}, before = {0};
    for (int64_t view = 0; view < views; view++)
        mean = tl_moved(mean, 1 / (double)views, tl_central_direction(scan, view));
    for (int64_t view = 0; view < views; view++) {
        tl_vector now = tl_moved(tl_central_direction(scan, view), -1, mean), swept = tl_cross(before, now);
        area = tl_moved(area, copysign(1, tl_dot(area, swept)), swept);
        before = now;
    }
    return tl_length(area) > 1e-9 ? tl_scaled(tl_unit(area), copysign(1, area.z)) : (tl_vector){0, 0, 1};
}

bool tl_turns_about(const tl_scan *scan, tl_vector axis)
{
    tl_vector mean = {0};
    for (int64_t view = 0; view < scan->options.views; view++) {
        const tl_vector way = tl_central_direction(scan, view);
        if (!(fabs(tl_dot(way, axis)) < 0.5)) return false;
        mean = tl_moved(mean, 1 / (double)scan->options.views, way);
    }
    return tl_length(tl_cross(mean, axis)) < 0.9;
}

tl_affine tl_turn_to_z(tl_vector axis)
{
    const double x = axis.x, y = axis.y, k = 1 / (1 + axis.z);
    return (tl_affine){
        {{1 - k * x * x, -k * x * y, -x, 0}, {-k * x * y, 1 - k * y * y, -y, 0}, {x, y, axis.z, 0}}};
}

tl_view tl_moved_view(const tl_affine *map, const tl_scan *scan, int64_t view)
{
    const tl_view *at = &scan->views[view];
    return (tl_view){tl_scan_is_cone(scan) ? tl_affine_point(map, at->source)
                                           : tl_affine_step(map, tl_unit(at->source)),
                     tl_affine_point(map, at->centre), tl_affine_step(map, at->column_step),
                     tl_affine_step(map, at->row_step)};
}

tl_status tl_moved_scan(const tl_affine *map, const tl_scan *scan, tl_scan **moved, tl_error *error)
{
    tl_view *views = tl_allocate(scan->options.views, sizeof *views, error);
    if (!views) return TL_ERROR_MEMORY;
    for (int64_t view = 0; view < scan->options.views; view++) views[view] = tl_moved_view(map, scan, view);
    const tl_status status = tl_scan_with_views(scan, views, scan->options.views, moved, error);
    free(views);
    return status;
}

typedef struct symmetric {
    tl_vector rows[3];
} symmetric;

static void add_square(symmetric *sum, double weight, tl_vector a)
{
    const double parts[] = {a.x, a.y, a.z};
    for (int i = 0; i < 3; i++) sum->rows[i] = tl_moved(sum->rows[i], weight * parts[i], a);
}

static tl_vector applied(const symmetric *matrix, tl_vector a)
{
    return (tl_vector){tl_dot(matrix->rows[0], a), tl_dot(matrix->rows[1], a), tl_dot(matrix->rows[2], a)};
}

static double trace_of(const symmetric *matrix)
{
    return matrix->rows[0].x + matrix->rows[1].y + matrix->rows[2].z;
}

/* Of a + weight b, the direction of least variance: the one that powers of its adjugate converge to. */
static tl_vector thinnest_direction(const symmetric *a, double weight, const symmetric *b)
{
    enum { SQUARINGS = 12 };
    symmetric sum, power;
    for (int i = 0; i < 3; i++) sum.rows[i] = tl_moved(a->rows[i], weight, b->rows[i]);
    for (int i = 0; i < 3; i++) power.rows[i] = tl_cross(sum.rows[(i + 1) % 3], sum.rows[(i + 2) % 3]);
    for (int round = 0; round < SQUARINGS; round++) {
        const symmetric last = power;
        for (int i = 0; i < 3; i++)
            power.rows[i] = tl_scaled(applied(&last, last.rows[i]), 1 / pow(trace_of(&last), 2));
    }
    int longest = 2;
    for (int i = 0; i < 2; i++)
        if (tl_length(power.rows[i]) > tl_length(power.rows[longest])) longest = i;
    return tl_unit(power.rows[longest]);
}

static tl_vector path_point(const tl_scan *scan, int64_t view)
{
    return tl_scan_is_cone(scan) ? scan->views[view].source : tl_central_direction(scan, view);
}

/* The normal of the plane nearest to the sources. Where their path is too straight to stand out from its
 * wobble, the plane is the one that also holds the rays. `spread` is their RMS distance from their mean. */
static tl_vector fit_axis(const tl_scan *scan, double *spread)
{
    const double share = 1 / (double)scan->options.views, least_say = 1e-9, wobbles = 100;
    tl_vector mean = {0};
    for (int64_t view = 0; view < scan->options.views; view++)
        mean = tl_moved(mean, share, path_point(scan, view));
    symmetric path = {0}, rays = {0};
    for (int64_t view = 0; view < scan->options.views; view++) {
        add_square(&path, share, tl_moved(path_point(scan, view), -1, mean));
        add_square(&rays, share, tl_central_direction(scan, view));
    }
    const double variance = trace_of(&path);
    *spread = sqrt(variance);
    if (!(*spread > ROUNDING * tl_length(mean))) return (tl_vector){0, 0, 1};
    tl_vector axis = thinnest_direction(&path, least_say * variance, &rays);
    const double wobble = tl_dot(axis, applied(&path, axis));
    axis = thinnest_direction(&path, fmin(least_say * variance + wobbles * wobble, variance / 10), &rays);
    return hypot(axis.x, axis.y) > ROUNDING ? tl_scaled(axis, copysign(1, axis.z)) : (tl_vector){0, 0, 1};
}

/* Both beams are least squares for value = p x + q y + a constant. */
bool tl_centre_frame(tl_affine *frame, const tl_scan *scan)
{
    const double count = (double)scan->options.views;
    double sums[3] = {0}, products[2][3] = {0};
    for (int64_t view = 0; view < scan->options.views; view++) {
        const tl_view at = tl_moved_view(frame, scan, view);
        const double x = at.source.x, y = at.source.y;
        const double terms[2][3] = {{y, -x, y * at.centre.x - x * at.centre.y}, {x, y, (x * x + y * y) / 2}};
        const double *term = terms[tl_scan_is_cone(scan)];
        for (int j = 0; j < 3; j++) {
            sums[j] += term[j];
            for (int i = 0; i < 2; i++) products[i][j] += term[i] * term[j];
        }
    }
    for (int i = 0; i < 6; i++) products[i / 3][i % 3] -= sums[i / 3] * sums[i % 3] / count;
    const double *p = products[0], *q = products[1], determinant = p[0] * q[1] - p[1] * q[0];
    if (!(determinant > 1e-9 * pow(p[0] + q[1], 2))) return false;
    frame->rows[0][3] -= (p[2] * q[1] - p[1] * q[2]) / determinant;
    frame->rows[1][3] -= (p[0] * q[2] - p[2] * q[0]) / determinant;
    return true;
}

/* A circle through a straight path has its centre anywhere: behind the sources, or far past the detector. */
static bool faces_axis(const tl_affine *frame, const tl_scan *scan, double spread)
{
    for (int64_t view = 0; view < scan->options.views && tl_scan_is_cone(scan); view++) {
        const tl_view at = tl_moved_view(frame, scan, view);
        const tl_vector inward = {-at.source.x, -at.source.y, 0}, ray = tl_moved(at.centre, -1, at.source);
        if (!(tl_dot(inward, ray) > 0.5 * tl_length(inward) * hypot(ray.x, ray.y))) return false;
        if (tl_length(inward) > fmax(10 * spread, 2 * tl_length(ray))) return false;
    }
    return true;
}

static void centre_on_detector(tl_affine *frame, const tl_scan *scan)
{
    tl_vector mean = {0};
    for (int64_t view = 0; view < scan->options.views; view++)
        mean = tl_moved(mean, 1 / (double)scan->options.views, tl_moved_view(frame, scan, view).centre);
    frame->rows[0][3] -= mean.x;
    frame->rows[1][3] -= mean.y;
}

/* False if the scan's own frame will do. */
static bool fit_frame(const tl_scan *scan, tl_affine *frame)
{
    if (scan->degrees || scan->options.views < 3) return false;
    double spread = 0;
    const tl_vector axis = fit_axis(scan, &spread);
    *frame = tl_turn_to_z(axis);
    if (!tl_centre_frame(frame, scan) || !faces_axis(frame, scan, spread)) centre_on_detector(frame, scan);
    const double width = (double)scan->options.columns * tl_length(scan->views[0].column_step),
                 shift = hypot(frame->rows[0][3], frame->rows[1][3]);
    return isfinite(shift) && (axis.z != 1 || shift > ROUNDING * (tl_scan_is_cone(scan) ? spread : width));
}

tl_status tl_orbit_init(tl_orbit *orbit, const tl_scan *scan, tl_error *error)
{
    tl_affine frame;
    *orbit = (tl_orbit){scan, tl_affine_identity(), NULL};
    if (!fit_frame(scan, &frame)) return TL_OK;
    orbit->frame = frame;
    TL_TRY(tl_moved_scan(&frame, scan, &orbit->moved, error));
    orbit->moved->options.feed = scan->options.feed;
    orbit->scan = orbit->moved;
    return TL_OK;
}

void tl_orbit_free(tl_orbit *orbit)
{
    tl_scan_free(orbit->moved);
    orbit->moved = NULL;
}

/* No plane fits the sources of a helix that rises by a good part of its width. */
static bool is_long_helix(const tl_scan *scan, tl_vector axis)
{
    const tl_view *first = scan->views, *last = first + scan->options.views - 1;
    const double travel = fabs(tl_dot(axis, tl_moved(last->source, -1, first->source)));
    double width = 0;
    for (const tl_view *view = first; view <= last; view++)
        width = fmax(width, tl_length(tl_cross(axis, tl_moved(view->source, -1, first->source))));
    return tl_scan_is_cone(scan) && travel > width / 4 && tl_turns_about(scan, axis);
}

bool tl_detector_is_sideways(const tl_scan *scan)
{
    if (scan->options.curved) return false;
    const tl_vector axis = scan->degrees ? (tl_vector){0, 0, 1} : tl_axis_of_turning(scan);
    if (!scan->degrees && is_long_helix(scan, axis))
        return fabs(tl_dot(tl_unit(scan->views->column_step), axis)) >
               fabs(tl_dot(tl_unit(scan->views->row_step), axis));
    tl_affine frame;
    tl_view view = fit_frame(scan, &frame) ? tl_moved_view(&frame, scan, 0) : scan->views[0];
    const tl_vector tangent = tl_view_tangent(&(tl_scan){.options = scan->options, .views = &view}, 0);
    return fabs(tl_dot(tl_unit(view.row_step), tangent)) > fabs(tl_dot(tl_unit(view.column_step), tangent));
}
