/* Grey images that were saved as colour. */
#pragma once

#include "core/status.h"

static inline tl_status tl_refuse_colour(tl_error *error)
{
    return TL_FAIL(error, TL_ERROR_INPUT, "the image is in colour, and only greyscale can be read");
}

/* Keeps one of the `channels` samples of each pixel, and fails unless its `colours` are equal. Any further
 * channel is an alpha. A sample has `size` bytes, and `greys` may be `pixels`. */
tl_status tl_keep_greys(const void *pixels, int64_t count, int channels, int colours, size_t size,
                        void *greys, tl_error *error);

typedef struct tl_palette {
    int count;
    uint8_t colours[256][3];
} tl_palette;

/* Replaces indices by their greys, and fails if one of them has a colour or no entry. */
tl_status tl_look_up_greys(const tl_palette *palette, uint8_t *samples, int64_t count, tl_error *error);
