/* The sampler's types, to and from float. */
#pragma once

#include "backend/sampling.h"

#include <cuda_fp16.h>

/* Calls `use` with `data` as a pointer to its own type. The switch stands outside of the loads, so that they
 * are all in flight together. */
template <class Use> __device__ inline void with_elements(const void *data, tl_type type, Use use)
{
    if (type == TL_FLOAT32)
        use((const float *)data);
    else if (type == TL_INT16)
        use((const int16_t *)data);
    else if (type == TL_UINT16)
        use((const uint16_t *)data);
    else if (type == TL_UINT8)
        use((const uint8_t *)data);
    else
        use((const __half *)data);
}

/* Integers round to the nearest and saturate, and NaN gives 0, as the conversion instruction has it. */
__device__ inline void narrow(float value, float *to) { *to = value; }
__device__ inline void narrow(float value, __half *to) { *to = __float2half_rn(value); }
__device__ inline void narrow(float value, uint8_t *to) { *to = min(__float2uint_rn(value), UINT8_MAX); }
__device__ inline void narrow(float value, uint16_t *to) { *to = min(__float2uint_rn(value), UINT16_MAX); }
__device__ inline void narrow(float value, int16_t *to)
{
    *to = max(INT16_MIN, min(__float2int_rn(value), INT16_MAX));
}

template <class T> __device__ inline T *writable(const T *pointer) { return const_cast<T *>(pointer); }

__device__ inline void store(const tl_field &field, int64_t offset, float value)
{
    with_elements(field.data, field.type, [&](auto *data) { narrow(value, writable(data) + offset); });
}

/* Out of line, as it is rare and holds a long division. */
__device__ __attribute__((noinline)) inline int fold_outside(int64_t index, int size, tl_boundary boundary)
{
    return (int)tl_fold(index, size, boundary);
}

__device__ inline int fold(int64_t index, int size, tl_boundary boundary)
{
    if ((uint64_t)index < (uint64_t)size) return (int)index;
    if (boundary == TL_BOUNDARY_CONSTANT) return -1;
    return fold_outside(index, size, boundary);
}

__device__ inline float mix(float a, float b, float t) { return fmaf(t, b - a, a); }

/* Between the four samples from `cell`, at the fractions t[0] and t[1]. */
template <class T, class Step>
__device__ inline float mix_square(const T *cell, Step x, Step y, const float *t)
{
    return mix(mix(cell[0], cell[x], t[0]), mix(cell[y], cell[y + x], t[0]), t[1]);
}
