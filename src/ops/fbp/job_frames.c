/* Brings a job's frames to the device, as they are or as line integrals. */
#include "ops/fbp/job.h"

#include "core/clock.h"
#include "core/memory.h"

tl_array tl_job_real_rows(const tl_fbp_job *job, const tl_array *frames)
{
    return tl_array_slice(frames, 1, job->real_rows.first - job->input->first_row,
                          job->real_rows.end - job->real_rows.first);
}

/* Between the host and the device. */
static tl_status copy_count(const tl_fbp_job *job, int64_t *count, bool upload, tl_error *error)
{
    tl_context *context = job->context;
    tl_array here = tl_host_array(count, TL_INT64, 1, 1, 1),
             there = tl_contiguous_array(job->repaired, TL_INT64, context->device, here.shape);
    return context->backend->memory->copy(context, upload ? &there : &here, upload ? &here : &there, error);
}

static tl_status start_counting(tl_fbp_job *job, tl_error *error)
{
    job->counted = tl_allocate(job->input->scan->options.views, sizeof(bool), error);
    if (!job->counted) return TL_ERROR_MEMORY;
    TL_TRY(job->context->backend->memory->allocate(job->context, sizeof(int64_t), &job->repaired, error));
    return copy_count(job, &(int64_t){0}, true, error);
}

tl_status tl_job_count_repairs(tl_fbp_job *job, tl_error *error)
{
    int64_t count = 0;
    if (job->repaired) TL_TRY(copy_count(job, &count, false, error));
    job->report->repaired_pixels += count;
    return TL_OK;
}

/* Of the `count` views from `view` on, how many are like the first in having been counted, or not. It gives
 * the sum for their bad pixels, or NULL, and marks them. */
static int64_t count_once(tl_fbp_job *job, int64_t view, int64_t count, int64_t **repaired)
{
    bool *counted = job->counted + view;
    const bool again = counted[0];
    int64_t alike = 0;
    while (alike < count && counted[alike] == again) counted[alike++] = true;
    *repaired = again ? NULL : job->repaired;
    return alike;
}

static tl_status take_integrals(tl_fbp_job *job, int64_t first_view, tl_array *frames, tl_error *error)
{
    tl_context *context = job->context;
    tl_array integrals = tl_contiguous_array(NULL, TL_FLOAT32, context->device, frames->shape);
    if (!job->counted) TL_TRY(start_counting(job, error));
    TL_TRY(tl_buffer_hold(context, context->device, &job->integrals, &integrals, error));
    for (int64_t first = 0, count, *repaired; first < frames->shape[0]; first += count) {
        count = count_once(job, first_view + first, frames->shape[0] - first, &repaired);
        tl_array from = tl_array_slice(frames, 0, first, count),
                 to = tl_array_slice(&integrals, 0, first, count);
        TL_TRY(
            context->backend->correction->integrals(context, &job->real_levels, &from, &to, repaired, error));
    }
    *frames = integrals;
    return TL_OK;
}

tl_status tl_job_integrals(tl_fbp_job *job, int64_t first_view, tl_array *frames, tl_error *error)
{
    return job->reduction->reduced ? TL_OK : take_integrals(job, first_view, frames, error);
}

static tl_status reduce_in_one_pass(tl_fbp_job *job, int64_t first_view, const tl_array *frames,
                                    const tl_array *reduced, tl_error *error)
{
    if (!job->counted) TL_TRY(start_counting(job, error));
    TL_TRY(tl_separable_stage(&job->reducer, job->context, error));
    tl_reducing problem = {.levels = job->real_levels,
                           .rows = job->reducer.problem.rows,
                           .columns = job->reducer.problem.columns};
    for (int64_t first = 0, count; first < frames->shape[0]; first += count) {
        count = count_once(job, first_view + first, frames->shape[0] - first, &problem.repaired);
        problem.frames = tl_array_slice(frames, 0, first, count);
        problem.to = tl_row_at(reduced, first, 0);
        TL_TRY(job->context->backend->rebin->reduce(job->context, &problem, error));
    }
    return TL_OK;
}

/* A few frames at a time, so that their integrals are still in the cache when they are averaged. */
static tl_status reduce_in_two_steps(tl_fbp_job *job, int64_t first_view, const tl_array *frames,
                                     const tl_array *reduced, tl_error *error)
{
    const int64_t count = frames->shape[0],
                  step = tl_ceil_div(TL_REDUCED_AT_ONCE, frames->shape[1] * frames->shape[2]);
    for (int64_t first = 0; first < count; first += step) {
        tl_array some = tl_array_slice(frames, 0, first, tl_min(step, count - first));
        TL_TRY(take_integrals(job, first_view + first, &some, error));
        TL_TRY(tl_separable_run(&job->reducer, job->context, some.data, tl_row_at(reduced, first, 0),
                                some.shape[0], false, error));
    }
    return TL_OK;
}

static tl_status reduce(tl_fbp_job *job, int64_t first_view, tl_array *frames, tl_error *error)
{
    tl_context *context = job->context;
    tl_array reduced =
        tl_contiguous_array(NULL, TL_FLOAT32, context->device,
                            (int64_t[]){frames->shape[0], job->rows, job->input->scan->options.columns});
    TL_TRY(tl_buffer_hold(context, context->device, &job->reduced, &reduced, error));
    TL_TRY((context->backend->rebin->reduce ? reduce_in_one_pass
                                            : reduce_in_two_steps)(job, first_view, frames, &reduced, error));
    *frames = reduced;
    return TL_OK;
}

tl_status tl_job_fetch(tl_fbp_job *job, int64_t first_view, int64_t count, tl_array *frames, tl_error *error)
{
    const tl_fbp_input *input = job->input;
    tl_array part = input->projections;
    int64_t start = input->first_view;
    if (input->supply) {
        double asked = tl_now();
        TL_TRY(input->supply(input->supplier, first_view, &part, &start, error));
        if (job->context->device == TL_HOST)
            job->booked_until += tl_now() - asked; /* no kernel ran meanwhile */
    }
    part = tl_job_real_rows(job, &part);
    part = tl_array_slice(&part, 0, first_view - start, count);
    TL_TRY(tl_stage_frames(&job->stage, &part, frames, error));
    if (!job->reduction->reduced) return TL_OK;
    const double started = tl_now();
    TL_TRY(reduce(job, first_view, frames, error));
    const double seconds = tl_now() - started;
    job->report->filter_seconds += seconds;
    job->booked_until += seconds;
    return TL_OK;
}
