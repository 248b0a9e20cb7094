#include "geometry/grid.h"

#include "core/array.h"
#include "geometry/helix.h"
#include "geometry/orbit.h"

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
    if (full_turn && off_centre < columns) columns += 2 * floor(off_centre + 1e-6);
    double bend = tl_detector_arc(scan, 0).bend;
    if (bend != 0) columns = 2 * sin(fmin(columns / 2 * bend, TL_PI / 2)) / bend;
    *seen = (field){{columns, columns, rows + (highest - lowest) / height},
                    {width, width, height},
                    {0, 0, (lowest + highest) / 2}};
    return TL_OK;
}

/* Of a helix, only the part that is seen from every direction. One that cannot be rebinned keeps all that it
 * touches, for the projectors. */
static void narrow_to_helix(const tl_scan *scan, field *seen)
{
    tl_helix helix;
    if (tl_helix_init(&helix, scan, NULL) == TL_OK && helix.scan) {
        tl_range heights = tl_helix_heights(&helix);
        seen->size[0] = seen->size[1] = round(2 * helix.field_radius / seen->voxel[0]) + 1;
        if (heights.high > heights.low) {
            seen->size[2] = (heights.high - heights.low) / seen->voxel[2];
            seen->centre[2] = (heights.low + heights.high) / 2;
        }
    }
    tl_helix_free(&helix);
}

/* The corners of a square around a very wide fan would reach the source. */
static void keep_from_source(const tl_scan *scan, field *seen)
{
    if (!tl_scan_is_cone(scan) || tl_is_laminography(scan)) return;
    double widest = 0.95 * sqrt(2) * hypot(scan->views[0].source.x, scan->views[0].source.y) / seen->voxel[0];
    if (widest >= 1) seen->size[0] = seen->size[1] = fmin(seen->size[0], widest);
}

tl_status tl_scan_fit_grid(const tl_scan *scan, tl_grid *grid, tl_error *error)
{
    tl_scan *upright = NULL;
    if (tl_detector_is_sideways(scan)) TL_TRY(tl_scan_transpose(scan, &upright, error));
    field seen;
    tl_status status = measure_field(upright ? upright : scan, &seen, error);
    if (status == TL_OK) {
        narrow_to_helix(upright ? upright : scan, &seen);
        keep_from_source(upright ? upright : scan, &seen);
    }
    tl_scan_free(upright);
    TL_TRY(status);
    if (fabs(seen.centre[2]) < 1e-9 * seen.voxel[2]) seen.centre[2] = 0;
    for (int axis = 0; axis < 3; axis++) {
        if (grid->voxel[axis] == 0) grid->voxel[axis] = seen.voxel[axis];
        if (grid->centre[axis] == TL_UNSET) grid->centre[axis] = seen.centre[axis];
        if (grid->size[axis] != 0) continue;
        double voxels = ceil(seen.size[axis] * seen.voxel[axis] / grid->voxel[axis] - 1e-6);
        bool one_plane = axis == 2 && seen.size[2] < 1.5;
        grid->size[axis] = one_plane ? 1 : (int64_t)fmin(fmax(voxels, 1), 1e18);
    }
    return tl_check_grid(grid, error);
}
