/* Small arithmetic that every folder needs. */
#pragma once

#include <math.h>
#include <stdint.h>

#ifdef __CUDACC__
#define TL_INLINE static inline __host__ __device__
#else
#define TL_INLINE static inline
#endif

#define TL_PI 3.14159265358979323846
#define TL_COUNT_OF(array) (sizeof(array) / sizeof *(array))

TL_INLINE int64_t tl_min(int64_t a, int64_t b) { return a < b ? a : b; }
TL_INLINE int64_t tl_max(int64_t a, int64_t b) { return a > b ? a : b; }
TL_INLINE int64_t tl_clamp(int64_t a, int64_t low, int64_t high) { return tl_max(low, tl_min(a, high)); }
TL_INLINE int64_t tl_ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
TL_INLINE int64_t tl_round_up(int64_t a, int64_t multiple) { return tl_ceil_div(a, multiple) * multiple; }
TL_INLINE double tl_radians(double degrees) { return degrees * (TL_PI / 180); }
TL_INLINE double tl_degrees(double radians) { return radians * (180 / TL_PI); }

/* Indices from `first` to before `end`. */
typedef struct tl_span {
    int64_t first, end;
} tl_span;

typedef struct tl_range {
    double low, high;
} tl_range;

/* From the least of some numbers to the greatest. NaNs are passed over. */
static inline tl_range tl_range_of(const double *values, int64_t count)
{
    tl_range range = {INFINITY, -INFINITY};
    for (int64_t i = 0; i < count; i++) {
        range.low = fmin(range.low, values[i]);
        range.high = fmax(range.high, values[i]);
    }
    return range;
}

/* 64 well-mixed bits as a function of an index, so that noise does not depend on who computes it. */
TL_INLINE uint64_t tl_hash(uint64_t index)
{
    index = (index + 1) * 0x9E3779B97F4A7C15ULL;
    index = (index ^ (index >> 30)) * 0xBF58476D1CE4E5B9ULL;
    index = (index ^ (index >> 27)) * 0x94D049BB133111EBULL;
    return index ^ (index >> 31);
}

/* In [0, 1). */
TL_INLINE double tl_uniform(uint64_t index) { return (double)(tl_hash(index) >> 11) * 0x1p-53; }
