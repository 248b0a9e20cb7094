#include "io/scan/arrange.h"

#include "core/memory.h"
#include "io/scan/missing.h"

#include <inttypes.h>
#include <stdlib.h>

tl_status tl_choose_frames(const tl_settings *settings, tl_stored_scan *data, tl_error *error)
{
    if (!tl_has(settings, TL_KEY_FRAMES)) return TL_OK;
    int64_t first = (int64_t)tl_setting_or(settings, TL_KEY_FRAMES, 0, 0),
            end = (int64_t)tl_setting_or(settings, TL_KEY_FRAMES, 1, 0), count = tl_planned_frames(data);
    if (first >= end || end > count)
        return tl_refuse_setting(settings, TL_KEY_FRAMES, error,
                                 "must be [first, end] with first < end <= %" PRId64
                                 ", the number of frames in %s",
                                 count, data->projections->name);
    if (data->degrees && data->angle_count == count) {
        data->angle_count = end - first;
        memmove(data->degrees, data->degrees + first, (size_t)data->angle_count * sizeof *data->degrees);
    }
    double *kept = tl_allocate(count, sizeof *kept, error);
    if (!kept) return TL_ERROR_MEMORY;
    int64_t *places = data->places.of, present = 0;
    for (int64_t frame = 0; frame < data->projections->info.shape[0]; frame++) {
        const int64_t place = places ? places[frame] : frame;
        if (place < first || place >= end) continue;
        kept[frame] = 1;
        if (places) places[present] = place - first;
        present++;
    }
    data->places.count = end - first;
    data->places.first_number = -1;
    const tl_status status = present ? tl_reader_select(&data->projections, kept, 1, error)
                                     : tl_refuse_setting(settings, TL_KEY_FRAMES, error, "are all missing");
    free(kept);
    return status;
}

typedef struct flipped {
    tl_reader reader;
    tl_reader *source;
    bool rows, columns;
} flipped;

/* Where `size` is a constant, the copies become single moves. */
static inline void reverse(char *items, int64_t count, size_t size)
{
    char held[sizeof(double)];
    for (char *low = items, *high = items + (size_t)(count - 1) * size; low < high;
         low += size, high -= size) {
        memcpy(held, low, size);
        memcpy(low, high, size);
        memcpy(high, held, size);
    }
}

static void reverse_columns(char *row, int64_t columns, size_t size)
{
    if (size == sizeof(uint16_t))
        reverse(row, columns, sizeof(uint16_t));
    else
        reverse(row, columns, size);
}

static void swap_rows(char *restrict a, char *restrict b, size_t bytes)
{
    for (size_t i = 0; i < bytes; i++) {
        char held = a[i];
        a[i] = b[i];
        b[i] = held;
    }
}

static tl_status read_flipped(tl_reader *reader, const int64_t start[3], const tl_array *into,
                              tl_error *error)
{
    const flipped *self = (const flipped *)reader;
    const int64_t *whole = reader->info.shape, rows = into->shape[1], columns = into->shape[2];
    const int64_t from[3] = {start[0], self->rows ? whole[1] - start[1] - rows : start[1],
                             self->columns ? whole[2] - start[2] - columns : start[2]};
    TL_TRY(tl_reader_read(self->source, from, into, error));
    const size_t size = tl_type_size(into->type), row_bytes = (size_t)columns * size;
    for (int64_t frame = 0; frame < into->shape[0]; frame++) {
        char *data = (char *)into->data + (size_t)(frame * rows) * row_bytes;
        for (int64_t row = 0; self->rows && row < rows / 2; row++)
            swap_rows(data + (size_t)row * row_bytes, data + (size_t)(rows - 1 - row) * row_bytes, row_bytes);
        for (int64_t row = 0; self->columns && row < rows; row++)
            reverse_columns(data + (size_t)row * row_bytes, columns, size);
    }
    return TL_OK;
}

static void close_flipped(tl_reader *reader) { tl_reader_free(((flipped *)reader)->source); }

tl_status tl_flip_frames(const tl_settings *settings, tl_reader **reader, tl_error *error)
{
    static const tl_reader_kind KIND = {.read = read_flipped, .close = close_flipped};
    bool rows = tl_is_on(settings, TL_KEY_FLIP_ROWS), columns = tl_is_on(settings, TL_KEY_FLIP_COLUMNS);
    tl_reader *source = *reader;
    if (!source || !(rows || columns)) return TL_OK;
    flipped *made = (flipped *)tl_reader_new(&KIND, sizeof *made, source->name, error);
    if (!made) return TL_ERROR_MEMORY;
    made->source = made->reader.inner = source;
    made->rows = rows;
    made->columns = columns;
    *reader = &made->reader;
    return tl_reader_set_array(*reader, source->info.format, source->info.type, source->info.shape, error);
}
