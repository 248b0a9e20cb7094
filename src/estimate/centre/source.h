/* A few rows of a few frames, from a file or from an array on any device. */
#pragma once

#include "backend/buffer.h"
#include <tomolith/files.h>

/* One of the two, or neither for flats or darks that a scan lacks. */
typedef struct tl_frame_source {
    tl_reader *reader;
    tl_array array;
} tl_frame_source;

typedef struct tl_row_span {
    int64_t first, count;
} tl_row_span;

int64_t tl_source_frames(const tl_frame_source *source);

static inline bool tl_source_is_at_hand(const tl_frame_source *source)
{
    return !source->reader && source->array.device == TL_HOST;
}

/* Fills `into`, contiguous floats on the host, with these spans of each of these frames, one below another.
 */
tl_status tl_fetch_rows(tl_context *context, const tl_frame_source *source, const int64_t *frames,
                        const tl_row_span *spans, int64_t span_count, const tl_array *into, tl_error *error);

/* Adds the mean of those spans over a few of the frames to `mean`. `scratch` is as `into`, for one frame. */
tl_status tl_average_rows(tl_context *context, const tl_frame_source *source, const tl_row_span *spans,
                          int64_t span_count, const tl_array *scratch, float *mean, tl_error *error);
