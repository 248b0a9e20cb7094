#include "geometry/grid.h"

#include "core/array.h"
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

/* The height at which the ray through the detector's middle passes the axis, and the ray's parameter there.
 */
static double height_at_axis(const tl_scan *scan, int64_t view, double *shrink)
{
    tl_ray ray = tl_scan_ray(scan, view, (double)(scan->options.columns - 1) / 2,
                             (double)(scan->options.rows - 1) / 2);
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
    tl_coverage coverage;
    tl_status status = tl_measure_coverage(scan, 2 * TL_PI, &coverage, error);
    bool full_turn = tl_nearly_full_turn(&coverage);
    tl_coverage_free(&coverage);
    TL_TRY(status);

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
    *seen = (field){{columns, columns, rows + (highest - lowest) / height},
                    {width, width, height},
                    {0, 0, (lowest + highest) / 2}};
    if (fabs(seen->centre[2]) < 1e-9 * height) seen->centre[2] = 0;
    return TL_OK;
}

tl_status tl_scan_fit_grid(const tl_scan *scan, tl_grid *grid, tl_error *error)
{
    tl_scan *upright = NULL;
    if (tl_detector_is_sideways(scan)) TL_TRY(tl_scan_transpose(scan, &upright, error));
    field seen;
    tl_status status = measure_field(upright ? upright : scan, &seen, error);
    tl_scan_free(upright);
    TL_TRY(status);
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
