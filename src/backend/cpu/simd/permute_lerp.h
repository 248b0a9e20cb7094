/* Linear interpolation by permutes, in place of gathers.
 *
 * Of the two samples that a voxel reads, one is even and one is odd. Packing stores a line's even and odd
 * halves apart, so a vector of voxels finds each kind within one window of LANES floats, even at nearly two
 * samples to a voxel. Wide windows are two vectors long. Positions are counted in pairs of samples. */
#pragma once

#include "backend/cpu/simd/vector.h"

enum { WINDOW_GAP = 2 * LANES }; /* zeros before and after each half: a window clamped there reads nothing */

typedef struct window {
    floats low, high; /* `high` is only for wide ones */
} window;

/* The lowest position is up to a whole pair into the window, and the highest rounds up by half a pair. */
KERNEL_INLINE bool fits_window(double pairs, bool wide) { return pairs < (wide ? 2 * LANES : LANES) - 1.51; }

/* Floats from the start of one half to the start of the next. */
static inline int64_t half_pitch(int64_t samples)
{
    return WINDOW_GAP + tl_round_up(tl_ceil_div(samples, 2), LANES);
}

KERNEL_INLINE floats pick(window samples, ints index, bool wide)
{
    return wide ? permute_two(samples.low, samples.high, index) : permute(samples.low, index);
}

/* `sum` plus half of the line's value at `position`. The other half would cost an instruction. */
KERNEL_INLINE floats add_half_value(floats sum, window evens, window odds, floats position, bool wide)
{
    const float rounder = 0x1.8p23F; /* adding it leaves the nearest integer in a float's low bits */
    floats nearest = position + rounder, from_even = magnitude(position - (nearest - rounder));
    floats even = pick(evens, (ints)nearest, wide), odd = pick(odds, truncated(position), wide);
    return sum + even * (0.5F - from_even) + odd * from_even;
}
