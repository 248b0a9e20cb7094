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

static tl_status take_integrals(tl_fbp_job *job, int64_t first_view, tl_array *frames, tl_error *error)
{
    tl_context *context = job->context;
    tl_array integrals = tl_contiguous_array(NULL, TL_FLOAT32, context->device, frames->shape);
    if (!job->counted) TL_TRY(start_counting(job, error));
    TL_TRY(tl_buffer_hold(context, context->device, &job->integrals, &integrals, error));
    bool *counted = job->counted + first_view;
    for (int64_t first = 0, end = 0; first < frames->shape[0]; first = end) {
        bool again = counted[first];
        while (end < frames->shape[0] && counted[end] == again) counted[end++] = true;
        tl_array from = tl_array_slice(frames, 0, first, end - first),
                 to = tl_array_slice(&integrals, 0, first, end - first);
        TL_TRY(context->backend->correction->integrals(context, &job->real_levels, &from, &to,
                                                       again ? NULL : job->repaired, error));
    }
    *frames = integrals;
    return TL_OK;
}

tl_status tl_job_integrals(tl_fbp_job *job, int64_t first_view, tl_array *frames, tl_error *error)
{
    return job->reduction->reduced ? TL_OK : take_integrals(job, first_view, frames, error);
}

/* A few frames at a time, so that their integrals are still in the cache when they are averaged. */
static tl_status reduce(tl_fbp_job *job, int64_t first_view, tl_array *frames, tl_error *error)
{
    tl_context *context = job->context;
    const int64_t count = frames->shape[0], columns = job->input->scan->options.columns,
                  step = tl_ceil_div(TL_REDUCED_AT_ONCE, frames->shape[1] * frames->shape[2]);
    tl_array reduced =
        tl_contiguous_array(NULL, TL_FLOAT32, context->device, (int64_t[]){count, job->rows, columns});
    TL_TRY(tl_buffer_hold(context, context->device, &job->reduced, &reduced, error));
    for (int64_t first = 0; first < count; first += step) {
        tl_array some = tl_array_slice(frames, 0, first, tl_min(step, count - first));
        TL_TRY(take_integrals(job, first_view + first, &some, error));
        TL_TRY(tl_separable_run(&job->reducer, context, some.data,
                                (float *)reduced.data + first * job->rows * columns, some.shape[0], false,
                                error));
    }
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
