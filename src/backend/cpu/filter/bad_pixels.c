/* The filter's slow path, for rows that have bad pixels. */
#include "backend/cpu/filter/filter.h"

#include <float.h>

/* Infinite for a pixel that no photon reached, and NaN for any other bad one. */
static float exact_integral(const tl_filtering *problem, double value, int64_t pixel)
{
    if (!problem->intensities) return fabs(value) <= TL_LARGEST_INTEGRAL ? (float)value : NAN;
    double dark = problem->dark ? problem->dark[pixel] : 0, signal = value - dark;
    double open = (problem->flat ? problem->flat[pixel] : problem->air) - dark;
    if (!(open > 0 && open <= FLT_MAX && fabs(signal) <= FLT_MAX)) return NAN;
    return signal > 0 ? (float)log(open / signal) : INFINITY;
}

/* The pixels from `first` to before `end` are bad, and those on either side are good or beyond the row. */
static void bridge_gap(float *integrals, int64_t columns, int64_t first, int64_t end)
{
    for (int64_t column = first; column < end; column++) {
        bool left = first > 0 && column - first < TL_REPAIR_REACH;
        bool right = end < columns && end - column <= TL_REPAIR_REACH;
        if (left && right)
            integrals[column] = (integrals[first - 1] + integrals[end]) / 2;
        else if (left || right)
            integrals[column] = integrals[left ? first - 1 : end];
        else
            integrals[column] = isnan(integrals[column]) ? 0 : TL_STARVED_INTEGRAL;
    }
}

int64_t tl_repair_row(const tl_filtering *problem, const tl_array *frames, int64_t view, int64_t row,
                      float *integrals)
{
    int64_t columns = problem->columns, repaired = 0, gap = 0;
    for (int64_t column = 0; column < columns; column++) {
        if (isnan(integrals[column])) {
            double value = tl_element(frames->data, frames->type, tl_array_offset(frames, view, row, column));
            integrals[column] = exact_integral(problem, value, row * columns + column);
        }
        if (!isfinite(integrals[column])) {
            gap++;
            repaired++;
        } else if (gap > 0) {
            bridge_gap(integrals, columns, column - gap, column);
            gap = 0;
        }
    }
    bridge_gap(integrals, columns, columns - gap, columns);
    return repaired;
}
