/* Checks the caller's arguments, corrects the projections, and reconstructs them. */
#include "ops/fbp/reconstruct.h"

#include "geometry/grid.h"
#include "geometry/scan.h"
#include "ops/fbp/corrected.h"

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

static tl_status reconstruct_planned(tl_context *context, const tl_correction_plan *plan,
                                     tl_measurement *measured, tl_fbp_input *input, tl_report *report,
                                     tl_error *error)
{
    TL_TRY(tl_settle_air(context, measured, error));
    tl_crop_measurement(plan, measured);
    input->scan = plan->scan;
    take_measurement(input, measured);
    tl_report ours = tl_report_defaults();
    tl_field field;
    input->field = &field;
    TL_TRY(plan->only_crops ? tl_fbp(context, input, &ours, error)
                            : tl_corrected_fbp(context, plan, measured, input, &ours, error));
    input->field = NULL;
    tl_warn_of_missing_rays(context, &field, input->grid, input->options.mask);
    ours.values = measured->values;
    ours.air = measured->air;
    ours.slabs = 1;
    tl_export_sized(report, &ours);
    return TL_OK;
}

tl_status tl_check_padding(tl_padding padding, tl_error *error)
{
    if ((unsigned)padding <= TL_PADDING_FADE) return TL_OK;
    return TL_FAIL(error, TL_ERROR_INPUT, "there is no padding number %d", (int)padding);
}

tl_status tl_import_whole_job(const tl_context *context, const tl_array *projections, const tl_array *volume,
                              const tl_reconstruct_options *options, tl_whole_job *job, tl_error *error)
{
    const tl_reconstruct_options *given = &job->options;
    const int64_t *size = job->grid->size;
    job->options = tl_reconstruct_defaults();
    TL_TRY(tl_import_sized(&job->options, options, error));
    tl_prepare_options levels = {
        .values = given->values, .flats = given->flats, .darks = given->darks, .air = given->air};
    TL_TRY(tl_import_measurement(context, job->scan, tl_whole_window(job->scan), projections, &levels,
                                 &job->measured, error));
    TL_TRY(tl_check_grid(job->grid, error));
    TL_TRY(tl_import_result(context, volume, 0, (int64_t[]){size[2], size[1], size[0]}, "the volume",
                            &job->volume, error));
    return tl_check_padding(given->padding, error);
}

tl_status tl_reconstruct_whole(tl_context *context, const tl_whole_job *whole, tl_report *report,
                               tl_error *error)
{
    tl_fbp_input input = {.grid = whole->grid, .volume = whole->volume, .options = whole->options};
    tl_correction_plan plan;
    tl_measurement measured = whole->measured;
    tl_status status = tl_plan_corrections(whole->scan, whole->options.corrections, &plan, error);
    if (status == TL_OK) status = reconstruct_planned(context, &plan, &measured, &input, report, error);
    tl_correction_plan_free(&plan);
    return status;
}
