/* The public calls for corrected line integrals and their geometry. */
#include "geometry/grid.h"
#include "ops/correct/correct.h"
#include "ops/correct/crop.h"

static bool is_same_grid(const tl_grid *a, const tl_grid *b)
{
    for (int axis = 0; axis < 3; axis++)
        if (a->size[axis] != b->size[axis] || a->voxel[axis] != b->voxel[axis] ||
            a->centre[axis] != b->centre[axis])
            return false;
    return true;
}

static tl_status follow_with_grid(const tl_scan *scan, const tl_correction_plan *plan, tl_grid *grid,
                                  tl_error *error)
{
    if (!plan->cropped) return TL_OK;
    TL_TRY(tl_check_grid(grid, error));
    tl_grid usual = tl_grid_defaults();
    if (tl_scan_fit_grid(scan, &usual, NULL) == TL_OK && is_same_grid(grid, &usual)) {
        *grid = tl_grid_defaults();
        return tl_scan_fit_grid(plan->cropped, grid, error);
    }
    for (int axis = 0; axis < 3; axis++) {
        int64_t bin = tl_min(plan->bin[axis == 2], grid->size[axis]);
        grid->size[axis] = tl_ceil_div(grid->size[axis], bin);
        grid->voxel[axis] *= (double)bin;
    }
    return TL_OK;
}

tl_status tl_prepare_scan(const tl_scan *scan, const tl_corrections *corrections, tl_scan **prepared,
                          tl_grid *grid, tl_error *error)
{
    if (!scan || !prepared)
        return TL_FAIL(error, TL_ERROR_INPUT, "preparing a scan needs one, and a place for the result");
    *prepared = NULL;
    tl_correction_plan plan;
    tl_status status = tl_plan_corrections(scan, corrections, &plan, error);
    if (status == TL_OK && grid) status = follow_with_grid(scan, &plan, grid, error);
    if (status == TL_OK)
        status =
            tl_crop_scan(scan, &plan.settings, (int64_t[]){plan.bin[plan.sideways], plan.bin[!plan.sideways]},
                         prepared, error);
    tl_correction_plan_free(&plan);
    return status;
}

static tl_status fill(tl_context *context, tl_correction_job *job, const tl_array *integrals,
                      tl_prepare_report *report, tl_error *error)
{
    const tl_correction_plan *plan = job->plan;
    const tl_scan_options *upright = &plan->scan->options;
    int64_t rows = plan->sideways ? upright->columns : upright->rows,
            columns = plan->sideways ? upright->rows : upright->columns;
    TL_TRY(tl_import_result(context, integrals, 1, (int64_t[]){upright->views, rows, columns},
                            "the array of line integrals", &job->integrals, error));
    if (job->integrals.data == job->measured.projections.data)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "the line integrals cannot replace the projections in the same array");
    if (plan->sideways) job->integrals = tl_transposed_frames(&job->integrals);
    job->window = tl_whole_window(plan->scan);
    TL_TRY(tl_settle_air(context, &job->measured, error));
    tl_crop_measurement(plan, &job->measured);
    tl_prepare_report ours;
    TL_TRY(tl_correct(context, job, &ours, error));
    tl_export_sized(report, &ours);
    return TL_OK;
}

tl_status tl_prepare(tl_context *context, const tl_scan *scan, const tl_array *projections,
                     const tl_array *integrals, const tl_prepare_options *options, tl_prepare_report *report,
                     tl_error *error)
{
    if (!context || !scan) return TL_FAIL(error, TL_ERROR_INPUT, "the corrections need a context and a scan");
    tl_prepare_options given = tl_prepare_defaults();
    TL_TRY(tl_import_sized(&given, options, error));
    tl_correction_plan plan;
    tl_correction_job job = {.plan = &plan, .progress = {given.progress, given.progress_user, 0, 1}};
    TL_TRY(tl_import_measurement(context, scan, tl_whole_window(scan), projections, &given, &job.measured,
                                 error));
    tl_status status = tl_plan_corrections(scan, given.corrections, &plan, error);
    if (status == TL_OK) status = fill(context, &job, integrals, report, error);
    tl_correction_plan_free(&plan);
    return status;
}
