#include "io/formats/dicom/codec.h"

#include <charls/charls.h>

static bool is_as_described(const charls_frame_info *frame, const tl_dicom_pixels *pixels)
{
    return frame->height == (uint32_t)pixels->rows && frame->width == (uint32_t)pixels->columns &&
           frame->component_count == 1 && (frame->bits_per_sample <= 8 ? 8 : 16) == pixels->bits_allocated;
}

bool tl_decode_jpeg_ls(const tl_dicom_pixels *pixels, const uint8_t *data, size_t bytes, void *into)
{
    const int64_t count = (int64_t)pixels->rows * pixels->columns;
    const tl_type type = pixels->bits_allocated == 8 ? TL_UINT8 : TL_UINT16;
    charls_frame_info frame = {0};
    charls_jpegls_decoder *decoder = charls_jpegls_decoder_create();
    const bool decoded =
        decoder && !charls_jpegls_decoder_set_source_buffer(decoder, data, bytes) &&
        !charls_jpegls_decoder_read_header(decoder) &&
        !charls_jpegls_decoder_get_frame_info(decoder, &frame) && is_as_described(&frame, pixels) &&
        !charls_jpegls_decoder_decode_to_buffer(decoder, into, (size_t)count * tl_type_size(type), 0);
    charls_jpegls_decoder_destroy(decoder);
    /* JPEG-LS knows no sign, so that is the stream's highest bit. */
    for (int64_t i = 0; decoded && pixels->is_signed && i < count; i++)
        tl_put_dicom_sample(pixels, into, i,
                            tl_low_bits((int64_t)tl_element(into, type, i), frame.bits_per_sample, true));
    return decoded;
}
