#include "stream/worker.h"

#include "core/memory.h"

#include <stdlib.h>

static bool is_in_place(const tl_pipeline *self) { return self->job->sink->in_place.data != NULL; }

tl_array tl_tile_frames(const tl_worker *worker, int64_t count, tl_region out)
{
    const tl_execution *job = worker->pipeline->job;
    if (is_in_place(worker->pipeline))
        return tl_array_slice(&job->sink->in_place, 0, out.start[0], out.shape[0]);
    return tl_contiguous_array(worker->tiles[count % job->tiling.tile_buffers], job->stage->output_type,
                               worker->device, out.shape);
}

static void make_room_for(tl_pipeline *self, const tl_tile *tile)
{
    const tl_stage *stage = self->job->stage;
    const int64_t made = tl_region_bytes(tile->out, stage->output_type);
    self->tile_bytes = tl_max(self->tile_bytes, made);
    self->tile_frame_bytes = tl_max(self->tile_frame_bytes, made / tile->out.shape[0]);
    for (int64_t index = 0; index < tile->chunks && !stage->lists_chunks; index++) {
        const tl_region chunk = tl_chunk_of(stage, tile, index);
        const int64_t bytes = tl_region_bytes(chunk, stage->input_type);
        self->chunk_bytes = tl_max(self->chunk_bytes, bytes);
        self->chunk_frame_bytes = tl_max(self->chunk_frame_bytes, bytes / tl_max(chunk.shape[0], 1));
        self->input_bytes += bytes;
    }
}

static tl_status queue_tiles(tl_pipeline *self, const tl_tile *tiles, int64_t count, tl_error *error)
{
    const tl_sink *sink = self->job->sink;
    self->chunk_bytes = self->chunk_frame_bytes = 1; /* no ray need meet the volume */
    self->queue = tl_allocate(count, sizeof *self->queue, error);
    if (!self->queue) return TL_ERROR_MEMORY;
    for (const tl_tile *tile = tiles; tile < tiles + count; tile++) {
        if (sink->wants && !sink->wants(sink->user, tile->index, &tile->out)) continue;
        self->queue[self->queued++] = (tl_queued_tile){*tile, .rows_before = self->rows};
        self->rows += tile->out.shape[0] * tile->out.shape[1];
        make_room_for(self, tile);
    }
    self->workers = tl_min(self->job->setting->devices, self->queued);
    return TL_OK;
}

static tl_status allocate_buffers(tl_worker *worker, tl_error *error)
{
    const tl_pipeline *pipeline = worker->pipeline;
    const tl_tiling *tiling = &pipeline->job->tiling;
    const tl_memory_table *memory = tl_memory_of(worker->context, worker->device);
    int64_t tiles = 0, chunks = 0;
    for (int64_t i = worker->number; i < pipeline->queued; i += pipeline->workers, tiles++)
        chunks += pipeline->queue[i].tile.chunks;
    for (int64_t i = 0; i < tl_min(chunks, tiling->chunk_buffers); i++) {
        tl_buffer *room = &worker->chunks[i].room;
        TL_TRY(memory->allocate(worker->context, pipeline->chunk_bytes, &room->memory, error));
        room->bytes = pipeline->chunk_bytes;
    }
    for (int64_t i = 0; i < tl_min(tiles, tiling->tile_buffers) && !is_in_place(pipeline); i++)
        TL_TRY(memory->allocate(worker->context, pipeline->tile_bytes, &worker->tiles[i], error));
    return TL_OK;
}

tl_status tl_take_chunk(tl_source *in, tl_array *chunk)
{
    tl_worker *worker = in->worker;
    *chunk = in->whole;
    if (!worker) return TL_OK;
    tl_release_chunk(in);
    TL_TRY(tl_group_await(&worker->pipeline->group, &worker->chunks_read, worker->chunks_taken + 1));
    *chunk = worker->chunks[worker->chunks_taken++ % worker->pipeline->job->tiling.chunk_buffers].frames;
    return TL_OK;
}

void tl_release_chunk(tl_source *in)
{
    tl_worker *worker = in->worker;
    if (!worker || worker->chunks_used == worker->chunks_taken) return;
    tl_group_advance(&worker->pipeline->group, &worker->chunks_used, 1);
    tl_group_advance(&worker->pipeline->group, &worker->steps, 1);
}

static bool note_progress(void *user, double done)
{
    tl_worker *worker = user;
    worker->rows_done = (double)worker->rows_computed + done * (double)worker->rows_in_hand;
    return !worker->pipeline->stopping;
}

static tl_status compute_tile(tl_worker *worker, tl_queued_tile *queued, tl_error *error)
{
    const tl_execution *job = worker->pipeline->job;
    tl_thread_group *group = &worker->pipeline->group;
    TL_TRY(tl_group_await(group, &worker->tiles_begun, worker->tiles_computed + 1));
    if (!is_in_place(worker->pipeline))
        TL_TRY(tl_group_await(group, &worker->tiles_written,
                              worker->tiles_computed - job->tiling.tile_buffers + 1));
    tl_source in = {worker->context, &queued->report, {note_progress, worker, 0, 1}, .worker = worker};
    const tl_array to = tl_tile_frames(worker, worker->tiles_computed, queued->tile.out);
    worker->rows_in_hand = to.shape[0] * to.shape[1];
    TL_TRY(job->stage->run(job->stage->self, &queued->tile, &in, &to, error));
    tl_release_chunk(&in);
    note_progress(worker, 1);
    worker->rows_computed += worker->rows_in_hand;
    tl_group_advance(group, &worker->tiles_computed, 1);
    tl_group_advance(group, &worker->steps, 1);
    return TL_OK;
}

static tl_status compute_tiles(void *argument, tl_error *error)
{
    tl_worker *worker = argument;
    const tl_pipeline *pipeline = worker->pipeline;
    tl_context_enter(worker->context);
    tl_status status = TL_OK;
    for (int64_t i = worker->number; status == TL_OK && i < pipeline->queued; i += pipeline->workers)
        status = compute_tile(worker, &pipeline->queue[i], error);
    tl_context_leave(worker->context);
    return status;
}

static void start_worker(tl_worker *worker)
{
    tl_thread_group *group = &worker->pipeline->group;
    tl_error error = {""};
    tl_context_enter(worker->context);
    tl_status status = allocate_buffers(worker, &error);
    tl_context_leave(worker->context);
    tl_group_note(group, status, &error);
    worker->members[0] = (tl_group_member){group, tl_read_chunks, .argument = worker};
    worker->members[1] = (tl_group_member){group, compute_tiles, .argument = worker};
    worker->members[2] = (tl_group_member){group, tl_write_tiles, .argument = worker};
    for (int i = 0; status == TL_OK && i < (is_in_place(worker->pipeline) ? 2 : 3); i++)
        tl_group_start(&worker->members[i]);
}

static void end_worker(tl_worker *worker)
{
    for (size_t i = 0; i < TL_COUNT_OF(worker->members); i++) tl_group_join(&worker->members[i]);
    tl_context_enter(worker->context);
    for (int i = 0; i < TL_MOST_BUFFERS; i++) {
        tl_buffer_free(worker->context, worker->device, &worker->chunks[i].room);
        tl_memory_of(worker->context, worker->device)->release(worker->context, worker->tiles[i]);
    }
    tl_context_leave(worker->context);
}

static void watch(tl_pipeline *self, const tl_worker *workers)
{
    const double computing_share = is_in_place(self) ? 1 : 0.9;
    tl_progress_span progress = self->job->progress;
    for (bool working = true; working;) {
        working = tl_group_is_working(&self->group);
        pthread_mutex_lock(&self->group.lock);
        double done = (1 - computing_share) * (double)self->rows_written;
        self->stopping = self->group.status != TL_OK;
        pthread_mutex_unlock(&self->group.lock);
        for (int64_t i = 0; i < self->workers; i++) done += computing_share * workers[i].rows_done;
        if (self->stopping || tl_report_span(&progress, working ? fmin(done / (double)self->rows, 1) : 1))
            continue;
        tl_group_note(&self->group, TL_CANCELLED, &(tl_error){"the work was stopped"});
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
        total->correct_seconds += part->correct_seconds / (double)self->workers;
        total->filter_seconds += part->filter_seconds / (double)self->workers;
        total->backproject_seconds += part->backproject_seconds / (double)self->workers;
        total->transfer_seconds += part->transfer_seconds / (double)self->workers;
    }
}

static tl_status run_workers(tl_pipeline *self, tl_error *error)
{
    tl_worker *workers = tl_allocate(self->workers, sizeof *workers, error);
    if (!workers) return TL_ERROR_MEMORY;
    tl_context *context = self->job->setting->context;
    for (int64_t i = 0; i < self->workers; i++, context = context->next) {
        const int32_t device = self->job->stage->on_host ? TL_HOST : context->device;
        workers[i] = (tl_worker){self, context, device, .number = i};
        start_worker(&workers[i]);
    }
    watch(self, workers);
    for (int64_t i = 0; i < self->workers; i++) end_worker(&workers[i]);
    free(workers);
    return self->group.status == TL_OK ? TL_OK
                                       : TL_FAIL(error, self->group.status, "%s", self->group.error.message);
}

tl_status tl_execute(const tl_execution *job, tl_report *report, tl_error *error)
{
    tl_pipeline self = {.job = job, .reading = PTHREAD_MUTEX_INITIALIZER};
    tl_group_init(&self.group);
    tl_tile *listed = NULL;
    tl_status status =
        job->tiles ? TL_OK
                   : tl_list_tiles(job->stage, job->setting->context->pool, &job->tiling, &listed, error);
    if (status == TL_OK)
        status = job->tiles ? queue_tiles(&self, job->tiles, job->count, error)
                            : queue_tiles(&self, listed, tl_count_tiles(job->stage, &job->tiling), error);
    free(listed);
    if (status == TL_OK) status = run_workers(&self, error);
    if (status == TL_OK) sum_reports(&self, report);
    free(self.queue);
    tl_group_free(&self.group);
    pthread_mutex_destroy(&self.reading);
    return status;
}

tl_status tl_execute_whole(const tl_stage *stage, const tl_tile *tile, tl_source in, const tl_array *to,
                           tl_error *error)
{
    const tl_region chunk = tl_chunk_of(stage, tile, 0);
    in.whole = tl_array_region(&in.whole, chunk.start, chunk.shape);
    return stage->run(stage->self, tile, &in, to, error);
}
