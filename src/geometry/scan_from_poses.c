/* Moving the volume before a camera is moving the camera the opposite way. */
#include <tomolith/radiograph.h>

#include "core/array.h"
#include "core/memory.h"
#include "geometry/affine.h"
#include "geometry/pose.h"
#include "geometry/scan.h"

#include <inttypes.h>
#include <stdlib.h>

/* Where the volume's axes and its centre go. */
typedef struct pose {
    tl_vector axes[3], shift;
} pose;

/* Returns the fault, or NULL. A rotation that was rounded to three decimals passes, and is made exact. */
static const char *from_matrix(const tl_affine *matrix, pose *made)
{
    const double rounding = 2e-3;
    *made = (pose){{tl_affine_column(matrix, 0), tl_affine_column(matrix, 1), tl_affine_column(matrix, 2)},
                   tl_affine_column(matrix, 3)};
    tl_vector *axes = made->axes;
    for (int i = 0; i < 3; i++)
        for (int j = 0; j <= i; j++)
            if (!(fabs(tl_dot(axes[i], axes[j]) - (i == j)) <= rounding))
                return "is not rigid: the first three columns of its 3 x 4 matrix must be a rotation";
    if (tl_dot(tl_cross(axes[0], axes[1]), axes[2]) < 0) return "is not rigid: its matrix mirrors the volume";
    axes[0] = tl_unit(axes[0]);
    axes[2] = tl_unit(tl_cross(axes[0], axes[1]));
    axes[1] = tl_cross(axes[2], axes[0]);
    return NULL;
}

static const char *read_pose(const double *given, int32_t numbers, pose *made)
{
    for (int i = 0; i < numbers; i++)
        if (!isfinite(given[i])) return "has a number that is not finite";
    const tl_affine matrix = tl_pose_matrix(given, numbers);
    return from_matrix(&matrix, made);
}

static tl_vector undo_turn(const pose *by, tl_vector step)
{
    return (tl_vector){tl_dot(by->axes[0], step), tl_dot(by->axes[1], step), tl_dot(by->axes[2], step)};
}

static tl_vector undo_move(const pose *by, tl_vector centre, tl_vector point)
{
    return tl_moved(centre, 1, undo_turn(by, tl_moved(tl_moved(point, -1, centre), -1, by->shift)));
}

static tl_view moved_view(const tl_scan *camera, int64_t index, const pose *by, tl_vector centre)
{
    const tl_view *view = &camera->views[index];
    return (tl_view){
        tl_scan_is_cone(camera) ? undo_move(by, centre, view->source) : undo_turn(by, view->source),
        undo_move(by, centre, view->centre), undo_turn(by, view->column_step), undo_turn(by, view->row_step)};
}

tl_status tl_scan_from_poses(const tl_scan *camera, const double centre[3], const double *poses,
                             int64_t count, int32_t numbers, tl_scan **scan, tl_error *error)
{
    *scan = NULL;
    if (!camera || !centre || !poses)
        return TL_FAIL(error, TL_ERROR_INPUT, "a scan from poses needs a camera, a centre and the poses");
    if (numbers != 6 && numbers != 12)
        return TL_FAIL(error, TL_ERROR_INPUT, "a pose has 6 or 12 numbers, not %d", (int)numbers);
    const int64_t each = camera->options.views;
    TL_TRY(tl_check_shape((int64_t[]){count, 1, numbers}, "the list of poses", error));
    TL_TRY(tl_check_shape((int64_t[]){count * each, 1, 1}, "the list of every pose's views", error));
    tl_view *views = tl_allocate(count * each, sizeof *views, error);
    if (!views) return TL_ERROR_MEMORY;
    tl_status status = TL_OK;
    for (int64_t i = 0; i < count && status == TL_OK; i++) {
        pose by;
        const char *fault = read_pose(poses + i * numbers, numbers, &by);
        if (fault) status = TL_FAIL(error, TL_ERROR_INPUT, "pose %" PRId64 " (counting from 0) %s", i, fault);
        for (int64_t view = 0; view < each && !fault; view++)
            views[i * each + view] =
                moved_view(camera, view, &by, (tl_vector){centre[0], centre[1], centre[2]});
    }
    if (status == TL_OK) status = tl_scan_with_views(camera, views, count * each, scan, error);
    free(views);
    return status;
}
