/* Back projection from shared memory, where each view's footprint of the block's brick is staged in turn. */
#include "backend/cuda/backproject/direct_reads.cuh"
#include "backend/cuda/backproject/staged_sums.cuh"
#include "backend/cuda/backproject/staged_tiles.cuh"
#include "backend/cuda/launch.cuh"

__device__ static StagedView stage_view(const tl_cuda_backprojection &job, tl_staged_tiling tiling, int view,
                                        int3 corner, int depth)
{
    const LocalMap map = localise(job.maps[view], corner);
    auto place = [&](int slices) {
        return place_tile(job, tiling, map, make_int3(BRICK_SIDE, BRICK_SIDE, slices));
    };
    StagedView staged = place(depth);
    /* A slab may cut a brick short, and must still choose as the whole volume does. */
    if (tiling.partial && staged.rows > 0 && place(tiling.brick_depth).rows == TOO_LARGE)
        staged.rows = TOO_LARGE;
    return staged;
}

template <tl_map_class CLASS, int PITCH, bool BULK>
__global__ static void __launch_bounds__(BRICK_THREADS, 2)
    backproject_staged(tl_cuda_backprojection job, tl_staged_tiling tiling,
                       const __grid_constant__ CUtensorMap views)
{
    extern __shared__ __align__(128) float tiles[];
    StagedView *staged = (StagedView *)(tiles + (ptrdiff_t)ring_slots(BULK) * tiling.rows * PITCH);
    const int3 corner = brick_corner(job, tiling.brick_depth);
    const int depth = depth_of_brick(job, tiling, corner);
    for (int view = threadIdx.x; view < job.count; view += BRICK_THREADS)
        staged[view] = stage_view(job, tiling, view, corner, depth);

    const int2 at = my_column();
    float sum[MAX_DEPTH] = {};
    stream_tiles<PITCH, STRIP, BULK>(
        images_of(job), &views, tiles, tiling.rows, job.count,
        [&](int view) {
            return Rectangle{staged[view].map.origin, view, (short)max(staged[view].rows, 0), 0};
        },
        [&](int view, unsigned tile) {
            StagedView mine = staged[view];
            if (mine.rows <= 0) return;
            if constexpr (CLASS == TL_MAPS_UPRIGHT)
                add_upright(sum, depth, Tile<PITCH>(tile), mine.map, at.x, at.y, mine.drift);
            else
                add_slanting<PITCH, CLASS == TL_MAPS_LEVEL>(sum, depth, Tile<PITCH>(tile), mine.map, at.x,
                                                            at.y, job.plain);
        });
    put_column(job, make_int3(corner.x + at.x, corner.y + at.y, corner.z), depth, sum);
}

/* Adds what a partial tiling left out. */
__global__ static void __launch_bounds__(BRICK_THREADS, 2)
    backproject_too_large(tl_cuda_backprojection job, tl_staged_tiling tiling)
{
    static_assert(TL_MAX_BATCH <= BRICK_THREADS);
    __shared__ StagedView staged[TL_MAX_BATCH];
    const int3 corner = brick_corner(job, tiling.brick_depth);
    const int depth = depth_of_brick(job, tiling, corner), mine = threadIdx.x;
    if (mine < job.count) staged[mine] = stage_view(job, tiling, mine, corner, depth);
    if (!__syncthreads_or(mine < job.count && staged[mine].rows == TOO_LARGE)) return;
    const int2 at = my_column();
    job.add = true;
    for (int z = 0; z < depth; z += DIRECT_DEPTH) {
        float sum[DIRECT_DEPTH] = {};
        for (int view = 0; view < job.count; view++)
            if (staged[view].rows == TOO_LARGE)
                add_directly<false>(sum, job, view, staged[view].map, make_int3(at.x, at.y, z));
        put_column(job, make_int3(corner.x + at.x, corner.y + at.y, corner.z + z), DIRECT_DEPTH, sum);
    }
}

/* The most pixels between two voxels of one brick, wherever in `range` they land. */
static double widest_footprint(const double *function, const double *depth, tl_range range, double nearest,
                               int brick_depth)
{
    const int steps[] = {BRICK_SIDE - 1, BRICK_SIDE - 1, brick_depth - 1};
    double at_low = 0, at_high = 0;
    for (int axis = 0; axis < 3; axis++) {
        at_low += steps[axis] * fabs(function[axis] - range.low * depth[axis]);
        at_high += steps[axis] * fabs(function[axis] - range.high * depth[axis]);
    }
    return fmax(at_low, at_high) / nearest + 4 * ROUNDING;
}

/* The part of the volume's footprint that is on the detector, and beyond the nearest `share` of its depths.
 */
static tl_footprint without_nearest(const tl_backprojection *problem, tl_footprint footprint, double share)
{
    auto within = [](tl_range range, int64_t count) {
        return tl_range{fmin(fmax(range.low, 0), (double)count), fmin(fmax(range.high, 0), (double)count)};
    };
    return {
        within(footprint.column, problem->columns),
        within(footprint.row, problem->rows),
        {footprint.depth.low + share * (footprint.depth.high - footprint.depth.low), footprint.depth.high}};
}

static bool fit_depth(const tl_backprojection *problem, int margin, double left_out, int brick_depth,
                      tl_staged_tiling *tiling)
{
    constexpr int MAX_ROWS = 1024;
    const int64_t origin[3] = {}, whole_bricks[] = {tl_round_up(problem->size[0], BRICK_SIDE),
                                                    tl_round_up(problem->size[1], BRICK_SIDE),
                                                    tl_round_up(problem->size[2], DEPTH_STEP)};
    double columns = 0, rows = 0;
    for (const tl_view_map *map = problem->maps; map < problem->maps + problem->views; map++) {
        tl_footprint footprint = tl_box_footprint(map, origin, whole_bricks);
        if (!(footprint.depth.low > 0)) return false;
        if (left_out > 0) footprint = without_nearest(problem, footprint, left_out);
        /* The constants are what place_tile adds: rounding to whole pixels, neighbours and alignment. */
        columns = fmax(columns, floor(widest_footprint(map->column, map->depth, footprint.column,
                                                       footprint.depth.low, brick_depth)) +
                                    2 + ALIGNMENT + margin);
        rows = fmax(rows, floor(widest_footprint(map->row, map->depth, footprint.row, footprint.depth.low,
                                                 brick_depth)) +
                              5 + 2 * margin);
        if (columns > WIDE || rows > MAX_ROWS) return false;
    }
    *tiling = {brick_depth,
               columns <= NARROW   ? NARROW
               : columns <= MEDIUM ? MEDIUM
                                   : WIDE,
               (int)tl_round_up((int64_t)rows, STRIP), left_out > 0};
    return true;
}

bool tl_fit_staged(const tl_cuda_device *gpu, const tl_backprojection *problem, int margin, bool in_part,
                   tl_staged_tiling *tiling)
{
    const int budgets[] = {gpu->shared_per_multiprocessor / 2 - RESERVED_BYTES, gpu->shared_per_block};
    /* Direct reads cost several times as much as staged ones, so few bricks may be left to them. */
    const double shares[] = {0, 1. / 8, 1. / 4};
    for (int budget : budgets)
        for (double left_out : shares) {
            if (left_out > 0 && !in_part) break;
            for (int depth = (int)tl_min(MAX_DEPTH, tl_round_up(problem->size[2], DEPTH_STEP)); depth > 0;
                 depth -= DEPTH_STEP)
                if (fit_depth(problem, margin, left_out, depth, tiling) &&
                    shared_bytes(gpu, *tiling, problem->batch) + BARRIER_BYTES <= budget)
                    return true;
        }
    return false;
}

template <tl_map_class CLASS, bool BULK> static auto kernel_for(int pitch)
{
    return pitch == NARROW   ? backproject_staged<CLASS, NARROW, BULK>
           : pitch == MEDIUM ? backproject_staged<CLASS, MEDIUM, BULK>
                             : backproject_staged<CLASS, WIDE, BULK>;
}

template <bool BULK> static auto kernel_for(tl_map_class map_class, int pitch)
{
    if (map_class == TL_MAPS_GENERAL) return kernel_for<TL_MAPS_GENERAL, BULK>(pitch);
    return map_class == TL_MAPS_LEVEL ? kernel_for<TL_MAPS_LEVEL, BULK>(pitch)
                                      : kernel_for<TL_MAPS_UPRIGHT, BULK>(pitch);
}

cudaError_t tl_launch_staged(const tl_cuda_device *gpu, const tl_cuda_backprojection *job,
                             tl_map_class map_class, tl_staged_tiling tiling)
{
    CUtensorMap views;
    cudaError_t result = map_images(gpu, images_of(*job), tiling.pitch, STRIP, &views);
    if (result != cudaSuccess) return result;
    auto kernel = gpu->bulk_copies ? kernel_for<true>(map_class, tiling.pitch)
                                   : kernel_for<false>(map_class, tiling.pitch);
    const int64_t bricks = brick_count(job, tiling.brick_depth);
    result = launch(gpu, kernel, bricks, BRICK_THREADS, (int)shared_bytes(gpu, tiling, job->count), *job,
                    tiling, views);
    if (result != cudaSuccess || !tiling.partial) return result;
    return launch(gpu, backproject_too_large, bricks, BRICK_THREADS, 0, *job, tiling);
}

__global__ static void align_views(tl_cuda_backprojection job, float *aligned, int64_t pitch)
{
    for (int column = threadIdx.x; column < job.columns; column += blockDim.x)
        aligned[blockIdx.x * pitch + column] = job.views[blockIdx.x * job.pitch + column];
}

cudaError_t tl_launch_align_views(const tl_cuda_device *gpu, tl_cuda_backprojection *job, float *aligned)
{
    int64_t pitch = tl_round_up(job->columns, TL_PITCH_MULTIPLE);
    cudaError_t result =
        launch(gpu, align_views, (int64_t)job->count * job->rows, 256, 0, *job, aligned, pitch);
    job->views = aligned;
    job->pitch = pitch;
    return result;
}

cudaError_t tl_cuda_find_bulk_copies(bool *found)
{
    cudaFuncAttributes attributes = {};
    cudaError_t result = cudaFuncGetAttributes(&attributes, align_views);
    *found = attributes.ptxVersion >= 90;
    return result;
}
