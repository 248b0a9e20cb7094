/* A solver's job from files, in slabs that devices and ranks share. Each slab keeps its checkpoint, and then
 * its slices, in a hidden folder. docs/iterative.md gives the format. */
#include "core/memory.h"
#include "io/draft.h"
#include "io/path.h"
#include "io/samples.h"
#include "io/text.h"
#include "job/fingerprint.h"
#include "job/job.h"
#include "solve/cut.h"
#include "stream/reading.h"
#include "stream/thread_group.h"
#include "stream/tiler.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { VERSION = 1 };

/* What the first process settles for all. */
typedef struct layout {
    int64_t version;
    tl_fingerprint print;
    tl_cut cut; /* no slabs: the first process solves it in one piece */
    tl_scales scales;
} layout;

/* Its note marks a slab as finished, by a run with these limits. */
typedef struct outcome {
    double limits[2]; /* the options iterations and tolerance */
    double iterations, converged, residual, strength, threshold, noise, model, subsets, object_sticks_out,
        vector_bytes, vectors_in_files, repaired_pixels, outliers;
} outcome;

typedef struct sharing {
    tl_job *job;
    tl_dataset_info data;
    const tl_solve_options *options;
    int64_t devices;
    tl_draft draft;
    layout layout;
    tl_solve_report first; /* of the first slab, if this run solved it */
    tl_thread_group group;
    pthread_mutex_t reading; /* a reader serves one thread at a time */
} sharing;

typedef struct worker {
    sharing *shared;
    tl_context context; /* without the rest of its list */
    int64_t index;      /* among the devices */
    tl_progress_span progress;
    tl_group_member member;
} worker;

typedef struct note {
    char name[48];
} note;

static note note_of(int64_t slab, const char *ending)
{
    note made;
    snprintf(made.name, sizeof made.name, "%" PRId64 ".%s", slab, ending);
    return made;
}

static bool find_outcome(const sharing *self, int64_t slab, outcome *found)
{
    return tl_draft_load(&self->draft, note_of(slab, "done").name, found, sizeof *found) &&
           found->model >= 0 && found->model <= TL_MODEL_WARPED &&
           found->limits[0] == (double)self->options->iterations &&
           found->limits[1] == self->options->tolerance;
}

static bool goes_on(void *user, double done)
{
    worker *self = user;
    return tl_report_span(&self->progress, done) &&
           tl_group_await(&self->shared->group, &(int64_t){0}, 0) == TL_OK;
}

/* One slab alone may not end early. */
static bool watch_first_slab(void *user, const tl_solve_report *so_far)
{
    const tl_solve_options *options = ((const sharing *)user)->options;
    options->monitor(options->monitor_user, so_far);
    return true;
}

/* One slice may stand for all. */
static const tl_array *slices_of(const tl_array *whole, const tl_slab *slab, tl_array *part)
{
    if (!whole || whole->axes < 3 || whole->shape[0] == 1) return whole;
    *part = tl_array_slice(whole, 0, slab->solved[0], slab->solved[1]);
    return part;
}

static tl_status run_slab(worker *self, int64_t index, const tl_slab *slab, const char *checkpoint,
                          const tl_array *volume, tl_solving *solving, tl_error *error)
{
    sharing *shared = self->shared;
    tl_solve_options options = *shared->options;
    tl_array support, start;
    options.support = slices_of(options.support, slab, &support);
    options.start_volume = slices_of(options.start_volume, slab, &start);
    options.checkpoint = checkpoint;
    options.resume = true;
    options.monitor = index == 0 && options.monitor ? watch_first_slab : NULL;
    options.monitor_user = shared;
    options.progress = goes_on;
    options.progress_user = self;
    TL_TRY(tl_plan_solving(solving, &self->context, shared->data.scan, &slab->grid, volume, &options, error));
    pthread_mutex_lock(&shared->reading);
    tl_status status = tl_load_dataset(solving, &shared->data, error);
    pthread_mutex_unlock(&shared->reading);
    if (status == TL_OK) status = tl_run_solving(solving, NULL, error);
    if (!solving->is_empty) return status;
    memset(volume->data, 0, (size_t)tl_byte_count(volume->shape, TL_FLOAT32));
    solving->report.converged = true;
    return TL_OK;
}

static tl_status keep_slab(const sharing *self, int64_t index, const tl_array *slices,
                           const tl_solve_report *report, tl_error *error)
{
    const outcome made = {{(double)self->options->iterations, self->options->tolerance},
                          (double)report->iterations,
                          report->converged,
                          report->residual,
                          report->strength,
                          report->threshold,
                          report->noise,
                          report->model,
                          (double)report->subsets,
                          report->object_sticks_out,
                          (double)report->vector_bytes,
                          report->vectors_in_files,
                          (double)report->repaired_pixels,
                          (double)report->outliers};
    TL_TRY(tl_draft_save(&self->draft, note_of(index, "raw").name, slices->data,
                         tl_byte_count(slices->shape, TL_FLOAT32), error));
    TL_TRY(tl_draft_sync(&self->draft, error));
    return tl_draft_save(&self->draft, note_of(index, "done").name, &made, sizeof made, error);
}

static tl_status solve_slab(worker *self, int64_t index, tl_error *error)
{
    sharing *shared = self->shared;
    const tl_slab slab = tl_slab_at(&shared->job->grid, shared->layout.cut, index);
    tl_solving solving = {.scales = shared->layout.scales, .beside = shared->job->given.output};
    tl_scratch result = {0};
    tl_array volume;
    char *checkpoint = tl_draft_path(&shared->draft, note_of(index, "nrrd").name, error);
    tl_status status =
        checkpoint ? tl_take_volume(&self->context, solving.beside, &slab.grid, &result, &volume, error)
                   : TL_ERROR_MEMORY;
    if (status == TL_OK) status = run_slab(self, index, &slab, checkpoint, &volume, &solving, error);
    if (status == TL_OK) {
        const tl_array own = tl_array_slice(&volume, 0, slab.own[0] - slab.solved[0], slab.own[1]);
        status = keep_slab(shared, index, &own, &solving.report, error);
    }
    if (status == TL_OK) unlink(checkpoint);
    if (index == 0) shared->first = solving.report;
    tl_solving_free(&solving);
    tl_release_scratch(&result);
    free(checkpoint);
    return status;
}

static tl_status solve_slabs(void *user, tl_error *error)
{
    worker *self = user;
    const sharing *shared = self->shared;
    const tl_job_data *given = &shared->job->given;
    const int64_t slabs = shared->layout.cut.slabs, workers = given->parts * shared->devices;
    const tl_progress_span all = self->progress;
    outcome earlier;
    for (int64_t index = self->index * given->parts + given->part; index < slabs; index += workers) {
        self->progress =
            tl_part_of_span(all, index / workers, index / workers + 1, tl_ceil_div(slabs, workers));
        if (!find_outcome(shared, index, &earlier)) TL_TRY(solve_slab(self, index, error));
    }
    return TL_OK;
}

/* The first device works on the caller's thread, where the callbacks belong. */
static tl_status share_between_devices(sharing *self, tl_error *error)
{
    worker *workers = tl_allocate(self->devices, sizeof *workers, error);
    if (!workers) return TL_ERROR_MEMORY;
    tl_group_init(&self->group);
    tl_context *context = self->job->context;
    const tl_budget budget = tl_setting_of(context, self->devices).budget;
    for (int64_t i = 0; i < self->devices; i++, context = context->next) {
        workers[i] =
            (worker){self, *context, i, .member = {&self->group, solve_slabs, .argument = &workers[i]}};
        workers[i].context.next = NULL;
        workers[i].context.memory =
            tl_max(context->device == TL_HOST ? budget.host / self->devices : budget.gpu, 1);
        if (i > 0) tl_group_start(&workers[i].member);
    }
    tl_error own = {""};
    workers->progress = (tl_progress_span){self->options->progress, self->options->progress_user, 0, 1};
    tl_group_note(&self->group, solve_slabs(workers, &own), &own);
    while (tl_group_is_working(&self->group))
        if (!goes_on(workers, 1))
            tl_group_note(&self->group, TL_CANCELLED, &(tl_error){"the reconstruction was stopped"});
    for (int64_t i = 1; i < self->devices; i++) tl_group_join(&workers[i].member);
    self->job->context->warnings = workers->context.warnings;
    free(workers);
    tl_group_free(&self->group);
    if (self->group.status != TL_OK && error) *error = self->group.error;
    return self->group.status;
}

/* The report has the first slab's iterations, which are those that a monitor saw, and the worst of the rest.
 */
static tl_status gather(const sharing *self, const tl_array *volume, tl_error *error)
{
    tl_solve_report *report = &self->job->solver_report;
    *report = tl_solve_report_defaults();
    report->converged = true;
    for (int64_t index = 0; index < self->layout.cut.slabs; index++) {
        const tl_slab slab = tl_slab_at(&self->job->grid, self->layout.cut, index);
        const tl_array slices = tl_array_slice(volume, 0, slab.own[0], slab.own[1]);
        outcome found;
        if (!find_outcome(self, index, &found) ||
            !tl_draft_load(&self->draft, note_of(index, "raw").name, slices.data,
                           tl_byte_count(slices.shape, TL_FLOAT32)))
            return TL_FAIL(error, TL_ERROR_OUTPUT,
                           "slab %" PRId64 " is missing from %s, or had other iterations", index,
                           self->draft.folder);
        if (index == 0) report->iterations = (int64_t)found.iterations;
        report->converged &= found.converged != 0;
        report->object_sticks_out |= found.object_sticks_out != 0;
        report->vectors_in_files |= found.vectors_in_files != 0;
        report->residual = fmax(report->residual, found.residual);
        report->strength = fmax(report->strength, found.strength);
        report->threshold = fmax(report->threshold, found.threshold);
        report->noise = fmax(report->noise, found.noise);
        report->model = (tl_model)found.model;
        report->subsets = (int64_t)found.subsets;
        report->vector_bytes = tl_max(report->vector_bytes, (int64_t)found.vector_bytes);
        report->repaired_pixels += (int64_t)found.repaired_pixels;
        report->outliers += (int64_t)found.outliers;
    }
    report->resumed_iterations = self->first.size ? self->first.resumed_iterations : report->iterations;
    report->solved_grid = self->job->grid;
    report->values = self->data.values;
    report->air = self->data.air;
    self->job->report.slabs = self->layout.cut.slabs;
    return TL_OK;
}

/* As a journal knows the files, and a checkpoint the rest. Nothing reads the projections. */
static tl_status take_fingerprint(const sharing *self, tl_fingerprint *print, tl_error *error)
{
    const tl_job *job = self->job;
    const tl_volume_file_options file = tl_volume_file_defaults();
    tl_solving planned = {.has_no_volume = true};
    tl_status status =
        tl_plan_solving(&planned, job->context, self->data.scan, &job->grid, NULL, self->options, error);
    const tl_slab_job files = {
        .data = self->data, .options = tl_reconstruct_defaults(), .corrections = planned.plan};
    if (status == TL_OK) status = tl_take_fingerprint(&files, &file, print, error);
    if (status == TL_OK) status = tl_take_fingerprints(&planned, &(tl_measurement){0}, error);
    print->inputs ^= planned.checkpoint.inputs ^ tl_inputs_digest(&job->inputs);
    print->options ^= planned.checkpoint.options;
    tl_solving_free(&planned);
    return status;
}

static tl_status take_up_layout(sharing *self, tl_error *error)
{
    const layout ours = self->layout, *theirs = &self->layout;
    const char *output = self->job->given.output;
    if (!tl_draft_load(&self->draft, TL_DRAFT_LAYOUT, &self->layout, sizeof ours) ||
        theirs->version != VERSION || theirs->cut.slabs < 0 || theirs->cut.slabs > self->job->grid.size[2] ||
        theirs->cut.overlap < 0 || theirs->cut.overlap > INT32_MAX)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "%s is damaged, or of a later release: start again without resuming",
                       self->draft.folder);
    const bool same_inputs = theirs->print.inputs == ours.print.inputs;
    if (same_inputs && theirs->print.options == ours.print.options) return TL_OK;
    return TL_FAIL(error, TL_ERROR_INPUT, "%s was begun with other %s, by %s", output,
                   same_inputs ? "options" : "inputs",
                   self->job->given.part ? "the first process"
                                         : "an earlier run: put them back, or start again without resuming");
}

/* Loads the whole problem, and cuts it if it needs that. Otherwise `whole` is left ready to run. */
static tl_status lay_out(sharing *self, tl_solving *whole, const tl_array *volume, tl_error *error)
{
    tl_job *job = self->job;
    const int64_t workers = job->given.parts * self->devices;
    TL_TRY(tl_plan_solving(whole, job->context, self->data.scan, &job->grid, volume, self->options, error));
    TL_TRY(tl_load_dataset(whole, &self->data, error));
    tl_cut cut = {0};
    if (whole->proximal && !whole->resumed && (workers > 1 || whole->space.beside))
        TL_TRY(tl_choose_cut(whole, workers, self->devices, &cut, error));
    if (cut.slabs > 1) {
        tl_measure_scales(whole);
        TL_TRY(whole->space.status);
        self->layout.cut = cut;
        self->layout.scales = whole->scales;
    }
    if (cut.slabs <= 1 && job->given.parts == 1) return TL_OK;
    if (!self->draft.folder)
        TL_TRY(tl_draft_open(self->job->slabs_name, TL_DRAFT_START, &self->draft, error));
    return tl_draft_save(&self->draft, TL_DRAFT_LAYOUT, &self->layout, sizeof self->layout, error);
}

static tl_status meet(const sharing *self, tl_error *error)
{
    const tl_job_data *given = &self->job->given;
    return given->parts == 1 || given->meet(given->meet_user)
               ? TL_OK
               : TL_FAIL(error, TL_CANCELLED, "the reconstruction was stopped");
}

/* It finishes a job of one piece. */
static tl_status lead(sharing *self, const tl_array *volume, tl_error *error)
{
    char *folder = tl_draft_name(self->job->slabs_name, error);
    if (!folder) return TL_ERROR_MEMORY;
    const bool was_begun = tl_path_exists(folder);
    free(folder);
    if (was_begun)
        TL_TRY(tl_draft_open(self->job->slabs_name, self->options->resume ? TL_DRAFT_RESUME : TL_DRAFT_START,
                             &self->draft, error));
    if (self->draft.reopened) TL_TRY(take_up_layout(self, error));
    if (self->layout.cut.slabs) return meet(self, error);
    tl_solving whole = {.beside = self->job->given.output};
    tl_status status = lay_out(self, &whole, volume, error);
    if (status == TL_OK) status = meet(self, error);
    if (status == TL_OK && !self->layout.cut.slabs)
        status = tl_run_solving(&whole, &self->job->solver_report, error);
    tl_solving_free(&whole);
    return status;
}

static tl_status follow(sharing *self, tl_error *error)
{
    TL_TRY(meet(self, error));
    TL_TRY(tl_draft_open(self->job->slabs_name, TL_DRAFT_JOIN, &self->draft, error));
    return take_up_layout(self, error);
}

static tl_status solve(sharing *self, const tl_array *volume, tl_error *error)
{
    const tl_job_data *given = &self->job->given;
    if (given->part < 0 || given->part >= given->parts || (given->parts > 1 && !given->meet))
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "a part's number must be below the count of parts, and several need a way to meet");
    self->layout.version = VERSION;
    TL_TRY(take_fingerprint(self, &self->layout.print, error));
    TL_TRY(given->part == 0 ? lead(self, volume, error) : follow(self, error));
    if (self->layout.cut.slabs) {
        TL_TRY(tl_settle_dataset_levels(&self->data, error));
        TL_TRY(share_between_devices(self, error));
    }
    if (given->part > 0) tl_draft_close(&self->draft, true);
    TL_TRY(meet(self, error));
    return given->part == 0 && self->layout.cut.slabs ? gather(self, volume, error) : TL_OK;
}

/* Whether a later run would gain from the folder. Other ranks may yet add to it. */
static bool holds_work(const sharing *self)
{
    bool found = self->draft.reopened || (self->layout.cut.slabs && self->job->given.parts > 1);
    for (int64_t index = 0; index < 2 * self->layout.cut.slabs && self->draft.folder && !found; index++)
        found = tl_draft_has(&self->draft, note_of(index / 2, index % 2 ? "done" : "nrrd").name);
    return found;
}

tl_status tl_job_solve_files(tl_job *job, const tl_dataset_info *data, const tl_solve_options *options,
                             const tl_array *volume, tl_error *error)
{
    sharing self = {job, *data, options, options->denoiser ? 1 : tl_count_devices(job->context),
                    .reading = PTHREAD_MUTEX_INITIALIZER};
    job->slabs_name = tl_new_text(error, "%s.slabs", job->given.output);
    const tl_status status = job->slabs_name ? solve(&self, volume, error) : TL_ERROR_MEMORY;
    job->slabs = self.draft;
    job->keeps_slabs = holds_work(&self);
    pthread_mutex_destroy(&self.reading);
    return status;
}
