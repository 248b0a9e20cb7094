/* The gradients of a batch's reads, by the image and by the positions, from one walk over the samples. */
#include "backend/cuda/sample/grid/smooth.cuh"
#include "backend/cuda/sample/grid/spread.cuh"

/* Over the thread's channels, and by the index. */
template <int TAPS, int DIMENSIONS>
__device__ static void sum_slopes(const tl_cuda_grid &grid, const grid_channels &channels,
                                  const grid_cell<DIMENSIONS> &cell, const char *given,
                                  float (&slope)[DIMENSIONS])
{
    grid_stencil<TAPS, DIMENSIONS> stencil(grid.rules, cell);
    channels.in_groups<TAPS, DIMENSIONS>(grid, [&](auto element, auto count, const char *from) {
        float weights[count.value];
        load_floats(grid.values.type, given, grid.values.next_channel, count.value, weights);
        for (int i = 0; i < count.value; i++, from += grid.image.next_channel) {
            const grid_reading found = stencil.template gather<decltype(element)>(grid, from);
            for (int axis = 0; axis < DIMENSIONS; axis++)
                slope[axis] = fmaf(weights[i], found.slope[axis], slope[axis]);
        }
        given += count.value * grid.values.next_channel;
    });
    /* A linear read has no second derivative along an axis, so one factor of its sign is all. */
    if (TAPS == 2 && cell.signs)
        for (int axis = 0; axis < DIMENSIONS; axis++) slope[axis] *= (float)cell.sign(axis);
}

template <int DIMENSIONS>
__device__ static void keep_slopes(const tl_cuda_grid &grid, float (&slope)[DIMENSIONS], float *to)
{
    if (grid.tiling.lane_shift) {
        const unsigned lanes = 1 << grid.tiling.lane_shift, mask = ((1U << lanes) - 1)
                                                                   << (threadIdx.x & (32 - lanes));
#pragma unroll 1
        for (unsigned apart = lanes / 2; apart > 0; apart /= 2)
            for (float &sum : slope) sum += __shfl_xor_sync(mask, sum, (int)apart);
        if (threadIdx.x & (lanes - 1)) return;
    }
    for (int axis = 0; axis < DIMENSIONS; axis++) {
        if (axis >= grid.rules.dimensions) break;
        if (grid.tiling.counts[3] > 1)
            atomicAdd(to + axis, slope[axis] * grid.gradient_scale[axis]);
        else
            to[axis] = slope[axis] * grid.gradient_scale[axis];
    }
}

/* A thread's slopes add up to `total`, and to `moment` if each is times its repeat. */
template <int DIMENSIONS>
__device__ static void keep_matrix_part(const tl_cuda_grid &grid, const grid_place &place,
                                        float (&total)[DIMENSIONS], float (&moment)[DIMENSIONS])
{
    __shared__ float parts[GRID_WARPS][3][4];
    /* Indices count from the block's first sample, so that floats will do. */
    int corner[3];
    float local[4] = {0, 0, 0, 1};
    for (int j = 0; j < 3; j++) {
        corner[j] = place.at[j] >> grid.tiling.shift[j] << grid.tiling.shift[j];
        local[j] = (float)(place.at[j] - corner[j]);
    }
#pragma unroll 1
    for (int i = 0; i < DIMENSIONS; i++, rotate(total), rotate(moment))
        for (int j = 0; j < 4; j++) {
            float sum = total[0] * local[j] + (j < 3 ? moment[0] * (float)grid.tiling.stride[j] : 0);
            for (int lanes = 16; lanes > 0; lanes /= 2) sum += __shfl_xor_sync(~0U, sum, lanes);
            if (threadIdx.x % 32 == 0) parts[threadIdx.x / 32][i][j] = sum;
        }
    __syncthreads();
    if (threadIdx.x >= 4 * DIMENSIONS) return;
    const int i = (int)threadIdx.x / 4, j = (int)threadIdx.x % 4;
    const auto start = (double)(j == 0 ? corner[0] : j == 1 ? corner[1] : j == 2 ? corner[2] : 0);
    double sum = 0;
    for (const auto &part : parts) sum += part[i][j] + start * part[i][3];
    grid.matrix_parts[blockIdx.x * (int64_t)12 + threadIdx.x] = sum;
}

template <int TAPS, int DIMENSIONS>
__device__ static void spread_directly(const tl_cuda_grid &grid, const grid_place &place,
                                       const grid_walk<TAPS, DIMENSIONS> &walk, int first_channel)
{
    const char *first = place.start_in(grid.values) + first_channel * grid.values.channel_step;
    walk(place, [&](int repeat, const grid_cell<DIMENSIONS> &cell) {
        if (!cell.reads()) return;
        grid_stencil<TAPS, DIMENSIONS> taps(grid.rules, cell);
        const char *given = first + repeat * grid.values.next_sample;
#pragma unroll 1
        for (int channel = first_channel; channel < place.end; channel += 1 << grid.tiling.lane_shift) {
            const channel_sums sums(grid, place.item, channel);
            float weight[1];
            load_floats(grid.values.type, given, 0, 1, weight);
            given += grid.values.next_channel;
#pragma unroll 1
            for (int k = 0; k < taps.PLANES; k++, taps.next_plane())
                for (int j = 0; j < TAPS; j++) {
                    const int64_t row = sums.row(taps.index[1][j], taps.index[2][0]);
                    const float share = weight[0] * taps.weight[2][0] * taps.weight[1][j];
                    for (int i = 0; i < TAPS; i++)
                        if (taps.inside[0][i] && taps.inside[1][j] && taps.inside[2][0])
                            sums.add(row, taps.index[0][i], share * taps.weight[0][i]);
                }
        }
    });
}

/* Of any kind. Returns the first channel that is not spread. */
template <int TAPS, int DIMENSIONS>
__device__ static int differentiate_tile(const tl_cuda_grid &grid, const grid_place &place,
                                         const grid_walk<TAPS, DIMENSIONS> &walk)
{
    const grid_channels channels(grid, place);
    const char *weights = place.channel_in(grid.values);
    char *to = place.start_in(grid.by_vectors);
    float total[DIMENSIONS] = {}, moment[DIMENSIONS] = {};
    if (grid.image.data || grid.box_cells)
        walk(place, [&](int repeat, const grid_cell<DIMENSIONS> &cell) {
            if (grid.box_cells) kept_cell<DIMENSIONS>(repeat) = cell;
            if (!grid.image.data) return;
            float slope[DIMENSIONS] = {};
            if constexpr (TAPS > 1)
                if (cell.reads()) sum_slopes<TAPS>(grid, channels, cell, weights, slope);
            for (int i = 0; i < DIMENSIONS; i++) total[i] += slope[i], moment[i] += slope[i] * (float)repeat;
            if (grid.by_vectors.data) keep_slopes(grid, slope, (float *)to);
            weights += grid.values.next_sample, to += grid.by_vectors.next_sample;
        });
    if (grid.matrix_parts) keep_matrix_part(grid, place, total, moment);
    if constexpr (TAPS > 1)
        if (grid.box_cells) return tile_box<TAPS, DIMENSIONS>{grid, place}.spread();
    return place.channel;
}

template <int TAPS, int DIMENSIONS>
__global__ static void __launch_bounds__(TL_GRID_THREADS, TAPS == 4 ? 2 : 3)
    grid_backward(const __grid_constant__ tl_cuda_grid grid)
{
    int unspread = 0;
    const bool smooth = with_smooth_tile<TAPS, DIMENSIONS>(grid, [&](auto &tile) {
        unspread = tile.differentiate();
        if (unspread == tile.end || !grid.by_image.field.data) unspread = INT32_MAX;
    });
    if (unspread == INT32_MAX) return;
    const grid_place place(grid);
    const grid_walk<TAPS, DIMENSIONS> walk = {grid, share_matrix(grid, place.item)};
    if (!smooth) unspread = differentiate_tile(grid, place, walk);
    if (grid.by_image.field.data && unspread < place.end) spread_directly(grid, place, walk, unspread);
}

cudaError_t tl_launch_grid_backward(const tl_cuda_device *gpu, const tl_cuda_grid *grid)
{
    return launch(gpu, GRID_KERNEL(grid_backward, grid->rules), grid->items * grid->tiling.item_blocks,
                  TL_GRID_THREADS, grid->shared_bytes, *grid);
}
