/* The sums behind a registration's metric and its gradient, straight from the moving volume.
 *
 * Each point (x, y, z) has the fixed image's value f. The volume is read trilinearly at map * (x, y, z, 1),
 * and m is (that - offset) * scale. A point is left out if it lies beyond the outer voxels' centres or reads
 * NaN. J is the derivative of m by the entries of the map. */
#pragma once

#include "backend/backend.h"

enum { TL_MOST_BINS = 32, TL_HISTOGRAM_UNIT = 1 << 19 };

/* Places in the sums of one part. */
enum {
    TL_SUM_1,
    TL_SUM_F,
    TL_SUM_M,
    TL_SUM_FF,
    TL_SUM_MM,
    TL_SUM_FM,
    TL_SUM_J,
    TL_SUM_FJ = TL_SUM_J + 12,
    TL_SUM_MJ = TL_SUM_FJ + 12,
    TL_SUM_COUNT = TL_SUM_MJ + 12
};

/* In the last two, f is the number of a row of bins. m is clamped to between 1 and bins - 2, and shared among
 * three bins of that row by a quadratic B-spline. Integers make the histogram the same in any order. */
typedef enum tl_comparison {
    TL_COMPARE_MOMENTS,   /* all the sums */
    TL_COMPARE_HISTOGRAM, /* no sums, but the joint histogram, in which a point weighs TL_HISTOGRAM_UNIT */
    TL_COMPARE_SCORES     /* at TL_SUM_J, the derivative of the points' scores; the other sums are zero */
} tl_comparison;

/* Pointers are to device memory. */
typedef struct tl_comparing {
    tl_comparison kind;
    const float *volume;
    int64_t size[3];     /* each at least 2 */
    const float *points; /* [4][count]: x, y, z and f */
    int64_t count, parts;
    tl_affine map;
    float offset, scale;
    int bins;
    const float *scores; /* [bins][bins] */
    double *sums;        /* [parts][TL_SUM_COUNT] */
    int64_t *histogram;  /* [bins][bins] */
} tl_comparing;

/* The points of one part. */
TL_INLINE tl_span tl_compared_part(const tl_comparing *job, int64_t part)
{
    const tl_span span = {job->count * part / job->parts, job->count * (part + 1) / job->parts};
    return span;
}
