/* Resamples one column of a tile along z: the means over a stack of boxes. Row j covers j to j + 1. */
#pragma once

#include "backend/cuda/project/box_sums.cuh"

/* Takes rows and columns with that bias, counted from the pixel at `address`. */
template <int PITCH> __device__ inline Tile<PITCH> tile_around(unsigned address)
{
    return Tile<PITCH>(address - (unsigned)(SIGNED_BIAS - FLOOR_BIAS) * 4 * (PITCH + 1));
}

/* Whether each box of a run lies within three rows, the first of which advances by one from box to box. */
__device__ inline bool runs_fit(int run, float least_step, float most_step)
{
    return (run - 2) * (1 - least_step) <= 1 && run * (most_step - 1) <= 1 && least_step > 0;
}

/* A run reads the RUN + 2 rows around its middle. A box's mean is its own row, moved towards each neighbour
 * by the share of the box that lies there. */
template <int PITCH, int RUN, int DEPTH>
__device__ inline void average_runs(float (&means)[DEPTH], unsigned column, Boxes boxes)
{
    const float per_step = reciprocal(boxes.step), drift = per_step - 1,
                start = RUN % 2 ? boxes.edge - 0.5F : boxes.edge;
#pragma unroll
    for (int first = 0; first < DEPTH; first += RUN) {
        float middle = fmaf(first + RUN / 2.F, boxes.step, start), biased = middle + SIGNED_BIAS;
        float off_centre = biased - SIGNED_BIAS - middle, rows[RUN + 2];
        const float *pixel = Tile<PITCH>::pixel(column, biased) - (ptrdiff_t)(RUN / 2 + 1) * PITCH;
#pragma unroll
        for (int k = 0; k < RUN + 2; k++) rows[k] = pixel[(ptrdiff_t)k * PITCH];
        /* How many boxes edge k lies below row k + 1, times `sign`. Few multiples of the drift are shared. */
        auto share = [&](int k, float sign) {
            float from_middle = sign * (k - RUN / 2.F), at_middle = sign * off_centre;
            if (from_middle == 0) return __saturatef(at_middle * per_step);
            return __saturatef(RUN > 4 ? fmaf(from_middle, drift, sign * (off_centre * per_step))
                                       : fmaf(at_middle, per_step, sign * ((k - RUN / 2.F) * drift)));
        };
#pragma unroll
        for (int k = 0; k < RUN; k++)
            means[first + k] = fmaf(share(k + 1, -1), rows[k + 2] - rows[k + 1],
                                    fmaf(-share(k, 1), rows[k + 1] - rows[k], rows[k + 1]));
    }
}

/* For boxes of any height. */
template <int PITCH, int DEPTH>
__device__ inline void average_tall_boxes(float (&means)[DEPTH], unsigned column, Boxes boxes)
{
    const float per_step = reciprocal(boxes.step), biased = __fadd_rd(boxes.edge, SIGNED_BIAS);
    const float *pixel = Tile<PITCH>::pixel(column, biased);
    float reached = biased - (SIGNED_BIAS - 1), value = *pixel, excess = (reached - boxes.edge) * value;
#pragma unroll
    for (int k = 0; k < DEPTH; k++) {
        float top = fmaf(k + 1, boxes.step, boxes.edge), total = excess;
#pragma unroll 1
        while (reached < top) {
            pixel += PITCH, reached++;
            value = *pixel, total += value;
        }
        excess = __fmul_rn(reached - top, value);
        means[k] = (total - excess) * per_step;
    }
}
