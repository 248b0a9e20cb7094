/* Posed projections on the host, a row of pixels to a task. */
#include "backend/backend.h"
#include "backend/posed_ray.h"
#include "core/memory.h"

#include <stdlib.h>

static tl_plane_sums sum_planes(const tl_posing *job, const tl_posed_ray *ray, int64_t first, int64_t end)
{
    const int axes[] = {tl_plane_axis(ray->axis, 0), tl_plane_axis(ray->axis, 1), ray->axis};
    const int64_t *size = job->space.size, strides[] = {1, size[0], size[0] * size[1]};
    const int64_t width = size[axes[0]], height = size[axes[1]], right = strides[axes[0]],
                  up = strides[axes[1]], onward = strides[axes[2]];
    const int64_t *start = ray->walk.start, *step = ray->walk.step;
    tl_plane_sums sums = {0};
    for (int64_t n = first; n < end; n++) {
        const int64_t at[] = {start[0] + n * step[0], start[1] + n * step[1]}, a = at[0] >> 32,
                      b = at[1] >> 32;
        double corners[4];
        for (int i = 0; i < 4; i++) {
            const int64_t x = a + i % 2, y = b + i / 2;
            corners[i] = x >= 0 && x < width && y >= 0 && y < height
                             ? job->volume[n * onward + x * right + y * up]
                             : 0;
        }
        const double across = (uint32_t)at[0] / TL_FIXED_ONE, rise = (uint32_t)at[1] / TL_FIXED_ONE,
                     low_slope = corners[1] - corners[0], high_slope = corners[3] - corners[2],
                     low = corners[0] + across * low_slope, high = corners[2] + across * high_slope,
                     slope[] = {low_slope + rise * (high_slope - low_slope), high - low};
        sums.value += low + rise * slope[1];
        for (int i = 0; i < 2; i++) {
            sums.slope[i] += slope[i];
            sums.moment[i] += (double)n * slope[i];
        }
    }
    return sums;
}

typedef struct tracing {
    const tl_posing *job;
    int64_t index;
    tl_picture picture;
    double (*row_gradients)[TL_MOST_NUMBERS]; /* or NULL */
} tracing;

static void trace_pixel(const tracing *self, int64_t column, int64_t row, double gradient[TL_MOST_NUMBERS])
{
    const tl_posing *job = self->job;
    const tl_posed_ray ray = tl_pose_ray(job, &self->picture, column, row);
    const tl_plane_sums cut = sum_planes(job, &ray, ray.cut, ray.cut + (ray.cut >= 0));
    const tl_traced traced = tl_finish_ray(&ray, sum_planes(job, &ray, ray.walk.first, ray.walk.end), &cut);
    const int64_t pixel = tl_pixel_offset(job, self->index, column, row);
    if (job->pixels) job->pixels[pixel] = (float)traced.integral;
    if (!job->gradients && !job->jacobians) return;
    double by[TL_MOST_NUMBERS] = {0};
    if (job->are_views) tl_by_view(job, &self->picture, &ray, &traced, column, row, by);
    for (int i = 0; i < job->numbers; i++) {
        if (!job->are_views) by[i] = tl_by_pose(&self->picture.map_slopes[i], &ray, &traced.by_line);
        if (job->jacobians)
            job->jacobians[tl_jacobian_offset(job, self->index, i, column, row)] = (float)by[i];
        if (job->gradients) gradient[i] += job->weights[pixel] * by[i];
    }
}

static void trace_row(void *argument, int64_t row, int worker)
{
    (void)worker;
    const tracing *self = argument;
    double gradient[TL_MOST_NUMBERS] = {0};
    for (int64_t column = 0; column < self->job->space.columns; column++)
        trace_pixel(self, column, row, gradient);
    if (self->row_gradients) memcpy(self->row_gradients[row], gradient, sizeof gradient);
}

static tl_status pose(tl_context *context, const tl_posing *job, tl_error *error)
{
    const int64_t rows = job->space.rows;
    tracing one = {.job = job};
    if (job->gradients) {
        one.row_gradients = tl_allocate(rows, sizeof *one.row_gradients, error);
        if (!one.row_gradients) return TL_ERROR_MEMORY;
    }
    for (; one.index < job->count; one.index++) {
        tl_place_picture(job, one.index, &one.picture);
        for (int i = 0; i < job->numbers && !job->are_views; i++)
            one.picture.map_slopes[i] = tl_posed_map_slope(job, one.index, i);
        tl_pool_run(context->pool, rows, trace_row, &one);
        for (int i = 0; i < job->numbers && one.row_gradients; i++) {
            double *gradient = job->gradients + one.index * job->numbers + i;
            if (!job->adds) *gradient = 0;
            for (int64_t row = 0; row < rows; row++) *gradient += one.row_gradients[row][i];
        }
    }
    free(one.row_gradients);
    return TL_OK;
}

const tl_gradient_table tl_reference_gradient = {pose};
