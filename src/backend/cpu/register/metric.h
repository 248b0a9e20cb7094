/* The sums of comparing.h, with a point in each lane. */
#pragma once

#include "backend/comparing.h"
#include "backend/cpu/simd/vector.h"

enum { COMPARED_RUN = 256 * LANES }; /* points whose sums stay in float */

/* In the lanes of points that are left out, `f`, `m` and `slope` are zero. */
typedef struct compared_lanes {
    floats at[3], f, m, slope[3];
    ints kept;
} compared_lanes;

KERNEL_INLINE compared_lanes read_compared(const tl_comparing *job, const float map[12], int64_t first,
                                           int64_t count)
{
    compared_lanes lanes;
    for (int i = 0; i < 3; i++) lanes.at[i] = load_up_to(job->points + i * job->count + first, count);
    lanes.kept = lane_numbers() < (float)tl_min(count, LANES);
    floats fraction[3];
    ints cell[3];
    for (int64_t i = 0; i < 3; i++) {
        const float *row = map + 4 * i, last = (float)(job->size[i] - 1);
        const floats at = row[0] * lanes.at[0] + row[1] * lanes.at[1] + row[2] * lanes.at[2] + row[3];
        lanes.kept &= (at >= 0) & (at <= last);
        cell[i] = truncated(smaller(larger(at, splat(0)), splat(last - 1)));
        fraction[i] = at - to_floats(cell[i]);
    }
    const int64_t width = job->size[0], slice = width * job->size[1];
    int64_t offsets[LANES];
    for (int lane = 0; lane < LANES; lane++)
        offsets[lane] = cell[2][lane] * slice + cell[1][lane] * width + cell[0][lane];

    floats value[2], along_x[2], along_y[2];
    for (int z = 0; z < 2; z++) {
        const float *plane = job->volume + z * slice;
        floats corners[4];
        for (int i = 0; i < 4; i++) corners[i] = load_squares(plane, plane + width, offsets + i);
        transpose_quads(corners);
        const floats near = corners[1] - corners[0], far = corners[3] - corners[2],
                     low = corners[0] + fraction[0] * near;
        along_x[z] = near + fraction[1] * (far - near);
        along_y[z] = corners[2] + fraction[0] * far - low;
        value[z] = (low - job->offset) + fraction[1] * along_y[z];
    }
    const floats slope[] = {along_x[0] + fraction[2] * (along_x[1] - along_x[0]),
                            along_y[0] + fraction[2] * (along_y[1] - along_y[0]), value[1] - value[0]},
                 m = (value[0] + fraction[2] * slope[2]) * job->scale;
    lanes.kept &= magnitude(m) <= FLT_MAX;
    lanes.m = choose(lanes.kept, m, splat(0));
    lanes.f = choose(lanes.kept, load_up_to(job->points + 3 * job->count + first, count), splat(0));
    for (int i = 0; i < 3; i++) lanes.slope[i] = choose(lanes.kept, slope[i] * job->scale, splat(0));
    return lanes;
}

KERNEL_INLINE void add_map_slopes(const compared_lanes *lanes, floats factor, floats sums[12])
{
    for (int i = 0; i < 3; i++) {
        const floats slope = factor * lanes->slope[i];
        for (int j = 0; j < 3; j++) sums[4 * i + j] += slope * lanes->at[j];
        sums[4 * i + 3] += slope;
    }
}

KERNEL_INLINE void add_moments(const compared_lanes *lanes, floats sums[TL_SUM_COUNT])
{
    const floats f = lanes->f, m = lanes->m,
                 moments[] = {choose(lanes->kept, splat(1), splat(0)), f, m, f * f, m * m, f * m};
    for (int i = 0; i < TL_SUM_J; i++) sums[i] += moments[i];
    add_map_slopes(lanes, splat(1), sums + TL_SUM_J);
    add_map_slopes(lanes, f, sums + TL_SUM_FJ);
    add_map_slopes(lanes, m, sums + TL_SUM_MJ);
}

/* Returns the middle one of each point's three cells. `off` is how far m lies from that cell's centre. */
KERNEL_INLINE ints histogram_cells(const tl_comparing *job, const compared_lanes *lanes, floats *off)
{
    const floats m = smaller(larger(lanes->m, splat(1)), splat((float)(job->bins - 2)));
    const ints bin = truncated(m + 0.5F);
    *off = m - to_floats(bin);
    return truncated(lanes->f) * job->bins + bin;
}

KERNEL_INLINE void add_to_histogram(const tl_comparing *job, const compared_lanes *lanes, int64_t *histogram)
{
    floats off;
    const ints cells = histogram_cells(job, lanes, &off);
    const float half = TL_HISTOGRAM_UNIT / 2.F;
    const ints below = truncated((0.5F - off) * (0.5F - off) * half + 0.5F) & lanes->kept,
               above = truncated((0.5F + off) * (0.5F + off) * half + 0.5F) & lanes->kept,
               middle = (TL_HISTOGRAM_UNIT & lanes->kept) - below - above;
    for (int lane = 0; lane < LANES; lane++) {
        int64_t *cell = histogram + cells[lane];
        cell[-1] += below[lane];
        cell[0] += middle[lane];
        cell[1] += above[lane];
    }
}

KERNEL_INLINE void add_score_slopes(const tl_comparing *job, const compared_lanes *lanes, floats sums[12])
{
    floats off, scores[4];
    const ints cells = histogram_cells(job, lanes, &off);
    int64_t offsets[LANES];
    for (int lane = 0; lane < LANES; lane++) offsets[lane] = cells[lane] - 1;
    for (int i = 0; i < 4; i++) scores[i] = load_squares(job->scores, job->scores + 1, offsets + i);
    transpose_quads(scores);
    const floats slope = (0.5F - off) * (scores[1] - scores[0]) + (0.5F + off) * (scores[3] - scores[2]);
    add_map_slopes(lanes, choose((lanes->m >= 1) & (lanes->m <= (float)(job->bins - 2)), slope, splat(0)),
                   sums);
}

/* `histogram` gains the part's, if the job asks for one. */
static void compare_points(const tl_comparing *job, int64_t part, int64_t *histogram)
{
    const tl_span span = tl_compared_part(job, part);
    float map[12];
    for (int i = 0; i < 12; i++) map[i] = (float)job->map.rows[i / 4][i % 4];
    double totals[TL_SUM_COUNT] = {0};
    for (int64_t run = span.first; run < span.end; run += COMPARED_RUN) {
        const int64_t end = tl_min(run + COMPARED_RUN, span.end);
        floats sums[TL_SUM_COUNT] = {0};
        for (int64_t first = run; first < end; first += LANES) {
            const compared_lanes lanes = read_compared(job, map, first, end - first);
            if (job->kind == TL_COMPARE_MOMENTS)
                add_moments(&lanes, sums);
            else if (job->kind == TL_COMPARE_SCORES)
                add_score_slopes(job, &lanes, sums + TL_SUM_J);
            else
                add_to_histogram(job, &lanes, histogram);
        }
        for (int lane = 0; lane < LANES; lane++)
            for (int i = 0; i < TL_SUM_COUNT; i++) totals[i] += sums[i][lane];
    }
    if (job->kind != TL_COMPARE_HISTOGRAM) memcpy(job->sums + part * TL_SUM_COUNT, totals, sizeof totals);
}
