/* The steps from raw frames to corrected line integrals.
 *
 * `lines` are float32 [view][row][column] in device memory, and each view of them is contiguous. Every
 * pointer is to device memory. No step's result in a row depends on where that row lies in the array. */
#pragma once

#include "backend/filtering.h"
#include "core/array.h"
#include <tomolith/context.h>

TL_INLINE float *tl_row_at(const tl_array *lines, int64_t view, int64_t row)
{
    return (float *)lines->data + tl_array_offset(lines, view, row, 0);
}

/* A view's flat is group `first`, moved by `share` towards the next. */
typedef struct tl_flat_blend {
    int32_t first;
    float share;
} tl_flat_blend;

typedef struct tl_levels {
    bool intensities;
    float air;                   /* the flat, where that is NULL */
    const float *flat, *dark;    /* [row][column]; or NULL */
    int64_t flat_stride;         /* from one group's flat to the next */
    const tl_flat_blend *blends; /* one for each view; or NULL */
} tl_levels;

TL_INLINE float tl_blend_flats(const float *flat, int64_t stride, tl_flat_blend blend)
{
    const float *first = flat + blend.first * stride;
    return blend.share > 0 ? *first + blend.share * (first[stride] - *first) : *first;
}

/* A pixel that lies more than `below` under the median of its 3 x 3 square, or more than `above` over it,
 * takes that median. The edges repeat. */
typedef struct tl_outliers {
    float below, above;
    int64_t first_row; /* of the source, where the result begins */
} tl_outliers;

/* A column is sorted in groups of TL_SORTED_VIEWS views, which are each spread over the whole scan. A band is
 * an equal share of the ranks, and a column's level in it is the mean over all groups. backend/stripes.h
 * turns levels into changes. */
enum { TL_SORTED_VIEWS = 64, TL_BANDS = 8, TL_BAND_RANKS = TL_SORTED_VIEWS / TL_BANDS };

/* A row's work memory is these planes, each as long as the row. */
enum {
    TL_LEVELS = 0,
    TL_CHANGES = TL_BANDS,
    TL_ACTIVITY = 2 * TL_BANDS, /* the mean size of a column's second difference from view to view */
    TL_FAULTY,                  /* not 0 in a column that its neighbours replace */
    TL_STRIPE_SCRATCH,
    TL_STRIPE_PLANES = TL_STRIPE_SCRATCH + 2 * TL_BANDS
};

/* Two bands' levels count as at least this far apart. */
#define TL_LEAST_BAND_GAP 1e-3F

typedef struct tl_stripes {
    int width, large_width;
    float snr;
    const int32_t *order; /* the views, by angle */
    const float *axes;    /* for each row, the column that the axis lands on */
    float *work;          /* [row][TL_STRIPE_PLANES][column] */
} tl_stripes;

/* The place in the order of a group's view. A few come up twice, so that all groups are full. */
TL_INLINE int64_t tl_sorted_view(int64_t views, int64_t group, int member)
{
    int64_t groups = tl_ceil_div(views, TL_SORTED_VIEWS);
    return (member * groups + group) * views / (groups * TL_SORTED_VIEWS);
}

/* Paganin's filter on the transmission: 1 / (1 - a^2 Dxx - b^2 Dyy), where D is a second difference and a and
 * b are lengths in pixels. Rows are transformed on a circle, on which their ends repeat. Each frequency then
 * becomes a sum over nearby rows, with weights that fall by `decay` for each row. The edge rows repeat. */
typedef struct tl_phase_tap {
    float decay, gain; /* `gain` also divides by the circle's length */
    int32_t reach;     /* in rows; it does not rise with the frequency */
} tl_phase_tap;

typedef struct tl_phase {
    int64_t length;           /* of the circle: a power of two */
    const tl_phase_tap *taps; /* for frequencies 0 to length / 2 */
    const float *turns;       /* the cosine and sine of -pi k / half, at 2 (half + k), for half < length */
    float *work;              /* 4 floats for each point of the circle, row, and pair of views */
} tl_phase;

/* Transmissions are kept within this of 1, as a logarithm. */
#define TL_PHASE_RANGE 20.0F

/* The column whose value stands at this point of the circle. */
TL_INLINE int64_t tl_circle_column(int64_t point, int64_t columns, int64_t length)
{
    return 2 * point < columns + length ? tl_min(point, columns - 1) : 0;
}

enum { TL_MOST_TERMS = 8 };

typedef struct tl_polynomial {
    float terms[TL_MOST_TERMS]; /* of the powers from 1 up */
} tl_polynomial;

TL_INLINE float tl_polynomial_at(const tl_polynomial *polynomial, float value)
{
    float sum = 0;
    for (int i = TL_MOST_TERMS - 1; i >= 0; i--) sum = (sum + polynomial->terms[i]) * value;
    return sum;
}

typedef struct tl_air_line {
    float first, slope; /* at column 0, and for each column */
} tl_air_line;

/* From the sums of a row's first and last columns. */
TL_INLINE tl_air_line tl_fit_air(const int64_t columns[2], int64_t width, double left, double right)
{
    left /= (double)tl_max(columns[0], 1);
    right /= (double)tl_max(columns[1], 1);
    tl_air_line line = {(float)(left + right), 0};
    if (!columns[0] || !columns[1]) return line;
    double slope = (right - left) / ((double)width - (double)(columns[0] + columns[1]) / 2);
    line.first = (float)(left - slope * (double)(columns[0] - 1) / 2);
    line.slope = (float)slope;
    return line;
}

TL_INLINE float tl_binned(const tl_array *from, const int64_t across[2], int64_t view, int64_t row,
                          int64_t column)
{
    const float *corner = tl_row_at(from, view, row * across[1]) + column * across[0] * from->strides[2];
    float sum = 0;
    for (int64_t i = 0; i < across[1]; i++)
        for (int64_t j = 0; j < across[0]; j++) sum += corner[tl_array_offset(from, 0, i, j)];
    return sum / (float)(across[0] * across[1]);
}

typedef struct tl_correction_table {
    /* Steps 1 and 2 of filtering.h. `frames` has any type and strides. Adds to `repaired`, unless NULL. */
    tl_status (*integrals)(tl_context *context, const tl_levels *levels, const tl_array *frames,
                           const tl_array *lines, int64_t *repaired, tl_error *error);
    /* Adds to `replaced`. */
    tl_status (*replace_outliers)(tl_context *context, const tl_outliers *outliers, const tl_array *from,
                                  const tl_array *lines, int64_t *replaced, tl_error *error);
    /* Subtracts from each row the line through the means of its first and last columns, or the one mean. */
    tl_status (*level_air)(tl_context *context, const int64_t columns[2], const tl_array *lines,
                           tl_error *error);
    /* Means of `across` columns and rows. Both arrays are float32, with any strides. */
    tl_status (*bin)(tl_context *context, const int64_t across[2], const tl_array *from, const tl_array *to,
                     tl_error *error);
    /* Each value loses its column's change, interpolated between the bands' levels. Then each faulty column
     * takes the line between the nearest sound ones, within TL_REPAIR_REACH. It needs three views. */
    tl_status (*remove_stripes)(tl_context *context, const tl_stripes *stripes, const tl_array *lines,
                                tl_error *error);
    tl_status (*retrieve_phase)(tl_context *context, const tl_phase *phase, const tl_array *lines,
                                tl_error *error);
    tl_status (*apply_polynomial)(tl_context *context, const tl_polynomial *polynomial, const tl_array *lines,
                                  tl_error *error);
} tl_correction_table;
