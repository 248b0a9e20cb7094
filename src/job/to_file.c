/* From file to file. A slab is marked in the journal once its slices are safe in the draft. */
#include "core/clock.h"
#include "core/memory.h"
#include "core/range.h"
#include "io/format.h"
#include "job/journal.h"
#include "job/volume_file.h"
#include "ops/fbp/response.h"
#include "stream/slabs.h"

#include <stdlib.h>

static const double SAMPLING_SHARE = 0.1; /* of the progress */
static const char DIGEST_NOTE[] = "inputs", ALGORITHM_NOTE[] = "algorithm", PATH_NOTE[] = "backprojection";
/* Rises whenever filtered back projection comes to give other values. Drafts of the first have no note. */
static const int64_t ALGORITHM = 4;

typedef struct filing {
    tl_slab_job job;
    tl_volume_file file;
    tl_fingerprint fingerprint;
    uint64_t digest; /* of the files that the fingerprint does not see too: linked ones, and chunks */
    tl_journal journal;
    tl_progress_span progress;
    tl_report report;
    tl_value_range range; /* of the attenuation, where the window must hold all of it */
    tl_array held;        /* the volume that it was found from; or without data */
    bool finished, spoiled;
} filing;

static bool leads(const filing *self) { return self->file.options.part == 0; }

static tl_status meet(const filing *self, tl_error *error)
{
    const tl_volume_file_options *options = &self->file.options;
    if (options->parts == 1 || options->meet(options->user)) return TL_OK;
    return TL_FAIL(error, TL_CANCELLED, "the reconstruction was stopped");
}

static int64_t count_written(const tl_journal *journal, int64_t first, int64_t slices)
{
    int64_t written = 0;
    for (int64_t slice = first; slice < first + slices; slice++)
        written += journal->records[slice].written != 0;
    return written;
}

/* The window stands in the file's header, so the whole volume is made before any of it is written. Where a
 * quarter of the memory holds it, it is kept, and not made twice. */
static tl_status cut_and_hold(filing *self, tl_error *error)
{
    tl_context *context = self->job.context;
    const int64_t *size = self->file.grid.size, stated = context->memory;
    const int64_t bytes = tl_byte_count(size, TL_FLOAT32);
    if (tl_needs_whole_range(&self->file) && self->file.options.parts == 1 &&
        bytes <= tl_context_host_budget(context) / 4) {
        self->held =
            tl_host_array(tl_allocate_aligned(bytes, 1, error), TL_FLOAT32, size[2], size[1], size[0]);
        if (!self->held.data) return TL_ERROR_MEMORY;
        if (stated) context->memory -= bytes;
    }
    const tl_status status = tl_cut_slabs(&self->job, NULL, false, error);
    context->memory = stated;
    return status;
}

static tl_status measure_slices(void *user, const int64_t start[3], const tl_array *slices, tl_error *error)
{
    (void)error;
    filing *self = user;
    tl_add_to_range(self->file.pool, slices, &self->range);
    if (!self->held.data) return TL_OK;
    const tl_array part = tl_array_slice(&self->held, 0, start[0], slices->shape[0]);
    tl_array_copy(self->file.pool, &part, slices);
    return TL_OK;
}

static tl_status measure_volume(filing *self, tl_error *error)
{
    self->range = tl_value_range_empty();
    self->progress.to = self->held.data ? 1 - SAMPLING_SHARE : 0.5;
    TL_TRY(tl_run_slabs(&self->job, &(tl_sink){.user = self, .take = measure_slices}, &self->report, error));
    self->progress.from = self->progress.to;
    self->progress.to = 1;
    return tl_settle_window_on_range(&self->file, &self->range, error);
}

static tl_status find_window(filing *self, tl_error *error)
{
    if (tl_needs_whole_range(&self->file)) return measure_volume(self, error);
    tl_window_sample chosen;
    if (!tl_choose_window_sample(&self->file, &chosen)) return TL_OK;
    const int64_t *size = chosen.grid.size;
    tl_array sample = tl_host_array(tl_allocate(tl_element_count(size), sizeof(float), error), TL_FLOAT32,
                                    size[2], size[1], size[0]);
    if (!sample.data) return TL_ERROR_MEMORY;
    const tl_slab_job *job = &self->job;
    self->progress.to = SAMPLING_SHARE;
    tl_reconstruct_options options = job->options;
    /* The sample's few coarse slices may not suit gridding. */
    options.backprojection = TL_BACKPROJECTION_DIRECT;
    tl_status status =
        tl_reconstruct_dataset(job->context, &job->data, &chosen.grid, &sample, &options, NULL, error);
    self->progress.from = SAMPLING_SHARE;
    self->progress.to = 1;
    if (status == TL_OK) status = tl_convert_to_file_units(&self->file, &sample, error);
    if (status == TL_OK) status = tl_find_usual_window(&sample, TL_UINT8, self->file.options.window, error);
    free(sample.data);
    return status;
}

static tl_status open_writer(filing *self, const char *recipe, tl_draft_role role, tl_error *error)
{
    tl_volume_file *file = &self->file;
    const int64_t *size = file->grid.size;
    tl_writer_options options = tl_volume_writer_options(file, recipe);
    return tl_writer_open_shared(file->path, file->options.type, (int64_t[]){size[2], size[1], size[0]},
                                 &options, role, &file->writer, error);
}

/* So that an output which would be refused is so before the long work. */
static tl_status try_output(const filing *self, tl_error *error)
{
    const tl_format *format = NULL;
    TL_TRY(tl_find_output_format(self->file.path, &format, error));
    return format->is_folder ? TL_OK
                             : tl_check_output_name(self->file.path, self->file.options.overwrite, error);
}

static tl_status start_afresh(filing *self, tl_error *error)
{
    tl_journal *journal = &self->journal;
    tl_journal_free(journal);
    TL_TRY(cut_and_hold(self, error));
    if (tl_needs_whole_range(&self->file)) TL_TRY(try_output(self, error));
    TL_TRY(find_window(self, error));
    tl_report so_far = tl_slab_job_report(&self->job);
    const char *recipe = NULL;
    TL_TRY(tl_volume_file_recipe(&self->file, &so_far, &recipe, error));
    TL_TRY(open_writer(self, recipe, TL_DRAFT_START, error));
    if (self->file.options.parts > 1 && tl_writer_is_sequential(self->file.writer))
        return TL_FAIL(
            error, TL_ERROR_INPUT,
            "%s can be written only from start to end, and so by one process: use .npy, .tif, .h5 or .zarr",
            self->file.path);
    TL_TRY(tl_draft_save(&self->file.writer->draft, DIGEST_NOTE, &self->digest, sizeof self->digest, error));
    TL_TRY(tl_draft_save(&self->file.writer->draft, ALGORITHM_NOTE, &ALGORITHM, sizeof ALGORITHM, error));
    const int64_t path = self->job.fbp_plan.backprojection;
    TL_TRY(tl_draft_save(&self->file.writer->draft, PATH_NOTE, &path, sizeof path, error));
    TL_TRY(tl_journal_open(journal, &self->file.writer->draft, &self->file.grid, error));
    TL_TRY(tl_journal_begin(journal, recipe, error));
    journal->header.fingerprint = self->fingerprint;
    journal->header.cut = self->job.cut;
    memcpy(journal->header.window, self->file.options.window, sizeof journal->header.window);
    return tl_journal_save_header(journal, error);
}

/* `path` is the back projection that the draft's slabs took. */
static tl_status take_up_journal(filing *self, const tl_draft *draft, int64_t path, tl_error *error)
{
    tl_journal *journal = &self->journal;
    const tl_fingerprint *recorded = &journal->header.fingerprint;
    uint64_t digest = self->digest;
    TL_TRY(tl_draft_load_if_any(draft, DIGEST_NOTE, &digest, sizeof digest, error));
    const bool same_inputs = recorded->inputs == self->fingerprint.inputs && digest == self->digest;
    const char *changed = same_inputs ? "options" : "inputs";
    const tl_backprojection_path asked = self->job.options.backprojection;
    if (same_inputs && recorded->options == self->fingerprint.options &&
        (asked == TL_BACKPROJECTION_AUTO || asked == path))
        return tl_journal_load_records(journal, error);
    if (!leads(self))
        return TL_FAIL(error, TL_ERROR_INPUT, "the processes that write %s have different %s",
                       self->file.path, changed);
    return TL_FAIL(error, TL_ERROR_INPUT,
                   "%s cannot be resumed, as its %s have changed since it was begun: put them back, or start "
                   "again without resuming",
                   self->file.path, changed);
}

/* The first algorithm had other weights for gaps, and neither continued rows, repeated them nor reduced them.
 * It also left more rings. */
static bool slabs_would_differ(const filing *self, int64_t algorithm)
{
    const tl_fbp_plan *fbp_plan = &self->job.fbp_plan;
    if (algorithm != 1) return algorithm != ALGORITHM;
    return !fbp_plan->plain || self->job.corrections.settings.rings ||
           tl_filter_slope_columns(self->job.options.padding, fbp_plan->width) > 0 ||
           self->journal.header.fingerprint.options != self->fingerprint.options;
}

/* The writer needs what the journal holds, so this looks into the draft first. */
static tl_status find_journal(filing *self, tl_draft_role role, bool *found, tl_error *error)
{
    tl_draft draft;
    tl_status status = tl_draft_open(self->file.path, role, &draft, error);
    if (status == TL_OK && draft.reopened)
        status = tl_journal_open(&self->journal, &draft, &self->file.grid, error);
    if (status == TL_OK && draft.reopened) status = tl_journal_load(&self->journal, found, error);
    int64_t algorithm = 1, path = TL_BACKPROJECTION_DIRECT;
    if (status == TL_OK && *found)
        status = tl_draft_load_if_any(&draft, ALGORITHM_NOTE, &algorithm, sizeof algorithm, error);
    if (status == TL_OK && *found)
        status = tl_draft_load_if_any(&draft, PATH_NOTE, &path, sizeof path, error);
    if (path != TL_BACKPROJECTION_DIRECT && path != TL_BACKPROJECTION_FOURIER) algorithm = 0;
    if (status == TL_OK && *found && leads(self) && slabs_would_differ(self, algorithm)) {
        tl_context_warn(self->job.context,
                        "another version of tomolith began %s, so its slabs are made again", self->file.path);
        *found = false;
    }
    if (status == TL_OK && *found) status = take_up_journal(self, &draft, path, error);
    *found = status == TL_OK && *found &&
             (!leads(self) || draft.whole || count_written(&self->journal, 0, self->file.grid.size[2]));
    tl_draft_close(&draft, draft.reopened);
    tl_slab_job *job = &self->job;
    if (!*found || path == job->fbp_plan.backprojection) return status;
    /* The rest of the slabs take the path of the first, even if auto would now choose the other. */
    job->options.backprojection = (tl_backprojection_path)path;
    return tl_plan_fbp(job->corrections.scan, &job->grid, &job->options, &job->fbp_plan, error);
}

static tl_status begin(filing *self, tl_error *error)
{
    tl_journal *journal = &self->journal;
    const tl_draft_role role = leads(self) ? TL_DRAFT_RESUME : TL_DRAFT_JOIN;
    bool found = false;
    if (!leads(self)) TL_TRY(meet(self, error));
    if (!leads(self) || self->file.options.resume) TL_TRY(find_journal(self, role, &found, error));
    if (!found && leads(self)) return start_afresh(self, error);
    if (!found)
        return TL_FAIL(error, TL_ERROR_OUTPUT, "the first process has begun no job for %s", self->file.path);

    /* The same slabs as before give the same bytes, so they are kept if they still fit. */
    TL_TRY(tl_cut_slabs(&self->job, &journal->header.cut, !leads(self), error));
    memcpy(self->file.options.window, journal->header.window, sizeof journal->header.window);
    TL_TRY(open_writer(self, journal->recipe, role, error));
    journal->header.cut = self->job.cut;
    return leads(self) ? tl_journal_save_header(journal, error) : TL_OK;
}

static bool wants_slab(void *user, int64_t index, const tl_region *slab)
{
    const filing *self = user;
    return !self->file.writer->draft.whole && index % self->file.options.parts == self->file.options.part &&
           count_written(&self->journal, slab->start[0], slab->shape[0]) < slab->shape[0];
}

static tl_status write_slices(void *user, const int64_t start[3], const tl_array *slices, tl_error *error)
{
    filing *self = user;
    tl_array stored;
    TL_TRY(tl_convert_to_file_units(&self->file, slices, error));
    TL_TRY(tl_stored_slices(&self->file, slices, &stored, error));
    TL_TRY(tl_writer_write(self->file.writer, start[0], &stored, error));
    return self->file.options.preview ? tl_journal_save_planes(&self->journal, start[0], slices, error)
                                      : TL_OK;
}

/* A job of one slab has nothing to resume, so it is spared the wait for the disk. */
static tl_status mark_slab(void *user, const tl_region *slab, const tl_report *report, tl_error *error)
{
    filing *self = user;
    tl_journal *journal = &self->journal;
    bool durable = self->job.slabs > 1 && !tl_writer_is_sequential(self->file.writer);
    if (durable) TL_TRY(tl_writer_sync(self->file.writer, error));
    if (durable && self->file.options.preview) TL_TRY(tl_journal_sync(journal, error));
    tl_slice_record *records = journal->records + slab->start[0];
    for (int64_t i = 0; i < slab->shape[0]; i++) records[i] = (tl_slice_record){.written = durable};
    records->repaired_pixels = report->repaired_pixels;
    records->outliers = report->outliers;
    const tl_status status = tl_journal_save_records(journal, slab->start[0], slab->shape[0], error);
    if (status != TL_OK) memset(records, 0, (size_t)slab->shape[0] * sizeof *records);
    return status == TL_OK && durable ? tl_journal_sync(journal, error) : status;
}

static tl_status write_held(filing *self, tl_error *error)
{
    const double started = tl_now();
    const int64_t slices = self->held.shape[0], step = tl_slices_in_a_piece(&self->file.grid);
    for (int64_t first = 0; first < slices; first += step) {
        const tl_array part = tl_array_slice(&self->held, 0, first, tl_min(step, slices - first));
        TL_TRY(write_slices(self, (int64_t[]){first, 0, 0}, &part, error));
        if (!tl_report_span(&self->progress, (double)(first + part.shape[0]) / (double)slices))
            return TL_FAIL(error, TL_CANCELLED, "the reconstruction was stopped");
    }
    self->report.write_seconds += tl_now() - started;
    return mark_slab(self, &(tl_region){.shape = {slices}}, &self->report, error);
}

static tl_status finish(filing *self, tl_error *error)
{
    tl_journal *journal = &self->journal;
    tl_report *report = &self->report;
    double started = tl_now();
    const tl_status inputs = tl_inputs_check_unchanged(&self->file.inputs, error);
    self->spoiled = inputs == TL_ERROR_INPUT;
    TL_TRY(inputs);
    TL_TRY(tl_journal_load_records(journal, error));
    report->repaired_pixels = report->outliers = 0;
    for (int64_t slice = 0; slice < journal->size[2]; slice++) {
        report->repaired_pixels += journal->records[slice].repaired_pixels;
        report->outliers += journal->records[slice].outliers;
    }
    tl_array planes[3] = {0};
    const bool previews = self->file.options.preview != NULL;
    tl_status status = previews ? tl_journal_load_planes(journal, planes, error) : TL_OK;
    if (status == TL_OK) {
        tl_journal_close(journal); /* NFS cannot remove a folder that holds an open file */
        status = tl_writer_finish(self->file.writer, error);
    }
    self->finished = status == TL_OK;
    if (status == TL_OK && previews) status = tl_write_volume_preview(&self->file, planes, error);
    free(planes[0].data);
    report->write_seconds += tl_now() - started;
    return status;
}

static void leave_draft(filing *self)
{
    tl_journal_close(&self->journal);
    tl_writer_abandon(self->file.writer);
    self->file.writer = NULL;
}

/* Keeps a draft that holds finished slabs, or that other processes may have added to. */
static void keep_what_is_done(filing *self, tl_error *error)
{
    const tl_journal *journal = &self->journal;
    if (self->finished || self->spoiled || !self->file.writer || !journal->header.version) return;
    int64_t written = count_written(journal, 0, journal->size[2]);
    if (written > 0 || self->file.options.parts > 1) leave_draft(self);
    if (written == 0 || !error) return;
    tl_error cause = *error;
    tl_set_message(error, "%.800s; the finished slabs are kept, so the job can be resumed (--resume)",
                   cause.message);
}

static tl_status run(filing *self, tl_error *error)
{
    const tl_volume_file_options *options = &self->file.options;
    tl_reconstruct_options *given = &self->job.options;
    if (options->part < 0 || options->part >= options->parts || (options->parts > 1 && !options->meet))
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "a part's number must be below the count of parts, and several need a way to meet");
    self->job.parts = options->parts;
    self->job.narrows = options->type != TL_FLOAT32;
    self->progress = (tl_progress_span){given->progress, given->progress_user, 0, 1};
    given->progress = tl_report_span;
    given->progress_user = &self->progress;
    TL_TRY(tl_take_fingerprint(&self->job, options, &self->fingerprint, error));
    TL_TRY(begin(self, error));
    int64_t resumed = count_written(&self->journal, 0, self->journal.size[2]);
    if (leads(self)) TL_TRY(meet(self, error));
    tl_sink sink = {.user = self, .wants = wants_slab, .take = write_slices, .end_tile = mark_slab};
    TL_TRY(self->held.data ? write_held(self, error) : tl_run_slabs(&self->job, &sink, &self->report, error));
    self->report.resumed_slices = resumed;
    tl_report_window(&self->file, &self->report);
    if (!leads(self)) leave_draft(self);
    TL_TRY(meet(self, error));
    return leads(self) ? finish(self, error) : TL_OK;
}

tl_status tl_reconstruct_to_file(tl_context *context, const tl_dataset_info *data, const tl_grid *grid,
                                 const char *path, const tl_volume_file_options *file,
                                 const tl_reconstruct_options *options, tl_report *report, tl_error *error)
{
    filing self = {.job = {.context = context}, .file = {.path = path}};
    tl_status status = tl_open_slab_job(&self.job, data, grid, options, error);
    self.file.grid = self.job.grid;
    if (status == TL_OK) status = tl_watch_dataset(&self.file.inputs, &self.job.data, error);
    self.digest = tl_inputs_digest(&self.file.inputs);
    if (status == TL_OK) status = tl_volume_file_init(&self.file, context, file, error);
    if (status == TL_OK) status = run(&self, error);
    if (status == TL_OK) tl_export_sized(report, &self.report);
    if (status != TL_OK) keep_what_is_done(&self, error);
    free(self.held.data);
    tl_journal_free(&self.journal);
    tl_volume_file_free(&self.file);
    tl_close_slab_job(&self.job);
    return status;
}
