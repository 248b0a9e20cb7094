/* Finds the even helix that is nearest to a scan's vectors, and measures how far the views stray from it. */
#include "geometry/helix.h"

#include "core/memory.h"
#include "geometry/orbit_frame.h"

#include <inttypes.h>

/* In pixels. Vectors that were rounded to float32 stray by far less. */
static const double STEADY = 0.02;
/* Of the source's distance from the axis. */
static const double MOST_SWELL = 0.05;

/* The most that any view differs from the nominal one. */
typedef struct straying {
    double columns, rows; /* of the detector under the rays, which rebinning undoes */
    double height;        /* of the source, in millimetres */
    double blur;          /* the rows by which that height moves a ray at the rim of the field */
    int64_t too_far;      /* the first view that rebinning cannot mend, or -1 */
} straying;

static double angle_of(const tl_view *view, bool cone)
{
    return cone ? atan2(view->source.x, -view->source.y) : atan2(-view->source.x, view->source.y);
}

static double height_of(const tl_view *view, bool cone) { return (cone ? view->source : view->centre).z; }

/* Fills in the angles, and the straight line through the heights. */
static void unwind(tl_helix *helix)
{
    const tl_scan *scan = helix->scan;
    const bool cone = tl_scan_is_cone(scan);
    const double count = (double)scan->options.views;
    double *turned = helix->turned, before = 0, first_height = 0, sums[2] = {0}, products[2] = {0};
    for (int64_t view = 0; view < scan->options.views; view++) {
        const tl_view at = tl_moved_view(&helix->frame, scan, view);
        const double angle = angle_of(&at, cone);
        if (view == 0) {
            helix->start_radians = angle;
            first_height = height_of(&at, cone);
        } else {
            turned[view] = scan->degrees ? tl_radians(scan->degrees[view] - scan->degrees[0])
                                         : turned[view - 1] + remainder(angle - before, 2 * TL_PI);
        }
        before = angle;
        const double terms[] = {turned[view], height_of(&at, cone) - first_height};
        for (int i = 0; i < 2; i++) {
            sums[i] += terms[i];
            products[i] += terms[0] * terms[i];
        }
    }
    const double lift = (products[1] - sums[0] * sums[1] / count) / (products[0] - sums[0] * sums[0] / count);
    helix->feed = scan->degrees ? scan->options.feed : 2 * TL_PI * lift;
    helix->start_height = first_height + (sums[1] - lift * sums[0]) / count;
    helix->sense = turned[scan->options.views - 1] < 0 ? -1 : 1;
    for (int64_t view = 1; view < scan->options.views; view++) turned[view] *= helix->sense;
}

tl_affine tl_helix_to_nominal(const tl_helix *helix, int64_t view)
{
    const double radians = helix->sense * helix->turned[view];
    const double cosine = cos(helix->start_radians + radians), sine = sin(helix->start_radians + radians),
                 height = helix->start_height + helix->feed * radians / (2 * TL_PI);
    const tl_affine back = {{{cosine, sine, 0, 0}, {-sine, cosine, 0, 0}, {0, 0, 1, -height}}};
    return tl_affine_after(&back, &helix->frame);
}

static tl_view at_nominal_place(const tl_helix *helix, int64_t view)
{
    const tl_affine map = tl_helix_to_nominal(helix, view);
    return tl_moved_view(&map, helix->scan, view);
}

static tl_detector detector_of(const tl_scan *like, tl_view view)
{
    return tl_detector_of(&(tl_scan){.options = like->options, .views = &view}, 0);
}

/* Angles without shifts give like views, so the first stands for all. */
static int64_t unlike_views(const tl_scan *scan)
{
    return scan->degrees && !scan->shifts ? 1 : scan->options.views;
}

static void average_views(tl_helix *helix)
{
    const int64_t views = unlike_views(helix->scan);
    const double share = 1 / (double)views;
    tl_view mean = {0};
    for (int64_t view = 0; view < views; view++) {
        const tl_view at = at_nominal_place(helix, view);
        mean = (tl_view){tl_moved(mean.source, share, at.source), tl_moved(mean.centre, share, at.centre),
                         tl_moved(mean.column_step, share, at.column_step),
                         tl_moved(mean.row_step, share, at.row_step)};
    }
    helix->nominal = detector_of(helix->scan, mean);
    helix->nominal_view = mean;
    helix->curvature = tl_scan_is_cone(helix->scan) ? 1 / fabs(mean.source.y) : 0;
}

tl_ray tl_helix_ray(const tl_helix *helix, double column, double row)
{
    tl_view view = helix->nominal_view;
    return tl_scan_ray(&(tl_scan){.options = helix->scan->options, .views = &view}, 0, column, row);
}

static double row_height_at_axis(const tl_helix *helix)
{
    const double depth =
        helix->curvature > 0 ? 1 / (helix->curvature * tl_length(helix->nominal.axes[2])) : 1;
    return depth * tl_length(helix->nominal_view.row_step);
}

/* Each view is asked where it sees the points at which the nominal corners' rays pass the axis. */
static straying measure_straying(tl_helix *helix)
{
    const tl_scan_options *shape = &helix->scan->options;
    const bool cone = tl_scan_is_cone(helix->scan);
    tl_pixel corners[4];
    tl_vector points[4];
    double rim = 0;
    for (int i = 0; i < 4; i++) {
        corners[i] = (tl_pixel){(i & 1) * 2 * helix->nominal.middle[0], (i & 2) * helix->nominal.middle[1]};
        const tl_ray ray = tl_helix_ray(helix, corners[i].column, corners[i].row);
        const tl_vector level = {ray.direction.x, ray.direction.y, 0};
        points[i] = tl_moved(ray.origin, -tl_dot(ray.origin, level) / tl_dot(level, level), ray.direction);
        rim = fmax(rim, hypot(points[i].x, points[i].y));
    }
    straying most = {.too_far = -1};
    helix->swell = 0;
    for (int64_t view = 0; view < unlike_views(helix->scan); view++) {
        const tl_view at = at_nominal_place(helix, view);
        const tl_detector detector = detector_of(helix->scan, at);
        for (int i = 0; i < 4; i++) {
            const tl_pixel seen = tl_locate(&detector, points[i]);
            most.columns = fmax(most.columns, fabs(seen.column - corners[i].column));
            most.rows = fmax(most.rows, fabs(seen.row - corners[i].row));
        }
        const double climb = (at.source.z - helix->nominal_view.source.z) * (cone ? helix->curvature : 1),
                     blur = fabs(climb) * rim / row_height_at_axis(helix);
        most.blur = fmax(most.blur, blur);
        most.height = fmax(most.height, fabs(height_of(&at, cone)));
        if (cone) helix->swell = fmax(helix->swell, fabs(fabs(at.source.y) * helix->curvature - 1));
        if (most.too_far < 0 &&
            !(blur <= 1 && most.rows <= 1 + (double)shape->rows / 8 &&
              most.columns <= 1 + (double)shape->columns / 16 && helix->swell <= MOST_SWELL))
            most.too_far = view;
    }
    helix->steady = most.too_far < 0 && fmax(most.blur, fmax(most.columns, most.rows)) < STEADY;
    return most;
}

static straying fit_about(tl_helix *helix, tl_vector axis)
{
    helix->oblique = axis.z != 1;
    helix->frame = tl_turn_to_z(axis);
    if (!helix->scan->degrees) tl_centre_frame(&helix->frame, helix->scan);
    unwind(helix);
    average_views(helix);
    return measure_straying(helix);
}

/* An axis along z has the faster kernels, so it is kept unless the scan's own fits the rays better. */
static straying fit(tl_helix *helix, tl_vector own_axis)
{
    const tl_vector z = {0, 0, 1};
    const straying upright = fit_about(helix, z);
    if (helix->steady || helix->scan->degrees) return upright;
    const straying own = fit_about(helix, own_axis);
    const bool better = upright.too_far >= 0 ? own.too_far < 0 || own.height < upright.height
                                             : own.too_far < 0 && own.blur < upright.blur - 0.1;
    return better ? own : fit_about(helix, z);
}

tl_status tl_fit_helix(tl_helix *helix, const tl_scan *scan, tl_error *error)
{
    const tl_scan_options *shape = &scan->options;
    const bool stated = shape->feed != 0, cone = tl_scan_is_cone(scan);
    if (shape->views == 1 || (scan->degrees && !stated)) return TL_OK;
    const tl_view *first = &scan->views[0], *last = &scan->views[shape->views - 1];
    const tl_vector axis = tl_axis_of_turning(scan), moved = cone ? tl_moved(last->source, -1, first->source)
                                                                  : tl_moved(last->centre, -1, first->centre);
    if (!stated && fabs(tl_dot(moved, axis)) < 1e-4 * (double)shape->rows * tl_length(first->row_step))
        return TL_OK;
    helix->turned = tl_allocate(shape->views, sizeof *helix->turned, error);
    if (!helix->turned) return TL_ERROR_MEMORY;
    helix->scan = scan;
    const straying most = fit(helix, axis);

    /* A circle may drift and sag, for as long as all its views see the middle of the detector's height. */
    const double turned = helix->turned[shape->views - 1], travel = fabs(helix->feed) * turned / (2 * TL_PI),
                 height = (double)shape->rows * row_height_at_axis(helix);
    if (!stated &&
        !(helix->steady ? travel > height / 10 : turned > TL_PI && travel > height / 2 + 4 * most.height))
        helix->scan = NULL;
    if (!helix->scan || most.too_far < 0) return TL_OK;
    return TL_FAIL(error, TL_ERROR_INPUT,
                   "a helical scan must rise evenly along the axis that it turns about, but view %" PRId64
                   " does not: " TL_USE_A_SOLVER,
                   most.too_far);
}
