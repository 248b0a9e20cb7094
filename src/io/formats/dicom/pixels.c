/* The stored pixels of one DICOM slice. */
#include "core/memory.h"
#include "io/formats/dicom/unpack.h"
#include "io/text.h"

#include <stdlib.h>

/* Drops the tag and length before each fragment. Returns the bytes that are left. */
static size_t join_fragments(uint8_t *items, size_t bytes)
{
    enum { HEAD = 8 };
    size_t kept = 0;
    for (size_t at = 0; at + HEAD <= bytes;) {
        const size_t length = tl_little_word(items + at + 4);
        if (length > bytes - at - HEAD) break;
        memmove(items + kept, items + at + HEAD, length);
        kept += length;
        at += HEAD + length;
    }
    return kept;
}

static tl_status decode(const tl_input *input, const tl_dicom_pixels *pixels, void *into, tl_error *error)
{
    uint8_t *items = tl_allocate_aligned(pixels->bytes, 1, error);
    tl_status status =
        items ? tl_input_read(input, pixels->offset, items, pixels->bytes, error) : TL_ERROR_MEMORY;
    if (status == TL_OK &&
        !tl_unpack_dicom(pixels, items, join_fragments(items, (size_t)pixels->bytes), into))
        status = TL_FAIL(error, TL_ERROR_INPUT,
                         "the compressed pixels are damaged, or are not the image that the header describes");
    free(items);
    return status;
}

tl_status tl_dicom_stored_type(const tl_dicom_slice *slice, tl_type *type, tl_error *error)
{
    const tl_dicom_pixels *pixels = &slice->pixels;
    if (pixels->samples != 1 || tl_starts_with(slice->photometric, "PALETTE"))
        return TL_FAIL(error, TL_ERROR_INPUT, "the image is in colour, and only greyscale can be read");
    const int32_t bits = pixels->bits_allocated;
    if (bits % 8 != 0 || bits > 32 || pixels->bits_stored < 1 || pixels->bits_stored > bits ||
        !tl_find_type(pixels->is_signed ? 'i' : 'u', (size_t)bits / 8, type))
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "its pixels have %d bits in %d, and only those in 8, 16 or 32 can be read",
                       (int)pixels->bits_stored, (int)bits);
    return pixels->compressed ? tl_check_dicom_syntax(pixels->syntax, error) : TL_OK;
}

tl_status tl_read_dicom_pixels(const tl_dicom_slice *slice, const tl_array *into, tl_error *error)
{
    const tl_dicom_pixels *pixels = &slice->pixels;
    const tl_samples samples = {pixels->offset, pixels->rows, pixels->columns,
                                pixels->big_endian == TL_LITTLE_ENDIAN};
    tl_input input;
    tl_status status = tl_input_open(slice->path, &input, error);
    if (status == TL_OK)
        status = pixels->compressed ? decode(&input, pixels, into->data, error)
                                    : tl_read_samples(&input, &samples, (int64_t[]){0, 0, 0}, into, error);
    tl_input_close(&input);
    return status;
}
