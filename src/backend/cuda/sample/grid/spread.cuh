/* Spreads a tile's weights over the image's gradient. Where the map is smooth, the box around the tile's taps
 * fits in shared memory, and each of its cells reaches the GPU's memory once. */
#pragma once

#include "backend/cuda/sample/grid/block.cuh"
#include "backend/cuda/sample/grid/stencil.cuh"
#include "backend/cuda/sample/grid/sums.cuh"

/* Until the box is laid out, its memory holds the threads' cells, which would crowd the registers. */
template <int DIMENSIONS> __device__ inline grid_cell<DIMENSIONS> &kept_cell(int repeat)
{
    return ((grid_cell<DIMENSIONS> *)box_memory)[repeat * TL_GRID_THREADS + threadIdx.x];
}

template <int TAPS, int DIMENSIONS> struct tile_box {
    const tl_cuda_grid &grid;
    const grid_place &place;
    grid_cell<DIMENSIONS> cells[TL_GRID_REPEATS] = {};

    /* Before folding. Along x they are whole quads. */
    int corner[3] = {}, extent[3] = {1, 1, 1};

    /* False if no sample reads the image. */
    __device__ bool find_box()
    {
        int bounds[2 * DIMENSIONS];
        for (int i = 0; i < 2 * DIMENSIONS; i++) {
            bounds[i] = INT32_MAX;
            for (const auto &cell : cells)
                if (cell.reads()) bounds[i] = min(bounds[i], i % 2 ? -cell.first[i / 2] : cell.first[i / 2]);
        }
        find_least_in_block(bounds);
        if (bounds[0] == INT32_MAX) return false;
        for (int axis = 0; axis < DIMENSIONS; axis++) {
            const int whole = axis == 0 ? 3 : 0;
            corner[axis] = bounds[2 * axis] & ~whole;
            extent[axis] = (TAPS - bounds[2 * axis + 1] - corner[axis] + whole) & ~whole;
        }
        return true;
    }

    __device__ void add_to_box(int *box, grid_cell<DIMENSIONS> cell, float value) const
    {
        /* Or the weights of all the thread's samples are kept from channel to channel, and spill. */
        for (float &t : cell.t) asm volatile("" : "+f"(t));
        asm volatile("" : "+r"(cell.signs));
        using weights = grid_weights<TAPS, DIMENSIONS>;
        weights taps(grid.rules, cell);
#pragma unroll weights::UNROLLED_PLANES
        for (int k = 0; k < weights::PLANES; k++) {
            for (int j = 0; j < TAPS; j++) {
                const float share = value * taps.weight[2][0] * taps.weight[1][j];
                for (int i = 0; i < TAPS; i++)
                    atomicAdd(&box[(k * extent[1] + j) * extent[0] + i],
                              __float2int_rn(share * taps.weight[0][i]));
            }
            if (DIMENSIONS == 3) rotate(taps.weight[2]);
        }
    }

    /* Leaves zeros. */
    __device__ void empty_box(int4 *box, int quads, int channel, float unit) const
    {
        const tl_cell_rules &rules = grid.rules;
        const channel_sums sums(grid, place.item, channel);
        const unsigned by_row = inverse_of(extent[0] / 4), by_plane = inverse_of(extent[1]);
#pragma unroll 1
        for (int quad = (int)threadIdx.x; quad < quads; quad += TL_GRID_THREADS) {
            const int4 counts = box[quad];
            if (!(counts.x | counts.y | counts.z | counts.w)) continue;
            box[quad] = {};
            const int line = divide(quad, by_row), plane = DIMENSIONS == 3 ? divide(line, by_plane) : 0;
            const int x = corner[0] + 4 * quad - line * extent[0],
                      y = fold_tap(rules, 1, corner[1] + line - plane * extent[1]),
                      z = DIMENSIONS == 3 ? fold_tap(rules, 2, corner[2] + plane) : 0;
            if ((y | z) < 0) continue;
            float values[4] = {(float)counts.x * unit, (float)counts.y * unit, (float)counts.z * unit,
                               (float)counts.w * unit};
            if (grid.in_quads && (unsigned)x < (unsigned)rules.size[0]) {
                add_quad((float *)grid.by_image.field.data + sums.row(y, z) + x, values);
            } else if (!grid.in_quads || rules.boundary != TL_BOUNDARY_CONSTANT) {
#pragma unroll 1
                for (int i = 0; i < 4; i++, rotate(values))
                    if (const int to = fold_tap(rules, 0, x + i); values[0] != 0 && to >= 0)
                        sums.add(sums.row(y, z), to, values[0]);
            }
        }
    }

    /* Returns the first channel that is
     * left, which has a weight that is not finite. */
    __device__ int spread_through_box() const
    {
        int4 *box = box_memory;
        const int quads = extent[0] * extent[1] * extent[2] / 4;
        int starts[TL_GRID_REPEATS] = {};
        for (int i = 0; i < TL_GRID_REPEATS; i++)
            for (int axis = DIMENSIONS - 1; axis >= 0; axis--)
                starts[i] =
                    starts[i] * extent[axis] + (cells[i].reads() ? cells[i].first[axis] - corner[axis] : 0);
        float next[TL_GRID_REPEATS];
        const char *given = place.channel_in(grid.values);
        load_floats(grid.values.type, given, grid.values.next_sample, place.count, next);
        for (int quad = (int)threadIdx.x; quad < quads; quad += TL_GRID_THREADS) box[quad] = {};
#pragma unroll 1
        for (int channel = place.channel; channel < place.end; channel++) {
            float weights[TL_GRID_REPEATS], total = 0;
            for (int i = 0; i < TL_GRID_REPEATS; i++)
                total += fabsf(weights[i] = cells[i].reads() ? next[i] : 0);
            given += grid.values.next_channel;
            if (channel + 1 < place.end)
                load_floats(grid.values.type, given, grid.values.next_sample, place.count, next);
            const float unit = find_unit(total, grid.largest_weight, channel & 1);
            if (unit < 0) return channel;
            if (unit == 0) continue;
            for (int i = 0; i < TL_GRID_REPEATS; i++)
                if (weights[i] != 0)
                    add_to_box((int *)box + starts[i], cells[i], __fdividef(weights[i], unit));
            __syncthreads();
            empty_box(box, quads, channel, unit);
        }
        return place.end;
    }

    /* Every thread of the block must call this. Returns the first channel that is left. */
    __device__ int spread()
    {
        for (int i = 0; i < TL_GRID_REPEATS; i++) {
            cells[i] = kept_cell<DIMENSIONS>(i);
            if (i >= place.count) cells[i].signs = cells[i].NOTHING;
        }
        if (!find_box()) return place.end;
        const bool fits = (float)extent[0] * (float)extent[1] * (float)extent[2] <= (float)grid.box_cells;
        return fits ? spread_through_box() : place.channel;
    }
};
