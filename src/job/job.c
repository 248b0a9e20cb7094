/* A job's life, and the order of its plan. */
#include "job/job.h"

#include "core/clock.h"
#include "core/memory.h"

#include <stdlib.h>

tl_status tl_job_create(tl_job **job, tl_error *error)
{
    int32_t count = 0;
    for (tl_job_slot slot; tl_job_slot_at(count, &slot);) count++;
    tl_job *made = *job = tl_allocate(1, sizeof *made + (size_t)(count + 1) * sizeof *made->slots, error);
    if (!made) return TL_ERROR_MEMORY;
    made->slots = (tl_job_slot *)(made + 1);
    for (int32_t i = 0; i < count; i++) tl_job_slot_at(i, &made->slots[i]);
    made->settings = made->defaults = tl_job_default_settings();
    made->given = tl_job_data_defaults();
    made->data = tl_dataset_info_defaults();
    made->centre = tl_centre_report_defaults();
    made->calibration = tl_calibration_defaults();
    made->report = tl_report_defaults();
    made->solver_report = tl_solve_report_defaults();
    made->created = tl_now();
    return TL_OK;
}

void tl_job_free(tl_job *job)
{
    if (!job) return;
    TL_EACH_SLOT(slot, job)
    {
        free(slot->text);
        free(slot->list);
    }
    for (int i = 0; i < TL_JOB_ARRAYS; i++) free(job->loaded[i].data);
    tl_found_metal_free(&job->metal);
    tl_connected_free(&job->connected);
    tl_clear_inputs(&job->inputs);
    tl_reader_free(job->repeated);
    tl_dataset_free(job->dataset);
    tl_scan_free(job->placed);
    tl_scan_free(job->corrected);
    tl_scan_free(job->oriented);
    free(job->repeated_input);
    free(job->checkpoint);
    free(job->slabs_name);
    free(job->recipe);
    free(job->residuals);
    free(job);
}

const tl_dataset_options *tl_job_dataset_options(const tl_job *job) { return &job->settings.scan; }
const tl_calibrate_options *tl_job_calibrate_options(const tl_job *job) { return &job->settings.calibration; }
const tl_corrections *tl_job_corrections(const tl_job *job) { return &job->settings.corrections; }
const tl_reconstruct_options *tl_job_fbp_options(const tl_job *job) { return &job->settings.fbp; }

tl_status tl_job_plan(tl_job *job, tl_context *context, const tl_job_data *data, tl_error *error)
{
    if (!job || !context || job->context)
        return TL_FAIL(error, TL_ERROR_INPUT, "a plan needs a context, and a job that has not had one");
    job->context = context;
    TL_TRY(tl_import_sized(&job->given, data, error));
    TL_TRY(tl_job_open_inputs(job, error));
    TL_TRY(tl_job_settle_options(job, error));
    TL_TRY(tl_job_load_arrays(job, error));
    if (!tl_job_is_connected(job)) TL_TRY(tl_job_place_axis(job, error));
    TL_TRY((tl_job_is_connected(job) ? tl_job_plan_connected : tl_job_settle_grid)(job, error));
    if (job->repeated_input) TL_TRY(tl_job_compare_with_recipe(job, error));
    if (job->given.part == 0) TL_TRY(tl_job_check_outputs(job, error));
    if (!tl_job_is_connected(job)) TL_TRY(tl_job_fit_corrections(job, error));
    job->start_seconds = tl_now() - job->created;
    job->is_planned = true;
    return TL_OK;
}

void tl_job_describe(const tl_job *job, tl_job_info *info)
{
    const tl_job_info ours = {.size = sizeof ours,
                              .grid = job->grid,
                              .data = &job->data,
                              .centre = &job->centre,
                              .calibration = job->settings.calibrates ? &job->calibration : NULL,
                              .report = &job->report,
                              .stitch = job->connected.stitch,
                              .solver = job->settings.method ? &job->solver_report : NULL,
                              .checkpoint =
                                  job->checkpoint ? job->checkpoint : job->settings.solver.checkpoint};
    tl_export_sized(info, &ours);
}
