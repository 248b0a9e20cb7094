#include "io/bricks.h"

#include "core/memory.h"
#include "io/samples.h"
#include "io/tasks.h"

#include <stdlib.h>

tl_bricks tl_even_bricks(const int64_t shape[3], const int64_t largest[3])
{
    tl_bricks bricks;
    for (int axis = 0; axis < 3; axis++) {
        bricks.shape[axis] = shape[axis];
        bricks.brick[axis] = tl_ceil_div(shape[axis], tl_ceil_div(shape[axis], largest[axis]));
    }
    return bricks;
}

static int64_t touched(const tl_bricks *bricks, int axis, int64_t first, int64_t length)
{
    return tl_ceil_div(first + length, bricks->brick[axis]) - first / bricks->brick[axis];
}

int64_t tl_count_all_bricks(const tl_bricks *bricks)
{
    int64_t count = 1;
    for (int axis = 0; axis < 3; axis++) count *= touched(bricks, axis, 0, bricks->shape[axis]);
    return count;
}

int64_t tl_count_bricks(const tl_bricks *bricks, const int64_t start[3], const tl_array *region)
{
    int64_t count = 1;
    for (int axis = 0; axis < 3; axis++) count *= touched(bricks, axis, start[axis], region->shape[axis]);
    return count;
}

tl_brick_part tl_brick_part_at(const tl_bricks *bricks, const int64_t start[3], const tl_array *region,
                               int64_t index)
{
    tl_brick_part piece = {.part = *region};
    int64_t stride = 1;
    for (int axis = 2; axis >= 0; axis--) {
        const int64_t length = bricks->brick[axis];
        const int64_t count = touched(bricks, axis, start[axis], region->shape[axis]);
        const int64_t position = piece.position[axis] = start[axis] / length + index % count;
        const int64_t first = tl_max(start[axis], position * length);
        const int64_t end = tl_min(start[axis] + region->shape[axis], (position + 1) * length);
        piece.start[axis] = first - position * length;
        piece.part = tl_array_slice(&piece.part, axis, first - start[axis], end - first);
        piece.number += position * stride;
        stride *= touched(bricks, axis, 0, bricks->shape[axis]);
        index /= count;
    }
    return piece;
}

void tl_mirror_region(int axis, int64_t length, int64_t start[3], tl_array *region)
{
    start[axis] = length - start[axis] - region->shape[axis];
    region->data = tl_array_slice(region, axis, region->shape[axis] - 1, 1).data;
    region->strides[axis] = -region->strides[axis];
}

tl_status tl_pack_brick(const tl_bricks *bricks, const tl_brick_part *piece, tl_array *packed,
                        tl_error *error)
{
    const tl_array *part = &piece->part;
    *packed = tl_host_array(NULL, part->type, part->shape[0], bricks->brick[1], bricks->brick[2]);
    const bool is_padded = tl_element_count(part->shape) < tl_element_count(packed->shape);
    packed->data =
        (is_padded ? tl_allocate : tl_allocate_aligned)(tl_byte_count(packed->shape, part->type), 1, error);
    if (!packed->data) return TL_ERROR_MEMORY;
    tl_array filled = tl_array_region(packed, (int64_t[]){0, 0, 0}, part->shape);
    tl_array_copy(NULL, &filled, part);
    return TL_OK;
}

typedef struct job {
    const tl_brick_source *source;
    const int64_t *start;
    const tl_array *into;
    tl_pool *copy_pool; /* or NULL */
} job;

static tl_status read_brick(void *argument, int64_t index, int worker, tl_error *error)
{
    (void)worker;
    const job *self = argument;
    const tl_brick_source *source = self->source;
    const tl_brick_part piece = tl_brick_part_at(&source->bricks, self->start, self->into, index);
    if (piece.part.type == source->type && tl_array_is_contiguous(&piece.part))
        return source->read(source->argument, &piece, &piece.part, error);
    tl_array staged = tl_contiguous_array(NULL, source->type, TL_HOST, piece.part.shape);
    staged.data = tl_allocate_aligned(tl_byte_count(staged.shape, staged.type), 1, error);
    tl_status status = staged.data ? source->read(source->argument, &piece, &staged, error) : TL_ERROR_MEMORY;
    if (status == TL_OK) tl_array_copy(self->copy_pool, &piece.part, &staged);
    free(staged.data);
    return status;
}

tl_status tl_read_bricks(tl_pool *pool, const tl_brick_source *source, const int64_t start[3],
                         const tl_array *into, tl_error *error)
{
    job self = {source, start, into, source->is_serial ? pool : NULL};
    return tl_run_tasks(source->is_serial ? NULL : pool, tl_count_bricks(&source->bricks, start, into),
                        read_brick, &self, error);
}
