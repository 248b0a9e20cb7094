/* Linear reads along a smooth map, as a network or a registration makes them. The box around all that a tile
 * reads is copied to shared memory, with zeros beyond the image, so a sample is only an offset and its
 * fractions. With one channel there is time for some 200 instructions a sample, so this takes only what
 * tl_smooth_tiles can describe, and leaves any other tile to the general code. */
#pragma once

#include "backend/cuda/sample/grid/block.cuh"
#include "backend/cuda/sample/grid/stencil.cuh"
#include "backend/cuda/sample/grid/sums.cuh"

#include <cuda_pipeline_primitives.h>
#include <type_traits>

/* Zeros, unless `present`. Only the largest pieces can pass the L1 cache by. */
template <class Piece> __device__ inline void start_copy(void *to, const void *from, bool present)
{
#if __CUDA_ARCH__ >= 800
    const auto shared = (unsigned)__cvta_generic_to_shared(to);
    const int bytes = present ? (int)sizeof(Piece) : 0;
    if constexpr (sizeof(Piece) == 16)
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared), "l"(from), "r"(bytes));
    else
        asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;" ::"r"(shared), "l"(from),
                     "n"(sizeof(Piece)), "r"(bytes));
#else
    *(Piece *)to = present ? __ldg((const Piece *)from) : Piece{};
#endif
}

/* The image is of T. The other arrays are of T or of floats. */
template <class T, int DIMENSIONS> struct smooth_tile {
    static constexpr int SAMPLES = TL_GRID_REPEATS, LAST = DIMENSIONS - 1, PLANES = DIMENSIONS - 1;
    static constexpr int WIDTH = DIMENSIONS == 3 ? 16 : 32, HEIGHT = 8, STRIDE = DIMENSIONS == 3 ? 2 : HEIGHT;

    const tl_cuda_grid &grid;
    int at[3], item, channel, end;
    int count; /* of the thread's samples. The rest repeat others, and have no result */
    int starts[SAMPLES];
    float t[SAMPLES][DIMENSIONS];
    unsigned clamped = 0;                      /* a bit for each of `t` */
    int corner[3] = {}, extent[3] = {1, 1, 1}; /* along x they are whole quads */
    int cells;

    template <class Use> __device__ static void with_type(tl_type type, Use use)
    {
        if constexpr (sizeof(T) < sizeof(float))
            if (type != TL_FLOAT32) return use(T());
        use(float());
    }

    /* In elements, from the item's first. */
    __device__ int offset_of(const int (&step)[3], int sample) const
    {
        const int last = min(at[LAST] + sample * STRIDE, grid.size[LAST] - 1);
        return at[0] * step[0] + (DIMENSIONS == 3 ? at[1] * step[1] : 0) + last * step[LAST];
    }

    __device__ const char *first_channel(const tl_grid_array &array) const
    {
        return array.data + (unsigned)item * array.item_step + (unsigned)channel * array.channel_step;
    }

    __device__ void find_place()
    {
        unsigned block = blockIdx.x, index[4];
        for (int i = 0; i < 4; i++) {
            const unsigned rest =
                DIMENSIONS == 2 && i == 2 ? block : __umulhi(2 * block, grid.smooth.inverses[i]);
            index[i] = block - rest * grid.tiling.counts[i];
            block = rest;
        }
        const int thread = (int)threadIdx.x;
        at[0] = (int)index[0] * WIDTH + thread % WIDTH;
        at[1] = (int)index[1] * HEIGHT * (DIMENSIONS == 3 ? 1 : SAMPLES) + thread / WIDTH % HEIGHT;
        at[2] = (int)index[2] * STRIDE * SAMPLES + thread / (WIDTH * HEIGHT);
        count = at[0] < grid.size[0] && at[1] < grid.size[1]
                    ? (unsigned)(grid.size[LAST] - at[LAST] + STRIDE - 1) / STRIDE
                    : 0;
        for (int i = 0; i < LAST; i++) at[i] = min(at[i], grid.size[i] - 1);
        item = (int)block;
        channel = (int)index[3] * grid.tiling.part_channels;
        end = min(channel + grid.tiling.part_channels, grid.channels);
    }

    /* As grid_walk does in floats. A position that is huge or not finite gives a cell that is far from any
     * other. */
    __device__ void find_cells(int (&first)[SAMPLES][DIMENSIONS])
    {
        constexpr float LARGE = 0x1.8p23F;
        with_type(grid.vectors.type, [&](auto element) {
            const char *vectors = grid.vectors.data + (unsigned)item * grid.vectors.item_step;
            for (int r = 0; r < SAMPLES; r++)
                for (int i = 0; i < DIMENSIONS; i++)
                    t[r][i] = __ldg(element_at<decltype(element)>(vectors + i * grid.vectors.channel_step,
                                                                  offset_of(grid.smooth.vector_step, r)));
        });
        for (auto &vector : t)
            for (int i = 0; i < DIMENSIONS; i++)
                vector[i] = fmaf(vector[i] + grid.before, grid.axes[i].round_scale, grid.axes[i].after);
        if (grid.rules.padding == TL_BOUNDARY_CLAMP)
            for (int r = 0; r < SAMPLES; r++)
                for (int i = 0; i < DIMENSIONS; i++) {
                    if (!(t[r][i] > 0 && t[r][i] < grid.rules.high[i])) clamped |= 1 << (r * DIMENSIONS + i);
                    t[r][i] = fminf(fmaxf(t[r][i], 0), grid.rules.high[i]);
                }
        for (int r = 0; r < SAMPLES; r++)
            for (int i = 0; i < DIMENSIONS; i++) {
                const tl_grid_axis &axis = grid.axes[i];
                const float moved = __fadd_rd(__fmaf_rd(t[r][i], axis.scale, axis.shift), LARGE);
                const int index = i == LAST ? min(at[i] + r * STRIDE, grid.size[i] - 1) : at[i];
                first[r][i] = (int)(__float_as_uint(moved) - __float_as_uint(LARGE) + axis.by_index * index);
                t[r][i] = __fmaf_rd(t[r][i], axis.scale, axis.shift - (moved - LARGE));
            }
    }

    /* False if the tile is not for this code. Every thread of the block must call this. */
    __device__ bool find_box()
    {
        int first[SAMPLES][DIMENSIONS], bounds[2 * DIMENSIONS];
        find_place();
        find_cells(first);
        for (int i = 0; i < DIMENSIONS; i++) {
            bounds[2 * i] = min(min(first[0][i], first[1][i]), min(first[2][i], first[3][i]));
            bounds[2 * i + 1] = ~max(max(first[0][i], first[1][i]), max(first[2][i], first[3][i]));
        }
        find_least_in_block(bounds);
        bool suits = true;
        for (int i = 0; i < DIMENSIONS; i++) {
            const int whole = i == 0 ? 3 : 0, high = ~bounds[2 * i + 1];
            corner[i] = bounds[2 * i] & ~whole;
            extent[i] = (int)((unsigned)high + 2 + whole - corner[i]) & ~whole;
            suits &= bounds[2 * i] >= grid.smooth.lowest_cell && high <= grid.smooth.highest_cell[i] &&
                     extent[i] <= 4 * TL_GRID_THREADS;
        }
        if (!suits) return false;
        cells = extent[0] * extent[1] * extent[2];
        for (int r = 0; r < SAMPLES; r++) {
            starts[r] = first[r][LAST] - corner[LAST];
            for (int i = LAST - 1; i >= 0; i--) starts[r] = starts[r] * extent[i] + first[r][i] - corner[i];
        }
        return cells <= grid.smooth.box_cells;
    }

    /* Calls `use(cell, offset, x, row_is_inside)` for the thread's share of the quads, which all have one x.
     */
    template <class Use> __device__ void for_quads(Use use) const
    {
        const int *size = grid.rules.size;
        const unsigned by_row = inverse_of(extent[0] / 4), by_plane = inverse_of(extent[1]);
        const int rows = divide(TL_GRID_THREADS, by_row), step = rows * extent[0];
        int row = divide((int)threadIdx.x, by_row);
        const int x = corner[0] + 4 * (int)threadIdx.x - row * extent[0];
#pragma unroll 1
        for (int cell = row < rows ? 4 * (int)threadIdx.x : cells; cell < cells; cell += step, row += rows) {
            const int plane = DIMENSIONS == 3 ? divide(row, by_plane) : 0;
            const unsigned y = corner[1] + row - plane * extent[1], z = corner[2] + plane;
            use(cell, (int)((z * size[1] + y) * size[0] + x), x,
                y < (unsigned)size[1] && (DIMENSIONS == 2 || z < (unsigned)size[2]));
        }
    }

    __device__ void start_staging(T *box, const char *image) const
    {
        const unsigned width = grid.rules.size[0];
        if (sizeof(T) < sizeof(float) || grid.smooth.in_quads)
            for_quads([&](int cell, int offset, unsigned x, bool inside) {
                using quad = std::conditional_t<sizeof(T) == sizeof(float), int4, int2>;
                inside &= x < width;
                start_copy<quad>(box + cell, element_at<T>(image, inside ? offset : 0), inside);
            });
        else
            for_quads([&](int cell, int offset, unsigned x, bool row_is_inside) {
                for (int i = 0; i < 4; i++) {
                    const bool inside = row_is_inside && x + i < width;
                    start_copy<float>(box + cell + i, element_at<T>(image, inside ? offset + i : 0), inside);
                }
            });
    }

    /* Adds the box to `sums`, and leaves zeros. */
    __device__ void empty(int *box, const char *sums, float unit) const
    {
        const unsigned width = grid.rules.size[0];
        for_quads([&](int cell, int offset, unsigned x, bool row_is_inside) {
            const int4 counts = *(int4 *)(box + cell);
            if (!(counts.x | counts.y | counts.z | counts.w)) return;
            *(int4 *)(box + cell) = {};
            const float values[4] = {(float)counts.x * unit, (float)counts.y * unit, (float)counts.z * unit,
                                     (float)counts.w * unit};
            float *to = writable(element_at<float>(sums, offset));
            if (grid.smooth.in_quads) {
                if (row_is_inside && x < width) add_quad(to, values);
            } else {
                for (int i = 0; i < 4; i++)
                    if (row_is_inside && x + i < width) atomicAdd(to + i, values[i]);
            }
        });
    }

    /* Or the compiler keeps the weights and addresses of every tap from channel to channel, and they spill.
     */
    __device__ void forget()
    {
        for (int r = 0; r < SAMPLES; r++) {
            asm volatile("" : "+r"(starts[r]));
            for (float &fraction : t[r]) asm volatile("" : "+f"(fraction));
        }
    }

    __device__ float blend(int r, int axis, float a, float b) const
    {
        return fmaf(t[r][axis], b, (1 - t[r][axis]) * a);
    }

    /* The compiler drops the slopes where they are not used. */
    __device__ grid_reading gather(const T *box, int r) const
    {
        float planes[2], by_x[2], by_y[2];
        for (int k = 0; k < PLANES; k++) {
            const T *near = &box[starts[r] + k * extent[0] * extent[1]], *far = near + extent[0];
            const float a = near[0], b = near[1], c = far[0], d = far[1],
                        lines[2] = {blend(r, 0, a, b), blend(r, 0, c, d)};
            planes[k] = blend(r, 1, lines[0], lines[1]), by_x[k] = blend(r, 1, b - a, d - c),
            by_y[k] = lines[1] - lines[0];
        }
        if constexpr (DIMENSIONS == 2)
            return {planes[0], {by_x[0], by_y[0], 0}};
        else
            return {blend(r, 2, planes[0], planes[1]),
                    {blend(r, 2, by_x[0], by_x[1]), blend(r, 2, by_y[0], by_y[1]), planes[1] - planes[0]}};
    }

    __device__ void scatter(int *box, int r, float value) const
    {
        auto weight = [&](int axis, int tap) { return tap ? t[r][axis] : 1 - t[r][axis]; };
        for (int k = 0; k < PLANES; k++)
            for (int j = 0; j < 2; j++) {
                const float share = (DIMENSIONS == 3 ? value * weight(LAST, k) : value) * weight(1, j);
                for (int i = 0; i < 2; i++)
                    atomicAdd(&box[starts[r] + (k * extent[1] + j) * extent[0] + i],
                              __float2int_rn(share * weight(0, i)));
            }
    }

    /* The boxes are a ring: a channel is read while the next one or two are on their way. */
    __device__ void read()
    {
        const char *image = first_channel(grid.image), *values = first_channel(grid.values);
        const bool is_deep = 3 * cells * (int)sizeof(T) <= grid.shared_bytes;
        const int ring = (2 + is_deep) * cells;
        int staged = channel, filling = 0;
        auto stage_next = [&] {
            if (staged++ < end) start_staging((T *)box_memory + filling, image);
            __pipeline_commit();
            image += grid.image.channel_step;
            filling = filling + cells < ring ? filling + cells : 0;
        };
#pragma unroll 1
        for (int ahead = is_deep; ahead >= 0; ahead--) stage_next();
#pragma unroll 1
        for (; channel < end; channel++, values += grid.values.channel_step) {
            is_deep ? __pipeline_wait_prior(1) : __pipeline_wait_prior(0);
            __syncthreads();
            stage_next();
            forget();
            float found[SAMPLES];
            for (int r = 0; r < SAMPLES; r++) found[r] = gather((T *)box_memory + filling, r).value;
            with_type(grid.values.type, [&](auto stored) {
                for (int r = 0; r < SAMPLES; r++)
                    if (r < count)
                        *writable(element_at<decltype(stored)>(
                            values, offset_of(grid.smooth.value_step, r))) = found[r];
            });
        }
    }

    __device__ void keep_slopes(float (&slopes)[SAMPLES][DIMENSIONS]) const
    {
        const int step[3] = {DIMENSIONS, DIMENSIONS * grid.size[0], DIMENSIONS * grid.size[0] * grid.size[1]};
        float *first =
            (float *)(grid.by_vectors.data + (unsigned)item * grid.by_vectors.item_step) + offset_of(step, 0);
        for (int r = 0; r < SAMPLES; r++)
            for (int i = 0; i < DIMENSIONS; i++) slopes[r][i] *= grid.gradient_scale[i];
        for (int n = 0; n < SAMPLES * DIMENSIONS && clamped; n++)
            if (clamped >> n & 1) slopes[n / DIMENSIONS][n % DIMENSIONS] = 0;
        auto for_each = [&](auto use) {
            for (int r = 0; r < SAMPLES; r++)
                for (int i = 0; i < DIMENSIONS; i++)
                    if (r < count) use(&first[r * STRIDE * step[LAST] + i], slopes[r][i]);
        };
        if (grid.tiling.counts[3] > 1)
            for_each([](float *to, float slope) { atomicAdd(to, slope); });
        else
            for_each([](float *to, float slope) { *to = slope; });
    }

    /* One box holds a channel of the image's gradient, and another that of the image. With room for a third,
     * the next is on its way meanwhile. Returns the first channel that is not spread. */
    __device__ int differentiate()
    {
        const bool reads = grid.image.data, spreads = grid.by_image.field.data;
        const char *image = first_channel(grid.image), *given = first_channel(grid.values);
        const char *sums =
            (const char *)((float *)grid.by_image.field.data + (unsigned)item * grid.by_image.step +
                           (unsigned)channel * grid.by_image.field.channel_step);
        int *counted = (int *)box_memory, unspread = spreads ? end : channel;
        T *boxes = (T *)(counted + (spreads ? cells : 0));
        const int apart =
            (char *)(boxes + cells + cells) - (char *)box_memory <= grid.shared_bytes ? cells : 0;
        float next[SAMPLES], slopes[SAMPLES][DIMENSIONS] = {};
        int filled = 0;
        auto fetch = [&] {
            filled = apart - filled;
            if (reads) start_staging(boxes + filled, image);
            __pipeline_commit();
            with_type(grid.values.type, [&](auto element) {
                for (int r = 0; r < SAMPLES; r++)
                    next[r] =
                        __ldg(element_at<decltype(element)>(given, offset_of(grid.smooth.value_step, r)));
            });
            image += grid.image.channel_step, given += grid.values.channel_step;
        };
        fetch();
#pragma unroll 1
        for (int cell = 4 * (int)threadIdx.x; spreads && cell < cells; cell += 4 * TL_GRID_THREADS)
            *(int4 *)(counted + cell) = {};
#pragma unroll 1
        for (; channel < end; channel++, sums += grid.by_image.field.channel_step * (int64_t)sizeof(float)) {
            float weights[SAMPLES], magnitude = 0;
            for (int r = 0; r < SAMPLES; r++) magnitude += fabsf(weights[r] = r < count ? next[r] : 0);
            __pipeline_wait_prior(0);
            const float unit = find_unit(magnitude, grid.largest_weight, channel & 1);
            if (unit < 0) unspread = min(unspread, channel);
            const T *box = boxes + filled;
            const bool is_last = channel + 1 == end, is_early = apart || !reads;
            if (!is_last && is_early) fetch();
            forget();
            for (int r = 0; r < SAMPLES && reads; r++) {
                const grid_reading found = gather(box, r);
                for (int i = 0; i < DIMENSIONS; i++)
                    slopes[r][i] = fmaf(weights[r], found.slope[i], slopes[r][i]);
            }
            const bool adds = channel < unspread && unit > 0;
            for (int r = 0; r < SAMPLES && adds; r++) scatter(counted, r, __fdividef(weights[r], unit));
            __syncthreads();
            if (!is_last && !is_early) fetch();
            if (adds) empty(counted, sums, unit);
        }
        if (reads) keep_slopes(slopes);
        return unspread;
    }
};

/* Calls `use(tile)` and returns true, if the block's tile is smooth. */
template <int TAPS, int DIMENSIONS, class Use>
__device__ inline bool with_smooth_tile(const tl_cuda_grid &grid, Use use)
{
    bool suits = false;
    if constexpr (TAPS == 2)
        if (grid.smooth.box_cells) {
            with_floats(grid.smooth.type, [&](auto element) {
                smooth_tile<decltype(element), DIMENSIONS> tile = {grid};
                suits = tile.find_box();
                if (suits) use(tile);
            });
            if (!suits) __syncthreads(); /* before the general code finds bounds of its own */
        }
    return suits;
}
