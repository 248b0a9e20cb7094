/* Back projection from shared memory, where each view's footprint of the block's brick is staged in turn. A
 * footprint that fits no tile, as near the source, is read where it lies. */
#include "backend/cuda/backproject/direct_reads.cuh"
#include "backend/cuda/backproject/staged_sums.cuh"
#include "backend/cuda/backproject/staged_tiles.cuh"
#include "backend/cuda/launch.cuh"

__device__ static StagedView stage_view(const tl_cuda_backprojection &job, tl_staged_tiling tiling, int view,
                                        int3 corner, int depth)
{
    const LocalMap map = localise(job.maps[view], corner);
    auto place = [&](int slices) {
        return place_tile(job, tiling, map, make_int3(tiling.brick_width, brick_height(tiling), slices));
    };
    /* A slab may cut a brick short, and must still choose as the whole volume does. */
    const StagedView whole = place(tiling.brick_depth);
    return depth < tiling.brick_depth && whole.rows > 0 ? place(depth) : whole;
}

/* A warp covers half of the brick's width, so that its reads lie close together. */
__device__ static int2 column_in_brick(int width)
{
    const int half = width / 2, shift = __ffs(half) - 1, lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    return make_int2(warp % 2 * half + (lane & (half - 1)), (warp / 2 * 32 + lane) >> shift);
}

/* These footprints are long, so each group of slices counts from a corner of its own, to keep its weights
 * exact. */
template <bool UPRIGHT>
__device__ static void add_too_large(tl_cuda_backprojection job, StagedView *staged, int3 corner, int2 at,
                                     int depth)
{
    const int placed = threadIdx.x, end = corner.z + depth;
    const bool mine = placed < job.count && staged[placed].rows == TOO_LARGE;
    job.add = true;
    for (; corner.z < end && __syncthreads_or(mine); corner.z += DEPTH_STEP) {
        if (mine) staged[placed].map = localise(job.maps[placed], corner);
        __syncthreads();
        float sum[DEPTH_STEP] = {};
        for (int view = 0; view < job.count; view++)
            if (staged[view].rows == TOO_LARGE) add_directly<UPRIGHT>(sum, job, view, staged[view].map, at);
        put_column(job, make_int3(corner.x + at.x, corner.y + at.y, corner.z), DEPTH_STEP, sum);
    }
}

template <tl_map_class CLASS, int PITCH, bool BULK>
__global__ static void __launch_bounds__(BRICK_THREADS, 2)
    backproject_staged(tl_cuda_backprojection job, tl_staged_tiling tiling,
                       const __grid_constant__ CUtensorMap views)
{
    static_assert(TL_MAX_BATCH <= BRICK_THREADS, "a thread places each view");
    extern __shared__ __align__(128) float tiles[];
    StagedView *staged = (StagedView *)(tiles + (ptrdiff_t)ring_slots(BULK) * tiling.rows * PITCH);
    const int3 corner =
        brick_corner(job, make_int3(tiling.brick_width, brick_height(tiling), tiling.brick_depth));
    const int depth = depth_of_brick(job, tiling, corner), placed = threadIdx.x;
    if (placed < job.count) staged[placed] = stage_view(job, tiling, placed, corner, depth);

    const int2 at = column_in_brick(tiling.brick_width);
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
                add_upright(sum, depth, Tile<PITCH>(tile), mine.map, at.x, at.y, mine.drift, mine.steepest);
            else
                add_slanting<PITCH, CLASS == TL_MAPS_LEVEL>(sum, depth, Tile<PITCH>(tile), mine.map, at.x,
                                                            at.y, job.plain);
        });
    put_column(job, make_int3(corner.x + at.x, corner.y + at.y, corner.z), depth, sum);
    add_too_large<CLASS == TL_MAPS_UPRIGHT>(job, staged, corner, at, depth);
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
    const int64_t bricks =
        brick_count(job, make_int3(tiling.brick_width, brick_height(tiling), tiling.brick_depth));
    return launch(gpu, kernel, bricks, BRICK_THREADS, (int)shared_bytes(gpu, tiling, job->count), *job,
                  tiling, views);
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
