/* The kernels of fourier/gridding.h. */
#pragma once

#include "backend/cpu/filter/convolve.h"
#include "backend/cpu/fourier/gridding.h"

#include <stdlib.h>

KERNEL_INLINE void odd_stage(const tl_transform *plan, points *data, int odd)
{
    const int64_t even = plan->length / odd;
    for (int64_t i = 0; i < even; i++) {
        points inputs[7];
        for (int in = 0; in < odd; in++) inputs[in] = data[i + in * even];
#pragma GCC unroll 7
        for (int out = 0; out < odd; out++) {
            points sum = inputs[0];
#pragma GCC unroll 7
            for (int in = 1; in < odd; in++) {
                const float *root = plan->roots[in * out % odd * even];
                sum = plus(sum, out ? turned(inputs[in], root[0], root[1]) : inputs[in]);
            }
            data[i + out * even] = turned(sum, plan->roots[i * out][0], plan->roots[i * out][1]);
        }
    }
}

KERNEL_APART void transform_points(const tl_transform *plan, points *data)
{
    if (plan->odd == 3) odd_stage(plan, data, 3);
    if (plan->odd == 5) odd_stage(plan, data, 5);
    if (plan->odd == 7) odd_stage(plan, data, 7);
    for (int64_t part = 0; part < plan->odd; part++)
        forward_stages(&plan->even, data + part * plan->even.points);
}

/* From -length on. */
KERNEL_INLINE points frequency_of(const tl_transform *plan, const points *data, int64_t frequency)
{
    return data[plan->places[frequency < 0 ? frequency + plan->length : frequency]];
}

KERNEL_INLINE points load_point(const float *all, int64_t index, int64_t slices)
{
    const float *at = all + 2 * index * slices;
    return (points){load_up_to(at, slices), load_up_to(at + slices, slices)};
}

KERNEL_INLINE void store_point(float *all, int64_t index, int64_t slices, points point)
{
    store_up_to(all + 2 * index * slices, point.real, slices);
    store_up_to(all + (2 * index + 1) * slices, point.imaginary, slices);
}

KERNEL_INLINE points scaled(points a, float factor)
{
    return (points){a.real * factor, a.imaginary * factor};
}

static points *scratch_of(const tl_lane_gridding *self, int worker)
{
    return (points *)self->scratch + worker * tl_strip_points(&self->job.shape);
}

/* Fills every second vector. */
static void load_slice_rows(const tl_gridding *job, const tl_gridded_view *view, floats *to)
{
    tl_row_blend blends[LANES];
    for (int i = 0; i < job->count; i++) blends[i] = tl_blend_of_slice(job, view, job->first + i);
    for (int64_t column = 0; column < job->problem.columns; column += LANES) {
        const int64_t left = job->problem.columns - column;
        floats block[LANES] = {0};
        for (int i = 0; i < job->count; i++)
            block[i] = blends[i].weights[0] * load_up_to(blends[i].rows[0] + column, left) +
                       blends[i].weights[1] * load_up_to(blends[i].rows[1] + column, left);
        transpose(block);
        for (int i = 0; i < LANES; i++) to[2 * (column + i)] = block[i];
    }
}

static void transform_view_pair(void *argument, int64_t pair, int worker)
{
    const tl_lane_gridding *self = argument;
    const tl_gridding *job = &self->job;
    const int64_t count = tl_min(2, job->problem.views - 2 * pair), frequencies = job->shape.frequencies;
    points *row = scratch_of(self, worker);
    memset(row, 0, (size_t)job->shape.length * sizeof *row);
    for (int which = 0; which < count; which++)
        load_slice_rows(job, &job->views[2 * pair + which], (floats *)row + which);
    transform_points(&self->of_rows, row);
    for (int64_t view = 2 * pair; view < 2 * pair + count; view++) {
        const double angle = 2 * TL_PI * 0x1p-64 * (double)job->views[view].phase,
                     step[] = {cos(angle), sin(angle)};
        double cosine = 1, sine = 0;
        for (int64_t k = 0; k < frequencies; k++) {
            const points a = frequency_of(&self->of_rows, row, k), b = frequency_of(&self->of_rows, row, -k),
                         own = view % 2 ? (points){a.imaginary + b.imaginary, b.real - a.real}
                                        : (points){a.real + b.real, a.imaginary - b.imaginary};
            store_point(job->spectra, view * frequencies + k, job->count,
                        turned(own, (float)cosine * job->gains[k], (float)sine * job->gains[k]));
            const double next = cosine * step[0] - sine * step[1];
            sine = sine * step[0] + cosine * step[1];
            cosine = next;
        }
    }
}

/* The weights of `count` cells, for samples at these distances beyond the first. */
KERNEL_INLINE void weigh_cells(const tl_gridding *job, floats distance, floats *weights, int count)
{
    for (int cell = 0; cell < count; cell++) {
        const floats z = (distance - (float)cell) * (2.F / TL_WINDOW_CELLS), t = larger(1 - z * z, splat(0));
        floats sum = t * job->window[TL_WINDOW_TERMS - 1];
#pragma GCC unroll 16
        for (int term = TL_WINDOW_TERMS - 2; term >= 0; term--) sum = (sum + job->window[term]) * t;
        weights[cell] = sum;
    }
}

/* Spreads up to LANES samples of a view, from `first` on, onto the strip that recurs at line `start`. Here
 * the weights' lanes are samples. */
KERNEL_APART void spread_samples(const tl_gridding *job, int64_t view, int64_t first, int64_t count,
                                 int64_t start, points *strip)
{
    const double *step = job->views[view].step, v = (double)first * step[1] - TL_WINDOW_CELLS / 2.;
    const int64_t period = job->shape.cells[1], slices = job->count, origin = (int64_t)v - 1;
    const float *spectrum = job->spectra + 2 * view * job->shape.frequencies * slices;
    for (int64_t part = 0; part < 2 * count; part++)
        __builtin_prefetch(spectrum + (2 * llabs(first + part / 2) + part % 2) * slices);
    const floats u = (float)((double)first * step[0] - (double)start) + lane_numbers() * (float)step[0],
                 edge = (float)(v - (double)origin) + lane_numbers() * (float)step[1];
    const ints whole = truncated(edge), cell = whole - (to_floats(whole) < edge); /* rounded up */
    floats across[TL_STRIP_LINES], along[TL_WINDOW_CELLS];
    weigh_cells(job, u, across, TL_STRIP_LINES);
    weigh_cells(job, edge - to_floats(cell) + TL_WINDOW_CELLS / 2.F, along, TL_WINDOW_CELLS);
    const int64_t base = origin % period;
    for (int i = 0; i < count; i++) {
        points sample = load_point(spectrum, llabs(first + i), slices);
        if (first + i < 0) sample.imaginary = -sample.imaginary;
        int64_t at = base + cell[i];
        while (at < 0) at += period;
        while (at >= period) at -= period;
        points taps[TL_WINDOW_CELLS];
#pragma GCC unroll 7
        for (int tap = 0; tap < TL_WINDOW_CELLS; tap++) taps[tap] = scaled(sample, along[tap][i]);
        for (int line = 0; line < TL_STRIP_LINES; line++) {
            const float weight = across[line][i];
            if (weight == 0) continue;
            points *cells = strip + line * (period + TL_WINDOW_CELLS) + at;
#pragma GCC unroll 7
            for (int tap = 0; tap < TL_WINDOW_CELLS; tap++)
                cells[tap] = plus(cells[tap], scaled(taps[tap], weight));
        }
    }
}

/* A strip has its own sums, and adds to them in the order of the views, whatever the threads. */
static void make_strip(void *argument, int64_t index, int worker)
{
    const tl_lane_gridding *self = argument;
    const tl_gridding *job = &self->job;
    const tl_gridding_shape *shape = &job->shape;
    const int64_t period = shape->cells[1], pitch = period + TL_WINDOW_CELLS, height = job->problem.size[1],
                  first_line = index * TL_STRIP_LINES;
    points *strip = scratch_of(self, worker);
    memset(strip, 0, (size_t)(TL_STRIP_LINES * pitch) * sizeof *strip);
    const tl_span starts = tl_recurrences(shape, 0, (int)first_line, TL_STRIP_LINES);
    for (int64_t start = starts.first; start < starts.end; start += shape->cells[0])
        for (int64_t view = 0; view < job->problem.views; view++) {
            float samples[] = {(float)(1 - shape->frequencies), (float)(shape->frequencies - 1)};
            tl_keep_reaching(job->views[view].per_cell[0], (int)start, TL_STRIP_LINES, samples);
            if (samples[0] > samples[1]) continue;
            for (int64_t first = (int64_t)samples[0], end = (int64_t)samples[1] + 1; first < end;
                 first += LANES)
                spread_samples(job, view, first, tl_min(LANES, end - first), start, strip);
        }
    for (int64_t line = first_line; line < tl_min(first_line + TL_STRIP_LINES, shape->lines); line++) {
        points *cells = strip + (line - first_line) * pitch;
        for (int tap = 0; tap < TL_WINDOW_CELLS; tap++) cells[tap] = plus(cells[tap], cells[period + tap]);
        transform_points(&self->along[1], cells);
        for (int64_t y = 0; y < height; y++)
            store_point(job->grid, (y / 2 * shape->lines + line) * 2 + y % 2, job->count,
                        scaled(frequency_of(&self->along[1], cells, y - height / 2), job->divisors[1][y]));
    }
}

static void make_row_pair(void *argument, int64_t pair, int worker)
{
    const tl_lane_gridding *self = argument;
    const tl_gridding *job = &self->job;
    const int64_t *size = job->problem.size, period = job->shape.cells[0], lines = job->shape.lines,
                  count = tl_min(2, size[1] - 2 * pair);
    points *row = scratch_of(self, worker);
    for (int64_t line = lines; line <= period - lines; line++) row[line] = (points){0};
    for (int64_t line = 0; line < lines; line++) {
        const int64_t at = (pair * lines + line) * 2;
        const points a = load_point(job->grid, at, job->count),
                     b = count > 1 ? load_point(job->grid, at + 1, job->count) : (points){0};
        row[line ? period - line : 0] = (points){a.real + b.imaginary, b.real - a.imaginary};
        row[line] = plus(a, times_i(b));
    }
    transform_points(&self->along[0], row);
    for (int which = 0; which < count; which++)
        for (int64_t x = 0; x < size[0]; x += LANES) {
            floats block[LANES];
            for (int i = 0; i < LANES; i++) {
                const points both = frequency_of(&self->along[0], row, x + i - size[0] / 2);
                block[i] = which ? both.imaginary : both.real;
            }
            transpose(block);
            const floats divisors = load_up_to(job->divisors[0] + x, size[0] - x);
            for (int i = 0; i < job->count; i++)
                store_up_to(job->volume + ((job->first + i) * size[1] + 2 * pair + which) * size[0] + x,
                            block[i] * divisors, size[0] - x);
        }
}

static const tl_task gridding_steps[TL_GRIDDING_STEPS] = {transform_view_pair, make_strip, make_row_pair};
