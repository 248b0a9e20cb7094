/* Runs a planned job. FBP from files to a file streams, and every other job goes by way of an array. */
#include "backend/backend.h"
#include "core/clock.h"
#include "core/memory.h"
#include "job/job.h"
#include "solve/checkpoint.h"

#include <stdlib.h>

static tl_dataset_info oriented_data(const tl_job *job)
{
    tl_dataset_info data = job->data;
    if (job->oriented) data.scan = job->oriented;
    return data;
}

static const char *give_recipe(void *user, const tl_report *report)
{
    tl_job *job = user;
    job->report = *report;
    free(job->recipe);
    return job->recipe = tl_job_recipe(job);
}

static bool meet(void *user)
{
    const tl_job *job = user;
    return job->given.meet && job->given.meet(job->given.meet_user);
}

static tl_volume_file_options file_options(tl_job *job)
{
    tl_volume_file_options file = job->settings.file;
    file.user = job;
    file.recipe = give_recipe;
    file.meet = meet;
    file.part = job->given.part;
    file.parts = job->given.parts;
    file.inputs = &job->inputs;
    file.frame = job->settings.like ? &job->frame : NULL;
    return file;
}

/* Without a volume, into the job's output. */
static tl_status filter_and_backproject(tl_job *job, const tl_array *volume, tl_error *error)
{
    const tl_dataset_info data = oriented_data(job);
    const tl_volume_file_options file = file_options(job);
    tl_reconstruct_options options = job->settings.fbp;
    options.values = data.values;
    options.air = data.air;
    options.flats = job->arrays[TL_JOB_FLATS];
    options.darks = job->arrays[TL_JOB_DARKS];
    options.corrections = &job->settings.corrections;
    options.progress = job->given.progress;
    options.progress_user = job->given.progress_user;
    tl_report *report = &job->report;
    if (job->given.projections)
        TL_TRY(tl_reconstruct(job->context, data.scan, &job->grid, job->given.projections, volume, &options,
                              report, error));
    else if (volume)
        TL_TRY(tl_reconstruct_dataset(job->context, &data, &job->grid, volume, &options, report, error));
    else
        TL_TRY(tl_reconstruct_to_file(job->context, &data, &job->grid, job->given.output, &file, &options,
                                      report, error));
    job->reconstruct_seconds = report->correct_seconds + report->filter_seconds +
                               report->backproject_seconds + report->transfer_seconds;
    return TL_OK;
}

static bool note_iteration(void *user, const tl_solve_report *so_far)
{
    tl_job *job = user;
    const int64_t done = so_far->iterations - so_far->resumed_iterations;
    if (done == 1 && job->settings.convergence) {
        job->residuals = tl_allocate(so_far->most_iterations, sizeof *job->residuals, NULL);
        if (!job->residuals) return false;
    }
    if (job->residuals) job->residuals[done - 1] = so_far->residual;
    return !job->given.monitor || job->given.monitor(job->given.monitor_user, so_far);
}

/* A solver knows its arrays, but not their files. */
static tl_status name_files(const tl_job *job, tl_status status, tl_error *error)
{
    static const char *const NAMES[] = {"support", "weights", "start"};
    for (int i = 0; i < 3 && status == TL_ERROR_INPUT && error; i++) {
        if (!job->loaded[TL_JOB_SUPPORT + i].data) continue;
        const tl_error cause = *error;
        tl_set_message(error, "%s; %s is %s", cause.message, tl_job_spell(job, NAMES[i]).text,
                       tl_job_find(job, NAMES[i])->text);
    }
    return status;
}

static tl_status iterate(tl_job *job, const tl_array *volume, tl_error *error)
{
    const tl_dataset_info data = oriented_data(job);
    tl_solve_options options = job->settings.solver;
    options.method = (tl_method)(job->settings.method - 1);
    options.values = data.values;
    options.air = data.air;
    options.flats = job->arrays[TL_JOB_FLATS];
    options.darks = job->arrays[TL_JOB_DARKS];
    options.support = job->arrays[TL_JOB_SUPPORT];
    options.weights = job->arrays[TL_JOB_WEIGHTS];
    options.start_volume = job->arrays[TL_JOB_START];
    options.corrections = &job->settings.corrections;
    if (job->checkpoint) options.checkpoint = job->checkpoint;
    options.resume = job->settings.file.resume;
    options.monitor = job->given.monitor || job->settings.convergence ? note_iteration : NULL;
    options.monitor_user = job;
    options.denoiser = job->given.denoiser;
    options.denoiser_user = job->given.denoiser_user;
    options.denoise_on_host = job->given.denoise_on_host;
    options.progress = job->given.progress;
    options.progress_user = job->given.progress_user;
    tl_solve_report *report = &job->solver_report;
    const tl_array *projections = job->given.projections;
    const double started = tl_now();
    const tl_status status =
        projections
            ? tl_solve(job->context, data.scan, &job->grid, projections, volume, &options, report, error)
        : job->given.output
            ? tl_job_solve_files(job, &data, &options, volume, error)
            : tl_solve_dataset(job->context, &data, &job->grid, volume, &options, report, error);
    TL_TRY(name_files(job, status, error));
    if (job->settings.convergence && !job->residuals && report->iterations > report->resumed_iterations)
        return TL_FAIL(error, TL_ERROR_MEMORY, "there is not enough memory for the residuals");
    if (volume && job->metal.is_found) {
        tl_array slices;
        TL_TRY(tl_import_array(job->context, volume, 0, "the volume", &slices, error));
        TL_TRY(tl_restore_metal(job->context, &job->metal.metal, &job->grid, &slices, error));
    }
    job->reconstruct_seconds = tl_now() - started - report->read_seconds;
    job->report.values = report->values;
    job->report.air = report->air;
    job->report.repaired_pixels = report->repaired_pixels;
    job->report.outliers = report->outliers;
    job->report.read_seconds = report->read_seconds;
    if (report->object_sticks_out)
        tl_context_warn(job->context,
                        "the object reaches too far beyond the grid, so expect false values near its faces");
    return TL_OK;
}

static tl_status fill(tl_job *job, const tl_array *volume, tl_error *error)
{
    if (tl_job_is_connected(job)) return tl_job_run_connected(job, volume, error);
    return (job->settings.method ? iterate : filter_and_backproject)(job, volume, error);
}

static tl_status fill_and_write(tl_job *job, tl_error *error)
{
    const tl_volume_file_options file = file_options(job);
    tl_scratch scratch = {0};
    tl_array volume;
    tl_status status = tl_take_volume(job->context, job->given.output, &job->grid, &scratch, &volume, error);
    if (status == TL_OK) status = fill(job, &volume, error);
    if (status == TL_OK)
        status =
            tl_write_volume(job->context, job->given.output, &volume, &job->grid, &file, &job->report, error);
    if (status == TL_OK && job->checkpoint) tl_remove_checkpoint(job->checkpoint);
    tl_draft_close(&job->slabs, status != TL_OK && job->keeps_slabs);
    tl_release_scratch(&scratch);
    if (status != TL_OK && status != TL_ERROR_INPUT && job->keeps_slabs && error) {
        const tl_error cause = *error;
        tl_set_message(error, "%.800s; the slabs are kept, so the job can be resumed (--resume)",
                       cause.message);
    }
    return status;
}

/* For a solver's parts but the first. */
static tl_status help(tl_job *job, tl_error *error)
{
    const tl_status status = iterate(job, NULL, error);
    tl_draft_close(&job->slabs, true);
    return status;
}

static tl_status plot(const tl_job *job, tl_error *error)
{
    const tl_solve_report *report = &job->solver_report;
    const int64_t count = job->residuals ? report->iterations - report->resumed_iterations : 1;
    tl_error cause;
    if (tl_write_convergence_plot(
            job->settings.convergence, job->residuals ? job->residuals : &report->residual, count,
            report->iterations - count + 1, job->settings.file.overwrite, &cause) == TL_OK)
        return TL_OK;
    return TL_FAIL(error, TL_ERROR_OUTPUT, "%s is complete, but its plot failed: %s",
                   job->given.output ? job->given.output : "the volume", cause.message);
}

static tl_status run(tl_job *job, const tl_array *volume, tl_error *error)
{
    if (job->settings.method && job->given.part > 0) return help(job, error);
    const bool goes_by_array =
        !volume && (job->settings.method || job->given.projections || tl_job_is_connected(job));
    TL_TRY(goes_by_array ? fill_and_write(job, error) : fill(job, volume, error));
    return job->settings.convergence ? plot(job, error) : TL_OK;
}

tl_status tl_job_run(tl_job *job, const tl_array *volume, tl_error *error)
{
    if (!job || !job->is_planned || !volume == !job->given.output)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "a job runs once, after its plan, into either an array or its output");
    job->is_planned = false;
    TL_TRY(tl_job_keep_metal(job, error));
    const int64_t stated = job->context->memory;
    if (stated) job->context->memory = tl_max(stated - tl_metal_bytes(&job->metal), 1);
    const tl_status status = run(job, volume, error);
    job->context->memory = stated;
    return status;
}
