#include "estimate/register/metrics.h"

#include "core/order.h"

#include <stdlib.h>

enum { SORTED_VALUES = 2048, OUTLIERS_ONE_IN = 500, POINTS_TO_A_CELL = 16, FEWEST_BINS = 8 };

tl_correlation tl_correlate(const double moments[TL_SUM_J])
{
    const double count = moments[TL_SUM_1], f = moments[TL_SUM_F] / count, m = moments[TL_SUM_M] / count,
                 ff = moments[TL_SUM_FF] - count * f * f, mm = moments[TL_SUM_MM] - count * m * m,
                 fm = moments[TL_SUM_FM] - count * f * m;
    /* Below this, what is left of the sums is their rounding. */
    if (!(ff > 1e-5 * moments[TL_SUM_FF] && mm > 1e-5 * moments[TL_SUM_MM])) return (tl_correlation){0};
    const double by_f = copysign(1 / sqrt(ff * mm), fm), by_m = -by_f * fm / mm;
    return (tl_correlation){by_f * fm, -by_f * f - by_m * m, by_f, by_m};
}

double tl_mutual_information(const int64_t *histogram, int bins, float *scores)
{
    double rows[TL_MOST_BINS] = {0}, columns[TL_MOST_BINS] = {0}, total = 0, information = 0;
    for (int i = 0; i < bins * bins; i++) {
        rows[i / bins] += (double)histogram[i];
        columns[i % bins] += (double)histogram[i];
        total += (double)histogram[i];
    }
    for (int i = 0; i < bins * bins; i++) {
        /* An empty cell has no weight, and its score need only be finite. */
        const double ratio =
                         fmax((double)histogram[i], 1) * total / fmax(rows[i / bins] * columns[i % bins], 1),
                     share = total > 0 ? log(ratio) / total : 0;
        information += (double)histogram[i] * share;
        scores[i] = (float)(share * TL_HISTOGRAM_UNIT);
    }
    return information;
}

int tl_bins_for(int64_t points)
{
    return (int)tl_clamp((int64_t)sqrt((double)points / POINTS_TO_A_CELL), FEWEST_BINS, TL_MOST_BINS);
}

typedef struct spread {
    float lowest, highest;
    double mean;
} spread;

static spread spread_of(const float *values, int64_t count)
{
    spread all = {INFINITY, -INFINITY, 0};
    int64_t found = 0;
    for (int64_t i = 0; i < count; i++) {
        if (isnan(values[i])) continue;
        all.lowest = values[i] < all.lowest ? values[i] : all.lowest;
        all.highest = values[i] > all.highest ? values[i] : all.highest;
        all.mean += values[i];
        found++;
    }
    all.mean /= (double)tl_max(found, 1);
    return all;
}

/* Smoothing leaves a constant with a few roundings. */
static bool has_contrast(spread values)
{
    return values.highest - values.lowest > 16 * FLT_EPSILON * fabsf(values.highest) + 1e-30F;
}

tl_value_map tl_map_values(const float *values, int64_t count, double low, double high)
{
    double sample[SORTED_VALUES];
    size_t kept = 0;
    const int64_t taken = tl_min(count, SORTED_VALUES);
    for (int64_t i = 0; i < taken; i++) {
        sample[kept] =
            values[(int64_t)(((double)i + tl_uniform((uint64_t)i)) * (double)count / (double)taken)];
        if (!isnan(sample[kept])) kept++;
    }
    qsort(sample, kept, sizeof *sample, tl_compare_doubles);
    spread range = {0, 0, 0};
    if (kept > 0)
        range = (spread){(float)sample[kept / OUTLIERS_ONE_IN],
                         (float)sample[kept - 1 - kept / OUTLIERS_ONE_IN], 0};
    if (!has_contrast(range)) range = spread_of(values, count);
    if (!has_contrast(range)) return (tl_value_map){0, 0};
    const double scale = (high - low) / ((double)range.highest - range.lowest);
    return (tl_value_map){(float)(range.lowest - low / scale), (float)scale};
}

tl_value_map tl_centre_values(const float *values, int64_t count)
{
    const spread all = spread_of(values, count);
    return (tl_value_map){(float)all.mean, has_contrast(all) ? 1 / (all.highest - all.lowest) : 0};
}
