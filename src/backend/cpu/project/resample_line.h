/* Resamples a line by evenly spaced footprints, a vector of outputs at a time. Their inputs lie close
 * together, so each tap is a permute. */
#pragma once

#include "backend/cpu/project/footprints.h"
#include "backend/walk.h"

enum {
    RESAMPLE_MARGIN = 2 * LANES,         /* zeros before and after a line of inputs */
    RESAMPLE_BITS = 23,                  /* in the fraction of a position within a vector, as in a float's */
    LAST_BIT = 1 << (32 - RESAMPLE_BITS) /* of those, in fixed point */
};

/* From the fastest to the most general. A box's weights are its overlaps with the inputs, and hats are the
 * adjoint of linear interpolation. */
typedef enum resampling { NARROW_BOXES, BOXES, WIDE_BOXES, HATS, ANY_VECTORS, SINGLY } resampling;

/* Up to which the taps of a vector of boxes lie within that many vectors. */
static const double TWO_VECTORS_SPACING = 1.85, FOUR_VECTORS_SPACING = 3.7;

/* The fastest way that suits a range of spacings. Footprints are as wide as that, or one input wide. */
KERNEL_INLINE resampling choose_resampling(tl_range spacing, bool hats)
{
    /* Beyond these, the rounding of positions would show in the weights, or the taps would outgrow a window.
     */
    if (!(spacing.low >= 1.0 / 64 && spacing.high <= (hats ? 8 : 16))) return SINGLY;
    if (hats) return spacing.high <= 1.5 ? HATS : ANY_VECTORS;
    if (spacing.high <= TWO_VECTORS_SPACING) return spacing.high <= 1 ? NARROW_BOXES : BOXES;
    return spacing.high <= FOUR_VECTORS_SPACING ? WIDE_BOXES : ANY_VECTORS;
}

/* Rounded from exact products. */
KERNEL_INLINE ints lane_multiples(double step)
{
    return __builtin_convertvector(__builtin_convertvector(lane_numbers(), doubles) * step + 0.5, ints);
}

KERNEL_INLINE floats one_plus_fraction(words place)
{
    return (floats)((place & ((1U << RESAMPLE_BITS) - 1)) | (words)splat(1));
}

typedef struct resampler {
    const float *inputs;
    int64_t count;
    footprints by; /* with the next output as 0 */
    int64_t position, step, taps;
    int64_t farthest; /* of a vector's first taps, from the first lane's */
    words lanes, fraction;
    floats width, base, top;
} resampler;

/* The spacing is positive. Each footprint is the convolution of two boxes, which are `width` and
 * `other_width` wide, and has no scale. For boxes, the other is 1. */
KERNEL_INLINE resampler make_resampler(int64_t count, double spacing, float width, float other_width,
                                       resampling kind)
{
    const double reach = ((double)width + other_width) / 2;
    resampler made = {.count = count,
                      .by = {0, spacing, reach, width < other_width ? width : other_width, 1}};
    if (kind == SINGLY) return made;
    made.step = (int64_t)(spacing * (LANES * TL_FIXED_ONE));
    made.taps = tap_count(reach);
    made.farthest = ((made.step - made.step / LANES + LAST_BIT) >> 32) + 1;
    made.lanes = (words)lane_multiples(spacing * (1 << RESAMPLE_BITS));
    made.width = splat(width);
    made.base = made.width + other_width;
    made.top = smaller(made.width, splat(other_width));
    return made;
}

/* The next output's footprint begins at `start`. */
KERNEL_INLINE void place_resampler(resampler *self, const float *inputs, double start, resampling kind)
{
    self->inputs = inputs;
    self->by.first = start + self->by.reach;
    if (kind == SINGLY) return;
    self->position = (int64_t)(start * TL_FIXED_ONE) + LAST_BIT / 2;
    self->fraction = (words){0} + (uint32_t)self->position;
}

/* How many vectors hold the inputs of a vector of outputs, or 0 if they are read lane by lane. */
KERNEL_INLINE int window_vectors(float spacing)
{
#ifdef HAS_PERMUTE
    for (int vectors = 1; vectors <= 4; vectors *= 2)
        if ((LANES - 1) * spacing < (float)(vectors * LANES - 1) - 0.05F) return vectors;
#endif
    (void)spacing;
    return 0;
}

/* Each lane's input, within 1, 2 or 4 vectors from `first`, or for 0, anywhere. */
KERNEL_INLINE floats read_inputs(const float *first, ints index, int vectors)
{
#ifdef HAS_PERMUTE
    if (vectors == 1) return permute(load(first), index);
    if (vectors == 2) return permute_two(load(first), load(first + LANES), index);
    if (vectors == 4) {
        floats window[4];
        for (int64_t i = 0; i < 4; i++) window[i] = load(first + i * LANES);
        return permute_four(window, index);
    }
#endif
    (void)vectors;
    floats values = {0};
    for (int lane = 0; lane < LANES; lane++) values[lane] = first[index[lane]];
    return values;
}

#ifdef HAS_PERMUTE
KERNEL_INLINE void load_four(const resampler *self, int64_t first, floats window[4])
{
    for (int64_t i = 0; i < 4; i++)
        window[i] = load(self->inputs + tl_clamp(first + i * LANES, -LANES, self->count));
}

/* Windows overlap, so that one of them holds all the taps of a lane. */
KERNEL_INLINE floats sum_taps(const resampler *self, int64_t first, ints index, floats first_rise)
{
    const int32_t advance = 4 * LANES + 1 - (int32_t)self->taps;
    floats sums = {0};
    for (int64_t passed = 0; passed <= self->farthest; passed += advance, index -= advance) {
        floats window[4], sum = {0}, rise = first_rise;
        load_four(self, first + passed, window);
        ints at = index;
        for (int64_t tap = 0; tap < self->taps; tap++, rise += 1, at += 1)
            sum += permute_four(window, at) * trapezoid(rise, self->base, self->top);
        sums = choose(index >= 0, sum, sums);
    }
    return sums;
}

KERNEL_INLINE floats sum_wide_boxes(const resampler *self, int64_t first, ints index, floats rise)
{
    enum { FEWEST_TAPS = 3, MOST_TAPS = 5 };
    floats window[4], weight = smaller(rise, self->width), rest = self->width - weight, sum = {0};
    load_four(self, first, window);
    for (int tap = 0; tap < MOST_TAPS; tap++) {
        if (tap >= FEWEST_TAPS && tap >= self->taps) break;
        sum += permute_four(window, index + tap) * weight;
        weight = smaller(rest, splat(1));
        rest -= weight;
    }
    return sum;
}
#else
KERNEL_INLINE floats sum_taps(const resampler *self, int64_t first, ints index, floats rise)
{
    floats sums = {0};
    index += (int32_t)first + 1;
    for (int64_t tap = 0; tap < self->taps; tap++, rise += 1, index += 1)
        sums += read_inputs(self->inputs - 1, clamp_ints(index, (int32_t)self->count + 1), 0) *
                trapezoid(rise, self->base, self->top);
    return sums;
}

KERNEL_INLINE floats sum_wide_boxes(const resampler *self, int64_t first, ints index, floats rise)
{
    return sum_taps(self, first, index, rise);
}
#endif

KERNEL_INLINE floats resample_singly(resampler *self)
{
    floats sums = {0};
    for (int lane = 0; lane < LANES; lane++) {
        const tl_span read = inputs_read(&self->by, (tl_span){lane, lane + 1}, (tl_span){0, self->count});
        float sum = 0;
        for (int64_t i = read.first; i < read.end; i++)
            sum += self->inputs[i] * footprint_weight(&self->by, lane, i);
        sums[lane] = sum;
    }
    self->by.first += LANES * self->by.spacing;
    return sums;
}

/* The next vector of outputs, of which at least one must reach the inputs. */
KERNEL_INLINE floats resample(resampler *self, resampling kind)
{
    if (kind == SINGLY) return resample_singly(self);
    const int64_t first = (self->position >> 32) + 1;
    const words place = self->lanes + (self->fraction >> (32 - RESAMPLE_BITS));
    const ints index = (ints)(place >> RESAMPLE_BITS);
    const floats rise = 2 - one_plus_fraction(place);
    self->position += self->step;
    self->fraction += (uint32_t)self->step;
    if (kind == ANY_VECTORS) return sum_taps(self, first, index, rise);
    if (kind == WIDE_BOXES) return sum_wide_boxes(self, first, index, rise);
    const float *inputs = self->inputs + first;
    if (kind == NARROW_BOXES) {
        const floats near = smaller(rise, self->width);
        return read_inputs(inputs, index, 1) * near +
               read_inputs(inputs + 1, index, 1) * (self->width - near);
    }
    floats weights[3];
    if (kind == BOXES) {
        weights[0] = smaller(rise, self->width);
        weights[1] = smaller(self->width - weights[0], splat(1));
        weights[2] = self->width - weights[0] - weights[1];
    } else {
        for (int tap = 0; tap < 3; tap++)
            weights[tap] = larger(smaller(rise + (float)tap, self->base - (rise + (float)tap)), splat(0));
    }
    return read_inputs(inputs, index, 2) * weights[0] + read_inputs(inputs, index + 1, 2) * weights[1] +
           read_inputs(inputs, index + 2, 2) * weights[2];
}
