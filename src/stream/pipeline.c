#include "stream/line.h"

#include "core/memory.h"
#include "geometry/scan.h"

#include <stdlib.h>

tl_array tl_parcel_frames(const tl_device_line *line, int64_t count, const tl_parcel *parcel)
{
    const tl_slab_job *job = line->pipeline->job;
    const tl_file_info *file = &job->files[TL_PROJECTIONS];
    return tl_contiguous_array(line->parcels[count % job->depth], file->type, line->context->device,
                               (int64_t[]){parcel->read.views, parcel->read.rows, file->shape[2]});
}

tl_array tl_slab_volume(const tl_device_line *line, int64_t count, const tl_slab *slab)
{
    const tl_pipeline *pipeline = line->pipeline;
    const int64_t *size = slab->grid.size;
    if (pipeline->job->in_place)
        return tl_array_slice(&pipeline->sink->volume, 0, slab->first_slice, size[2]);
    return tl_contiguous_array(line->volumes[count % pipeline->job->depth], TL_FLOAT32, line->context->device,
                               (int64_t[]){size[2], size[1], size[0]});
}

static void make_room_for(tl_pipeline *self, const tl_slab *slab)
{
    const tl_file_info *file = &self->job->files[TL_PROJECTIONS];
    for (int64_t index = 0; index < slab->parcels; index++) {
        tl_scan_window read = tl_parcel_of(self->job, slab, index).read;
        int64_t frame = read.rows * file->shape[2] * (int64_t)tl_type_size(file->type);
        self->parcel_bytes = tl_max(self->parcel_bytes, read.views * frame);
        self->piece_bytes = tl_max(self->piece_bytes, frame);
    }
}

static tl_status queue_slabs(tl_pipeline *self, tl_error *error)
{
    const tl_slab_job *job = self->job;
    const tl_slab_sink *sink = self->sink;
    self->piece_bytes = job->inflow_bytes;
    self->queue = tl_allocate(job->slabs, sizeof *self->queue, error);
    if (!self->queue) return TL_ERROR_MEMORY;
    for (int64_t index = 0; index < job->slabs; index++) {
        int64_t first = index * job->cut.slices, slices = tl_min(job->cut.slices, job->grid.size[2] - first);
        if (sink->wants && !sink->wants(sink->user, index, first, slices)) continue;
        tl_queued_slab *next = &self->queue[self->queued++];
        TL_TRY(tl_slab_at(job, index, &next->slab, error));
        next->slices_before = self->slices;
        self->slices += slices;
        make_room_for(self, &next->slab);
    }
    self->lines = tl_min(tl_slab_job_devices(job), self->queued);
    return TL_OK;
}

static tl_status allocate_buffers(tl_device_line *line, tl_error *error)
{
    const tl_pipeline *pipeline = line->pipeline;
    const tl_slab_job *job = pipeline->job;
    const tl_memory_table *memory = line->context->backend->memory;
    int64_t slabs = tl_ceil_div(pipeline->queued - line->number, pipeline->lines);
    int64_t volume_bytes = job->cut.slices * job->grid.size[1] * job->grid.size[0] * (int64_t)sizeof(float);
    for (int64_t i = 0; i < job->depth; i++) {
        if (i < slabs * pipeline->queue[line->number].slab.parcels)
            TL_TRY(memory->allocate(line->context, pipeline->parcel_bytes, &line->parcels[i], error));
        if (i < slabs && !job->in_place)
            TL_TRY(memory->allocate(line->context, volume_bytes, &line->volumes[i], error));
    }
    return TL_OK;
}

static void start_line(tl_device_line *line)
{
    tl_crew *crew = &line->pipeline->crew;
    tl_error error = {""};
    tl_context_enter(line->context);
    tl_status status = allocate_buffers(line, &error);
    tl_context_leave(line->context);
    tl_crew_note(crew, status, &error);
    line->members[0] = (tl_crew_member){.crew = crew, .work = tl_feed_line, .argument = line};
    line->members[1] = (tl_crew_member){.crew = crew, .work = tl_compute_line, .argument = line};
    line->members[2] = (tl_crew_member){.crew = crew, .work = tl_drain_line, .argument = line};
    for (int i = 0; status == TL_OK && i < (line->pipeline->job->in_place ? 2 : 3); i++)
        tl_crew_start(&line->members[i]);
}

static void end_line(tl_device_line *line)
{
    for (size_t i = 0; i < TL_COUNT_OF(line->members); i++) tl_crew_join(&line->members[i]);
    tl_context_enter(line->context);
    for (int i = 0; i < TL_MOST_DEPTH; i++) {
        line->context->backend->memory->release(line->context, line->parcels[i]);
        line->context->backend->memory->release(line->context, line->volumes[i]);
        tl_window_data_free(&line->fields[i]);
    }
    tl_context_leave(line->context);
}

static void watch(tl_pipeline *self, const tl_device_line *lines)
{
    const double computing_share = 0.9;
    const tl_reconstruct_options *options = &self->job->options;
    for (bool working = true; working;) {
        working = tl_crew_is_working(&self->crew);
        pthread_mutex_lock(&self->crew.lock);
        double done = (1 - computing_share) * (double)self->slices_delivered;
        self->stopping = self->crew.status != TL_OK;
        pthread_mutex_unlock(&self->crew.lock);
        for (int64_t i = 0; i < self->lines; i++)
            done += (self->job->in_place ? 1 : computing_share) * lines[i].slices_done;
        if (self->stopping || !options->progress) continue;
        if (options->progress(options->progress_user, working ? fmin(done / (double)self->slices, 1) : 1))
            continue;
        tl_crew_note(&self->crew, TL_CANCELLED, &(tl_error){"the reconstruction was stopped"});
        self->stopping = true;
    }
}

/* The devices work side by side, so their times are averaged. */
static void sum_reports(const tl_pipeline *self, tl_report *total)
{
    total->read_seconds = self->read_seconds;
    total->write_seconds = self->write_seconds;
    for (int64_t i = self->queued - 1; i >= 0; i--) {
        const tl_report *part = &self->queue[i].report;
        total->kernel = part->kernel;
        total->repaired_pixels += part->repaired_pixels;
        total->outliers += part->outliers;
        total->correct_seconds += part->correct_seconds / (double)self->lines;
        total->filter_seconds += part->filter_seconds / (double)self->lines;
        total->backproject_seconds += part->backproject_seconds / (double)self->lines;
        total->transfer_seconds += part->transfer_seconds / (double)self->lines;
    }
}

static tl_status run_lines(tl_pipeline *self, tl_error *error)
{
    tl_device_line *lines = tl_allocate(self->lines, sizeof *lines, error);
    if (!lines) return TL_ERROR_MEMORY;
    tl_context *context = self->job->context;
    for (int64_t i = 0; i < self->lines; i++, context = context->next) {
        lines[i] = (tl_device_line){.pipeline = self, .context = context, .number = i};
        start_line(&lines[i]);
    }
    watch(self, lines);
    for (int64_t i = 0; i < self->lines; i++) end_line(&lines[i]);
    free(lines);
    return self->crew.status == TL_OK ? TL_OK
                                      : TL_FAIL(error, self->crew.status, "%s", self->crew.error.message);
}

tl_status tl_run_slabs(const tl_slab_job *job, const tl_slab_sink *sink, tl_report *report, tl_error *error)
{
    tl_pipeline self = {.job = job, .sink = sink, .reading = PTHREAD_MUTEX_INITIALIZER};
    tl_crew_init(&self.crew);
    tl_status status = queue_slabs(&self, error);
    if (status == TL_OK) status = run_lines(&self, error);
    *report = tl_slab_job_report(job);
    if (status == TL_OK) sum_reports(&self, report);
    free(self.queue);
    tl_crew_free(&self.crew);
    pthread_mutex_destroy(&self.reading);
    return status;
}
