#include "backend/cuda/launch.cuh"
#include "backend/masking.h"

constexpr int MASK_THREADS = 256;

__global__ static void mask_voxels(const __grid_constant__ tl_masking job)
{
    const int64_t index = (int64_t)blockIdx.x * MASK_THREADS + threadIdx.x, line = index / job.size[0];
    if (line < job.size[1] * job.size[2]) tl_mask_voxel(&job, line, index % job.size[0]);
}

tl_status tl_cuda_mask(tl_context *context, const tl_masking *job, tl_error *error)
{
    const int64_t blocks = tl_ceil_div(tl_element_count(job->size), MASK_THREADS);
    return tl_cuda_check(
        launch((const tl_cuda_device *)context->state, mask_voxels, blocks, MASK_THREADS, 0, *job), error);
}
