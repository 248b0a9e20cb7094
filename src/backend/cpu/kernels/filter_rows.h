/* Filters LANES rows at once. They may come from several frames, so frames of one row fill the lanes too. */
#pragma once

#include "backend/cpu/kernels/convolve.h"
#include "backend/cpu/kernels/prepare_row.h"

/* The circle holds the left taper, the row, the right taper and then zeros. */
static void fill_circle(const tl_filter_plan *plan, const float *rows, floats *circle)
{
    int64_t columns = plan->problem.columns, taper = plan->problem.taper;
    floats *first = circle + taper, *last = first + columns - 1;
    for (int64_t column = 0; column < columns; column += LANES) {
        floats block[LANES];
        for (int i = 0; i < LANES; i++) block[i] = load(rows + i * plan->row_pitch + column);
        transpose(block);
        for (int i = 0; i < LANES; i++) first[column + i] = block[i];
    }
    for (int64_t distance = 1; distance <= taper; distance++) {
        first[-distance] = *first * plan->taper_gains[distance];
        last[distance] = *last * plan->taper_gains[distance];
    }
    int64_t used = columns + 2 * taper;
    memset(circle + used, 0, (size_t)(plan->problem.length - used) * sizeof *circle);
}

static void empty_circle(const tl_filtering *problem, const floats *circle, int64_t count, float *filtered,
                         int64_t pitch)
{
    int64_t start = problem->taper - problem->lead, wrap = problem->length - 1, width = problem->width;
    for (int64_t column = 0; column < width; column += LANES) {
        floats block[LANES];
        for (int i = 0; i < LANES; i++) block[i] = circle[(start + column + i) & wrap];
        transpose(block);
        for (int i = 0; i < LANES; i++)
            if (i < count) store_up_to(filtered + i * pitch + column, block[i], width - column);
    }
}

static int64_t filter_rows(const tl_filter_plan *plan, const tl_filter_batch *batch, int64_t first,
                           int64_t count, float *scratch)
{
    const tl_filtering *problem = &plan->problem;
    float *rows = scratch;
    floats *circle = (floats *)(scratch + LANES * plan->row_pitch);
    int64_t repaired = 0;
    for (int64_t i = 0; i < count; i++)
        repaired += prepare_row(problem, batch, (first + i) / problem->rows, (first + i) % problem->rows,
                                rows + i * plan->row_pitch);
    memset(rows + count * plan->row_pitch, 0, (size_t)((LANES - count) * plan->row_pitch) * sizeof *rows);
    fill_circle(plan, rows, circle);
    convolve(&plan->spectrum, circle);
    empty_circle(problem, circle, count, batch->filtered + first * batch->pitch, batch->pitch);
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
