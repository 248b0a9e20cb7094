#include "ops/fbp/job.h"

#include "core/clock.h"

#include <stdlib.h>

tl_status tl_job_book_time(tl_fbp_job *job, double *seconds, tl_error *error)
{
    TL_TRY(job->context->backend->memory->wait(job->context, error));
    double now = tl_now();
    *seconds += now - job->booked_until;
    job->booked_until = now;
    return TL_OK;
}

tl_status tl_job_progress(const tl_fbp_job *job, double done, tl_error *error)
{
    const tl_reconstruct_options *options = &job->input->options;
    if (!options->progress || options->progress(options->progress_user, done)) return TL_OK;
    return TL_FAIL(error, TL_CANCELLED, "the reconstruction was stopped");
}

tl_status tl_job_allocate(const tl_fbp_job *job, int64_t floats, void **memory, tl_error *error)
{
    return job->context->backend->memory->allocate(job->context, floats * (int64_t)sizeof(float), memory,
                                                   error);
}

static tl_status find_levels(tl_fbp_job *job, tl_error *error)
{
    const tl_fbp_input *input = job->input;
    if (input->darks.data) {
        tl_array darks = tl_job_real_rows(job, &input->darks);
        TL_TRY(tl_mean_frame(&job->stage, &darks, &job->dark, error));
    }
    if (!input->flats.data) return TL_OK;
    tl_array flats = tl_job_real_rows(job, &input->flats);
    return tl_mean_frame(&job->stage, &flats, &job->flat, error);
}

tl_status tl_job_start(tl_fbp_job *job, int64_t first_row, int64_t rows, tl_error *error)
{
    const tl_array *volume = &job->input->volume;
    job->first_row = first_row;
    job->rows = rows;
    const tl_span wanted = {first_row, first_row + rows};
    job->real_rows = tl_real_rows(job->reduction, wanted);
    if (job->reduction->reduced)
        TL_TRY(tl_reducer_init(&job->reducer, job->reduction, wanted, job->real_rows, error));
    if (volume->device != job->context->device || !tl_array_is_contiguous(volume))
        TL_TRY(tl_job_allocate(job, tl_element_count(volume->shape), &job->scratch_volume, error));
    job->volume = job->scratch_volume ? job->scratch_volume : volume->data;
    TL_TRY(tl_job_book_time(job, &job->report->backproject_seconds, error));
    if (job->input->options.values != TL_VALUES_INTENSITIES) return TL_OK;
    TL_TRY(find_levels(job, error));
    job->real_levels = (tl_levels){
        .intensities = true, .air = (float)job->input->options.air, .flat = job->flat, .dark = job->dark};
    if (!job->reduction->reduced) job->levels = job->real_levels;
    return TL_OK;
}

tl_status tl_job_finish(tl_fbp_job *job, tl_error *error)
{
    tl_context *context = job->context;
    const tl_array *volume = &job->input->volume;
    if (job->input->options.mask)
        TL_TRY(tl_mask_volume(context, &job->field, job->input->grid, job->volume, error));
    TL_TRY(tl_job_book_time(job, &job->report->backproject_seconds, error));
    TL_TRY(tl_job_count_repairs(job, error));
    job->report->weighting = job->field.weighting;
    job->report->covered_degrees = job->field.covered_degrees;
    if (job->input->field) *job->input->field = job->field;
    if (!job->scratch_volume) return TL_OK;
    tl_array result = tl_contiguous_array(job->scratch_volume, TL_FLOAT32, context->device, volume->shape);
    TL_TRY(context->backend->memory->copy(context, volume, &result, error));
    return tl_job_book_time(job, &job->report->transfer_seconds, error);
}

void tl_fbp_job_free(tl_fbp_job *job)
{
    void *buffers[] = {job->flat,           job->dark,    job->scratch_volume, job->integrals.memory,
                       job->reduced.memory, job->repaired};
    for (size_t i = 0; i < TL_COUNT_OF(buffers); i++)
        job->context->backend->memory->release(job->context, buffers[i]);
    tl_stage_free(&job->stage);
    tl_separable_free(&job->reducer);
    free(job->counted);
}
