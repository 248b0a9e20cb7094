/* The inner loops of the distance-driven pair, which serve both directions. A thread has a stack of boxes,
 * and adds to each sum the integral over its box of a column of an image. Row j covers j to j + 1. */
#pragma once

#include "backend/cuda/shadow_sums.cuh"
#include "backend/cuda/tiles.cuh"

/* Box k runs from edge + k * step for one step. */
struct Boxes {
    float edge, step;
};

/* A blend of neighbouring columns of a tile. A lone column takes its weight last, which saves an operation a
 * row. */
template <int PITCH, int TAPS> struct Blend {
    unsigned column;
    float weights[TAPS];

    __device__ float row(float biased_row, int further = 0) const
    {
        const float *pixel = Tile<PITCH>::pixel(column, biased_row) + (ptrdiff_t)further * PITCH;
        float value = TAPS == 1 ? pixel[0] : weights[0] * pixel[0];
#pragma unroll
        for (int tap = 1; tap < TAPS; tap++) value = fmaf(weights[tap], pixel[tap], value);
        return value;
    }

    /* sum + a * b + c * d + e, weighted */
    __device__ void add(float &sum, float a, float b, float c, float d, float e) const
    {
        sum = TAPS == 1 ? fmaf(weights[0], fmaf(a, b, fmaf(c, d, e)), sum) : fmaf(a, b, fmaf(c, d, sum + e));
    }
};

/* While RUN * |step - 1| <= 1, edge k of a run is within a row of the boundary k + 1 rows past the run's
 * first. */
template <int RUN, int MOST, class Source>
__device__ inline void add_box_runs(float (&sum)[MOST], int depth, Source source, Boxes boxes)
{
    float drift = boxes.step - 1, lowest = fminf(0, RUN * drift);
    along_column<RUN, MOST>(depth, [&](int first) {
        float edge = fmaf(first, boxes.step, boxes.edge), biased = __fadd_rd(edge + lowest, FLOOR_BIAS);
        float start = edge - (biased - (FLOOR_BIAS - 1)), rows[RUN + 2], past[RUN + 1], crossed[RUN + 1];
#pragma unroll
        for (int k = 0; k < RUN + 2; k++) rows[k] = source.row(biased, k);
#pragma unroll
        for (int k = 0; k <= RUN; k++) {
            past[k] = k ? fmaf(k, drift, start) : start;
            crossed[k] = past[k] > 0 ? rows[k + 1] : rows[k];
        }
#pragma unroll
        for (int k = 0; k < RUN; k++)
            source.add(sum[first + k], past[k + 1], crossed[k + 1], -past[k], crossed[k], rows[k + 1]);
    });
}

/* Reads the row under each edge. A TALL box is 1 to 2 rows high, and may hold a whole row between those two.
 */
template <bool TALL, int MOST, class Source>
__device__ inline void add_each_box(float (&sum)[MOST], int depth, Source source, Boxes boxes)
{
    float biased = __fadd_rd(boxes.edge, FLOOR_BIAS), lower = source.row(biased),
          into = boxes.edge - (biased - FLOOR_BIAS);
    along_column<1, MOST>(depth, [&](int k) {
        float middle = TALL ? source.row(biased, 1) : lower, edge = fmaf(k + 1, boxes.step, boxes.edge);
        float below = TALL ? fmaf(-into, lower - middle, lower - middle) : -0.F;
        biased = __fadd_rd(edge, FLOOR_BIAS);
        into = edge - (biased - FLOOR_BIAS);
        float upper = source.row(biased);
        source.add(sum[k], into, upper - middle, boxes.step, middle, below);
        lower = upper;
    });
}

/* Runs of 16 take fewer instructions, but with them the loops no longer fit the instruction cache. */
enum BoxKind { RUNS_OF_8, SHORT_BOXES, RUNS_OF_4, TALL_BOXES, UNSTAGED };

/* The loop that suits all of `lanes`, whose steps are within `doubt` of `step`. The margins keep rounding
 * from carrying an edge over one row too many or few. */
__device__ inline BoxKind box_kind(unsigned lanes, bool staged, float step, float doubt)
{
    if (!staged) doubt = INFINITY;
    float drift = fabsf(step - 1) + doubt;
    if (__all_sync(lanes, drift < 1.F / 8)) return RUNS_OF_8;
    if (__all_sync(lanes, step + doubt < 0.99F)) return SHORT_BOXES;
    if (__all_sync(lanes, drift < 1.F / 4)) return RUNS_OF_4;
    return __all_sync(lanes, fabsf(step - 1.5F) + doubt < 0.49F) ? TALL_BOXES : UNSTAGED;
}

template <int MOST, class Source>
__device__ inline void add_boxes(float (&sum)[MOST], int depth, Source source, Boxes boxes, BoxKind kind)
{
    if (kind == RUNS_OF_8)
        add_box_runs<8>(sum, depth, source, boxes);
    else if (kind == SHORT_BOXES)
        add_each_box<false>(sum, depth, source, boxes);
    else if (kind == RUNS_OF_4)
        add_box_runs<4>(sum, depth, source, boxes);
    else
        add_each_box<true>(sum, depth, source, boxes);
}

/* Whether the loops stay within a tile's `rows`, for boxes or samples from `low` to `high`. */
__device__ inline bool within_rows(float low, float high, int rows)
{
    return low >= 1.001F && high < rows - 2.001F;
}

/* Where a tile does not serve, this integrates the image where it lies. The box counts from `origin`. */
__device__ __attribute__((noinline)) static float integrate_box(const float *image, int64_t pitch, int2 size,
                                                                int2 origin, float2 low, float2 high)
{
    float total = 0;
    int left = max((int)floorf(low.x), -origin.x), right = min((int)ceilf(high.x), size.x - origin.x);
#pragma unroll 1
    for (int row = max((int)floorf(low.y), -origin.y); row < min((int)ceilf(high.y), size.y - origin.y);
         row++) {
        float height = fminf(row + 1, high.y) - fmaxf(row, low.y);
#pragma unroll 1
        for (int column = left; column < right; column++)
            total = fmaf(height * (fminf(column + 1, high.x) - fmaxf(column, low.x)),
                         __ldg(image + (origin.y + row) * pitch + origin.x + column), total);
    }
    return total;
}

/* Box k is `height` high from edge + k * step, and spans `across`. */
template <int MOST>
__device__ inline void add_unstaged(float (&sum)[MOST], int depth, const Images &images, int image,
                                    int2 origin, float2 across, Boxes boxes, float height, float weight)
{
    along_column<1, MOST>(depth, [&](int k) {
        float low = fmaf(k, boxes.step, boxes.edge);
        sum[k] += weight * integrate_box(images.data + image * images.stride, images.pitch,
                                         make_int2(images.columns, images.rows), origin,
                                         make_float2(across.x, low), make_float2(across.y, low + height));
    });
}
