/* Posed projections, straight from the caller's volume. A block has a tile of rays, and several threads share
 * each ray's planes, so that one small picture fills the GPU. */
#include "backend/cuda/launch.cuh"
#include "backend/posed_ray.h"

constexpr int WARP = 32, TILE_COLUMNS = 8, TILE_ROWS = 16, RAYS = TILE_COLUMNS * TILE_ROWS;
constexpr int SHARERS = 2, THREADS = RAYS * SHARERS;

struct plane_range {
    int first, end;
};

/* What the loops over planes need of a ray. */
struct ray_steps {
    int64_t start[2], step[2];
    plane_range planes, inner; /* in the inner ones, all four voxels are there and have offsets of 32 bits */
    int axis;
};

__device__ static plane_range range_of(int64_t first, int64_t end)
{
    return first < end ? plane_range{(int)first, (int)end} : plane_range{0, 0};
}

__device__ static ray_steps steps_of(const tl_posed_ray &ray, plane_range planes, plane_range inner)
{
    const tl_walk &walk = ray.walk;
    return {{walk.start[0], walk.start[1]}, {walk.step[0], walk.step[1]}, planes, inner, ray.axis};
}

__device__ static ray_steps whole_planes(const tl_posing &job, const tl_posed_ray &ray)
{
    constexpr double MARGIN = -1. / 64; /* far more than a position's rounding */
    const plane_range planes = range_of(ray.walk.first, ray.walk.end);
    const int64_t *size = job.space.size;
    const bool is_thin =
        tl_min(size[0], tl_min(size[1], size[2])) < 2; /* the margins would pass each other */
    if (!planes.end || is_thin || tl_element_count(size) > UINT32_MAX) return steps_of(ray, planes, {});
    const tl_walk inner = tl_walk_ray(&job, &ray, MARGIN);
    return steps_of(ray, planes, range_of(tl_max(inner.first, planes.first), tl_min(inner.end, planes.end)));
}

/* A thread's way along a ray, by every STRIDE-th plane. */
template <bool DERIVATIVES, int STRIDE> struct walker {
    const tl_posing &job;
    const ray_steps &ray;
    int plane;
    tl_plane_sums sums;

    /* read(a, b) gives the voxels a and a + 1 of line b of the present plane. */
    template <int UNROLL, class Read> __device__ void walk_to(int end, Read read)
    {
        int64_t at[] = {ray.start[0] + plane * ray.step[0], ray.start[1] + plane * ray.step[1]};
        const int64_t step[] = {STRIDE * ray.step[0], STRIDE * ray.step[1]};
        auto number = (float)plane;
#pragma unroll UNROLL
        for (; plane < end; plane += STRIDE) {
            /* The even line comes first and then the odd one, which halves the lines that one load meets. */
            const int a = (int)(at[0] >> 32), b = (int)(at[1] >> 32);
            const bool falls = b & 1;
            const float2 even = read(a, (b + 1) & ~1), odd = read(a, b | 1);
            const float across = (float)(uint32_t)at[0] * 0x1p-32F, above = (float)(uint32_t)at[1] * 0x1p-32F,
                        rise = falls ? 1 - above : above, slopes[] = {even.y - even.x, odd.y - odd.x},
                        value = even.x + across * slopes[0], change = odd.x + across * slopes[1] - value;
            sums.value += value + rise * change;
            if (DERIVATIVES) {
                const float slope[] = {slopes[0] + rise * (slopes[1] - slopes[0]), falls ? -change : change};
                for (int i = 0; i < 2; i++) {
                    sums.slope[i] += slope[i];
                    sums.moment[i] += number * slope[i];
                }
            }
            number += STRIDE;
            for (int i = 0; i < 2; i++) at[i] += step[i];
        }
    }

    /* From one voxel to the next along the plane's two axes, and along the third. */
    __device__ longlong3 pitches() const
    {
        const int64_t line = job.space.size[0], slice = line * job.space.size[1];
        if (ray.axis == 0) return {line, slice, 1};
        return ray.axis == 1 ? longlong3{1, slice, line} : longlong3{1, line, slice};
    }

    __device__ void walk_anywhere(int end)
    {
        const longlong3 pitch = pitches();
        const auto width = (unsigned)job.space.size[tl_plane_axis(ray.axis, 0)],
                   height = (unsigned)job.space.size[tl_plane_axis(ray.axis, 1)];
        walk_to<1>(end, [&](int a, int b) {
            const float *voxel = job.volume + a * pitch.x + b * pitch.y + plane * pitch.z;
            const bool has_line = plane >= ray.planes.first && plane < ray.planes.end && (unsigned)b < height;
            return float2{has_line && (unsigned)a < width ? __ldg(voxel) : 0,
                          has_line && (unsigned)(a + 1) < width ? __ldg(voxel + pitch.x) : 0};
        });
    }

    __device__ void walk_inside(int end)
    {
        const longlong3 pitch = pitches();
        const auto right = (unsigned)pitch.x, up = (unsigned)pitch.y, onward = (unsigned)pitch.z;
        const float *left_voxels = job.volume, *right_voxels = job.volume + pitch.x;
        walk_to<4>(end, [&](int a, int b) {
            const unsigned offset = plane * onward + a * right + b * up;
            return float2{__ldg(left_voxels + offset), __ldg(right_voxels + offset)};
        });
    }
};

__device__ static int warp_least(int value)
{
    for (int lanes = WARP / 2; lanes > 0; lanes /= 2) value = min(value, __shfl_xor_sync(~0U, value, lanes));
    return value;
}

/* The warp keeps in step, so that its lanes read the same lines. Rays that miss have no say. */
template <bool DERIVATIVES>
__device__ static tl_plane_sums sum_share(const tl_posing &job, const ray_steps &ray, int sharer)
{
    const bool misses = !ray.planes.end;
    const int first = warp_least(misses ? INT32_MAX : ray.planes.first), end = -warp_least(-ray.planes.end),
              inner_first = -warp_least(-ray.inner.first),
              inner_end = warp_least(misses ? INT32_MAX : ray.inner.end);
    if (misses) return {};
    walker<DERIVATIVES, SHARERS> self = {job, ray, first / SHARERS * SHARERS + sharer, {}};
    self.walk_anywhere(inner_first);
    self.walk_inside(inner_end);
    self.walk_anywhere(end);
    return self.sums;
}

template <bool DERIVATIVES>
__device__ static tl_plane_sums sum_cut(const tl_posing &job, const tl_posed_ray &ray)
{
    if (ray.cut < 0) return {};
    const ray_steps cut = steps_of(ray, range_of(ray.cut, ray.cut + 1), {});
    walker<DERIVATIVES, 1> self = {job, cut, cut.planes.first, {}};
    self.walk_anywhere(cut.planes.end);
    return self.sums;
}

struct pixel_place {
    int64_t index, column, row;
    bool exists;
};

/* Stores a pixel's derivative by one number, or adds it to the gradient. Every lane takes part. */
__device__ static void give_derivative(const tl_posing &job, const pixel_place &at, int which,
                                       double derivative)
{
    if (job.jacobians && at.exists)
        job.jacobians[tl_jacobian_offset(&job, at.index, which, at.column, at.row)] = (float)derivative;
    if (!job.gradients) return;
    double sum = at.exists ? job.weights[tl_pixel_offset(&job, at.index, at.column, at.row)] * derivative : 0;
    for (int lanes = WARP / 2; lanes > 0; lanes /= 2) sum += __shfl_xor_sync(~0U, sum, lanes);
    if (threadIdx.x % WARP == 0) atomicAdd(job.gradients + at.index * job.numbers + which, sum);
}

template <bool DERIVATIVES>
__device__ static void finish_pixel(const tl_posing &job, const tl_picture &picture, const pixel_place &at,
                                    tl_plane_sums sums)
{
    const tl_posed_ray ray = tl_pose_ray(&job, &picture, at.column, at.row); /* again, to spare registers */
    const tl_plane_sums cut = sum_cut<DERIVATIVES>(job, ray);
    const tl_traced traced = tl_finish_ray(&ray, sums, &cut);
    if (job.pixels && at.exists)
        job.pixels[tl_pixel_offset(&job, at.index, at.column, at.row)] = (float)traced.integral;
    if (!DERIVATIVES) return;
    if (job.are_views) {
        double by[TL_MOST_NUMBERS];
        tl_by_view(&job, &picture, &ray, &traced, at.column, at.row, by);
#pragma unroll
        for (int i = 0; i < TL_MOST_NUMBERS; i++) give_derivative(job, at, i, by[i]);
    } else {
        for (int i = 0; i < job.numbers; i++)
            give_derivative(job, at, i, tl_by_pose(&picture.map_slopes[i], &ray, &traced.by_line));
    }
}

template <bool DERIVATIVES>
__global__ static void __launch_bounds__(THREADS, resident_blocks(THREADS, 4))
    trace_rows(const __grid_constant__ tl_posing job, int64_t across)
{
    __shared__ tl_picture picture;
    __shared__ ray_steps steps[RAYS];
    __shared__ tl_plane_sums shares[SHARERS][RAYS];
    const int me = (int)threadIdx.x;
    const int64_t index = blockIdx.x % job.count, tile = blockIdx.x / job.count;
    const int64_t column = tile % across * TILE_COLUMNS + me % TILE_COLUMNS,
                  row = tile / across * TILE_ROWS + me / TILE_COLUMNS;
    const bool has_pixel = me < RAYS && column < job.space.columns && row < job.space.rows;

    if (me == RAYS) tl_place_picture(&job, index, &picture);
    if (DERIVATIVES && !job.are_views && me < job.numbers)
        picture.map_slopes[me] = tl_posed_map_slope(&job, index, me);
    __syncthreads();
    if (me < RAYS)
        steps[me] = has_pixel ? whole_planes(job, tl_pose_ray(&job, &picture, column, row)) : ray_steps{};
    __syncthreads();

    /* Neighbouring lanes read along x, where voxels are contiguous. If the rays run that way, those lanes
     * share a ray, and the warp has one column of the tile. */
    const bool along_rays = steps[0].axis == 0;
    const int turn = me / SHARERS, sharer = along_rays ? me % SHARERS : me / RAYS,
              which = along_rays ? turn % TILE_ROWS * TILE_COLUMNS + turn / TILE_ROWS : me % RAYS;
    shares[sharer][which] = sum_share<DERIVATIVES>(job, steps[which], sharer);
    __syncthreads();
    if (me >= RAYS) return;

    tl_plane_sums sums = {};
    for (const auto &share : shares) tl_add_planes(&sums, 1, &share[me]);
    finish_pixel<DERIVATIVES>(job, picture, {index, column, row, has_pixel}, sums);
}

static tl_status pose(tl_context *context, const tl_posing *job, tl_error *error)
{
    const auto *gpu = (const tl_cuda_device *)context->state;
    const int64_t across = tl_ceil_div(job->space.columns, TILE_COLUMNS);
    if (job->gradients && !job->adds)
        TL_CUDA(cudaMemsetAsync(job->gradients, 0, (size_t)(job->count * job->numbers) * sizeof(double),
                                gpu->stream));
    const auto kernel = job->gradients || job->jacobians ? trace_rows<true> : trace_rows<false>;
    const int64_t blocks = job->count * across * tl_ceil_div(job->space.rows, TILE_ROWS);
    return tl_cuda_check(launch(gpu, kernel, blocks, THREADS, 0, *job, across), error);
}

const tl_gradient_table tl_cuda_gradient = {pose};
