/* Readers that show another reader's array in a different order. */
#include "io/reader.h"

#include "core/memory.h"
#include "io/bricks.h"

#include <stdlib.h>

typedef struct view {
    tl_reader reader;
    int swapped[2];
    bool flips_rows, flips_columns;
    int64_t *frames; /* of a selection: the source's index for each of ours */
} view;

static void close_view(tl_reader *reader) { free(((view *)reader)->frames); }

static tl_status wrap(tl_reader **reader, const tl_reader_kind *kind, const int64_t shape[3], tl_error *error)
{
    tl_reader *source = *reader, *made = tl_reader_new(kind, sizeof(view), source->name, error);
    if (!made) return TL_ERROR_MEMORY;
    /* The shape is no larger than the source's, so it passes. */
    tl_reader_set_array(made, source->info.format, source->info.type, shape, NULL);
    made->inner = source;
    made->info.values = source->info.values;
    made->info.stored_type = source->info.stored_type;
    memcpy(made->piece, source->piece, sizeof made->piece);
    *reader = made;
    return TL_OK;
}

static void swap(int64_t *values, const int axes[2])
{
    int64_t first = values[axes[0]];
    values[axes[0]] = values[axes[1]];
    values[axes[1]] = first;
}

static tl_status read_swapped(tl_reader *reader, const int64_t start[3], const tl_array *into,
                              tl_error *error)
{
    view *self = (view *)reader;
    int64_t source_start[3] = {start[0], start[1], start[2]};
    tl_array turned = *into;
    swap(source_start, self->swapped);
    swap(turned.shape, self->swapped);
    swap(turned.strides, self->swapped);
    return tl_reader_read(reader->inner, source_start, &turned, error);
}

tl_status tl_reader_swap_axes(tl_reader **reader, int first, int second, tl_error *error)
{
    static const tl_reader_kind KIND = {read_swapped, close_view, true};
    int axes[2] = {first, second};
    tl_file_info info = (*reader)->info;
    swap(info.shape, axes);
    TL_TRY(wrap(reader, &KIND, info.shape, error));
    swap((*reader)->piece, axes);
    memcpy(((view *)*reader)->swapped, axes, sizeof axes);
    return TL_OK;
}

static tl_status read_flipped(tl_reader *reader, const int64_t start[3], const tl_array *into,
                              tl_error *error)
{
    const view *self = (view *)reader;
    int64_t source_start[3] = {start[0], start[1], start[2]};
    tl_array mirrored = *into;
    if (self->flips_rows) tl_mirror_region(1, reader->info.shape[1], source_start, &mirrored);
    if (self->flips_columns) tl_mirror_region(2, reader->info.shape[2], source_start, &mirrored);
    return tl_reader_read(reader->inner, source_start, &mirrored, error);
}

tl_status tl_reader_flip(tl_reader **reader, bool rows, bool columns, tl_error *error)
{
    static const tl_reader_kind KIND = {read_flipped, close_view, true};
    if (!rows && !columns) return TL_OK;
    TL_TRY(wrap(reader, &KIND, (*reader)->info.shape, error));
    ((view *)*reader)->flips_rows = rows;
    ((view *)*reader)->flips_columns = columns;
    return TL_OK;
}

static tl_status read_selected(tl_reader *reader, const int64_t start[3], const tl_array *into,
                               tl_error *error)
{
    view *self = (view *)reader;
    const int64_t *frames = self->frames + start[0];
    for (int64_t first = 0, end = 0; first < into->shape[0]; first = end) {
        while (end < into->shape[0] && frames[end] - frames[first] == end - first) end++;
        tl_array run = tl_array_slice(into, 0, first, end - first);
        TL_TRY(tl_reader_read(reader->inner, (int64_t[]){frames[first], start[1], start[2]}, &run, error));
    }
    return TL_OK;
}

tl_status tl_reader_select(tl_reader **reader, const double *keys, double wanted, tl_error *error)
{
    static const tl_reader_kind KIND = {read_selected, close_view, true};
    const int64_t *shape = (*reader)->info.shape;
    int64_t count = 0, *frames = tl_allocate(shape[0], sizeof *frames, error);
    if (!frames) return TL_ERROR_MEMORY;
    for (int64_t frame = 0; frame < shape[0]; frame++)
        if (keys[frame] == wanted) frames[count++] = frame;
    if (count == 0) {
        free(frames);
        tl_reader_free(*reader);
        *reader = NULL;
        return TL_OK;
    }
    tl_status status = wrap(reader, &KIND, (int64_t[]){count, shape[1], shape[2]}, error);
    if (status == TL_OK)
        ((view *)*reader)->frames = frames;
    else
        free(frames);
    return status;
}
