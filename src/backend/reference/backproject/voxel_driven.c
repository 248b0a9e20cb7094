#include "backend/reference/reference.h"
#include "core/memory.h"

#include <stdlib.h>

static double bilinear(const tl_backprojection *problem, const float *view, int64_t pitch, double column,
                       double row)
{
    double sum = 0;
    int64_t left = (int64_t)floor(column), top = (int64_t)floor(row);
    for (int64_t r = tl_max(top, 0); r <= tl_min(top + 1, problem->rows - 1); r++)
        for (int64_t c = tl_max(left, 0); c <= tl_min(left + 1, problem->columns - 1); c++)
            sum += view[r * pitch + c] * (1 - fabs(row - (double)r)) * (1 - fabs(column - (double)c));
    return sum;
}

double tl_reference_voxel(const tl_backprojection *problem, const tl_view_batch *batch, int64_t x, int64_t y,
                          int64_t z)
{
    double sum = 0;
    for (int64_t view = 0; view < batch->count; view++) {
        const tl_view_map *map = &problem->maps[batch->first + view];
        double depth = tl_linear_form(map->depth, (double)x, (double)y, (double)z);
        double column = tl_linear_form(map->column, (double)x, (double)y, (double)z) / depth;
        double row = tl_linear_form(map->row, (double)x, (double)y, (double)z) / depth;
        sum +=
            bilinear(problem, batch->data + view * problem->rows * batch->pitch, batch->pitch, column, row) /
            (problem->plain ? 1 : depth * depth);
    }
    return sum;
}

typedef struct backprojector {
    tl_pool *pool;
    tl_backprojection problem;
    const tl_view_batch *batch;
    float *volume;
    bool add;
} backprojector;

static tl_status create(tl_context *context, const tl_backprojection *problem, void **state,
                        const char **kernel, tl_error *error)
{
    backprojector *self = *state = tl_allocate(1, sizeof *self, error);
    if (!self) return TL_ERROR_MEMORY;
    *self = (backprojector){.pool = context->pool, .problem = *problem};
    *kernel = "reference";
    return TL_OK;
}

static void fill_line(void *state, int64_t line, int worker)
{
    (void)worker;
    const backprojector *self = state;
    const int64_t *size = self->problem.size;
    float *voxels = self->volume + line * size[0];
    for (int64_t x = 0; x < size[0]; x++)
        voxels[x] = (float)((self->add ? voxels[x] : 0) + tl_reference_voxel(&self->problem, self->batch, x,
                                                                             line % size[1], line / size[1]));
}

static tl_status run(void *state, const tl_view_batch *batch, float *volume, bool add, tl_error *error)
{
    (void)error;
    backprojector *self = state;
    self->batch = batch;
    self->volume = volume;
    self->add = add;
    tl_pool_run(self->pool, self->problem.size[1] * self->problem.size[2], fill_line, self);
    return TL_OK;
}

const tl_backprojector_table tl_reference_backprojector = {create, run, free};
