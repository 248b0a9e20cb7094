/* A sweep is a trial for each value of one number. */
#include <tomolith/sweep.h>

#include "backend/backend.h"
#include "core/memory.h"
#include "io/preview/contact_sheet.h"
#include "job/sweep_keys.h"
#include "job/trial.h"

#include <inttypes.h>
#include <stdlib.h>

enum { MOST_TRIALS = 1 << 15 };

typedef struct sweep {
    tl_job *job; /* with its scan settled */
    tl_trial_source source;
    bool keeps_grid; /* as in tl_trial */
    tl_trials trials;
    tl_sweep_key key;
    tl_sweep_options options;
    tl_sheet_picture *pictures;
} sweep;

static tl_status vary(const sweep *self, double value, tl_trial *own, tl_error *error)
{
    TL_TRY(tl_job_like(self->job, &own->job, error));
    if (!self->key.geometry) return tl_vary_option(own->job, &self->key, value, error);
    return tl_vary_scan(self->job->data.scan, self->source.dataset, &self->key, value, &own->scan, error);
}

static tl_status allocate_slices(const tl_grid *grid, int64_t count, tl_array *slices, tl_error *error)
{
    *slices = tl_host_array(NULL, TL_FLOAT32, count, grid->size[1], grid->size[0]);
    slices->data = tl_allocate_aligned(tl_element_count(slices->shape), sizeof(float), error);
    return slices->data ? TL_OK : TL_ERROR_MEMORY;
}

static tl_status run_trial(const sweep *self, tl_trial *own, tl_sheet_picture *picture, tl_error *error)
{
    tl_grid *grid = &own->job->grid;
    const int64_t slice = self->options.slice == -1 ? grid->size[2] / 2 : self->options.slice;
    if (slice < 0 || slice >= grid->size[2])
        return TL_FAIL(error, TL_ERROR_INPUT, "there is no slice %" PRId64 ", as they run from 0 to %" PRId64,
                       slice, grid->size[2] - 1);
    TL_TRY(tl_check_contact_sheet(self->trials.count, grid->size[0], grid->size[1], error));
    picture->voxel = grid->voxel[0];
    TL_TRY(allocate_slices(grid, 1, &picture->slice, error));
    /* Only a solver's slices depend on each other. */
    if (!own->job->settings.method) {
        TL_TRY(tl_grid_select(grid, NULL, (int64_t[]){slice, slice + 1}, error));
        return tl_job_run(own->job, &picture->slice, error);
    }
    tl_array volume;
    TL_TRY(allocate_slices(grid, grid->size[2], &volume, error));
    const tl_status status = tl_job_run(own->job, &volume, error);
    const tl_array shown = tl_array_slice(&volume, 0, slice, 1);
    if (status == TL_OK) tl_array_copy(NULL, &picture->slice, &shown);
    free(volume.data);
    return status;
}

/* With `runs` false, it only finds out whether the key takes this turn's value. */
static tl_status take_turn(sweep *self, int64_t turn, bool runs, tl_error *error)
{
    /* The rows that the two ends need mostly take in those of the rest. */
    const int64_t count = self->trials.count, index = turn == 0 ? count - 1 : turn - 1;
    tl_trial own = {.keeps_grid = self->keeps_grid,
                    .progress = {self->options.progress, self->options.progress_user,
                                 (double)turn / (double)count, (double)(turn + 1) / (double)count}};
    tl_sheet_picture *picture = &self->pictures[index];
    picture->label = self->trials.values[index];
    tl_status status = vary(self, picture->label, &own, error);
    if (status == TL_OK && runs)
        status = tl_plan_trial(&self->source, self->job, self->job->context, &own, error);
    if (status == TL_OK && runs) status = run_trial(self, &own, picture, error);
    if (status == TL_OK && runs && !tl_report_span(&own.progress, 1))
        status = TL_FAIL(error, TL_CANCELLED, "the sweep was cancelled");
    tl_trial_free(&own);
    return status;
}

static tl_status run_trials(sweep *self, const char *path, tl_error *error)
{
    tl_job *job = self->job;
    const int64_t count = self->trials.count;
    TL_TRY(tl_check_output(&job->inputs, path, ".png", self->options.overwrite, error));
    self->pictures = tl_allocate(count, sizeof *self->pictures, error);
    if (!self->pictures) return TL_ERROR_MEMORY;
    TL_TRY(tl_open_trial_caches(&self->source, &job->data, error));
    for (int64_t turn = 0; turn < count; turn++) TL_TRY(take_turn(self, turn, false, error));
    for (int64_t turn = 0; turn < count; turn++) TL_TRY(take_turn(self, turn, true, error));
    TL_TRY(tl_inputs_check_unchanged(&job->inputs, error));
    return tl_write_contact_sheet(path, self->pictures, count, self->options.overwrite, error);
}

static tl_status write_sweep(sweep *self, const char *path, tl_error *error)
{
    tl_context *context = self->job->context;
    const int64_t stated = context->memory;
    if (self->source.dataset) self->source.room = tl_trial_room(context);
    if (stated) context->memory -= self->source.room;
    const tl_status status = run_trials(self, path, error);
    context->memory = stated;
    tl_close_trial_caches(&self->source);
    for (int64_t i = 0; self->pictures && i < self->trials.count; i++) free(self->pictures[i].slice.data);
    free(self->pictures);
    return status;
}

static tl_status begin(sweep *self, const char *path, const tl_sweep_options *options, tl_error *error)
{
    const tl_trials *trials = &self->trials;
    self->options = tl_sweep_defaults();
    TL_TRY(tl_import_sized(&self->options, options, error));
    if (!trials->key || !trials->values || trials->count < 1 || trials->count > MOST_TRIALS)
        return TL_FAIL(error, TL_ERROR_INPUT, "a sweep takes a key, and from 1 to %d values for it",
                       MOST_TRIALS);
    TL_TRY(tl_check_output(&self->job->inputs, path, ".png", true, error));
    return tl_parse_sweep_key(self->job, trials->key, &self->key, error);
}

tl_status tl_job_sweep(tl_job *job, tl_context *context, const tl_job_data *data, const tl_trials *trials,
                       const char *path, const tl_sweep_options *options, tl_error *error)
{
    if (!job || !trials || !data || data->output)
        return TL_FAIL(error, TL_ERROR_INPUT, "a sweep needs a job, its trials, and data without an output");
    if (job->settings.convergence || job->settings.solver.checkpoint)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "a sweep writes neither a plot of the residual nor a checkpoint");
    sweep self = {job, .trials = *trials};
    TL_TRY(begin(&self, path, options, error));
    TL_TRY(tl_preset_sweep_key(job, &self.key, trials->values[trials->count / 2], error));
    TL_TRY(tl_job_plan(job, context, data, error));
    if (tl_job_is_connected(job))
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "a sweep takes one of the connected scans, so name its log, such as %s",
                       job->connected.scans.logs.paths[0]);
    job->is_planned = false;
    self.source.dataset = job->given.dataset ? job->given.dataset : job->dataset;
    return write_sweep(&self, path, error);
}

static tl_status sweep_columns(sweep *self, const char *path, const tl_sweep_options *options,
                               tl_error *error)
{
    tl_dataset_describe(self->source.dataset, &self->job->data);
    TL_TRY(tl_inputs_add_dataset(&self->job->inputs, self->source.dataset, error));
    TL_TRY(begin(self, path, options, error));
    return write_sweep(self, path, error);
}

tl_status tl_write_centre_sweep(tl_context *context, const char *path, const tl_dataset *dataset,
                                const double *axis_columns, int64_t count, const tl_sweep_options *options,
                                tl_error *error)
{
    if (!context || !dataset) return TL_FAIL(error, TL_ERROR_INPUT, "a sweep needs a context and a dataset");
    sweep self = {
        .source = {.dataset = dataset}, .keeps_grid = true, .trials = {"axis_column", axis_columns, count}};
    TL_TRY(tl_job_create(&self.job, error));
    self.job->context = context;
    const tl_status status = sweep_columns(&self, path, options, error);
    tl_job_free(self.job);
    return status;
}
