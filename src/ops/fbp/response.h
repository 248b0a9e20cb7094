/* The frequency responses of the ramp filters. */
#pragma once

#include "core/status.h"
#include <tomolith/reconstruct.h>

/* Allocates the gains at frequencies 0 to `length` / 2, in cycles per pixel. `length` is a power of two. */
tl_status tl_filter_response(tl_filter filter, double cutoff, int64_t length, double **response,
                             tl_error *error);

/* The circle on which a filtered row of `width` columns is convolved. */
static inline int64_t tl_filter_length(int64_t width)
{
    int64_t length = 64;
    while (length < 2 * width) length *= 2;
    return length;
}

/* The pixels over which a row's ends fade out. */
static inline int64_t tl_filter_taper(tl_padding padding, int64_t columns)
{
    return padding == TL_PADDING_ZERO ? 0 : columns / 2;
}

/* The pixels that each end's slope is averaged over. More would take an edge inside the field for it. */
static inline int64_t tl_filter_slope_columns(tl_padding padding, int64_t columns)
{
    return padding == TL_PADDING_EDGE ? (columns + 32) / 64 : 0;
}

tl_status tl_check_padding(tl_padding padding, tl_error *error);
