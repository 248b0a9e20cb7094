/* The inner loops of the staged kernel: each adds one staged view to a thread's column of voxels. */
#pragma once

#include "backend/cuda/backproject/brick.cuh"
#include "backend/cuda/pipeline.cuh"

/* A brick's depth is any multiple of the step, up to the most that a thread's registers hold. */
constexpr int MAX_DEPTH = 64, DEPTH_STEP = 16;

template <int PITCH> struct Tile {
    unsigned address;

    __device__ explicit Tile(unsigned start) : address(settled(start - FLOOR_BIAS_BITS * 4 * (PITCH + 1))) {}

    __device__ unsigned column_at(float biased_column) const
    {
        return __float_as_uint(biased_column) * 4 + address;
    }

    __device__ static const float *pixel(unsigned column, float biased_row)
    {
        return (const float *)__cvta_shared_to_generic(__float_as_uint(biased_row) * (4 * PITCH) + column);
    }
};

/* Calls `add(k)` for every STRIDE-th voxel below `depth`, with k known at compile time. */
template <int STRIDE, int MOST = MAX_DEPTH, class Add> __device__ inline void along_column(int depth, Add add)
{
#pragma unroll
    for (int group = 0; group < MOST; group += DEPTH_STEP) {
        if (group > 0 && group >= depth) break;
#pragma unroll
        for (int k = 0; k < (MOST < DEPTH_STEP ? MOST : DEPTH_STEP); k += STRIDE) add(group + k);
    }
}

/* As put_voxel for each of `depth` sums, from `foot` upwards. */
template <int MOST>
__device__ inline void put_column(const tl_cuda_backprojection &job, int3 foot, int depth,
                                  const float (&sum)[MOST])
{
    if (foot.x >= job.size[0] || foot.y >= job.size[1]) return;
    float *voxel = voxel_at(job, foot);
    const int first = job.skipped - foot.z, end = job.size[2] - foot.z;
    along_column<1, MOST>(depth, [&](int k) {
        if (k >= first && k < end) put_value(job, voxel, sum[k]);
        voxel += job.slice_stride;
    });
}

/* On an upright detector a column of voxels lands between two columns of pixels. Their blend is
 * weight * (left + ratio * right): one operation a row, with the weight applied as the voxel is added. */
struct Landing {
    unsigned column;
    float ratio, weight;
    float row, step; /* of the first voxel, and from each voxel to the next */

    template <int PITCH>
    __device__ static Landing on(Tile<PITCH> tile, float column, float row, float step, float weight)
    {
        float biased = __fadd_rd(column, FLOOR_BIAS), right = column - (biased - FLOOR_BIAS),
              left = 1 - right;
        return {tile.column_at(biased), right * reciprocal(left), weight * left, row, step};
    }

    __device__ float blended(const float *left) const { return fmaf(ratio, left[1], left[0]); }
};

template <int PITCH, int MOST>
__device__ inline void add_each_voxel(float (&sum)[MOST], int depth, Landing at)
{
    along_column<1, MOST>(depth, [&](int k) {
        float row = fmaf(k, at.step, at.row), biased = __fadd_rd(row, FLOOR_BIAS);
        const float *pixel = Tile<PITCH>::pixel(at.column, biased);
        sum[k] =
            fmaf(at.weight, blend(at.blended(pixel), at.blended(pixel + PITCH), row - (biased - FLOOR_BIAS)),
                 sum[k]);
    });
}

enum class Drift { ANY, UP, DOWN }; /* the sign of step - 1, if it is known */

/* While (RUN - 1) * |step - 1| <= 1, voxel k of a run lies within one row of row k + 1 of RUN + 2. The run
 * reads those once, and picks among them with clamped weights. A known drift spares some of that work. */
template <int PITCH, int RUN, Drift DRIFT, int MOST>
__device__ inline void add_runs(float (&sum)[MOST], int depth, Landing at)
{
    const bool upwards = DRIFT == Drift::ANY ? at.step > 1 : DRIFT == Drift::UP;
    const float drift = at.step - 1, bias = upwards ? FLOOR_BIAS + 1 : FLOOR_BIAS;
    along_column<RUN, MOST>(depth, [&](int first) {
        float row = fmaf(first, at.step, at.row), biased = __fadd_rd(row, bias);
        float past = row - (biased - FLOOR_BIAS), rows[RUN + 2];
        const float *pixel = Tile<PITCH>::pixel(at.column, biased) - PITCH;
#pragma unroll
        for (int k = 0; k < RUN + 2; k++) rows[k] = at.blended(pixel + (ptrdiff_t)k * PITCH);
#pragma unroll
        for (int k = 0; k < RUN; k++) {
            float below = rows[k + 1] - rows[k], above = rows[k + 2] - rows[k + 1];
            float up = __saturatef(k ? fmaf(k, drift, past) : past),
                  down = __saturatef(k ? fmaf(-k, drift, -past) : -past);
            float value = k == 0 && DRIFT != Drift::ANY ? fmaf(past, upwards ? below : above, rows[1])
                                                        : fmaf(up, above, fmaf(-down, below, rows[k + 1]));
            sum[first + k] = fmaf(at.weight, value, sum[first + k]);
        }
    });
}

/* While the step is from 0 to 1/2, four voxels lie among four rows. Each adds the rises that it has passed.
 */
template <int PITCH, int MOST>
__device__ inline void add_thin_slices(float (&sum)[MOST], int depth, Landing at)
{
    constexpr int RUN = 4;
    along_column<RUN, MOST>(depth, [&](int first) {
        float row = fmaf(first, at.step, at.row), biased = __fadd_rd(row, FLOOR_BIAS);
        float past = row - (biased - FLOOR_BIAS), rows[RUN];
        const float *pixel = Tile<PITCH>::pixel(at.column, biased);
#pragma unroll
        for (int k = 0; k < RUN; k++) rows[k] = at.blended(pixel + (ptrdiff_t)k * PITCH);
#pragma unroll
        for (int k = 0; k < RUN; k++) {
            float value = rows[0];
#pragma unroll
            for (int i = 0; 2 * i < 2 + k; i++)
                value =
                    fmaf(k ? __saturatef(fmaf(k, at.step, past - i)) : past, rows[i + 1] - rows[i], value);
            sum[first + k] = fmaf(at.weight, value, sum[first + k]);
        }
    });
}

/* Adds `weight` times the tile's bilinear interpolation at (column, row + k * step) to each sum k.
 * `drift` is at least |step - 1|, and the same all over a warp, so that its threads take one branch. */
template <int PITCH, int MOST>
__device__ inline void add_interpolated(float (&sum)[MOST], int depth, Tile<PITCH> tile, float column,
                                        float row, float step, float weight, float drift)
{
    const Landing at = Landing::on(tile, column, row, step, weight);
    /* More kinds of run would take fewer instructions, but outgrow the instruction cache. */
    if (drift < 1.F / 7)
        add_runs<PITCH, 8, Drift::ANY>(sum, depth, at);
    else if (drift >= 1.F / 3)
        add_each_voxel<PITCH>(sum, depth, at);
    else if (step > 1)
        add_runs<PITCH, 4, Drift::UP>(sum, depth, at);
    else
        add_runs<PITCH, 4, Drift::DOWN>(sum, depth, at);
}

template <int PITCH>
__device__ inline void add_upright(float (&sum)[MAX_DEPTH], int depth, Tile<PITCH> tile, const LocalMap &map,
                                   float x, float y, float drift, float steepest)
{
    const float inverse = reciprocal(at_foot(map.depth, x, y)), column = at_foot(map.column, x, y) * inverse,
                row = at_foot(map.row, x, y) * inverse, step = map.row.z * inverse;
    if (steepest > 0 && steepest <= 0.5F)
        add_thin_slices<PITCH>(sum, depth, Landing::on(tile, column, row, step, inverse * inverse));
    else
        add_interpolated(sum, depth, tile, column, row, step, inverse * inverse, drift);
}

/* For any detector. If it is LEVEL, the depth is the same all along the column. */
template <int PITCH, bool LEVEL>
__device__ inline void add_slanting(float *sum, int depth, Tile<PITCH> tile, const LocalMap &map, float x,
                                    float y, bool plain)
{
    float foot_column = at_foot(map.column, x, y), foot_row = at_foot(map.row, x, y),
          foot_depth = at_foot(map.depth, x, y);
    float foot_inverse = reciprocal(foot_depth);
    along_column<1>(depth, [&](int k) {
        float inverse = LEVEL ? foot_inverse : reciprocal(fmaf(k, map.depth.z, foot_depth));
        float column = fmaf(k, map.column.z, foot_column), row = fmaf(k, map.row.z, foot_row);
        float biased_column = __fmaf_rd(column, inverse, FLOOR_BIAS),
              biased_row = __fmaf_rd(row, inverse, FLOOR_BIAS);
        float right = fmaf(column, inverse, FLOOR_BIAS - biased_column),
              down = fmaf(row, inverse, FLOOR_BIAS - biased_row);
        const float *pixel = Tile<PITCH>::pixel(tile.column_at(biased_column), biased_row);
        float value =
            blend(blend(pixel[0], pixel[1], right), blend(pixel[PITCH], pixel[PITCH + 1], right), down);
        sum[k] = fmaf(!LEVEL && plain ? 1 : inverse * inverse, value, sum[k]);
    });
}
