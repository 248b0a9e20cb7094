/* The largest magnitude in an array, by which it is scaled into the range of halves. */
#include "backend/cuda/launch.cuh"
#include "backend/cuda/project/parallel_beam.h"

__global__ static void find_largest(const float *values, int64_t lines, int length, int64_t pitch,
                                    unsigned *largest)
{
    float mine = 0;
    for (int64_t line = blockIdx.x; line < lines; line += gridDim.x)
#pragma unroll 4
        for (int i = threadIdx.x; i < length; i += blockDim.x)
            mine = fmaxf(mine, fabsf(values[line * pitch + i]));
    for (int lanes = 16; lanes > 0; lanes /= 2) mine = fmaxf(mine, __shfl_xor_sync(~0U, mine, lanes));
    if (threadIdx.x % 32 == 0) atomicMax(largest, __float_as_uint(mine));
}

cudaError_t tl_launch_find_largest(const tl_cuda_device *gpu, const float *values, int64_t lines, int length,
                                   int64_t pitch, unsigned *largest)
{
    cudaError_t result = cudaMemsetAsync(largest, 0, sizeof *largest, gpu->stream);
    if (result != cudaSuccess) return result;
    return launch(gpu, find_largest, (int64_t)8 * gpu->multiprocessors, 256, 0, values, lines, length, pitch,
                  largest);
}
