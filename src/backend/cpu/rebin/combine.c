/* Blends whole rows first, which the compiler vectorises, and then gathers along the one that results. */
#include "backend/cpu/cpu.h"
#include "core/memory.h"

#include <stdlib.h>

enum { TASK_ROWS = 8 };

typedef struct combiner {
    const tl_combining *job;
    float *scratch; /* a row for each thread */
    int64_t pitch;
} combiner;

static void combine_row(const tl_combining *job, int64_t line, float *restrict blend)
{
    const tl_sparse *rows = &job->rows, *columns = &job->columns;
    const int64_t row = line % rows->outputs, width = columns->inputs;
    const float *frame = job->from + line / rows->outputs * rows->inputs * width;
    memset(blend, 0, (size_t)width * sizeof *blend);
    for (int32_t i = rows->starts[row]; i < rows->starts[row + 1]; i++) {
        const float *from = frame + rows->entries[i].input * width, weight = rows->entries[i].weight;
        for (int64_t column = 0; column < width; column++) blend[column] += weight * from[column];
    }
    float *to = job->to + line * columns->outputs;
    for (int64_t column = 0; column < columns->outputs; column++) {
        float sum = 0;
        for (int32_t i = columns->starts[column]; i < columns->starts[column + 1]; i++)
            sum += columns->entries[i].weight * blend[columns->entries[i].input];
        to[column] = job->add ? to[column] + sum : sum;
    }
}

static void combine_rows(void *argument, int64_t task, int worker)
{
    const combiner *self = argument;
    const int64_t end = tl_min((task + 1) * TASK_ROWS, self->job->frames * self->job->rows.outputs);
    for (int64_t line = task * TASK_ROWS; line < end; line++)
        combine_row(self->job, line, self->scratch + worker * self->pitch);
}

tl_status tl_cpu_combine(tl_context *context, const tl_combining *job, tl_error *error)
{
    combiner self = {.job = job, .pitch = tl_round_up(job->columns.inputs, TL_PITCH_MULTIPLE)};
    self.scratch = tl_allocate_aligned(tl_pool_size(context->pool) * self.pitch, sizeof(float), error);
    if (!self.scratch) return TL_ERROR_MEMORY;
    tl_pool_run(context->pool, tl_ceil_div(job->frames * job->rows.outputs, TASK_ROWS), combine_rows, &self);
    free(self.scratch);
    return TL_OK;
}
