/* The adjoint of the distance-driven projection for an upright detector, as a gather from staged footprints.
 */
#include "backend/cuda/launch.cuh"
#include "backend/cuda/project/upright.cuh"
#include "backend/cuda/project/upright_adjoint_fit.cuh"
#include "backend/cuda/project/upright_adjoint_lines.cuh"

#include <stdlib.h>

constexpr int WARPS = 4;
constexpr int LAYERS = BRICK_THREADS * LINE / (BRICK_SIDE * BRICK_SIDE); /* of threads in a brick, along z */

/* Multiplies each pixel by its ray's length from plane to plane. A warp takes one row. */
__global__ static void weigh_rays(tl_ray_space space, const tl_ray_view *views,
                                  const __grid_constant__ tl_view_list list, const float *__restrict__ pixels,
                                  float *__restrict__ weighted, int64_t pitch)
{
    const int64_t line = (int64_t)blockIdx.x * WARPS + threadIdx.x / 32;
    if (line >= list.count * space.rows) return;
    const tl_ray_view &view = views[list.views[line / space.rows]];
    const RayLengths lengths(space, view, view.axis, 0, (double)(line % space.rows));
#pragma unroll 8
    for (int column = threadIdx.x % 32; column < space.columns; column += 32)
        weighted[line * pitch + column] = pixels[line * space.columns + column] * lengths.at(column, 0);
}

/* The first voxel of the thread's square. A warp has 4 x 2 squares of one layer. */
template <int DEPTH> __device__ static int3 my_square()
{
    const int thread = threadIdx.x;
    return make_int3(thread & 12, thread >> 2 & 12, thread / (BRICK_THREADS / LAYERS) * DEPTH);
}

template <int PITCH, int DEPTH, bool BULK>
__global__ static void __launch_bounds__(BRICK_THREADS, 2)
    spread_footprints(tl_cuda_backprojection job, tl_staged_tiling tiling, const tl_ray_view *views,
                      const __grid_constant__ tl_view_list list, const __grid_constant__ CUtensorMap map)
{
    extern __shared__ __align__(128) float tiles[];
    static_assert(sizeof(PlacedView) == sizeof(StagedView)); /* which the tiling leaves room for */
    PlacedView *placed = (PlacedView *)(tiles + (ptrdiff_t)ring_slots(BULK) * tiling.rows * PITCH);
    const Images images = images_of(job);
    const int3 corner = brick_corner(job, tiling.brick_depth);
    const int3 size =
        make_int3(min(BRICK_SIDE, job.size[0] - corner.x), min(BRICK_SIDE, job.size[1] - corner.y),
                  min(tiling.brick_depth, (job.size[2] - corner.z + DEPTH - 1) & -DEPTH));
    for (int view = threadIdx.x; view < job.count; view += BRICK_THREADS) {
        const int axis = views[list.views[view]].axis;
        placed[view] = place_view<PITCH, DEPTH>(
            images, map_along_planes(job, list.views[view], axis, corner, size), axis, size, tiling.rows);
    }

    const int3 square = my_square<DEPTH>();
    const bool needed = __any_sync(~0U, square.y < size.y && square.z < size.z);
    float sum[LINE][DEPTH] = {};
    int axis = 0;
    Line line = line_of(square, size, axis);
    stream_tiles<PITCH, STRIP, BULK>(
        images, &map, tiles, tiling.rows, job.count,
        [&](int view) {
            return Rectangle{placed[view].first, view, placed[view].rows, 0};
        },
        [&](int view, unsigned tile) {
            const PlacedView mine = placed[view];
            if (!needed || mine.reading == MISSED) return;
            if (mine.axis != axis) {
                turn_square(sum);
                line = line_of(square, size, axis = mine.axis);
            }
            const Sweep sweep(mine.map, line);
            if (mine.reading == FROM_IMAGE)
                add_from_image(sum, sweep, images, view, mine.map.origin);
            else
                add_staged<PITCH, DEPTH>(sum, sweep, tile_around<PITCH>(tile + mine.middle), mine.reading);
        });
    if (square.z < size.z)
        put_square(job, make_int3(corner.x + square.x, corner.y + square.y, corner.z + square.z), axis, sum);
}

template <int DEPTH, bool BULK> static auto kernel_for(int pitch)
{
    return pitch == NARROW   ? spread_footprints<NARROW, DEPTH, BULK>
           : pitch == MEDIUM ? spread_footprints<MEDIUM, DEPTH, BULK>
                             : spread_footprints<WIDE, DEPTH, BULK>;
}

template <bool BULK> static auto kernel_for(tl_staged_tiling tiling)
{
    return tiling.brick_depth > 8 * LAYERS   ? kernel_for<16, BULK>(tiling.pitch)
           : tiling.brick_depth > 4 * LAYERS ? kernel_for<8, BULK>(tiling.pitch)
                                             : kernel_for<4, BULK>(tiling.pitch);
}

constexpr int FOOTPRINT_MARGIN = 2;

struct Gather {
    tl_staged_tiling tiling;
    int64_t batch, pitch;
    float *weighted;
};

static bool fit(const tl_cuda_pair *pair, Gather *plan)
{
    constexpr int64_t USUAL_PIXELS = 96 << 20, MOST_VIEWS = 128;
    const tl_rays *rays = pair->problem.rays;
    const tl_ray_space *space = &rays->space;
    plan->pitch = tl_round_up(space->columns, TL_PITCH_MULTIPLE);
    plan->batch = tl_clamp(USUAL_PIXELS / (space->rows * plan->pitch), 1, MOST_VIEWS);
    tl_backprojection footprints = {};
    footprints.maps = rays->maps;
    footprints.views = rays->count;
    footprints.batch = plan->batch;
    memcpy(footprints.size, space->size, sizeof footprints.size);
    plan->batch = tl_min(plan->batch, pair->problem.usual_views);
    return fit_tiles(pair->gpu, &footprints, FOOTPRINT_MARGIN, &plan->tiling);
}

/* The most rows that the voxel in the middle of the volume covers in any view. */
static double middle_height(const tl_rays *rays)
{
    const int64_t *size = rays->space.size;
    double most = 0;
    for (const tl_view_map *map = rays->maps; map < rays->maps + rays->count; map++)
        most = fmax(most, fabs(map->row[2]) / tl_linear_form(map->depth, (double)(size[0] - 1) / 2,
                                                             (double)(size[1] - 1) / 2, 0));
    return most;
}

/* Prefix sums are faster for taller voxels, which fit no run of three boxes, and where wide footprints leave
 * room for only the shallowest bricks. */
static bool suits(const tl_cuda_pair *pair)
{
    constexpr double TALLEST = 4. / 3;
    const tl_rays *rays = pair->problem.rays;
    Gather plan;
    if (pair->problem.options.model != TL_MODEL_DISTANCE || rays->ray_class > TL_RAYS_UPRIGHT ||
        !fit(pair, &plan))
        return false;
    const bool cramped = plan.tiling.pitch > NARROW && plan.tiling.brick_depth <= DEPTH_STEP &&
                         rays->space.size[2] > DEPTH_STEP;
    return !((middle_height(rays) > TALLEST || cramped) && takes_prefix_sums(pair));
}

static tl_status create(const tl_cuda_pair *pair, void **state, tl_error *error)
{
    Gather *plan = (Gather *)(*state = tl_allocate(1, sizeof(Gather), error));
    if (!plan) return TL_ERROR_MEMORY;
    fit(pair, plan);
    return tl_cuda_allocate(pair->context, plan->batch * pair->problem.rays->space.rows * plan->pitch * 4,
                            (void **)&plan->weighted, error);
}

static tl_status run(const tl_cuda_pair *pair, void *state, const tl_application *use, tl_error *error)
{
    const Gather *plan = (const Gather *)state;
    const tl_cuda_device *gpu = pair->gpu;
    const tl_ray_space space = pair->problem.rays->space;
    tl_staged_tiling tiling = plan->tiling;
    tiling.brick_depth = (int)tl_min(tiling.brick_depth, MAX_DEPTH >> use->shape);
    auto kernel = gpu->bulk_copies ? kernel_for<true>(tiling) : kernel_for<false>(tiling);
    const int64_t batch = tl_ceil_div(use->count, tl_ceil_div(use->count, plan->batch));
    for (int64_t first = 0; first < use->count; first += batch) {
        tl_view_list list = tl_list_views(use, first, batch);
        tl_cuda_backprojection job = rising_job(pair, use, first, list.count);
        job.views = plan->weighted, job.pitch = plan->pitch;
        CUtensorMap map;
        TL_CUDA(map_images(gpu, images_of(job), tiling.pitch, STRIP, &map));
        TL_CUDA(launch(gpu, weigh_rays, tl_ceil_div(list.count * space.rows, WARPS), 32 * WARPS, 0, space,
                       pair->views, list, use->projections + first * space.rows * space.columns,
                       plan->weighted, plan->pitch));
        TL_CUDA(launch(gpu, kernel, brick_count(&job, tiling.brick_depth), BRICK_THREADS,
                       (int)shared_bytes(gpu, tiling, list.count), job, tiling, pair->views, list, map));
    }
    return TL_OK;
}

static void destroy(void *state)
{
    if (state) cudaFree(((Gather *)state)->weighted);
    free(state);
}

static const char *const SHAPES[] = {"16 x 16 x 64 voxels", "16 x 16 x 32 voxels", "16 x 16 x 16 voxels",
                                     NULL};
const tl_cuda_operator tl_cuda_upright_adjoint = {
    "shared memory, footprints", SHAPES, suits, create, run, destroy, false};
