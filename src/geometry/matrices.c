/* Projection matrices in and out, and points through any scan. */
#include "geometry/scan.h"

#include "core/numbers.h"
#include "geometry/detector.h"

#include <inttypes.h>

/* In radians. A source that is further away than this fan allows is lost in the rounding of a float. */
static const double NARROWEST_FAN = 1e-7;

/* Each row is gradient . point + constant. */
typedef struct matrix {
    tl_vector gradients[3];
    double constants[3];
} matrix;

/* Scaled to a largest number of 1, so that no product leaves the range of doubles. */
static matrix matrix_of(const tl_scan *scan, int64_t view)
{
    const double *numbers = scan->options.matrices + 12 * view;
    double largest = 0;
    for (int i = 0; i < 12; i++) largest = fmax(largest, fabs(numbers[i]));
    matrix read;
    for (int64_t i = 0; i < 3; i++) {
        const double *row = numbers + 4 * i;
        read.gradients[i] = (tl_vector){row[0] / largest, row[1] / largest, row[2] / largest};
        read.constants[i] = row[3] / largest;
    }
    return read;
}

static bool is_cone(const matrix *given, const tl_scan_options *shape)
{
    const tl_vector *rows = given->gradients;
    return tl_length(rows[2]) * (double)tl_max(shape->columns, shape->rows) >
           NARROWEST_FAN * fmin(tl_length(rows[0]), tl_length(rows[1]));
}

/* The columns of the inverse of the matrix with these rows. False if that is singular. */
static bool invert(const tl_vector rows[3], tl_vector columns[3])
{
    const double determinant = tl_dot(tl_cross(rows[0], rows[1]), rows[2]);
    for (int i = 0; i < 3; i++)
        columns[i] = tl_scaled(tl_cross(rows[(i + 1) % 3], rows[(i + 2) % 3]), 1 / determinant);
    return fabs(determinant) > 1e-12 * tl_length(rows[0]) * tl_length(rows[1]) * tl_length(rows[2]);
}

static tl_vector combined(const tl_vector columns[3], double a, double b, double c)
{
    return tl_moved(tl_moved(tl_scaled(columns[0], a), b, columns[1]), c, columns[2]);
}

/* The detector is on the side where the third row is positive. */
static bool lower_cone(const matrix *given, const tl_scan_options *shape, tl_view *view)
{
    tl_vector steps[3];
    if (!invert(given->gradients, steps)) return false;
    const double *constants = given->constants, scale = shape->pixel[0] / tl_length(steps[0]);
    const tl_vector source = combined(steps, -constants[0], -constants[1], -constants[2]),
                    ray = combined(steps, (double)(shape->columns - 1) / 2, (double)(shape->rows - 1) / 2, 1);
    *view = (tl_view){source, tl_moved(source, scale, ray), tl_scaled(steps[0], scale),
                      tl_scaled(steps[1], scale)};
    return true;
}

/* The detector is square to the rays, and passes through the origin. */
static bool lower_parallel(const matrix *given, const tl_scan_options *shape, tl_view *view)
{
    const double *constants = given->constants;
    tl_vector rows[3] = {tl_scaled(given->gradients[0], 1 / constants[2]),
                         tl_scaled(given->gradients[1], 1 / constants[2])},
              steps[3];
    rows[2] = tl_unit(tl_cross(rows[1], rows[0]));
    if (!invert(rows, steps)) return false;
    const tl_vector centre = combined(steps, (double)(shape->columns - 1) / 2 - constants[0] / constants[2],
                                      (double)(shape->rows - 1) / 2 - constants[1] / constants[2], 0);
    *view = (tl_view){rows[2], centre, steps[0], steps[1]};
    return true;
}

/* The point nearest to the lines from the sources through the detectors' centres. A slight pull to the origin
 * decides where they are parallel. */
static tl_vector meeting_point(const tl_scan *scan)
{
    const double pull = 1e-4, share = 1 / (double)scan->options.views;
    tl_vector rows[3] = {{1 + pull, 0, 0}, {0, 1 + pull, 0}, {0, 0, 1 + pull}}, sum = {0}, inverse[3];
    for (const tl_view *view = scan->views; view < scan->views + scan->options.views; view++) {
        const tl_vector way = tl_unit(tl_moved(view->centre, -1, view->source));
        const double parts[] = {way.x, way.y, way.z};
        for (int i = 0; i < 3; i++) rows[i] = tl_moved(rows[i], -share * parts[i], way);
        sum = tl_moved(sum, share, tl_moved(view->source, -tl_dot(view->source, way), way));
    }
    invert(rows, inverse);
    return combined(inverse, sum.x, sum.y, sum.z);
}

/* A matrix's sign is free, so each detector is put on the side of its source where the object is. If that
 * point is beside the source, as in a camera's own frame, the sign stands. */
static void face_the_object(tl_scan *scan)
{
    const tl_vector object = meeting_point(scan);
    for (tl_view *view = scan->views; view < scan->views + scan->options.views; view++) {
        const tl_detector plane = tl_plane_of(view, true);
        const tl_vector step = tl_moved(object, -1, view->source);
        if (!(tl_dot(step, tl_unit(plane.duals[2])) < -1e-6 * tl_length(step))) continue;
        *view = (tl_view){view->source, tl_moved(view->source, -1, plane.axes[2]),
                          tl_scaled(view->column_step, -1), tl_scaled(view->row_step, -1)};
    }
}

static const char *lower_view(tl_scan *scan, int64_t view)
{
    tl_scan_options *shape = &scan->options;
    for (int i = 0; i < 12; i++)
        if (!isfinite(shape->matrices[12 * view + i])) return "has a number that is not finite";
    const matrix given = matrix_of(scan, view);
    const bool cone = is_cone(&given, shape);
    if (view == 0) shape->beam = cone ? TL_BEAM_CONE : TL_BEAM_PARALLEL;
    if (!(cone ? lower_cone : lower_parallel)(&given, shape, &scan->views[view]))
        return "is singular: it must be 3 rows of 4 numbers that take a point to (column, row, 1), times any "
               "factor";
    if (cone == tl_scan_is_cone(scan)) return NULL;
    return cone ? "is a cone's, but that of view 0 is a parallel beam's"
                : "is a parallel beam's, but that of view 0 is a cone's";
}

tl_status tl_lower_matrices(tl_scan *scan, tl_error *error)
{
    const tl_scan_options *shape = &scan->options;
    if (shape->curved)
        return TL_FAIL(error, TL_ERROR_INPUT, "matrices cannot describe a curved detector: give vectors");
    if (!(isfinite(shape->pixel[0]) && shape->pixel[0] > 0))
        return TL_FAIL(error, TL_ERROR_INPUT, "the pixel width is %g, but must be a positive number",
                       shape->pixel[0]);
    for (int64_t view = 0; view < shape->views; view++) {
        const char *fault = lower_view(scan, view);
        if (fault) return TL_FAIL(error, TL_ERROR_INPUT, "the matrix of view %" PRId64 " %s", view, fault);
    }
    if (tl_scan_is_cone(scan)) face_the_object(scan);
    for (int64_t view = 0; view < shape->views; view++) scan->views[view] = tl_level_view(scan, view);
    return TL_OK;
}

tl_status tl_scan_matrices(const tl_scan *scan, double *matrices, tl_error *error)
{
    if (!scan || !matrices)
        return TL_FAIL(error, TL_ERROR_INPUT, "a scan and room for its matrices are needed");
    if (scan->options.curved)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "a curved detector has no projection matrices: use project_points");
    for (int64_t view = 0; view < scan->options.views; view++) {
        const tl_detector plane = tl_detector_of(scan, view);
        const tl_vector depth = plane.cone ? plane.duals[2] : (tl_vector){0};
        const double scale = plane.cone ? 1 / tl_length(depth) : 1,
                     middle[] = {plane.middle[0], plane.middle[1], 1};
        for (int64_t i = 0; i < 3; i++) {
            const tl_vector row =
                tl_scaled(i < 2 ? tl_moved(plane.duals[i], middle[i], depth) : depth, scale);
            const double numbers[] = {row.x, row.y, row.z,
                                      (plane.cone ? 0 : middle[i]) - tl_dot(row, plane.origin)};
            memcpy(matrices + 12 * view + 4 * i, numbers, sizeof numbers);
        }
    }
    return TL_OK;
}

tl_status tl_scan_project_points(const tl_scan *scan, const double *points, int64_t count, double *pixels,
                                 tl_error *error)
{
    if (!scan || count < 0 || (count > 0 && !(points && pixels)))
        return TL_FAIL(error, TL_ERROR_INPUT, "a scan, points and room for their pixels are needed");
    for (int64_t view = 0; view < scan->options.views; view++) {
        const tl_detector detector = tl_detector_of(scan, view);
        for (int64_t i = 0; i < count; i++, pixels += 2) {
            const tl_vector point = {points[3 * i], points[3 * i + 1], points[3 * i + 2]};
            const tl_pixel at =
                tl_is_ahead(&detector, point) ? tl_locate(&detector, point) : (tl_pixel){NAN, NAN};
            pixels[0] = at.column;
            pixels[1] = at.row;
        }
    }
    return TL_OK;
}
