/* The public entry: checks the caller's arguments, corrects the projections, and reconstructs them. */
#include "reconstruct/reconstruct.h"

#include "geometry/grid.h"
#include "geometry/scan.h"
#include "reconstruct/corrected.h"

tl_status tl_needed_window(const tl_scan *scan, const tl_grid *grid, const tl_corrections *corrections,
                           tl_scan_window *window, tl_error *error)
{
    tl_correction_plan plan;
    tl_status status = tl_plan_corrections(scan, corrections, &plan, error);
    if (status == TL_OK) status = tl_corrected_window(&plan, grid, window, error);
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

static tl_status reconstruct_planned(tl_context *context, const tl_correction_plan *plan,
                                     tl_measurement *measured, tl_fbp_input *input, tl_report *report,
                                     tl_error *error)
{
    TL_TRY(tl_settle_air(context, measured, error));
    tl_crop_measurement(plan, measured);
    input->scan = plan->scan;
    take_measurement(input, measured);
    tl_report ours = tl_report_defaults();
    TL_TRY(plan->only_crops ? tl_fbp(context, input, &ours, error)
                            : tl_corrected_fbp(context, plan, measured, input, &ours, error));
    ours.values = measured->values;
    ours.air = measured->air;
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
    tl_measurement measured;
    tl_prepare_options levels = {
        .values = given->values, .flats = given->flats, .darks = given->darks, .air = given->air};
    TL_TRY(tl_import_measurement(context, scan, window, projections, &levels, &measured, error));
    TL_TRY(tl_check_grid(grid, error));
    TL_TRY(tl_import_result(context, volume, 0, (int64_t[]){grid->size[2], grid->size[1], grid->size[0]},
                            "the volume", &input.volume, error));
    if ((unsigned)given->padding > TL_PADDING_ZERO)
        return TL_FAIL(error, TL_ERROR_INPUT, "there is no padding number %d", (int)given->padding);
    tl_status status = tl_plan_corrections(scan, given->corrections, &plan, error);
    if (status == TL_OK) status = reconstruct_planned(context, &plan, &measured, &input, report, error);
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
