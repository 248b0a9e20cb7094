/* Posed projections on the host, a row to a task. */
#include "backend/backend.h"
#include "backend/posing.h"
#include "core/memory.h"

#include <stdlib.h>

typedef struct radiograph {
    const tl_posing *job;
    tl_affine map;
    float *pixels;
    tl_affine *row_gradients; /* or NULL */
} radiograph;

static void trace_row(void *argument, int64_t row, int worker)
{
    (void)worker;
    const radiograph *self = argument;
    const int64_t columns = self->job->space.columns;
    float *pixels = self->pixels + row * columns;
    tl_affine gradient = {0};
    for (int64_t column = 0; column < columns; column++) {
        if (self->row_gradients)
            tl_posed_pixel(self->job, &self->map, column, row, pixels[column], &gradient);
        else
            pixels[column] = (float)tl_posed_pixel(self->job, &self->map, column, row, 0, NULL);
    }
    if (self->row_gradients) self->row_gradients[row] = gradient;
}

static tl_status pose(tl_context *context, const tl_posing *job, tl_error *error)
{
    const int64_t rows = job->space.rows;
    tl_affine *parts = job->gradients ? tl_allocate(rows, sizeof *parts, error) : NULL;
    if (job->gradients && !parts) return TL_ERROR_MEMORY;
    for (int64_t index = 0; index < job->count; index++) {
        radiograph one = {job, tl_posed_map(job, index, 0, 0), job->pixels + index * job->pose_pixels, parts};
        tl_pool_run(context->pool, rows, trace_row, &one);
        if (!parts) continue;
        for (int64_t row = 1; row < rows; row++)
            for (int i = 0; i < 12; i++) parts->rows[i / 4][i % 4] += parts[row].rows[i / 4][i % 4];
        double *gradient = job->gradients + index * job->numbers;
        for (int i = 0; i < job->numbers; i++)
            gradient[i] = (job->adds ? gradient[i] : 0) + tl_pose_derivative(job, index, i, parts);
    }
    free(parts);
    return TL_OK;
}

const tl_gradient_table tl_reference_gradient = {pose};
