/* Uncompressed TIFF stacks, with one strip to a page. */
#include "core/memory.h"
#include "io/format.h"
#include "io/formats/imagej.h"
#include "io/formats/tiff.h"
#include "io/path.h"

#include <stdlib.h>

static bool describe_grid(TIFF *handle, const tl_grid *grid)
{
    return TIFFSetField(handle, TIFFTAG_RESOLUTIONUNIT, RESUNIT_NONE) &&
           TIFFSetField(handle, TIFFTAG_XRESOLUTION, 1 / grid->voxel[0]) &&
           TIFFSetField(handle, TIFFTAG_YRESOLUTION, 1 / grid->voxel[1]);
}

static tl_status describe(tl_writer *writer, tl_tiff *tiff, tl_error *error)
{
    if (!writer->has_grid && !writer->recipe && !writer->unit && !tl_writer_is_scaled(writer)) return TL_OK;
    char *description = NULL;
    tl_status status = tl_imagej_describe(writer, &description, error);
    if (status == TL_OK && !(TIFFSetField(tiff->handle, TIFFTAG_IMAGEDESCRIPTION, description) &&
                             (!writer->has_grid || describe_grid(tiff->handle, &writer->grid))))
        status = tl_output_failure(&writer->output, tl_tiff_cause(tiff), error);
    free(description);
    return status;
}

/* The first directory goes before its samples. Were a long description to follow them, tifffile would take it
 * for the other pages, stored end to end. */
static bool write_page(TIFF *handle, const tl_array *frame, bool is_first)
{
    char kind = tl_type_kind(frame->type);
    int format = kind == 'f' ? SAMPLEFORMAT_IEEEFP : kind == 'i' ? SAMPLEFORMAT_INT : SAMPLEFORMAT_UINT;
    tmsize_t bytes = tl_byte_count(frame->shape, frame->type);
    return TIFFSetField(handle, TIFFTAG_IMAGEWIDTH, (uint32_t)frame->shape[2]) &&
           TIFFSetField(handle, TIFFTAG_IMAGELENGTH, (uint32_t)frame->shape[1]) &&
           TIFFSetField(handle, TIFFTAG_ROWSPERSTRIP, (uint32_t)frame->shape[1]) &&
           TIFFSetField(handle, TIFFTAG_BITSPERSAMPLE, (int)(8 * tl_type_size(frame->type))) &&
           TIFFSetField(handle, TIFFTAG_SAMPLEFORMAT, format) &&
           TIFFSetField(handle, TIFFTAG_SAMPLESPERPIXEL, 1) &&
           TIFFSetField(handle, TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK) &&
           TIFFSetField(handle, TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG) &&
           (!is_first || TIFFCheckpointDirectory(handle)) &&
           TIFFWriteRawStrip(handle, 0, frame->data, bytes) == bytes && TIFFWriteDirectory(handle);
}

static tl_status append_pages(tl_writer *writer, const tl_array *frames, tl_error *error)
{
    tl_tiff *tiff = writer->state;
    bool good = true;
    for (int64_t i = 0; i < frames->shape[0] && good; i++) {
        tl_array frame = tl_array_slice(frames, 0, i, 1);
        good = write_page(tiff->handle, &frame, writer->written + i == 0);
    }
    if (!good || writer->written + frames->shape[0] == writer->shape[0]) tl_tiff_detach(tiff);
    return good && !tiff->system_error ? TL_OK
                                       : tl_output_failure(&writer->output, tl_tiff_cause(tiff), error);
}

static void close_tiff(tl_writer *writer)
{
    tl_tiff_detach(writer->state);
    free(writer->state);
}

tl_status tl_tiff_start(tl_writer *writer, tl_error *error)
{
    static const tl_writer_kind KIND = {append_pages, tl_commit_file, close_tiff};
    enum { HEADER_BYTES = 4 * TL_MAX_RECIPE_BYTES, DIRECTORY_BYTES = 256 }; /* upper bounds */
    tl_tiff *tiff = writer->state = tl_allocate(1, sizeof *tiff, error);
    if (!tiff) return TL_ERROR_MEMORY;
    writer->kind = &KIND;
    int64_t bytes =
        HEADER_BYTES + writer->shape[0] * DIRECTORY_BYTES + tl_byte_count(writer->shape, writer->type);
    bool big = bytes > UINT32_MAX || tl_has_extension(writer->name, "btf tf8");
    if (tl_tiff_attach(tiff, writer->output.descriptor, big ? "w8" : "w"))
        return describe(writer, tiff, error);
    return tl_output_failure(&writer->output, tl_tiff_cause(tiff), error);
}
