#include "backend/vectors.h"

enum { LEAST_PART = 1 << 14 };

typedef struct step_job {
    const tl_vector_call *call;
    float coefficient;
    int64_t part;
    double sums[TL_VECTOR_PARTS][2];
} step_job;

static void step_part(void *argument, int64_t index, int worker)
{
    (void)worker;
    step_job *job = argument;
    const tl_vector_call call = *job->call;
    const float coefficient = job->coefficient;
    const int64_t first = index * job->part, end = tl_min(first + job->part, call.count);
    double sums[2] = {0, 0};
    switch (call.step) {
#define TL_CASE(name)                                                                                        \
    case name:                                                                                               \
        for (int64_t i = first; i < end; i++) tl_step_element(name, &call, coefficient, i, sums);            \
        break;
        TL_FOR_EACH_VECTOR_STEP(TL_CASE)
#undef TL_CASE
    }
    memcpy(job->sums[index], sums, sizeof sums);
}

static tl_status step(tl_context *context, const tl_vector_call *call, tl_error *error)
{
    (void)error;
    step_job job = {.call = call,
                    .coefficient = (float)tl_step_coefficient(call->step, call),
                    .part = tl_max(tl_ceil_div(call->count, TL_VECTOR_PARTS), LEAST_PART)};
    int64_t parts = tl_ceil_div(call->count, job.part);
    tl_pool_run(parts > 1 ? context->pool : NULL, parts, step_part, &job);
    for (int k = 0; k < 2; k++) {
        if (!call->sums[k]) continue;
        if (!call->add) *call->sums[k] = 0;
        for (int64_t part = 0; part < parts; part++) *call->sums[k] += job.sums[part][k];
    }
    return TL_OK;
}

static int64_t lines_in_part(const tl_variation_call *call) { return tl_ceil_div(LEAST_PART, call->size[0]); }

static void vary_part(void *argument, int64_t index, int worker)
{
    (void)worker;
    const tl_variation_call call = *(const tl_variation_call *)argument;
    const int64_t *size = call.size, lines = lines_in_part(&call);
    for (int64_t line = index * lines; line < tl_min((index + 1) * lines, size[1] * size[2]); line++) {
        const int64_t first = line * size[0], end = first + size[0];
        const bool has_row = line % size[1] + 1 < size[1], has_slice = line / size[1] + 1 < size[2];
        if (call.dual)
            for (int64_t i = first; i < end; i++)
                tl_variation_dual(&call, i, (const bool[]){i + 1 < end, has_row, has_slice});
        else
            for (int64_t i = first; i < end; i++) tl_variation_primal(&call, i);
    }
}

static tl_status variation(tl_context *context, const tl_variation_call *call, tl_error *error)
{
    (void)error;
    int64_t parts = tl_ceil_div(call->size[1] * call->size[2], lines_in_part(call));
    tl_pool_run(parts > 1 ? context->pool : NULL, parts, vary_part, (void *)call);
    return TL_OK;
}

static void ramp_view(void *argument, int64_t view, int worker)
{
    (void)worker;
    const tl_ramp_call call = *(const tl_ramp_call *)argument;
    const int64_t spans = call.rows * tl_spans_in_row(&call);
    tl_ramp_tree tree;
    for (int64_t span = view * spans; span < (view + 1) * spans; span++)
        tl_ramp_span(&call, span, &tree, 0, 1);
}

static tl_status ramp(tl_context *context, const tl_ramp_call *call, tl_error *error)
{
    (void)error;
    const bool is_large = call->views * call->rows * call->columns > LEAST_PART;
    tl_pool_run(is_large ? context->pool : NULL, call->views, ramp_view, (void *)call);
    return TL_OK;
}

const tl_vector_table tl_host_vector = {step, variation, ramp};
