/* A task owns one view, so no result depends on the number of threads. */
#include "backend/adjoints.h"

static void swap_line(void *argument, int64_t line, int worker)
{
    (void)worker;
    const tl_swapping *job = argument;
    for (int64_t column = 0; column < job->columns; column++) tl_swap_pixel(job, line, column);
}

static tl_status swap(tl_context *context, const tl_swapping *job, tl_error *error)
{
    (void)error;
    tl_pool_run(context->pool, job->frames * job->rows, swap_line, (void *)job);
    return TL_OK;
}

static tl_status clear(tl_context *context, float *values, int64_t count, tl_error *error)
{
    (void)context, (void)error;
    memset(values, 0, (size_t)count * sizeof *values);
    return TL_OK;
}

static void splat_view(void *argument, int64_t view, int worker)
{
    (void)worker;
    const tl_splatting job = *(const tl_splatting *)argument;
    for (int64_t z = 0; z < job.size[2]; z++)
        for (int64_t y = 0; y < job.size[1]; y++)
            for (int64_t x = 0; x < job.size[0]; x++) tl_splat_voxel(&job, view, x, y, z);
}

static tl_status splat(tl_context *context, const tl_splatting *job, tl_error *error)
{
    (void)error;
    tl_pool_run(context->pool, job->count, splat_view, (void *)job);
    return TL_OK;
}

typedef struct unwarping {
    const tl_warping *job;
    float *frames;
} unwarping;

static void unwarp_view(void *argument, int64_t view, int worker)
{
    (void)worker;
    const unwarping *self = argument;
    for (int64_t row = 0; row < self->job->pixels.rows; row++)
        for (int64_t column = 0; column < self->job->pixels.columns; column++)
            tl_unwarp_pixel(self->job, self->frames, view, row, column);
}

static tl_status unwarp(tl_context *context, const tl_warping *job, float *frames, tl_error *error)
{
    (void)error;
    unwarping self = {.job = job};
    self.frames = frames;
    tl_pool_run(context->pool, job->pixels.count, unwarp_view, &self);
    return TL_OK;
}

const tl_adjoint_table tl_reference_adjoint = {swap, clear, splat, unwarp};
