/* Plans the transforms, and shares each step among threads. */
#include "backend/cpu/cpu.h"
#include "core/memory.h"

#include <stdlib.h>

static tl_status plan_transform(tl_transform *self, int64_t length, tl_error *error)
{
    const int64_t odd = tl_odd_factor((int)length), even = length / odd;
    *self = (tl_transform){length, odd, .roots = tl_allocate(length, sizeof *self->roots, error),
                           .places = tl_allocate(length, sizeof *self->places, error)};
    if (!self->roots || !self->places) return TL_ERROR_MEMORY;
    for (int64_t i = 0; i < length; i++) {
        const double angle = -2 * TL_PI * (double)i / (double)length;
        self->roots[i][0] = (float)cos(angle);
        self->roots[i][1] = (float)sin(angle);
        self->places[i] = (int32_t)(i % odd * even + tl_bit_reversed(i / odd, even));
    }
    return tl_spectrum_init(&self->even, 2 * even, NULL, error);
}

static void free_transform(tl_transform *self)
{
    tl_spectrum_free(&self->even);
    free(self->roots);
    free(self->places);
}

static tl_status run(tl_lane_gridding *self, tl_context *context, tl_error *error)
{
    const tl_cpu_kernels *kernels = tl_cpu_kernels_of(context);
    tl_gridding *job = &self->job;
    const tl_gridding_shape *shape = &job->shape;
    TL_TRY(plan_transform(&self->of_rows, shape->length, error));
    for (int axis = 0; axis < 2; axis++)
        TL_TRY(plan_transform(&self->along[axis], shape->cells[axis], error));
    self->scratch = tl_allocate_aligned(
        tl_strip_points(shape) * 2 * kernels->lanes * tl_pool_size(context->pool), sizeof(float), error);
    if (!self->scratch) return TL_ERROR_MEMORY;
    const int64_t first = job->first, all = job->count,
                  tasks[TL_GRIDDING_STEPS] = {tl_ceil_div(job->problem.views, 2),
                                              tl_ceil_div(shape->lines, TL_STRIP_LINES),
                                              tl_ceil_div(shape->height, 2)};
    for (int64_t done = 0; done < all; done += job->count) {
        job->first = first + done;
        job->count = tl_min(kernels->lanes, all - done);
        const tl_progress_span progress = tl_part_of_span(job->progress, done, done + job->count, all);
        for (int step = 0; step < TL_GRIDDING_STEPS; step++) {
            tl_pool_run(context->pool, tasks[step], kernels->gridding_steps[step], self);
            TL_TRY(tl_gridding_progress(progress, (step + 1.) / TL_GRIDDING_STEPS, error));
        }
    }
    return TL_OK;
}

tl_status tl_cpu_gridding(tl_context *context, const tl_gridding *job, tl_error *error)
{
    tl_lane_gridding self = {.job = *job};
    const tl_status status = run(&self, context, error);
    free_transform(&self.of_rows);
    for (int axis = 0; axis < 2; axis++) free_transform(&self.along[axis]);
    free(self.scratch);
    return status;
}
