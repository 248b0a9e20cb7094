/* From values to the greys of a picture, through a window. */
#include <tomolith/radiograph.h>

#include "core/array.h"
#include "core/memory.h"
#include "core/order.h"
#include "core/range.h"

#include <math.h>
#include <stdlib.h>

static tl_status import_from_host(const tl_array *theirs, const char *name, tl_array *ours, tl_error *error)
{
    TL_TRY(tl_array_import(theirs, 0, name, ours, error));
    if (ours->device == TL_HOST) return TL_OK;
    return TL_FAIL(error, TL_ERROR_INPUT, "%s must be in host memory", name);
}

static double value_at(const tl_array *values, int64_t frame, int64_t row, int64_t column)
{
    return tl_element(values->data, values->type, tl_array_offset(values, frame, row, column));
}

static void complete_window(const tl_array *values, double window[2])
{
    tl_value_range range = tl_value_range_empty();
    tl_add_to_range(NULL, values, &range);
    if (range.lowest > range.highest) range.lowest = range.highest = 0;
    if (window[0] == TL_UNSET) window[0] = range.lowest;
    if (window[1] == TL_UNSET) window[1] = range.highest;
}

/* One finite value from each run of `step`, at a place that wanders so as not to follow a column. */
static int64_t sample_values(const tl_array *values, int64_t step, double *sample)
{
    static const double GOLDEN = 0.6180339887498949;
    const int64_t *shape = values->shape;
    int64_t count = 0;
    for (int64_t run = 0; run < tl_element_count(shape) / step; run++) {
        int64_t index = run * step + (int64_t)(fmod((double)run * GOLDEN, 1) * (double)step),
                row = index / shape[2];
        sample[count] = value_at(values, row / shape[1], row % shape[1], index % shape[2]);
        count += isfinite(sample[count]) != 0;
    }
    return count;
}

tl_status tl_find_window(const tl_array *values, double clipped_share, double window[2], tl_error *error)
{
    enum { MOST_SAMPLES = 1 << 20 };
    tl_array from;
    TL_TRY(import_from_host(values, "the values", &from, error));
    if (!(clipped_share >= 0 && clipped_share < 0.5))
        return TL_FAIL(error, TL_ERROR_INPUT, "the clipped share is %g, but must be at least 0 and below 0.5",
                       clipped_share);
    if (!window || !isfinite(window[0]) || !isfinite(window[1]))
        return TL_FAIL(error, TL_ERROR_INPUT, "the window's ends must be two finite numbers");
    const bool finds_low = window[0] == TL_UNSET, finds_high = window[1] == TL_UNSET;
    if (!finds_low && !finds_high) return TL_OK;
    int64_t total = tl_element_count(from.shape), step = tl_ceil_div(total, MOST_SAMPLES);
    double *sorted = tl_allocate(total / step, sizeof *sorted, error);
    if (!sorted) return TL_ERROR_MEMORY;
    int64_t count = sample_values(&from, step, sorted);
    if (count == 0) sorted[count++] = 0;
    qsort(sorted, (size_t)count, sizeof *sorted, tl_compare_doubles);
    int64_t last = count - 1, clipped = (int64_t)(clipped_share * (double)count);
    if (sorted[clipped] == sorted[last - clipped]) clipped = 0; /* nothing else differs */
    if (finds_low) window[0] = sorted[clipped];
    if (finds_high) window[1] = sorted[last - clipped];
    free(sorted);
    if (window[0] < window[1]) return TL_OK;
    if (finds_high)
        window[1] = window[0] + (window[0] != 0 ? fabs(window[0]) : 1);
    else
        window[0] = window[1] - (window[1] != 0 ? fabs(window[1]) : 1);
    return TL_OK;
}

tl_status tl_convert_to_greys(const tl_array *values, double window[2], const tl_array *greys,
                              tl_error *error)
{
    tl_array from, to;
    TL_TRY(import_from_host(values, "the values", &from, error));
    TL_TRY(import_from_host(greys, "the greys", &to, error));
    TL_TRY(tl_array_expect_shape(&to, from.shape, "the greys", error));
    if (to.type != TL_UINT8 && to.type != TL_UINT16)
        return TL_FAIL(error, TL_ERROR_INPUT, "the greys must be uint8 or uint16");
    if (!window || !isfinite(window[0]) || !isfinite(window[1]))
        return TL_FAIL(error, TL_ERROR_INPUT, "the window's ends must be two finite numbers");
    if (window[0] == TL_UNSET || window[1] == TL_UNSET) complete_window(&from, window);
    const double white = to.type == TL_UINT8 ? UINT8_MAX : UINT16_MAX;
    const double low = window[0], scale = window[1] == low ? 0 : white / (window[1] - low);
    for (int64_t frame = 0; frame < from.shape[0]; frame++)
        for (int64_t row = 0; row < from.shape[1]; row++)
            for (int64_t column = 0; column < from.shape[2]; column++) {
                double level = (value_at(&from, frame, row, column) - low) * scale;
                long grey = level > 0 ? lrint(level < white ? level : white) : 0;
                int64_t at = tl_array_offset(&to, frame, row, column);
                if (to.type == TL_UINT8)
                    ((uint8_t *)to.data)[at] = (uint8_t)grey;
                else
                    ((uint16_t *)to.data)[at] = (uint16_t)grey;
            }
    return TL_OK;
}
