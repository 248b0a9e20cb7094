#include "estimate/calibrate/frames.h"

#include "core/numbers.h"
#include "geometry/grid.h"

typedef float scales __attribute__((vector_size(TL_RAMP_SCALES * sizeof(float))));

tl_ramp tl_ramp_for(int64_t rows, int64_t columns, bool along_rows, double highest)
{
    tl_ramp ramp = along_rows ? (tl_ramp){rows, columns, columns, 1, {0}, 0}
                              : (tl_ramp){columns, 1, rows, columns, {0}, 0};
    const double lowest = fmin(TL_PI / (double)ramp.length, highest);
    for (int i = 0; i < TL_RAMP_SCALES; i++)
        ramp.decays[i] = (float)exp(-lowest * pow(highest / lowest, i / (TL_RAMP_SCALES - 1.0)));
    ramp.floor = (float)lowest;
    return ramp;
}

static float total(scales sums) { return (sums[0] + sums[1]) + (sums[2] + sums[3]); }

static float mean_of(const float *frame, int64_t count)
{
    double sums[4] = {0};
    int64_t i = 0;
    for (; i + 4 <= count; i += 4)
        for (int lane = 0; lane < 4; lane++) sums[lane] += frame[i + lane];
    for (; i < count; i++) sums[0] += frame[i];
    return (float)((sums[0] + sums[1] + sums[2] + sums[3]) / (double)count);
}

/* Differences, then a sum of two-sided exponentials whose spectrum falls as 1 / f, then differences again. */
double tl_apply_ramp(const tl_ramp *ramp, const float *from, float *to)
{
    const float faintest = 1e-20F; /* keeps a decay from the slow numbers near zero */
    const int64_t stride = ramp->stride, last = ramp->length - 1;
    float rising[TL_LONGEST_RAMP];
    scales decays;
    memcpy(&decays, ramp->decays, sizeof decays);
    const float mean = mean_of(from, ramp->lines * ramp->length);
    double product = 0;
    for (int64_t line = 0; line < ramp->lines; line++, from += ramp->line_stride, to += ramp->line_stride) {
        scales sums = {0};
        for (int64_t i = 0; i < last; i++) {
            sums = sums * decays + (from[(i + 1) * stride] - from[i * stride] + faintest);
            rising[i] = total(sums);
        }
        sums = (scales){0};
        float later = 0, sum = 0;
        for (int64_t i = last - 1; i >= 0; i--) {
            const float slope = from[(i + 1) * stride] - from[i * stride], smoothed = rising[i] + total(sums);
            sums = (sums + (slope + faintest)) * decays;
            const float level = from[(i + 1) * stride] - mean;
            sum += slope * smoothed + ramp->floor * level * level;
            to[(i + 1) * stride] = smoothed - later + ramp->floor * level;
            later = smoothed;
        }
        const float level = from[0] - mean;
        to[0] = ramp->floor * level - later;
        product += sum + ramp->floor * level * level;
    }
    return product;
}

double tl_frame_dot(const float *a, const float *b, int64_t count)
{
    enum { LANES = 16, RUN = 64 * LANES }; /* floats add up a run, and a double the runs */
    double sum = 0;
    int64_t i = 0;
    while (i + LANES <= count) {
        float sums[LANES] = {0};
        for (const int64_t end = tl_min(i + RUN, count); i + LANES <= end; i += LANES)
            for (int lane = 0; lane < LANES; lane++) sums[lane] += a[i + lane] * b[i + lane];
        for (int lane = 0; lane < LANES; lane++) sum += sums[lane];
    }
    for (; i < count; i++) sum += a[i] * b[i];
    return sum;
}

/* Of the fourth order, but near the ends. */
static inline float slope_at(const float *at, int64_t stride, int64_t index, int64_t count)
{
    if (index >= 2 && index < count - 2)
        return (8 * (at[stride] - at[-stride]) - (at[2 * stride] - at[-2 * stride])) * (1.0F / 12);
    const int64_t before = index > 0, after = index < count - 1;
    return (at[after * stride] - at[-before * stride]) / (float)tl_max(before + after, 1);
}

void tl_frame_derivative(const tl_scan_options *scan, const double sizes[2], int mode, const float *frame,
                         float *derivative)
{
    const int64_t rows = scan->rows, columns = scan->columns;
    const double turn = mode == TL_MODE_TURN ? tl_radians(1) : 0, aspect = scan->pixel[1] / scan->pixel[0];
    const float lift = (float)(turn / aspect),
                first_lift = (float)((mode == TL_MODE_ROW ? -1 / sizes[1] : 0) - lift * scan->axis_column);
    for (int64_t row = 0; row < rows; row++) {
        const float across = (float)((mode == TL_MODE_COLUMN ? -1 / sizes[0] : 0) -
                                     turn * aspect * ((double)row - scan->central_row));
        for (int64_t column = 0, i = row * columns; column < columns; column++, i++)
            derivative[i] = across * slope_at(frame + i, 1, column, columns) +
                            (first_lift + lift * (float)column) * slope_at(frame + i, columns, row, rows);
    }
}

void tl_spin_derivative(const tl_grid *grid, const float *slice, float *derivative)
{
    const int64_t *size = grid->size;
    for (int64_t y = 0; y < size[1]; y++) {
        const float along_x = (float)(-tl_grid_position(grid, 1, (double)y) / grid->voxel[0]);
        for (int64_t x = 0, i = y * size[0]; x < size[0]; x++, i++)
            derivative[i] = along_x * slope_at(slice + i, 1, x, size[0]) +
                            (float)(tl_grid_position(grid, 0, (double)x) / grid->voxel[1]) *
                                slope_at(slice + i, size[0], y, size[1]);
    }
}
