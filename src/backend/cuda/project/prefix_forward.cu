/* The distance-driven projection for an upright detector, for pixels of any size in voxels. It reads prefix
 * sums of the volume along z through the cache. A thread owns a run of rows in one column of one view. */
#include "backend/cuda/launch.cuh"
#include "backend/cuda/project/prefix_sums.cuh"
#include "backend/cuda/project/ray_kernels.h"
#include "backend/cuda/project/upright_forward_tracks.cuh"

constexpr int ROWS = DEPTH_STEP, MOST_VIEWS = 8; /* in a thread, and in a warp */
constexpr int BLOCKS = 2;                        /* on a multiprocessor */

/* The planes from `first` to before `end`, whose sums a table holds. */
struct Slab {
    PrefixTable table;
    int first, end;
};

/* A block takes 8 x 4 columns of voxels, so that it reads and writes whole sectors for either axis. */
__global__ static void sum_planes(const float *volume, int3 size, int axis, Slab slab)
{
    const int2 low = axis ? make_int2(0, slab.first) : make_int2(slab.first, 0),
               high = axis ? make_int2(size.x, slab.end) : make_int2(slab.end, size.y);
    const unsigned across = (high.x - low.x + 7) / 8;
    const int x = low.x + blockIdx.x % across * 8 + threadIdx.x % 8,
              y = low.y + blockIdx.x / across * 4 + threadIdx.x / 8 % 4;
    volume += (int64_t)y * size.x + x;
    slab.table.fill((axis ? y : x) - slab.first, axis ? x : y, x < high.x && y < high.y,
                    [&](int z) { return __ldg(volume + (int64_t)z * size.y * size.x); });
}

/* The footprints start `left` and `bottom` into a voxel. */
__device__ static void add_plane(float (&sum)[MOST_ROWS], const PrefixTable &table, int image, int columns,
                                 const Walker &left, const Walker &bottom, float2 size)
{
    const float scale = reciprocal(size.x * size.y), from = left.fraction(), to = from + size.x;
    const int end = min(__float2int_ru(to), columns - left.voxel());
#pragma unroll 1
    for (int index = max(-left.voxel(), 0); index < end; index++) {
        const float column = index;
        const auto edges =
            table.edges<ROWS>(image, left.voxel() + index, bottom.voxel(), {bottom.fraction(), size.y});
        const float weight = (fminf(column + 1, to) - fmaxf(column, from)) * scale * edges.magnitude;
#pragma unroll
        for (int k = 0; k < ROWS; k++) sum[k] = fmaf(weight, edges.box(k), sum[k]);
    }
}

__global__ static void __launch_bounds__(TILE_THREADS, BLOCKS)
    sweep_prefixes(const __grid_constant__ Forward job, const __grid_constant__ tl_view_list list, Slab slab)
{
    /* A warp takes a few columns of each of the block's views. */
    const int views = job.shape.views, columns = 32 / views, lane = threadIdx.x % 32;
    const Stack<true> stack(job, list, make_int3(TILE_THREADS / views, views, 1),
                            make_int3(threadIdx.x / 32 * columns + lane % columns, lane / columns, 0));
    if (!__any_sync(~0U, stack.mine)) return;
    const Track track = stack.track(job);
    int2 planes = stack.mine ? planes_touched(job, track) : make_int2(0, 0);
    planes = make_int2(max(planes.x, slab.first), min(planes.y, slab.end));
    const int2 all = warp_planes(planes);
    float sum[MOST_ROWS] = {};
    Walker left(track.left, track.left_slope, all.x), bottom(track.bottom, track.bottom_slope, all.x);
#pragma unroll 1
    for (int plane = all.x; plane < all.y; plane++, left.advance(), bottom.advance()) {
        if (plane >= planes.x && plane < planes.y)
            add_plane(sum, slab.table, plane - slab.first, job.planes.columns, left, bottom,
                      track.size_at(plane));
        __syncwarp();
    }
    stack.put(job, sum, ROWS);
}

/* An entry takes the room of two voxels, so a table holds half of the planes. */
static int64_t planes_in_slab(const int64_t *size, int axis) { return (size[axis] + 1) / 2; }

/* The state is room for one table, or for the padded copy that single rays read. */
static tl_status create(const tl_cuda_pair *pair, void **state, tl_error *error)
{
    const int64_t *size = pair->problem.rays->space.size;
    int64_t bytes = tl_padded_bytes(&pair->problem.rays->space);
    for (int axis = 0; axis < 2; axis++)
        bytes = tl_max(bytes,
                       planes_in_slab(size, axis) * PrefixTable::of_size(size[!axis], size[2]).image_bytes());
    return tl_cuda_allocate(pair->context, bytes, state, error);
}

static tl_status sweep_slab(const tl_cuda_pair *pair, const tl_application *use, int axis, Slab slab,
                            tl_error *error)
{
    const tl_ray_space space = pair->problem.rays->space;
    const int3 size = make_int3((int)space.size[0], (int)space.size[1], (int)space.size[2]);
    const int64_t planes = slab.end - slab.first;
    TL_CUDA(launch(pair->gpu, sum_planes,
                   tl_ceil_div(axis ? size.x : planes, 8) * tl_ceil_div(axis ? planes : size.y, 4),
                   FILLING_THREADS, 0, use->volume, size, axis, slab));
    int views = MOST_VIEWS;
    while (views > use->count) views /= 2;
    Forward job = {
        space, pair->views,      {NULL, 0, 0, (int)space.size[!axis], size.z, (int)space.size[axis]},
        NULL,  {views, ROWS, 0}, axis,
        0,     rows_fall(pair),  use->add || slab.first > 0};
    for (int64_t first = 0; first < use->count; first += TL_MAX_BATCH) {
        const tl_view_list list = tl_list_views(use, first, TL_MAX_BATCH);
        if (!uses_axis(pair, use->views + first, list.count, axis)) continue;
        job.projections = use->projections + first * space.rows * space.columns;
        TL_CUDA(launch(pair->gpu, sweep_prefixes,
                       tl_ceil_div(space.columns, TILE_THREADS / views) * tl_ceil_div(list.count, views) *
                           tl_ceil_div(space.rows, ROWS),
                       TILE_THREADS, 0, job, list, slab));
    }
    return TL_OK;
}

/* If runs of rows would leave the GPU idle, a thread for each ray is faster. */
static bool is_too_small(const tl_cuda_pair *pair, const tl_application *use)
{
    const tl_ray_space *space = &pair->problem.rays->space;
    return tl_can_pad(space) && use->count * space->columns * tl_ceil_div(space->rows, ROWS) <
                                    (int64_t)BLOCKS * TILE_THREADS * pair->gpu->multiprocessors;
}

static tl_status run(const tl_cuda_pair *pair, void *state, const tl_application *use, tl_error *error)
{
    if (use->shape == 0 && is_too_small(pair, use)) {
        TL_CUDA(cudaMemsetAsync(state, 0, tl_padded_bytes(&pair->problem.rays->space), pair->gpu->stream));
        return tl_cuda_check(tl_launch_ray_forward(pair, use, (float *)state), error);
    }
    const int64_t *size = pair->problem.rays->space.size;
    for (int axis = 0; axis < 2; axis++) {
        if (!uses_axis(pair, use->views, use->count, axis)) continue;
        const int64_t planes = planes_in_slab(size, axis);
        const PrefixTable table = PrefixTable::of_size(size[!axis], size[2], state);
        for (int64_t first = 0; first < size[axis]; first += planes)
            TL_TRY(sweep_slab(pair, use, axis, {table, (int)first, (int)tl_min(first + planes, size[axis])},
                              error));
    }
    return TL_OK;
}

static void destroy(void *state) { cudaFree(state); }

static const char *const SHAPES[] = {"by the number of rays", "runs of 16 rows", NULL};
const tl_cuda_operator tl_cuda_prefix_forward = {"prefix sums", SHAPES, takes_prefix_sums, create, run,
                                                 destroy,       false};
