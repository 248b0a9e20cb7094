/* The definition of comparing.h. */
#include "backend/comparing.h"
#include "backend/reference/reference.h"

/* NaN for a point that is left out. */
static double read_volume(const tl_comparing *job, const double point[4], double slope[3])
{
    int64_t cell[3];
    double fraction[3], value = 0;
    for (int i = 0; i < 3; i++) {
        const double at = tl_linear_form(job->map.rows[i], point[0], point[1], point[2]);
        if (!(at >= 0 && at <= (double)(job->size[i] - 1))) return NAN;
        cell[i] = tl_min((int64_t)at, job->size[i] - 2);
        fraction[i] = at - (double)cell[i];
    }
    for (int corner = 0; corner < 8; corner++) {
        const int far[] = {corner & 1, corner >> 1 & 1, corner >> 2};
        const double voxel =
            job->volume[((cell[2] + far[2]) * job->size[1] + cell[1] + far[1]) * job->size[0] + cell[0] +
                        far[0]];
        double weights[3];
        for (int i = 0; i < 3; i++) weights[i] = far[i] ? fraction[i] : 1 - fraction[i];
        value += weights[0] * weights[1] * weights[2] * voxel;
        for (int i = 0; i < 3; i++)
            slope[i] += (far[i] ? voxel : -voxel) * weights[(i + 1) % 3] * weights[(i + 2) % 3] * job->scale;
    }
    return (value - job->offset) * job->scale;
}

static double spline(double at)
{
    const double outer = fmax(1.5 - fabs(at), 0);
    return fabs(at) < 0.5 ? 0.75 - at * at : outer * outer / 2;
}

static double spline_slope(double at) { return fmax(1 - fabs(at + 0.5), 0) - fmax(1 - fabs(at - 0.5), 0); }

static void add_point(const tl_comparing *job, int64_t index, double *sums)
{
    const float *column = job->points + index;
    const double point[] = {column[0], column[job->count], column[2 * job->count], 1},
                 f = column[3 * job->count];
    double slope[3] = {0, 0, 0}, factors[3] = {0, 0, 0};
    const double m = read_volume(job, point, slope), clamped = fmin(fmax(m, 1), job->bins - 2);
    if (isnan(m)) return;
    if (job->kind == TL_COMPARE_MOMENTS) {
        const double moments[] = {1, f, m, f * f, m * m, f * m};
        for (int i = 0; i < TL_SUM_J; i++) sums[i] += moments[i];
        memcpy(factors, moments, sizeof factors);
    }
    for (int bin = 0; bin < job->bins; bin++) {
        if (job->kind == TL_COMPARE_HISTOGRAM)
            job->histogram[(int)f * job->bins + bin] += llround(spline(clamped - bin) * TL_HISTOGRAM_UNIT);
        if (job->kind == TL_COMPARE_SCORES && m == clamped)
            factors[0] += spline_slope(m - bin) * job->scores[(int)f * job->bins + bin];
    }
    for (int i = 0; i < 36; i++) sums[TL_SUM_J + i] += factors[i / 12] * slope[i / 4 % 3] * point[i % 4];
}

tl_status tl_reference_compare(tl_context *context, const tl_comparing *job, tl_error *error)
{
    (void)context;
    (void)error;
    const bool counts = job->kind == TL_COMPARE_HISTOGRAM;
    if (counts) memset(job->histogram, 0, sizeof *job->histogram * (size_t)job->bins * (size_t)job->bins);
    for (int64_t part = 0; part < job->parts; part++) {
        const tl_span points = tl_compared_part(job, part);
        double sums[TL_SUM_COUNT] = {0};
        for (int64_t i = points.first; i < points.end; i++) add_point(job, i, sums);
        if (!counts) memcpy(job->sums + part * TL_SUM_COUNT, sums, sizeof sums);
    }
    return TL_OK;
}
