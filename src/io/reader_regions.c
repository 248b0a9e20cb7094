/* A caller's region, of any type and strides, as the contiguous parts that a format reads. */
#include "io/bricks.h"
#include "io/reader.h"
#include "io/tasks.h"

#include <inttypes.h>

void tl_reader_set_threads(tl_reader *reader, int64_t threads)
{
    for (; reader; reader = reader->inner) {
        if (reader->threads == threads) continue;
        tl_pool_free(reader->pool);
        reader->pool = NULL;
        reader->threads = threads;
    }
}

tl_pool *tl_reader_pool(tl_reader *reader)
{
    if (!reader->pool) tl_pool_create(reader->threads, &reader->pool, NULL);
    return reader->pool;
}

int64_t tl_reader_decoded_rows(const tl_reader *reader)
{
    while (reader && reader->piece[1] == 0) reader = reader->inner;
    return reader ? reader->piece[1] : 0;
}

typedef struct job {
    tl_reader *reader;
    const int64_t *start;
    tl_bricks parts; /* of the region */
} job;

static tl_status read_part(void *argument, const tl_brick_part *piece, const tl_array *into, tl_error *error)
{
    const job *self = argument;
    int64_t start[3];
    for (int axis = 0; axis < 3; axis++)
        start[axis] = self->start[axis] + piece->position[axis] * self->parts.brick[axis];
    return self->reader->kind->read(self->reader, start, into, error);
}

static tl_status read_in_parts(tl_reader *reader, const int64_t start[3], const tl_array *into,
                               tl_error *error)
{
    enum { TASK_BYTES = 512 << 10 };
    int64_t part[3] = {tl_staged_frames(into->shape, reader->info.type), into->shape[1], into->shape[2]};
    if (reader->concurrent) {
        /* A part of a row costs about as much as all of it. */
        int64_t rows =
            tl_ceil_div(TASK_BYTES, reader->info.shape[2] * (int64_t)tl_type_size(reader->info.type));
        part[0] = tl_max(1, rows / into->shape[1]);
        part[1] = rows;
    } else if (into->type == reader->info.type && tl_array_is_contiguous(into)) {
        part[0] = into->shape[0];
    }
    job self = {reader, start, tl_even_bricks(into->shape, part)};
    const tl_brick_source source = {self.parts, reader->info.type, read_part, &self, !reader->concurrent};
    return tl_read_bricks(tl_reader_pool(reader), &source, (int64_t[]){0, 0, 0}, into, error);
}

tl_status tl_reader_read(tl_reader *reader, const int64_t start[3], const tl_array *into, tl_error *error)
{
    static const char *const AXES[] = {"frames", "rows", "columns"};
    tl_array region;
    TL_TRY(tl_blame(error,
                    tl_import_channels(into, reader->info.channels, "the region to read", &region, error),
                    reader->name));
    if (region.device != TL_HOST)
        return TL_FAIL(error, TL_ERROR_INPUT, "%s can be read only into host memory", reader->name);
    for (int axis = 0; axis < 3; axis++)
        if (start[axis] < 0 || start[axis] > reader->info.shape[axis] - region.shape[axis])
            return TL_FAIL(error, TL_ERROR_INPUT,
                           "%s has %" PRId64 " %s, so %" PRId64 " cannot be read from index %" PRId64,
                           reader->name, reader->info.shape[axis], AXES[axis], region.shape[axis],
                           start[axis]);
    if (reader->kind->delegates) return reader->kind->read(reader, start, &region, error);
    return tl_blame(error, read_in_parts(reader, start, &region, error), reader->name);
}
