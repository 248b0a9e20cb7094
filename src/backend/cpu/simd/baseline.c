/* Four lanes of the compiler's own vectors: SSE2 on x86-64, NEON on AArch64. */
#define LANES 4
#define KERNELS tl_baseline_kernels
#include "backend/cpu/simd/vector.h"

KERNEL_INLINE floats load_splat(const float *from) { return splat(*from); }
KERNEL_INLINE floats smaller(floats a, floats b) { return choose(a < b, a, b); }
KERNEL_INLINE floats larger(floats a, floats b) { return choose(a > b, a, b); }

KERNEL_INLINE ints clamp_ints(ints a, int32_t high)
{
    ints over = a > high;
    return ((a & ~over) | (high & over)) & (a > 0);
}

KERNEL_INLINE floats square_root(floats a)
{
    return (floats){sqrtf(a[0]), sqrtf(a[1]), sqrtf(a[2]), sqrtf(a[3])};
}

KERNEL_INLINE floats load_first(const float *from, int64_t count)
{
    floats value = {0};
    for (int lane = 0; lane < LANES; lane++)
        if (lane < count) value[lane] = from[lane];
    return value;
}

KERNEL_INLINE void store_first(float *to, floats value, int64_t count)
{
    for (int lane = 0; lane < LANES; lane++)
        if (lane < count) to[lane] = value[lane];
}

KERNEL_INLINE floats zip_low(floats a, floats b) { return (floats){a[0], b[0], a[1], b[1]}; }
KERNEL_INLINE floats zip_high(floats a, floats b) { return (floats){a[2], b[2], a[3], b[3]}; }

KERNEL_INLINE floats load_quads(const float *base, const int32_t *offsets) { return load(base + offsets[0]); }

KERNEL_INLINE floats load_squares(const float *near, const float *far, const int64_t *offsets)
{
    return load_square(near + offsets[0], far + offsets[0]);
}

KERNEL_INLINE void transpose_quads(floats block[4])
{
    floats low02 = zip_low(block[0], block[2]), high02 = zip_high(block[0], block[2]);
    floats low13 = zip_low(block[1], block[3]), high13 = zip_high(block[1], block[3]);
    block[0] = zip_low(low02, low13);
    block[1] = zip_high(low02, low13);
    block[2] = zip_low(high02, high13);
    block[3] = zip_high(high02, high13);
}

KERNEL_INLINE void transpose(floats block[LANES]) { transpose_quads(block); }

#include "backend/cpu/simd/table.h"
