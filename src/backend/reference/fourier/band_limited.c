/* What gridding.h computes, summed view by view with no transform. */
#include "backend/gridding.h"
#include "backend/reference/reference.h"
#include "core/memory.h"

#include <stdlib.h>

enum { PHASES = 1024, ENTRIES = TL_FOURIER_REACH * PHASES + 2 };

/* The hat, convolved by Simpson's rule with a sinc under a Gaussian. */
double *tl_reference_band_limited_hat(tl_error *error)
{
    enum { STEPS = 32 };
    double *hat = tl_allocate(2 * ENTRIES + PHASES, sizeof *hat, error);
    if (!hat) return NULL;
    double *sinc = hat + ENTRIES;
    for (int i = 0; i < ENTRIES + PHASES; i++) {
        const double t = TL_PI * i / PHASES;
        sinc[i] =
            (i ? sin(2 * TL_FOURIER_EDGE * t) / t : 2 * TL_FOURIER_EDGE) * exp(-pow(TL_FOURIER_FALL * t, 2));
    }
    for (int i = 0; i < ENTRIES; i++)
        for (int step = -STEPS; step <= STEPS; step++)
            hat[i] += (step % 2 ? 4. : 2.) / (3 * STEPS) * (1 - (double)abs(step) / STEPS) *
                      sinc[abs(i + step * (PHASES / STEPS))];
    return hat;
}

static double read_row(const double *hat, const float *row, int64_t columns, double column)
{
    double sum = 0;
    for (int64_t at = tl_max((int64_t)ceil(column - TL_FOURIER_REACH), 0);
         at < columns && (double)at <= column + TL_FOURIER_REACH; at++) {
        const double place = fabs(column - (double)at) * PHASES;
        const int entry = (int)place;
        sum += row[at] * (hat[entry] + (place - entry) * (hat[entry + 1] - hat[entry]));
    }
    return sum;
}

double tl_reference_fourier_voxel(const double *hat, const tl_backprojection *problem,
                                  const tl_view_batch *views, int64_t x, int64_t y, int64_t z)
{
    double sum = 0;
    for (int64_t view = 0; view < views->count; view++) {
        const tl_view_map *map = &problem->maps[view];
        const double column = tl_linear_form(map->column, (double)x, (double)y, (double)z),
                     row = tl_linear_form(map->row, (double)x, (double)y, (double)z);
        const int64_t top = (int64_t)floor(row);
        for (int64_t r = tl_max(top, 0); r <= tl_min(top + 1, problem->rows - 1); r++)
            sum += (1 - fabs(row - (double)r)) *
                   read_row(hat, views->data + (view * problem->rows + r) * views->pitch, problem->columns,
                            column);
    }
    return sum;
}

typedef struct summing {
    const tl_gridding *job;
    double *hat;
    int64_t done; /* lines */
} summing;

static void fill_line(void *argument, int64_t index, int worker)
{
    (void)worker;
    const summing *self = argument;
    const tl_gridding *job = self->job;
    const int64_t *size = job->problem.size, line = job->first * size[1] + self->done + index;
    for (int64_t x = 0; x < size[0]; x++)
        job->volume[line * size[0] + x] = (float)tl_reference_fourier_voxel(
            self->hat, &job->problem, &job->filtered, x, line % size[1], line / size[1]);
}

tl_status tl_reference_gridding(tl_context *context, const tl_gridding *job, tl_error *error)
{
    summing self = {job, tl_reference_band_limited_hat(error), 0};
    if (!self.hat) return TL_ERROR_MEMORY;
    tl_status status = TL_OK;
    for (const int64_t lines = job->count * job->problem.size[1]; status == TL_OK && self.done < lines;) {
        const int64_t count = tl_min(tl_pool_size(context->pool), lines - self.done);
        tl_pool_run(context->pool, count, fill_line, &self);
        self.done += count;
        status = tl_gridding_progress(job->progress, (double)self.done / (double)lines, error);
    }
    free(self.hat);
    return status;
}
