/* Resamples a line by its footprints. The inputs of a vector of outputs lie close together, so each tap is a
 * load and a permute. */
#pragma once

#include "backend/cpu/project/footprints.h"

enum {
    RESAMPLE_WIDEST = 6, /* spacing and reach that are vectorised */
    /* Zeros before and after a line of inputs. */
    RESAMPLE_MARGIN = RESAMPLE_WIDEST * LANES + LINE_FLOATS,
    RESAMPLE_BITS = 24 /* in the fraction of a position within a vector */
};

typedef enum window_kind { ONE_VECTOR, TWO_VECTORS, SCATTERED } window_kind;

KERNEL_INLINE floats read_window(const float *window_start, ints index, window_kind kind)
{
#ifdef HAS_PERMUTE
    if (kind == ONE_VECTOR) return permute(load(window_start), index);
    if (kind == TWO_VECTORS) return permute_two(load(window_start), load(window_start + LANES), index);
#endif
    (void)kind;
    floats values = {0};
    for (int lane = 0; lane < LANES; lane++) values[lane] = window_start[index[lane]];
    return values;
}

/* Under a box, the first tap is on the rising side, and the others are past it. Only the last can be beyond.
 */
KERNEL_INLINE floats box_weight(floats rise, floats fall, floats top, int64_t tap, int64_t taps)
{
    return tap == 0 ? smaller(rise, top) : tap < taps - 1 ? smaller(fall, top) : larger(fall, splat(0));
}

/* Weights are in units of a position's last bit until they are summed. */
KERNEL_INLINE void resample_vectors(const float *inputs, const footprints *by, tl_span outputs, int64_t taps,
                                    window_kind kind, bool box, bool add, float *to)
{
    const float unit = 1 << RESAMPLE_BITS;
    const double fixed_one = 0x1p32;
    int64_t position = (int64_t)((by->first + (double)outputs.first * by->spacing - by->reach) * fixed_one);
    const int64_t step = (int64_t)(by->spacing * (LANES * fixed_one));
    const words lanes = (words)truncated(lane_numbers() * (float)(by->spacing * unit));
    words fraction = (words){0} + (uint32_t)position;
    const floats base = splat((float)(2 * by->reach * unit)), top = splat((float)(by->top * unit)),
                 scale = splat((float)(by->scale / unit));
    for (int64_t i = outputs.first; i < outputs.end;
         i += LANES, position += step, fraction += (uint32_t)step) {
        const float *window_start = inputs + (position >> 32) + 1;
        ints place = (ints)(lanes + (fraction >> (32 - RESAMPLE_BITS))), index = place >> RESAMPLE_BITS;
        floats rise = to_floats(~place & ((1 << RESAMPLE_BITS) - 1));
        floats sum = {0};
        for (int64_t tap = 0; tap < taps; tap++) {
            float passed = (float)tap * unit;
            floats weight = box ? box_weight(rise, (base - passed) - rise, top, tap, taps)
                                : trapezoid(rise + passed, base, top);
            floats term = read_window(window_start + tap, index, kind) * weight;
            sum = tap ? sum + term : term;
        }
        store(to + i, add ? load(to + i) + sum * scale : sum * scale);
    }
}

KERNEL_INLINE void resample_singly(const float *inputs, int64_t count, const footprints *by, tl_span outputs,
                                   bool add, float *to)
{
    if (!add)
        memset(to + outputs.first, 0, (size_t)tl_round_up(outputs.end - outputs.first, LANES) * sizeof *to);
    for (int64_t i = outputs.first; i < outputs.end; i++) {
        tl_span read = inputs_read(by, (tl_span){i, i + 1}, (tl_span){0, count});
        float sum = 0;
        for (int64_t j = read.first; j < read.end; j++) sum += inputs[j] * footprint_weight(by, i, j);
        to[i] += sum;
    }
}

/* The spacing is positive. `outputs` begins on the first vector that reads any of the `count` inputs, and
 * ends with the last output that does. Whole vectors are written. With `box`, each footprint is a box's
 * overlap with the inputs, which takes fewer instructions. */
KERNEL_INLINE void resample(const float *inputs, int64_t count, const footprints *by, bool box,
                            tl_span outputs, bool add, float *to)
{
    const double narrowest = 1.0 / 64; /* the rounding of positions would show beside a lower top */
    int64_t taps = tap_count(by->reach);
    if (by->spacing > RESAMPLE_WIDEST || by->reach > RESAMPLE_WIDEST || by->top < narrowest)
        resample_singly(inputs, count, by, outputs, add, to);
    else if (by->spacing > 2)
        resample_vectors(inputs, by, outputs, taps, SCATTERED, false, add, to);
    else if (box && taps == 2 && by->spacing <= 1)
        resample_vectors(inputs, by, outputs, 2, ONE_VECTOR, true, add, to);
    else if (box && taps == 2)
        resample_vectors(inputs, by, outputs, 2, TWO_VECTORS, true, add, to);
    else if (box && taps == 3)
        resample_vectors(inputs, by, outputs, 3, TWO_VECTORS, true, add, to);
    else if (taps <= 2 && by->spacing <= 1)
        resample_vectors(inputs, by, outputs, 2, ONE_VECTOR, false, add, to);
    else if (taps == 3)
        resample_vectors(inputs, by, outputs, 3, TWO_VECTORS, false, add, to);
    else
        resample_vectors(inputs, by, outputs, taps, TWO_VECTORS, false, add, to);
}
