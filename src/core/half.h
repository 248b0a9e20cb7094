/* IEEE half precision, which C11 lacks. */
#pragma once

#include "core/numbers.h"

#include <math.h>
#include <string.h>

TL_INLINE float tl_half_to_float(uint16_t half)
{
    uint32_t magnitude = half & 0x7FFFU,
             bits = (magnitude << 13) + (magnitude >= 0x7C00 ? 224U << 23 : 112U << 23);
    float value;
    memcpy(&value, &bits, sizeof value);
    if (magnitude < 0x400) value = (float)magnitude * 0x1p-24F;
    return half >> 15 ? -value : value;
}

/* To the nearest, with ties to even. */
TL_INLINE uint16_t tl_half_from_double(double value)
{
    int sign = signbit(value) ? 0x8000 : 0, exponent;
    double magnitude = fabs(value);
    if (!(magnitude < 65520)) return (uint16_t)(sign | (isnan(value) ? 0x7E00 : 0x7C00));
    frexp(fmax(magnitude, 0x1p-14), &exponent);
    return (uint16_t)(sign | (((exponent + 13) << 10) + (int)rint(ldexp(magnitude, 11 - exponent))));
}
