/* Shares the work of the voxel column kernels among threads. Forward, the volume is packed and each task sums
 * a bundle of rays. Back, views are packed in passes and each task sums a brick. */
#include "backend/cpu/cpu.h"
#include "core/memory.h"

#include <stdlib.h>

enum {
    PASS_FLOATS = 16 << 20, /* of packed views, or a quarter of the volume if that is more */
    PAGE_FLOATS = 1024,
    SKEW_FLOATS = 320, /* keeps the same place in neighbouring views out of the same cache sets */
    TASKS_PER_THREAD = 8
};

typedef struct projector {
    tl_pool *pool;
    const tl_projector_kernel *kernel;
    tl_projector_layout layout;
    int64_t bricks[3];
    int64_t pass_views, pass_slabs, view_stride, worker_floats;
    float *sums;          /* a bundle or a brick for each worker */
    float *slabs, *views; /* each is taken when its direction is first used */
} projector;

typedef struct job {
    const projector *plan;
    tl_application use;
    int64_t first_slab, group;
} job;

static const tl_projector_kernel *choose_kernel(const tl_cpu_kernels *kernels, const tl_projection *problem)
{
    const tl_ray_space *space = &problem->rays->space;
    const bool has_few_slices = 2 * space->size[2] <= kernels->lanes;
    if (tl_is_level_beam(problem->rays))
        return has_few_slices ? kernels->parallel_lines_kernel : kernels->parallel_beam_kernel;
    return has_few_slices && problem->options.model == TL_MODEL_DISTANCE ? kernels->fan_beam_kernel
                                                                         : kernels->ray_planes_kernel;
}

static void size_passes(projector *self, int64_t views)
{
    const tl_packing *packing = &self->layout.packing;
    const tl_rays *rays = self->layout.rays;
    self->view_stride = tl_round_up(packing->floats, PAGE_FLOATS) + SKEW_FLOATS;
    int64_t fitting =
        tl_max(tl_max(PASS_FLOATS, tl_element_count(rays->space.size) / 4) / self->view_stride, 1);
    self->pass_views = tl_ceil_div(views, tl_ceil_div(views, fitting));
    self->pass_slabs =
        packing->by_slab ? tl_min(fitting / self->pass_views, self->bricks[2]) : self->bricks[2];
}

static tl_status create(tl_context *context, const tl_projection *problem, void **state,
                        tl_projector_info *info, tl_error *error)
{
    projector *self = *state = tl_allocate(1, sizeof *self, error);
    if (!self) return TL_ERROR_MEMORY;
    const tl_ray_space *space = &problem->rays->space;
    self->pool = context->pool;
    self->kernel = choose_kernel(tl_cpu_kernels_of(context), problem);
    info->forward_kernel = info->back_kernel = self->kernel->name;

    tl_projector_layout *layout = &self->layout;
    *layout =
        (tl_projector_layout){.rays = problem->rays, .joseph = problem->options.model == TL_MODEL_JOSEPH};
    self->kernel->plan(layout);
    const int64_t *brick = layout->packing.brick;
    for (int axis = 0; axis < 3; axis++) self->bricks[axis] = tl_ceil_div(space->size[axis], brick[axis]);
    size_passes(self, problem->usual_views);
    self->worker_floats = tl_round_up(tl_max(layout->task_floats, layout->brick_floats), PAGE_FLOATS);
    self->sums = tl_allocate_aligned(tl_pool_size(self->pool) * self->worker_floats, sizeof(float), error);
    return self->sums ? TL_OK : TL_ERROR_MEMORY;
}

static void destroy(void *state)
{
    projector *self = state;
    if (!self) return;
    free(self->sums);
    free(self->slabs);
    free(self->views);
    free(self);
}

static tl_status reserve_zeros(tl_pool *pool, float **memory, int64_t count, tl_error *error)
{
    if (*memory) return TL_OK;
    *memory = tl_allocate_aligned(count, sizeof(float), error);
    if (!*memory) return TL_ERROR_MEMORY;
    tl_cpu_clear(pool, *memory, count);
    return TL_OK;
}

static void pack_lines(void *argument, int64_t index, int worker)
{
    (void)worker;
    const job *work = argument;
    const tl_projector_layout *layout = &work->plan->layout;
    const int64_t lines = layout->rays->space.size[1], tasks = tl_ceil_div(lines, layout->lines_together);
    const int64_t slab = index / tasks, y = index % tasks * layout->lines_together;
    work->plan->kernel->pack_lines(layout, work->use.volume, slab * layout->packing.brick[2],
                                   (tl_span){y, tl_min(y + layout->lines_together, lines)},
                                   work->plan->slabs + slab * layout->slab_pitch);
}

/* Tasks that run together take the same band of neighbouring groups, so they read much the same voxels, and
 * never write to the same cache line. */
static void sum_bundle(void *argument, int64_t index, int worker)
{
    const job *work = argument;
    const projector *self = work->plan;
    const tl_ray_space *space = &self->layout.rays->space;
    int64_t groups = tl_ceil_div(work->use.count, work->group), first = index % groups * work->group;
    int64_t column = index / groups * self->layout.band;
    tl_bundle bundle = {.slabs = self->slabs,
                        .views = work->use.views + first,
                        .count = tl_min(work->group, work->use.count - first),
                        .columns = {column, tl_min(column + self->layout.band, space->columns)},
                        .projections = work->use.projections + first * space->rows * space->columns,
                        .sums = self->sums + worker * self->worker_floats};
    self->kernel->project(&self->layout, &bundle);
}

static tl_status forward(void *state, const tl_application *use, tl_error *error)
{
    projector *self = state;
    const tl_projector_layout *layout = &self->layout;
    const tl_ray_space *space = &layout->rays->space;
    TL_TRY(reserve_zeros(self->pool, &self->slabs, self->bricks[2] * layout->slab_pitch, error));
    int64_t bands = tl_ceil_div(space->columns, layout->band);
    job work = {self, *use, 0,
                tl_clamp(use->count * bands / TASKS_PER_THREAD / tl_pool_size(self->pool), 1, layout->group)};
    if (!use->add) tl_cpu_clear(self->pool, use->projections, use->count * space->rows * space->columns);
    tl_pool_run(self->pool, self->bricks[2] * tl_ceil_div(space->size[1], layout->lines_together), pack_lines,
                &work);
    tl_pool_run(self->pool, tl_ceil_div(use->count, work.group) * bands, sum_bundle, &work);
    return TL_OK;
}

/* `slab` counts from the pass's first. */
static float *packed_view(const projector *self, int64_t slab, int64_t view)
{
    return self->views +
           ((self->layout.packing.by_slab ? slab * self->pass_views : 0) + view) * self->view_stride;
}

static void pack_view(void *argument, int64_t index, int worker)
{
    (void)worker;
    const job *work = argument;
    const tl_projector_layout *layout = &work->plan->layout;
    const tl_ray_space *space = &layout->rays->space;
    int64_t slab = index / work->use.count, view = index % work->use.count;
    work->plan->kernel->pack_view(
        layout, work->use.views[view], work->use.projections + view * space->rows * space->columns,
        (work->first_slab + slab) * layout->packing.brick[2], packed_view(work->plan, slab, view));
}

static void sum_brick(void *argument, int64_t index, int worker)
{
    const job *work = argument;
    const projector *self = work->plan;
    int64_t slab_bricks = self->bricks[0] * self->bricks[1];
    tl_brick brick = tl_select_brick(work->use.volume, self->layout.rays->space.size,
                                     self->layout.packing.brick, work->first_slab * slab_bricks + index);
    brick.add = work->use.add;
    brick.sums = self->sums + worker * self->worker_floats;
    memset(brick.sums, 0, (size_t)self->layout.brick_floats * sizeof(float));
    tl_packed_subset subset = {packed_view(self, index / slab_bricks, 0), work->use.projections,
                               work->use.views, work->use.count, self->view_stride};
    self->kernel->backproject(&self->layout, &subset, &brick);
}

static tl_status back(void *state, const tl_application *use, tl_error *error)
{
    projector *self = state;
    const tl_ray_space *space = &self->layout.rays->space;
    bool by_slab = self->layout.packing.by_slab;
    TL_TRY(reserve_zeros(self->pool, &self->views,
                         (by_slab ? self->pass_slabs : 1) * self->pass_views * self->view_stride, error));
    for (int64_t done = 0; done < use->count; done += self->pass_views) {
        job work = {.plan = self, .use = *use};
        work.use.projections += done * space->rows * space->columns;
        work.use.views += done;
        work.use.count = tl_min(self->pass_views, use->count - done);
        work.use.add |= done > 0;
        for (; work.first_slab < self->bricks[2]; work.first_slab += self->pass_slabs) {
            int64_t slabs = tl_min(self->pass_slabs, self->bricks[2] - work.first_slab);
            tl_pool_run(self->pool, (by_slab ? slabs : 1) * work.use.count, pack_view, &work);
            tl_pool_run(self->pool, slabs * self->bricks[1] * self->bricks[0], sum_brick, &work);
        }
    }
    return TL_OK;
}

const tl_projector_table tl_voxel_column_projector = {create, forward, back, destroy, NULL};
