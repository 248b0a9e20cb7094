#include "io/formats/tiff_page.h"

#include "core/memory.h"
#include "io/bricks.h"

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

/* Whether the page has a palette of 8 bits that holds only greys. */
static bool read_grey_palette(const tl_tiff *tiff, tl_palette *palette)
{
    const uint16_t *maps[3] = {0};
    if (tl_tiff_short(tiff, TIFFTAG_BITSPERSAMPLE, 1) != 8 ||
        !TIFFGetField(tiff->handle, TIFFTAG_COLORMAP, &maps[0], &maps[1], &maps[2]))
        return false;
    palette->count = 256;
    int highest = 0;
    for (int i = 0; i < palette->count; i++) {
        if (maps[0][i] != maps[1][i] || maps[0][i] != maps[2][i]) return false;
        highest |= maps[0][i];
    }
    /* The entries should have 16 bits, but some writers give them 8. */
    for (int i = 0; i < palette->count; i++)
        memset(palette->colours[i], maps[0][i] >> (highest > 255 ? 8 : 0), 3);
    return true;
}

static tl_status read_colours(const tl_tiff *tiff, tl_tiff_page *page, tl_error *error)
{
    uint16_t photometric = tl_tiff_short(tiff, TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
    page->channels = tl_tiff_short(tiff, TIFFTAG_SAMPLESPERPIXEL, 1);
    page->planar = page->channels > 1 &&
                   tl_tiff_short(tiff, TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG) == PLANARCONFIG_SEPARATE;
    if (photometric == PHOTOMETRIC_YCBCR && !page->planar &&
        tl_tiff_short(tiff, TIFFTAG_COMPRESSION, COMPRESSION_NONE) == COMPRESSION_JPEG &&
        TIFFSetField(tiff->handle, TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB))
        photometric = PHOTOMETRIC_RGB;
    page->colours = photometric == PHOTOMETRIC_RGB ? 3 : 1;
    page->has_palette = photometric == PHOTOMETRIC_PALETTE && !tiff->ignores_palette;
    if (photometric > PHOTOMETRIC_PALETTE || (page->has_palette && !read_grey_palette(tiff, &page->palette)))
        return tl_refuse_colour(error);
    uint16_t extras = 0;
    const uint16_t *meanings = NULL;
    TIFFGetField(tiff->handle, TIFFTAG_EXTRASAMPLES, &extras, &meanings);
    const bool has_alpha = extras == 1 && meanings[0] != EXTRASAMPLE_UNSPECIFIED;
    /* Further channels that are not called an alpha may hold data, so they must be the same grey. */
    if (page->channels > page->colours && page->channels <= 4) page->colours = page->channels - has_alpha;
    if (page->channels == page->colours + has_alpha) return TL_OK;
    return TL_FAIL(error, TL_ERROR_INPUT, "the image has %d colour channels, and only greyscale can be read",
                   page->channels);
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
    TL_TRY(read_colours(tiff, page, error));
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

/* What one plane of the piece that starts at `row` holds once it is decoded. Tiles are padded, and strips are
 * not. */
static int64_t piece_bytes(const tl_tiff_page *page, int64_t row)
{
    int64_t rows = page->tiled ? page->piece_rows : tl_min(page->piece_rows, page->rows - row);
    return rows * page->piece_columns * (int64_t)tl_type_size(page->type) *
           (page->planar ? 1 : page->channels);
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
                    page->channels == 1 && !page->has_palette &&
                    tl_tiff_short(tiff, TIFFTAG_FILLORDER, FILLORDER_MSB2LSB) == FILLORDER_MSB2LSB;
    uint64_t first = TIFFGetStrileOffset(handle, 0), expected = first;
    uint32_t pieces = page->tiled ? TIFFNumberOfTiles(handle) : TIFFNumberOfStrips(handle);
    const int64_t ratio = best_ratio(tiff);
    for (uint32_t piece = 0; piece < pieces; piece++) {
        const int64_t decoded =
            piece_bytes(page, piece % tl_ceil_div(page->rows, page->piece_rows) * page->piece_rows);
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

static tl_status decode_plane(const tl_tiff *tiff, const tl_tiff_page *page, int64_t row, int64_t column,
                              uint16_t plane, void *buffer, tl_error *error)
{
    TIFF *handle = tiff->handle;
    const int64_t bytes = piece_bytes(page, row);
    const tmsize_t decoded =
        page->tiled
            ? TIFFReadEncodedTile(handle, TIFFComputeTile(handle, (uint32_t)column, (uint32_t)row, 0, plane),
                                  buffer, bytes)
            : TIFFReadEncodedStrip(handle, TIFFComputeStrip(handle, (uint32_t)row, plane), buffer, bytes);
    return decoded == bytes ? TL_OK : tl_tiff_refuse(tiff, error);
}

/* Leaves the greys of the piece that starts at this pixel in `buffer`, which has room for two planes if they
 * are apart. */
static tl_status decode_piece(const tl_tiff *tiff, const tl_tiff_page *page, int64_t row, int64_t column,
                              char *buffer, tl_error *error)
{
    TL_TRY(decode_plane(tiff, page, row, column, 0, buffer, error));
    if (page->channels == 1 && !page->has_palette) return TL_OK;
    /* A tile's padding may hold anything. */
    const int64_t rows = tl_min(page->piece_rows, page->rows - row);
    const int64_t columns = tl_min(page->piece_columns, page->columns - column);
    const size_t size = tl_type_size(page->type);
    const int64_t pitch = page->piece_columns * (int64_t)size;
    char *other = buffer + piece_bytes(page, 0);
    for (int plane = 1; page->planar && plane < page->colours; plane++) {
        TL_TRY(decode_plane(tiff, page, row, column, (uint16_t)plane, other, error));
        for (int64_t i = 0; i < rows; i++)
            if (memcmp(buffer + i * pitch, other + i * pitch, (size_t)columns * size) != 0)
                return tl_refuse_colour(error);
    }
    for (int64_t i = 0; i < rows; i++) {
        char *greys = buffer + i * pitch;
        if (page->channels > 1 && !page->planar)
            TL_TRY(tl_keep_greys(buffer + i * pitch * page->channels, columns, page->channels, page->colours,
                                 size, greys, error));
        if (page->has_palette) TL_TRY(tl_look_up_greys(&page->palette, (uint8_t *)greys, columns, error));
    }
    return TL_OK;
}

static tl_status decode_pieces(const tl_tiff *tiff, const tl_tiff_page *page, void *buffer,
                               const int64_t start[3], const tl_array *into, tl_error *error)
{
    const tl_bricks pieces = {{1, page->rows, page->columns}, {1, page->piece_rows, page->piece_columns}};
    const tl_array decoded = tl_contiguous_array(buffer, page->type, TL_HOST, pieces.brick);
    for (int64_t index = 0; index < tl_count_bricks(&pieces, start, into); index++) {
        const tl_brick_part piece = tl_brick_part_at(&pieces, start, into, index);
        TL_TRY(decode_piece(tiff, page, piece.position[1] * page->piece_rows,
                            piece.position[2] * page->piece_columns, buffer, error));
        const tl_array from = tl_array_region(&decoded, piece.start, piece.part.shape);
        tl_array_copy(NULL, &piece.part, &from);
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
    if (page.reversed[0]) tl_mirror_region(1, page.rows, corner, &stored);
    if (page.reversed[1]) tl_mirror_region(2, page.columns, corner, &stored);
    void *buffer = tl_allocate_aligned(piece_bytes(&page, 0), 1 + page.planar, error);
    tl_status status = buffer ? decode_pieces(tiff, &page, buffer, corner, &stored, error) : TL_ERROR_MEMORY;
    free(buffer);
    return status;
}

tl_status tl_tiff_check_grey(const tl_tiff *tiff, const tl_tiff_page *page, tl_error *error)
{
    enum { CHEAP_BYTES = 256 << 10 };
    if (page->colours == 1 || piece_bytes(page, 0) > CHEAP_BYTES) return TL_OK;
    double sample = 0;
    const tl_array pixel = tl_host_array(&sample, page->type, 1, 1, 1);
    return tl_tiff_decode_page(tiff, (int64_t[]){0, page->rows / 2, page->columns / 2}, &pixel, error);
}
