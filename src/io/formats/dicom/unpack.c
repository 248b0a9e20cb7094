#include "io/formats/dicom/unpack.h"

#include "io/formats/dicom/codec.h"

#define RUN_LENGTH_SYNTAX "1.2.840.10008.1.2.5"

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
static bool unpack_runs(const tl_dicom_pixels *pixels, const uint8_t *data, size_t bytes, uint8_t *into)
{
    enum { HEADER_BYTES = 64 };
    const size_t width = (size_t)pixels->bits_allocated / 8;
    if (bytes < HEADER_BYTES || tl_little_word(data) != width) return false;
    for (size_t segment = 0; segment < width; segment++) {
        const size_t start = tl_little_word(data + 4 * (segment + 1));
        const size_t end = segment + 1 < width ? tl_little_word(data + 4 * (segment + 2)) : bytes;
        if (start > end || end > bytes ||
            !unpack_segment(data + start, data + end,
                            into + (TL_LITTLE_ENDIAN ? width - 1 - segment : segment),
                            (int64_t)pixels->rows * pixels->columns, (int64_t)width))
            return false;
    }
    return true;
}

#ifdef TL_HAVE_GDCM

/* What a stream says of its own image. It is zeros if that cannot be found. */
typedef struct picture {
    int64_t rows, columns, components, precision;
} picture;

static int64_t big_number(const uint8_t *at, int bytes)
{
    int64_t value = 0;
    while (bytes-- > 0) value = value << 8 | *at++;
    return value;
}

/* JPEG and JPEG-LS are segments that each state their length, and one of the first starts the frame. */
static picture jpeg_picture(const uint8_t *data, size_t bytes)
{
    enum { FRAME_BYTES = 10, JPEG_LS_FRAME = 0xF7, LAST_JPEG_FRAME = 0xC3, FIRST_JPEG_FRAME = 0xC0 };
    for (size_t at = 2; at + FRAME_BYTES <= bytes && data[at] == 0xFF;) {
        const uint8_t *segment = data + at, marker = segment[1];
        if (marker == JPEG_LS_FRAME || (marker >= FIRST_JPEG_FRAME && marker <= LAST_JPEG_FRAME))
            return (picture){big_number(segment + 5, 2), big_number(segment + 7, 2), segment[9], segment[4]};
        at += marker == 0xFF ? 1 : 2 + (size_t)big_number(segment + 2, 2);
    }
    return (picture){0};
}

/* JPEG 2000's size segment comes first, though the stream may lie inside a JP2 file's boxes. */
static picture jpeg_2000_picture(const uint8_t *data, size_t bytes)
{
    enum { SIZE_BYTES = 45 };
    const uint8_t *at = memmem(data, bytes, "\xFF\x4F\xFF\x51", 4);
    if (!at || data + bytes - at < SIZE_BYTES || at[43] != 1 || at[44] != 1) return (picture){0};
    return (picture){big_number(at + 12, 4) - big_number(at + 20, 4),
                     big_number(at + 8, 4) - big_number(at + 16, 4), big_number(at + 40, 2),
                     (at[42] & 0x7F) + 1};
}

static bool unpack_stream(const tl_dicom_pixels *pixels, const uint8_t *data, size_t bytes, void *into)
{
    const bool is_jpeg = bytes > 2 && data[0] == 0xFF && data[1] == 0xD8;
    const picture own = (is_jpeg ? jpeg_picture : jpeg_2000_picture)(data, bytes);
    if (own.rows != pixels->rows || own.columns != pixels->columns || own.components != 1 ||
        (own.precision <= 8    ? 8
         : own.precision <= 16 ? 16
                               : 32) != pixels->bits_allocated ||
        own.precision < 2 || own.precision > (is_jpeg ? 16 : 32))
        return false;
    const tl_dicom_frame frame = {pixels->syntax,         (const char *)data,    bytes,
                                  pixels->rows,           pixels->columns,       pixels->bits_allocated,
                                  (int32_t)own.precision, pixels->is_signed != 0};
    return tl_dicom_decode(&frame, into);
}

#endif

tl_status tl_check_dicom_syntax(const char *syntax, tl_error *error)
{
    if (strcmp(syntax, RUN_LENGTH_SYNTAX) == 0) return TL_OK;
#ifdef TL_HAVE_GDCM
    if (tl_dicom_can_decode(syntax)) return TL_OK;
    return TL_FAIL(error, TL_ERROR_INPUT, "the installed GDCM cannot decode its transfer syntax, %s", syntax);
#else
    return TL_FAIL(error, TL_ERROR_INPUT,
                   "its pixels are compressed (%s), and this build of tomolith was made without GDCM",
                   syntax);
#endif
}

bool tl_unpack_dicom(const tl_dicom_pixels *pixels, const uint8_t *data, size_t bytes, void *into)
{
#ifdef TL_HAVE_GDCM
    if (strcmp(pixels->syntax, RUN_LENGTH_SYNTAX) != 0) return unpack_stream(pixels, data, bytes, into);
#endif
    return unpack_runs(pixels, data, bytes, into);
}
