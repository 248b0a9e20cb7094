/* A thread scatters one value. */
#include "backend/adjoints.h"
#include "backend/cuda/launch.cuh"

constexpr int ADJOINT_THREADS = 256;

__global__ static void splat_voxels(const __grid_constant__ tl_splatting job)
{
    const int64_t index = (int64_t)blockIdx.x * ADJOINT_THREADS + threadIdx.x, line = index / job.size[0],
                  x = index % job.size[0], y = line % job.size[1], z = line / job.size[1];
    /* Blocks start at different views, so that they seldom meet in one pixel. */
    for (int64_t i = 0, view = blockIdx.x % job.count; i < job.count && z < job.size[2]; i++) {
        tl_splat_voxel(&job, view, x, y, z);
        view = view + 1 < job.count ? view + 1 : 0;
    }
}

__global__ static void unwarp_pixels(const __grid_constant__ tl_warping job, float *frames)
{
    const tl_rebinning &shape = job.pixels;
    const int64_t index = (int64_t)blockIdx.x * ADJOINT_THREADS + threadIdx.x, line = index / shape.columns;
    if (line < shape.count * shape.rows)
        tl_unwarp_pixel(&job, frames, line / shape.rows, line % shape.rows, index % shape.columns);
}

__global__ static void swap_pixels(const __grid_constant__ tl_swapping job)
{
    const int64_t index = (int64_t)blockIdx.x * ADJOINT_THREADS + threadIdx.x, line = index / job.columns;
    if (line < job.frames * job.rows) tl_swap_pixel(&job, line, index % job.columns);
}

static const tl_cuda_device *gpu_of(tl_context *context) { return (const tl_cuda_device *)context->state; }

static tl_status swap(tl_context *context, const tl_swapping *job, tl_error *error)
{
    const int64_t blocks = tl_ceil_div(job->frames * job->rows * job->columns, ADJOINT_THREADS);
    return tl_cuda_check(launch(gpu_of(context), swap_pixels, blocks, ADJOINT_THREADS, 0, *job), error);
}

static tl_status clear(tl_context *context, float *values, int64_t count, tl_error *error)
{
    return tl_cuda_check(cudaMemsetAsync(values, 0, (size_t)count * sizeof *values, gpu_of(context)->stream),
                         error);
}

static tl_status splat(tl_context *context, const tl_splatting *job, tl_error *error)
{
    const int64_t blocks = tl_ceil_div(tl_element_count(job->size), ADJOINT_THREADS);
    return tl_cuda_check(launch(gpu_of(context), splat_voxels, blocks, ADJOINT_THREADS, 0, *job), error);
}

static tl_status unwarp(tl_context *context, const tl_warping *job, float *frames, tl_error *error)
{
    const int64_t pixels = job->pixels.count * job->pixels.rows * job->pixels.columns;
    return tl_cuda_check(launch(gpu_of(context), unwarp_pixels, tl_ceil_div(pixels, ADJOINT_THREADS),
                                ADJOINT_THREADS, 0, *job, frames),
                         error);
}

const tl_adjoint_table tl_cuda_adjoint = {swap, clear, splat, unwarp};
