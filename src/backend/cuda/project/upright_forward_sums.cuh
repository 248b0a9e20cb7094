/* The inner loops of the distance-driven projection. A thread has a stack of footprints in one plane, and
 * adds to each sum the integral of the plane over its footprint. Voxel i covers i to i + 1. */
#pragma once

#include "backend/cuda/project/box_sums.cuh"

constexpr int MOST_ROWS = 32;

/* Reads a tile, counting from one voxel. */
template <int PITCH> struct TileReader {
    unsigned address;

    __device__ explicit TileReader(unsigned voxel) : address(voxel - SIGNED_BIAS_BITS * (4 * PITCH)) {}

    __device__ float at(float biased_row, int further, int column) const
    {
        unsigned start = __float_as_uint(biased_row) * (4 * PITCH) + address;
        return ((const float *)__cvta_shared_to_generic(start))[further * PITCH + column];
    }

    __device__ void pass(int columns) { address += 4 * columns; }
};

/* Neighbouring columns of a plane. Their blend is weight * (first + ratio * second + ...), and the loops
 * apply the weight in operations that they need anyway. */
template <class Reader, int TAPS> struct Columns {
    Reader reader;
    float weight, ratios[2];

    __device__ float row(float biased_row, int further) const
    {
        float value = reader.at(biased_row, further, 0);
#pragma unroll
        for (int tap = 1; tap < TAPS; tap++)
            value = fmaf(ratios[tap - 1], reader.at(biased_row, further, tap), value);
        return value;
    }
};

/* While RUN * |step - 1| < 1, a run's edges are each within a row of consecutive boundaries. A box then takes
 * the row between its two boundaries, and corrects that by how far each edge is past its own. From one run to
 * the next, the boundaries may skip a row or repeat one. */
template <int RUN, class Source>
__device__ inline void add_footprint_runs(float (&sum)[MOST_ROWS], int rows, Source source, Boxes boxes)
{
    const float drift = boxes.step - 1, low = boxes.edge + fminf(0, RUN * drift), weight = source.weight;
    const float weighted_drift = weight * drift, weighted_edge = fmaf(weight, boxes.edge, -weight);
    along_column<DEPTH_STEP, MOST_ROWS>(rows, [&](int group) {
        const int end = group + DEPTH_STEP;
        float before = 0, lower = 0;
#pragma unroll
        for (int first = group; first < end; first += RUN) {
            const float biased = __fadd_rd(first ? fmaf(first, drift, low) : low, SIGNED_BIAS),
                        start = fmaf(SIGNED_BIAS - biased, weight, weighted_edge), repeated = lower;
            lower = source.row(biased, first);
            if (first > group && biased != before)
                sum[first - 1] = fmaf(copysignf(weight, drift), drift > 0 ? lower : repeated, sum[first - 1]);
            before = biased;
#pragma unroll
            for (int k = first; k < first + RUN + (first + RUN == end); k++) {
                float upper = source.row(biased, k + 1), past = k ? fmaf(k, weighted_drift, start) : start;
                float crossed = past > 0 ? upper : lower;
                if (k > group) sum[k - 1] = fmaf(past, crossed, sum[k - 1]);
                if (k < end) sum[k] = fmaf(weight, upper, fmaf(-past, crossed, sum[k]));
                lower = upper;
            }
        }
    });
}

/* A box under one row high meets only the rows under its edges. */
template <class Source>
__device__ inline void add_short_footprints(float (&sum)[MOST_ROWS], int rows, Source source, Boxes boxes)
{
    const float per_row = reciprocal(boxes.step), start = boxes.edge * per_row,
                weight = source.weight * boxes.step;
    float lower = source.row(SIGNED_BIAS, 0);
    along_column<1, MOST_ROWS>(rows, [&](int k) {
        float top = start + (float)(k + 1), biased = __fmaf_rd(top, boxes.step, SIGNED_BIAS);
        float upper = source.row(biased, 0);
        sum[k] = fmaf(weight, blend(lower, upper, fmaf(SIGNED_BIAS - biased, per_row, top)), sum[k]);
        lower = upper;
    });
}

/* A box of 1 to 2 rows may hold a whole row between those. */
template <class Source>
__device__ inline void add_tall_footprints(float (&sum)[MOST_ROWS], int rows, Source source, Boxes boxes)
{
    float biased = SIGNED_BIAS, lower = source.row(biased, 0), into = boxes.edge;
    along_column<1, MOST_ROWS>(rows, [&](int k) {
        float middle = source.row(biased, 1), top = fmaf(k + 1, boxes.step, boxes.edge);
        float total = fmaf(boxes.step, middle, fmaf(-into, lower - middle, lower - middle));
        biased = __fadd_rd(top, SIGNED_BIAS);
        into = top - (biased - SIGNED_BIAS);
        lower = source.row(biased, 0);
        sum[k] = fmaf(source.weight, fmaf(into, lower - middle, total), sum[k]);
    });
}

/* A thread's footprints in one plane. They start `left` and `boxes.edge` into a voxel. */
struct Footprints {
    float left, width;
    Boxes boxes;
};

/* Votes of a whole warp are several times cheaper than those of a part, so idle lanes vote too. */
__device__ inline bool all_but_idle(bool idle, bool holds) { return __all_sync(~0U, holds || idle); }

/* The loops that suit a whole warp. The margins keep rounding from carrying an edge over one row too many or
 * few. */
struct Loops {
    bool two_columns, runs_of_8, short_boxes, runs_of_4, any;

    __device__ Loops(Footprints at, bool idle)
        : two_columns(all_but_idle(idle, at.left + at.width <= 2)),
          runs_of_8(all_but_idle(idle, fabsf(at.boxes.step - 1) < 0.124F)),
          short_boxes(all_but_idle(idle, at.boxes.step < 0.99F)),
          runs_of_4(all_but_idle(idle, fabsf(at.boxes.step - 1) < 0.249F)),
          any(short_boxes || runs_of_4 || all_but_idle(idle, fabsf(at.boxes.step - 1.5F) < 0.49F))
    {
    }
};

constexpr float NO_WIDTH = 1e-20F;

/* Takes TAPS columns at a time. It reads up to two columns too many. */
template <int TAPS, class Reader>
__device__ inline void add_footprints(float (&sum)[MOST_ROWS], int rows, Reader reader, Footprints at,
                                      float scale, Loops loops)
{
    float room = 1 - at.left;
#pragma unroll 1
    do {
        const float first = fminf(at.width, room), inverse = reciprocal(first), rest = at.width - room;
        const Columns<Reader, TAPS> columns = {
            reader, first * scale, {__saturatef(rest) * inverse, __saturatef(rest - 1) * inverse}};
        if (loops.runs_of_8)
            add_footprint_runs<8>(sum, rows, columns, at.boxes);
        else if (loops.short_boxes)
            add_short_footprints(sum, rows, columns, at.boxes);
        else if (loops.runs_of_4)
            add_footprint_runs<4>(sum, rows, columns, at.boxes);
        else
            add_tall_footprints(sum, rows, columns, at.boxes);
        at.width = rest - (TAPS - 1);
        room = 1;
        reader.pass(TAPS);
        /* One pass is usual, so nothing should be worked out ahead of this loop. */
        asm volatile("" : "+f"(at.boxes.edge), "+f"(at.boxes.step));
    } while (at.width > NO_WIDTH);
}
