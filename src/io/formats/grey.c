#include "io/formats/grey.h"

/* Where `size` is a constant, the comparisons and copies become single instructions. */
static inline bool keep(const char *pixel, int64_t count, int channels, int colours, size_t size, char *grey)
{
    for (; count > 0; count--, pixel += (size_t)channels * size, grey += size) {
        for (int colour = 1; colour < colours; colour++)
            if (memcmp(pixel, pixel + (size_t)colour * size, size) != 0) return false;
        memmove(grey, pixel, size);
    }
    return true;
}

tl_status tl_keep_greys(const void *pixels, int64_t count, int channels, int colours, size_t size,
                        void *greys, tl_error *error)
{
    const bool is_grey = size == 1   ? keep(pixels, count, channels, colours, 1, greys)
                         : size == 2 ? keep(pixels, count, channels, colours, 2, greys)
                                     : keep(pixels, count, channels, colours, size, greys);
    return is_grey ? TL_OK : tl_refuse_colour(error);
}

tl_status tl_look_up_greys(const tl_palette *palette, uint8_t *samples, int64_t count, tl_error *error)
{
    for (int64_t i = 0; i < count; i++) {
        if (samples[i] >= palette->count)
            return TL_FAIL(error, TL_ERROR_INPUT, "the file is damaged: a pixel is not in its palette");
        const uint8_t *colour = palette->colours[samples[i]];
        if (colour[0] != colour[1] || colour[0] != colour[2]) return tl_refuse_colour(error);
        samples[i] = colour[0];
    }
    return TL_OK;
}
