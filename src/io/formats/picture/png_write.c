/* Writes grey pictures of 8 bits. */
#include "core/memory.h"
#include "io/format.h"

#include <inttypes.h>
#include <png.h>
#include <stdlib.h>

static tl_status append_picture(tl_writer *writer, const tl_array *frame, tl_error *error)
{
    png_image image = {.version = PNG_IMAGE_VERSION,
                       .width = (png_uint_32)frame->shape[2],
                       .height = (png_uint_32)frame->shape[1],
                       .format = PNG_FORMAT_GRAY};
    png_alloc_size_t bytes = PNG_IMAGE_PNG_SIZE_MAX(image);
    void *encoded = tl_allocate((int64_t)bytes, 1, error);
    if (!encoded) return TL_ERROR_MEMORY;
    tl_status status = TL_ERROR_OUTPUT;
    if (png_image_write_to_memory(&image, encoded, &bytes, 0, frame->data, 0, NULL))
        status = tl_output_write(&writer->output, encoded, (int64_t)bytes, error);
    else
        tl_set_message(error, "%s: the picture cannot be encoded (%s)", writer->name, image.message);
    free(encoded);
    return status;
}

tl_status tl_png_start(tl_writer *writer, tl_error *error)
{
    static const tl_writer_kind KIND = {.append = append_picture, .commit = tl_commit_file};
    if (writer->type != TL_UINT8)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "%s: a PNG cannot hold %s values, so use .npy, .tif, .h5 or .raw", writer->name,
                       tl_type_name(writer->type));
    if (writer->shape[0] > 1)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "%s: a PNG holds one picture, so put #### in the name for a series of %" PRId64,
                       writer->name, writer->shape[0]);
    writer->kind = &KIND;
    return TL_OK;
}
