/* Each trial is a job of its own, like a planned one but for one number. They share the rows that were read.
 */
#include <tomolith/sweep.h>

#include "backend/backend.h"
#include "core/memory.h"
#include "core/progress.h"
#include "io/preview/contact_sheet.h"
#include "io/reader.h"
#include "io/scan/dataset.h"
#include "io/scan/geometry.h"
#include "job/sweep_keys.h"

#include <inttypes.h>
#include <stdlib.h>

enum { MOST_TRIALS = 1 << 15 };
enum { PROJECTIONS, FLATS, DARKS, STACKS };

typedef struct sweep {
    tl_job *job;               /* with its scan settled */
    const tl_dataset *dataset; /* or NULL, for arrays */
    bool keeps_grid;           /* where a trial's geometry would fit another */
    tl_trials trials;
    tl_sweep_key key;
    tl_sweep_options options;
    tl_reader *caches[STACKS];
    int64_t room; /* the bytes that they may still keep */
    tl_sheet_picture *pictures;
} sweep;

typedef struct trial {
    tl_job *job;
    tl_scan *scan;      /* or NULL, if it is the sweep's */
    tl_dataset dataset; /* which owns nothing */
    tl_progress_span progress;
    tl_array volume;
} trial;

/* Only those that make a volume from a settled scan. Paths and lists stay the sweep's. */
static tl_status copy_options(const tl_job *from, tl_job *to, tl_error *error)
{
    const tl_job_settings *given = &from->settings;
    tl_job_settings *own = &to->settings;
    own->scan.values = from->data.values;
    own->scan.air = from->data.air;
    own->corrections = given->corrections;
    own->method = given->method;
    own->fbp = given->fbp;
    own->solver = given->solver;
    own->support = given->support;
    own->weights = given->weights;
    own->start = given->start;
    own->region = given->region;
    own->like = given->like;
    memcpy(own->slices, given->slices, sizeof own->slices);
    memcpy(own->rotate, given->rotate, sizeof own->rotate);
    to->spells_flags = from->spells_flags;
    TL_EACH_SLOT(slot, from)
    {
        tl_job_slot *copy = &to->slots[slot - from->slots];
        copy->is_given = slot->is_given;
        if (slot->text) copy->text = tl_new_text(error, "%s", slot->text);
        if (slot->text && !copy->text) return TL_ERROR_MEMORY;
    }
    return TL_OK;
}

static tl_status vary(const sweep *self, double value, trial *own, tl_error *error)
{
    TL_TRY(tl_job_create(&own->job, error));
    TL_TRY(copy_options(self->job, own->job, error));
    if (!self->key.geometry) return tl_vary_option(own->job, &self->key, value, error);
    return tl_vary_scan(self->job->data.scan, self->dataset, &self->key, value, &own->scan, error);
}

static tl_status borrow_dataset(const sweep *self, trial *own, tl_error *error)
{
    tl_dataset *dataset = &own->dataset;
    *dataset = *self->dataset;
    dataset->auto_axis_column = dataset->auto_roll = dataset->settings.has_recipe = false;
    dataset->settings.hardening_terms = 0; /* the sweep's options have them, if they apply */
    dataset->data.projections = self->caches[PROJECTIONS];
    dataset->data.flats = self->caches[FLATS];
    dataset->data.darks = self->caches[DARKS];
    dataset->scan = own->scan ? own->scan : (tl_scan *)self->job->data.scan;
    dataset->grid = self->job->data.grid;
    if (!own->scan || self->keeps_grid) return TL_OK;
    return tl_build_grid(&dataset->settings, own->scan, &dataset->grid, error);
}

static tl_status plan_trial(const sweep *self, trial *own, tl_error *error)
{
    const tl_job *job = self->job;
    tl_job_data data = job->given;
    data.progress = tl_report_span;
    data.progress_user = &own->progress;
    data.monitor = NULL;
    if (self->dataset) {
        TL_TRY(borrow_dataset(self, own, error));
        data.dataset = &own->dataset;
    } else {
        data.scan = own->scan ? own->scan : job->data.scan;
        data.flats = job->arrays[TL_JOB_FLATS];
        data.darks = job->arrays[TL_JOB_DARKS];
    }
    return tl_job_plan(own->job, job->context, &data, error);
}

static tl_status allocate_slices(const tl_grid *grid, int64_t count, tl_array *slices, tl_error *error)
{
    *slices = tl_host_array(NULL, TL_FLOAT32, count, grid->size[1], grid->size[0]);
    slices->data = tl_allocate_aligned(tl_element_count(slices->shape), sizeof(float), error);
    return slices->data ? TL_OK : TL_ERROR_MEMORY;
}

static tl_status run_trial(const sweep *self, trial *own, tl_sheet_picture *picture, tl_error *error)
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
    TL_TRY(allocate_slices(grid, grid->size[2], &own->volume, error));
    TL_TRY(tl_job_run(own->job, &own->volume, error));
    const tl_array shown = tl_array_slice(&own->volume, 0, slice, 1);
    tl_array_copy(NULL, &picture->slice, &shown);
    return TL_OK;
}

/* With `runs` false, it only finds out whether the key takes this turn's value. */
static tl_status take_turn(sweep *self, int64_t turn, bool runs, tl_error *error)
{
    /* The rows that the two ends need mostly take in those of the rest. */
    const int64_t count = self->trials.count, index = turn == 0 ? count - 1 : turn - 1;
    trial own = {.progress = {self->options.progress, self->options.progress_user,
                              (double)turn / (double)count, (double)(turn + 1) / (double)count}};
    tl_sheet_picture *picture = &self->pictures[index];
    picture->label = self->trials.values[index];
    tl_status status = vary(self, picture->label, &own, error);
    if (status == TL_OK && runs) status = plan_trial(self, &own, error);
    if (status == TL_OK && runs) status = run_trial(self, &own, picture, error);
    if (status == TL_OK && runs && !tl_report_span(&own.progress, 1))
        status = TL_FAIL(error, TL_CANCELLED, "the sweep was cancelled");
    tl_job_free(own.job);
    tl_scan_free(own.scan);
    free(own.volume.data);
    return status;
}

static tl_status run_trials(sweep *self, const char *path, tl_error *error)
{
    tl_job *job = self->job;
    const int64_t count = self->trials.count;
    TL_TRY(tl_check_output(&job->inputs, path, ".png", self->options.overwrite, error));
    self->pictures = tl_allocate(count, sizeof *self->pictures, error);
    if (!self->pictures) return TL_ERROR_MEMORY;
    tl_reader *const sources[STACKS] = {job->data.projections, job->data.flats, job->data.darks};
    for (int i = 0; i < STACKS; i++)
        if (sources[i]) TL_TRY(tl_open_cache(sources[i], &self->room, &self->caches[i], error));
    for (int64_t turn = 0; turn < count; turn++) TL_TRY(take_turn(self, turn, false, error));
    for (int64_t turn = 0; turn < count; turn++) TL_TRY(take_turn(self, turn, true, error));
    TL_TRY(tl_inputs_check_unchanged(&job->inputs, error));
    return tl_write_contact_sheet(path, self->pictures, count, self->options.overwrite, error);
}

/* The rows that are kept take up to a quarter of the memory. */
static tl_status write_sweep(sweep *self, const char *path, tl_error *error)
{
    tl_context *context = self->job->context;
    const int64_t stated = context->memory;
    if (self->dataset) self->room = tl_context_host_budget(context) / 4;
    if (stated) context->memory -= self->room;
    const tl_status status = run_trials(self, path, error);
    context->memory = stated;
    for (int i = 0; i < STACKS; i++) tl_reader_free(self->caches[i]);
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
    self.dataset = job->given.dataset ? job->given.dataset : job->dataset;
    return write_sweep(&self, path, error);
}

static tl_status sweep_columns(sweep *self, const char *path, const tl_sweep_options *options,
                               tl_error *error)
{
    tl_dataset_describe(self->dataset, &self->job->data);
    TL_TRY(tl_inputs_add_dataset(&self->job->inputs, self->dataset, error));
    TL_TRY(begin(self, path, options, error));
    return write_sweep(self, path, error);
}

tl_status tl_write_centre_sweep(tl_context *context, const char *path, const tl_dataset *dataset,
                                const double *axis_columns, int64_t count, const tl_sweep_options *options,
                                tl_error *error)
{
    if (!context || !dataset) return TL_FAIL(error, TL_ERROR_INPUT, "a sweep needs a context and a dataset");
    sweep self = {.dataset = dataset, .keeps_grid = true, .trials = {"axis_column", axis_columns, count}};
    TL_TRY(tl_job_create(&self.job, error));
    self.job->context = context;
    const tl_status status = sweep_columns(&self, path, options, error);
    tl_job_free(self.job);
    return status;
}
