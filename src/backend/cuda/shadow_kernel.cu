/* Back projection from shared memory, where each view's shadow of the block's brick is staged in turn. */
#include "backend/cuda/launch.cuh"
#include "backend/cuda/shadow_sums.cuh"
#include "backend/cuda/shadow_tiles.cuh"

template <tl_map_class CLASS, int PITCH, bool BULK>
__global__ static void __launch_bounds__(BRICK_THREADS, 2)
    backproject_shadows(tl_cuda_backprojection job, tl_shadow_tiling tiling,
                        const __grid_constant__ CUtensorMap views)
{
    extern __shared__ __align__(128) float tiles[];
    StagedView *staged = (StagedView *)(tiles + (ptrdiff_t)ring_slots(BULK) * tiling.rows * PITCH);
    const int3 corner = brick_corner(job, tiling.brick_depth);
    const int depth = depth_of_brick(job, tiling, corner);
    for (int view = threadIdx.x; view < job.count; view += BRICK_THREADS)
        staged[view] =
            place_tile(job, localise(job.maps[view], corner), make_int3(BRICK_SIDE, BRICK_SIDE, depth));

    const int2 at = my_column();
    float sum[MAX_DEPTH] = {};
    stream_tiles<PITCH, STRIP, BULK>(
        images_of(job), &views, tiles, tiling.rows, job.count,
        [&](int view) {
            return Rectangle{staged[view].map.origin, view, (short)staged[view].rows, 0};
        },
        [&](int view, unsigned tile) {
            StagedView mine = staged[view];
            if (mine.rows == 0) return;
            if constexpr (CLASS == TL_MAPS_UPRIGHT)
                add_upright(sum, depth, Tile<PITCH>(tile), mine.map, at.x, at.y, mine.drift);
            else
                add_slanting<PITCH, CLASS == TL_MAPS_LEVEL>(sum, depth, Tile<PITCH>(tile), mine.map, at.x,
                                                            at.y, job.plain);
        });
    put_column(job, make_int3(corner.x + at.x, corner.y + at.y, corner.z), depth, sum);
}

/* The most pixels between two voxels of one brick, wherever in `range` they land. */
static double widest_shadow(const double *function, const double *depth, tl_range range, double nearest,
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

static bool fit_depth(const tl_backprojection *problem, int margin, int brick_depth, tl_shadow_tiling *tiling)
{
    constexpr int MAX_ROWS = 1024;
    const int64_t origin[3] = {}, whole_bricks[] = {tl_round_up(problem->size[0], BRICK_SIDE),
                                                    tl_round_up(problem->size[1], BRICK_SIDE),
                                                    tl_round_up(problem->size[2], DEPTH_STEP)};
    double columns = 0, rows = 0;
    for (const tl_view_map *map = problem->maps; map < problem->maps + problem->views; map++) {
        tl_shadow shadow = tl_box_shadow(map, origin, whole_bricks);
        if (!(shadow.depth.low > 0)) return false;
        /* The constants are what place_tile adds: rounding to whole pixels, neighbours and alignment. */
        columns =
            fmax(columns,
                 floor(widest_shadow(map->column, map->depth, shadow.column, shadow.depth.low, brick_depth)) +
                     2 + ALIGNMENT + margin);
        rows =
            fmax(rows, floor(widest_shadow(map->row, map->depth, shadow.row, shadow.depth.low, brick_depth)) +
                           5 + 2 * margin);
        if (columns > WIDE || rows > MAX_ROWS) return false;
    }
    *tiling = {brick_depth,
               columns <= NARROW   ? NARROW
               : columns <= MEDIUM ? MEDIUM
                                   : WIDE,
               (int)tl_round_up((int64_t)rows, STRIP)};
    return true;
}

bool tl_fit_shadows(const tl_cuda_device *gpu, const tl_backprojection *problem, int margin,
                    tl_shadow_tiling *tiling)
{
    const int budgets[] = {gpu->shared_per_multiprocessor / 2 - RESERVED_BYTES, gpu->shared_per_block};
    for (int budget : budgets)
        for (int depth = (int)tl_min(MAX_DEPTH, tl_round_up(problem->size[2], DEPTH_STEP)); depth > 0;
             depth -= DEPTH_STEP)
            if (fit_depth(problem, margin, depth, tiling) &&
                shared_bytes(gpu, *tiling, problem->batch) + BARRIER_BYTES <= budget)
                return true;
    return false;
}

template <tl_map_class CLASS, bool BULK> static auto kernel_for(int pitch)
{
    return pitch == NARROW   ? backproject_shadows<CLASS, NARROW, BULK>
           : pitch == MEDIUM ? backproject_shadows<CLASS, MEDIUM, BULK>
                             : backproject_shadows<CLASS, WIDE, BULK>;
}

template <bool BULK> static auto kernel_for(tl_map_class map_class, int pitch)
{
    if (map_class == TL_MAPS_GENERAL) return kernel_for<TL_MAPS_GENERAL, BULK>(pitch);
    return map_class == TL_MAPS_LEVEL ? kernel_for<TL_MAPS_LEVEL, BULK>(pitch)
                                      : kernel_for<TL_MAPS_UPRIGHT, BULK>(pitch);
}

cudaError_t tl_launch_shadow(const tl_cuda_device *gpu, const tl_cuda_backprojection *job,
                             tl_map_class map_class, tl_shadow_tiling tiling)
{
    CUtensorMap views;
    cudaError_t result = map_images(gpu, images_of(*job), tiling.pitch, STRIP, &views);
    if (result != cudaSuccess) return result;
    auto kernel = gpu->bulk_copies ? kernel_for<true>(map_class, tiling.pitch)
                                   : kernel_for<false>(map_class, tiling.pitch);
    return launch(gpu, kernel, brick_count(job, tiling.brick_depth), BRICK_THREADS,
                  (int)shared_bytes(gpu, tiling, job->count), *job, tiling, views);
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
