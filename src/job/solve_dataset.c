#include "core/clock.h"
#include "io/inputs.h"
#include "io/reader.h"
#include "job/job.h"
#include "solve/solving.h"
#include "stream/reading.h"

/* Beside the solver's vectors, an array may take a quarter of the memory. */
static tl_status take_array(const tl_context *context, const char *beside, tl_scratch *scratch,
                            tl_array *array, tl_error *error)
{
    const int64_t bytes = tl_byte_count(array->shape, array->type);
    TL_TRY(
        tl_take_scratch(bytes > tl_solving_host_budget(context) / 4 ? beside : NULL, bytes, scratch, error));
    array->data = scratch->memory;
    return TL_OK;
}

tl_status tl_take_volume(const tl_context *context, const char *beside, const tl_grid *grid,
                         tl_scratch *scratch, tl_array *volume, tl_error *error)
{
    *volume = tl_host_array(NULL, TL_FLOAT32, grid->size[2], grid->size[1], grid->size[0]);
    return take_array(context, beside, scratch, volume, error);
}

tl_status tl_load_dataset(tl_solving *job, tl_dataset_info *source, tl_error *error)
{
    const double started = tl_now();
    const tl_scan_window window = tl_window_to_read(&job->plan, job->window);
    tl_solve_options *given = &job->options;
    TL_TRY(tl_settle_dataset_values(source, error));
    if (!source->flats && source->air == 0 && source->values == TL_VALUES_INTENSITIES &&
        tl_has_checkpoint_to_resume(job))
        TL_TRY(tl_recall_air(job, &source->air, error));
    TL_TRY(tl_settle_dataset_levels(source, error));
    given->air = source->air;
    tl_window_data read;
    const tl_progress_span progress = {tl_report_setup, job, 0, 1};
    const tl_file_info *info = &source->projections->info;
    tl_array projections = tl_host_array(NULL, info->type, window.views, window.rows, info->shape[2]);
    tl_scratch scratch = {0};
    tl_status status = tl_read_fields(source, window, progress, &read, error);
    if (status == TL_OK) status = take_array(job->context, job->beside, &scratch, &projections, error);
    if (status == TL_OK) status = tl_read_frames(source->projections, window, progress, &projections, error);
    job->report.read_seconds = tl_now() - started;
    given->values = source->values;
    given->flats = source->flats ? &read.flats : NULL;
    given->darks = source->darks ? &read.darks : NULL;
    if (status == TL_OK) status = tl_load_solving(job, window, &projections, error);
    given->flats = given->darks = NULL;
    tl_release_scratch(&scratch);
    tl_window_data_free(&read);
    return status;
}

tl_status tl_solve_dataset(tl_context *context, const tl_dataset_info *data, const tl_grid *grid,
                           const tl_array *volume, const tl_solve_options *options, tl_solve_report *report,
                           tl_error *error)
{
    tl_dataset_info source = tl_dataset_info_defaults();
    TL_TRY(tl_import_sized(&source, data, error));
    if (!source.projections)
        return TL_FAIL(error, TL_ERROR_INPUT, "a reconstruction needs a dataset with projections");
    tl_solving job = {0};
    tl_inputs inputs = {0};
    tl_status status = tl_plan_solving(&job, context, source.scan, grid, volume, options, error);
    if (status == TL_OK) status = tl_watch_dataset(&inputs, &source, error);
    if (status == TL_OK) status = tl_inputs_check_output(&inputs, job.options.checkpoint, error);
    if (status == TL_OK) status = tl_load_dataset(&job, &source, error);
    if (status == TL_OK) status = tl_inputs_check_unchanged(&inputs, error);
    if (status == TL_OK) status = tl_run_solving(&job, report, error);
    tl_solving_free(&job);
    return tl_end_watch(&inputs, status, error);
}
