/* The sampler for batches, on a CPU. No result depends on the number of threads. */
#include "backend/cpu/cpu.h"
#include "backend/cpu/sample/stencils.h"
#include "core/memory.h"

#include <stdlib.h>

enum { TASK_SAMPLES = 1 << 15 }; /* times channels */

typedef struct batch {
    const tl_grid_sampling *job;
    tl_cell_rules rules;
    int64_t runs_in_row, runs; /* of one item */
    int64_t runs_in_task, tasks_in_item;
    double (*by_matrix)[3][4]; /* for each task; or NULL */
    int64_t groups, slabs; /* in which the channels and the planes of the image's gradient are shared out */
} batch;

/* Runs `call(taps, dimensions)` with constants. A line is a plane of one row. */
#define WITH_CONSTANT_STENCIL(rules, call)                                                                   \
    do {                                                                                                     \
        if ((rules).taps == 1)                                                                               \
            (rules).dimensions == 3 ? call(1, 3) : call(1, 2);                                               \
        else if ((rules).taps == 2)                                                                          \
            (rules).dimensions == 3 ? call(2, 3) : call(2, 2);                                               \
        else                                                                                                 \
            (rules).dimensions == 3 ? call(4, 3) : call(4, 2);                                               \
    } while (0)

static void start_item(const batch *work, int64_t item, stencil_run *run)
{
    run->job = work->job;
    run->rules = &work->rules;
    run->positions = tl_positions_of_item(work->job, item);
}

static void move_to(const batch *work, int64_t index, stencil_run *run)
{
    const int64_t *size = run->positions.size, row = index / work->runs_in_row;
    run->first[0] = index % work->runs_in_row * STENCIL_RUN;
    run->first[1] = row % size[1];
    run->first[2] = row / size[1];
    run->count = (int)tl_min(STENCIL_RUN, size[0] - run->first[0]);
}

static int64_t offset_in(const tl_field *field, const stencil_run *run, int64_t channel, int i)
{
    return tl_field_offset(field, channel, run->first[0] + i, run->first[1], run->first[2]);
}

/* Labels keep their bits. */
static void copy_nearest(const stencil_run *run, int dimensions, const stencil *sample, const tl_field *image,
                         int64_t channel, const tl_field *values, int64_t to)
{
    const int32_t x = sample->index[0][0], y = sample->index[1][0],
                  z = dimensions == 3 ? sample->index[2][0] : 0;
    if (!sample->reads || (x | y | z) < 0)
        tl_set_grid_element(run->job, values, to, run->job->problem.fill);
    else
        tl_move_element(values->data, values->type, to, image->data, image->type,
                        tl_field_offset(image, channel, x, y, z));
}

STENCIL_INLINE void read_run(stencil_run *run, int taps, int dimensions, tl_field image, tl_field values)
{
    const bool floats = image.type == TL_FLOAT32;
    find_stencils(run, taps, dimensions, false);
    for (int64_t channel = 0; channel < image.channels; channel++)
        for (int i = 0; i < run->count; i++) {
            const stencil *sample = &run->samples[i];
            const int64_t to = offset_in(&values, run, channel, i);
            if (taps == 1 && !floats && image.type == values.type) {
                copy_nearest(run, dimensions, sample, &image, channel, &values, to);
                continue;
            }
            float value = run->rules->outside;
            if (sample->reads)
                value = floats && sample->inside
                            ? gather(run, taps, dimensions, true, sample, &image, channel, 0, NULL)
                            : gather(run, taps, dimensions, false, sample, &image, channel, 0, NULL);
            if (values.type == TL_FLOAT32)
                ((float *)values.data)[to] = value;
            else
                tl_set_grid_element(run->job, &values, to, value);
        }
}

STENCIL_INLINE void find_slopes(stencil_run *run, int taps, int dimensions, tl_field image, tl_field weights,
                                float (*slopes)[3])
{
    if (taps == 1) return;
    find_stencils(run, taps, dimensions, true);
    for (int64_t channel = 0; channel < image.channels; channel++)
        for (int i = 0; i < run->count; i++) {
            const stencil *sample = &run->samples[i];
            if (!sample->reads) continue;
            const float weight = float_at(run->job, &weights, weights.type == TL_FLOAT32,
                                          offset_in(&weights, run, channel, i));
            if (image.type == TL_FLOAT32 && sample->inside)
                gather(run, taps, dimensions, true, sample, &image, channel, weight, slopes[i]);
            else
                gather(run, taps, dimensions, false, sample, &image, channel, weight, slopes[i]);
        }
}

static void keep_slopes(const stencil_run *run, float (*slopes)[3], const tl_field *by_vectors,
                        double (*by_matrix)[4])
{
    for (int axis = 0; axis < run->rules->dimensions; axis++) {
        const float scale = (float)run->positions.basis[axis][axis];
        for (int i = 0; by_vectors->data && i < run->count; i++)
            ((float *)by_vectors->data)[offset_in(by_vectors, run, axis, i)] = slopes[i][axis] * scale;
        for (int i = 0; by_matrix && i < run->count; i++) {
            const double at[4] = {(double)(run->first[0] + i), (double)run->first[1], (double)run->first[2],
                                  1};
            for (int j = 0; j < 4; j++) by_matrix[axis][j] += slopes[i][axis] * at[j];
        }
    }
}

/* Reads, or finds the gradients by the positions. */
static void gather_task(void *argument, int64_t task, int worker)
{
    (void)worker;
    const batch *work = argument;
    const tl_grid_sampling *job = work->job;
    const int64_t item = task / work->tasks_in_item, first = task % work->tasks_in_item * work->runs_in_task;
    const tl_field image = tl_item(&job->image.field, job->image.step, item),
                   values = tl_item(&job->values.field, job->values.step, item),
                   by_vectors = tl_item(&job->by_vectors.field, job->by_vectors.step, item);
    stencil_run run;
    start_item(work, item, &run);
    for (int64_t index = first; index < tl_min(first + work->runs_in_task, work->runs); index++) {
        move_to(work, index, &run);
        if (job->backward) {
            float slopes[STENCIL_RUN][3] = {0};
#define SLOPES(taps, dimensions) find_slopes(&run, taps, dimensions, image, values, slopes)
            WITH_CONSTANT_STENCIL(work->rules, SLOPES);
            keep_slopes(&run, slopes, &by_vectors, work->by_matrix ? work->by_matrix[task] : NULL);
        } else {
#define READ(taps, dimensions) read_run(&run, taps, dimensions, image, values)
            WITH_CONSTANT_STENCIL(work->rules, READ);
        }
    }
}

/* False if the run surely adds nothing to the slab. */
static bool may_reach(stencil_run *run, int axis, tl_span slab)
{
    const double last = run->rules->size[axis] - 1;
    find_positions(run, axis);
    for (int i = 0; i < run->count; i++) {
        const double position = run->position[axis][i];
        const bool folds = !(position > TL_CELL_REACH && position < last - TL_CELL_REACH);
        if (folds ||
            (position > (double)slab.first - TL_CELL_REACH && position < (double)slab.end + TL_CELL_REACH))
            return true;
    }
    return false;
}

STENCIL_INLINE void spread_run(stencil_run *run, int taps, int dimensions, tl_field weights, tl_field sums,
                               tl_span channels, tl_span slab)
{
    find_stencils(run, taps, dimensions, false);
    for (int64_t channel = channels.first; channel < channels.end; channel++)
        for (int i = 0; i < run->count; i++)
            if (run->samples[i].reads)
                scatter(taps, dimensions, &run->samples[i], &sums, channel, slab,
                        float_at(run->job, &weights, weights.type == TL_FLOAT32,
                                 offset_in(&weights, run, channel, i)));
}

static tl_span share_of(int64_t count, int64_t part, int64_t parts)
{
    return (tl_span){count * part / parts, count * (part + 1) / parts};
}

static int last_axis(const tl_grid_sampling *job) { return job->problem.dimensions == 3 ? 2 : 1; }

/* Each task owns a slab of some channels of one image, and looks at every position that may add to it. */
static void spread_task(void *argument, int64_t task, int worker)
{
    (void)worker;
    const batch *work = argument;
    const tl_grid_sampling *job = work->job;
    const int64_t image = task / work->slabs / work->groups;
    const tl_span slab = share_of(job->problem.size[last_axis(job)], task % work->slabs, work->slabs),
                  channels = share_of(job->problem.channels, task / work->slabs % work->groups, work->groups);
    const tl_field sums = tl_item(&job->by_image.field, job->by_image.step, image);
    stencil_run run;
    for (int64_t item = image; item < (job->by_image.step ? image + 1 : job->items); item++) {
        const tl_field weights = tl_item(&job->values.field, job->values.step, item);
        start_item(work, item, &run);
        for (int64_t index = 0; index < work->runs; index++) {
            move_to(work, index, &run);
            if (work->slabs > 1 && !may_reach(&run, last_axis(job), slab)) continue;
#define SPREAD(taps, dimensions) spread_run(&run, taps, dimensions, weights, sums, channels, slab)
            WITH_CONSTANT_STENCIL(work->rules, SPREAD);
        }
    }
}

static void spread(tl_pool *pool, batch *work)
{
    const tl_grid_sampling *job = work->job;
    const int64_t images = job->by_image.step ? job->items : 1,
                  wanted = tl_ceil_div(tl_pool_size(pool), images);
    /* Threads must not share a cache line. */
    work->groups = job->by_image.field.channel_step == 1 ? 1 : tl_min(wanted, job->problem.channels);
    work->slabs = tl_min(tl_ceil_div(wanted, work->groups), job->problem.size[last_axis(job)]);
    tl_cpu_clear(pool, job->by_image.field.data, tl_sum_count(job));
    tl_pool_run(pool, images * work->groups * work->slabs, spread_task, work);
}

static void add_up_matrices(const batch *work)
{
    const tl_grid_sampling *job = work->job;
    const int64_t columns = job->matrices.field.size[0];
    double *to = job->by_matrices;
    for (int64_t item = 0; item < job->items; item++)
        for (int i = 0; i < job->problem.dimensions; i++)
            for (int64_t j = 0; j < columns; j++, to++) {
                *to = 0;
                for (int64_t task = item * work->tasks_in_item; task < (item + 1) * work->tasks_in_item;
                     task++)
                    *to += work->by_matrix[task][i][j == columns - 1 ? 3 : j];
            }
}

/* A plan's kernels use vectors, but find the weights again for each channel. */
static tl_status read_as_a_plan(tl_context *context, const tl_grid_sampling *job, tl_error *error)
{
    const tl_sampler_table *table = context->backend->sampler;
    tl_sampler_info info;
    void *state = NULL;
    tl_status status = table->create(context, &job->problem, &state, &info, error);
    for (int64_t item = 0; item < job->items && status == TL_OK; item++) {
        const tl_positions positions = tl_positions_of_item(job, item);
        const tl_field image = tl_item(&job->image.field, job->image.step, item),
                       values = tl_item(&job->values.field, job->values.step, item);
        status = table->load(state, &image, error);
        if (status == TL_OK) status = table->read(state, &positions, &values, NULL, error);
    }
    table->destroy(state);
    return status;
}

tl_status tl_cpu_grid_sample(tl_context *context, const tl_grid_sampling *job, tl_error *error)
{
    if (job->scratch_bytes) return TL_OK;
    const int64_t *size = job->positions.size, channels = job->problem.channels;
    if (!job->backward && tl_plans_can_read(job) && channels <= TL_MAX_CHANNELS &&
        tl_element_count(size) >= TASK_SAMPLES)
        return read_as_a_plan(context, job, error);
    batch work = {job, tl_cell_rules_of(job), .runs_in_row = tl_ceil_div(size[0], STENCIL_RUN)};
    work.runs = work.runs_in_row * size[1] * size[2];
    work.runs_in_task = tl_ceil_div(TASK_SAMPLES, tl_min(size[0], STENCIL_RUN) * channels);
    work.tasks_in_item = tl_ceil_div(work.runs, work.runs_in_task);
    if (job->by_matrices) {
        work.by_matrix = tl_allocate(job->items * work.tasks_in_item, sizeof *work.by_matrix, error);
        if (!work.by_matrix) return TL_ERROR_MEMORY;
    }
    if (job->image.field.data)
        tl_pool_run(context->pool, job->items * work.tasks_in_item, gather_task, &work);
    if (job->by_image.field.data) spread(context->pool, &work);
    if (work.by_matrix) add_up_matrices(&work);
    free(work.by_matrix);
    return TL_OK;
}
