/* A projector's volume lies along x, y and z. One that does not is projected by carrying the rays into its
 * axes. */
#include <tomolith/radiograph.h>

#include "backend/backend.h"
#include "core/memory.h"
#include "geometry/affine.h"
#include "geometry/scan.h"

#include <stdlib.h>

/* The map that leaves `centre` in place, and turns the placement's axes into +x, +y and +z. */
static tl_status find_frame(const tl_scan *scan, const tl_affine *placement, tl_vector centre,
                            tl_affine *frame, tl_error *error)
{
    if (!scan || !placement) return TL_FAIL(error, TL_ERROR_INPUT, "a scan and a placement are needed");
    TL_TRY(tl_check_affine(placement, "the volume's placement", error));
    *frame = tl_affine_identity();
    if (tl_affine_is_upright(placement)) return TL_OK;
    if (scan->options.curved && tl_affine_is_sheared(placement))
        return TL_FAIL(
            error, TL_ERROR_INPUT,
            "the volume's grid is sheared, which a curved detector cannot follow; resample it first");
    tl_affine axes;
    for (int axis = 0; axis < 3; axis++) {
        tl_vector along = tl_affine_column(placement, axis);
        /* An arc must stay one, so a file's rounding is taken out. */
        for (int before = 0; before < axis && scan->options.curved; before++)
            along = tl_moved(along, -tl_dot(along, tl_affine_column(&axes, before)),
                             tl_affine_column(&axes, before));
        tl_affine_set_column(&axes, axis, tl_unit(along));
    }
    tl_affine_set_column(&axes, 3, centre);
    tl_affine_set_column(frame, 3, centre);
    const tl_affine inverse = tl_affine_inverse(&axes);
    *frame = tl_affine_after(frame, &inverse);
    return TL_OK;
}

tl_status tl_scan_in_volume_axes(const tl_scan *scan, const tl_affine *placement, const double centre[3],
                                 tl_scan **carried, tl_error *error)
{
    *carried = NULL;
    if (!centre) return TL_FAIL(error, TL_ERROR_INPUT, "the volume's centre is needed");
    tl_affine frame;
    TL_TRY(find_frame(scan, placement, (tl_vector){centre[0], centre[1], centre[2]}, &frame, error));
    tl_view *views = tl_allocate(scan->options.views, sizeof *views, error);
    if (!views) return TL_ERROR_MEMORY;
    for (int64_t i = 0; i < scan->options.views; i++) {
        const tl_view *view = &scan->views[i];
        views[i] = (tl_view){(tl_scan_is_cone(scan) ? tl_affine_point : tl_affine_step)(&frame, view->source),
                             tl_affine_point(&frame, view->centre), tl_affine_step(&frame, view->column_step),
                             tl_affine_step(&frame, view->row_step)};
    }
    tl_scan_options options = scan->options;
    options.degrees = NULL;
    options.vectors = (const double *)views;
    tl_status status = tl_scan_create(&options, carried, error);
    free(views);
    return status;
}

tl_status tl_scan_orient(const tl_scan *scan, const tl_grid *grid, const double rotate_degrees[3],
                         const tl_affine *placement, tl_scan **oriented, tl_affine *frame, tl_error *error)
{
    *oriented = NULL;
    if (!grid || !frame) return TL_FAIL(error, TL_ERROR_INPUT, "orienting a scan needs a grid and a frame");
    const tl_affine axes = placement ? *placement : tl_affine_identity();
    tl_affine inverse;
    TL_TRY(find_frame(scan, &axes, (tl_vector){grid->centre[0], grid->centre[1], grid->centre[2]}, &inverse,
                      error));
    if (tl_affine_is_sheared(&axes))
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "the grid is sheared: reconstruct on another, and resample that");
    *frame = tl_affine_inverse(&inverse);
    const tl_affine undo = tl_affine_undo_turns(rotate_degrees ? rotate_degrees : (double[3]){0}),
                    turned = tl_affine_after(&undo, &axes);
    TL_TRY(tl_check_affine(&undo, "the rotation", error));
    return tl_scan_in_volume_axes(scan, &turned, grid->centre, oriented, error);
}

typedef struct stretching {
    const tl_scan *scan;
    tl_affine frame;
    tl_array values;
} stretching;

static void stretch_row(void *argument, int64_t task, int worker)
{
    (void)worker;
    const stretching *job = argument;
    const tl_array *values = &job->values;
    const int64_t view = task / values->shape[1], row = task % values->shape[1];
    /* The detector is flat, so its rays' directions step evenly along a row. */
    const tl_vector first = tl_scan_ray(job->scan, view, 0, (double)row).direction;
    const tl_vector step = tl_moved(tl_scan_ray(job->scan, view, 1, (double)row).direction, -1, first);
    const tl_vector carried_first = tl_affine_step(&job->frame, first),
                    carried_step = tl_affine_step(&job->frame, step);
    for (int64_t column = 0; column < values->shape[2]; column++) {
        float *value = (float *)values->data + tl_array_offset(values, view, row, column);
        *value = (float)(*value * tl_length(tl_moved(first, (double)column, step)) /
                         tl_length(tl_moved(carried_first, (double)column, carried_step)));
    }
}

tl_status tl_restore_ray_lengths(tl_context *context, const tl_scan *scan, const tl_affine *placement,
                                 const tl_array *projections, tl_error *error)
{
    if (!context) return TL_FAIL(error, TL_ERROR_INPUT, "restoring the rays' lengths needs a context");
    stretching job = {.scan = scan};
    TL_TRY(find_frame(scan, placement, (tl_vector){0, 0, 0}, &job.frame, error));
    TL_TRY(tl_array_import(projections, 1, "the projections", &job.values, error));
    const int64_t shape[3] = {scan->options.views, scan->options.rows, scan->options.columns};
    TL_TRY(tl_array_expect_shape(&job.values, shape, "the projections", error));
    if (!tl_affine_is_sheared(placement)) return TL_OK;
    if (job.values.device != TL_HOST || job.values.type != TL_FLOAT32)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "the projections of a sheared volume must be float32 in host memory");
    tl_pool_run(context->pool, shape[0] * shape[1], stretch_row, &job);
    return TL_OK;
}
