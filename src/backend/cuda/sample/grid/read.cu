/* Reads a batch: a smooth tile from shared memory, and any other through the cache. */
#include "backend/cuda/sample/grid/smooth.cuh"

/* Labels keep their bits. `from` may be NULL, for the fill. */
template <class Word>
__device__ static void copy_words(const tl_cuda_grid &grid, const char *from, int count, char *to)
{
    for (int i = 0; i < count; i++)
        *(Word *)(to + i * grid.values.next_channel) =
            from ? __ldg((const Word *)(from + i * grid.image.next_channel)) : (Word)grid.fill_bits;
}

__device__ static void copy_nearest(const tl_cuda_grid &grid, const grid_channels &channels,
                                    const grid_cell<3> &cell, int bytes, char *to)
{
    const grid_stencil<1, 3> tap(grid.rules, cell);
    const char *from = channels.first;
    for (int axis = 0; axis < 3; axis++) from += (int64_t)tap.index[axis][0] * grid.image.step[axis];
    if (!(cell.reads() && tap.inside[0][0] && tap.inside[1][0] && tap.inside[2][0])) from = NULL;
    if (bytes == 4)
        copy_words<uint32_t>(grid, from, channels.count, to);
    else if (bytes == 2)
        copy_words<uint16_t>(grid, from, channels.count, to);
    else if (bytes == 1)
        copy_words<uint8_t>(grid, from, channels.count, to);
    else
        copy_words<unsigned long long>(grid, from, channels.count, to);
}

template <int TAPS, int DIMENSIONS>
__device__ static void read_channels(const tl_cuda_grid &grid, const grid_channels &channels,
                                     const grid_cell<DIMENSIONS> &cell, char *to)
{
    grid_stencil<TAPS, DIMENSIONS> stencil(grid.rules, cell);
    channels.in_groups<TAPS, DIMENSIONS>(grid, [&](auto element, auto count, const char *from) {
        float found[count.value];
        for (int i = 0; i < count.value; i++, from += grid.image.next_channel)
            found[i] = stencil.template gather<decltype(element)>(grid, from).value;
        with_floats(grid.values.type, [&](auto stored) {
            for (int i = 0; i < count.value; i++, to += grid.values.next_channel)
                *(decltype(stored) *)to = cell.reads() ? found[i] : grid.rules.outside;
        });
    });
}

/* The code for smooth tiles needs fewer registers, so it has kernels of its own, in which the rest may spill.
 */
template <int TAPS, int DIMENSIONS, bool SMOOTH = false>
__global__ static void __launch_bounds__(TL_GRID_THREADS,
                                         resident_blocks(TL_GRID_THREADS, TAPS == 4 ? 3 : 4 + SMOOTH))
    read_grid(const __grid_constant__ tl_cuda_grid grid, int element_bytes)
{
    if constexpr (SMOOTH)
        if (with_smooth_tile<TAPS, DIMENSIONS>(grid, [](auto &tile) { tile.read(); })) return;
    const grid_place place(grid);
    const grid_channels channels(grid, place);
    char *to = place.channel_in(grid.values);
    grid_walk<TAPS, DIMENSIONS>{grid, share_matrix(grid, place.item)}(
        place, [&](int, const grid_cell<DIMENSIONS> &cell) {
            const bool copies = TAPS == 1 && grid.image.type == grid.values.type;
            if constexpr (TAPS == 1)
                if (copies) copy_nearest(grid, channels, cell, element_bytes, to);
            if (!copies) read_channels<TAPS>(grid, channels, cell, to);
            to += grid.values.next_sample;
        });
}

cudaError_t tl_launch_grid_read(const tl_cuda_device *gpu, const tl_cuda_grid *grid)
{
    const auto smooth = grid->rules.dimensions == 3 ? read_grid<2, 3, true> : read_grid<2, 2, true>;
    return launch(gpu, grid->smooth.box_cells ? smooth : GRID_KERNEL(read_grid, grid->rules),
                  grid->items * grid->tiling.item_blocks, TL_GRID_THREADS, grid->shared_bytes, *grid,
                  (int)tl_type_size(grid->values.type));
}
