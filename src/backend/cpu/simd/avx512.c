/* Sixteen lanes, with AVX-512 F, DQ and VL. */
#define LANES 16
#define HAS_PERMUTE
#define KERNELS tl_avx512_kernels
#include "backend/cpu/simd/vector.h"

#include <immintrin.h>

KERNEL_INLINE floats load_splat(const float *from) { return _mm512_broadcastss_ps(_mm_load_ss(from)); }
KERNEL_INLINE floats smaller(floats a, floats b) { return _mm512_min_ps(a, b); }
KERNEL_INLINE floats larger(floats a, floats b) { return _mm512_max_ps(a, b); }

KERNEL_INLINE ints clamp_ints(ints a, int32_t high)
{
    return (ints)_mm512_min_epi32(_mm512_max_epi32((__m512i)a, _mm512_setzero_si512()),
                                  _mm512_set1_epi32(high));
}

KERNEL_INLINE floats square_root(floats a) { return _mm512_sqrt_ps(a); }

KERNEL_INLINE __mmask16 first_lanes(int64_t count) { return (__mmask16)((1U << count) - 1); }

KERNEL_INLINE floats load_first(const float *from, int64_t count)
{
    return _mm512_maskz_loadu_ps(first_lanes(count), from);
}

KERNEL_INLINE void store_first(float *to, floats value, int64_t count)
{
    _mm512_mask_storeu_ps(to, first_lanes(count), value);
}

KERNEL_INLINE floats load_quads(const float *base, const int32_t *offsets)
{
    __m512 quads = _mm512_castps128_ps512(_mm_loadu_ps(base + offsets[0]));
    quads = _mm512_insertf32x4(quads, _mm_loadu_ps(base + offsets[4]), 1);
    quads = _mm512_insertf32x4(quads, _mm_loadu_ps(base + offsets[8]), 2);
    return _mm512_insertf32x4(quads, _mm_loadu_ps(base + offsets[12]), 3);
}

KERNEL_INLINE floats load_squares(const float *near, const float *far, const int64_t *offsets)
{
    __m512 quads = _mm512_castps128_ps512(load_square(near + offsets[0], far + offsets[0]));
    quads = _mm512_insertf32x4(quads, load_square(near + offsets[4], far + offsets[4]), 1);
    quads = _mm512_insertf32x4(quads, load_square(near + offsets[8], far + offsets[8]), 2);
    return _mm512_insertf32x4(quads, load_square(near + offsets[12], far + offsets[12]), 3);
}

KERNEL_INLINE void transpose_quads(floats block[4])
{
    floats low01 = _mm512_unpacklo_ps(block[0], block[1]), high01 = _mm512_unpackhi_ps(block[0], block[1]);
    floats low23 = _mm512_unpacklo_ps(block[2], block[3]), high23 = _mm512_unpackhi_ps(block[2], block[3]);
    block[0] = _mm512_shuffle_ps(low01, low23, 0x44);
    block[1] = _mm512_shuffle_ps(low01, low23, 0xEE);
    block[2] = _mm512_shuffle_ps(high01, high23, 0x44);
    block[3] = _mm512_shuffle_ps(high01, high23, 0xEE);
}

KERNEL_INLINE void transpose(floats block[LANES])
{
    for (int i = 0; i < LANES; i += 4) transpose_quads(block + i);
    for (int i = 0; i < 4; i++) {
        floats low01 = _mm512_shuffle_f32x4(block[i], block[i + 4], 0x44);
        floats high01 = _mm512_shuffle_f32x4(block[i], block[i + 4], 0xEE);
        floats low23 = _mm512_shuffle_f32x4(block[i + 8], block[i + 12], 0x44);
        floats high23 = _mm512_shuffle_f32x4(block[i + 8], block[i + 12], 0xEE);
        block[i] = _mm512_shuffle_f32x4(low01, low23, 0x88);
        block[i + 4] = _mm512_shuffle_f32x4(low01, low23, 0xDD);
        block[i + 8] = _mm512_shuffle_f32x4(high01, high23, 0x88);
        block[i + 12] = _mm512_shuffle_f32x4(high01, high23, 0xDD);
    }
}

KERNEL_INLINE floats permute(floats table, ints index)
{
    return _mm512_permutexvar_ps((__m512i)index, table);
}

KERNEL_INLINE floats permute_two(floats low, floats high, ints index)
{
    return _mm512_permutex2var_ps(low, (__m512i)index, high);
}

KERNEL_INLINE floats permute_four(const floats table[4], ints index)
{
    return _mm512_mask_blend_ps(_mm512_test_epi32_mask((__m512i)index, _mm512_set1_epi32(2 * LANES)),
                                permute_two(table[0], table[1], index),
                                permute_two(table[2], table[3], index));
}

#include "backend/cpu/simd/table.h"
