/* The two ends of a worker: chunks on their way to its device, and tiles on their way out. */
#include "stream/worker.h"

#include "backend/pinned.h"
#include "core/clock.h"
#include "io/tasks.h"

/* Takes an array to or from a GPU in pieces. One thread's piece travels while the other's is read or
 * written. */
typedef struct transfer {
    tl_worker *worker;
    tl_status (*move)(struct transfer *self, int64_t first, const tl_array *piece, const tl_pinned *pinned,
                      tl_error *error);
    tl_pool *pool;
    tl_pinned pinned[TL_PINNED_BUFFERS]; /* unopened on a CPU */
    int64_t piece_frames, piece_bytes;

    const tl_queued_tile *queued;
    tl_region region;
    tl_array frames;              /* that region, contiguous on the device */
    _Atomic int64_t frames_freed; /* of a tile */
} transfer;

static int64_t bytes_of(const tl_array *array) { return tl_byte_count(array->shape, array->type); }

/* Pinning a byte takes as long as moving it several times, so a small job takes small pieces. */
static int64_t worth_pinning(const tl_worker *worker, int64_t bytes_in_all)
{
    enum { FEWEST_USES = 6, ALWAYS_BYTES = 8 << 20 };
    if (worker->device == TL_HOST) return bytes_in_all;
    return tl_max(bytes_in_all / worker->pipeline->workers / TL_PINNED_BUFFERS / FEWEST_USES, ALWAYS_BYTES);
}

static tl_status pin(void *argument, int64_t index, int thread, tl_error *error)
{
    (void)thread;
    transfer *self = argument;
    return tl_pinned_open(&self->pinned[index], self->worker->context, self->piece_bytes, error);
}

static tl_status open_transfer(transfer *self, int64_t piece_bytes, tl_error *error)
{
    self->piece_bytes = piece_bytes;
    if (self->worker->device == TL_HOST) return TL_OK;
    TL_TRY(tl_pool_create(TL_PINNED_BUFFERS, &self->pool, error));
    return tl_run_tasks(self->pool, TL_PINNED_BUFFERS, pin, self, error);
}

static void close_transfer(transfer *self)
{
    tl_pool_free(self->pool);
    for (int i = 0; i < TL_PINNED_BUFFERS; i++) tl_pinned_close(&self->pinned[i]);
}

static tl_status group_status(tl_worker *worker)
{
    return tl_group_await(&worker->pipeline->group, &worker->number, 0);
}

static void move_piece(void *argument, int64_t index, int thread)
{
    transfer *self = argument;
    if (group_status(self->worker) != TL_OK) return;
    int64_t first = index * self->piece_frames;
    tl_array piece =
        tl_array_slice(&self->frames, 0, first, tl_min(self->piece_frames, self->frames.shape[0] - first));
    tl_error error = {""};
    tl_group_note(&self->worker->pipeline->group,
                  self->move(self, first, &piece, &self->pinned[thread], &error), &error);
}

static tl_status move_frames(transfer *self, tl_region region, tl_array frames)
{
    self->region = region;
    self->frames = frames;
    self->piece_frames = tl_max(self->piece_bytes / (bytes_of(&frames) / frames.shape[0]), 1);
    tl_pool_run(self->pool, tl_ceil_div(frames.shape[0], self->piece_frames), move_piece, self);
    return group_status(self->worker);
}

static tl_array on_host(const tl_array *piece, const tl_pinned *pinned)
{
    return tl_contiguous_array(pinned->buffer ? pinned->buffer : piece->data, piece->type, TL_HOST,
                               piece->shape);
}

static double begin_reading(tl_pipeline *pipeline)
{
    pthread_mutex_lock(&pipeline->reading);
    return tl_now();
}

static void end_reading(tl_pipeline *pipeline, double started)
{
    pipeline->read_seconds += tl_now() - started;
    pthread_mutex_unlock(&pipeline->reading);
}

static tl_status move_in(transfer *self, int64_t first, const tl_array *piece, const tl_pinned *pinned,
                         tl_error *error)
{
    tl_pipeline *pipeline = self->worker->pipeline;
    const tl_feed *feed = &pipeline->job->feed;
    const int64_t *start = self->region.start;
    tl_array into = on_host(piece, pinned);
    double started = begin_reading(pipeline);
    tl_status status =
        feed->read(feed->user, (int64_t[]){start[0] + first, start[1], start[2]}, &into, error);
    end_reading(pipeline, started);
    return status == TL_OK && pinned->buffer
               ? tl_pinned_move(pinned, piece->data, into.data, bytes_of(piece), error)
               : status;
}

static tl_status read_chunk(transfer *self, tl_region region, tl_error *error)
{
    tl_worker *worker = self->worker;
    const tl_execution *job = worker->pipeline->job;
    tl_thread_group *group = &worker->pipeline->group;
    TL_TRY(tl_group_await(group, &worker->chunks_used, worker->chunks_read - job->tiling.chunk_buffers + 1));
    tl_chunk_buffer *buffer = &worker->chunks[worker->chunks_read % job->tiling.chunk_buffers];
    if (!tl_same_region(buffer->region, region)) {
        buffer->region = region;
        buffer->frames = tl_contiguous_array(NULL, job->stage->input_type, worker->device, region.shape);
        /* It grows only for a stage that lists its chunks, and those are on the host. */
        TL_TRY(tl_buffer_hold(worker->context, worker->device, &buffer->room, &buffer->frames, error));
        TL_TRY(move_frames(self, region, buffer->frames));
    }
    tl_group_advance(group, &worker->chunks_read, 1);
    return TL_OK;
}

static tl_status read_for_tile(transfer *self, tl_tile *tile, tl_error *error)
{
    tl_worker *worker = self->worker;
    tl_pipeline *pipeline = worker->pipeline;
    const tl_stage *stage = pipeline->job->stage;
    TL_TRY(tl_group_await(&pipeline->group, &worker->tiles_computed, worker->tiles_begun - 1));
    double started = begin_reading(pipeline);
    tl_status status = stage->begin ? stage->begin(stage->self, tile, error) : TL_OK;
    end_reading(pipeline, started);
    TL_TRY(status);
    tl_group_advance(&pipeline->group, &worker->tiles_begun, 1);
    for (int64_t index = 0; index < tile->chunks; index++) {
        const tl_region chunk = tl_chunk_of(stage, tile, index);
        if (tl_element_count(chunk.shape) > 0) TL_TRY(read_chunk(self, chunk, error));
    }
    return TL_OK;
}

tl_status tl_read_chunks(void *argument, tl_error *error)
{
    transfer self = {.worker = argument, .move = move_in};
    tl_worker *worker = self.worker;
    tl_pipeline *pipeline = worker->pipeline;
    int64_t bytes = pipeline->job->tiling.read_bytes;
    if (worker->device != TL_HOST)
        bytes = tl_clamp(tl_min(bytes, worth_pinning(worker, pipeline->input_bytes)),
                         pipeline->chunk_frame_bytes, pipeline->chunk_bytes);
    tl_status status = open_transfer(&self, bytes, error);
    for (int64_t i = worker->number; status == TL_OK && i < pipeline->queued; i += pipeline->workers)
        status = read_for_tile(&self, &pipeline->queue[i].tile, error);
    tl_group_note(&pipeline->group, status, error);
    /* Unpinning stalls the GPU, so it waits for the end. */
    tl_group_await(&pipeline->group, &worker->chunks_used, worker->chunks_read);
    close_transfer(&self);
    return status;
}

/* A tile's buffer is free once its frames have left it, while the sink may still be at work. */
static void free_frames(transfer *self, int64_t count)
{
    if (atomic_fetch_add(&self->frames_freed, count) + count == self->frames.shape[0])
        tl_group_advance(&self->worker->pipeline->group, &self->worker->tiles_written, 1);
}

static tl_status move_out(transfer *self, int64_t first, const tl_array *piece, const tl_pinned *pinned,
                          tl_error *error)
{
    tl_pipeline *pipeline = self->worker->pipeline;
    const tl_sink *sink = pipeline->job->sink;
    const tl_region *out = &self->region;
    tl_array frames = on_host(piece, pinned);
    if (pinned->buffer) {
        TL_TRY(tl_pinned_move(pinned, frames.data, piece->data, bytes_of(piece), error));
        free_frames(self, piece->shape[0]);
    }
    TL_TRY(tl_group_await(&pipeline->group, &pipeline->rows_written,
                          self->queued->rows_before + first * out->shape[1]));
    double started = tl_now();
    TL_TRY(sink->take(sink->user, (int64_t[]){out->start[0] + first, out->start[1], 0}, &frames, error));
    if (!pinned->buffer) free_frames(self, piece->shape[0]);
    if (sink->end_tile && first + piece->shape[0] == out->shape[0])
        TL_TRY(sink->end_tile(sink->user, out, &self->queued->report, error));
    pipeline->write_seconds += tl_now() - started;
    tl_group_advance(&pipeline->group, &pipeline->rows_written, piece->shape[0] * out->shape[1]);
    return TL_OK;
}

static tl_status write_tile(transfer *self, const tl_queued_tile *queued)
{
    tl_worker *worker = self->worker;
    TL_TRY(tl_group_await(&worker->pipeline->group, &worker->tiles_computed, worker->tiles_written + 1));
    self->queued = queued;
    self->frames_freed = 0;
    return move_frames(self, queued->tile.out,
                       tl_tile_frames(worker, worker->tiles_written, queued->tile.out));
}

tl_status tl_write_tiles(void *argument, tl_error *error)
{
    transfer self = {.worker = argument, .move = move_out};
    tl_worker *worker = self.worker;
    tl_pipeline *pipeline = worker->pipeline;
    const tl_stage *stage = pipeline->job->stage;
    /* Pinning holds up other calls to the driver, so the first kernels go ahead of it. */
    TL_TRY(tl_group_await(&pipeline->group, &worker->steps, 1));
    const int64_t frame = pipeline->tile_frame_bytes,
                  all = pipeline->rows * stage->shape[2] * (int64_t)tl_type_size(stage->output_type);
    const int64_t frames =
        tl_clamp(worth_pinning(worker, all) / frame, 1, pipeline->job->tiling.write_frames);
    tl_status status = open_transfer(&self, frames * frame, error);
    for (int64_t i = worker->number; status == TL_OK && i < pipeline->queued; i += pipeline->workers)
        status = write_tile(&self, &pipeline->queue[i]);
    close_transfer(&self);
    return status;
}
