/* A thread's samples: which they are, and the cells that they read. */
#pragma once

#include "backend/cuda/launch.cuh"
#include "backend/cuda/sample/elements.cuh"
#include "backend/cuda/sample/grid/kernels.h"

#include <cuda_bf16.h>

/* Calls `use` with a value of the C++ type. Here uint16 stands for bfloat16. */
template <class Use> __device__ inline void with_floats(tl_type type, Use use)
{
    if (type == TL_FLOAT32)
        use(float());
    else if (type == TL_FLOAT16)
        use(__half());
    else
        use(__nv_bfloat16());
}

/* Of elements that are `step` bytes apart. Those from `count` on are zero. */
template <int COUNT>
__device__ inline void load_floats(tl_type type, const char *from, int64_t step, int count,
                                   float (&values)[COUNT])
{
    with_floats(type, [&](auto element) {
        decltype(element) loaded[COUNT] = {};
        for (int i = 0; i < COUNT; i++, from += step)
            if (i < count) loaded[i] = __ldg((const decltype(element) *)from);
        for (int i = 0; i < COUNT; i++) values[i] = loaded[i];
    });
}

/* Where a thread starts. */
struct grid_place {
    int at[3], item;
    int channel, end; /* it takes each of these in its lane */
    int count;        /* of its samples, which may be none */

    __device__ explicit grid_place(const tl_cuda_grid &grid)
    {
        const tl_grid_tiling &tiling = grid.tiling;
        unsigned block = blockIdx.x, thread = threadIdx.x >> tiling.lane_shift, index[4];
        for (int i = 0; i < 4; i++) {
            const auto rest = (unsigned)__umul64hi(block << 1, tiling.inverses[i]);
            index[i] = block - rest * tiling.counts[i];
            block = rest;
        }
        count = tiling.repeats;
        for (int axis = 0; axis < 3; axis++) {
            at[axis] = (int)(index[axis] * tiling.length[axis] + (thread & ((1 << tiling.shift[axis]) - 1)));
            const int left = ((grid.size[axis] - 1 - at[axis]) >> tiling.shift[axis]) + 1;
            if (tiling.stride[axis] || left <= 0) count = min(count, left);
            thread >>= tiling.shift[axis];
        }
        item = (int)block;
        channel = (int)index[3] * tiling.part_channels;
        end = min(channel + tiling.part_channels, grid.channels);
        channel += (int)threadIdx.x & ((1 << tiling.lane_shift) - 1);
    }

    __device__ char *start_in(const tl_grid_array &array) const
    {
        char *start = array.data + (unsigned)item * array.item_step;
        for (int axis = 0; axis < 3; axis++) start += (int64_t)at[axis] * array.step[axis];
        return start;
    }

    __device__ char *channel_in(const tl_grid_array &array) const
    {
        return start_in(array) + (unsigned)channel * array.channel_step;
    }
};

template <int DIMENSIONS> struct grid_cell {
    static constexpr int NOTHING = -1;

    int first[DIMENSIONS];
    float t[DIMENSIONS];
    int signs; /* NOTHING, or two bits for each axis that hold 1 less its tl_cell's sign */

    __device__ bool reads() const { return signs >= 0; }
    __device__ int sign(int axis) const { return 1 - (signs >> 2 * axis & 3); }
};

/* Out of line, as it is rare and holds long divisions. */
template <int DIMENSIONS>
__device__ __attribute__((noinline)) grid_cell<DIMENSIONS> far_cell(const tl_cell_rules &rules, double x,
                                                                    double y, double z)
{
    grid_cell<DIMENSIONS> cell = {};
#pragma unroll 1
    for (int axis = 0; axis < rules.dimensions; axis++) {
        const tl_cell found = tl_far_cell(&rules, axis, axis == 0 ? x : axis == 1 ? y : z);
        if (found.sign == TL_READS_NOTHING) return {{}, {}, cell.NOTHING};
        cell.signs |= (1 - found.sign) << 2 * axis;
        for (int i = 0; i < DIMENSIONS; i++)
            if (i == axis) cell.first[i] = found.first, cell.t[i] = found.t;
    }
    return cell;
}

/* Each row of the item's whole matrix, and then of the basis. Every thread of the block must call this. */
__device__ inline const double (*share_matrix(const tl_cuda_grid &grid, int item))[8]
{
    __shared__ __align__(16) double rows[3][8];
    if (grid.in_floats) return rows;
    if (threadIdx.x < 12) {
        const tl_field &matrix = grid.matrices.field;
        const int i = (int)threadIdx.x / 4, j = (int)threadIdx.x % 4, last = (int)matrix.size[0] - 1;
        const int64_t at = item * grid.matrices.step + tl_field_offset(&matrix, 0, j == 3 ? last : j, i, 0);
        rows[i][j] = grid.matrix.rows[i][j];
        if (j < 3) rows[i][4 + j] = grid.basis[i][j];
        if (matrix.data && i < matrix.size[1] && (j == 3 || j < last))
            rows[i][j] += matrix.type == TL_FLOAT32 ? ((const float *)matrix.data)[at]
                                                    : ((const double *)matrix.data)[at];
    }
    __syncthreads();
    return rows;
}

/* Adding a large number leaves the cell in a float's or a double's bits, at less cost than converting it. */
template <int TAPS, int DIMENSIONS> struct grid_walk {
    using cell_type = grid_cell<DIMENSIONS>;

    const tl_cuda_grid &grid;
    const double (*rows)[8];

    __device__ bool has(int axis) const
    {
        return axis == 0 || (DIMENSIONS == 3 && TAPS > 1) || axis < grid.rules.dimensions;
    }

    /* From the cell of the position to that of its first tap. False if a rule may move the position. */
    __device__ bool settle(cell_type &cell) const
    {
        bool plain = true;
        for (int i = 0; i < DIMENSIONS; i++) {
            plain &= !has(i) || (unsigned)cell.first[i] - grid.first_plain_cell < grid.axes[i].plain_cells;
            cell.first[i] = has(i) ? cell.first[i] - (TAPS == 4) : 0;
            if (TAPS == 1)
                plain &=
                    cell.t[i] != (grid.rules.ties_to_even ? 0.5F : 0.5F - FLT_EPSILON / 4); /* may be a tie */
            if (TAPS == 1) cell.first[i] += cell.t[i] >= 0.5F;
        }
        return plain;
    }

    /* Rounding down keeps the cell exact, and a second product then gives the fraction with one rounding. */
    __device__ bool find_in_floats(const int (&at)[3], const float (&vector)[DIMENSIONS],
                                   cell_type &cell) const
    {
        constexpr float LARGE = 0x1.8p23F;
        for (int i = 0; i < DIMENSIONS; i++) {
            const tl_grid_axis &axis = grid.axes[i];
            const float moved = __fadd_rd(__fmaf_rd(vector[i], axis.scale, axis.shift), LARGE);
            cell.first[i] = (int)(__float_as_uint(moved) - __float_as_uint(LARGE) + axis.by_index * at[i]);
            cell.t[i] = __fmaf_rd(vector[i], axis.scale, axis.shift - (moved - LARGE));
        }
        return settle(cell);
    }

    __device__ bool find_in_doubles(const double (&position)[3], cell_type &cell) const
    {
        constexpr double LARGE = 0x1.8p52;
        bool near = true;
        for (int i = 0; i < DIMENSIONS; i++) {
            const double nudged = TAPS == 1 ? position[i] + TL_TIE : position[i],
                         moved = __dadd_rd(nudged, LARGE);
            near &= fabs(nudged) < INT32_MAX;
            cell.first[i] = __double2loint(moved);
            cell.t[i] = __double2float_rd(nudged - (moved - LARGE));
        }
        return settle(cell) && near;
    }

    __device__ cell_type find(const int (&at)[3], const float (&vector)[DIMENSIONS], const char *from) const
    {
        cell_type cell = {};
        double position[3] = {};
        if (grid.in_floats) {
            if (find_in_floats(at, vector, cell)) return cell;
            for (int i = 0; i < DIMENSIONS; i++)
                position[i] = (double)vector[i] * grid.axes[i].scale +
                              (grid.axes[i].shift + (float)(grid.axes[i].by_index * at[i]));
        } else {
            for (int i = 0; i < DIMENSIONS; i++)
                position[i] = rows[i][0] * at[0] + rows[i][1] * at[1] + rows[i][2] * at[2] + rows[i][3];
            for (int j = 0; j < DIMENSIONS && grid.vectors.data; j++) {
                const double exact = grid.vectors.type == TL_FLOAT64 && has(j)
                                         ? __ldg((const double *)(from + j * grid.vectors.channel_step))
                                         : vector[j];
                /* A component that is not finite must leave the others alone. */
                for (int i = 0; i < DIMENSIONS; i++)
                    if (i == j || rows[i][4 + j] != 0) position[i] += __dmul_rn(rows[i][4 + j], exact);
            }
            if (find_in_doubles(position, cell)) return cell;
        }
        return far_cell<DIMENSIONS>(grid.rules, position[0], position[1], position[2]);
    }

    /* Calls `visit(repeat, cell)` for each of the thread's samples, while the next one's vector is on its
     * way. */
    template <class Visit> __device__ void operator()(const grid_place &place, Visit visit) const
    {
        const tl_grid_array &vectors = grid.vectors;
        const bool loads = vectors.data && vectors.type != TL_FLOAT64;
        const int components = DIMENSIONS == 3 && TAPS > 1 ? 3 : grid.rules.dimensions;
        const char *from = place.start_in(vectors);
        int at[3] = {place.at[0], place.at[1], place.at[2]};
        float next[DIMENSIONS] = {};
        if (loads && place.count > 0) load_floats(vectors.type, from, vectors.channel_step, components, next);
#pragma unroll 1
        for (int repeat = 0; repeat < place.count; repeat++) {
            float vector[DIMENSIONS];
            for (int i = 0; i < DIMENSIONS; i++)
                vector[i] = fmaf(next[i] + grid.before, grid.axes[i].round_scale, grid.axes[i].after);
            const cell_type cell = find(at, vector, from);
            from += vectors.next_sample;
            for (int i = 0; i < 3; i++) at[i] += grid.tiling.stride[i];
            if (loads && repeat + 1 < place.count)
                load_floats(vectors.type, from, vectors.channel_step, components, next);
            visit(repeat, cell);
        }
    }
};

/* Five kernels serve all: a line is a plane of one row, and a nearest read is always in a volume. */
// NOLINTBEGIN(bugprone-macro-parentheses): the name is a template's
#define GRID_KERNEL(name, rules)                                                                             \
    ((rules).taps == 1   ? name<1, 3>                                                                        \
     : (rules).taps == 2 ? ((rules).dimensions == 3 ? name<2, 3> : name<2, 2>)                               \
                         : ((rules).dimensions == 3 ? name<4, 3> : name<4, 2>))
// NOLINTEND(bugprone-macro-parentheses)
