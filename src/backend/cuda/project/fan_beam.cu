/* The distance model for a batch of 2D problems. The items share their weights, so a thread works each weight
 * out once and applies it to the whole batch, which is packed four items to a float4. */
#include "backend/cuda/launch.cuh"
#include "backend/cuda/project/operators.h"
#include "backend/cuda/project/ray_models.cuh"

constexpr int QUAD = 4, MOST_QUADS = 8, THREADS = 256;
constexpr int64_t SCRATCH_BYTES = 256 << 20; /* fewer items go at a time if they would take more */

/* Neighbouring views read the same voxels, so a block takes several. */
constexpr int BLOCK_VIEWS = 8, WARP_COLUMNS = 8, BLOCK_COLUMNS = THREADS / BLOCK_VIEWS;

struct Fans {
    tl_ray_space space;
    const tl_ray_view *views;
    const tl_view_map *maps;
    float *volume, *projections; /* at the first item, and the list's first view */
    int64_t volume_stride, projection_stride;
    int items;
    bool add;
    /* Forward: [axis][plane][quad][across]. Back: [view][quad][column]. */
    float4 *packed;

    __host__ __device__ int64_t voxels() const { return space.size[0] * space.size[1]; }
};

__device__ static float4 read_quad(const float *first, int64_t stride, int quad, int items, float scale)
{
    auto item = [&](int i) {
        return quad * QUAD + i < items ? scale * first[(quad * QUAD + i) * stride] : 0;
    };
    return make_float4(item(0), item(1), item(2), item(3));
}

template <int QUADS> struct Sums {
    float of[QUADS * QUAD] = {};

    __device__ void add(float weight, const float4 *quads, int pitch)
    {
#pragma unroll
        for (int i = 0; i < QUADS * QUAD; i += QUAD) {
            const float4 values = __ldg(quads);
            quads += pitch;
            of[i] = fmaf(weight, values.x, of[i]);
            of[i + 1] = fmaf(weight, values.y, of[i + 1]);
            of[i + 2] = fmaf(weight, values.z, of[i + 2]);
            of[i + 3] = fmaf(weight, values.w, of[i + 3]);
        }
    }

    __device__ void store(float *first, int64_t stride, const Fans &job, float scale) const
    {
#pragma unroll
        for (int i = 0; i < QUADS * QUAD; i++)
            if (i < job.items) first[i * stride] = fmaf(scale, of[i], job.add ? first[i * stride] : 0);
    }
};

template <int QUADS> __global__ static void pack_voxels(Fans job)
{
    const int64_t index = (int64_t)blockIdx.x * THREADS + threadIdx.x, width = job.space.size[0],
                  height = job.space.size[1], x = index % width, y = index / width;
    if (y >= height) return;
    for (int quad = 0; quad < QUADS; quad++) {
        const float4 values = read_quad(job.volume + index, job.volume_stride, quad, job.items, 1);
        job.packed[(x * QUADS + quad) * height + y] = values;
        job.packed[job.voxels() * QUADS + (y * QUADS + quad) * width + x] = values;
    }
}

template <int QUADS>
__global__ static void __launch_bounds__(THREADS, 3) project_fans(Fans job, tl_view_list list)
{
    const unsigned groups = (list.count + BLOCK_VIEWS - 1) / BLOCK_VIEWS, thread = threadIdx.x;
    const int view = (int)(blockIdx.x % groups * BLOCK_VIEWS + thread / WARP_COLUMNS % BLOCK_VIEWS);
    const int column = (int)(blockIdx.x / groups * BLOCK_COLUMNS + thread % WARP_COLUMNS +
                             thread / (WARP_COLUMNS * BLOCK_VIEWS) * WARP_COLUMNS);
    const bool real = view < list.count && column < job.space.columns;
    const Ray ray = Distance::trace({job.space, job.views[list.views[real ? view : 0]], column, 0}, 0);
    const Span mine = real ? Span{ray.steps.first, ray.steps.end} : Span{0, 0}, all = warp_span(mine);
    const int across = (int)(ray.axis == 0 ? job.space.size[1] : job.space.size[0]);
    const float4 *planes = job.packed + ray.axis * job.voxels() * QUADS;
    Sums<QUADS> sums;
    for (Place place(ray, all.from); place.n < all.to; place.advance(ray)) {
        if (mine.has(place.n)) {
            const Distance::Side side(ray, place, 0, across);
            const float density = reciprocal(side.high - side.low);
            const float4 *middle = planes + (int64_t)place.n * QUADS * across + side.middle;
#pragma unroll 1
            for (int k = side.first; k <= side.last; k++)
                sums.add(density * side.overlap(k), middle + k, across);
        }
        __syncwarp();
    }
    if (real)
        sums.store(job.projections + view * job.space.columns + column, job.projection_stride, job,
                   ray.weight);
}

/* Scales each pixel by its ray's length from plane to plane. */
template <int QUADS> __global__ static void pack_pixels(Fans job, tl_view_list list)
{
    const int64_t index = (int64_t)blockIdx.x * THREADS + threadIdx.x, columns = job.space.columns,
                  view = index / columns, column = index % columns;
    if (view >= list.count) return;
    const tl_ray_view &rays = job.views[list.views[view]];
    const tl_line line = tl_pixel_line(&job.space, &rays, (double)column, 0);
    const double length =
        hypot(line.direction[0] * job.space.voxel[0], line.direction[1] * job.space.voxel[1]) /
        fabs(rays.axis == 0 ? line.direction[0] : line.direction[1]);
    for (int quad = 0; quad < QUADS; quad++)
        job.packed[(view * QUADS + quad) * columns + column] =
            read_quad(job.projections + index, job.projection_stride, quad, job.items, (float)length);
}

/* A view's map from a square's own indices to columns counted from `origin`. Both are small, so floats are
 * exact. */
struct FanMap {
    float3 column, depth;
    int origin, axis;
};

__device__ static FanMap map_from(int2 corner, const tl_view_map &map, int axis)
{
    const double depth = tl_linear_form(map.depth, corner.x, corner.y, 0),
                 column = tl_linear_form(map.column, corner.x, corner.y, 0),
                 origin = fmin(fmax(rint(column / depth), (double)-FAR_STEP), (double)FAR_STEP);
    return {make_float3((float)(map.column[0] - origin * map.depth[0]),
                        (float)(map.column[1] - origin * map.depth[1]), (float)(column - origin * depth)),
            make_float3((float)map.depth[0], (float)map.depth[1], (float)depth), (int)origin, axis};
}

template <int QUADS>
__global__ static void __launch_bounds__(THREADS, 3) backproject_fans(Fans job, tl_view_list list)
{
    static_assert(TL_MAX_BATCH <= THREADS && BRICK_THREADS == THREADS);
    __shared__ FanMap maps[TL_MAX_BATCH];
    const unsigned squares = (unsigned)(job.space.size[0] + BRICK_SIDE - 1) / BRICK_SIDE;
    const int2 corner = make_int2((int)(blockIdx.x % squares * BRICK_SIDE),
                                  (int)(blockIdx.x / squares * BRICK_SIDE)),
               mine = my_column();
    if ((int)threadIdx.x < list.count) {
        const int view = list.views[threadIdx.x];
        maps[threadIdx.x] = map_from(corner, job.maps[view], job.views[view].axis);
    }
    __syncthreads();
    const int columns = (int)job.space.columns;
    const bool real = corner.x + mine.x < job.space.size[0] && corner.y + mine.y < job.space.size[1];
    const float x = (float)mine.x, y = (float)mine.y;
    Sums<QUADS> sums;
    for (int view = 0; view < list.count; view++) {
        /* In the voxel's plane, the point t voxels from its centre lands on (column + t rise) / (depth + t
         * lean). */
        const FanMap map = maps[view];
        const float column = fmaf(x, map.column.x, fmaf(y, map.column.y, map.column.z)),
                    depth = fmaf(x, map.depth.x, fmaf(y, map.depth.y, map.depth.z)),
                    rise = map.axis ? map.column.x : map.column.y,
                    lean = map.axis ? map.depth.x : map.depth.y;
        auto landing = [&](float t) { return fmaf(t, rise, column) * reciprocal(fmaf(t, lean, depth)); };
        auto crossing = [&](float edge) {
            return fmaf(edge, depth, -column) * reciprocal(fmaf(-edge, lean, rise));
        };
        const float one = landing(-0.5F), other = landing(0.5F);
        const int first = max(__float2int_rn(fminf(one, other)), -map.origin),
                  last = min(__float2int_rn(fmaxf(one, other)), columns - 1 - map.origin);
        const float4 *pixels = job.packed + (int64_t)view * QUADS * columns + map.origin;
        float left = crossing((float)first - 0.5F);
#pragma unroll 1
        for (int k = first; k <= last && real; k++) {
            const float right = crossing((float)k + 0.5F);
            sums.add((__saturatef(right + 0.5F) - __saturatef(left + 0.5F)) * reciprocal(right - left),
                     pixels + k, columns);
            left = right;
        }
        __syncwarp();
    }
    if (real)
        sums.store(job.volume + (corner.y + mine.y) * job.space.size[0] + corner.x + mine.x,
                   job.volume_stride, job, 1);
}

template <int QUADS> static cudaError_t project(const tl_cuda_pair *pair, const tl_application *use, Fans job)
{
    cudaError_t result =
        launch(pair->gpu, pack_voxels<QUADS>, tl_ceil_div(job.voxels(), THREADS), THREADS, 0, job);
    for (int64_t first = 0; first < use->count && result == cudaSuccess; first += TL_MAX_BATCH) {
        const tl_view_list list = tl_list_views(use, first, TL_MAX_BATCH);
        result = launch(pair->gpu, project_fans<QUADS>,
                        tl_ceil_div(list.count, BLOCK_VIEWS) * tl_ceil_div(job.space.columns, BLOCK_COLUMNS),
                        THREADS, 0, job, list);
        job.projections += list.count * job.space.columns;
    }
    return result;
}

template <int QUADS>
static cudaError_t backproject(const tl_cuda_pair *pair, const tl_application *use, Fans job)
{
    const int64_t squares =
        tl_ceil_div(job.space.size[0], BRICK_SIDE) * tl_ceil_div(job.space.size[1], BRICK_SIDE);
    cudaError_t result = cudaSuccess;
    for (int64_t first = 0; first < use->count && result == cudaSuccess; first += TL_MAX_BATCH) {
        const tl_view_list list = tl_list_views(use, first, TL_MAX_BATCH);
        const int64_t pixels = list.count * job.space.columns;
        result = launch(pair->gpu, pack_pixels<QUADS>, tl_ceil_div(pixels, THREADS), THREADS, 0, job, list);
        if (result == cudaSuccess)
            result = launch(pair->gpu, backproject_fans<QUADS>, squares, THREADS, 0, job, list);
        job.projections += pixels;
        job.add = true;
    }
    return result;
}

/* One row that lies in the middle of one slice. The back projection's floats cannot tell the edges of pixels
 * apart that are much narrower than a voxel. */
static bool suits(const tl_cuda_pair *pair)
{
    constexpr double LEVEL = 1e-7, MOST_PIXELS_TO_A_VOXEL = 16;
    constexpr int64_t ORIGIN[3] = {};
    const tl_rays *rays = pair->problem.rays;
    const tl_ray_space &space = rays->space;
    if (pair->problem.options.model != TL_MODEL_DISTANCE || space.rows != 1 || space.size[2] != 1 ||
        space.clip)
        return false;
    for (int64_t i = 0; i < rays->count; i++) {
        const tl_ray_view &view = rays->views[i];
        if (view.bend != 0 || fabs(view.source[2]) > LEVEL || fabs(view.centre[2]) > LEVEL) return false;
        const tl_view_map &map = rays->maps[i];
        const tl_footprint footprint = tl_box_footprint(&map, ORIGIN, space.size);
        const int across = !view.axis;
        const double rise = fmax(fabs(map.column[across] - footprint.column.low * map.depth[across]),
                                 fabs(map.column[across] - footprint.column.high * map.depth[across]));
        if (!(rise < MOST_PIXELS_TO_A_VOXEL * footprint.depth.low)) return false;
    }
    return true;
}

template <bool FORWARD> static int64_t quad_bytes(const tl_cuda_pair *pair)
{
    const tl_ray_space &space = pair->problem.rays->space;
    return (FORWARD ? 2 * space.size[0] * space.size[1] : TL_MAX_BATCH * space.columns) *
           (int64_t)sizeof(float4);
}

template <bool FORWARD> static int most_quads(const tl_cuda_pair *pair)
{
    int quads = MOST_QUADS;
    while (quads > 1 && quads * quad_bytes<FORWARD>(pair) > SCRATCH_BYTES) quads /= 2;
    return quads;
}

template <bool FORWARD> static tl_status create(const tl_cuda_pair *pair, void **state, tl_error *error)
{
    return tl_cuda_allocate(pair->context, most_quads<FORWARD>(pair) * quad_bytes<FORWARD>(pair), state,
                            error);
}

template <bool FORWARD, int QUADS = MOST_QUADS>
static cudaError_t apply(const tl_cuda_pair *pair, const tl_application *use, const Fans &job)
{
    if constexpr (QUADS > 1)
        if (job.items <= QUADS / 2 * QUAD) return apply<FORWARD, QUADS / 2>(pair, use, job);
    return FORWARD ? project<QUADS>(pair, use, job) : backproject<QUADS>(pair, use, job);
}

template <bool FORWARD>
static tl_status run(const tl_cuda_pair *pair, void *state, const tl_application *use, tl_error *error)
{
    const int64_t most = (int64_t)most_quads<FORWARD>(pair) * QUAD;
    for (int64_t item = 0; item < use->items; item += most)
        TL_CUDA(apply<FORWARD>(
            pair, use,
            {pair->problem.rays->space, pair->views, pair->maps, use->volume + item * use->volume_stride,
             use->projections + item * use->projection_stride, use->volume_stride, use->projection_stride,
             (int)tl_min(most, use->items - item), use->add, (float4 *)state}));
    return TL_OK;
}

static void destroy(void *state) { cudaFree(state); }

const tl_cuda_operator tl_cuda_fan_forward = {"batches of slices", nullptr, suits, create<true>,
                                              run<true>,           destroy, true};
const tl_cuda_operator tl_cuda_fan_adjoint = {"batches of slices", nullptr, suits, create<false>,
                                              run<false>,          destroy, true};
