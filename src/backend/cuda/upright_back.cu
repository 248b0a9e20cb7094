/* The transpose of the distance-driven projection for an upright detector, as a gather from staged shadows.
 * Each detector column has its own magnification along z, so a thread takes its two or three columns in turn.
 */
#include "backend/cuda/box_sums.cuh"
#include "backend/cuda/launch.cuh"
#include "backend/cuda/shadow_tiles.cuh"
#include "backend/cuda/upright.cuh"

#include <stdlib.h>

constexpr int WARPS = 4;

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

template <int PITCH>
__device__ static void add_view(float (&sum)[MAX_DEPTH], int depth, const Images &images, int view,
                                const StagedView &staged, unsigned tile, int2 at, unsigned lanes)
{
    const LocalMap &map = staged.map;
    float distance = at_foot(map.depth, at.x, at.y), inverse = reciprocal(distance);
    float u = at_foot(map.column, at.x, at.y) * inverse, v = at_foot(map.row, at.x, at.y) * inverse,
          step = map.row.z * inverse;

    /* Along its plane, a ray `d` columns past the voxel's is d * distance / (spread + d * bend) voxels away.
     */
    float depth_slope = staged.axis ? map.depth.x : map.depth.y,
          row_slope = staged.axis ? map.row.x : map.row.y;
    float signed_spread = fmaf(-u, depth_slope, staged.axis ? map.column.x : map.column.y),
          per_spread = reciprocal(signed_spread);
    float spread = fabsf(signed_spread), stretch = -depth_slope * per_spread, bend = stretch * spread;
    float rise = fmaf(-v, depth_slope, row_slope) * per_spread;
    auto offset = [&](float d) { return d * distance * reciprocal(fmaf(d, bend, spread)); };

    /* The voxel's columns lie within `reach` of its centre, which settles one loop for them all. */
    float leftwards = spread * reciprocal(fmaxf(fmaf(2, distance, bend), FLT_MIN));
    float reach = fmaf(spread, reciprocal(fmaxf(fmaf(2, distance, -fabsf(bend)), FLT_MIN)), 0.501F);
    float growth = stretch * step, edge = fmaf(-0.5F, step, v + 0.5F), edge_rise = fmaf(-0.5F, growth, rise);
    float bottom = fmaf(-reach, fabsf(edge_rise), edge),
          top = fmaf(reach, fabsf(fmaf(depth, growth, edge_rise)), fmaf(depth, step, edge));
    float first = fmaxf(floorf(u + 0.5F - leftwards), -map.origin.x), end = images.columns - map.origin.x;
    BoxKind kind = box_kind(lanes, first >= 0 && u + reach < PITCH && within_rows(bottom, top, staged.rows),
                            step, reach * fabsf(growth));
    bool misses = first >= end || top + map.origin.y <= 0 || bottom + map.origin.y >= images.rows;

    float low = misses ? 1 : offset(first - 0.5F - u);
#pragma unroll 1
    for (float column = first; low < 0.5F && column < end; column++) { // NOLINT(cert-flp30-c): whole
        float d = column - u, high = offset(d + 0.5F);
        float weight = fmaxf(fminf(high, 0.5F) - fmaxf(low, -0.5F), 0) * reciprocal(high - low);
        low = high;
        Boxes boxes = {fmaf(d, edge_rise, edge), fmaf(d, growth, step)};
        if (kind == UNSTAGED)
            add_unstaged(sum, depth, images, view, map.origin, make_float2(column, column + 1), boxes,
                         boxes.step, weight);
        else
            add_boxes(sum, depth, Blend<PITCH, 1>{Tile<PITCH>(tile).column_at(column + FLOOR_BIAS), {weight}},
                      boxes, kind);
    }
}

template <int PITCH, bool BULK>
__global__ static void __launch_bounds__(BRICK_THREADS, 2)
    spread_footprints(tl_cuda_backprojection job, tl_shadow_tiling tiling, const tl_ray_view *views,
                      const __grid_constant__ tl_view_list list, const __grid_constant__ CUtensorMap map)
{
    extern __shared__ __align__(128) float tiles[];
    StagedView *staged = (StagedView *)(tiles + (ptrdiff_t)ring_slots(BULK) * tiling.rows * PITCH);
    const int3 corner = brick_corner(job, tiling.brick_depth);
    const int3 size = make_int3(min(BRICK_SIDE, job.size[0] - corner.x),
                                min(BRICK_SIDE, job.size[1] - corner.y), depth_of_brick(job, tiling, corner));
    for (int view = threadIdx.x; view < job.count; view += BRICK_THREADS) {
        tl_view_map whole = job.maps[list.views[view]];
        if (job.slice_stride < 0) tl_reverse_slices(&whole, job.size[2]);
        StagedView placed = place_tile(job, localise(whole, corner), size, 0.5F);
        placed.rows = min(placed.rows, tiling.rows);
        placed.axis = views[list.views[view]].axis;
        staged[view] = placed;
    }

    const int2 at = my_column();
    const bool inside = at.x < size.x && at.y < size.y;
    const unsigned lanes = __ballot_sync(~0U, inside);
    const Images images = images_of(job);
    float sum[MAX_DEPTH] = {};
    stream_tiles<PITCH, STRIP, BULK>(
        images, &map, tiles, tiling.rows, job.count,
        [&](int view) {
            return Rectangle{staged[view].map.origin, view, (short)staged[view].rows, 0};
        },
        [&](int view, unsigned tile) {
            if (inside) add_view<PITCH>(sum, size.z, images, view, StagedView(staged[view]), tile, at, lanes);
        });
    along_column<1>(size.z,
                    [&](int k) { put_voxel(job, corner.x + at.x, corner.y + at.y, corner.z + k, sum[k]); });
}

template <bool BULK> static auto kernel_for(int pitch)
{
    return pitch == NARROW   ? spread_footprints<NARROW, BULK>
           : pitch == MEDIUM ? spread_footprints<MEDIUM, BULK>
                             : spread_footprints<WIDE, BULK>;
}

constexpr int FOOTPRINT_MARGIN = 2;

struct Gather {
    tl_shadow_tiling tiling;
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
    tl_backprojection shadows = {};
    shadows.maps = rays->maps;
    shadows.views = rays->count;
    shadows.batch = plan->batch;
    memcpy(shadows.size, space->size, sizeof shadows.size);
    plan->batch = tl_min(plan->batch, rays->count);
    return tl_fit_shadows(pair->gpu, &shadows, FOOTPRINT_MARGIN, &plan->tiling);
}

static bool suits(const tl_cuda_pair *pair)
{
    Gather plan;
    return pair->problem.options.model == TL_MODEL_DISTANCE &&
           pair->problem.rays->ray_class <= TL_RAYS_UPRIGHT && fit(pair, &plan);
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
    tl_shadow_tiling tiling = plan->tiling;
    tiling.brick_depth = (int)tl_min(tiling.brick_depth, MAX_DEPTH >> use->shape);
    auto kernel = gpu->bulk_copies ? kernel_for<true>(tiling.pitch) : kernel_for<false>(tiling.pitch);
    int64_t slice = space.size[0] * space.size[1],
            batch = tl_ceil_div(use->count, tl_ceil_div(use->count, plan->batch));
    bool falling = rows_fall(pair);
    for (int64_t first = 0; first < use->count; first += batch) {
        tl_view_list list = tl_list_views(use, first, batch);
        tl_cuda_backprojection job = {pair->maps,
                                      plan->weighted,
                                      plan->pitch,
                                      list.count,
                                      (int)space.rows,
                                      (int)space.columns,
                                      use->volume + (falling ? slice * (space.size[2] - 1) : 0),
                                      falling ? -slice : slice,
                                      {(int)space.size[0], (int)space.size[1], (int)space.size[2]},
                                      use->add || first > 0,
                                      false,
                                      0};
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
const tl_cuda_operator tl_cuda_upright_back = {
    "shared memory, footprints", SHAPES, suits, create, run, destroy, false};
