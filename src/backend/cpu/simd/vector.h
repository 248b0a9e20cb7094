/* The vectors that kernels are written in. An instruction set's file defines LANES, includes this,
 * defines the primitives that are declared at the end, and includes table.h. */
#pragma once

#include "core/numbers.h"

#include <math.h>
#include <stdbool.h>
#include <string.h>

/* Inlining is what turns a constant argument into a specialised loop. */
#define KERNEL_INLINE static inline __attribute__((always_inline))
/* A hot loop that is inlined among calls has its vectors spilled to the stack. */
#define KERNEL_APART static __attribute__((noinline))
#define VECTOR_ALIGNED _Alignas(64)

enum { LINE_FLOATS = 16 }; /* in a cache line */

typedef float floats __attribute__((vector_size(LANES * sizeof(float))));
typedef int32_t ints __attribute__((vector_size(LANES * sizeof(float))));
typedef uint32_t words __attribute__((vector_size(LANES * sizeof(float)))); /* for sums that may wrap */
/* Two registers. Comparisons of these are compiled lane by lane, and no function may take or return one. */
typedef double doubles __attribute__((vector_size(LANES * sizeof(double))));

typedef floats stored_floats __attribute__((aligned(sizeof(float))));
typedef ints stored_ints __attribute__((aligned(sizeof(float))));

KERNEL_INLINE floats load(const float *from) { return *(const stored_floats *)from; }
KERNEL_INLINE void store(float *to, floats value) { *(stored_floats *)to = value; }
KERNEL_INLINE ints load_ints(const int32_t *from) { return *(const stored_ints *)from; }
KERNEL_INLINE void store_ints(int32_t *to, ints value) { *(stored_ints *)to = value; }

KERNEL_INLINE floats splat(float value) { return value - (floats){0}; }
KERNEL_INLINE ints truncated(floats a) { return __builtin_convertvector(a, ints); }
KERNEL_INLINE floats to_floats(ints a) { return __builtin_convertvector(a, floats); }
KERNEL_INLINE floats magnitude(floats a) { return (floats)((ints)a & INT32_MAX); }

KERNEL_INLINE floats choose(ints mask, floats if_set, floats if_clear)
{
    return (floats)(((ints)if_set & mask) | ((ints)if_clear & ~mask));
}

KERNEL_INLINE floats lane_numbers(void)
{
    static const float numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return load(numbers);
}

/* NaN gives `low`. Unlike fmin and fmax, it vectorises. */
KERNEL_INLINE double clamp_double(double value, double low, double high)
{
    value = value > low ? value : low;
    return value < high ? value : high;
}

/* Unlike splat, it keeps the compiler from moving arithmetic before the broadcast, which is then a shuffle.
 */
KERNEL_INLINE floats load_splat(const float *from);

/* Each gives `b` where `a` is NaN. */
KERNEL_INLINE floats smaller(floats a, floats b);
KERNEL_INLINE floats larger(floats a, floats b);

KERNEL_INLINE ints clamp_ints(ints a, int32_t high); /* to between 0 and `high` */
KERNEL_INLINE floats square_root(floats a);

/* These touch only `count` floats, from 1 to LANES. Other lanes load as zero. */
KERNEL_INLINE floats load_first(const float *from, int64_t count);
KERNEL_INLINE void store_first(float *to, floats value, int64_t count);

/* A quad is four lanes, and quad q is loaded from base + offsets[4 * q]. */
KERNEL_INLINE floats load_quads(const float *base, const int32_t *offsets);
/* Likewise, but each quad is a pair from `near` and then a pair from `far`. */
KERNEL_INLINE floats load_squares(const float *near, const float *far, const int64_t *offsets);
KERNEL_INLINE void transpose_quads(floats block[4]); /* each 4 x 4 block by itself */
KERNEL_INLINE void transpose(floats block[LANES]);

#ifdef HAS_PERMUTE
/* Indices count modulo the lanes of the table. */
KERNEL_INLINE floats permute(floats table, ints index);
KERNEL_INLINE floats permute_two(floats low, floats high, ints index);
KERNEL_INLINE floats permute_four(const floats table[4], ints index);
#endif

typedef float quad __attribute__((vector_size(4 * sizeof(float))));
typedef double two_pairs __attribute__((vector_size(sizeof(quad))));

KERNEL_INLINE quad load_square(const float *near, const float *far)
{
    double pairs[2];
    memcpy(&pairs[0], near, sizeof *pairs);
    memcpy(&pairs[1], far, sizeof *pairs);
    return (quad)(two_pairs){pairs[0], pairs[1]};
}

KERNEL_INLINE void add_square(float *near, float *far, const float values[4])
{
    quad added;
    memcpy(&added, values, sizeof added);
    const two_pairs sums = (two_pairs)(load_square(near, far) + added);
    const double pairs[] = {sums[0], sums[1]};
    memcpy(near, &pairs[0], sizeof *pairs);
    memcpy(far, &pairs[1], sizeof *pairs);
}

/* For the ragged end of a line: `count` is positive, and may exceed LANES. */
KERNEL_INLINE floats load_up_to(const float *from, int64_t count)
{
    return count >= LANES ? load(from) : load_first(from, count);
}

KERNEL_INLINE void store_up_to(float *to, floats value, int64_t count)
{
    if (count >= LANES)
        store(to, value);
    else
        store_first(to, value, count);
}
