/* A flaw of the detector stays in its column, so it would match its own mirror image there. Every step here
 * treats left and right alike, which keeps the centre where it is. */
#include "estimate/centre/bands.h"

#include "core/memory.h"

#include <stdlib.h>

enum { STRIPE_REACH = 4, AVERAGED_VIEWS = 64, TASK_VIEWS = 8 };

/* A column is dead if it stands out from its neighbours by this many times the mean of all columns. */
static const float DEAD_RATIO = 12;

typedef struct cleaning {
    tl_bands *bands;
    int64_t columns;
    float *stripes; /* [plane][band][columns]; NaN for a dead column */
    float *scratch; /* a line for each worker */
} cleaning;

static bool is_sound(float value) { return fabsf(value) <= 1e10F; }

static void fill_holes(float *line, int64_t columns)
{
    int holes = 0;
    for (int64_t i = 0; i < columns; i++) holes |= !is_sound(line[i]);
    for (int64_t first = 0, end = 0; holes && first < columns; first = ++end) {
        while (end < columns && !is_sound(line[end])) end++;
        float right = end < columns ? line[end] : 0, left = first > 0 ? line[first - 1] : right;
        if (end == columns) right = left;
        for (int64_t i = first; i < end; i++)
            line[i] = left + (right - left) * (float)(i - first + 1) / (float)(end - first + 1);
    }
}

static float least(float a, float b) { return a < b ? a : b; }
static float most(float a, float b) { return a > b ? a : b; }

static float middle_of(float a, float b, float c) { return most(least(a, b), least(most(a, b), c)); }

/* By exchanges, which have no branches. `values` has 2 * `reach` + 1 numbers. */
static float median_of(const float *values, int64_t reach)
{
    float sorted[2 * STRIPE_REACH + 1];
    for (int64_t i = 0; i <= 2 * reach; i++) {
        float carried = values[i];
        for (int64_t j = 0; j < i; j++) {
            float larger = most(sorted[j], carried);
            sorted[j] = least(sorted[j], carried);
            carried = larger;
        }
        sorted[i] = carried;
    }
    return sorted[reach];
}

static void average_views(const cleaning *self, int64_t sinogram, int64_t first, int64_t views, float *mean)
{
    int64_t columns = self->columns, count = tl_min(views, AVERAGED_VIEWS);
    memset(mean, 0, (size_t)columns * sizeof *mean);
    for (int64_t i = 0; i < count; i++) {
        float *line = tl_band_line(self->bands, 0, 0, sinogram, first + i * views / count);
        fill_holes(line, columns);
        for (int64_t column = 0; column < columns; column++) mean[column] += line[column] / (float)count;
    }
}

/* The worst columns are left out of the second round's mean, so that they do not hide the others. */
static void mark_dead(float *stripes, int64_t columns)
{
    for (int round = 0; round < 2; round++) {
        float total = 0;
        for (int64_t i = 0; i < columns; i++) total += isnan(stripes[i]) ? 0 : fabsf(stripes[i]);
        for (int64_t i = 0; i < columns; i++)
            if (fabsf(stripes[i]) > DEAD_RATIO * total / (float)columns) stripes[i] = NAN;
    }
}

/* A stripe is what stands out alike in both halves of the views. The object's details change sides. */
static void find_stripes(void *argument, int64_t sinogram, int worker)
{
    const cleaning *self = argument;
    int64_t columns = self->columns, views = self->bands->pairing->view_count / 2;
    float *mean = self->scratch + worker * columns, *stripes = self->stripes + sinogram * columns;
    for (int64_t half = 0; half < 2; half++) {
        average_views(self, sinogram, half * views, views, mean);
        for (int64_t i = 0; i < columns; i++) {
            int64_t reach = tl_min(STRIPE_REACH, tl_min(i, columns - 1 - i));
            float excess = mean[i] - median_of(mean + i - reach, reach);
            stripes[i] = half == 0 ? excess : middle_of(stripes[i], excess, 0);
        }
    }
    mark_dead(stripes, columns);
}

/* A median of three against stray pixels, and then a blur, so that linear interpolation is accurate. */
static void smooth(float *restrict line, float *restrict medians, int64_t columns)
{
    for (int64_t i = 1; i < columns - 1; i++) medians[i] = middle_of(line[i - 1], line[i], line[i + 1]);
    line[0] = medians[0] = medians[1];
    line[columns - 1] = medians[columns - 1] = medians[columns - 2];
    for (int64_t i = 1; i < columns - 1; i++)
        line[i] = 0.5F * medians[i] + 0.25F * (medians[i - 1] + medians[i + 1]);
}

static void halve(const float *restrict fine, int64_t fine_width, float *restrict coarse)
{
    int64_t last = fine_width / 2 - 1;
    coarse[0] = (4 * fine[0] + 3 * fine[1] + fine[2]) / 8;
    for (int64_t i = 1; i < last; i++)
        coarse[i] = (fine[2 * i - 1] + 3 * (fine[2 * i] + fine[2 * i + 1]) + fine[2 * i + 2]) / 8;
    coarse[last] = (fine[2 * last - 1] + 3 * fine[2 * last] + 4 * fine[2 * last + 1]) / 8;
}

static void clean_lines(void *argument, int64_t task, int worker)
{
    const cleaning *self = argument;
    const tl_bands *bands = self->bands;
    int64_t columns = self->columns, views = bands->pairing->view_count;
    int64_t end = tl_min((task + 1) * TASK_VIEWS, bands->planes * bands->count * views);
    for (int64_t index = task * TASK_VIEWS; index < end; index++) {
        float *line = tl_band_line(bands, 0, 0, 0, index);
        const float *stripes = self->stripes + index / views * columns;
        for (int64_t i = 0; i < columns; i++) line[i] -= stripes[i];
        fill_holes(line, columns);
        smooth(line, self->scratch + worker * columns, columns);
        for (int64_t level = 1; level < bands->level_count; level++)
            halve(tl_band_line(bands, level - 1, 0, 0, index), bands->levels[level - 1].width,
                  tl_band_line(bands, level, 0, 0, index));
    }
}

tl_status tl_clean_bands(tl_bands *bands, tl_error *error)
{
    tl_pool *pool = bands->input->context->pool;
    int64_t columns = bands->levels[0].width, sinograms = bands->planes * bands->count;
    cleaning self = {bands, columns, tl_allocate(sinograms * columns, sizeof(float), error),
                     tl_allocate(tl_pool_size(pool) * columns, sizeof(float), error)};
    bool allocated = self.stripes && self.scratch;
    if (allocated) {
        tl_pool_run(pool, sinograms, find_stripes, &self);
        tl_pool_run(pool, tl_ceil_div(sinograms * bands->pairing->view_count, TASK_VIEWS), clean_lines,
                    &self);
    }
    free(self.stripes);
    free(self.scratch);
    return allocated ? TL_OK : TL_ERROR_MEMORY;
}
