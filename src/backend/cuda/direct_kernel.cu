/* Back projection that reads the views through the caches: by the texture unit, or by plain loads where
 * staging them would not pay. */
#include "backend/cuda/brick.cuh"
#include "backend/cuda/launch.cuh"

__device__ static float exact_sample(const tl_cuda_backprojection &job, int view, int2 origin, float column,
                                     float row)
{
    float left = floorf(column), top = floorf(row), corners[2][2];
#pragma unroll
    for (unsigned i = 0; i < 4; i++) {
        unsigned c = (unsigned)origin.x + (int)left + i % 2, r = (unsigned)origin.y + (int)top + i / 2;
        bool inside = c < job.columns && r < job.rows;
        corners[i / 2][i % 2] =
            inside ? __ldg(job.views + ((int64_t)view * job.rows + r) * job.pitch + c) : 0;
    }
    return blend(blend(corners[0][0], corners[0][1], column - left),
                 blend(corners[1][0], corners[1][1], column - left), row - top);
}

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
        LocalMap map = maps[view];
        float column = at_foot(map.column, at.x, at.y), row = at_foot(map.row, at.x, at.y),
              depth = at_foot(map.depth, at.x, at.y);
#pragma unroll
        for (int k = 0; k < DEPTH; k++) {
            float inverse = reciprocal(fmaf(k, map.depth.z, depth));
            float u = fmaf(k, map.column.z, column) * inverse, v = fmaf(k, map.row.z, row) * inverse;
            float value = TEXTURE ? tex2DLayered<float>(texture, u + (map.origin.x + 0.5F),
                                                        v + (map.origin.y + 0.5F), view)
                                  : exact_sample(job, view, map.origin, u, v);
            sum[k] = fmaf(job.plain ? 1 : inverse * inverse, value, sum[k]);
        }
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
    bool one_plane = job->size[2] == 1;
    if (texture) return (one_plane ? launch_bricks<1, true> : launch_bricks<32, true>)(gpu, job, texture);
    return (one_plane ? launch_bricks<1, false> : launch_bricks<8, false>)(gpu, job, 0);
}
