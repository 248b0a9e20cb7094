#include "io/formats/picture/picture.h"

#include "core/memory.h"
#include "io/bricks.h"

#include <stdlib.h>

typedef struct picture_reader {
    tl_reader reader;
    tl_input input;
    tl_picture_decoder *decode;
} picture_reader;

tl_status tl_describe_picture(tl_picture *picture, tl_type type, int64_t rows, int64_t columns, int channels,
                              tl_error *error)
{
    if (picture->greys && (type != picture->type || rows != picture->rows || columns != picture->columns))
        return TL_FAIL(error, TL_ERROR_INPUT, "the file has changed since it was opened");
    const int64_t shape[3] = {1, rows, columns};
    TL_TRY(tl_check_shape(shape, "the picture", error));
    if (tl_byte_count(shape, type) * channels > TL_MAX_PIECE_BYTES)
        return TL_FAIL(error, TL_ERROR_INPUT, "the picture is past the limit of 1 GiB");
    picture->type = type;
    picture->rows = rows;
    picture->columns = columns;
    return TL_OK;
}

static tl_status read_picture(tl_reader *reader, const int64_t start[3], const tl_array *into,
                              tl_error *error)
{
    const picture_reader *self = (const picture_reader *)reader;
    const int64_t *shape = reader->info.shape;
    tl_picture picture = {&self->input, reader->info.type, shape[1], shape[2], into->data};
    if (into->shape[1] == shape[1] && into->shape[2] == shape[2]) return self->decode(&picture, error);
    picture.greys = tl_allocate_aligned(tl_byte_count(shape, picture.type), 1, error);
    const tl_status status = picture.greys ? self->decode(&picture, error) : TL_ERROR_MEMORY;
    if (status == TL_OK) {
        const tl_array whole = tl_contiguous_array(picture.greys, picture.type, TL_HOST, shape);
        const tl_array part = tl_array_region(&whole, start, into->shape);
        tl_array_copy(NULL, into, &part);
    }
    free(picture.greys);
    return status;
}

static void close_picture(tl_reader *reader) { tl_input_close(&((picture_reader *)reader)->input); }

tl_status tl_open_picture(const char *path, const char *format, tl_picture_decoder *decode,
                          tl_reader **reader, tl_error *error)
{
    static const tl_reader_kind KIND = {.read = read_picture, .close = close_picture};
    *reader = tl_reader_new(&KIND, sizeof(picture_reader), path, error);
    if (!*reader) return TL_ERROR_MEMORY;
    picture_reader *self = (picture_reader *)*reader;
    self->decode = decode;
    TL_TRY(tl_input_open(path, &self->input, error));
    tl_picture picture = {.input = &self->input};
    TL_TRY(decode(&picture, error));
    const int64_t shape[3] = {1, picture.rows, picture.columns};
    memcpy(self->reader.piece, shape, sizeof shape);
    self->reader.info.axes = 2;
    return tl_reader_set_array(*reader, format, picture.type, shape, error);
}
