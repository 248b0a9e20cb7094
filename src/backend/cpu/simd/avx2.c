/* Eight lanes, with AVX2 and FMA. */
#define LANES 8
#define HAS_PERMUTE
#define KERNELS tl_avx2_kernels
#include "backend/cpu/simd/vector.h"

#include <immintrin.h>

KERNEL_INLINE floats load_splat(const float *from) { return _mm256_broadcast_ss(from); }
KERNEL_INLINE floats smaller(floats a, floats b) { return _mm256_min_ps(a, b); }
KERNEL_INLINE floats larger(floats a, floats b) { return _mm256_max_ps(a, b); }

KERNEL_INLINE ints clamp_ints(ints a, int32_t high)
{
    return (ints)_mm256_min_epi32(_mm256_max_epi32((__m256i)a, _mm256_setzero_si256()),
                                  _mm256_set1_epi32(high));
}

KERNEL_INLINE floats square_root(floats a) { return _mm256_sqrt_ps(a); }

KERNEL_INLINE __m256i first_lanes(int64_t count) { return (__m256i)(lane_numbers() < (float)count); }

KERNEL_INLINE floats load_first(const float *from, int64_t count)
{
    return _mm256_maskload_ps(from, first_lanes(count));
}

KERNEL_INLINE void store_first(float *to, floats value, int64_t count)
{
    _mm256_maskstore_ps(to, first_lanes(count), value);
}

KERNEL_INLINE floats load_quads(const float *base, const int32_t *offsets)
{
    return _mm256_blend_ps(_mm256_castps128_ps256(_mm_loadu_ps(base + offsets[0])),
                           _mm256_broadcast_ps((const void *)(base + offsets[4])), 0xF0);
}

KERNEL_INLINE floats load_squares(const float *near, const float *far, const int64_t *offsets)
{
    return _mm256_set_m128(load_square(near + offsets[4], far + offsets[4]),
                           load_square(near + offsets[0], far + offsets[0]));
}

KERNEL_INLINE void transpose_quads(floats block[4])
{
    floats low01 = _mm256_shuffle_ps(block[0], block[1], 0x44),
           high01 = _mm256_shuffle_ps(block[0], block[1], 0xEE);
    floats low23 = _mm256_shuffle_ps(block[2], block[3], 0x44),
           high23 = _mm256_shuffle_ps(block[2], block[3], 0xEE);
    block[0] = _mm256_shuffle_ps(low01, low23, 0x88);
    block[1] = _mm256_shuffle_ps(low01, low23, 0xDD);
    block[2] = _mm256_shuffle_ps(high01, high23, 0x88);
    block[3] = _mm256_shuffle_ps(high01, high23, 0xDD);
}

KERNEL_INLINE void transpose(floats block[LANES])
{
    transpose_quads(block);
    transpose_quads(block + 4);
    for (int i = 0; i < 4; i++) {
        floats upper = block[i], lower = block[i + 4];
        block[i] = _mm256_permute2f128_ps(upper, lower, 0x20);
        block[i + 4] = _mm256_permute2f128_ps(upper, lower, 0x31);
    }
}

KERNEL_INLINE floats permute(floats table, ints index)
{
    return _mm256_permutevar8x32_ps(table, (__m256i)index);
}

KERNEL_INLINE floats permute_two(floats low, floats high, ints index)
{
    return _mm256_blendv_ps(permute(low, index), permute(high, index), (floats)((words)index << 28));
}

KERNEL_INLINE floats permute_four(const floats table[4], ints index)
{
    return _mm256_blendv_ps(permute_two(table[0], table[1], index), permute_two(table[2], table[3], index),
                            (floats)((words)index << 27));
}

#include "backend/cpu/simd/table.h"
