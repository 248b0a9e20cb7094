#include "io/formats/tiff_page.h"

#include "core/memory.h"

#include <stdlib.h>

uint16_t tl_tiff_short(const tl_tiff *tiff, uint32_t tag, uint16_t fallback)
{
    uint16_t value = 0;
    return TIFFGetField(tiff->handle, tag, &value) ? value : fallback;
}

uint32_t tl_tiff_long(const tl_tiff *tiff, uint32_t tag, uint32_t fallback)
{
    uint32_t value = 0;
    return TIFFGetField(tiff->handle, tag, &value) ? value : fallback;
}

const char *tl_tiff_description(const tl_tiff *tiff)
{
    const char *text = NULL;
    return TIFFGetField(tiff->handle, TIFFTAG_IMAGEDESCRIPTION, &text) ? text : "";
}

static bool has_plain_greys(const tl_tiff *tiff)
{
    const uint16_t *red = NULL, *green = NULL, *blue = NULL;
    if (tl_tiff_short(tiff, TIFFTAG_BITSPERSAMPLE, 1) != 8 ||
        !TIFFGetField(tiff->handle, TIFFTAG_COLORMAP, &red, &green, &blue))
        return false;
    for (int i = 0; i < 256; i++)
        if (red[i] >> 8 != i || green[i] >> 8 != i || blue[i] >> 8 != i) return false;
    return true;
}

tl_status tl_tiff_check_grey(const tl_tiff *tiff, bool any_palette, tl_error *error)
{
    const uint16_t photometric = tl_tiff_short(tiff, TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
    if (photometric <= PHOTOMETRIC_MINISBLACK ||
        (photometric == PHOTOMETRIC_PALETTE && (any_palette || has_plain_greys(tiff))))
        return TL_OK;
    return TL_FAIL(error, TL_ERROR_INPUT, "the image is in colour, and only greyscale can be read");
}

static tl_status read_orientation(const tl_tiff *tiff, tl_tiff_page *page, tl_error *error)
{
    const unsigned orientation = tl_tiff_short(tiff, TIFFTAG_ORIENTATION, ORIENTATION_TOPLEFT);
    page->reversed[0] = orientation == ORIENTATION_BOTRIGHT || orientation == ORIENTATION_BOTLEFT;
    page->reversed[1] = orientation == ORIENTATION_BOTRIGHT || orientation == ORIENTATION_TOPRIGHT;
    if (orientation <= ORIENTATION_BOTLEFT) return TL_OK;
    return TL_FAIL(error, TL_ERROR_INPUT,
                   "its Orientation of %u swaps rows with columns, which cannot be read", orientation);
}

tl_status tl_tiff_describe_page(const tl_tiff *tiff, tl_tiff_page *page, tl_error *error)
{
    unsigned channels = tl_tiff_short(tiff, TIFFTAG_SAMPLESPERPIXEL, 1);
    if (channels != 1)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "the image has %u colour channels, and only greyscale can be read", channels);
    unsigned bits = tl_tiff_short(tiff, TIFFTAG_BITSPERSAMPLE, 1);
    unsigned format = tl_tiff_short(tiff, TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_UINT);
    static const char KINDS[] = {[SAMPLEFORMAT_UINT] = 'u',
                                 [SAMPLEFORMAT_INT] = 'i',
                                 [SAMPLEFORMAT_IEEEFP] = 'f',
                                 [SAMPLEFORMAT_VOID] = 'u'};
    if (format >= sizeof KINDS)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "the image holds complex numbers, and only real ones can be read");
    if (bits % 8 != 0 || !tl_find_type(KINDS[format], bits / 8, &page->type))
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "the image has %u-bit samples, and only integers of 8, 16, 32 or 64 bits and floats "
                       "of 16, 32 or 64 can be read",
                       bits);
    const uint16_t compression = tl_tiff_short(tiff, TIFFTAG_COMPRESSION, COMPRESSION_NONE);
    if (!TIFFIsCODECConfigured(compression))
        return TL_FAIL(error, TL_ERROR_INPUT, "the installed libtiff cannot decode compression scheme %u",
                       compression);
    page->compressed = compression != COMPRESSION_NONE;
    if (tl_tiff_long(tiff, TIFFTAG_IMAGEDEPTH, 1) > 1)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "it has a whole volume in one page (ImageDepth), which cannot be read");
    TL_TRY(read_orientation(tiff, page, error));
    page->rows = tl_tiff_long(tiff, TIFFTAG_IMAGELENGTH, 1);
    page->columns = tl_tiff_long(tiff, TIFFTAG_IMAGEWIDTH, 1);
    page->tiled = TIFFIsTiled(tiff->handle);
    page->piece_rows = page->tiled ? tl_tiff_long(tiff, TIFFTAG_TILELENGTH, 1)
                                   : tl_min(page->rows, tl_tiff_long(tiff, TIFFTAG_ROWSPERSTRIP, UINT32_MAX));
    page->piece_columns = page->tiled ? tl_tiff_long(tiff, TIFFTAG_TILEWIDTH, 1) : page->columns;
    TL_TRY(tl_check_shape((int64_t[]){1, page->rows, page->columns}, "the image", error));
    return tl_check_shape((int64_t[]){1, page->piece_rows, page->piece_columns}, "a strip or tile", error);
}

/* What the piece that starts at `row` holds once it is decoded. Tiles are padded, and strips are not. */
static int64_t piece_bytes(const tl_tiff_page *page, int64_t row)
{
    int64_t rows = page->tiled ? page->piece_rows : tl_min(page->piece_rows, page->rows - row);
    return rows * page->piece_columns * (int64_t)tl_type_size(page->type);
}

/* LERC takes any constant image in a few bytes, and zstd each 128 KiB in 4. LZW's strings stay below 4096. */
static int64_t best_ratio(const tl_tiff *tiff)
{
    const uint16_t codec = tl_tiff_short(tiff, TIFFTAG_COMPRESSION, COMPRESSION_NONE);
    if (codec == COMPRESSION_LERC) return INT64_MAX;
    return codec == COMPRESSION_ZSTD || codec == COMPRESSION_LZMA ? 32768 : 4096;
}

tl_status tl_tiff_locate_page(const tl_tiff *tiff, const tl_tiff_page *page, const tl_input *input,
                              int64_t *samples, tl_error *error)
{
    TIFF *handle = tiff->handle;
    bool in_order = !page->compressed && !page->tiled && !page->reversed[0] && !page->reversed[1] &&
                    tl_tiff_short(tiff, TIFFTAG_FILLORDER, FILLORDER_MSB2LSB) == FILLORDER_MSB2LSB;
    uint64_t first = TIFFGetStrileOffset(handle, 0), expected = first;
    uint32_t pieces = page->tiled ? TIFFNumberOfTiles(handle) : TIFFNumberOfStrips(handle);
    const int64_t ratio = best_ratio(tiff);
    for (uint32_t piece = 0; piece < pieces; piece++) {
        const int64_t decoded = piece_bytes(page, piece * page->piece_rows);
        uint64_t offset = TIFFGetStrileOffset(handle, piece);
        /* libtiff trims an uncompressed strip's byte count to fit a file that is cut short. */
        uint64_t bytes = page->compressed ? TIFFGetStrileByteCount(handle, piece) : (uint64_t)decoded;
        if (offset == 0 || bytes == 0 || (offset | bytes) > INT64_MAX / 2) return tl_tiff_refuse(tiff, error);
        TL_TRY(tl_input_expect(input, (int64_t)(offset + bytes), error));
        TL_TRY(tl_expect_expansion((int64_t)bytes, decoded, ratio, error));
        in_order = in_order && offset == expected;
        expected += bytes;
    }
    if (!in_order && piece_bytes(page, 0) > TL_MAX_PIECE_BYTES)
        return TL_FAIL(error, TL_ERROR_INPUT, "a strip or tile is past the limit of 1 GiB");
    *samples = in_order ? (int64_t)first : 0;
    return TL_OK;
}

static tl_status decode_pieces(const tl_tiff *tiff, const tl_tiff_page *page, void *buffer,
                               const int64_t start[3], const tl_array *into, tl_error *error)
{
    TIFF *handle = tiff->handle;
    tl_array piece = tl_host_array(buffer, page->type, 1, page->piece_rows, page->piece_columns);
    int64_t row_end = start[1] + into->shape[1], column_end = start[2] + into->shape[2];
    for (int64_t row = start[1], rows = 0; row < row_end; row += rows) {
        int64_t skipped_rows = row % page->piece_rows, bytes = piece_bytes(page, row - skipped_rows);
        rows = tl_min(page->piece_rows - skipped_rows, row_end - row);
        for (int64_t column = start[2], columns = 0; column < column_end; column += columns) {
            int64_t skipped_columns = column % page->piece_columns;
            columns = tl_min(page->piece_columns - skipped_columns, column_end - column);
            tmsize_t decoded =
                page->tiled
                    ? TIFFReadEncodedTile(handle,
                                          TIFFComputeTile(handle, (uint32_t)column, (uint32_t)row, 0, 0),
                                          buffer, bytes)
                    : TIFFReadEncodedStrip(handle, (uint32_t)(row / page->piece_rows), buffer, bytes);
            if (decoded != bytes) return tl_tiff_refuse(tiff, error);
            tl_array from = tl_array_slice(&piece, 1, skipped_rows, rows);
            tl_array to = tl_array_slice(into, 1, row - start[1], rows);
            from = tl_array_slice(&from, 2, skipped_columns, columns);
            to = tl_array_slice(&to, 2, column - start[2], columns);
            tl_array_copy(NULL, &to, &from);
        }
    }
    return TL_OK;
}

tl_status tl_tiff_decode_page(const tl_tiff *tiff, const int64_t start[3], const tl_array *into,
                              tl_error *error)
{
    tl_tiff_page page;
    TL_TRY(tl_tiff_describe_page(tiff, &page, error));
    int64_t corner[3] = {0, start[1], start[2]};
    tl_array stored = *into;
    for (int axis = 1; axis < 3; axis++) {
        if (!page.reversed[axis - 1]) continue;
        corner[axis] = (axis == 1 ? page.rows : page.columns) - start[axis] - into->shape[axis];
        stored.data = tl_array_slice(&stored, axis, into->shape[axis] - 1, 1).data;
        stored.strides[axis] = -stored.strides[axis];
    }
    void *buffer = tl_allocate_aligned(piece_bytes(&page, 0), 1, error);
    tl_status status = buffer ? decode_pieces(tiff, &page, buffer, corner, &stored, error) : TL_ERROR_MEMORY;
    free(buffer);
    return status;
}
