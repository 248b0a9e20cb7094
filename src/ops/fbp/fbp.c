#include "ops/fbp/fbp.h"

#include "core/clock.h"
#include "ops/fbp/fourier.h"
#include "ops/fbp/job.h"

static tl_status run(tl_fbp_job *job, tl_error *error)
{
    const tl_helix *helix = &job->reduction->helix;
    if (helix->scan) TL_TRY(tl_choose_gridding(NULL, &job->input->options, &(tl_gridding_shape){0}, error));
    job->report->backprojection = TL_BACKPROJECTION_DIRECT;
    tl_status status = helix->scan ? tl_helical_fbp(job, helix, error) : tl_circular_fbp(job, error);
    if (status == TL_OK) status = tl_job_finish(job, error);
    job->context->backend->memory->wait(job->context, NULL);
    return status;
}

tl_status tl_fbp(tl_context *context, const tl_fbp_input *input, tl_report *report, tl_error *error)
{
    tl_reduction reduction;
    tl_fbp_input reduced = *input;
    tl_fbp_job job = {.context = context,
                      .input = &reduced,
                      .reduction = &reduction,
                      .report = report,
                      .booked_until = tl_now(),
                      .stage = {.context = context}};
    report->repaired_pixels = 0;
    tl_context_enter(context);
    tl_status status = tl_reduction_init(&reduction, input->scan, input->grid, error);
    reduced.scan = reduction.scan;
    if (status == TL_OK) status = run(&job, error);
    tl_fbp_job_free(&job);
    tl_reduction_free(&reduction);
    tl_context_leave(context);
    return status;
}
