/* Phase retrieval. Two views are the real and the imaginary part of one, and a row's work memory is its
 * spectrum and a circle, each as a plane of real parts and then one of imaginary parts. */
#pragma once

#include "backend/correcting.h"
#include "backend/cpu/filter/line_integrals.h"

static float *phase_memory(const tl_phase *phase, const tl_array *lines, int64_t pair, int64_t row)
{
    return phase->work + (pair * lines->shape[1] + row) * 4 * phase->length;
}

KERNEL_INLINE void split_span(const float *restrict turns, int64_t half, float *restrict low_real,
                              float *restrict low_imaginary, float *restrict high_real,
                              float *restrict high_imaginary)
{
    for (int64_t k = 0; k < half; k++) {
        float along = low_real[k] - high_real[k], across = low_imaginary[k] - high_imaginary[k];
        low_real[k] += high_real[k];
        low_imaginary[k] += high_imaginary[k];
        high_real[k] = along * turns[2 * k] - across * turns[2 * k + 1];
        high_imaginary[k] = along * turns[2 * k + 1] + across * turns[2 * k];
    }
}

/* The transform of the points, which it spoils. With the parts swapped on both sides, it is the inverse. */
static void transform_row(const tl_phase *phase, float *reals, float *imaginaries, float *to_reals,
                          float *to_imaginaries, int64_t count)
{
    int64_t length = phase->length;
    for (int64_t half = length / 2; half >= 1; half /= 2)
        for (int64_t at = 0; at < length; at += 2 * half)
            split_span(phase->turns + 2 * half, half, reals + at, imaginaries + at, reals + at + half,
                       imaginaries + at + half);
    for (int64_t k = 0, reversed = 0; k < count; k++) {
        to_reals[k] = reals[reversed];
        to_imaginaries[k] = imaginaries[reversed];
        reversed ^= length - (length / 2 >> __builtin_ctzll((uint64_t)k + 1));
    }
}

static void to_spectrum(const tl_phase *phase, const tl_array *lines, int64_t pair, int64_t row)
{
    int64_t length = phase->length, columns = lines->shape[2];
    float *spectrum = phase_memory(phase, lines, pair, row), *circle = spectrum + 2 * length;
    for (int64_t part = 0; part < 2; part++) {
        const float *line = tl_row_at(lines, tl_min(2 * pair + part, lines->shape[0] - 1), row);
        float *values = circle + part * length;
        for (int64_t c = 0; c < columns; c++)
            values[c] = expf(-(float)clamp_double(line[c], -TL_PHASE_RANGE, TL_PHASE_RANGE));
        for (int64_t c = columns; c < length; c++) values[c] = values[tl_circle_column(c, columns, length)];
    }
    transform_row(phase, circle, circle + length, spectrum, spectrum + length, length);
}

/* Horner's rule from the farthest row inwards, for one vector of frequencies. */
static void sum_nearby_rows(const tl_phase *phase, const tl_array *lines, int64_t pair, int64_t row,
                            int64_t first, float *circle)
{
    int64_t length = phase->length, last = lines->shape[1] - 1;
    floats decay = {0}, gain = {0}, reach = {0}, sums[2] = {{0}, {0}};
    int64_t farthest = 0;
    for (int lane = 0; lane < LANES; lane++) {
        tl_phase_tap tap = phase->taps[tl_min(first + lane, length - first - lane)];
        decay[lane] = tap.decay;
        gain[lane] = tap.gain;
        reach[lane] = (float)tap.reach;
        farthest = tl_max(farthest, tap.reach);
    }
    for (int64_t step = farthest; step > 0; step--) {
        const float *below = phase_memory(phase, lines, pair, tl_max(row - step, 0)) + first,
                    *above = phase_memory(phase, lines, pair, tl_min(row + step, last)) + first;
        floats factor = choose(reach >= (float)step, decay, splat(0));
        for (int64_t part = 0; part < 2; part++)
            sums[part] = factor * (sums[part] + load(below + part * length) + load(above + part * length));
    }
    const float *own = phase_memory(phase, lines, pair, row) + first;
    for (int64_t part = 0; part < 2; part++)
        store(circle + part * length + first, gain * (sums[part] + load(own + part * length)));
}

static void from_spectra(const tl_phase *phase, const tl_array *lines, int64_t pair, int64_t row)
{
    int64_t length = phase->length, columns = lines->shape[2];
    float *circle = phase_memory(phase, lines, pair, row) + 2 * length;
    for (int64_t first = 0; first < length; first += LANES)
        sum_nearby_rows(phase, lines, pair, row, first, circle);
    float *views[] = {tl_row_at(lines, 2 * pair, row),
                      tl_row_at(lines, tl_min(2 * pair + 1, lines->shape[0] - 1), row)};
    transform_row(phase, circle + length, circle, views[1], views[0], columns);
    floats darkest = splat(expf(-TL_PHASE_RANGE));
    for (int part = 0; part < (views[0] == views[1] ? 1 : 2); part++)
        for (int64_t c = 0; c < columns; c += LANES)
            store_up_to(views[part] + c,
                        -logarithm(larger(load_up_to(views[part] + c, columns - c), darkest)), columns - c);
}
