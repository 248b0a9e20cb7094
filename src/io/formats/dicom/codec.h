/* The decoders of one compressed frame. None of them prints. */
#pragma once

#include "io/formats/dicom/file.h"

/* Fills rows * columns samples of the allocated width. Returns false if the data are damaged, or hold another
 * image than `pixels` describes. */
typedef bool tl_dicom_codec(const tl_dicom_pixels *pixels, const uint8_t *data, size_t bytes, void *into);

tl_dicom_codec tl_decode_runs, tl_decode_jpeg_ls, tl_decode_jpeg_2000;

/* Each takes only streams of at most its precision, and lossy ones of just that. */
tl_dicom_codec tl_decode_jpeg_8, tl_decode_jpeg_12, tl_decode_jpeg_16;

static inline void tl_put_dicom_sample(const tl_dicom_pixels *pixels, void *into, int64_t index,
                                       int64_t value)
{
    if (pixels->bits_allocated == 8) ((uint8_t *)into)[index] = (uint8_t)value;
    if (pixels->bits_allocated == 16) ((uint16_t *)into)[index] = (uint16_t)value;
    if (pixels->bits_allocated == 32) ((uint32_t *)into)[index] = (uint32_t)value;
}

/* The number in the lowest `count` bits. Those above them may hold anything, such as an overlay. */
static inline int64_t tl_low_bits(int64_t bits, int32_t count, bool is_signed)
{
    const int64_t span = (int64_t)1 << count, sign = is_signed ? span / 2 : 0;
    return ((bits & (span - 1)) ^ sign) - sign;
}
