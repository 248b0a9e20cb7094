/* Which samples a position reads, and their weights: the rules that every back end's sampler shares. */
#pragma once

#include "core/array.h"
#include <tomolith/sample.h>

/* Positions this close to a tie, or to an outer face, count as on it, whatever rounding did to them. */
#define TL_TIE 1e-9
/* Positions are held within this, so that an index holds them. */
#define TL_FARTHEST 0x1p52

/* The sample that stands at `index` of an endless axis, or -1 for the fill. Not for TL_BOUNDARY_BOX. */
TL_INLINE int64_t tl_fold(int64_t index, int64_t size, tl_boundary boundary)
{
    if (index >= 0 && index < size) return index;
    if (boundary == TL_BOUNDARY_CONSTANT) return -1;
    if (boundary == TL_BOUNDARY_CLAMP || size == 1) return index < 0 ? 0 : size - 1;
    int64_t turn = boundary == TL_BOUNDARY_MIRROR ? 2 * size - 2 : 2 * size - 1;
    int64_t period = boundary == TL_BOUNDARY_WRAP ? size : turn + (boundary == TL_BOUNDARY_REFLECT);
    index %= period;
    if (index < 0) index += period;
    return index < size ? index : turn - index;
}

TL_INLINE int tl_tap_count(tl_interpolation interpolation)
{
    if (interpolation == TL_INTERPOLATION_NEAREST) return 1;
    return interpolation == TL_INTERPOLATION_LINEAR ? 2 : 4;
}

/* The first of a finite position's taps, before folding. `fraction` is its place in its cell, from 0 to 1. */
TL_INLINE int64_t tl_first_tap(double position, tl_interpolation interpolation, double *fraction)
{
    if (interpolation == TL_INTERPOLATION_NEAREST) position += 0.5 + TL_TIE;
    if (position < -TL_FARTHEST) position = -TL_FARTHEST;
    if (position > TL_FARTHEST) position = TL_FARTHEST;
    double cell = floor(position);
    *fraction = position - cell;
    return (int64_t)cell - (interpolation == TL_INTERPOLATION_CUBIC);
}

TL_INLINE bool tl_is_in_box(double position, int64_t size)
{
    return position >= -0.5 - TL_TIE && position <= (double)size - 0.5 + TL_TIE;
}

/* The cubic B-spline's four weights at the fraction `t`, and their derivatives, in any floating type. */
#define TL_CUBIC_WEIGHTS(real, t, weights)                                                                   \
    ((weights)[0] = (1 - (t)) * (1 - (t)) * (1 - (t)) * (real)(1.0 / 6),                                     \
     (weights)[1] = (t) * (t) * ((t) * (real)0.5 - 1) + (real)(2.0 / 3),                                     \
     (weights)[2] = (1 - (t)) * (1 - (t)) * ((1 - (t)) * (real)0.5 - 1) + (real)(2.0 / 3),                   \
     (weights)[3] = (t) * (t) * (t) * (real)(1.0 / 6))
#define TL_CUBIC_SLOPES(real, t, slopes)                                                                     \
    ((slopes)[0] = (1 - (t)) * (1 - (t)) * (real)-0.5, (slopes)[1] = (t) * ((t) * (real)1.5 - 2),            \
     (slopes)[2] = (1 - (t)) * (2 - (1 - (t)) * (real)1.5), (slopes)[3] = (t) * (t) * (real)0.5)

/* To the nearest, with ties to even. NaN gives 0. */
TL_INLINE double tl_saturate(double value, double lowest, double highest)
{
    if (value != value) return 0;
    if (value < lowest) return lowest;
    return value > highest ? highest : rint(value);
}

/* The inverse of tl_element. */
TL_INLINE void tl_set_element(void *data, tl_type type, int64_t index, double value)
{
    switch (type) {
#define TL_CASE(name, c_type, lowest, highest)                                                               \
    case name:                                                                                               \
        ((c_type *)data)[index] = (c_type)tl_saturate(value, lowest, highest);                               \
        break;
        TL_CASE(TL_UINT8, uint8_t, 0, UINT8_MAX)
        TL_CASE(TL_INT8, int8_t, INT8_MIN, INT8_MAX)
        TL_CASE(TL_UINT16, uint16_t, 0, UINT16_MAX)
        TL_CASE(TL_INT16, int16_t, INT16_MIN, INT16_MAX)
        TL_CASE(TL_UINT32, uint32_t, 0, UINT32_MAX)
        TL_CASE(TL_INT32, int32_t, INT32_MIN, INT32_MAX)
        TL_CASE(TL_UINT64, uint64_t, 0, 0x1p64 - 0x1p11)
        TL_CASE(TL_INT64, int64_t, -0x1p63, 0x1p63 - 0x1p10)
#undef TL_CASE
    case TL_FLOAT16:
        ((uint16_t *)data)[index] = tl_half_from_double(value);
        break;
    case TL_FLOAT32:
        ((float *)data)[index] = (float)value;
        break;
    case TL_FLOAT64:
        ((double *)data)[index] = value;
        break;
    }
}

/* Between equal types the bits are kept, so that no label changes. */
TL_INLINE void tl_move_element(void *to, tl_type to_type, int64_t to_index, const void *from,
                               tl_type from_type, int64_t from_index)
{
    if (to_type == from_type && (to_type == TL_INT64 || to_type == TL_UINT64))
        ((uint64_t *)to)[to_index] = ((const uint64_t *)from)[from_index];
    else
        tl_set_element(to, to_type, to_index, tl_element(from, from_type, from_index));
}
