/* Outliers and stripes. Lanes are columns. */
#pragma once

#include "backend/cpu/simd/vector.h"

typedef floats sortable;
#define NETWORK_INLINE KERNEL_INLINE
#define UNROLLED _Pragma("GCC unroll 64")
#include "backend/networks.h"

typedef float real;
#define PROFILE_INLINE static inline
#define EACH(index, count) for (int(index) = 0; (index) < (count); (index)++)
#define BARRIER() (void)0
#include "backend/stripes.h"

/* The row's ends repeat. */
KERNEL_INLINE floats load_clamped(const float *line, int64_t first, int64_t columns)
{
    if (first >= 0 && first + LANES <= columns) return load(line + first);
    float values[LANES];
    for (int lane = 0; lane < LANES; lane++) values[lane] = line[tl_clamp(first + lane, 0, columns - 1)];
    return load(values);
}

static int64_t replace_in_row(const tl_outliers *outliers, const float *const rows[3], int64_t columns,
                              float *line)
{
    ints counts = {0};
    for (int64_t column = 0; column < columns; column += LANES) {
        floats square[3][3];
        for (int i = 0; i < 3; i++)
            for (int j = 0; j < 3; j++) square[i][j] = load_clamped(rows[i], column + j - 1, columns);
        floats value = square[1][1], median = median_of_nine(square);
        ints stray = (median - value > outliers->below) | (value - median > outliers->above);
        counts -= stray & (lane_numbers() < (float)(columns - column));
        store_up_to(line + column, choose(stray, median, value), columns - column);
    }
    int64_t count = 0;
    for (int lane = 0; lane < LANES; lane++) count += counts[lane];
    return count;
}

KERNEL_APART void add_bands(floats values[TL_SORTED_VIEWS], float scale, float *levels, int64_t columns,
                            int64_t count)
{
    sort_views(values);
    for (int band = 0; band < TL_BANDS; band++, levels += columns) {
        floats sum = {0};
        for (int rank = 0; rank < TL_BAND_RANKS; rank++) sum += values[band * TL_BAND_RANKS + rank];
        store_up_to(levels, load_up_to(levels, count) + scale * sum, count);
    }
}

static void find_row_stripes(const tl_stripes *stripes, const tl_array *lines, int64_t row)
{
    int64_t views = lines->shape[0], columns = lines->shape[2], groups = tl_ceil_div(views, TL_SORTED_VIEWS);
    float *planes = stripes->work + row * TL_STRIPE_PLANES * columns;
    float *restrict activity = planes + TL_ACTIVITY * columns;
    memset(planes, 0, (size_t)(TL_FAULTY * columns) * sizeof *planes);
    for (int64_t i = 2; i < views; i++) {
        const float *before = tl_row_at(lines, stripes->order[i - 2], row),
                    *at = tl_row_at(lines, stripes->order[i - 1], row),
                    *after = tl_row_at(lines, stripes->order[i], row);
        for (int64_t c = 0; c < columns; c++) activity[c] += fabsf(before[c] - 2 * at[c] + after[c]);
    }
    for (int64_t c = 0; c < columns; c++) activity[c] /= (float)(views - 2);
    for (int64_t group = 0; group < groups; group++) {
        const float *members[TL_SORTED_VIEWS];
        for (int i = 0; i < TL_SORTED_VIEWS; i++)
            members[i] = tl_row_at(lines, stripes->order[tl_sorted_view(views, group, i)], row);
        for (int64_t c = 0; c < columns; c += LANES) {
            floats values[TL_SORTED_VIEWS];
            for (int i = 0; i < TL_SORTED_VIEWS; i++) values[i] = load_up_to(members[i] + c, columns - c);
            add_bands(values, 1 / (float)(groups * TL_BAND_RANKS), planes + TL_LEVELS * columns + c, columns,
                      columns - c);
        }
    }
    find_stripes(stripes, lines, row, planes);
}

static void subtract_stripes(const tl_stripes *stripes, const tl_array *lines, int64_t row,
                             int64_t first_view, int64_t views)
{
    int64_t columns = lines->shape[2], stride = lines->strides[0];
    const float *planes = stripes->work + row * TL_STRIPE_PLANES * columns,
                *faulty = planes + TL_FAULTY * columns;
    float *first = tl_row_at(lines, first_view, row);
    for (int64_t c = 0; c < columns; c += LANES) {
        floats levels[TL_BANDS], changes[TL_BANDS], gaps[TL_BANDS], slopes[TL_BANDS];
        for (int band = 0; band < TL_BANDS; band++) {
            levels[band] = load_up_to(planes + (TL_LEVELS + band) * columns + c, columns - c);
            changes[band] = load_up_to(planes + (TL_CHANGES + band) * columns + c, columns - c);
        }
        for (int band = 0; band + 1 < TL_BANDS; band++) {
            gaps[band] = larger(levels[band + 1] - levels[band], splat(TL_LEAST_BAND_GAP));
            slopes[band] = (changes[band + 1] - changes[band]) / gaps[band];
        }
        for (int64_t view = 0; view < views; view++) {
            floats value = load_up_to(first + view * stride + c, columns - c), change = changes[0];
            for (int band = 0; band + 1 < TL_BANDS; band++)
                change += slopes[band] * smaller(larger(value - levels[band], splat(0)), gaps[band]);
            store_up_to(first + view * stride + c, value - change, columns - c);
        }
    }
    for (int c = 0, sound[2]; c < columns; c++)
        if (faulty[c] != 0 && find_sound_columns(faulty, (int)columns, c, sound))
            for (int64_t view = 0; view < views; view++) bridge_column(first + view * stride, c, sound);
}
