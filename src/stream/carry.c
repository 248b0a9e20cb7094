/* The two ends of a line: parcels on their way to its device, and slabs on their way out. */
#include "stream/line.h"

#include "backend/pinned.h"
#include "core/clock.h"
#include "io/tasks.h"

/* Takes an array through a GPU's link in pieces. One carrier's piece travels while the other works on its
 * own. */
typedef struct carriers {
    tl_device_line *line;
    tl_status (*carry)(struct carriers *self, int64_t first, const tl_array *piece, const tl_pinned *link,
                       tl_error *error);
    tl_pool *pool;
    tl_pinned links[TL_CARRIERS]; /* unopened on a CPU */

    const tl_queued_slab *slab;
    tl_scan_window window; /* of a parcel */
    tl_array frames;       /* contiguous, on the device */
    int64_t piece_frames, piece_bytes;
    _Atomic int64_t frames_freed; /* of a slab */
} carriers;

static int64_t bytes_of(const tl_array *array)
{
    return tl_element_count(array->shape) * (int64_t)tl_type_size(array->type);
}

/* Pinning a byte takes as long as moving it several times, so a small job takes small pieces. */
static int64_t worth_pinning(const tl_device_line *line, int64_t bytes_in_all)
{
    enum { FEWEST_USES = 6, ALWAYS_BYTES = 8 << 20 };
    if (line->context->device == TL_HOST) return bytes_in_all;
    return tl_max(bytes_in_all / line->pipeline->lines / TL_CARRIERS / FEWEST_USES, ALWAYS_BYTES);
}

static tl_status open_link(void *argument, int64_t index, int worker, tl_error *error)
{
    (void)worker;
    carriers *self = argument;
    return tl_pinned_open(&self->links[index], self->line->context, self->piece_bytes, error);
}

static tl_status open_carriers(carriers *self, int64_t piece_bytes, tl_error *error)
{
    int32_t device = self->line->context->device;
    self->piece_bytes = piece_bytes;
    if (device == TL_HOST) return TL_OK;
    TL_TRY(tl_pool_create(TL_CARRIERS, &self->pool, error));
    return tl_run_tasks(self->pool, TL_CARRIERS, open_link, self, error);
}

static void close_carriers(carriers *self)
{
    tl_pool_free(self->pool);
    for (int i = 0; i < TL_CARRIERS; i++) tl_pinned_close(&self->links[i]);
}

static tl_status crew_status(tl_device_line *line)
{
    return tl_crew_await(&line->pipeline->crew, &line->number, 0);
}

static void carry_piece(void *argument, int64_t index, int worker)
{
    carriers *self = argument;
    if (crew_status(self->line) != TL_OK) return;
    int64_t first = index * self->piece_frames;
    tl_array piece =
        tl_array_slice(&self->frames, 0, first, tl_min(self->piece_frames, self->frames.shape[0] - first));
    tl_error error = {""};
    tl_crew_note(&self->line->pipeline->crew, self->carry(self, first, &piece, &self->links[worker], &error),
                 &error);
}

static tl_status carry_frames(carriers *self)
{
    tl_pool_run(self->pool, tl_ceil_div(self->frames.shape[0], self->piece_frames), carry_piece, self);
    return crew_status(self->line);
}

static tl_array on_host(const tl_array *piece, const tl_pinned *link)
{
    return tl_contiguous_array(link->buffer ? link->buffer : piece->data, piece->type, TL_HOST, piece->shape);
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

static tl_status carry_in(carriers *self, int64_t first, const tl_array *piece, const tl_pinned *link,
                          tl_error *error)
{
    tl_pipeline *pipeline = self->line->pipeline;
    const tl_flow *flow = pipeline->flow;
    tl_array into = on_host(piece, link);
    double started = begin_reading(pipeline);
    tl_status status = flow->read(
        flow->user, (int64_t[]){self->window.first_view + first, self->window.first_row, 0}, &into, error);
    end_reading(pipeline, started);
    return status == TL_OK && link->buffer
               ? tl_pinned_move(link, piece->data, into.data, bytes_of(piece), error)
               : status;
}

static tl_status begin_slab(tl_device_line *line, int64_t slab, tl_error *error)
{
    tl_pipeline *pipeline = line->pipeline;
    const tl_flow *flow = pipeline->flow;
    TL_TRY(tl_crew_await(&pipeline->crew, &line->slabs_computed, line->slabs_begun - 1));
    double started = begin_reading(pipeline);
    tl_status status = flow->begin_slab ? flow->begin_slab(flow->user, slab, error) : TL_OK;
    end_reading(pipeline, started);
    if (status == TL_OK) tl_crew_advance(&pipeline->crew, &line->slabs_begun, 1);
    return status;
}

static tl_status feed_parcel(carriers *self, tl_scan_window window)
{
    tl_device_line *line = self->line;
    const tl_flow *flow = line->pipeline->flow;
    tl_crew *crew = &line->pipeline->crew;
    TL_TRY(tl_crew_await(crew, &line->parcels_used, line->parcels_read - flow->buffering.parcels + 1));
    tl_parcel_buffer *buffer = &line->parcels[line->parcels_read % flow->buffering.parcels];
    if (memcmp(&buffer->window, &window, sizeof window) != 0) {
        self->window = buffer->window = window;
        self->frames = buffer->frames =
            tl_contiguous_array(buffer->frames.data, flow->type, line->context->device,
                                (int64_t[]){window.views, window.rows, flow->columns});
        self->piece_frames = self->piece_bytes / (bytes_of(&self->frames) / window.views);
        TL_TRY(carry_frames(self));
    }
    tl_crew_advance(crew, &line->parcels_read, 1);
    return TL_OK;
}

static tl_status feed_slab(carriers *self, const tl_queued_slab *queued, tl_error *error)
{
    const tl_flow *flow = self->line->pipeline->flow;
    TL_TRY(begin_slab(self->line, queued->index, error));
    for (int64_t index = 0; index < queued->slab.parcels; index++) {
        tl_scan_window window = flow->parcel(flow->user, queued->index, index);
        if (window.rows > 0) TL_TRY(feed_parcel(self, window));
    }
    return TL_OK;
}

tl_status tl_feed_line(void *argument, tl_error *error)
{
    carriers self = {.line = argument, .carry = carry_in};
    tl_pipeline *pipeline = self.line->pipeline;
    int64_t bytes =
        tl_min(pipeline->flow->buffering.inflow_bytes, worth_pinning(self.line, pipeline->input_bytes));
    tl_status status =
        open_carriers(&self, tl_clamp(bytes, pipeline->frame_bytes, pipeline->parcel_bytes), error);
    for (int64_t i = self.line->number; status == TL_OK && i < pipeline->queued; i += pipeline->lines)
        status = feed_slab(&self, &pipeline->queue[i], error);
    tl_crew_note(&pipeline->crew, status, error);
    /* Unpinning stalls the GPU, so it waits for the end. */
    tl_crew_await(&pipeline->crew, &self.line->parcels_used, self.line->parcels_read);
    close_carriers(&self);
    return status;
}

/* A slab's buffer is free once its frames have left it, while the sink may still be at work. */
static void free_frames(carriers *self, int64_t count)
{
    if (atomic_fetch_add(&self->frames_freed, count) + count == self->frames.shape[0])
        tl_crew_advance(&self->line->pipeline->crew, &self->line->slabs_delivered, 1);
}

static tl_status carry_out(carriers *self, int64_t first, const tl_array *piece, const tl_pinned *link,
                           tl_error *error)
{
    tl_pipeline *pipeline = self->line->pipeline;
    const tl_slab_sink *sink = pipeline->sink;
    const tl_queued_slab *queued = self->slab;
    tl_array frames = on_host(piece, link);
    if (link->buffer) {
        TL_TRY(tl_pinned_move(link, frames.data, piece->data, bytes_of(piece), error));
        free_frames(self, piece->shape[0]);
    }
    TL_TRY(tl_crew_await(&pipeline->crew, &pipeline->frames_delivered, queued->frames_before + first));
    double started = tl_now();
    TL_TRY(sink->take(sink->user, (int64_t[]){queued->slab.first + first, queued->slab.first_row, 0}, &frames,
                      error));
    if (!link->buffer) free_frames(self, piece->shape[0]);
    if (sink->end_slab && first + piece->shape[0] == self->frames.shape[0])
        TL_TRY(sink->end_slab(sink->user, &queued->slab, &queued->report, error));
    pipeline->write_seconds += tl_now() - started;
    tl_crew_advance(&pipeline->crew, &pipeline->frames_delivered, piece->shape[0]);
    return TL_OK;
}

static tl_status drain_slab(carriers *self)
{
    tl_device_line *line = self->line;
    tl_crew *crew = &line->pipeline->crew;
    TL_TRY(tl_crew_await(crew, &line->slabs_computed, line->slabs_delivered + 1));
    self->frames_freed = 0;
    self->frames = tl_slab_frames(line, line->slabs_delivered, &self->slab->slab);
    return carry_frames(self);
}

tl_status tl_drain_line(void *argument, tl_error *error)
{
    carriers self = {.line = argument, .carry = carry_out};
    tl_pipeline *pipeline = self.line->pipeline;
    /* Pinning holds up other calls to the driver, so the first kernels go ahead of it. */
    TL_TRY(tl_crew_await(&pipeline->crew, &self.line->steps, 1));
    const int64_t frame = pipeline->slab_rows * pipeline->flow->output_columns * (int64_t)sizeof(float);
    self.piece_frames = tl_clamp(worth_pinning(self.line, pipeline->frames * frame) / frame, 1,
                                 tl_min(pipeline->flow->buffering.outflow_frames, pipeline->slab_frames));
    tl_status status = open_carriers(&self, self.piece_frames * frame, error);
    for (int64_t i = self.line->number; status == TL_OK && i < pipeline->queued; i += pipeline->lines) {
        self.slab = &pipeline->queue[i];
        status = drain_slab(&self);
    }
    close_carriers(&self);
    return status;
}
