#include "geometry/grid.h"

#include "core/array.h"
#include "geometry/helix.h"
#include "geometry/orbit.h"
#include "geometry/orbit_frame.h"

/* Of a voxel. A count that is whole in theory must not depend on whether the vectors were floats. */
static const double ROUNDING = 4e-3;

tl_status tl_check_grid(const tl_grid *grid, tl_error *error)
{
    for (int axis = 0; axis < 3; axis++) {
        if (!(isfinite(grid->voxel[axis]) && grid->voxel[axis] > 0))
            return TL_FAIL(error, TL_ERROR_INPUT,
                           "the voxel size along %c is %g, but must be a positive number", "xyz"[axis],
                           grid -> voxel[axis]);
        if (!(fabs(grid->centre[axis]) < TL_UNSET))
            return TL_FAIL(error, TL_ERROR_INPUT,
                           "the volume's centre along %c is %g, but must be a finite number", "xyz"[axis],
                           grid -> centre[axis]);
    }
    return tl_check_shape(grid->size, "the volume (x, y, z)", error);
}

/* The height at which a ray of the detector's middle row passes the axis, and the ray's parameter there. */
static double height_at_axis(const tl_scan *scan, int64_t view, double *shrink)
{
    double column =
        scan->options.curved ? tl_fan_column(scan, view, 0) : (double)(scan->options.columns - 1) / 2;
    tl_ray ray = tl_scan_ray(scan, view, column, (double)(scan->options.rows - 1) / 2);
    tl_vector tangent = tl_view_tangent(scan, view), inward = {-tangent.y, tangent.x, 0};
    double along = -tl_dot(ray.origin, inward) / tl_dot(ray.direction, inward);
    if (!isfinite(along) || (tl_scan_is_cone(scan) && along <= 0)) along = 1;
    *shrink = tl_scan_is_cone(scan) ? along : 1;
    return ray.origin.z + along * ray.direction.z;
}

/* The field of view as a grid of pixels at the axis, with sizes that need not be whole. */
typedef struct field {
    double size[3], voxel[3], centre[3];
} field;

static tl_status measure_field(const tl_scan *scan, field *seen, tl_error *error)
{
    bool full_turn;
    TL_TRY(tl_turns_fully(scan, &full_turn, error));

    double shrink = 1, lowest = INFINITY, highest = -INFINITY;
    for (int64_t view = scan->options.views - 1; view >= 0; view--) {
        double height = height_at_axis(scan, view, &shrink);
        lowest = fmin(lowest, height);
        highest = fmax(highest, height);
    }
    double width = tl_length(scan->views[0].column_step) * shrink,
           height = tl_length(scan->views[0].row_step) * shrink;
    double columns = (double)scan->options.columns, rows = (double)scan->options.rows;
    /* Over a full turn, the wider side of an offset detector sweeps both sides of the axis. */
    double off_centre = fabs(tl_fan_column(scan, 0, 0) - (columns - 1) / 2);
    if (full_turn && off_centre < columns) columns += 2 * floor(off_centre + ROUNDING);
    double bend = tl_detector_arc(scan, 0).bend;
    if (bend != 0) columns = 2 * sin(fmin(columns / 2 * bend, TL_PI / 2)) / bend;
    *seen = (field){{columns, columns, rows + (highest - lowest) / height},
                    {width, width, height},
                    {0, 0, (lowest + highest) / 2}};
    return TL_OK;
}

/* The corners of a square around a very wide fan would reach the source. */
static void keep_from_source(double source_to_axis, field *seen)
{
    double widest = 0.95 * sqrt(2) * source_to_axis / seen->voxel[0];
    if (widest >= 1) seen->size[0] = seen->size[1] = fmin(seen->size[0], widest);
}

/* From a field about z to the box around it, where that frame's z lies along `axis`. */
static void lean_field(tl_vector axis, field *seen)
{
    const double along[] = {fabs(axis.x), fabs(axis.y), fabs(axis.z)};
    const field upright = *seen;
    for (int i = 0; i < 3; i++) {
        seen->voxel[i] = upright.voxel[along[i] > sqrt(0.5) ? 2 : 0];
        seen->size[i] = (upright.size[2] * upright.voxel[2] * along[i] +
                         upright.size[0] * upright.voxel[0] * sqrt(fmax(1 - along[i] * along[i], 0))) /
                        seen->voxel[i];
    }
}

static void place_field(const tl_affine *frame, field *seen)
{
    const tl_affine back = tl_affine_inverse(frame);
    const tl_vector centre = tl_affine_point(&back, (tl_vector){0, 0, seen->centre[2]}),
                    axis = tl_affine_column(&back, 2);
    memcpy(seen->centre, (double[]){centre.x, centre.y, centre.z}, sizeof seen->centre);
    if (axis.z != 1) lean_field(axis, seen);
}

/* Only the part that is seen from every direction, if there is one. */
static void narrow_to_helix(const tl_helix *helix, field *seen)
{
    tl_range heights = tl_helix_heights(helix);
    if (!helix->scan->degrees) {
        const double first = tl_helix_height(helix, 0), last = tl_helix_height(helix, helix->views - 1);
        *seen = (field){{0, 0, (double)helix->rows + fabs(last - first) / helix->pixel[1]},
                        {helix->pixel[0], helix->pixel[0], helix->pixel[1]},
                        {0, 0, (first + last) / 2}};
    }
    seen->size[0] = seen->size[1] = round(2 * helix->field_radius / seen->voxel[0]) + 1;
    if (heights.high > heights.low) {
        seen->size[2] = (heights.high - heights.low) / seen->voxel[2];
        seen->centre[2] = (heights.low + heights.high) / 2;
    }
    if (helix->curvature > 0) keep_from_source(1 / helix->curvature, seen);
    place_field(&helix->frame, seen);
}

static tl_status measure_circle(const tl_scan *scan, field *seen, tl_error *error)
{
    TL_TRY(measure_field(scan, seen, error));
    if (tl_scan_is_cone(scan) && !tl_is_laminography(scan))
        keep_from_source(hypot(scan->views[0].source.x, scan->views[0].source.y), seen);
    return TL_OK;
}

/* Whether the views decide an axis that is not z: they turn far enough, in one plane, and about a line that
 * strays from z by more than a wobble would. */
static tl_status has_own_axis(const tl_orbit *orbit, const field *seen, bool *own, tl_error *error)
{
    const tl_scan *scan = orbit->scan;
    const double wobble = 0.01, flat = 0.1;
    double lowest = INFINITY, highest = -INFINITY;
    for (int64_t view = 0; view < scan->options.views; view++) {
        lowest = fmin(lowest, tl_central_direction(scan, view).z);
        highest = fmax(highest, tl_central_direction(scan, view).z);
    }
    const tl_vector z = tl_affine_column(&orbit->frame, 2), origin = tl_affine_column(&orbit->frame, 3);
    const bool strays =
        hypot(z.x, z.y) > wobble || hypot(origin.x, origin.y) > wobble * seen->size[0] * seen->voxel[0];
    tl_coverage coverage;
    const tl_status status = tl_measure_coverage(scan, 2 * TL_PI, &coverage, error);
    *own = strays && highest - lowest < flat && coverage.covered > TL_PI / 2;
    tl_coverage_free(&coverage);
    return status;
}

static tl_status find_circle(const tl_scan *scan, field *seen, tl_error *error)
{
    tl_orbit orbit;
    bool own = false;
    tl_status status = tl_orbit_init(&orbit, scan, error);
    if (status == TL_OK) status = measure_circle(orbit.scan, seen, error);
    if (status == TL_OK && orbit.moved) status = has_own_axis(&orbit, seen, &own, error);
    if (own) place_field(&orbit.frame, seen);
    if (status == TL_OK && orbit.moved && !own) status = measure_circle(scan, seen, error);
    tl_orbit_free(&orbit);
    return status;
}

/* A helix that cannot be rebinned keeps all that it touches, for the projectors. */
static tl_status find_field(const tl_scan *scan, field *seen, tl_error *error)
{
    tl_helix helix;
    tl_status status = tl_helix_init(&helix, scan, NULL);
    if (status == TL_ERROR_MEMORY) {
        tl_set_message(error, "there is not enough memory");
    } else if (status == TL_OK && helix.scan) {
        status = measure_field(scan, seen, error);
        if (status == TL_OK) narrow_to_helix(&helix, seen);
    } else {
        status = find_circle(scan, seen, error);
    }
    tl_helix_free(&helix);
    return status;
}

static tl_status find_upright_field(const tl_scan *scan, field *seen, tl_error *error)
{
    tl_scan *upright = NULL;
    if (tl_detector_is_sideways(scan)) TL_TRY(tl_scan_transpose(scan, &upright, error));
    const tl_status status = find_field(upright ? upright : scan, seen, error);
    tl_scan_free(upright);
    return status;
}

tl_status tl_scan_fit_grid(const tl_scan *scan, tl_grid *grid, tl_error *error)
{
    tl_scan *steady = NULL;
    if (scan->shifts) TL_TRY(tl_steady_scan(scan, &steady, error));
    field seen;
    const tl_status status = find_upright_field(steady ? steady : scan, &seen, error);
    tl_scan_free(steady);
    TL_TRY(status);
    for (int axis = 0; axis < 3; axis++) {
        if (fabs(seen.centre[axis]) < 1e-6 * seen.voxel[axis]) seen.centre[axis] = 0;
        if (grid->voxel[axis] == 0) grid->voxel[axis] = seen.voxel[axis];
        if (grid->centre[axis] == TL_UNSET) grid->centre[axis] = seen.centre[axis];
        if (grid->size[axis] != 0) continue;
        double voxels = ceil(seen.size[axis] * seen.voxel[axis] / grid->voxel[axis] - ROUNDING);
        bool one_plane = axis == 2 && seen.size[2] < 1.5;
        grid->size[axis] = one_plane ? 1 : (int64_t)fmin(fmax(voxels, 1), 1e18);
    }
    return tl_check_grid(grid, error);
}
