/* The stored pixels of one DICOM slice. */
#include "core/memory.h"
#include "io/formats/dicom/codec.h"
#include "io/text.h"

#include <stdlib.h>

#define SYNTAX "1.2.840.10008.1.2"

#ifdef TL_HAVE_JPEG
static bool decode_jpeg(const tl_dicom_pixels *pixels, const uint8_t *data, size_t bytes, void *into)
{
    return tl_decode_jpeg_8(pixels, data, bytes, into) || tl_decode_jpeg_12(pixels, data, bytes, into) ||
           tl_decode_jpeg_16(pixels, data, bytes, into);
}
#endif

static const struct {
    const char *name, *syntaxes; /* by what follows SYNTAX */
    tl_dicom_codec *decode;      /* NULL if the build lacks its library */
    int64_t best_ratio;
} CODECS[] = {
    {"run-length", ".5", tl_decode_runs, 64},
    {
        .name = "JPEG",
        .syntaxes = ".4.50 .4.51 .4.53 .4.55 .4.57 .4.70",
        .best_ratio = 2048, /* a bit for each block of 8 x 8 samples of 4 bytes */
#ifdef TL_HAVE_JPEG
        .decode = decode_jpeg,
#endif
    },
    {
        .name = "JPEG-LS",
        .syntaxes = ".4.80 .4.81",
        .best_ratio = INT64_MAX,
#ifdef TL_HAVE_JPEGLS
        .decode = tl_decode_jpeg_ls,
#endif
    },
    {
        .name = "JPEG 2000",
        .syntaxes = ".4.90 .4.91 .4.92 .4.93",
        .best_ratio = INT64_MAX,
#ifdef TL_HAVE_JPEG2000
        .decode = tl_decode_jpeg_2000,
#endif
    },
};

static tl_status refuse_syntax(const char *syntax, tl_error *error)
{
    return TL_FAIL(error, TL_ERROR_INPUT, "its pixels are in the transfer syntax %s, which cannot be read",
                   syntax);
}

static tl_status find_codec(const tl_dicom_pixels *pixels, tl_dicom_codec **codec, tl_error *error)
{
    const char *syntax = pixels->syntax;
    const int64_t bytes = (int64_t)pixels->rows * pixels->columns * (pixels->bits_allocated / 8);
    if (bytes > TL_MAX_PIECE_BYTES)
        return TL_FAIL(error, TL_ERROR_INPUT, "a compressed frame is past the limit of 1 GiB");
    for (size_t i = 0; i < TL_COUNT_OF(CODECS) && tl_starts_with(syntax, SYNTAX); i++) {
        if (!tl_word_is_among(syntax + strlen(SYNTAX), CODECS[i].syntaxes)) continue;
        *codec = CODECS[i].decode;
        if (*codec) return tl_expect_expansion(pixels->bytes, bytes, CODECS[i].best_ratio, error);
        return TL_FAIL(error, TL_ERROR_INPUT, "this build of tomolith was made without %s support",
                       CODECS[i].name);
    }
    return refuse_syntax(syntax, error);
}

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

/* A lossy stream of more bits than are stored can overshoot, and dropping those would turn metal into air. */
static void clip_overshoot(const tl_dicom_pixels *pixels, const tl_array *samples)
{
    if (pixels->is_signed ||
        !tl_word_is_among(pixels->syntax + strlen(SYNTAX), ".4.50 .4.51 .4.53 .4.55 .4.81 .4.91 .4.93"))
        return;
    const int64_t highest = ((int64_t)1 << pixels->bits_stored) - 1;
    for (int64_t i = 0; i < tl_element_count(samples->shape); i++)
        if (tl_element(samples->data, samples->type, i) > (double)highest)
            tl_put_dicom_sample(pixels, samples->data, i, highest);
}

static tl_status decode(const tl_input *input, const tl_dicom_pixels *pixels, const tl_array *into,
                        tl_error *error)
{
    tl_dicom_codec *codec = NULL;
    TL_TRY(find_codec(pixels, &codec, error));
    uint8_t *items = tl_allocate_aligned(pixels->bytes, 1, error);
    tl_status status =
        items ? tl_input_read(input, pixels->offset, items, pixels->bytes, error) : TL_ERROR_MEMORY;
    if (status == TL_OK && !codec(pixels, items, join_fragments(items, (size_t)pixels->bytes), into->data))
        status = TL_FAIL(error, TL_ERROR_INPUT,
                         "the compressed pixels are damaged, or are not the image that the header describes");
    if (status == TL_OK) clip_overshoot(pixels, into);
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
    /* Writers that state a higher bit disagree on whether their samples really lie there. */
    if (pixels->high_bit >= pixels->bits_stored)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "its HighBit is %d, but must be one less than its BitsStored, %d",
                       (int)pixels->high_bit, (int)pixels->bits_stored);
    if (slice->obstacle) return TL_FAIL(error, TL_ERROR_INPUT, "%s, which cannot be read", slice->obstacle);
    if (slice->slope == 0) return TL_FAIL(error, TL_ERROR_INPUT, "its RescaleSlope is 0");
    if (pixels->compressed) return find_codec(pixels, &(tl_dicom_codec *){NULL}, error);
    /* One of GE's own syntaxes, for one, swaps the bytes of the pixels alone. */
    return !*pixels->syntax || tl_starts_with(pixels->syntax, SYNTAX) ? TL_OK
                                                                      : refuse_syntax(pixels->syntax, error);
}

tl_status tl_read_dicom_pixels(const tl_dicom_slice *slice, const tl_array *into, tl_error *error)
{
    const tl_dicom_pixels *pixels = &slice->pixels;
    const tl_samples samples = {pixels->offset, pixels->rows, pixels->columns,
                                pixels->big_endian == TL_LITTLE_ENDIAN};
    tl_input input;
    tl_status status = tl_input_open(slice->path, &input, error);
    if (status == TL_OK)
        status = pixels->compressed ? decode(&input, pixels, into, error)
                                    : tl_read_samples(&input, &samples, (int64_t[]){0, 0, 0}, into, error);
    tl_input_close(&input);
    return status;
}
