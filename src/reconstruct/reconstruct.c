/* The public entry: checks the caller's arguments, corrects the projections, and reconstructs them. */
#include "reconstruct/reconstruct.h"

#include "core/clock.h"
#include "geometry/grid.h"
#include "geometry/scan.h"
#include "prepare/correct.h"
#include "reconstruct/fbp.h"

static const double CORRECTING_SHARE = 0.3; /* of the progress */

static tl_status window_to_correct(const tl_correction_plan *plan, const tl_grid *grid,
                                   tl_scan_window *window, tl_error *error)
{
    TL_TRY(tl_fbp_window(plan->scan, grid, window, error));
    *window = tl_window_to_correct(plan, *window);
    return TL_OK;
}

tl_status tl_needed_window(const tl_scan *scan, const tl_grid *grid, const tl_corrections *corrections,
                           tl_scan_window *window, tl_error *error)
{
    tl_correction_plan plan;
    tl_status status = tl_plan_corrections(scan, corrections, &plan, error);
    if (status == TL_OK) status = window_to_correct(&plan, grid, window, error);
    if (status == TL_OK) *window = tl_window_to_read(&plan, *window);
    tl_correction_plan_free(&plan);
    return status;
}

static void take_measurement(tl_fbp_input *input, const tl_measurement *measured)
{
    input->projections = measured->projections;
    input->flats = measured->flats;
    input->darks = measured->darks;
    input->first_view = measured->first_view;
    input->first_row = measured->first_row;
    input->options.values = measured->values;
    input->options.air = measured->air;
}

/* The integrals stay on a GPU if that leaves room for the volume and the batches. */
static const tl_memory_table *allocator_for(tl_context *context, const tl_array *integrals,
                                            const tl_array *volume)
{
    const int64_t spare = (int64_t)2 << 30;
    const tl_memory_table *memory = context->backend->memory;
    if (context->device == TL_HOST) return memory;
    int64_t floats = tl_element_count(integrals->shape) +
                     (volume->device == TL_HOST ? tl_element_count(volume->shape) : 0);
    return floats * (int64_t)sizeof(float) + spare <= context->info.memory - memory->in_use(context)
               ? memory
               : &tl_host_memory;
}

static tl_status correct_then_reconstruct(tl_context *context, tl_correction_job *job, tl_fbp_input *input,
                                          tl_report *report, tl_error *error)
{
    double started = tl_now();
    tl_prepare_report corrected;
    job->progress =
        (tl_progress_span){input->options.progress, input->options.progress_user, 0, CORRECTING_SHARE};
    TL_TRY(tl_correct(context, job, &corrected, error));
    report->correct_seconds = tl_now() - started;

    tl_progress_span rest = {input->options.progress, input->options.progress_user, CORRECTING_SHARE, 1};
    input->options.progress = rest.progress ? tl_report_span : NULL;
    input->options.progress_user = &rest;
    take_measurement(input, &(tl_measurement){.projections = job->integrals,
                                              .first_view = job->window.first_view,
                                              .first_row = job->window.first_row,
                                              .values = TL_VALUES_LINE_INTEGRALS});
    tl_status status = tl_fbp(context, input, report, error);
    input->options.progress_user = NULL;
    report->repaired_pixels += corrected.repaired_pixels;
    report->outliers = corrected.outliers;
    return status;
}

static tl_status reconstruct_corrected(tl_context *context, tl_correction_job *job, tl_fbp_input *input,
                                       tl_report *report, tl_error *error)
{
    TL_TRY(window_to_correct(job->plan, input->grid, &job->window, error));
    tl_array *integrals = &job->integrals;
    *integrals = tl_host_array(NULL, TL_FLOAT32, job->window.views, job->window.rows,
                               job->plan->scan->options.columns);
    tl_context_enter(context);
    const tl_memory_table *memory = allocator_for(context, integrals, &input->volume);
    if (memory != &tl_host_memory) integrals->device = context->device;
    tl_status status = memory->allocate(context, tl_element_count(integrals->shape) * (int64_t)sizeof(float),
                                        &integrals->data, error);
    tl_context_leave(context);
    if (status == TL_OK) status = correct_then_reconstruct(context, job, input, report, error);
    tl_context_enter(context);
    memory->release(context, integrals->data);
    tl_context_leave(context);
    return status;
}

static tl_status reconstruct_planned(tl_context *context, tl_correction_job *job, tl_fbp_input *input,
                                     tl_report *report, tl_error *error)
{
    TL_TRY(tl_settle_air(context, &job->measured, error));
    tl_crop_measurement(job->plan, &job->measured);
    input->scan = job->plan->scan;
    take_measurement(input, &job->measured);
    tl_report ours = tl_report_defaults();
    TL_TRY(job->plan->only_crops ? tl_fbp(context, input, &ours, error)
                                 : reconstruct_corrected(context, job, input, &ours, error));
    ours.values = job->measured.values;
    ours.air = job->measured.air;
    tl_export_sized(report, &ours);
    return TL_OK;
}

tl_status tl_reconstruct_window(tl_context *context, const tl_scan *scan, const tl_grid *grid,
                                tl_scan_window window, const tl_array *projections, const tl_array *volume,
                                const tl_reconstruct_options *options, tl_report *report, tl_error *error)
{
    tl_fbp_input input = {.grid = grid, .options = tl_reconstruct_defaults()};
    const tl_reconstruct_options *given = &input.options;
    TL_TRY(tl_import_sized(&input.options, options, error));
    tl_correction_plan plan;
    tl_correction_job job = {.plan = &plan};
    tl_prepare_options levels = {
        .values = given->values, .flats = given->flats, .darks = given->darks, .air = given->air};
    TL_TRY(tl_import_measurement(context, scan, window, projections, &levels, &job.measured, error));
    TL_TRY(tl_check_grid(grid, error));
    TL_TRY(tl_import_result(context, volume, 0, (int64_t[]){grid->size[2], grid->size[1], grid->size[0]},
                            "the volume", &input.volume, error));
    if ((unsigned)given->padding > TL_PADDING_ZERO)
        return TL_FAIL(error, TL_ERROR_INPUT, "there is no padding number %d", (int)given->padding);
    tl_status status = tl_plan_corrections(scan, given->corrections, &plan, error);
    if (status == TL_OK) status = reconstruct_planned(context, &job, &input, report, error);
    tl_correction_plan_free(&plan);
    return status;
}

tl_status tl_reconstruct(tl_context *context, const tl_scan *scan, const tl_grid *grid,
                         const tl_array *projections, const tl_array *volume,
                         const tl_reconstruct_options *options, tl_report *report, tl_error *error)
{
    if (!context || !scan || !grid)
        return TL_FAIL(error, TL_ERROR_INPUT, "a reconstruction needs a context, a scan and a grid");
    return tl_reconstruct_window(context, scan, grid, tl_whole_window(scan), projections, volume, options,
                                 report, error);
}
