/* Plans the passes of a back projection, and shares them among threads. No choice here depends on the
 * number of threads, so neither does the result. */
#include "backend/cpu/cpu.h"
#include "core/memory.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>

enum {
    PACKED_FLOATS = 64 << 20, /* the most in a pass, unless one view takes more */
    PAGE_FLOATS = 1024,
    MOST_LANES = 16,
    SKEW_FLOATS = 320
};

typedef struct pixel {
    int64_t column, row;
} pixel;

typedef struct backprojector {
    tl_pool *pool;
    const tl_brick_kernel *kernel;
    tl_packing packing;
    int64_t size[3], bricks[3];
    int64_t detector_rows;
    pixel *corners;    /* where each view's crop begins */
    tl_view_map *maps; /* onto the crops */
    int64_t pass_views, pass_slabs;
    int64_t view_stride, packed_floats;
    float *packed; /* [slab, if the packing is by slab][view] */
    float *sums;   /* a brick for each worker */
    int64_t views;
    tl_progress progress;
    void *progress_user;
} backprojector;

typedef struct pass {
    const backprojector *plan;
    tl_view_batch views;
    int64_t first_slab;
    float *volume;
    bool add;
    atomic_bool stopped;
} pass;

/* The first pixel that a range of positions reads, and the one after its last. */
static int64_t first_read(tl_range range, int64_t pixels)
{
    return (int64_t)fmin(fmax(floor(range.low), 0), (double)pixels);
}

static int64_t end_read(tl_range range, int64_t pixels)
{
    return (int64_t)fmin(fmax(floor(range.high) + 2, 0), (double)pixels);
}

static double column_gradient(const tl_view_map *map, double column)
{
    return hypot(map->column[0] - column * map->depth[0], map->column[1] - column * map->depth[1]);
}

static void include_steps(tl_brick_problem *problem, const tl_view_map *map, const tl_footprint *footprint)
{
    const double same_row = 1e-4; /* more than the rounding of vectors that were floats */
    double nearest = footprint->depth.low;
    double gradient =
        fmax(column_gradient(map, footprint->column.low), column_gradient(map, footprint->column.high));
    problem->rows_per_slice = fmax(problem->rows_per_slice, fabs(map->row[2]) / nearest);
    problem->columns_per_voxel = fmax(problem->columns_per_voxel, gradient / nearest);
    problem->depth_per_voxel = fmax(problem->depth_per_voxel, hypot(map->depth[0], map->depth[1]) / nearest);
    problem->slices_land_on_rows &=
        problem->map_class == TL_MAPS_SLICES ||
        (problem->slices == 1 && footprint->row.high - footprint->row.low < same_row);
}

/* Crops every view to one size that holds the volume's footprint, so a small volume packs little. */
static tl_brick_problem crop_views(backprojector *self, const tl_backprojection *problem)
{
    tl_brick_problem cropped = {.map_class = problem->map_class,
                                .slices = tl_max(problem->size[2], tl_min(problem->whole_slices, MOST_LANES)),
                                .columns = 1,
                                .rows = 1,
                                .plain = problem->plain,
                                .slices_land_on_rows = !problem->plain};
    for (int64_t view = 0; view < problem->views; view++) {
        const tl_view_map *map = &problem->maps[view];
        tl_footprint footprint = tl_box_footprint(map, (int64_t[3]){0}, problem->size);
        pixel corner = {first_read(footprint.column, problem->columns),
                        first_read(footprint.row, problem->rows)};
        corner.row -= corner.row % 2; /* the same pairs of rows in every slab, for the same rounding */
        cropped.columns =
            tl_max(cropped.columns, end_read(footprint.column, problem->columns) - corner.column);
        cropped.rows = tl_max(cropped.rows, end_read(footprint.row, problem->rows) - corner.row);
        include_steps(&cropped, map, &footprint);
        self->corners[view] = corner;
    }
    cropped.rows += (problem->rows - cropped.rows) % 2;
    for (int64_t view = 0; view < problem->views; view++) {
        pixel *corner = &self->corners[view];
        corner->column = tl_min(corner->column, problem->columns - cropped.columns);
        corner->row = tl_min(corner->row, problem->rows - cropped.rows);
        self->maps[view] = problem->maps[view];
        tl_move_map_origin(&self->maps[view], (double)corner->column, (double)corner->row);
    }
    return cropped;
}

static void choose_kernel(backprojector *self, const tl_cpu_kernels *kernels, const tl_brick_problem *problem)
{
    const tl_brick_kernel *const *candidate = kernels->bricks;
    do {
        self->kernel = *candidate++;
        self->packing =
            (tl_packing){.columns = problem->columns, .rows = problem->rows, .plain = problem->plain};
    } while (!self->kernel->plan(problem, &self->packing));
}

static void size_passes(backprojector *self, const tl_backprojection *problem)
{
    const tl_packing *packing = &self->packing;
    for (int axis = 0; axis < 3; axis++)
        self->bricks[axis] = tl_ceil_div(self->size[axis], packing->brick[axis]);
    /* Neighbouring views are read at nearly the same place, which must not fall in the same cache sets. */
    self->view_stride = tl_round_up(packing->floats, PAGE_FLOATS) + SKEW_FLOATS;
    int64_t batch = problem->batch, room = PACKED_FLOATS;
    if (!packing->by_slab)
        room = tl_min(room, batch * tl_packed_view_floats(problem->columns, problem->rows));
    int64_t fitting = tl_max(room / self->view_stride, 1);
    self->pass_views = tl_ceil_div(batch, tl_ceil_div(batch, fitting));
    self->pass_slabs =
        packing->by_slab ? tl_min(fitting / self->pass_views, self->bricks[2]) : self->bricks[2];
    self->packed_floats = (packing->by_slab ? self->pass_slabs : 1) * self->pass_views * self->view_stride;
}

/* Makes the borders, and takes the page faults before the first run. */
static tl_status create(tl_context *context, const tl_backprojection *problem, void **state,
                        const char **kernel, tl_error *error)
{
    backprojector *self = *state = tl_allocate(1, sizeof *self, error);
    if (!self) return TL_ERROR_MEMORY;
    self->pool = context->pool;
    self->detector_rows = problem->rows;
    self->views = problem->views;
    self->progress = problem->progress;
    self->progress_user = problem->progress_user;
    memcpy(self->size, problem->size, sizeof self->size);
    self->corners = tl_allocate(problem->views, sizeof *self->corners, error);
    self->maps = tl_allocate(problem->views, sizeof *self->maps, error);
    if (!self->corners || !self->maps) return TL_ERROR_MEMORY;

    tl_brick_problem cropped = crop_views(self, problem);
    choose_kernel(self, tl_cpu_kernels_of(context), &cropped);
    *kernel = self->kernel->name;
    if (self->packing.floats > INT32_MAX)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "the volume covers %" PRId64 " x %" PRId64
                       " pixels of a view, which is too many for the CPU: reconstruct it in slabs",
                       cropped.columns, cropped.rows);
    size_passes(self, problem);

    self->packed = tl_allocate_aligned(self->packed_floats, sizeof(float), error);
    self->sums = tl_allocate_aligned(tl_pool_size(self->pool) * tl_element_count(self->packing.brick),
                                     sizeof(float), error);
    if (!self->packed || !self->sums) return TL_ERROR_MEMORY;
    tl_cpu_clear(self->pool, self->packed, self->packed_floats);
    return TL_OK;
}

static void destroy(void *state)
{
    backprojector *self = state;
    if (!self) return;
    free(self->corners);
    free(self->maps);
    free(self->packed);
    free(self->sums);
    free(self);
}

/* `slab` counts from the pass's first. */
static float *packed_view(const backprojector *self, int64_t slab, int64_t view)
{
    return self->packed + ((self->packing.by_slab ? slab * self->pass_views : 0) + view) * self->view_stride;
}

static void pack_part(void *argument, int64_t index, int worker)
{
    (void)worker;
    const pass *job = argument;
    const backprojector *self = job->plan;
    const tl_view_batch *views = &job->views;
    int64_t parts = self->packing.parts, view = index / parts % views->count,
            slab = index / parts / views->count;
    pixel corner = self->corners[views->first + view];
    tl_view_part part = {.pixels = views->data + (view * self->detector_rows + corner.row) * views->pitch +
                                   corner.column,
                         .pitch = views->pitch,
                         .map = &self->maps[views->first + view],
                         .index = index % parts,
                         .first_slice = (job->first_slab + slab) * self->packing.brick[2]};
    self->kernel->pack(&self->packing, &part, packed_view(self, slab, view));
}

tl_brick tl_select_brick(float *volume, const int64_t size[3], const int64_t whole[3], int64_t index)
{
    tl_brick brick = {.line_stride = size[0], .slice_stride = size[0] * size[1]};
    for (int axis = 0; axis < 3; axis++) {
        int64_t bricks = tl_ceil_div(size[axis], whole[axis]);
        brick.first[axis] = index % bricks * whole[axis];
        brick.size[axis] = tl_min(whole[axis], size[axis] - brick.first[axis]);
        index /= bricks;
    }
    brick.voxels =
        volume + brick.first[2] * brick.slice_stride + brick.first[1] * brick.line_stride + brick.first[0];
    return brick;
}

/* Bricks are handed out in order, so those before this one are done, or nearly. */
static void report_brick(pass *job, int64_t brick)
{
    const backprojector *self = job->plan;
    double share = (double)brick / (double)tl_element_count(self->bricks);
    double views = (double)job->views.first + share * (double)job->views.count;
    if (self->progress && brick > 0 && !self->progress(self->progress_user, views / (double)self->views))
        job->stopped = true;
}

static void fill_brick(void *argument, int64_t index, int worker)
{
    pass *job = argument;
    const backprojector *self = job->plan;
    const int64_t *whole = self->packing.brick;
    int64_t slab_bricks = self->bricks[0] * self->bricks[1], slab = index / slab_bricks;
    index += job->first_slab * slab_bricks;
    if (worker == 0 && !job->stopped) report_brick(job, index);
    if (job->stopped) return;
    tl_brick brick = tl_select_brick(job->volume, self->size, whole, index);
    brick.sums = self->sums + worker * tl_element_count(whole);
    brick.add = job->add;
    memset(brick.sums, 0, (size_t)tl_element_count(whole) * sizeof(float));
    tl_packed_views views = {packed_view(self, slab, 0), job->views.count, self->view_stride,
                             self->maps + job->views.first};
    self->kernel->backproject(&self->packing, &views, &brick);
}

static void run_pass(pass *job)
{
    const backprojector *self = job->plan;
    int64_t slabs = tl_min(self->pass_slabs, self->bricks[2] - job->first_slab);
    tl_pool_run(self->pool, (self->packing.by_slab ? slabs : 1) * job->views.count * self->packing.parts,
                pack_part, job);
    tl_pool_run(self->pool, slabs * self->bricks[1] * self->bricks[0], fill_brick, job);
}

static tl_status run(void *state, const tl_view_batch *batch, float *volume, bool add, tl_error *error)
{
    const backprojector *self = state;
    int64_t done = 0;
    do {
        pass job = {.plan = self,
                    .views = {batch->data + done * self->detector_rows * batch->pitch, batch->pitch,
                              batch->first + done, tl_min(self->pass_views, batch->count - done)},
                    .add = add || done > 0};
        job.volume = volume;
        for (; job.first_slab < self->bricks[2]; job.first_slab += self->pass_slabs) {
            run_pass(&job);
            if (job.stopped) return TL_FAIL(error, TL_CANCELLED, "the reconstruction was stopped");
        }
        done += self->pass_views;
    } while (done < batch->count);
    return TL_OK;
}

const tl_backprojector_table tl_cpu_backprojector = {create, run, destroy};
