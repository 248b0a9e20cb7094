/* Filters LANES rows at once. They may come from several frames, so frames of one row fill the lanes too. */
#pragma once

#include "backend/cpu/filter/convolve.h"
#include "backend/cpu/filter/line_integrals.h"

/* `outward` is -1 from the rows' first values, and 1 from their last. */
static void continue_rows(const tl_filter_plan *plan, tl_ending (*endings)[2], floats *end, int64_t outward)
{
    floats slope, curvature;
    for (int i = 0; i < LANES; i++) {
        slope[i] = endings[i][outward > 0].slope;
        curvature[i] = endings[i][outward > 0].curvature;
    }
    for (int64_t distance = 1; distance <= plan->problem.taper; distance++) {
        const floats square = 1 - (float)distance * (slope + (float)distance * curvature);
        end[outward * distance] =
            *end * smaller(square_root(larger(square, splat(0))), splat(plan->taper_gains[distance]));
    }
}

/* The circle holds the left taper, the row, the right taper and then zeros. */
static void fill_circle(const tl_filter_plan *plan, const float *rows, tl_ending (*endings)[2],
                        floats *circle)
{
    int64_t columns = plan->problem.columns, taper = plan->problem.taper;
    floats *first = circle + taper, *last = first + columns - 1;
    for (int64_t column = 0; column < columns; column += LANES) {
        floats block[LANES];
        for (int i = 0; i < LANES; i++) block[i] = load(rows + i * plan->row_pitch + column);
        transpose(block);
        for (int i = 0; i < LANES; i++) first[column + i] = block[i];
    }
    continue_rows(plan, endings, first, -1);
    continue_rows(plan, endings, last, 1);
    int64_t used = columns + 2 * taper;
    memset(circle + used, 0, (size_t)(plan->problem.length - used) * sizeof *circle);
}

static void empty_circle(const tl_filtering *problem, const floats *circle, int64_t count,
                         float *const *filtered)
{
    int64_t start = problem->taper - problem->lead, wrap = problem->length - 1, width = problem->width;
    for (int64_t column = 0; column < width; column += LANES) {
        floats block[LANES];
        for (int i = 0; i < LANES; i++) block[i] = circle[(start + column + i) & wrap];
        transpose(block);
        for (int i = 0; i < LANES; i++)
            if (i < count) store_up_to(filtered[i] + column, block[i], width - column);
    }
}

static void repeat_row(const tl_filtering *problem, int64_t row, float *filtered, int64_t pitch)
{
    const int64_t first = row == 0 ? -problem->repeats[0] : 0,
                  last = row == problem->rows - 1 ? problem->repeats[1] : 0;
    for (int64_t copy = first; copy <= last; copy++)
        if (copy != 0) memcpy(filtered + copy * pitch, filtered, (size_t)problem->width * sizeof *filtered);
}

static int64_t filter_rows(const tl_filter_plan *plan, const tl_filter_batch *batch, int64_t first,
                           int64_t count, float *scratch)
{
    const tl_filtering *problem = &plan->problem;
    float *rows = scratch, *filtered[LANES] = {0};
    floats *circle = (floats *)(scratch + LANES * plan->row_pitch);
    tl_ending endings[LANES][2] = {0};
    int64_t repaired = 0;
    for (int64_t i = 0; i < count; i++) {
        const int64_t view = (first + i) / problem->rows, row = (first + i) % problem->rows;
        repaired += prepare_row(problem, batch, view, row, rows + i * plan->row_pitch, endings[i]);
        filtered[i] =
            batch->filtered + (view * tl_filtered_rows(problem) + problem->repeats[0] + row) * batch->pitch;
    }
    memset(rows + count * plan->row_pitch, 0, (size_t)((LANES - count) * plan->row_pitch) * sizeof *rows);
    fill_circle(plan, rows, endings, circle);
    convolve(&plan->spectrum, circle);
    empty_circle(problem, circle, count, filtered);
    for (int64_t i = 0; i < count; i++)
        repeat_row(problem, (first + i) % problem->rows, filtered[i], batch->pitch);
    return repaired;
}

static void convolve_circles(const tl_spectrum *spectrum, float *circles, int64_t pitch, float *scratch)
{
    floats *across = (floats *)scratch;
    for (int64_t at = 0; at < 2 * spectrum->points; at += LANES) {
        for (int i = 0; i < LANES; i++) across[at + i] = load(circles + i * pitch + at);
        transpose(across + at);
    }
    convolve(spectrum, across);
    for (int64_t at = 0; at < 2 * spectrum->points; at += LANES) {
        transpose(across + at);
        for (int i = 0; i < LANES; i++) store(circles + i * pitch + at, across[at + i]);
    }
}
