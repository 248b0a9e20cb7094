/* Steps 1 and 2 of filtering.h, for one pixel. */
#pragma once

#include "backend/backend.h"
#include "backend/correcting.h"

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

/* Of the frames' value at `pixel` of the flat and the dark. The levels have no blends. */
__device__ inline float integral_of(float value, const tl_levels &levels, int64_t pixel)
{
    return integral_of(value, levels.flat ? levels.flat[pixel] : levels.air,
                       levels.dark ? levels.dark[pixel] : 0);
}

__device__ inline float integral_at(const tl_array &frames, int64_t index, const tl_levels &levels,
                                    int64_t pixel)
{
    const float value = element(frames, index);
    return levels.intensities ? integral_of(value, levels, pixel) : screened(value);
}

/* Calls `use` with integral_at as a function of (index, pixel). For the usual kinds of frame it has no
 * branches before its load, so that a loop can have many in flight. */
template <class Use>
__device__ inline void with_integrals(const tl_array &frames, const tl_levels &levels, Use use)
{
    auto counts = [&](auto values) {
        use([&](int64_t index, int64_t pixel) { return integral_of(__ldg(values + index), levels, pixel); });
    };
    const float *floats = (const float *)frames.data;
    if (frames.type == TL_FLOAT32 && !levels.intensities)
        use([&](int64_t index, int64_t) { return screened(__ldg(floats + index)); });
    else if (frames.type == TL_FLOAT32)
        counts(floats);
    else if (frames.type == TL_UINT16 && levels.intensities)
        counts((const uint16_t *)frames.data);
    else
        use([&](int64_t index, int64_t pixel) { return integral_at(frames, index, levels, pixel); });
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
