/* The rows of a slanted or shifting detector, as a square and steady one would have seen them. */
#pragma once

#include "estimate/centre/bands.h"

typedef struct tl_steady_rows {
    const tl_centre_input *input;
    tl_scan_options real; /* with the trial axis */
    float *flat, *dark;   /* whole frames */
    tl_array frame;
} tl_steady_rows;

static inline bool tl_needs_steadying(const tl_scan *scan)
{
    return scan->shifts || scan->options.slant_degrees != 0;
}

/* Free the result even if this fails. */
tl_status tl_steady_rows_init(tl_steady_rows *rows, const tl_centre_input *input, tl_axis axis,
                              tl_error *error);
void tl_steady_rows_free(tl_steady_rows *rows);

/* As tl_fetch_rows of the projections. A flat stays with its pixels, so intensities come over theirs. */
tl_status tl_fetch_steady_rows(tl_steady_rows *rows, const int64_t *views, const tl_row_span *spans,
                               int64_t span_count, const tl_array *into, tl_error *error);
