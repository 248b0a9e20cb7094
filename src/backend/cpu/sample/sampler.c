/* Shares the sampler's work among threads. No result depends on how many there are. */
#include "backend/cpu/cpu.h"
#include "backend/grid_sampling.h"
#include "core/memory.h"

#include <stdlib.h>

typedef struct sampler {
    tl_host_sampler host;
    const tl_sample_kernels *kernels;
    tl_tile_scratch *scratch; /* for each worker */
} sampler;

static void destroy(void *state)
{
    sampler *self = state;
    if (self) free(self->scratch);
    free(self);
}

static tl_status create(tl_context *context, const tl_sampling *problem, void **state, tl_sampler_info *info,
                        tl_error *error)
{
    sampler *self = *state = tl_allocate(1, sizeof *self, error);
    if (!self) return TL_ERROR_MEMORY;
    TL_TRY(tl_host_sampler_init(&self->host, context, problem, info, error));
    self->kernels = tl_cpu_kernels_of(context)->sampler;
    info->kernel = "none yet";
    self->scratch = tl_allocate_aligned(tl_pool_size(context->pool), sizeof *self->scratch, error);
    return self->scratch ? TL_OK : TL_ERROR_MEMORY;
}

static tl_status load(void *state, const tl_field *image, tl_error *error)
{
    (void)error;
    ((sampler *)state)->host.image = *image;
    return TL_OK;
}

/* A task is a block: a row of tiles along x. */
typedef struct job {
    sampler *self;
    tl_reading reading;
    int64_t tile[3], block[3], blocks[3];
    const tl_gradients *gradients;
    const tl_field *by_vectors;
    double (*by_matrix)[12]; /* for each block */
} job;

/* Compact tiles read the least of the image for their size. */
static job plan_job(sampler *self, const tl_positions *positions, const tl_field *values)
{
    enum { BLOCK_SAMPLES = 1 << 14, BLOCK_TILES = 16 };
    const int64_t *size = positions->size;
    job work = {
        self, {&self->host, positions, values}, .tile = {TL_RUN, tl_min(size[1], TL_DISPLACED_ROWS), 1}};
    if (size[2] > 1 && !positions->scattered) {
        work.tile[0] = TL_RUN / 2;
        work.tile[1] = work.tile[2] = positions->vectors.data ? 8 : TL_RUN / 2;
    }
    memcpy(work.block, work.tile, sizeof work.block);
    work.block[0] *= tl_max(BLOCK_TILES, BLOCK_SAMPLES / tl_element_count(work.tile));
    for (int i = 0; i < 3; i++) work.blocks[i] = tl_ceil_div(size[i], work.block[i]);
    return work;
}

/* Shortens the blocks of a small job, so that no thread waits long for the last. */
static void share_evenly(job *work, int64_t threads)
{
    enum { BLOCKS_FOR_EACH = 8, FEWEST_SAMPLES = 1 << 13 };
    while (threads > 1 && tl_element_count(work->blocks) < BLOCKS_FOR_EACH * threads &&
           work->block[0] % (2 * work->tile[0]) == 0 && tl_element_count(work->block) / 2 >= FEWEST_SAMPLES) {
        work->block[0] /= 2;
        work->blocks[0] = tl_ceil_div(work->reading.positions->size[0], work->block[0]);
    }
}

static tl_tile block_of(const job *work, int64_t index)
{
    tl_tile block;
    for (int i = 0; i < 3; index /= work->blocks[i++]) {
        block.first[i] = index % work->blocks[i] * work->block[i];
        block.count[i] = tl_min(work->block[i], work->reading.positions->size[i] - block.first[i]);
    }
    return block;
}

static void read_block(void *argument, int64_t index, int worker)
{
    const job *work = argument;
    tl_tile block = block_of(work, index), tile = block;
    for (int64_t done = 0; done < block.count[0]; done += work->tile[0]) {
        tile.first[0] = block.first[0] + done;
        tile.count[0] = tl_min(work->tile[0], block.count[0] - done);
        work->self->kernels->read_tile(&work->reading, tile, &work->self->scratch[worker]);
    }
}

static void differentiate_block(void *argument, int64_t index, int worker)
{
    (void)worker;
    const job *work = argument;
    const tl_reading *reading = &work->reading;
    tl_tile block = block_of(work, index);
    double sums[12] = {0};
    for (int64_t z = 0; z < block.count[2]; z++)
        for (int64_t y = 0; y < block.count[1]; y++)
            for (int64_t x = 0; x < block.count[0]; x++) {
                const int64_t at[3] = {block.first[0] + x, block.first[1] + y, block.first[2] + z};
                if (work->gradients)
                    tl_read_one(reading->sampler, reading->positions, at, reading->values, work->gradients);
                else
                    tl_differentiate_one(reading->sampler, reading->positions, at, reading->values, sums,
                                         work->by_vectors);
            }
    if (work->by_matrix) memcpy(work->by_matrix[index], sums, sizeof sums);
}

static tl_status read_all(void *state, const tl_positions *positions, const tl_field *values,
                          const tl_gradients *gradients, tl_error *error)
{
    (void)error;
    sampler *self = state;
    job work = plan_job(self, positions, values);
    work.gradients = gradients;
    share_evenly(&work, tl_pool_size(self->host.context->pool));

    self->host.info->kernel = tl_is_staged(&work.reading) ? "staged tiles" : "runs";
    if (gradients) self->host.info->kernel = "scalar";
    tl_pool_run(self->host.context->pool, tl_element_count(work.blocks),
                gradients ? differentiate_block : read_block, &work);
    return TL_OK;
}

static tl_status differentiate(void *state, const tl_positions *positions, const tl_field *weights,
                               double *by_matrix, const tl_field *by_vectors, tl_error *error)
{
    sampler *self = state;
    job work = plan_job(self, positions, weights);
    int64_t blocks = tl_element_count(work.blocks);
    work.by_vectors = by_vectors;
    work.by_matrix = tl_allocate(blocks, sizeof *work.by_matrix, error);
    if (!work.by_matrix) return TL_ERROR_MEMORY;
    self->host.info->kernel = "scalar";
    tl_pool_run(self->host.context->pool, blocks, differentiate_block, &work);
    for (int i = 0; by_matrix && i < 12; i++) {
        by_matrix[i] = 0;
        for (int64_t block = 0; block < blocks; block++) by_matrix[i] += work.by_matrix[block][i];
    }
    free(work.by_matrix);
    return TL_OK;
}

static tl_status spread(void *state, const tl_positions *positions, const tl_field *values, float *image,
                        tl_error *error)
{
    const tl_host_sampler *host = &((sampler *)state)->host;
    const tl_grid_sampling spreading = tl_spreading_of(&host->problem, positions, values, image);
    host->info->kernel = "slabs";
    return tl_cpu_grid_sample(host->context, &spreading, error);
}

typedef struct filter_job {
    const tl_sample_kernels *kernels;
    const tl_line_filter *filter;
    const tl_field *from, *to;
    int64_t line_blocks[3], count, per_task;
    float *scratch;
} filter_job;

static void filter_line_blocks(void *argument, int64_t task, int worker)
{
    const filter_job *work = argument;
    for (int64_t line_block = task * work->per_task;
         line_block < tl_min((task + 1) * work->per_task, work->count); line_block++) {
        int64_t first[3], rest = line_block;
        for (int i = 0; i < 3; rest /= work->line_blocks[i++]) first[i] = rest % work->line_blocks[i];
        first[0] *= TL_LINE_BLOCK;
        work->kernels->filter_line_block(work->filter, work->from, work->to, rest, first,
                                         work->scratch + worker * tl_line_block_floats(work->filter));
    }
}

enum { TASK_ELEMENTS = 1 << 16 };

static tl_status filter_lines(tl_context *context, const tl_line_filter *filter, const tl_field *from,
                              const tl_field *to, tl_error *error)
{
    filter_job work = {tl_cpu_kernels_of(context)->sampler, filter, from, to,
                       .line_blocks = {tl_ceil_div(to->size[0], TL_LINE_BLOCK), to->size[1], to->size[2]}};
    work.line_blocks[filter->axis] = 1;
    work.count = tl_element_count(work.line_blocks) * to->channels;
    work.per_task = tl_ceil_div(TASK_ELEMENTS, to->size[filter->axis] * (filter->axis ? TL_LINE_BLOCK : 1));
    work.scratch =
        tl_allocate(tl_pool_size(context->pool) * tl_line_block_floats(filter), sizeof(float), error);
    if (!work.scratch) return TL_ERROR_MEMORY;
    tl_pool_run(context->pool, tl_ceil_div(work.count, work.per_task), filter_line_blocks, &work);
    free(work.scratch);
    return TL_OK;
}

typedef struct lerp_job {
    const tl_sample_kernels *kernels;
    const tl_lerping *problem;
} lerp_job;

static void lerp_part(void *argument, int64_t task, int worker)
{
    (void)worker;
    const lerp_job *work = argument;
    work->kernels->lerp(work->problem, task * TASK_ELEMENTS,
                        tl_min((task + 1) * TASK_ELEMENTS, work->problem->count));
}

static tl_status lerp(tl_context *context, const tl_lerping *problem, tl_error *error)
{
    (void)error;
    lerp_job work = {tl_cpu_kernels_of(context)->sampler, problem};
    tl_pool_run(context->pool, tl_ceil_div(problem->count, TASK_ELEMENTS), lerp_part, &work);
    return TL_OK;
}

const tl_sampler_table tl_cpu_sampler = {create,        destroy,      load, read_all,          spread,
                                         differentiate, filter_lines, lerp, tl_cpu_grid_sample};
