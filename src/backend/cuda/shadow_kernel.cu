/* Back projection from shared memory, where each view's shadow of the block's brick is staged in turn. */
#include "backend/cuda/launch.cuh"
#include "backend/cuda/pipeline.cuh"
#include "backend/cuda/shadow_sums.cuh"

constexpr int STRIP = 16;          /* rows in one bulk copy */
constexpr int ALIGNMENT = 4;       /* pixels in 16 bytes */
constexpr float ROUNDING = 0.01F;  /* more than a float position can be off */
constexpr int BARRIER_BYTES = 128; /* the static shared memory, up to the tiles' alignment */

/* Each is 12 past a multiple of 32, so that the few rows under a warp fall on different banks. */
constexpr int NARROW = 44, MEDIUM = 76, WIDE = 108;

struct StagedView {
    LocalMap map; /* whose origin is the tile's first pixel */
    int rows;     /* 0 if the shadow misses the detector */
    float drift;
};

__device__ static float4 moved(float4 function, float4 depth, float by)
{
    return make_float4(fmaf(-by, depth.x, function.x), fmaf(-by, depth.y, function.y),
                       fmaf(-by, depth.z, function.z), fmaf(-by, depth.w, function.w));
}

__device__ static StagedView place_tile(const tl_cuda_backprojection &job, int view, int3 corner, int depth)
{
    LocalMap map = localise(job.maps[view], corner);
    float left = INFINITY, right = -INFINITY, top = INFINITY, bottom = -INFINITY, drift = 0;
#pragma unroll
    for (int i = 0; i < 8; i++) {
        float x = (i & 1) * (BRICK_SIDE - 1), y = (i >> 1 & 1) * (BRICK_SIDE - 1), z = (i >> 2) * (depth - 1);
        float inverse = reciprocal(fmaf(z, map.depth.z, at_foot(map.depth, x, y)));
        float column = fmaf(z, map.column.z, at_foot(map.column, x, y)) * inverse,
              row = fmaf(z, map.row.z, at_foot(map.row, x, y)) * inverse;
        left = fminf(left, column), right = fmaxf(right, column), top = fminf(top, row),
        bottom = fmaxf(bottom, row);
        drift = fmaxf(drift, fabsf(map.row.z * inverse - 1));
    }
    /* A run reads up to one row more at each end than its voxels need. */
    int2 first = make_int2((map.origin.x + (int)floorf(left - ROUNDING)) & -ALIGNMENT,
                           map.origin.y + (int)floorf(top - ROUNDING) - 1);
    int2 last = make_int2(map.origin.x + (int)floorf(right + ROUNDING) + 1,
                          map.origin.y + (int)floorf(bottom + ROUNDING) + 2);
    bool misses = last.x < 0 || last.y < 0 || first.x >= job.columns || first.y >= job.rows;
    return {{moved(map.column, map.depth, first.x - map.origin.x),
             moved(map.row, map.depth, first.y - map.origin.y), map.depth, first},
            misses ? 0 : last.y - first.y + 1,
            drift};
}

/* The copy engine fills in zeros beyond the detector. */
template <int PITCH>
__device__ static void load_in_bulk(const CUtensorMap *views, int view, const StagedView &staged,
                                    unsigned tile, unsigned barrier)
{
    int rows = staged.rows;
    int2 origin = staged.map.origin;
    expect_bytes(barrier, (rows + STRIP - 1) / STRIP * (STRIP * PITCH * 4));
#pragma unroll 1
    for (int row = 0; row < rows; row += STRIP)
        asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, "
                     "{%2, %3, %4}], [%5];" ::"r"(tile + row * PITCH * 4),
                     "l"(views), "r"(origin.x), "r"(origin.y + row), "r"(view), "r"(barrier)
                     : "memory");
}

template <int PITCH>
__device__ static void load_by_threads(const tl_cuda_backprojection &job, int view, const StagedView &staged,
                                       float *tile)
{
    for (int at = threadIdx.x * ALIGNMENT; at < staged.rows * PITCH; at += BRICK_THREADS * ALIGNMENT) {
        int column = staged.map.origin.x + at % PITCH, row = staged.map.origin.y + at / PITCH;
        int inside = row < 0 || row >= job.rows || column < 0 ? 0 : job.columns - column;
        const float *from = job.views + ((int64_t)view * job.rows + row) * job.pitch + column;
        if (inside >= ALIGNMENT)
            __pipeline_memcpy_async(tile + at, from, 16);
        else
            for (int i = 0; i < ALIGNMENT; i++) tile[at + i] = i < inside ? from[i] : 0;
    }
}

template <tl_map_class CLASS, int PITCH, bool BULK>
__global__ static void __launch_bounds__(BRICK_THREADS, 2)
    backproject_shadows(tl_cuda_backprojection job, tl_shadow_tiling tiling,
                        const __grid_constant__ CUtensorMap views)
{
    extern __shared__ __align__(128) float tiles[];
    const int tile_size = tiling.rows * PITCH;
    StagedView *staged = (StagedView *)(tiles + (ptrdiff_t)ring_slots(BULK) * tile_size);
    const int3 corner = brick_corner(job, tiling.brick_depth);
    const int depth = min(tiling.brick_depth, (job.size[2] - corner.z + DEPTH_STEP - 1) & -DEPTH_STEP);
    for (int view = threadIdx.x; view < job.count; view += BRICK_THREADS)
        staged[view] = place_tile(job, view, corner, depth);

    const int2 at = my_column();
    float sum[MAX_DEPTH] = {};
    auto tile_at = [&](int slot) { return shared_address(tiles) + slot * tile_size * 4; };
    auto add_view = [&](int view, int slot) {
        StagedView mine = staged[view];
        if (mine.rows == 0) return;
        if constexpr (CLASS == TL_MAPS_UPRIGHT)
            add_upright(sum, depth, Tile<PITCH>(tile_at(slot)), mine.map, at.x, at.y, mine.drift);
        else
            add_slanting<PITCH, CLASS == TL_MAPS_LEVEL>(sum, depth, Tile<PITCH>(tile_at(slot)), mine.map,
                                                        at.x, at.y);
    };
    if constexpr (!BULK)
        stream_by_threads(
            job.count,
            [&](int view, int slot) {
                load_by_threads<PITCH>(job, view, staged[view], tiles + (ptrdiff_t)slot * tile_size);
            },
            add_view);
    else if constexpr (TL_BULK_COPIES)
        stream_in_bulk<BRICK_THREADS / 32>(
            job.count,
            [&](int view, int slot, unsigned barrier) {
                load_in_bulk<PITCH>(&views, view, staged[view], tile_at(slot), barrier);
            },
            add_view);
    along_column<1>(depth,
                    [&](int k) { put_voxel(job, corner.x + at.x, corner.y + at.y, corner.z + k, sum[k]); });
}

static int64_t shared_bytes(const tl_cuda_device *gpu, tl_shadow_tiling tiling, int64_t views)
{
    return (int64_t)ring_slots(gpu->bulk_copies) * tiling.rows * tiling.pitch * 4 +
           views * (int64_t)sizeof(StagedView);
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

static bool fit_depth(const tl_backprojection *problem, int brick_depth, tl_shadow_tiling *tiling)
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
                     2 + ALIGNMENT);
        rows = fmax(
            rows, floor(widest_shadow(map->row, map->depth, shadow.row, shadow.depth.low, brick_depth)) + 5);
        if (columns > WIDE || rows > MAX_ROWS) return false;
    }
    *tiling = {brick_depth,
               columns <= NARROW   ? NARROW
               : columns <= MEDIUM ? MEDIUM
                                   : WIDE,
               (int)tl_round_up((int64_t)rows, STRIP)};
    return true;
}

bool tl_fit_shadows(const tl_cuda_device *gpu, const tl_backprojection *problem, tl_shadow_tiling *tiling)
{
    constexpr int RESERVED_BYTES = 1024; /* by the driver, for each block */
    const int budgets[] = {gpu->shared_per_multiprocessor / 2 - RESERVED_BYTES, gpu->shared_per_block};
    for (int budget : budgets)
        for (int depth = (int)tl_min(MAX_DEPTH, tl_round_up(problem->size[2], DEPTH_STEP)); depth > 0;
             depth -= DEPTH_STEP)
            if (fit_depth(problem, depth, tiling) &&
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
    CUtensorMap views = {};
    if (gpu->bulk_copies) {
        const cuuint64_t size[] = {(cuuint64_t)job->columns, (cuuint64_t)job->rows, (cuuint64_t)job->count};
        const cuuint64_t strides[] = {(cuuint64_t)job->pitch * 4, (cuuint64_t)job->pitch * 4 * job->rows};
        const cuuint32_t box[] = {(cuuint32_t)tiling.pitch, STRIP, 1}, steps[] = {1, 1, 1};
        if (gpu->encode_tensor_map(&views, CU_TENSOR_MAP_DATA_TYPE_FLOAT32, 3, (void *)job->views, size,
                                   strides, box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE,
                                   CU_TENSOR_MAP_SWIZZLE_NONE, CU_TENSOR_MAP_L2_PROMOTION_NONE,
                                   CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE) != CUDA_SUCCESS)
            return cudaErrorInvalidValue;
    }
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
