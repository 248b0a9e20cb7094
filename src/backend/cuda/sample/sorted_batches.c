/* Runs a call at scattered points in sorted order, a batch at a time. */
#include "backend/cuda/sample/sampler.h"

#include <stdlib.h>

/* A slab shares the L2 cache with its neighbours and the streams of points, and a large cache keeps two
 * copies. */
enum { SLABS_IN_CACHE = 8, LINE_BYTES = 64, ALIGNMENT = 256, SHARE_OF_MEMORY = 32 };

static bool is_a_list(const tl_field *field)
{
    const int64_t *size = field->size, *step = field->step;
    return (size[1] == 1 || step[1] == size[0] * step[0]) &&
           (size[2] == 1 || step[2] == size[1] * size[0] * step[0]);
}

bool tl_can_sort(const tl_sampler_call *call)
{
    const tl_cuda_sampling *job = &call->job;
    return job->positions.scattered && is_a_list(&job->positions.vectors) && is_a_list(&job->values) &&
           (!job->gradients.field.data || is_a_list(&job->gradients.field));
}

static int64_t image_bytes(const tl_sampler_call *call)
{
    const tl_cuda_sampling *job = &call->job;
    return tl_element_count(job->problem.size) * job->problem.channels *
           (int64_t)tl_type_size(call->spread_to ? TL_FLOAT32 : job->image.type);
}

static int64_t gradient_count(const tl_cuda_sampling *job)
{
    return job->gradients.field.data ? job->problem.dimensions : 0;
}

static int64_t point_bytes(const tl_cuda_sampling *job)
{
    return job->problem.dimensions * (int64_t)tl_type_size(job->positions.vectors.type) +
           (int64_t)sizeof(uint16_t) +
           job->problem.channels *
               ((int64_t)tl_type_size(job->values.type) + gradient_count(job) * (int64_t)sizeof(float));
}

/* Points in a batch: whole chunks, which may pass the list's end. */
static int64_t batch_length(const tl_sampler_call *call)
{
    const int64_t count = tl_element_count(call->job.positions.size);
    const int64_t most =
        tl_min(INT32_MAX, call->sampler->context->info.memory / SHARE_OF_MEMORY / point_bytes(&call->job));
    return tl_round_up(tl_ceil_div(count, tl_ceil_div(count, most)), TL_SORT_CHUNK);
}

/* The image must not fit the cache, and a batch must read each of its lines more than once. Sorting a point
 * costs about as much as one line. */
bool tl_sorting_pays(const tl_sampler_call *call)
{
    const tl_sampling *problem = &call->job.problem;
    int64_t lines = problem->channels;
    for (int axis = 1; axis < problem->dimensions; axis++) lines *= tl_tap_count(problem->interpolation);
    return lines > 1 && image_bytes(call) > call->sampler->cache_bytes &&
           batch_length(call) * lines * LINE_BYTES > 2 * image_bytes(call);
}

static int64_t slab_count(const tl_sampler_call *call)
{
    return tl_clamp(image_bytes(call) * SLABS_IN_CACHE / call->sampler->cache_bytes, SLABS_IN_CACHE,
                    TL_MOST_SLABS);
}

int64_t tl_sorting_bytes(const tl_sampler_call *call)
{
    const int64_t batch = batch_length(call);
    return ALIGNMENT + batch * point_bytes(&call->job) +
           (slab_count(call) + 1) * (batch / TL_SORT_CHUNK) * (int64_t)sizeof(uint16_t);
}

/* Slabs lie across the axis that is slowest in memory. */
static void cut_slabs(const tl_sampler_call *call, tl_cuda_sorting *sorting)
{
    const tl_cuda_sampling *job = &call->job;
    const int64_t *size = job->problem.size, *step = job->image.step;
    int axis = 0;
    for (int i = 1; i < job->problem.dimensions; i++)
        if (size[i] > 1 && (call->spread_to || size[axis] == 1 || llabs(step[i]) > llabs(step[axis])))
            axis = i;
    sorting->order.slabs = (unsigned)slab_count(call);
    const double scale = sorting->order.slabs / (double)size[axis];
    for (int i = 0; i < 3; i++) sorting->slab[i] = (float)(job->positions.basis[axis][i] * scale);
    sorting->slab[3] = (float)(job->positions.matrix.rows[axis][3] * scale);
}

static void *element_at(const tl_field *field, int64_t offset)
{
    return (char *)field->data + offset * (int64_t)tl_type_size(field->type);
}

/* Takes room for `planes` rows of `length` from `*scratch`. */
static tl_field take_rows(char **scratch, tl_type type, int64_t planes, int64_t length)
{
    tl_field field = {*scratch, type, {length, 1, 1}, {1, 0, 0}, planes, length};
    *scratch = element_at(&field, planes * length);
    return field;
}

static tl_status reorder(const tl_sampler_call *call, const tl_cuda_sorting *sorting, int64_t first,
                         const tl_field *listed, int64_t listed_offset, const tl_field *sorted,
                         int64_t sorted_offset, tl_error *error)
{
    for (int64_t channel = 0; channel < call->job.problem.channels; channel++)
        TL_CUDA(tl_launch_reorder(
            call->sampler->context->state, sorting, tl_type_size(listed->type),
            element_at(listed, tl_field_offset(listed, channel, first, 0, 0) + listed_offset),
            listed->step[0], element_at(sorted, channel * sorted->channel_step + sorted_offset),
            call->spread_to != NULL));
    return TL_OK;
}

static tl_status run_batch(const tl_sampler_call *call, tl_cuda_sorting sorting, int64_t first, char *scratch,
                           tl_error *error)
{
    const tl_cuda_sampling *listed = &call->job;
    const int64_t length = tl_round_up(sorting.count, TL_SORT_CHUNK), channels = listed->problem.channels;
    tl_cuda_sampling job = *listed;
    job.positions.vectors = take_rows(&scratch, sorting.points.type, job.problem.dimensions, length);
    job.values = take_rows(&scratch, job.values.type, channels, length);
    if (gradient_count(listed))
        job.gradients = (tl_gradients){
            take_rows(&scratch, TL_FLOAT32, channels * gradient_count(listed), length), channels * length};
    sorting.points.data = element_at(&sorting.points, first * sorting.points.step[0]);
    sorting.sorted = job.positions.vectors.data;
    sorting.ranks = take_rows(&scratch, TL_UINT16, 1, length).data;
    sorting.order.starts = (uint16_t *)scratch;
    sorting.order.chunks = (unsigned)(length / TL_SORT_CHUNK);
    job.order = sorting.order;
    memcpy(job.positions.size, job.values.size, sizeof job.positions.size);

    TL_CUDA(tl_launch_sort_points(call->sampler->context->state, &sorting));
    if (!call->spread_to) TL_TRY(tl_run_general(call, &job, error));
    TL_TRY(reorder(call, &sorting, first, &listed->values, 0, &job.values, 0, error));
    if (call->spread_to) return tl_run_general(call, &job, error);
    for (int64_t i = 0; i < gradient_count(listed); i++)
        TL_TRY(reorder(call, &sorting, first, &listed->gradients.field, i * listed->gradients.component_step,
                       &job.gradients.field, i * job.gradients.component_step, error));
    return TL_OK;
}

tl_status tl_run_sorted(const tl_sampler_call *call, bool unless_in_order, tl_error *error)
{
    tl_cuda_sampler_state *self = call->sampler;
    const int64_t count = tl_element_count(call->job.positions.size), batch = batch_length(call);
    tl_cuda_sorting sorting = {.points = call->job.positions.vectors, .count = count};
    cut_slabs(call, &sorting);
    TL_TRY(tl_hold_bytes(self->context, &self->sorting, tl_sorting_bytes(call), error));
    if (unless_in_order) {
        tl_cuda_sampling in_order = call->job;
        in_order.order.scattered = sorting.order.scattered = self->sorting.memory;
        TL_CUDA(tl_launch_judge_points(self->context->state, &sorting));
        TL_TRY(tl_run_general(call, &in_order, error));
    }
    for (int64_t first = 0; first < count; first += batch) {
        sorting.count = tl_min(batch, count - first);
        TL_TRY(run_batch(call, sorting, first, (char *)self->sorting.memory + ALIGNMENT, error));
    }
    return TL_OK;
}
