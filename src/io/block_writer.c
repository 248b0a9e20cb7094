/* One file in which every sample has its place from the start, so that any thread or process can write it. */
#include "io/bricks.h"
#include "io/mapping.h"
#include "io/tasks.h"
#include "io/writer.h"

#include <stdlib.h>

/* Neighbouring bricks share large pages, which two threads would compete to make. */
enum { TASK_BRICKS = 8 };

typedef struct job {
    const tl_writer *writer;
    const tl_array *frames;
    int64_t start[3];
    int64_t first, end; /* the part of the file that the frames lie in */
    tl_bricks bricks;
    tl_mapping mapping;
} job;

static tl_status write_page(void *argument, int64_t index, int worker, tl_error *error)
{
    (void)worker;
    const job *self = argument;
    const int64_t page = (self->first / TL_LARGE_PAGE + index) * TL_LARGE_PAGE,
                  first = tl_max(page, self->first);
    return tl_mapping_write(&self->mapping, first, (const char *)self->frames->data + (first - self->first),
                            tl_min(page + TL_LARGE_PAGE, self->end) - first, error);
}

static tl_status write_brick(const job *self, int64_t index, tl_error *error)
{
    const tl_brick_part piece = tl_brick_part_at(&self->bricks, self->start, self->frames, index);
    tl_array packed;
    TL_TRY(tl_pack_brick(&self->bricks, &piece, &packed, error));
    const int64_t depth = self->bricks.brick[0];
    const int64_t frame_bytes = tl_byte_count(self->bricks.brick, packed.type) / depth;
    const int64_t offset =
        self->writer->layout.offset + (piece.number * depth + piece.start[0]) * frame_bytes;
    tl_status status =
        tl_mapping_write(&self->mapping, offset, packed.data, packed.shape[0] * frame_bytes, error);
    free(packed.data);
    return status;
}

static tl_status write_bricks(void *argument, int64_t index, int worker, tl_error *error)
{
    (void)worker;
    const job *self = argument;
    const int64_t end =
        tl_min((index + 1) * TASK_BRICKS, tl_count_bricks(&self->bricks, self->start, self->frames));
    for (int64_t brick = index * TASK_BRICKS; brick < end; brick++) TL_TRY(write_brick(self, brick, error));
    return TL_OK;
}

static tl_status write_frames(tl_writer *writer, int64_t first, const tl_array *frames, tl_error *error)
{
    job self = {.writer = writer, .frames = frames, .start = {first, 0, 0}};
    const bool has_bricks = writer->layout.brick[0] > 0;
    const int64_t frame[3] = {1, frames->shape[1], frames->shape[2]};
    memcpy(self.bricks.shape, frame, sizeof frame);
    memcpy(self.bricks.brick, has_bricks ? writer->layout.brick : frame, sizeof frame);
    const int64_t depth = self.bricks.brick[0];
    const int64_t layer_bytes =
        tl_count_all_bricks(&self.bricks) * tl_byte_count(self.bricks.brick, frames->type);
    self.bricks.shape[0] = writer->shape[0];
    self.first = writer->layout.offset + first / depth * layer_bytes;
    self.end = writer->layout.offset + tl_ceil_div(first + frames->shape[0], depth) * layer_bytes;
    self.mapping = tl_map_output(&writer->output, self.first, self.end);
    const int64_t tasks = has_bricks
                              ? tl_ceil_div(tl_count_bricks(&self.bricks, self.start, frames), TASK_BRICKS)
                              : tl_ceil_div(self.end, TL_LARGE_PAGE) - self.first / TL_LARGE_PAGE;
    tl_status status =
        tl_run_tasks(writer->pool, tasks, has_bricks ? write_bricks : write_page, &self, error);
    tl_unmap(&self.mapping);
    return status;
}

static int64_t offset_of_row(const tl_writer *writer, int64_t frame, int64_t row)
{
    return writer->layout.offset +
           (frame * writer->shape[1] + row) * writer->shape[2] * (int64_t)tl_type_size(writer->type);
}

static tl_status write_rows_of_frame(void *argument, int64_t index, int worker, tl_error *error)
{
    (void)worker;
    const job *self = argument;
    const tl_array rows = tl_array_slice(self->frames, 0, index, 1);
    return tl_mapping_write(&self->mapping,
                            offset_of_row(self->writer, self->start[0] + index, self->start[1]), rows.data,
                            tl_byte_count(rows.shape, rows.type), error);
}

static tl_status write_rows(tl_writer *writer, const int64_t start[3], const tl_array *rows, tl_error *error)
{
    job self = {.writer = writer, .frames = rows, .start = {start[0], start[1], 0}};
    self.mapping = tl_map_output(&writer->output, offset_of_row(writer, start[0], 0),
                                 offset_of_row(writer, start[0] + rows->shape[0], 0));
    tl_status status = tl_run_tasks(writer->pool, rows->shape[0], write_rows_of_frame, &self, error);
    tl_unmap(&self.mapping);
    return status;
}

void tl_use_layout(tl_writer *writer)
{
    static const tl_writer_kind KIND = {
        .write = write_frames, .write_rows = write_rows, .commit = tl_commit_file};
    writer->kind = &KIND;
    writer->takes_rows = writer->layout.brick[0] == 0;
}

tl_status tl_start_block(tl_writer *writer, int64_t offset, tl_error *error)
{
    writer->layout.offset = offset;
    tl_use_layout(writer);
    return tl_output_reserve(&writer->output, offset + tl_writer_bytes(writer), error);
}
