#include "io/preview/canvas.h"

#ifdef TL_HAVE_PNG

#include "core/memory.h"
#include "io/output.h"

#include <png.h>
#include <stdlib.h>

tl_status tl_save_png(const char *path, bool overwrite, const tl_canvas *canvas, tl_error *error)
{
    png_image image = {.version = PNG_IMAGE_VERSION,
                       .width = (png_uint_32)canvas->width,
                       .height = (png_uint_32)canvas->height,
                       .format = PNG_FORMAT_GRAY};
    png_alloc_size_t bytes = PNG_IMAGE_PNG_SIZE_MAX(image);
    void *encoded = tl_allocate((int64_t)bytes, 1, error);
    if (!encoded) return TL_ERROR_MEMORY;
    tl_status status = TL_ERROR_OUTPUT;
    if (png_image_write_to_memory(&image, encoded, &bytes, 0, canvas->pixels, 0, NULL))
        status = tl_save_bytes(path, overwrite, encoded, (int64_t)bytes, error);
    else
        tl_set_message(error, "%s: the picture cannot be encoded (%s)", path, image.message);
    free(encoded);
    return status;
}

#else

tl_status tl_save_png(const char *path, bool overwrite, const tl_canvas *canvas, tl_error *error)
{
    (void)overwrite;
    (void)canvas;
    return TL_FAIL(error, TL_ERROR_INPUT, "%s: this build of tomolith was made without PNG support", path);
}

#endif
