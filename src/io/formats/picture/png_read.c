/* The samples of a PNG as they are stored. Its gamma and profiles only say how to show them. */
#include "core/memory.h"
#include "io/formats/grey.h"
#include "io/formats/picture/picture.h"

#include <errno.h>
#include <png.h>
#include <stdlib.h>

typedef struct decoding {
    tl_picture *picture;
    tl_error *error;
    tl_status status;
    int64_t offset;
    png_structp png;
    png_infop info;
    png_bytep colours; /* the whole picture, where it has several channels */
} decoding;

static void give_up(png_structp png, const char *reason)
{
    decoding *self = png_get_error_ptr(png);
    if (self->status == TL_OK)
        self->status = errno == ENOMEM ? TL_OUT_OF_MEMORY(self->error)
                                       : TL_FAIL(self->error, TL_ERROR_INPUT,
                                                 "the file is damaged or not a PNG (%s)", reason);
    png_longjmp(png, 1);
}

static void pass_over(png_structp png, const char *warning) { (void)png, (void)warning; }

static void read_bytes(png_structp png, png_bytep into, size_t bytes)
{
    decoding *self = png_get_io_ptr(png);
    self->status = tl_input_read(self->picture->input, self->offset, into, (int64_t)bytes, self->error);
    self->offset += (int64_t)bytes;
    if (self->status != TL_OK) png_error(png, "");
}

static tl_status read_header(const decoding *self)
{
    enum { BEST_DEFLATE_RATIO = 1032 };
    png_structp png = self->png;
    png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, NULL, -1); /* so no text is inflated */
    png_read_info(png, self->info);
    const int64_t rows = png_get_image_height(png, self->info);
    TL_TRY(tl_describe_picture(self->picture, png_get_bit_depth(png, self->info) == 16 ? TL_UINT16 : TL_UINT8,
                               rows, png_get_image_width(png, self->info), png_get_channels(png, self->info),
                               self->error));
    return tl_expect_expansion(self->picture->input->bytes, rows * (int64_t)png_get_rowbytes(png, self->info),
                               BEST_DEFLATE_RATIO, self->error);
}

static tl_status look_up_greys(const decoding *self, int64_t count)
{
    tl_palette palette = {0};
    png_colorp entries = NULL;
    png_get_PLTE(self->png, self->info, &entries, &palette.count);
    for (int i = 0; i < palette.count; i++)
        memcpy(palette.colours[i], (uint8_t[]){entries[i].red, entries[i].green, entries[i].blue}, 3);
    return tl_look_up_greys(&palette, self->picture->greys, count, self->error);
}

static tl_status read_pixels(decoding *self)
{
    png_structp png = self->png;
    const tl_picture *picture = self->picture;
    png_set_packing(png);
    if (TL_LITTLE_ENDIAN) png_set_swap(png);
    const int passes = png_set_interlace_handling(png), channels = png_get_channels(png, self->info);
    png_read_update_info(png, self->info);
    const int64_t row_bytes = (int64_t)png_get_rowbytes(png, self->info),
                  count = picture->rows * picture->columns;
    if (channels > 1) self->colours = tl_allocate_aligned(picture->rows, (size_t)row_bytes, self->error);
    png_bytep samples = channels > 1 ? self->colours : picture->greys;
    if (!samples) return TL_ERROR_MEMORY;
    for (int pass = 0; pass < passes; pass++)
        for (int64_t row = 0; row < picture->rows; row++) png_read_row(png, samples + row * row_bytes, NULL);
    png_read_end(png, NULL); /* which checks the last sum */
    if (png_get_color_type(png, self->info) == PNG_COLOR_TYPE_PALETTE) return look_up_greys(self, count);
    if (channels == 1) return TL_OK;
    return tl_keep_greys(samples, count, channels, channels >= 3 ? 3 : 1, tl_type_size(picture->type),
                         picture->greys, self->error);
}

static tl_status try_to_decode(decoding *self)
{
    if (setjmp(png_jmpbuf(self->png))) return self->status;
    png_set_read_fn(self->png, self, read_bytes);
    TL_TRY(read_header(self));
    return self->picture->greys ? read_pixels(self) : TL_OK;
}

static tl_status decode(tl_picture *picture, tl_error *error)
{
    decoding self = {.picture = picture, .error = error};
    errno = 0;
    self.png = png_create_read_struct(PNG_LIBPNG_VER_STRING, &self, give_up, pass_over);
    self.info = png_create_info_struct(self.png);
    const tl_status status = self.info ? try_to_decode(&self) : TL_OUT_OF_MEMORY(error);
    png_destroy_read_struct(&self.png, &self.info, NULL);
    free(self.colours);
    return status;
}

tl_status tl_png_open(const char *path, const tl_reader_options *options, tl_reader **reader, tl_error *error)
{
    (void)options;
    return tl_open_picture(path, "PNG", decode, reader, error);
}
