/* TIFF stacks. Opening walks the directories once. After that, uncompressed pages are read straight from
 * the file, and libtiff decodes only the strips or tiles of the others that a region touches. */
#include "core/memory.h"
#include "io/format.h"
#include "io/formats/imagej.h"
#include "io/formats/tiff.h"

#include <inttypes.h>
#include <stdlib.h>

enum { MAX_PAGES = 1 << 20, MAX_PIECE_BYTES = 1 << 30 };

typedef struct page {
    uint64_t directory;
    int64_t samples; /* where its rows lie uncompressed and in order; or 0 */
} page;

typedef struct stack {
    tl_reader reader;
    tl_input input;
    tl_tiff tiff;
    page *pages;
    int64_t page_count; /* 1 where ImageJ put every frame under one directory */
} stack;

/* The current page, which is stored in pieces: strips or tiles. */
typedef struct layout {
    tl_type type;
    int64_t rows, columns, piece_rows, piece_columns;
    bool tiled;
    uint16_t compression;
} layout;

static tl_status refuse_damaged(const stack *self, tl_error *error)
{
    return TL_FAIL(error, TL_ERROR_INPUT, "the file is cut short, damaged or not a TIFF (%s)",
                   tl_tiff_cause(&self->tiff));
}

static uint16_t short_tag(TIFF *handle, uint32_t tag, uint16_t fallback)
{
    uint16_t value = 0;
    return TIFFGetField(handle, tag, &value) ? value : fallback;
}

static uint32_t long_tag(TIFF *handle, uint32_t tag, uint32_t fallback)
{
    uint32_t value = 0;
    return TIFFGetField(handle, tag, &value) ? value : fallback;
}

/* Or an empty string. It lasts until the page changes. */
static const char *imagej_description(TIFF *handle)
{
    const char *text = NULL;
    return TIFFGetField(handle, TIFFTAG_IMAGEDESCRIPTION, &text) && tl_is_imagej_description(text) ? text
                                                                                                   : "";
}

static tl_status check_grey(TIFF *handle, tl_error *error)
{
    const char *description = imagej_description(handle);
    uint16_t photometric = short_tag(handle, TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
    /* ImageJ saves its display's look-up table as a palette, and the indices are still the data. */
    bool grey = photometric <= PHOTOMETRIC_MINISBLACK || (photometric == PHOTOMETRIC_PALETTE && *description);
    if (grey && tl_imagej_number(description, "channels", 1) == 1) return TL_OK;
    return TL_FAIL(error, TL_ERROR_INPUT, "the image is in colour, and only greyscale can be read");
}

static tl_status read_layout(TIFF *handle, layout *found, tl_error *error)
{
    unsigned channels = short_tag(handle, TIFFTAG_SAMPLESPERPIXEL, 1);
    if (channels != 1)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "the image has %u colour channels, and only greyscale can be read", channels);
    unsigned bits = short_tag(handle, TIFFTAG_BITSPERSAMPLE, 1);
    unsigned format = short_tag(handle, TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_UINT);
    static const char KINDS[] = {[SAMPLEFORMAT_UINT] = 'u',
                                 [SAMPLEFORMAT_INT] = 'i',
                                 [SAMPLEFORMAT_IEEEFP] = 'f',
                                 [SAMPLEFORMAT_VOID] = 'u'};
    if (format >= sizeof KINDS)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "the image holds complex numbers, and only real ones can be read");
    if (bits % 8 != 0 || !tl_find_type(KINDS[format], bits / 8, &found->type))
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "the image has %u-bit samples, and only integers of 8, 16, 32 or 64 bits and floats "
                       "of 16, 32 or 64 can be read",
                       bits);
    found->compression = short_tag(handle, TIFFTAG_COMPRESSION, COMPRESSION_NONE);
    if (!TIFFIsCODECConfigured(found->compression))
        return TL_FAIL(error, TL_ERROR_INPUT, "the installed libtiff cannot decode compression scheme %u",
                       found->compression);
    found->rows = long_tag(handle, TIFFTAG_IMAGELENGTH, 0);
    found->columns = long_tag(handle, TIFFTAG_IMAGEWIDTH, 0);
    found->tiled = TIFFIsTiled(handle);
    found->piece_rows = found->tiled
                            ? long_tag(handle, TIFFTAG_TILELENGTH, 0)
                            : tl_min(found->rows, long_tag(handle, TIFFTAG_ROWSPERSTRIP, UINT32_MAX));
    found->piece_columns = found->tiled ? long_tag(handle, TIFFTAG_TILEWIDTH, 0) : found->columns;
    TL_TRY(tl_check_shape((int64_t[]){1, found->rows, found->columns}, "the image", error));
    return tl_check_shape((int64_t[]){1, found->piece_rows, found->piece_columns}, "a strip or tile", error);
}

/* What the piece that starts at `row` holds once it is decoded. Tiles are padded, and strips are not. */
static int64_t piece_bytes(const layout *at, int64_t row)
{
    int64_t rows = at->tiled ? at->piece_rows : tl_min(at->piece_rows, at->rows - row);
    return rows * at->piece_columns * (int64_t)tl_type_size(at->type);
}

/* Checks that the file holds every piece of the current page. */
static tl_status locate_samples(stack *self, const layout *at, page *found, tl_error *error)
{
    TIFF *handle = self->tiff.handle;
    bool compressed = at->compression != COMPRESSION_NONE;
    bool in_order = !compressed && !at->tiled &&
                    short_tag(handle, TIFFTAG_FILLORDER, FILLORDER_MSB2LSB) == FILLORDER_MSB2LSB;
    uint64_t first = TIFFGetStrileOffset(handle, 0), expected = first;
    uint32_t pieces = at->tiled ? TIFFNumberOfTiles(handle) : TIFFNumberOfStrips(handle);
    for (uint32_t piece = 0; piece < pieces; piece++) {
        uint64_t offset = TIFFGetStrileOffset(handle, piece);
        /* libtiff trims an uncompressed strip's byte count to fit a file that is cut short. */
        uint64_t bytes = compressed ? TIFFGetStrileByteCount(handle, piece)
                                    : (uint64_t)piece_bytes(at, piece * at->piece_rows);
        if (offset == 0 || bytes == 0 || (offset | bytes) > INT64_MAX / 2) return refuse_damaged(self, error);
        TL_TRY(tl_input_expect(&self->input, (int64_t)(offset + bytes), error));
        in_order = in_order && offset == expected;
        expected += bytes;
    }
    if (!in_order && piece_bytes(at, 0) > MAX_PIECE_BYTES)
        return TL_FAIL(error, TL_ERROR_INPUT, "a strip or tile is past the limit of 1 GiB");
    *found = (page){TIFFCurrentDirOffset(handle), in_order ? (int64_t)first : 0};
    return TL_OK;
}

static tl_status add_page(stack *self, layout *first, tl_error *error)
{
    layout at;
    TL_TRY(read_layout(self->tiff.handle, &at, error));
    if (self->page_count == 0) *first = at;
    if (at.compression != COMPRESSION_NONE) self->reader.piece[1] = at.piece_rows;
    if (at.type != first->type || at.rows != first->rows || at.columns != first->columns)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "page %" PRId64 " has %" PRId64 " rows of %" PRId64 " %s, but page 1 has %" PRId64
                       " rows of %" PRId64 " %s",
                       self->page_count + 1, at.rows, at.columns, tl_type_name(at.type), first->rows,
                       first->columns, tl_type_name(first->type));
    bool is_full = (self->page_count & (self->page_count - 1)) == 0; /* the room doubles */
    if (is_full) {
        page *grown = reallocarray(self->pages, (size_t)tl_max(1, 2 * self->page_count), sizeof *grown);
        if (!grown) return TL_FAIL(error, TL_ERROR_MEMORY, "there is not enough memory");
        self->pages = grown;
    }
    return locate_samples(self, &at, &self->pages[self->page_count++], error);
}

/* libtiff takes a link that is cut short for the end of the stack. */
static tl_status check_last_link(const stack *self, tl_error *error)
{
    TIFF *handle = self->tiff.handle;
    const bool big = TIFFIsBigTIFF(handle);
    const int count_bytes = big ? 8 : 2, entry_bytes = big ? 20 : 12, link_bytes = big ? 8 : 4;
    const int64_t directory = (int64_t)TIFFCurrentDirOffset(handle);
    uint8_t count[8];
    TL_TRY(tl_input_read(&self->input, directory, count, count_bytes, error));
    /* libtiff has read these entries, so there are under 65536. */
    int64_t entries = TIFFIsBigEndian(handle) ? count[count_bytes - 2] << 8 | count[count_bytes - 1]
                                              : count[1] << 8 | count[0];
    return tl_input_expect(&self->input, directory + count_bytes + entries * entry_bytes + link_bytes, error);
}

static tl_status list_pages(stack *self, layout *first, tl_error *error)
{
    TIFF *handle = self->tiff.handle;
    TL_TRY(add_page(self, first, error));
    for (int64_t seen = 1; !TIFFLastDirectory(handle); seen++) {
        if (seen == MAX_PAGES)
            return TL_FAIL(error, TL_ERROR_INPUT, "the stack is past the limit of %d pages", MAX_PAGES);
        self->tiff.message[0] = 0;
        if (!TIFFReadDirectory(handle)) return refuse_damaged(self, error);
        bool is_thumbnail = long_tag(handle, TIFFTAG_SUBFILETYPE, 0) & FILETYPE_REDUCEDIMAGE;
        if (!is_thumbnail) TL_TRY(add_page(self, first, error));
    }
    return check_last_link(self, error);
}

static tl_status turn_to(stack *self, const page *wanted, tl_error *error)
{
    self->tiff.message[0] = 0;
    if (TIFFSetSubDirectory(self->tiff.handle, wanted->directory)) return TL_OK;
    return refuse_damaged(self, error);
}

static tl_status decode_pieces(stack *self, const layout *at, void *buffer, const int64_t start[3],
                               const tl_array *into, tl_error *error)
{
    TIFF *handle = self->tiff.handle;
    tl_array piece = tl_host_array(buffer, at->type, 1, at->piece_rows, at->piece_columns);
    int64_t row_end = start[1] + into->shape[1], column_end = start[2] + into->shape[2];
    for (int64_t row = start[1], rows = 0; row < row_end; row += rows) {
        int64_t skipped_rows = row % at->piece_rows, bytes = piece_bytes(at, row - skipped_rows);
        rows = tl_min(at->piece_rows - skipped_rows, row_end - row);
        for (int64_t column = start[2], columns = 0; column < column_end; column += columns) {
            int64_t skipped_columns = column % at->piece_columns;
            columns = tl_min(at->piece_columns - skipped_columns, column_end - column);
            tmsize_t decoded =
                at->tiled
                    ? TIFFReadEncodedTile(handle,
                                          TIFFComputeTile(handle, (uint32_t)column, (uint32_t)row, 0, 0),
                                          buffer, bytes)
                    : TIFFReadEncodedStrip(handle, (uint32_t)(row / at->piece_rows), buffer, bytes);
            if (decoded != bytes) return refuse_damaged(self, error);
            tl_array from = tl_array_slice(&piece, 1, skipped_rows, rows);
            tl_array to = tl_array_slice(into, 1, row - start[1], rows);
            from = tl_array_slice(&from, 2, skipped_columns, columns);
            to = tl_array_slice(&to, 2, column - start[2], columns);
            tl_array_copy(NULL, &to, &from);
        }
    }
    return TL_OK;
}

static tl_status decode_page(stack *self, const page *wanted, const int64_t start[3], const tl_array *into,
                             tl_error *error)
{
    layout at;
    TL_TRY(turn_to(self, wanted, error));
    TL_TRY(read_layout(self->tiff.handle, &at, error));
    void *buffer = tl_allocate_aligned(piece_bytes(&at, 0), 1, error);
    tl_status status = buffer ? decode_pieces(self, &at, buffer, start, into, error) : TL_ERROR_MEMORY;
    free(buffer);
    return status;
}

static tl_status read_stack(tl_reader *reader, const int64_t start[3], const tl_array *into, tl_error *error)
{
    stack *self = (stack *)reader;
    tl_samples samples = {self->pages[0].samples, reader->info.shape[1], reader->info.shape[2],
                          TIFFIsByteSwapped(self->tiff.handle)};
    if (self->page_count == 1 && samples.offset)
        return tl_read_samples(&self->input, &samples, start, into, error);
    int64_t corner[3] = {0, start[1], start[2]};
    for (int64_t i = 0; i < into->shape[0]; i++) {
        const page *wanted = &self->pages[start[0] + i];
        tl_array frame = tl_array_slice(into, 0, i, 1);
        samples.offset = wanted->samples;
        TL_TRY(samples.offset ? tl_read_samples(&self->input, &samples, corner, &frame, error)
                              : decode_page(self, wanted, corner, &frame, error));
    }
    return TL_OK;
}

static void close_stack(tl_reader *reader)
{
    stack *self = (stack *)reader;
    tl_tiff_detach(&self->tiff);
    tl_input_close(&self->input);
    free(self->pages);
}

static void read_grid(stack *self)
{
    float resolution[2] = {1, 1};
    TIFFGetField(self->tiff.handle, TIFFTAG_XRESOLUTION, &resolution[0]);
    TIFFGetField(self->tiff.handle, TIFFTAG_YRESOLUTION, &resolution[1]);
    if (resolution[1] == 0) resolution[1] = resolution[0]; /* libtiff gives 0 where only one is stated */
    tl_grid grid = self->reader.info.grid;
    if (tl_imagej_read_grid(imagej_description(self->tiff.handle), resolution, &grid))
        tl_reader_set_grid(&self->reader, grid.voxel, grid.centre);
}

static tl_status survey(stack *self, tl_error *error)
{
    TIFF *handle = self->tiff.handle;
    TL_TRY(check_grey(handle, error));
    double images = tl_imagej_number(imagej_description(handle), "images", 1);
    layout first = {0};
    TL_TRY(list_pages(self, &first, error));
    int64_t shape[3] = {self->page_count, first.rows, first.columns};
    /* Past 4 GiB, ImageJ writes the first page's directory and then every frame, end to end. */
    bool one_directory = images > 1 && self->page_count == 1 && self->pages[0].samples;
    if (one_directory) shape[0] = images < 0x1p62 ? (int64_t)images : INT64_MAX;
    TL_TRY(tl_reader_set_array(&self->reader, "TIFF", first.type, shape, error));
    if (one_directory)
        TL_TRY(
            tl_input_expect(&self->input, self->pages[0].samples + tl_byte_count(shape, first.type), error));
    if (images > (double)shape[0])
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "the file is cut short, with %" PRId64 " images where its header promises %.0f",
                       shape[0], images);
    self->reader.concurrent = true;
    for (int64_t i = 0; i < self->page_count; i++) self->reader.concurrent &= self->pages[i].samples != 0;
    self->reader.info.axes = shape[0] == 1 ? 2 : 3;
    if (TIFFCurrentDirOffset(handle) != self->pages[0].directory)
        TL_TRY(turn_to(self, &self->pages[0], error));
    read_grid(self);
    return tl_imagej_read_extras(imagej_description(handle), &self->reader, error);
}

tl_status tl_tiff_open(const char *path, const tl_reader_options *options, tl_reader **reader,
                       tl_error *error)
{
    static const tl_reader_kind KIND = {read_stack, close_stack, false};
    (void)options;
    *reader = tl_reader_new(&KIND, sizeof(stack), path, error);
    if (!*reader) return TL_ERROR_MEMORY;
    stack *self = (stack *)*reader;
    TL_TRY(tl_input_open(path, &self->input, error));
    /* m: no mapping, which would crash if the file shrank. c: strips stay as the file has them. */
    if (!tl_tiff_attach(&self->tiff, self->input.descriptor, "rmc")) return refuse_damaged(self, error);
    return survey(self, error);
}
