/* What turns an image into the samples that kernels read: smoothing, and then the spline's prefilter. */
#pragma once

#include "backend/buffer.h"
#include "backend/sampling.h"

typedef struct tl_filters {
    tl_context *context;
    tl_line_filter passes[6];
    int count;
    int64_t margin; /* samples added before and after each of the image's dimensions */
    float spline_taps[TL_SPLINE_RADIUS + 1];
    tl_buffer taps, result, scratch[2];
} tl_filters;

/* Lengthens the problem's size by the margins. The filters must not move. Free them even if this fails. */
tl_status tl_filters_init(tl_filters *filters, tl_context *context, tl_sampling *problem,
                          const double smoothing[3], tl_error *error);
void tl_filters_free(tl_filters *filters);

/* Replaces `field` with its filtered form, which lasts until the next call of this. */
tl_status tl_filters_apply(tl_filters *filters, tl_field *field, tl_error *error);

/* Where the transpose takes its input: `image` itself, if there are no passes. */
tl_status tl_filters_transpose_input(tl_filters *filters, const tl_field *image, tl_field *input,
                                     tl_error *error);
tl_status tl_filters_transpose(tl_filters *filters, const tl_field *input, const tl_field *image,
                               tl_error *error);
