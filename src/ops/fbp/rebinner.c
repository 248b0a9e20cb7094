#include "ops/fbp/rebinner.h"

#include "core/memory.h"

#include <stdlib.h>

typedef struct placing {
    const tl_rebinner *rebinner;
    const tl_rebin_layout *layout;
    tl_detector real;
} placing;

static void split(double position, int64_t first, int64_t count, int32_t *whole, float *fraction)
{
    position = fmin(fmax(position, (double)first), (double)(first + count - 1));
    *whole = (int32_t)((int64_t)position - first);
    *fraction = (float)(position - floor(position));
}

static void place_row(void *argument, int64_t row, int worker)
{
    (void)worker;
    const placing *self = argument;
    const tl_fbp_job *job = self->rebinner->job;
    tl_place *place = self->rebinner->places + row * self->layout->columns;
    for (int64_t column = 0; column < self->layout->columns; column++, place++) {
        double gain = 1;
        tl_pixel at = tl_locate(&self->real, self->layout->point(self->layout->user, column, row, &gain));
        split(at.column, 0, self->rebinner->problem.frame_columns, &place->column, &place->right);
        split(at.row, job->first_row, job->rows, &place->row, &place->down);
        place->gain = (float)gain;
    }
}

tl_status tl_rebinner_init(tl_rebinner *rebinner, tl_fbp_job *job, const tl_rebin_layout *layout,
                           tl_error *error)
{
    const tl_scan *scan = job->input->scan;
    int64_t pixels = layout->rows * layout->columns;
    *rebinner = (tl_rebinner){.job = job,
                              .problem = {.frame_rows = job->rows,
                                          .frame_columns = scan->options.columns,
                                          .rows = layout->rows,
                                          .columns = layout->columns},
                              .places = tl_allocate_aligned(pixels, sizeof(tl_place), error),
                              .staged_places = {.context = job->context}};
    if (!rebinner->places) return TL_ERROR_MEMORY;
    TL_TRY(tl_job_allocate(job, layout->most_views * pixels, &rebinner->views, error));
    tl_pool_run(job->context->pool, layout->rows, place_row,
                &(placing){rebinner, layout, tl_detector_of(scan, 0)});
    const void *places;
    TL_TRY(tl_stage_table(&rebinner->staged_places, rebinner->places, pixels * (int64_t)sizeof(tl_place),
                          &places, error));
    rebinner->problem.places = places;
    rebinner->problem.views = rebinner->views;
    return TL_OK;
}

void tl_rebinner_free(tl_rebinner *rebinner)
{
    if (!rebinner->job) return;
    tl_context *context = rebinner->job->context;
    context->backend->memory->release(context, rebinner->views);
    tl_stage_free(&rebinner->staged_places);
    free(rebinner->places);
}

tl_status tl_rebinner_run(tl_rebinner *rebinner, const tl_array *frames, int64_t first_frame,
                          const tl_moment *moments, int64_t count, tl_array *views, tl_error *error)
{
    tl_context *context = rebinner->job->context;
    tl_array integrals = *frames;
    TL_TRY(tl_job_integrals(rebinner->job, first_frame, &integrals, error));
    tl_rebinning *problem = &rebinner->problem;
    problem->frames = integrals.data;
    problem->moments = moments;
    problem->count = count;
    *views = tl_contiguous_array(rebinner->views, TL_FLOAT32, context->device,
                                 (int64_t[]){count, problem->rows, problem->columns});
    return context->backend->rebin->rebin(context, problem, error);
}
