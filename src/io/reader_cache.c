/* A reader that keeps the rows that it has read from another. */
#include "core/memory.h"
#include "io/reader.h"

#include <stdlib.h>

typedef struct block {
    struct block *next;
    max_align_t samples[];
} block;

typedef struct cache {
    tl_reader reader;
    int64_t *room;
    void **rows; /* [frame][row], into the blocks; NULL for one that is not kept */
    block *blocks;
} cache;

static void **row_at(const cache *self, int64_t frame, int64_t row)
{
    return &self->rows[frame * self->reader.info.shape[1] + row];
}

/* The box of whole rows around those of a region that are not kept. Its shape is empty if they all are. */
static void find_missing(const cache *self, const int64_t start[3], const int64_t shape[3], int64_t first[3],
                         int64_t missing[3])
{
    int64_t end[2] = {0, 0};
    first[0] = first[1] = INT64_MAX;
    for (int64_t frame = start[0]; frame < start[0] + shape[0]; frame++)
        for (int64_t row = start[1]; row < start[1] + shape[1]; row++) {
            const int64_t at[] = {frame, row};
            for (int axis = 0; axis < 2 && !*row_at(self, frame, row); axis++) {
                first[axis] = tl_min(first[axis], at[axis]);
                end[axis] = tl_max(end[axis], at[axis] + 1);
            }
        }
    for (int axis = 0; axis < 2; axis++) missing[axis] = tl_max(end[axis] - first[axis], 0);
    first[2] = 0;
    missing[2] = self->reader.info.shape[2];
}

static tl_status keep(cache *self, const int64_t first[3], const int64_t shape[3], tl_error *error)
{
    const tl_type type = self->reader.info.type;
    const int64_t bytes = tl_byte_count(shape, type);
    block *added = tl_allocate(1, sizeof *added + (size_t)bytes, error);
    if (!added) return TL_ERROR_MEMORY;
    added->next = self->blocks;
    self->blocks = added;
    *self->room -= bytes;
    const tl_array into = tl_contiguous_array(added->samples, type, TL_HOST, shape);
    TL_TRY(tl_reader_read(self->reader.inner, first, &into, error));
    for (int64_t line = 0; line < shape[0] * shape[1]; line++)
        *row_at(self, first[0] + line / shape[1], first[1] + line % shape[1]) =
            (char *)added->samples + line * shape[2] * (int64_t)tl_type_size(type);
    return TL_OK;
}

static tl_status read_kept(tl_reader *reader, const int64_t start[3], const tl_array *into, tl_error *error)
{
    cache *self = (cache *)reader;
    const tl_type type = reader->info.type;
    int64_t first[3], missing[3];
    find_missing(self, start, into->shape, first, missing);
    if (missing[0] > 0) {
        if (tl_byte_count(missing, type) > *self->room)
            return tl_reader_read(reader->inner, start, into, error);
        TL_TRY(keep(self, first, missing, error));
    }
    for (int64_t frame = 0; frame < into->shape[0]; frame++) {
        const tl_array to_frame = tl_array_slice(into, 0, frame, 1);
        for (int64_t row = 0; row < into->shape[1]; row++) {
            const tl_array kept = tl_host_array(*row_at(self, start[0] + frame, start[1] + row), type, 1, 1,
                                                reader->info.shape[2]);
            const tl_array from = tl_array_slice(&kept, 2, start[2], into->shape[2]),
                           to = tl_array_slice(&to_frame, 1, row, 1);
            tl_array_copy(NULL, &to, &from);
        }
    }
    return TL_OK;
}

static void close_cache(tl_reader *reader)
{
    cache *self = (cache *)reader;
    for (block *next = NULL; self->blocks; self->blocks = next) {
        next = self->blocks->next;
        free(self->blocks);
    }
    free((void *)self->rows);
    reader->inner = NULL; /* which is only borrowed */
}

tl_status tl_open_cache(tl_reader *source, int64_t *room, tl_reader **reader, tl_error *error)
{
    static const tl_reader_kind KIND = {read_kept, close_cache, true};
    *reader = tl_reader_new(&KIND, sizeof(cache), source->name, error);
    if (!*reader) return TL_ERROR_MEMORY;
    cache *self = (cache *)*reader;
    self->reader.info = source->info;
    self->reader.inner = source;
    memcpy(self->reader.piece, source->piece, sizeof source->piece);
    const int64_t rows = source->info.shape[0] * source->info.shape[1];
    self->room = room;
    *room -= rows * (int64_t)sizeof *self->rows;
    self->rows = (void **)tl_allocate(rows, sizeof *self->rows, error);
    return self->rows ? TL_OK : TL_ERROR_MEMORY;
}
