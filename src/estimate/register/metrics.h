/* Correlation and mutual information, from the sums of backend/comparing.h. */
#pragma once

#include "backend/comparing.h"

/* The derivative by one moving value m, whose fixed value is f, is constant + by_f * f + by_m * m. */
typedef struct tl_correlation {
    double value; /* the coefficient's magnitude */
    double constant, by_f, by_m;
} tl_correlation;

/* All zeros if either image is constant. */
tl_correlation tl_correlate(const double moments[TL_SUM_J]);

/* In nats. The derivative of `scores` along a row is that of the information by one point's moving value. */
double tl_mutual_information(const int64_t *histogram, int bins, float *scores);

/* As many as this many points can fill. */
int tl_bins_for(int64_t points);

/* Takes a value to (value - offset) * scale. */
typedef struct tl_value_map {
    float offset, scale;
} tl_value_map;

/* Takes all but the outliers of some values to between `low` and `high`. NaNs are passed over. The scale is 0
 * if they are constant. */
tl_value_map tl_map_values(const float *values, int64_t count, double low, double high);

/* The same, so that their mean is about 0, which keeps sums of floats from cancelling. */
tl_value_map tl_centre_values(const float *values, int64_t count);

static inline float tl_mapped(tl_value_map map, float value) { return (value - map.offset) * map.scale; }

/* The row of the histogram, for a map to between 0 and `bins`. */
static inline float tl_bin_of(tl_value_map map, float value, int bins)
{
    const float at = tl_mapped(map, value);
    return at > 0 ? (float)(int)(at < (float)bins ? at : (float)(bins - 1)) : 0;
}
