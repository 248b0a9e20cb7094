/* The adjoint of the distance-driven projection for an upright detector, flat or curved, and for voxels of
 * any size in pixels. It reads prefix sums of the views through the cache, so it has no tile that a footprint
 * could outgrow. */
#include "backend/cuda/launch.cuh"
#include "backend/cuda/project/arc_columns.cuh"
#include "backend/cuda/project/prefix_sums.cuh"

#include <stdlib.h>

/* A brick is one layer of squares. */
constexpr int SIDE = 32, DEPTH = 12, THREADS = SIDE * SIDE / LINE, MOST_VIEWS = 128;

/* A batch of views, as the gather reads them. */
struct Batch {
    tl_ray_space space;
    const tl_ray_view *views;
    PrefixTable table;
    ArcColumn *arcs; /* [slot][column]; NULL if the detector is flat */
};

/* Each pixel is multiplied by its ray's length from plane to plane. */
__global__ static void __launch_bounds__(FILLING_THREADS, resident_blocks(FILLING_THREADS, 3))
    sum_views(const __grid_constant__ Batch batch, const tl_view_map *maps,
              const __grid_constant__ tl_view_list list, const float *pixels)
{
    const tl_ray_space &space = batch.space;
    const unsigned across = (space.columns + 31) / 32;
    const int slot = blockIdx.x / across, column = blockIdx.x % across * 32 + threadIdx.x % 32;
    const tl_ray_view &view = batch.views[list.views[slot]];
    if (batch.arcs && threadIdx.x < 32 && column < space.columns)
        batch.arcs[slot * space.columns + column] =
            ArcColumn::of(space, view, maps[list.views[slot]], column);
    const RayLengths lengths(space, view, view.axis, column, 0);
    pixels += slot * space.rows * space.columns + column;
    batch.table.fill(slot, column, column < space.columns,
                     [&](int row) { return __ldg(pixels + row * space.columns) * lengths.at(0, row); });
}

struct SeenView {
    LocalMap map;
    ArcView arc;
    bool hit, axis;
};

/* Shares one column's boxes among a line's voxels. */
__device__ static void share_out(float (&sum)[LINE][DEPTH], const PrefixEdges<DEPTH> &edges,
                                 const float (&overlaps)[LINE], float per_width)
{
    const float weight = per_width * edges.magnitude;
    float totals[DEPTH];
#pragma unroll
    for (int k = 0; k < DEPTH; k++) totals[k] = edges.box(k);
#pragma unroll
    for (int i = 0; i < LINE; i++) {
        if (overlaps[i] == 0) continue;
#pragma unroll
        for (int k = 0; k < DEPTH; k++) sum[i][k] = fmaf(overlaps[i] * weight, totals[k], sum[i][k]);
    }
}

/* Only columns on the detector are sure to cross the planes. */
__device__ static void add_flat(float (&sum)[LINE][DEPTH], const Batch &batch, int slot, const SeenView &view,
                                Sweep sweep)
{
    const int2 origin = view.map.origin;
    const float first = fmaxf(sweep.first, -origin.x),
                last = fminf(sweep.last, (int)batch.space.columns - 1 - origin.x);
    float overlaps[LINE];
    sweep.advance(first, -0.5F, overlaps);
#pragma unroll 1
    for (int index = (int)first; index <= (int)last; index++) {
        const float column = index;
        const Boxes boxes = sweep.boxes_at(column);
        const auto edges = batch.table.edges<DEPTH>(slot, origin.x + index, origin.y, boxes);
        sweep.advance(column, 0.5F, overlaps);
        share_out(sum, edges, overlaps, sweep.per_width(boxes.step));
    }
}

__device__ static void add_curved(float (&sum)[LINE][DEPTH], const Batch &batch, int slot,
                                  const SeenView &view, Sweep sweep)
{
    const int2 origin = view.map.origin;
    const int columns = (int)batch.space.columns;
    const ArcColumn *arcs = batch.arcs + (int64_t)slot * columns;
    int index = max(min((int)fmaf(sweep.low, view.arc.chord.x, view.arc.chord.y), columns - 1), 0);
    auto place = [&](float offset) { return (float)(index - origin.x) + offset; };
    ArcColumn column = arcs[index];
    while (index > 0 && place(column.from) > sweep.low) column = arcs[--index];
    while (place(column.to) <= sweep.low) {
        if (++index == columns) return;
        column = arcs[index];
    }
    float overlaps[LINE], from = place(column.from);
    sweep.advance(from, -0.5F, overlaps);
#pragma unroll 1
    for (; from < sweep.high && index < columns; index++) {
        const Boxes boxes = view.arc.bent(sweep.boxes_at(place(column.middle) - 0.5F), column);
        const float to = place(column.to), per_width = sweep.per_width(from, to);
        column = arcs[min(index + 1, columns - 1)];
        const auto edges = batch.table.edges<DEPTH>(slot, index, origin.y, boxes);
        sweep.advance(from = to, -0.5F, overlaps);
        share_out(sum, edges, overlaps, per_width);
    }
}

template <bool CURVED>
__global__ static void __launch_bounds__(THREADS, 2)
    gather_prefixes(tl_cuda_backprojection job, const __grid_constant__ Batch batch,
                    const __grid_constant__ tl_view_list list)
{
    __shared__ SeenView seen[MOST_VIEWS];
    const int thread = threadIdx.x;
    const int3 corner = brick_corner<SIDE>(job, DEPTH);
    const int3 size = make_int3(min(SIDE, job.size[0] - corner.x), min(SIDE, job.size[1] - corner.y), DEPTH);
    SeenView mine = {};
    if (thread < job.count) {
        const tl_ray_view &view = batch.views[list.views[thread]];
        mine.axis = view.axis;
        mine.map = map_along_planes(job, list.views[thread], view.axis, corner, size);
        mine.hit = CURVED ? mine.arc.place(batch.space, view, batch.arcs + (int64_t)thread * job.columns,
                                           mine.map, size)
                          : !Bounds(mine.map, view.axis, size).miss(mine.map.origin, job.columns, job.rows);
        seen[thread] = mine;
    }
    if (!__syncthreads_or(mine.hit) && job.add) return;

    /* A warp has 4 x 2 squares. */
    const int3 square =
        make_int3((thread & 12) + (thread >> 1 & 16), (thread >> 2 & 4) + (thread >> 3 & 24), 0);
    if (!__any_sync(~0U, square.x < size.x && square.y < size.y)) return;
    float sum[LINE][DEPTH] = {};
    int axis = 0;
    Line line = line_of(square, size, axis);
#pragma unroll 1
    for (int slot = 0; slot < job.count; slot++) {
        const SeenView &view = seen[slot];
        if (!view.hit) continue;
        if (view.axis != axis) {
            turn_square(sum);
            line = line_of(square, size, axis = view.axis);
        }
        (CURVED ? add_curved : add_flat)(sum, batch, slot, view, Sweep(view.map, line));
        __syncwarp();
    }
    put_square(job, make_int3(corner.x + square.x, corner.y + square.y, corner.z), axis, sum);
}

struct Plan {
    Batch batch;
    int64_t views;
};

/* An entry takes the room of two pixels, so a batch is at most half of the views. */
static tl_status create(const tl_cuda_pair *pair, void **state, tl_error *error)
{
    constexpr int64_t USUAL_BYTES = 384 << 20;
    Plan *plan = (Plan *)(*state = tl_allocate(1, sizeof(Plan), error));
    if (!plan) return TL_ERROR_MEMORY;
    const tl_rays *rays = pair->problem.rays;
    Batch &batch = plan->batch;
    batch = {rays->space, pair->views, PrefixTable::of_size(rays->space.columns, rays->space.rows), NULL};
    plan->views = tl_clamp(USUAL_BYTES / batch.table.image_bytes(), 1,
                           tl_min(MOST_VIEWS, (pair->problem.usual_views + 1) / 2));
    TL_TRY(tl_cuda_allocate(pair->context, plan->views * batch.table.image_bytes(),
                            (void **)&batch.table.entries, error));
    if (rays->views[0].bend == 0) return TL_OK;
    return tl_cuda_allocate(pair->context, plan->views * rays->space.columns * (int64_t)sizeof(ArcColumn),
                            (void **)&batch.arcs, error);
}

static tl_status run(const tl_cuda_pair *pair, void *state, const tl_application *use, tl_error *error)
{
    const Plan *plan = (const Plan *)state;
    const tl_ray_space &space = plan->batch.space;
    const int64_t views = tl_ceil_div(use->count, tl_ceil_div(use->count, plan->views));
    for (int64_t first = 0; first < use->count; first += views) {
        const tl_view_list list = tl_list_views(use, first, views);
        const tl_cuda_backprojection job = rising_job(pair, use, first, list.count);
        TL_CUDA(launch(pair->gpu, sum_views, list.count * tl_ceil_div(space.columns, 32), FILLING_THREADS, 0,
                       plan->batch, pair->maps, list, use->projections + first * space.rows * space.columns));
        TL_CUDA(launch(pair->gpu, plan->batch.arcs ? gather_prefixes<true> : gather_prefixes<false>,
                       brick_count<SIDE>(&job, DEPTH), THREADS, 0, job, plan->batch, list));
    }
    return TL_OK;
}

static void destroy(void *state)
{
    if (!state) return;
    cudaFree(((Plan *)state)->batch.table.entries);
    cudaFree(((Plan *)state)->batch.arcs);
    free(state);
}

static const char *const SHAPES[] = {"32 x 32 x 12 voxels", NULL};
const tl_cuda_operator tl_cuda_prefix_adjoint = {"prefix sums", SHAPES, takes_prefix_sums, create, run,
                                                 destroy,       false};
