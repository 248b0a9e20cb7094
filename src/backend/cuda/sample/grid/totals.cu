/* The small passes that make the backward pass's sums the same at each run. */
#include "backend/cuda/sample/grid/sums.cuh"

__global__ static void find_largest_weights(const __grid_constant__ tl_cuda_grid grid)
{
    const grid_place place(grid);
    const int lanes = 1 << grid.tiling.lane_shift;
    const int lane = (int)threadIdx.x & (lanes - 1);
    for (int channel = place.channel; channel - lane < place.end; channel += lanes) {
        float weights[TL_GRID_REPEATS], largest = 0;
        load_floats(grid.values.type, place.start_in(grid.values) + channel * grid.values.channel_step,
                    grid.values.next_sample, channel < place.end ? place.count : 0, weights);
        for (const float weight : weights) largest = fmaxf(largest, isfinite(weight) ? fabsf(weight) : 0);
        for (int apart = 16; apart >= lanes; apart /= 2)
            largest = fmaxf(largest, __shfl_xor_sync(~0U, largest, apart));
        unsigned *known = grid.fixed.largest + image_channel(grid, place.item, channel);
        if (threadIdx.x % 32 == lane && largest > 0 && __float_as_uint(largest) > *(volatile unsigned *)known)
            atomicMax(known, __float_as_uint(largest));
    }
}

cudaError_t tl_launch_find_largest_weights(const tl_cuda_device *gpu, const tl_cuda_grid *grid)
{
    return launch(gpu, find_largest_weights, (int64_t)grid->items * grid->tiling.item_blocks, TL_GRID_THREADS,
                  0, *grid);
}

__global__ static void add_fixed_sums(tl_fixed_sums fixed, tl_field gradient, int64_t count)
{
    const int64_t at = (int64_t)blockIdx.x * TL_GRID_THREADS + threadIdx.x;
    if (at >= count) return;
    int64_t channel = at / tl_element_count(gradient.size);
    if (gradient.channel_step == 1) channel += at % gradient.channels - channel % gradient.channels;
    ((float *)gradient.data)[at] +=
        (float)((double)fixed.sums[at] * power_of_two(fixed_power(fixed, channel)));
}

cudaError_t tl_launch_add_fixed_sums(const tl_cuda_device *gpu, const tl_cuda_grid *grid, int64_t count)
{
    return launch(gpu, add_fixed_sums, tl_ceil_div(count, TL_GRID_THREADS), TL_GRID_THREADS, 0, grid->fixed,
                  grid->by_image.field, count);
}

/* A block for each entry of each item's matrix. */
__global__ static void add_matrix_parts(const double *parts, int64_t count, int rows, int columns,
                                        double *totals)
{
    __shared__ double sums[TL_GRID_THREADS];
    const int j = (int)blockIdx.x % columns, i = (int)blockIdx.x / columns % rows;
    parts += blockIdx.x / columns / rows * count * 12 + 4 * (int64_t)i + (j == columns - 1 ? 3 : j);
    double sum = 0;
    for (int64_t part = threadIdx.x; part < count; part += TL_GRID_THREADS) sum += parts[12 * part];
    sums[threadIdx.x] = sum;
    for (unsigned half = TL_GRID_THREADS / 2; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
    }
    if (threadIdx.x == 0) totals[blockIdx.x] = sums[0];
}

cudaError_t tl_launch_add_matrix_parts(const tl_cuda_device *gpu, const tl_cuda_grid *grid, int columns,
                                       double *by_matrices)
{
    const int rows = grid->rules.dimensions;
    return launch(gpu, add_matrix_parts, (int64_t)grid->items * rows * columns, TL_GRID_THREADS, 0,
                  (const double *)grid->matrix_parts, grid->tiling.item_blocks, rows, columns, by_matrices);
}
