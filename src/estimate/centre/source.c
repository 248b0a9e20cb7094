#include "estimate/centre/source.h"

int64_t tl_source_frames(const tl_frame_source *source)
{
    if (!source->reader) return source->array.shape[0];
    tl_file_info info = tl_file_info_defaults();
    tl_reader_describe(source->reader, &info);
    return info.shape[0];
}

static tl_status fetch_span(tl_context *context, const tl_frame_source *source, int64_t frame,
                            tl_row_span span, const tl_array *into, tl_error *error)
{
    if (source->reader) return tl_reader_read(source->reader, (int64_t[]){frame, span.first, 0}, into, error);
    tl_array whole = tl_array_slice(&source->array, 0, frame, 1);
    tl_array rows = tl_array_slice(&whole, 1, span.first, span.count);
    if (rows.device != TL_HOST)
        return context->backend->filter->sum_frames(context, &rows, 1, into->data, false, error);
    tl_array_copy(NULL, into, &rows);
    return TL_OK;
}

static tl_status fetch_spans(tl_context *context, const tl_frame_source *source, const int64_t *frames,
                             const tl_row_span *spans, int64_t span_count, const tl_array *into,
                             tl_error *error)
{
    for (int64_t i = 0; i < into->shape[0]; i++) {
        tl_array frame = tl_array_slice(into, 0, i, 1);
        for (int64_t span = 0, row = 0; span < span_count; row += spans[span++].count) {
            tl_array rows = tl_array_slice(&frame, 1, row, spans[span].count);
            TL_TRY(fetch_span(context, source, frames[i], spans[span], &rows, error));
        }
    }
    return TL_OK;
}

tl_status tl_fetch_rows(tl_context *context, const tl_frame_source *source, const int64_t *frames,
                        const tl_row_span *spans, int64_t span_count, const tl_array *into, tl_error *error)
{
    if (source->reader || source->array.device == TL_HOST)
        return fetch_spans(context, source, frames, spans, span_count, into, error);
    const tl_memory_table *memory = context->backend->memory;
    tl_buffer buffer = {0};
    tl_array packed = *into;
    tl_status status = tl_buffer_hold(context, context->device, &buffer, &packed, error);
    if (status == TL_OK) status = fetch_spans(context, source, frames, spans, span_count, &packed, error);
    if (status == TL_OK) status = memory->wait(context, error);
    if (status == TL_OK) status = memory->copy(context, into, &packed, error);
    memory->release(context, buffer.memory);
    return status;
}

tl_status tl_average_rows(tl_context *context, const tl_frame_source *source, const tl_row_span *spans,
                          int64_t span_count, const tl_array *scratch, float *mean, tl_error *error)
{
    enum { MOST_FRAMES = 16 };
    const int64_t frames = tl_source_frames(source), count = tl_min(frames, MOST_FRAMES),
                  pixels = tl_element_count(scratch->shape);
    const float *values = scratch->data;
    for (int64_t i = 0; i < count; i++) {
        TL_TRY(tl_fetch_rows(context, source, &(int64_t){i * frames / count}, spans, span_count, scratch,
                             error));
        for (int64_t pixel = 0; pixel < pixels; pixel++) mean[pixel] += values[pixel] / (float)count;
    }
    return TL_OK;
}
