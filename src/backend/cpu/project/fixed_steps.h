/* A vector of rays that step from plane to plane in fixed point, as in backend/walk.h. */
#pragma once

#include "backend/cpu/simd/vector.h"
#include "backend/walk.h"

/* Along one axis of the planes. */
typedef struct fixed_positions {
    ints whole, whole_step;
    words fraction, fraction_step;
} fixed_positions;

/* Sums and small multiples of these are exact, so a position is the same from whichever plane it is reached.
 */
KERNEL_INLINE double on_lattice(double voxels) { return rint(voxels * TL_FIXED_ONE) / TL_FIXED_ONE; }

KERNEL_INLINE floats load_doubles(const double *values)
{
    doubles exact;
    memcpy(&exact, values, sizeof exact);
    return __builtin_convertvector(exact, floats);
}

KERNEL_INLINE void split_fixed(const double *values, ints is_live, ints *whole, words *fraction)
{
    VECTOR_ALIGNED double wholes[LANES];
    for (int lane = 0; lane < LANES; lane++) wholes[lane] = floor(values[lane]);
    doubles exact, below;
    memcpy(&exact, values, sizeof exact);
    memcpy(&below, wholes, sizeof below);
    *whole = __builtin_convertvector(below, ints) & is_live;
    *fraction =
        (words)((__builtin_convertvector((exact - below - 0.5) * TL_FIXED_ONE, ints) ^ INT32_MIN) & is_live);
}

/* In plane `first`, from positions in plane 0. Lanes that are not live stay at 0. */
KERNEL_INLINE fixed_positions start_positions(const double *start, const double *step, int64_t first,
                                              ints is_live)
{
    VECTOR_ALIGNED double moved[LANES];
    for (int lane = 0; lane < LANES; lane++) moved[lane] = start[lane] + (double)first * step[lane];
    fixed_positions made;
    split_fixed(moved, is_live, &made.whole, &made.fraction);
    split_fixed(step, is_live, &made.whole_step, &made.fraction_step);
    return made;
}

/* Gives the whole part and the fraction, and steps on. */
KERNEL_INLINE ints take_step(fixed_positions *at, floats *fraction)
{
    const ints whole = at->whole;
    *fraction = to_floats((ints)(at->fraction >> 1)) * 0x1p-31F;
    at->fraction += at->fraction_step;
    at->whole += at->whole_step - (at->fraction < at->fraction_step);
    return whole;
}

/* Or zero, if that is more. */
KERNEL_INLINE float largest(floats values)
{
    VECTOR_ALIGNED int32_t bits[LANES]; /* which, unlike floats, the compiler may compare in any order */
    store_ints(bits, (ints)larger(values, splat(0)));
    int32_t most = 0;
    for (int lane = 0; lane < LANES; lane++) most = bits[lane] > most ? bits[lane] : most;
    return ((floats)((ints){0} + most))[0];
}

/* For each lane, a range of planes or of rows. It is empty unless `from` is at most `to`. */
typedef struct ranges {
    floats from, to;
} ranges;

/* Keeps the planes where a quantity is positive. A step of zero gives infinities, which keep all or none. */
KERNEL_INLINE void keep_positive(ranges *planes, floats start, floats step)
{
    const floats bound = -start / step;
    const ints falls = (ints)step < 0;
    planes->from = choose(falls, planes->from, larger(bound, planes->from));
    planes->to = choose(falls, smaller(bound, planes->to), planes->to);
}

/* Holds the whole numbers in the live lanes' ranges, which are not negative. */
KERNEL_INLINE tl_span span_of(ranges each, ints is_live)
{
    const floats from = choose(is_live, each.from, splat(0x1p30F));
    VECTOR_ALIGNED int32_t firsts[LANES], lasts[LANES];
    store_ints(firsts, truncated(from) - (to_floats(truncated(from)) < from));
    store_ints(lasts, truncated(choose(is_live, each.to, splat(-1))));
    int32_t first = INT32_MAX, last = -1;
    for (int lane = 0; lane < LANES; lane++) {
        first = firsts[lane] < first ? firsts[lane] : first;
        last = lasts[lane] > last ? lasts[lane] : last;
    }
    return (tl_span){first, last + 1};
}
