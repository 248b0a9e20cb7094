/* One file in which every sample has its place from the start, so that any thread or process can write it. */
#include "io/bricks.h"
#include "io/tasks.h"
#include "io/writer.h"

#include <stdlib.h>

enum { TASK_BYTES = 4 << 20 };

typedef struct job {
    const tl_writer *writer;
    const tl_array *frames;
    int64_t start[3];
    tl_bricks bricks;
} job;

static tl_status write_run(void *argument, int64_t index, int worker, tl_error *error)
{
    (void)worker;
    const job *self = argument;
    const int64_t bytes = tl_byte_count(self->frames->shape, self->frames->type), done = index * TASK_BYTES;
    const int64_t offset = self->writer->layout.offset + self->start[0] * (bytes / self->frames->shape[0]);
    return tl_output_write_at(&self->writer->output, offset + done, (const char *)self->frames->data + done,
                              tl_min(TASK_BYTES, bytes - done), error);
}

static tl_status write_brick(void *argument, int64_t index, int worker, tl_error *error)
{
    (void)worker;
    const job *self = argument;
    const tl_brick_part piece = tl_brick_part_at(&self->bricks, self->start, self->frames, index);
    tl_array packed;
    TL_TRY(tl_pack_brick(&self->bricks, &piece, &packed, error));
    const int64_t depth = self->bricks.brick[0];
    const int64_t frame_bytes = tl_byte_count(self->bricks.brick, packed.type) / depth;
    const int64_t offset =
        self->writer->layout.offset + (piece.number * depth + piece.start[0]) * frame_bytes;
    tl_status status =
        tl_output_write_at(&self->writer->output, offset, packed.data, packed.shape[0] * frame_bytes, error);
    free(packed.data);
    return status;
}

static tl_status write_frames(tl_writer *writer, int64_t first, const tl_array *frames, tl_error *error)
{
    job self = {.writer = writer, .frames = frames, .start = {first, 0, 0}};
    if (!writer->layout.brick[0])
        return tl_run_tasks(writer->pool, tl_ceil_div(tl_byte_count(frames->shape, frames->type), TASK_BYTES),
                            write_run, &self, error);
    memcpy(self.bricks.shape, writer->shape, sizeof writer->shape);
    memcpy(self.bricks.brick, writer->layout.brick, sizeof writer->layout.brick);
    return tl_run_tasks(writer->pool, tl_count_bricks(&self.bricks, self.start, frames), write_brick, &self,
                        error);
}

void tl_use_layout(tl_writer *writer)
{
    static const tl_writer_kind KIND = {.write = write_frames, .commit = tl_commit_file};
    writer->kind = &KIND;
    writer->frame_multiple = tl_max(1, writer->layout.brick[0]);
}

tl_status tl_start_block(tl_writer *writer, int64_t offset, tl_error *error)
{
    writer->layout.offset = offset;
    tl_use_layout(writer);
    return tl_output_reserve(&writer->output, offset + tl_writer_bytes(writer), error);
}
