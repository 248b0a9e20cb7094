/* Plans the filter, and shares its rows among threads. */
#include "backend/cpu/cpu.h"
#include "core/memory.h"

#include <stdatomic.h>
#include <stdlib.h>

enum {
    LINE_FLOATS = 16,
    TASK_SAMPLES = 1 << 16, /* enough work to hide the cost of handing it out */
    SUMMED_COLUMNS = 512    /* by one task */
};

typedef struct frame_sum {
    const tl_array *frames;
    float scale, *sum;
    bool add;
} frame_sum;

static void sum_span(void *argument, int64_t index, int worker)
{
    (void)worker;
    const frame_sum *job = argument;
    const tl_array *frames = job->frames;
    int64_t columns = frames->shape[2], spans = tl_ceil_div(columns, SUMMED_COLUMNS),
            stride = frames->strides[2];
    int64_t row = index / spans, first = index % spans * SUMMED_COLUMNS;
    int64_t count = tl_min(SUMMED_COLUMNS, columns - first);
    double totals[SUMMED_COLUMNS] = {0};
    for (int64_t frame = 0; frame < frames->shape[0]; frame++) {
        int64_t offset = tl_array_offset(frames, frame, row, first);
        switch (frames->type) {
#define ADD_CASE(name, c_type)                                                                               \
    case name:                                                                                               \
        for (int64_t i = 0; i < count; i++)                                                                  \
            totals[i] += (double)((const c_type *)frames->data)[offset + i * stride];                        \
        break;
            TL_FOR_EACH_TYPE(ADD_CASE)
#undef ADD_CASE
        case TL_FLOAT16:
            for (int64_t i = 0; i < count; i++)
                totals[i] += tl_element(frames->data, TL_FLOAT16, offset + i * stride);
            break;
        }
    }
    float *sum = job->sum + row * columns + first;
    for (int64_t i = 0; i < count; i++) sum[i] = (float)((job->add ? sum[i] : 0) + job->scale * totals[i]);
}

static tl_status sum_frames(tl_context *context, const tl_array *frames, float scale, float *sum, bool add,
                            tl_error *error)
{
    (void)error;
    frame_sum job = {.frames = frames, .scale = scale, .add = add};
    job.sum = sum;
    tl_pool_run(context->pool, frames->shape[1] * tl_ceil_div(frames->shape[2], SUMMED_COLUMNS), sum_span,
                &job);
    return TL_OK;
}

typedef struct filter {
    tl_filter_plan plan;
    tl_pool *pool;
    const tl_cpu_kernels *kernels;
    int64_t task_rows, worker_floats;
    float *scratch;
    const tl_filter_batch *batch;
    _Atomic int64_t repaired;
} filter;

static tl_status create(tl_context *context, const tl_filtering *problem, void **state, tl_error *error)
{
    filter *self = *state = tl_allocate(1, sizeof *self, error);
    if (!self) return TL_ERROR_MEMORY;
    tl_filter_plan *plan = &self->plan;
    plan->problem = *problem;
    /* An odd number of cache lines keeps the rows of a transposed block in different cache sets. */
    plan->row_pitch = (tl_ceil_div(problem->columns, LINE_FLOATS) | 1) * LINE_FLOATS;
    self->pool = context->pool;
    self->kernels = tl_cpu_kernels_of(context);
    self->task_rows = tl_round_up(tl_ceil_div(TASK_SAMPLES, problem->length), self->kernels->lanes);
    self->worker_floats = self->kernels->lanes * (plan->row_pitch + problem->length);
    self->scratch = tl_allocate_aligned(tl_pool_size(self->pool) * self->worker_floats, sizeof(float), error);
    plan->taper_gains = tl_allocate(problem->taper + 1, sizeof(float), error);
    if (!self->scratch || !plan->taper_gains) return TL_ERROR_MEMORY;
    for (int64_t distance = 1; distance <= problem->taper; distance++)
        plan->taper_gains[distance] = (float)tl_taper_gain(distance, problem->taper);
    return tl_spectrum_init(&plan->spectrum, problem->length, problem->response, error);
}

static void destroy(void *state)
{
    filter *self = state;
    if (!self) return;
    tl_spectrum_free(&self->plan.spectrum);
    free(self->plan.taper_gains);
    free(self->scratch);
    free(self);
}

static int64_t rows_in_batch(const filter *self)
{
    return self->batch->frames.shape[0] * self->plan.problem.rows;
}

static void filter_task(void *state, int64_t index, int worker)
{
    filter *self = state;
    int64_t lanes = self->kernels->lanes, repaired = 0;
    int64_t end = tl_min((index + 1) * self->task_rows, rows_in_batch(self));
    for (int64_t first = index * self->task_rows; first < end; first += lanes)
        repaired += self->kernels->filter_rows(&self->plan, self->batch, first, tl_min(lanes, end - first),
                                               self->scratch + worker * self->worker_floats);
    if (repaired > 0) self->repaired += repaired;
}

static tl_status run(void *state, const tl_filter_batch *batch, tl_error *error)
{
    (void)error;
    filter *self = state;
    self->batch = batch;
    tl_pool_run(self->pool, tl_ceil_div(rows_in_batch(self), self->task_rows), filter_task, self);
    return TL_OK;
}

static tl_status count_repaired(void *state, int64_t *repaired, tl_error *error)
{
    (void)error;
    *repaired = ((filter *)state)->repaired;
    return TL_OK;
}

const tl_filter_table tl_cpu_filter = {sum_frames, create, run, count_repaired, destroy};
