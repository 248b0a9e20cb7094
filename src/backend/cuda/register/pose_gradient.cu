/* Posed projections with a thread for each ray, straight from the caller's volume. */
#include "backend/cuda/launch.cuh"
#include "backend/posing.h"

constexpr int TILE_COLUMNS = 16, TILE_ROWS = 8, THREADS = TILE_COLUMNS * TILE_ROWS, WARP = 32;

__device__ static void add_to_pose(const tl_posing &job, int64_t index, tl_affine &mine)
{
    __shared__ tl_affine parts[THREADS / WARP];
    for (auto &row : mine.rows)
        for (double &entry : row)
            for (int lanes = WARP / 2; lanes > 0; lanes /= 2) entry += __shfl_xor_sync(~0U, entry, lanes);
    if (threadIdx.x % WARP == 0) parts[threadIdx.x / WARP] = mine;
    __syncthreads();
    const int which = (int)threadIdx.x;
    if (which >= job.numbers) return;
    for (int warp = 1; warp < THREADS / WARP; warp++)
        for (int i = 0; i < 12; i++) mine.rows[i / 4][i % 4] += parts[warp].rows[i / 4][i % 4];
    atomicAdd(job.gradients + index * job.numbers + which, tl_pose_derivative(&job, index, which, &mine));
}

template <bool GRADIENTS>
__global__ static void __launch_bounds__(THREADS, 4) trace_poses(tl_posing job, int64_t across)
{
    __shared__ tl_affine map;
    const int64_t index = blockIdx.x % job.count, tile = blockIdx.x / job.count;
    const int64_t column = tile % across * TILE_COLUMNS + threadIdx.x % TILE_COLUMNS,
                  row = tile / across * TILE_ROWS + threadIdx.x / TILE_COLUMNS;
    if (threadIdx.x == 0) map = tl_posed_map(&job, index, 0, 0);
    __syncthreads();
    tl_affine gradient = {};
    if (column < job.space.columns && row < job.space.rows) {
        float *pixel = job.pixels + index * job.pose_pixels + row * job.space.columns + column;
        if (GRADIENTS)
            tl_posed_pixel(&job, &map, column, row, *pixel, &gradient);
        else
            *pixel = (float)tl_posed_pixel(&job, &map, column, row, 0, nullptr);
    }
    if (GRADIENTS) add_to_pose(job, index, gradient);
}

static tl_status pose(tl_context *context, const tl_posing *job, tl_error *error)
{
    const auto *gpu = (const tl_cuda_device *)context->state;
    const int64_t across = tl_ceil_div(job->space.columns, TILE_COLUMNS);
    if (job->gradients && !job->adds)
        TL_CUDA(cudaMemsetAsync(job->gradients, 0, (size_t)(job->count * job->numbers) * sizeof(double),
                                gpu->stream));
    return tl_cuda_check(launch(gpu, job->gradients ? trace_poses<true> : trace_poses<false>,
                                job->count * across * tl_ceil_div(job->space.rows, TILE_ROWS), THREADS, 0,
                                *job, across),
                         error);
}

const tl_gradient_table tl_cuda_gradient = {pose};
