/* Back projection that reads the views through the caches: by the texture unit, or by plain loads for a
 * lone plane, where staging them would not pay. */
#include "backend/cuda/backproject/direct_reads.cuh"
#include "backend/cuda/launch.cuh"

template <int DEPTH, bool TEXTURE>
__global__ static void __launch_bounds__(BRICK_THREADS, 2)
    backproject_direct(tl_cuda_backprojection job, cudaTextureObject_t texture)
{
    __shared__ LocalMap maps[TL_MAX_BATCH];
    int3 corner = brick_corner(job, DEPTH);
    for (int view = threadIdx.x; view < job.count; view += BRICK_THREADS)
        maps[view] = localise(job.maps[view], corner);
    __syncthreads();
    int2 at = my_column();
    float sum[DEPTH] = {};
    for (int view = 0; view < job.count; view++) {
        const LocalMap map = maps[view];
        if constexpr (TEXTURE)
            add_samples<false>(sum, map, at, job.plain, [&](float column, float row) {
                return tex2DLayered<float>(texture, column + (map.origin.x + 0.5F),
                                           row + (map.origin.y + 0.5F), view);
            });
        else
            add_directly<false>(sum, job, view, map, at);
    }
#pragma unroll
    for (int k = 0; k < DEPTH; k++) put_voxel(job, corner.x + at.x, corner.y + at.y, corner.z + k, sum[k]);
}

template <int DEPTH, bool TEXTURE>
static cudaError_t launch_bricks(const tl_cuda_device *gpu, const tl_cuda_backprojection *job,
                                 cudaTextureObject_t texture)
{
    return launch(gpu, backproject_direct<DEPTH, TEXTURE>, brick_count(job, DEPTH), BRICK_THREADS, 0, *job,
                  texture);
}

cudaError_t tl_launch_direct(const tl_cuda_device *gpu, const tl_cuda_backprojection *job,
                             cudaTextureObject_t texture)
{
    if (!texture) return launch_bricks<1, false>(gpu, job, 0);
    return (job->size[2] == 1 ? launch_bricks<1, true> : launch_bricks<32, true>)(gpu, job, texture);
}
