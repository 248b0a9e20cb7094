#include "estimate/register/pictures.h"

tl_picture_scales tl_scale_pictures(tl_metric metric, const float *moving, const float *fixed, int64_t count)
{
    if (metric == TL_METRIC_CORRELATION)
        return (tl_picture_scales){metric, 0, tl_centre_values(moving, count),
                                   tl_centre_values(fixed, count)};
    const int bins = tl_bins_for(count);
    return (tl_picture_scales){metric, bins, tl_map_values(moving, count, 1, bins - 2),
                               tl_map_values(fixed, count, 0, bins)};
}

static double correlate(const tl_picture_scales *scales, float *moving, const float *fixed, int64_t count)
{
    double moments[TL_SUM_J] = {0};
    for (int64_t i = 0; i < count; i++) {
        const double f = tl_mapped(scales->fixed, fixed[i]), m = tl_mapped(scales->moving, moving[i]),
                     terms[] = {1, f, m, f * f, m * m, f * m};
        for (int k = 0; k < TL_SUM_J && !isnan(f + m); k++) moments[k] += terms[k];
    }
    const tl_correlation found = tl_correlate(moments);
    for (int64_t i = 0; i < count; i++) {
        const double slope = found.constant + found.by_f * tl_mapped(scales->fixed, fixed[i]) +
                             found.by_m * tl_mapped(scales->moving, moving[i]);
        moving[i] = isnan(slope) ? 0 : (float)(slope * scales->moving.scale);
    }
    return found.value;
}

/* The middle one of a pixel's three cells in the histogram, as in backend/comparing.h. */
static int cell_of(const tl_picture_scales *scales, float moving, float fixed, double *off)
{
    const double m = fmin(fmax(tl_mapped(scales->moving, moving), 1), scales->bins - 2), bin = round(m);
    *off = m - bin;
    return (int)tl_bin_of(scales->fixed, fixed, scales->bins) * scales->bins + (int)bin;
}

static double share_information(const tl_picture_scales *scales, float *moving, const float *fixed,
                                int64_t count)
{
    int64_t histogram[TL_MOST_BINS * TL_MOST_BINS] = {0};
    float scores[TL_MOST_BINS * TL_MOST_BINS];
    double off;
    for (int64_t i = 0; i < count; i++) {
        if (isnan(fixed[i] + moving[i])) continue;
        int64_t *cell = histogram + cell_of(scales, moving[i], fixed[i], &off);
        cell[-1] += llround((0.5 - off) * (0.5 - off) / 2 * TL_HISTOGRAM_UNIT);
        cell[0] += llround((0.75 - off * off) * TL_HISTOGRAM_UNIT);
        cell[1] += llround((0.5 + off) * (0.5 + off) / 2 * TL_HISTOGRAM_UNIT);
    }
    const double information = tl_mutual_information(histogram, scales->bins, scores);
    for (int64_t i = 0; i < count; i++) {
        const float m = tl_mapped(scales->moving, moving[i]),
                    *score = scores + cell_of(scales, moving[i], fixed[i], &off);
        const double slope = (0.5 - off) * (score[0] - score[-1]) + (0.5 + off) * (score[1] - score[0]);
        moving[i] = m >= 1 && m <= (float)(scales->bins - 2) && !isnan(fixed[i])
                        ? (float)(slope * scales->moving.scale)
                        : 0;
    }
    return information;
}

double tl_compare_pictures(const tl_picture_scales *scales, float *moving, const float *fixed, int64_t count)
{
    return (scales->metric == TL_METRIC_CORRELATION ? correlate : share_information)(scales, moving, fixed,
                                                                                     count);
}
