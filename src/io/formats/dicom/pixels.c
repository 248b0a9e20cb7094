/* The stored pixels of one DICOM slice. */
#include "core/memory.h"
#include "io/formats/dicom/codec.h"
#include "io/formats/dicom/file.h"
#include "io/text.h"

#include <stdlib.h>

#ifdef TL_HAVE_GDCM

static tl_status check_syntax(const char *syntax, tl_error *error)
{
    if (tl_dicom_can_decode(syntax)) return TL_OK;
    return TL_FAIL(error, TL_ERROR_INPUT, "the installed GDCM cannot decode its transfer syntax, %s", syntax);
}

/* Drops the tag and length before each fragment. Returns the bytes that are left. */
static size_t join_fragments(uint8_t *items, size_t bytes)
{
    enum { HEAD = 8 };
    size_t kept = 0;
    for (size_t at = 0; at + HEAD <= bytes;) {
        const uint8_t *head = items + at;
        size_t length = head[4] | (size_t)head[5] << 8 | (size_t)head[6] << 16 | (size_t)head[7] << 24;
        if (length > bytes - at - HEAD) break;
        memmove(items + kept, head + HEAD, length);
        kept += length;
        at += HEAD + length;
    }
    return kept;
}

static tl_status decode(const tl_input *input, const tl_dicom_pixels *pixels, void *into, tl_error *error)
{
    char *items = tl_allocate_aligned(pixels->bytes, 1, error);
    tl_status status =
        items ? tl_input_read(input, pixels->offset, items, pixels->bytes, error) : TL_ERROR_MEMORY;
    if (status == TL_OK) {
        const tl_dicom_frame frame = {pixels->syntax,
                                      items,
                                      join_fragments((uint8_t *)items, (size_t)pixels->bytes),
                                      pixels->rows,
                                      pixels->columns,
                                      pixels->bits_allocated,
                                      pixels->bits_stored,
                                      pixels->is_signed != 0};
        if (!tl_dicom_decode(&frame, into))
            status =
                TL_FAIL(error, TL_ERROR_INPUT,
                        "the compressed pixels are damaged, or are not the image that the header describes");
    }
    free(items);
    return status;
}

#else

static tl_status check_syntax(const char *syntax, tl_error *error)
{
    return TL_FAIL(error, TL_ERROR_INPUT,
                   "its pixels are compressed (%s), and this build of tomolith was made without GDCM",
                   syntax);
}

static tl_status decode(const tl_input *input, const tl_dicom_pixels *pixels, void *into, tl_error *error)
{
    (void)input;
    (void)into;
    return check_syntax(pixels->syntax, error);
}

#endif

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
    return pixels->compressed ? check_syntax(pixels->syntax, error) : TL_OK;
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
