/* Uncompressed TIFF stacks, with one strip to a page, laid out as ImageJ does it: the first directory, the
 * samples of every page end to end, and the other directories. libtiff writes pages only in order. */
#include "io/format.h"
#include "io/formats/tiff_description.h"
#include "io/path.h"

#include <math.h>
#include <stdlib.h>
#include <tiff.h>

enum { DIRECTORY_BYTES = 320, RATIONAL_BYTES = 8, ALIGNMENT = 64 }; /* the first is an upper bound */

typedef struct plan {
    const tl_writer *writer;
    char *description; /* or NULL */
    bool big;
    int64_t resolutions, text, samples, directories; /* where each begins */
} plan;

/* Everything is in this machine's byte order. */
typedef struct directory {
    const plan *file;
    char bytes[DIRECTORY_BYTES];
    int64_t used, entries;
} directory;

static int offset_bytes(const plan *file) { return file->big ? 8 : 4; }

static void put(directory *self, int64_t value, int bytes)
{
    memcpy(self->bytes + self->used, (char *)&value + (TL_LITTLE_ENDIAN ? 0 : 8 - bytes), (size_t)bytes);
    self->used += bytes;
}

static void put_entry(directory *self, int tag, TIFFDataType type, int64_t count, int64_t value)
{
    const int room = offset_bytes(self->file), bytes = type == TIFF_SHORT ? 2 : type == TIFF_LONG ? 4 : room;
    put(self, tag, 2);
    put(self, type, 2);
    put(self, count, room);
    put(self, value, bytes);
    self->used += room - bytes;
    self->entries++;
}

/* Pixels to a millimetre. */
static void find_resolution(double voxel, uint32_t fraction[2])
{
    const double larger = fmin(fmax(voxel, 1 / voxel), UINT32_MAX);
    const double scale = pow(10, floor(log10(UINT32_MAX / larger)));
    fraction[voxel > 1] = (uint32_t)rint(larger * scale);
    fraction[voxel <= 1] = (uint32_t)scale;
}

/* BigTIFF holds a fraction in the entry itself. */
static void put_resolution(directory *self, int axis)
{
    uint32_t fraction[2];
    int64_t value = self->file->resolutions + (int64_t)axis * RATIONAL_BYTES;
    find_resolution(self->file->writer->grid.voxel[axis], fraction);
    if (self->file->big) memcpy(&value, fraction, sizeof value);
    put_entry(self, TIFFTAG_XRESOLUTION + axis, TIFF_RATIONAL, 1, value);
}

static tl_status write_directory(const plan *file, int64_t page, int64_t offset, tl_error *error)
{
    const tl_writer *writer = file->writer;
    const int64_t page_bytes = tl_writer_bytes(writer) / writer->shape[0];
    const TIFFDataType wide = file->big ? TIFF_LONG8 : TIFF_LONG;
    const char kind = tl_type_kind(writer->type);
    const int count_bytes = file->big ? 8 : 2;
    directory self = {.file = file, .used = count_bytes};
    put_entry(&self, TIFFTAG_IMAGEWIDTH, TIFF_LONG, 1, writer->shape[2]);
    put_entry(&self, TIFFTAG_IMAGELENGTH, TIFF_LONG, 1, writer->shape[1]);
    put_entry(&self, TIFFTAG_BITSPERSAMPLE, TIFF_SHORT, 1, 8 * (int64_t)tl_type_size(writer->type));
    put_entry(&self, TIFFTAG_COMPRESSION, TIFF_SHORT, 1, COMPRESSION_NONE);
    put_entry(&self, TIFFTAG_PHOTOMETRIC, TIFF_SHORT, 1, PHOTOMETRIC_MINISBLACK);
    if (page == 0 && file->description)
        put_entry(&self, TIFFTAG_IMAGEDESCRIPTION, TIFF_ASCII, (int64_t)strlen(file->description) + 1,
                  file->text);
    put_entry(&self, TIFFTAG_STRIPOFFSETS, wide, 1, file->samples + page * page_bytes);
    put_entry(&self, TIFFTAG_SAMPLESPERPIXEL, TIFF_SHORT, 1, 1);
    put_entry(&self, TIFFTAG_ROWSPERSTRIP, TIFF_LONG, 1, writer->shape[1]);
    put_entry(&self, TIFFTAG_STRIPBYTECOUNTS, wide, 1, page_bytes);
    put_resolution(&self, 0);
    put_resolution(&self, 1);
    put_entry(&self, TIFFTAG_RESOLUTIONUNIT, TIFF_SHORT, 1, RESUNIT_NONE);
    put_entry(&self, TIFFTAG_SAMPLEFORMAT, TIFF_SHORT, 1,
              kind == 'f'   ? SAMPLEFORMAT_IEEEFP
              : kind == 'i' ? SAMPLEFORMAT_INT
                            : SAMPLEFORMAT_UINT);
    put(&self, page + 1 < writer->shape[0] ? file->directories + page * DIRECTORY_BYTES : 0,
        offset_bytes(file));
    const int64_t bytes = self.used;
    self.used = 0;
    put(&self, self.entries, count_bytes);
    return tl_output_write_at(&writer->output, offset, self.bytes, bytes, error);
}

static tl_status write_header(const plan *file, tl_error *error)
{
    const tl_output *output = &file->writer->output;
    directory header = {.file = file};
    put(&header, TL_LITTLE_ENDIAN ? TIFF_LITTLEENDIAN : TIFF_BIGENDIAN, 2);
    put(&header, file->big ? TIFF_VERSION_BIG : TIFF_VERSION_CLASSIC, 2);
    if (file->big) {
        put(&header, offset_bytes(file), 2);
        put(&header, 0, 2);
    }
    put(&header, header.used + offset_bytes(file), offset_bytes(file));
    TL_TRY(tl_output_write_at(output, 0, header.bytes, header.used, error));
    uint32_t fractions[2][2];
    for (int axis = 0; axis < 2; axis++) find_resolution(file->writer->grid.voxel[axis], fractions[axis]);
    TL_TRY(tl_output_write_at(output, file->resolutions, fractions, sizeof fractions, error));
    if (file->description)
        TL_TRY(tl_output_write_at(output, file->text, file->description, (int64_t)strlen(file->description),
                                  error));
    return write_directory(file, 0, header.used, error);
}

static tl_status lay_out(tl_writer *writer, plan *file, tl_error *error)
{
    file->resolutions = DIRECTORY_BYTES + ALIGNMENT;
    file->text = file->resolutions + (int64_t)2 * RATIONAL_BYTES;
    file->samples =
        tl_round_up(file->text + (file->description ? (int64_t)strlen(file->description) + 1 : 0), ALIGNMENT);
    file->directories = tl_round_up(file->samples + tl_writer_bytes(writer), ALIGNMENT);
    file->big = file->directories + writer->shape[0] * DIRECTORY_BYTES > UINT32_MAX ||
                tl_has_extension(writer->name, "btf tf8");
    TL_TRY(tl_start_block(writer, file->samples, error));
    for (int64_t page = 1; page < writer->shape[0]; page++)
        TL_TRY(write_directory(file, page, file->directories + (page - 1) * DIRECTORY_BYTES, error));
    return write_header(file, error);
}

tl_status tl_tiff_start(tl_writer *writer, tl_error *error)
{
    plan file = {.writer = writer};
    tl_status status = TL_OK;
    if (writer->has_grid || writer->recipe || writer->unit || tl_writer_is_scaled(writer))
        status = tl_print_text(tl_imagej_describe, writer, &file.description, error);
    if (status == TL_OK) status = lay_out(writer, &file, error);
    free(file.description);
    return status;
}
