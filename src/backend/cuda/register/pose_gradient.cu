/* Posed projections, straight from the caller's volume. A block has a tile of rays, and several threads share
 * each ray's planes, so that one small picture fills the GPU. */
#include "backend/cuda/launch.cuh"
#include "backend/posed_ray.h"

constexpr int WARP = 32, WARP_COLUMNS = 8, TILE_COLUMNS = 16, TILE_ROWS = 8, RAYS = TILE_COLUMNS * TILE_ROWS;
constexpr int SHARERS = 4, THREADS = RAYS * SHARERS;

/* What the loop over planes needs of a ray. */
struct ray_steps {
    int64_t start[2], step[2];
    int first, end, axis;
};

__device__ static ray_steps steps_of(const tl_posed_ray &ray, int64_t first, int64_t end)
{
    const tl_walk &walk = ray.walk;
    const int across = ray.axes[0], up = ray.axes[1];
    const bool misses = first >= end;
    return {{walk.start[across], walk.start[up]},
            {walk.step[across], walk.step[up]},
            misses ? 0 : (int)first,
            misses ? 0 : (int)end,
            ray.axes[2]};
}

/* Sums those of the planes `from`, `from + stride`, ... before `to` that the ray has. */
template <bool DERIVATIVES, int UNROLL>
__device__ static tl_plane_sums sum_planes(const tl_posing &job, const ray_steps &ray, int from, int to,
                                           int stride)
{
    const int64_t *size = job.space.size, slice = size[0] * size[1];
    const auto width = (unsigned)(ray.axis == 0 ? size[1] : size[0]),
               height = (unsigned)(ray.axis == 2 ? size[1] : size[2]),
               planes = (unsigned)(ray.end - ray.first);
    const auto right = (int)(ray.axis == 0 ? size[0] : 1);
    const int64_t up = ray.axis == 2 ? size[0] : slice, onward = ray.axis == 0   ? 1
                                                                 : ray.axis == 1 ? size[0]
                                                                                 : slice;
    const float *plane = job.volume + from * onward;
    int64_t at[] = {ray.start[0] + from * ray.step[0], ray.start[1] + from * ray.step[1]};
    tl_plane_sums sums = {};
#pragma unroll UNROLL
    for (int n = from; n < to; n += stride) {
        /* The even line comes first, and then the odd one, which halves the lines that one load meets. */
        const int a = (int)(at[0] >> 32), b = (int)(at[1] >> 32);
        const unsigned lines[] = {(unsigned)((b + 1) & ~1), (unsigned)(b | 1)};
        const bool has_plane = (unsigned)(n - ray.first) < planes,
                   has_left = has_plane && (unsigned)a < width,
                   has_right = has_plane && (unsigned)(a + 1) < width, falls = b & 1;
        const float across = (float)(uint32_t)at[0] * 0x1p-32F,
                    rise = (float)((uint32_t)at[1] ^ (falls ? ~0U : 0)) * 0x1p-32F;
        float values[2], slopes[2];
        for (int i = 0; i < 2; i++) {
            const float *voxel = plane + (int64_t)a * right + lines[i] * up;
            const float left = has_left && lines[i] < height ? __ldg(voxel) : 0;
            slopes[i] = (has_right && lines[i] < height ? __ldg(voxel + right) : 0) - left;
            values[i] = left + across * slopes[i];
        }
        const float change = values[1] - values[0];
        sums.value += values[0] + rise * change;
        if (DERIVATIVES) {
            const float slope[] = {slopes[0] + rise * (slopes[1] - slopes[0]), falls ? -change : change};
            for (int i = 0; i < 2; i++) {
                sums.slope[i] += slope[i];
                sums.moment[i] += (float)n * slope[i];
            }
        }
        plane += stride * onward;
        for (int i = 0; i < 2; i++) at[i] += stride * ray.step[i];
    }
    return sums;
}

/* The warp keeps in step from its first plane to its last, so that its lanes read the same lines. */
template <bool DERIVATIVES>
__device__ static tl_plane_sums sum_share(const tl_posing &job, const ray_steps &ray, int sharer)
{
    int from = ray.end ? ray.first : INT32_MAX - SHARERS, to = ray.end;
    for (int lanes = WARP / 2; lanes > 0; lanes /= 2) {
        from = min(from, __shfl_xor_sync(~0U, from, lanes));
        to = max(to, __shfl_xor_sync(~0U, to, lanes));
    }
    from = min(from, to) / SHARERS * SHARERS;
    return sum_planes<DERIVATIVES, 4>(job, ray, from + sharer, to, SHARERS);
}

__device__ static void add_to_gradient(const tl_posing &job, int64_t index, const double by[TL_MOST_NUMBERS])
{
    for (int i = 0; i < job.numbers; i++) {
        double sum = by[i];
        for (int lanes = WARP / 2; lanes > 0; lanes /= 2) sum += __shfl_xor_sync(~0U, sum, lanes);
        if (threadIdx.x % WARP == 0) atomicAdd(job.gradients + index * job.numbers + i, sum);
    }
}

template <bool DERIVATIVES>
__global__ static void __launch_bounds__(THREADS, resident_blocks(THREADS, 2))
    trace_rows(const __grid_constant__ tl_posing job, int64_t across)
{
    __shared__ tl_picture picture;
    __shared__ ray_steps steps[RAYS];
    __shared__ tl_plane_sums shares[THREADS];
    const int me = (int)threadIdx.x, band = me / (WARP_COLUMNS * TILE_ROWS);
    const int64_t index = blockIdx.x % job.count, tile = blockIdx.x / job.count;
    const int64_t column = tile % across * TILE_COLUMNS + (int64_t)band * WARP_COLUMNS + me % WARP_COLUMNS,
                  row = tile / across * TILE_ROWS + me / WARP_COLUMNS % TILE_ROWS;
    const bool has_pixel = me < RAYS && column < job.space.columns && row < job.space.rows;

    if (me == 0) tl_place_picture(&job, index, &picture);
    __syncthreads();
    if (has_pixel) {
        const tl_posed_ray ray = tl_pose_ray(&job, &picture, column, row);
        steps[me] = steps_of(ray, ray.walk.first, ray.walk.end);
    } else if (me < RAYS) {
        steps[me] = {};
    } else if (DERIVATIVES && !job.are_views && me - RAYS < job.numbers) {
        picture.map_slopes[me - RAYS] = tl_posed_map_slope(&job, index, me - RAYS);
    }
    __syncthreads();

    /* Neighbouring lanes read along x, where voxels are contiguous: they are planes if the rays run that way.
     */
    const bool along_rays = steps[0].axis == 0;
    const int which = along_rays ? me / SHARERS : me % RAYS, sharer = along_rays ? me % SHARERS : me / RAYS;
    shares[sharer * RAYS + which] = sum_share<DERIVATIVES>(job, steps[which], sharer);
    __syncthreads();
    if (me >= RAYS) return;

    double by[TL_MOST_NUMBERS] = {};
    if (has_pixel) {
        const tl_posed_ray ray = tl_pose_ray(&job, &picture, column, row); /* again, to spare registers */
        const ray_steps source = steps_of(ray, ray.cut, ray.cut + (ray.cut >= 0));
        const tl_plane_sums cut = sum_planes<DERIVATIVES, 1>(job, source, source.first, source.end, 1);
        tl_plane_sums sums = {};
        for (int i = 0; i < SHARERS; i++) tl_add_planes(&sums, 1, &shares[i * RAYS + me]);
        const int64_t at[] = {index, row, column};
        tl_finish_ray(&job, &picture, &ray, sums, &cut, at, DERIVATIVES ? by : nullptr);
    }
    if (DERIVATIVES && job.gradients) add_to_gradient(job, index, by);
}

static tl_status pose(tl_context *context, const tl_posing *job, tl_error *error)
{
    const auto *gpu = (const tl_cuda_device *)context->state;
    const int64_t across = tl_ceil_div(job->space.columns, TILE_COLUMNS);
    if (job->gradients && !job->adds)
        TL_CUDA(cudaMemsetAsync(job->gradients, 0, (size_t)(job->count * job->numbers) * sizeof(double),
                                gpu->stream));
    return tl_cuda_check(launch(gpu, job->gradients || job->jacobians ? trace_rows<true> : trace_rows<false>,
                                job->count * across * tl_ceil_div(job->space.rows, TILE_ROWS), THREADS, 0,
                                *job, across),
                         error);
}

const tl_gradient_table tl_cuda_gradient = {pose};
