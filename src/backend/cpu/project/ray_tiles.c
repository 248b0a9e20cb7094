/* Shares the joseph projector for any geometry among threads. Forward, each task sums a box of pixels over a
 * copy of the volume. Back, each sums a brick. A ray's pairs of voxels lie along z, but along x if the ray is
 * steep, so steep rays have a copy and sums of their own. */
#include "backend/cpu/cpu.h"
#include "core/memory.h"

#include <stdatomic.h>
#include <stdlib.h>

enum { BOX_COLUMNS = 16, BOX_ROWS = 128 };

typedef struct projector {
    tl_pool *pool;
    const tl_rays *rays;
    const tl_ray_tile_kernel *kernel;
    int64_t brick[3], brick_count;
    float *copy, *sums; /* each is taken when its direction is first used */
} projector;

typedef struct job {
    const projector *plan;
    const tl_application *use;
    bool steep;
    tl_block copy;
    atomic_bool has_steep_rays;
} job;

static tl_status create(tl_context *context, const tl_projection *problem, void **state,
                        tl_projector_info *info, tl_error *error)
{
    projector *self = *state = tl_allocate(1, sizeof *self, error);
    if (!self) return TL_ERROR_MEMORY;
    *self = (projector){context->pool, problem->rays, .kernel = tl_cpu_kernels_of(context)->ray_tiles_kernel};
    self->brick_count = tl_size_bricks(problem->rays->space.size, tl_pool_size(self->pool), self->brick);
    info->forward_kernel = info->back_kernel = "ray tiles";
    return TL_OK;
}

static void destroy(void *state)
{
    projector *self = state;
    if (!self) return;
    free(self->copy);
    free(self->sums);
    free(self);
}

/* One layer across the copy's slowest axis, which may be in the border. */
static void copy_layer(void *argument, int64_t index, int worker)
{
    (void)worker;
    const job *work = argument;
    const tl_block *to = &work->copy;
    const int64_t *size = to->size, y = index - TL_BLOCK_BORDER;
    if (work->steep) {
        tl_copy_slice(to, work->use->volume, index - TL_BLOCK_BORDER);
        return;
    }
    memset(work->plan->copy + index * to->stride[1], 0, (size_t)to->stride[1] * sizeof(float));
    if (y < 0 || y >= size[1]) return;
    work->plan->kernel->transpose(work->use->volume + y * size[0], size[1] * size[0],
                                  to->data + y * to->stride[1], to->stride[0], size[2], size[0], false);
}

static tl_ray_job view_job(const job *work, int64_t view)
{
    const tl_rays *rays = work->plan->rays;
    return (tl_ray_job){&rays->space, &rays->views[work->use->views[view]],
                        work->use->projections + view * rays->space.rows * rays->space.columns};
}

/* Tasks that run together take the same box of neighbouring views, so they read much the same voxels. */
static void sum_box(void *argument, int64_t index, int worker)
{
    (void)worker;
    job *work = argument;
    const tl_ray_job view = view_job(work, index % work->use->count);
    const int64_t box = index / work->use->count, across = tl_ceil_div(view.space->columns, BOX_COLUMNS);
    const int64_t column = box % across * BOX_COLUMNS, row = box / across * BOX_ROWS;
    const tl_pixel_box pixels = {{column, tl_min(column + BOX_COLUMNS, view.space->columns)},
                                 {row, tl_min(row + BOX_ROWS, view.space->rows)}};
    if (work->plan->kernel->project(&view, pixels, &work->copy, work->steep, work->steep || work->use->add))
        work->has_steep_rays = true;
}

static tl_status forward(void *state, const tl_application *use, tl_error *error)
{
    projector *self = state;
    const tl_ray_space *space = &self->rays->space;
    if (!self->copy) self->copy = tl_allocate_aligned(tl_floats_in_block(space->size), sizeof(float), error);
    if (!self->copy) return TL_ERROR_MEMORY;
    const int64_t boxes = tl_ceil_div(space->rows, BOX_ROWS) * tl_ceil_div(space->columns, BOX_COLUMNS);
    job work = {self, .use = use};
    for (int steep = 0; steep <= work.has_steep_rays; steep++) {
        work.steep = steep;
        work.copy = tl_block_in(self->copy, (int64_t[3]){0}, space->size, !steep);
        tl_pool_run(self->pool, TL_BLOCK_BORDER + space->size[1 + steep] + TL_BLOCK_BORDER, copy_layer,
                    &work);
        tl_pool_run(self->pool, boxes * use->count, sum_box, &work);
    }
    return TL_OK;
}

static void sum_brick(void *argument, int64_t index, int worker)
{
    const job *work = argument;
    const projector *self = work->plan;
    tl_brick brick = tl_select_brick(work->use->volume, self->rays->space.size, self->brick, index);
    brick.sums = self->sums + tl_floats_in_block(self->brick) * 2 * worker;
    tl_brick_sums sums = {.brick = &brick};
    const tl_block *level = tl_block_of_sums(&sums, false);
    for (int64_t i = 0; i < work->use->count; i++) {
        const tl_ray_job view = view_job(work, i);
        const tl_pixel_box pixels =
            tl_pixels_of_box(self->rays, work->use->views[i], brick.first, brick.size);
        if (pixels.rows.first < pixels.rows.end) self->kernel->spread(&view, pixels, &sums);
    }
    for (int64_t y = 0; y < brick.size[1]; y++)
        self->kernel->transpose(level->data + y * level->stride[1], level->stride[0],
                                brick.voxels + y * brick.line_stride, brick.slice_stride, brick.size[0],
                                brick.size[2], work->use->add);
    if (sums.blocks[true].data) tl_write_block(&sums.blocks[true], &brick, true);
}

static tl_status back(void *state, const tl_application *use, tl_error *error)
{
    projector *self = state;
    if (!self->sums)
        self->sums = tl_allocate_aligned(tl_floats_in_block(self->brick) * 2 * tl_pool_size(self->pool),
                                         sizeof(float), error);
    if (!self->sums) return TL_ERROR_MEMORY;
    tl_pool_run(self->pool, self->brick_count, sum_brick, &(job){self, .use = use});
    return TL_OK;
}

const tl_projector_table tl_ray_tile_projector = {create, forward, back, destroy, NULL};
