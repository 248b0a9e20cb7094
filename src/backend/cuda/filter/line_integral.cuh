/* Steps 1 and 2 of filtering.h, for one pixel. */
#pragma once

#include "backend/backend.h"

__device__ inline float element(const tl_array &array, int64_t index)
{
    if (array.type == TL_FLOAT32) return ((const float *)array.data)[index];
    if (array.type == TL_UINT16) return ((const uint16_t *)array.data)[index];
    return (float)tl_element(array.data, array.type, index);
}

/* Bad pixels are infinite if no photon reached them, and otherwise NaN. */
__device__ inline float screened(float integral)
{
    return fabsf(integral) <= TL_LARGEST_INTEGRAL ? integral : NAN;
}

__device__ inline float integral_of(float value, float flat, float dark)
{
    float open = flat - dark, signal = value - dark;
    if (!(open > 0 && isfinite(open) && isfinite(signal))) return NAN;
    return signal > 0 ? logf(open / signal) : INFINITY;
}

/* `read(column)` gives the row's integrals. */
template <class Read> __device__ inline float repair(int columns, int column, Read read)
{
    float sum = 0, found = 0;
    for (int side = -1; side <= 1; side += 2)
        for (int at = column + side; at >= 0 && at < columns && abs(at - column) <= TL_REPAIR_REACH;
             at += side) {
            float neighbour = read(at);
            if (!isfinite(neighbour)) continue;
            sum += neighbour;
            found++;
            break;
        }
    if (found > 0) return sum / found;
    return isnan(read(column)) ? 0 : TL_STARVED_INTEGRAL;
}
