#include "geometry/detector.h"

tl_detector tl_plane_of(const tl_view *view, bool cone)
{
    tl_detector plane = {
        .cone = cone,
        .origin = cone ? view->source : view->centre,
        .axes = {view->column_step, view->row_step,
                 cone ? tl_moved(view->centre, -1, view->source) : view->source},
    };
    for (int i = 0; i < 3; i++) {
        tl_vector normal = tl_cross(plane.axes[(i + 1) % 3], plane.axes[(i + 2) % 3]);
        plane.duals[i] = tl_scaled(normal, 1 / tl_dot(normal, plane.axes[i]));
    }
    return plane;
}

tl_detector tl_detector_of(const tl_scan *scan, int64_t view)
{
    tl_detector detector = tl_plane_of(&scan->views[view], tl_scan_is_cone(scan));
    detector.middle[0] = (double)(scan->options.columns - 1) / 2;
    detector.middle[1] = (double)(scan->options.rows - 1) / 2;
    detector.bend = tl_detector_arc(scan, view).bend;
    const tl_vector *axes = detector.axes;
    if (detector.bend == 0) return detector;
    detector.rise = tl_dot(axes[2], axes[1]) / tl_dot(axes[1], axes[1]);
    detector.aside = -detector.bend * tl_dot(axes[2], axes[0]) / tl_dot(axes[0], axes[0]);
    return detector;
}

tl_pixel tl_locate(const tl_detector *detector, tl_vector point)
{
    tl_vector step = tl_moved(point, -1, detector->origin);
    double across = tl_dot(step, detector->duals[0]), up = tl_dot(step, detector->duals[1]),
           ahead = detector->cone ? tl_dot(step, detector->duals[2]) : 1;
    if (detector->bend == 0)
        return (tl_pixel){detector->middle[0] + across / ahead, detector->middle[1] + up / ahead};
    /* The ray in the arc's own plane, in radii. By the law of sines, it meets the arc at a slant. */
    across = across * detector->bend - ahead * detector->aside;
    double run = sqrt(across * across + ahead * ahead), slant = detector->aside * ahead / run;
    double to_arc = sqrt(1 - slant * slant) - detector->aside * across / run;
    return (tl_pixel){detector->middle[0] + (atan2(across, ahead) + asin(slant)) / detector->bend,
                      detector->middle[1] - detector->rise + (up + ahead * detector->rise) * to_arc / run};
}

bool tl_is_ahead(const tl_detector *detector, tl_vector point)
{
    return !detector->cone || tl_dot(tl_moved(point, -1, detector->origin), detector->duals[2]) > 0;
}

tl_vector tl_carry(const tl_detector *from, const tl_detector *to, tl_vector step)
{
    tl_vector sum = {0};
    for (int i = 0; i < 3; i++) sum = tl_moved(sum, tl_dot(step, from->duals[i]), to->axes[i]);
    return sum;
}

tl_vector tl_pixel_point(const tl_scan *scan, int64_t view, double column, double row)
{
    tl_ray ray = tl_scan_ray(scan, view, column, row);
    return tl_moved(ray.origin, tl_scan_is_cone(scan), ray.direction);
}
