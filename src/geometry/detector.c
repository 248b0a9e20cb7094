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
    const tl_pixel at = tl_land(tl_dot(step, detector->duals[0]), tl_dot(step, detector->duals[1]),
                                detector->cone ? tl_dot(step, detector->duals[2]) : 1, detector->bend,
                                detector->rise, detector->aside);
    return (tl_pixel){detector->middle[0] + at.column, detector->middle[1] + at.row};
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

tl_warp tl_warp_between(const tl_scan *flat, const tl_scan *real, int64_t view)
{
    const tl_detector to = tl_detector_of(real, view);
    const tl_vector steps[] = {flat->views[view].column_step, flat->views[view].row_step,
                               tl_moved(tl_pixel_point(flat, view, 0, 0), -1, to.origin)};
    tl_warp warp = {
        .bend = to.bend, .rise = to.rise, .aside = to.aside, .middle = {to.middle[0], to.middle[1]}};
    for (int i = 0; i < 3; i++) {
        warp.across[i] = tl_dot(steps[i], to.duals[0]);
        warp.up[i] = tl_dot(steps[i], to.duals[1]);
        warp.ahead[i] = to.cone ? tl_dot(steps[i], to.duals[2]) : i == 2;
    }
    return warp;
}
