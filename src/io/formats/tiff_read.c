/* TIFF stacks. Opening walks the directories once. After that, uncompressed pages are read straight from
 * the file, and libtiff decodes only the strips or tiles of the others that a region touches. */
#include "core/memory.h"
#include "io/format.h"
#include "io/formats/tiff_description.h"
#include "io/formats/tiff_page.h"

#include <inttypes.h>
#include <stdlib.h>

enum { MAX_PAGES = 1 << 20 };

typedef struct page {
    uint64_t directory;
    int64_t samples; /* where its rows lie uncompressed and in order; or 0 */
} page;

typedef struct stack {
    tl_reader reader;
    tl_input input;
    tl_tiff tiff;
    page *pages;
    int64_t page_count; /* 1 where every frame lies under one directory */
} stack;

static tl_status unless_unread(stack *self, tl_status status, tl_error *error)
{
    const int fault = self->tiff.read_fault;
    self->tiff.read_fault = 0;
    return fault ? TL_FAIL(error, TL_ERROR_INPUT, "the file cannot be read (%s)", strerror(fault)) : status;
}

static tl_status add_page(stack *self, tl_tiff_page *first, tl_error *error)
{
    tl_tiff_page at;
    TL_TRY(tl_tiff_describe_page(&self->tiff, &at, error));
    if (self->page_count == 0) *first = at;
    if (at.compressed || at.channels > 1 || at.has_palette)
        memcpy(self->reader.piece, (int64_t[]){1, at.piece_rows, at.piece_columns},
               sizeof self->reader.piece);
    if (at.type != first->type || at.rows != first->rows || at.columns != first->columns)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "page %" PRId64 " has %" PRId64 " rows of %" PRId64 " %s, but page 1 has %" PRId64
                       " rows of %" PRId64 " %s",
                       self->page_count + 1, at.rows, at.columns, tl_type_name(at.type), first->rows,
                       first->columns, tl_type_name(first->type));
    page *grown = tl_grow(self->pages, self->page_count, sizeof *grown, error);
    if (!grown) return TL_ERROR_MEMORY;
    self->pages = grown;
    page *added = &self->pages[self->page_count++];
    added->directory = TIFFCurrentDirOffset(self->tiff.handle);
    return tl_tiff_locate_page(&self->tiff, &at, &self->input, &added->samples, error);
}

static tl_status read_number(const stack *self, tl_input_window *held, uint64_t offset, int bytes,
                             uint64_t *number, tl_error *error)
{
    const int64_t at = offset < (uint64_t)self->input.bytes ? (int64_t)offset : self->input.bytes;
    const uint8_t *data = NULL;
    TL_TRY(tl_input_peek(&self->input, held, at, bytes, &data, error));
    *number = tl_unsigned_at(data, bytes, TIFFIsBigEndian(self->tiff.handle));
    return TL_OK;
}

/* libtiff takes a link that is cut short for the end of the stack, and many seconds to reach too many pages.
 */
static tl_status check_links(const stack *self, tl_error *error)
{
    const bool big = TIFFIsBigTIFF(self->tiff.handle);
    const int count_bytes = big ? 8 : 2, entry_bytes = big ? 20 : 12, link_bytes = big ? 8 : 4;
    uint64_t directory = TIFFCurrentDirOffset(self->tiff.handle), landmark = 0, entries = 0;
    tl_input_window held = {0};
    for (int64_t seen = 0; directory != 0; seen++) {
        if (seen == MAX_PAGES)
            return TL_FAIL(error, TL_ERROR_INPUT, "the stack is past the limit of %d pages", MAX_PAGES);
        if (directory == landmark)
            return TL_FAIL(error, TL_ERROR_INPUT, "the file is damaged: its pages are linked in a loop");
        if ((seen & (seen - 1)) == 0) landmark = directory;
        TL_TRY(read_number(self, &held, directory, count_bytes, &entries, error));
        const uint64_t link = directory + (uint64_t)count_bytes + entries * (uint64_t)entry_bytes;
        TL_TRY(read_number(self, &held, link, link_bytes, &directory, error));
    }
    return TL_OK;
}

/* Some writers call their only image a thumbnail. */
static bool is_frame(const tl_tiff *tiff, bool is_first)
{
    uint16_t count = 0;
    const uint64_t *children = NULL;
    const bool is_alone = is_first && TIFFLastDirectory(tiff->handle) &&
                          !TIFFGetField(tiff->handle, TIFFTAG_SUBIFD, &count, &children);
    return is_alone ||
           !(tl_tiff_long(tiff, TIFFTAG_SUBFILETYPE, 0) & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK));
}

static tl_status list_pages(stack *self, tl_tiff_page *first, tl_error *error)
{
    TL_TRY(check_links(self, error));
    for (bool is_first = true;; is_first = false) {
        if (is_frame(&self->tiff, is_first)) TL_TRY(add_page(self, first, error));
        if (TIFFLastDirectory(self->tiff.handle)) break;
        self->tiff.message[0] = 0;
        if (!TIFFReadDirectory(self->tiff.handle)) return tl_tiff_refuse(&self->tiff, error);
    }
    if (self->page_count == 0)
        return TL_FAIL(error, TL_ERROR_INPUT, "its pages are only thumbnails or masks");
    return TL_OK;
}

static tl_status turn_to(stack *self, const page *wanted, tl_error *error)
{
    self->tiff.message[0] = 0;
    return TIFFSetSubDirectory(self->tiff.handle, wanted->directory) ? TL_OK
                                                                     : tl_tiff_refuse(&self->tiff, error);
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
        if (!samples.offset) TL_TRY(unless_unread(self, turn_to(self, wanted, error), error));
        TL_TRY(samples.offset
                   ? tl_read_samples(&self->input, &samples, corner, &frame, error)
                   : unless_unread(self, tl_tiff_decode_page(&self->tiff, corner, &frame, error), error));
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

static void read_grid(stack *self, const char *description)
{
    float resolution[2] = {1, 1};
    TIFFGetField(self->tiff.handle, TIFFTAG_XRESOLUTION, &resolution[0]);
    TIFFGetField(self->tiff.handle, TIFFTAG_YRESOLUTION, &resolution[1]);
    if (resolution[1] == 0) resolution[1] = resolution[0]; /* libtiff gives 0 where only one is stated */
    const bool per_centimetre =
        tl_tiff_short(&self->tiff, TIFFTAG_RESOLUTIONUNIT, RESUNIT_NONE) == RESUNIT_CENTIMETER;
    tl_grid grid = self->reader.info.grid;
    if (tl_imagej_read_grid(description, resolution, per_centimetre, &grid))
        tl_reader_set_grid(&self->reader, grid.voxel, grid.centre);
}

static tl_status read_directories(stack *self, bool stored_values, tl_error *error)
{
    /* ImageJ saves its display's look-up table as a palette. */
    self->tiff.ignores_palette = tl_is_imagej_description(tl_tiff_description(&self->tiff));
    tl_tiff_page first = {0};
    TL_TRY(list_pages(self, &first, error));
    if (TIFFCurrentDirOffset(self->tiff.handle) != self->pages[0].directory)
        TL_TRY(turn_to(self, &self->pages[0], error));
    TL_TRY(tl_tiff_check_grey(&self->tiff, &first, error));
    const char *description = tl_tiff_description(&self->tiff);
    int64_t shape[3] = {self->page_count, first.rows, first.columns};
    double images = 1;
    TL_TRY(tl_tiff_count_frames(description, shape, &images, error));
    /* Past 4 GiB, ImageJ writes the first page's directory and then every frame, end to end. tifffile may
     * too. */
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
#ifdef TL_HAVE_XML
    if (!tl_is_imagej_description(description)) return tl_ome_read_grid(description, &self->reader, error);
#endif
    if (!tl_is_imagej_description(description)) return TL_OK;
    read_grid(self, description);
    return tl_imagej_read_extras(description, stored_values, &self->reader, error);
}

tl_status tl_tiff_open(const char *path, const tl_reader_options *options, tl_reader **reader,
                       tl_error *error)
{
    static const tl_reader_kind KIND = {read_stack, close_stack, false};
    *reader = tl_reader_new(&KIND, sizeof(stack), path, error);
    if (!*reader) return TL_ERROR_MEMORY;
    stack *self = (stack *)*reader;
    TL_TRY(tl_input_open(path, &self->input, error));
    const tl_status status = tl_tiff_attach(&self->tiff, self->input.descriptor)
                                 ? read_directories(self, options->stored_values, error)
                                 : tl_tiff_refuse(&self->tiff, error);
    return unless_unread(self, status, error);
}
