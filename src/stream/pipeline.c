#include "stream/line.h"

#include "core/memory.h"

#include <stdlib.h>

tl_array tl_slab_frames(const tl_device_line *line, int64_t count, const tl_flow_slab *slab)
{
    const tl_flow *flow = line->pipeline->flow;
    const tl_array *whole = &line->pipeline->sink->in_place;
    if (whole->data) return tl_array_slice(whole, 0, slab->first, slab->frames);
    return tl_contiguous_array(line->slabs[count % flow->buffering.slabs], TL_FLOAT32, line->context->device,
                               (int64_t[]){slab->frames, slab->rows, flow->output_columns});
}

static void make_room_for(tl_pipeline *self, const tl_queued_slab *queued)
{
    const tl_flow *flow = self->flow;
    self->slab_frames = tl_max(self->slab_frames, queued->slab.frames);
    self->slab_rows = tl_max(self->slab_rows, queued->slab.rows);
    for (int64_t index = 0; index < queued->slab.parcels; index++) {
        tl_scan_window read = flow->parcel(flow->user, queued->index, index);
        int64_t frame = read.rows * flow->columns * (int64_t)tl_type_size(flow->type);
        self->parcel_bytes = tl_max(self->parcel_bytes, read.views * frame);
        self->input_bytes += read.views * frame;
        self->frame_bytes = tl_max(self->frame_bytes, frame);
    }
}

static tl_status queue_slabs(tl_pipeline *self, tl_error *error)
{
    const tl_flow *flow = self->flow;
    const tl_slab_sink *sink = self->sink;
    self->parcel_bytes = self->frame_bytes = 1; /* no ray need meet the volume */
    self->queue = tl_allocate(flow->slabs, sizeof *self->queue, error);
    if (!self->queue) return TL_ERROR_MEMORY;
    for (int64_t index = 0; index < flow->slabs; index++) {
        tl_queued_slab next = {index, flow->slab(flow->user, index), .frames_before = self->frames};
        if (sink->wants && !sink->wants(sink->user, index, &next.slab)) continue;
        self->queue[self->queued++] = next;
        self->frames += next.slab.frames;
        make_room_for(self, &next);
    }
    self->lines = tl_min(flow->devices, self->queued);
    return TL_OK;
}

static tl_status allocate_buffers(tl_device_line *line, tl_error *error)
{
    const tl_pipeline *pipeline = line->pipeline;
    const tl_flow *flow = pipeline->flow;
    const tl_memory_table *memory = line->context->backend->memory;
    int64_t slabs = 0, parcels = 0;
    for (int64_t i = line->number; i < pipeline->queued; i += pipeline->lines, slabs++)
        parcels += pipeline->queue[i].slab.parcels;
    for (int64_t i = 0; i < tl_min(parcels, flow->buffering.parcels); i++)
        TL_TRY(memory->allocate(line->context, pipeline->parcel_bytes, &line->parcels[i].frames.data, error));
    int64_t bytes =
        pipeline->slab_frames * pipeline->slab_rows * flow->output_columns * (int64_t)sizeof(float);
    for (int64_t i = 0; i < tl_min(slabs, flow->buffering.slabs) && !pipeline->sink->in_place.data; i++)
        TL_TRY(memory->allocate(line->context, bytes, &line->slabs[i], error));
    return TL_OK;
}

tl_status tl_take_parcel(const tl_turn *turn, tl_array *parcel)
{
    tl_device_line *line = turn->line;
    tl_give_parcel_back(turn);
    TL_TRY(tl_crew_await(&line->pipeline->crew, &line->parcels_read, line->parcels_taken + 1));
    *parcel = line->parcels[line->parcels_taken++ % line->pipeline->flow->buffering.parcels].frames;
    return TL_OK;
}

void tl_give_parcel_back(const tl_turn *turn)
{
    tl_device_line *line = turn->line;
    if (line->parcels_used == line->parcels_taken) return;
    tl_crew_advance(&line->pipeline->crew, &line->parcels_used, 1);
    tl_crew_advance(&line->pipeline->crew, &line->steps, 1);
}

bool tl_turn_progress(const tl_turn *turn, double done)
{
    tl_device_line *line = turn->line;
    line->frames_done = (double)line->frames_computed + done * (double)turn->frames.shape[0];
    return !line->pipeline->stopping;
}

static tl_status compute_slab(tl_device_line *line, tl_queued_slab *queued, tl_error *error)
{
    const tl_flow *flow = line->pipeline->flow;
    tl_crew *crew = &line->pipeline->crew;
    TL_TRY(tl_crew_await(crew, &line->slabs_begun, line->slabs_computed + 1));
    if (!line->pipeline->sink->in_place.data)
        TL_TRY(tl_crew_await(crew, &line->slabs_delivered, line->slabs_computed - flow->buffering.slabs + 1));
    const tl_turn turn = {line, line->context, queued->index,
                          tl_slab_frames(line, line->slabs_computed, &queued->slab), &queued->report};
    TL_TRY(flow->fill(flow->user, &turn, error));
    tl_give_parcel_back(&turn);
    line->frames_computed += queued->slab.frames;
    tl_crew_advance(crew, &line->slabs_computed, 1);
    tl_crew_advance(crew, &line->steps, 1);
    return TL_OK;
}

static tl_status compute_line(void *argument, tl_error *error)
{
    tl_device_line *line = argument;
    const tl_pipeline *pipeline = line->pipeline;
    tl_context_enter(line->context);
    tl_status status = TL_OK;
    for (int64_t i = line->number; status == TL_OK && i < pipeline->queued; i += pipeline->lines)
        status = compute_slab(line, &pipeline->queue[i], error);
    tl_context_leave(line->context);
    return status;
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
    line->members[1] = (tl_crew_member){.crew = crew, .work = compute_line, .argument = line};
    line->members[2] = (tl_crew_member){.crew = crew, .work = tl_drain_line, .argument = line};
    for (int i = 0; status == TL_OK && i < (line->pipeline->sink->in_place.data ? 2 : 3); i++)
        tl_crew_start(&line->members[i]);
}

static void end_line(tl_device_line *line)
{
    for (size_t i = 0; i < TL_COUNT_OF(line->members); i++) tl_crew_join(&line->members[i]);
    tl_context_enter(line->context);
    for (int i = 0; i < TL_MOST_DEPTH; i++) {
        line->context->backend->memory->release(line->context, line->parcels[i].frames.data);
        line->context->backend->memory->release(line->context, line->slabs[i]);
    }
    tl_context_leave(line->context);
}

static void watch(tl_pipeline *self, const tl_device_line *lines)
{
    const double computing_share = self->sink->in_place.data ? 1 : 0.9;
    const tl_flow *flow = self->flow;
    for (bool working = true; working;) {
        working = tl_crew_is_working(&self->crew);
        pthread_mutex_lock(&self->crew.lock);
        double done = (1 - computing_share) * (double)self->frames_delivered;
        self->stopping = self->crew.status != TL_OK;
        pthread_mutex_unlock(&self->crew.lock);
        for (int64_t i = 0; i < self->lines; i++) done += computing_share * lines[i].frames_done;
        if (self->stopping || !flow->progress) continue;
        if (flow->progress(flow->progress_user, working ? fmin(done / (double)self->frames, 1) : 1)) continue;
        tl_crew_note(&self->crew, TL_CANCELLED, &(tl_error){"the work was stopped"});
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
    tl_context *context = self->flow->context;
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

tl_status tl_run_flow(const tl_flow *flow, const tl_slab_sink *sink, tl_report *report, tl_error *error)
{
    tl_pipeline self = {.flow = flow, .sink = sink, .reading = PTHREAD_MUTEX_INITIALIZER};
    tl_crew_init(&self.crew);
    tl_status status = queue_slabs(&self, error);
    if (status == TL_OK) status = run_lines(&self, error);
    if (status == TL_OK) sum_reports(&self, report);
    free(self.queue);
    tl_crew_free(&self.crew);
    pthread_mutex_destroy(&self.reading);
    return status;
}
