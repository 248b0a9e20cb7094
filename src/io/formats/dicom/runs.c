/* DICOM's own run-length encoding. */
#include "io/formats/dicom/codec.h"

/* One byte of every sample, as runs of literal or repeated bytes. */
static bool unpack_segment(const uint8_t *at, const uint8_t *end, uint8_t *into, int64_t count,
                           int64_t stride)
{
    enum { NO_RUN = 128 };
    for (int64_t done = 0; done < count;) {
        if (end - at < 2) return false;
        const int code = *at++;
        if (code == NO_RUN) continue;
        const bool literal = code < NO_RUN;
        const int64_t length = literal ? code + 1 : 257 - code;
        if ((literal && length > end - at) || length > count - done + 1)
            return false; /* one may be padding */
        for (int64_t i = 0; i < length && done < count; i++) into[done++ * stride] = at[literal ? i : 0];
        at += literal ? length : 1;
    }
    return end - at <= 2;
}

/* A count and 15 offsets lead to a segment for each byte of a sample, from the highest down. */
bool tl_decode_runs(const tl_dicom_pixels *pixels, const uint8_t *data, size_t bytes, void *into)
{
    enum { HEADER_BYTES = 64 };
    const size_t width = (size_t)pixels->bits_allocated / 8;
    if (bytes < HEADER_BYTES || tl_little_word(data) != width) return false;
    for (size_t segment = 0; segment < width; segment++) {
        const size_t start = tl_little_word(data + 4 * (segment + 1));
        const size_t end = segment + 1 < width ? tl_little_word(data + 4 * (segment + 2)) : bytes;
        if (start > end || end > bytes ||
            !unpack_segment(data + start, data + end,
                            (uint8_t *)into + (TL_LITTLE_ENDIAN ? width - 1 - segment : segment),
                            (int64_t)pixels->rows * pixels->columns, (int64_t)width))
            return false;
    }
    return true;
}
