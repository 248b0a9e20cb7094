/* A cell's taps and weights, which all the channels share. */
#pragma once

#include "backend/cuda/sample/grid/walk.cuh"

__device__ inline int fold_tap(const tl_cell_rules &rules, int axis, int index)
{
    const int size = rules.size[axis];
    if ((unsigned)index < (unsigned)size) return index;
    if (rules.boundary == TL_BOUNDARY_CONSTANT) return -1;
    return rules.boundary == TL_BOUNDARY_CLAMP ? (index < 0 ? 0 : size - 1)
                                               : fold_outside(index, size, rules.boundary);
}

/* Lets a loop that is not unrolled take each item in turn from the front, so that all stay in registers. */
template <class T, int COUNT> __device__ inline void rotate(T (&items)[COUNT])
{
    const T first = items[0];
    for (int i = 0; i + 1 < COUNT; i++) items[i] = items[i + 1];
    items[COUNT - 1] = first;
}

/* The compiler drops the slopes where they are not used. */
template <int TAPS, int DIMENSIONS> struct grid_weights {
    static constexpr int PLANES = 1 + (DIMENSIONS == 3) * (TAPS - 1), UNROLLED_PLANES = 1 + (TAPS == 2);

    float weight[3][TAPS], slope[3][TAPS];

    __device__ grid_weights(const tl_cell_rules &rules, const grid_cell<DIMENSIONS> &cell)
    {
        weight[2][0] = 1, slope[2][0] = 0;
        for (int axis = 0; axis < DIMENSIONS; axis++)
            for (int k = 0; k < TAPS; k++) {
                weight[axis][k] = tl_weight_at(rules.weights[axis][k], TAPS - 1, cell.t[axis]);
                slope[axis][k] = tl_weight_at(rules.slopes[axis][k], TAPS == 4 ? 2 : 0, cell.t[axis]);
            }
        if (TAPS == 2 && cell.signs > 0) /* only linear reads have derivatives by padded positions */
            for (int axis = 0; axis < DIMENSIONS; axis++)
                for (int k = 0; k < TAPS; k++)
                    weight[axis][k] *= tl_chain_factor(cell.sign(axis), rules.derivative[axis]);
    }
};

struct grid_reading {
    float value, slope[3];
};

/* In one instruction. Left to itself, the compiler keeps an address of 64 bits for every tap of every
 * channel. */
template <class T> __device__ inline const T *element_at(const char *start, int index)
{
    const T *address;
    asm("mad.wide.s32 %0, %1, %2, %3;" : "=l"(address) : "r"(index), "n"(sizeof(T)), "l"(start));
    __builtin_assume(__isGlobal(address));
    return address;
}

/* A tap outside the image is read at its edge, and then replaced with the fill. */
template <int TAPS, int DIMENSIONS> struct grid_stencil : grid_weights<TAPS, DIMENSIONS> {
    using base = grid_weights<TAPS, DIMENSIONS>;
    using base::slope;
    using base::weight;

    int index[3][TAPS];
    bool inside[3][TAPS];

    __device__ grid_stencil(const tl_cell_rules &rules, const grid_cell<DIMENSIONS> &cell) : base(rules, cell)
    {
        const bool folds = rules.boundary != TL_BOUNDARY_CONSTANT;
        index[2][0] = 0, inside[2][0] = true;
        for (int axis = 0; axis < DIMENSIONS; axis++)
            for (int k = 0; k < TAPS; k++) {
                index[axis][k] = max(0, min(cell.first[axis] + k, rules.size[axis] - 1));
                inside[axis][k] = folds || index[axis][k] == cell.first[axis] + k;
            }
        if (rules.boundary <= TL_BOUNDARY_CLAMP) return;
        for (int axis = 0; axis < DIMENSIONS; axis++)
            if (cell.first[axis] < 0 || cell.first[axis] + TAPS > rules.size[axis])
#pragma unroll 1
                for (int k = 0; k < TAPS; k++, rotate(index[axis]))
                    index[axis][0] = fold_outside(cell.first[axis] + k, rules.size[axis], rules.boundary);
    }

    __device__ void next_plane()
    {
        if (DIMENSIONS == 3) rotate(index[2]), rotate(inside[2]), rotate(weight[2]), rotate(slope[2]);
    }

    template <class T> __device__ grid_reading gather(const tl_cuda_grid &grid, const char *channel)
    {
        grid_reading sum = {};
#pragma unroll base::UNROLLED_PLANES
        for (int k = 0; k < base::PLANES; k++, next_plane()) {
            const char *start = channel + (int64_t)index[2][0] * grid.image.step[2];
            float plane = 0, by_x = 0, by_y = 0;
            for (int j = 0; j < TAPS; j++) {
                float line = 0, line_slope = 0;
                for (int i = 0; i < TAPS; i++) {
                    float tap = __ldg(element_at<T>(start, index[0][i] * grid.plane_step[0] +
                                                               index[1][j] * grid.plane_step[1]));
                    if (!(inside[0][i] && inside[1][j])) tap = grid.rules.fill;
                    line = fmaf(weight[0][i], tap, line);
                    line_slope = fmaf(slope[0][i], tap, line_slope);
                }
                plane = fmaf(weight[1][j], line, plane);
                by_x = fmaf(weight[1][j], line_slope, by_x);
                by_y = fmaf(slope[1][j], line, by_y);
            }
            if (DIMENSIONS == 2) return {plane, {by_x, by_y, 0}};
            if (!inside[2][0]) plane = grid.plane_fill, by_x = by_y = 0;
            sum.value = fmaf(weight[2][0], plane, sum.value);
            sum.slope[0] = fmaf(weight[2][0], by_x, sum.slope[0]);
            sum.slope[1] = fmaf(weight[2][0], by_y, sum.slope[1]);
            sum.slope[2] = fmaf(slope[2][0], plane, sum.slope[2]);
        }
        return sum;
    }
};

template <int N> struct constant {
    static constexpr int value = N;
};

/* The thread's channels of the image. */
struct grid_channels {
    const char *first;
    int count;

    __device__ grid_channels(const tl_cuda_grid &grid, const grid_place &place)
        : first(grid.image.data + (unsigned)place.item * grid.image.item_step +
                (unsigned)place.channel * grid.image.channel_step),
          count(((place.end - 1 - place.channel) >> grid.tiling.lane_shift) + 1)
    {
    }

    /* Calls `use(element, constant<count>, first)` on a few at a time, so that their loads are in flight
     * together. */
    template <int TAPS, int DIMENSIONS, class Use>
    __device__ void in_groups(const tl_cuda_grid &grid, Use use) const
    {
        constexpr int GROUP = TAPS == 4 ? 1 : TAPS == 2 && DIMENSIONS == 3 ? 2 : 4;
        with_floats(grid.image.type, [&](auto element) {
            const char *from = first;
            int left = count;
#pragma unroll 1
            for (; GROUP > 1 && left >= GROUP; left -= GROUP, from += GROUP * grid.image.next_channel)
                use(element, constant<GROUP>(), from);
#pragma unroll 1
            for (; left > 0; left--, from += grid.image.next_channel) use(element, constant<1>(), from);
        });
    }
};
