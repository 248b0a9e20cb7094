/* Opens a scan for live slices, and keeps its data. */
#include "job/live/live.h"

#include "core/memory.h"
#include "io/reader.h"
#include "stream/reading.h"

#include <stdlib.h>

tl_context tl_live_context(const tl_live *self)
{
    tl_context context = *self->context;
    context.next = NULL;
    const int64_t coarse =
        self->coarse.lines.data ? 2 * tl_byte_count(self->coarse.lines.shape, TL_FLOAT32) : 0;
    if (context.memory) context.memory = tl_max(context.memory - self->held_bytes - coarse, 1);
    return context;
}

tl_status tl_live_plan(const tl_live *self, const tl_job *like, tl_context *context, bool metal,
                       tl_trial *trial, tl_error *error)
{
    TL_TRY(tl_job_like(like, &trial->job, error));
    tl_corrections *steps = &trial->job->settings.corrections;
    if (!metal) {
        steps->auto_metal = false;
        steps->metal = 0;
    }
    return tl_plan_trial(&self->source, like, context, trial, error);
}

static tl_status copy_batches(tl_context *context, tl_reader *reader, const tl_array *buffer,
                              const tl_array *stack, tl_progress_span progress, tl_error *error)
{
    const int64_t frames = stack->shape[0];
    for (int64_t first = 0; first < frames; first += buffer->shape[0]) {
        const int64_t count = tl_min(buffer->shape[0], frames - first);
        const tl_array from = tl_array_slice(buffer, 0, 0, count),
                       to = tl_array_slice(stack, 0, first, count);
        TL_TRY(tl_read_frames(reader, (tl_scan_window){first, count, 0, stack->shape[1]},
                              tl_part_of_span(progress, first, first + count, frames), &from, error));
        TL_TRY(tl_context_copy(context, &to, &from, error));
    }
    return TL_OK;
}

static tl_status load_stack(tl_context *context, tl_reader *reader, tl_progress_span progress,
                            tl_array *stack, tl_error *error)
{
    enum { BATCH_BYTES = 64 << 20 };
    const int64_t *shape = reader->info.shape;
    const tl_type type = reader->info.type;
    *stack = tl_contiguous_array(NULL, type, context->device, shape);
    TL_TRY(tl_context_allocate(context, stack, error));
    const int64_t batch = tl_clamp(BATCH_BYTES / (tl_byte_count(shape, type) / shape[0]), 1, shape[0]);
    tl_array buffer = tl_host_array(NULL, type, batch, shape[1], shape[2]);
    buffer.data = tl_allocate_aligned(tl_element_count(buffer.shape), tl_type_size(type), error);
    if (!buffer.data) return TL_ERROR_MEMORY;
    const tl_status status = copy_batches(context, reader, &buffer, stack, progress, error);
    free(buffer.data);
    return status;
}

/* They stay on the device if that leaves room for their corrected line integrals. */
static tl_status keep_data(tl_live *self, tl_progress_span progress, tl_error *error)
{
    tl_dataset_info *data = &self->options->data;
    tl_reader *const readers[TL_STACKS] = {data->projections, data->flats, data->darks};
    if (!data->projections) return TL_FAIL(error, TL_ERROR_INPUT, "the dataset has no projections");
    tl_reader_set_threads(data->projections, tl_pool_size(self->context->pool));
    TL_TRY(tl_settle_dataset_levels(data, error));
    self->held_bytes = self->source.room = tl_trial_room(self->context);
    TL_TRY(tl_open_trial_caches(&self->source, data, error));
    int64_t bytes = 0;
    for (int i = 0; i < TL_STACKS; i++)
        if (readers[i]) bytes += tl_byte_count(readers[i]->info.shape, readers[i]->info.type);
    const int64_t integrals = tl_byte_count(data->projections->info.shape, TL_FLOAT32);
    if (bytes + integrals > tl_context_device_budget(self->context) / 2) return TL_OK;
    self->held_bytes += bytes;
    for (int i = 0; i < TL_STACKS; i++) {
        if (readers[i]) TL_TRY(load_stack(self->context, readers[i], progress, &self->resident[i], error));
        progress.from = progress.to; /* the flats and darks are few */
    }
    return TL_OK;
}

static tl_status start(tl_live *self, tl_error *error)
{
    const tl_job *job = self->opened;
    const tl_progress_span progress = {job->given.progress, job->given.progress_user, 0, 1};
    TL_TRY(tl_job_like(job, &self->options, error));
    self->options->data = job->data;
    self->options->grid = job->grid;
    TL_TRY(keep_data(self, tl_part_of_span(progress, 0, 3, 4), error));

    tl_context context = tl_live_context(self);
    tl_trial trial = {.progress = tl_part_of_span(progress, 3, 4, 4)};
    tl_status status = tl_live_plan(self, self->options, &context, false, &trial, error);
    if (status == TL_OK) status = tl_update_coarse(self, &trial, error);
    tl_trial_free(&trial);
    return status == TL_OK ? tl_inputs_check_unchanged(&job->inputs, error) : status;
}

tl_status tl_live_open(tl_job *job, tl_context *context, const tl_job_data *data, tl_live **live,
                       tl_error *error)
{
    if (!live || !data || data->projections || data->output || data->support || data->weights || data->start)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "live slices need a scan in files, with no arrays and no output");
    *live = NULL;
    TL_TRY(tl_job_plan(job, context, data, error));
    job->is_planned = false;
    if (tl_job_is_connected(job))
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "live slices take one of the connected scans, so name its log, such as %s",
                       job->connected.scans.logs.paths[0]);
    tl_live *made = tl_allocate(1, sizeof *made, error);
    if (!made) return TL_ERROR_MEMORY;
    made->opened = job;
    made->context = context;
    made->source.dataset = job->given.dataset ? job->given.dataset : job->dataset;
    const tl_status status = start(made, error);
    if (status == TL_OK)
        *live = made;
    else
        tl_live_free(made);
    return status;
}

void tl_live_free(tl_live *live)
{
    if (!live) return;
    for (int i = 0; i < TL_STACKS; i++) tl_context_release(live->context, &live->resident[i]);
    tl_coarse_free(live->context, &live->coarse);
    tl_close_trial_caches(&live->source);
    tl_job_free(live->options);
    tl_scan_free(live->scan);
    free(live->slice);
    free(live);
}

void tl_live_describe(const tl_live *live, tl_live_info *info)
{
    const tl_job *job = live->options;
    const tl_live_info ours = {sizeof ours,        job->grid,
                               &job->data,         &job->settings.corrections,
                               &job->settings.fbp, live->resident[TL_STACK_PROJECTIONS].data != NULL};
    tl_export_sized(info, &ours);
}

tl_status tl_live_read(tl_live *live, const int64_t start[3], const tl_array *into, tl_error *error)
{
    if (!live || !start || !into) return TL_FAIL(error, TL_ERROR_INPUT, "reading needs a start and an array");
    const tl_array *kept = &live->resident[TL_STACK_PROJECTIONS];
    bool is_kept = kept->data && kept->device == TL_HOST && into->axes == 3;
    for (int axis = 0; axis < 3 && is_kept; axis++)
        is_kept =
            start[axis] >= 0 && into->shape[axis] > 0 && into->shape[axis] <= kept->shape[axis] - start[axis];
    if (!is_kept) return tl_reader_read(live->source.caches[TL_STACK_PROJECTIONS], start, into, error);
    const tl_array from = tl_array_region(kept, start, into->shape);
    return tl_context_copy(live->context, into, &from, error);
}

tl_status tl_live_save(const tl_live *live, const char *path, bool overwrite, tl_error *error)
{
    if (!live) return TL_FAIL(error, TL_ERROR_INPUT, "there are no live slices to save the settings of");
    TL_TRY(tl_check_output(&live->opened->inputs, path, ".toml", overwrite, error));
    const tl_dataset dataset = tl_settled_dataset(live->source.dataset, live->options);
    /* The output's options never reach a trial. */
    return tl_save_scan_file(path, &dataset, live->options, live->opened, overwrite, error);
}
