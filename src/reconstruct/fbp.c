#include "reconstruct/fbp.h"

#include "core/clock.h"
#include "core/memory.h"
#include "prepare/frames.h"
#include "project/backprojector.h"
#include "reconstruct/response.h"
#include "reconstruct/weights.h"

#include <stdlib.h>

typedef struct job {
    tl_context *context;
    const tl_fbp_input *input;
    tl_report *report;
    double lap_start, next_progress;

    tl_weights weights;
    tl_backprojector backprojector;
    int64_t first_row, rows; /* the part of the detector that the grid needs */
    tl_stage stage;
    void *filter;

    double *response;
    tl_view_weights *view_weights;
    float *shares;
    void *flat, *dark, *filtered, *scratch_volume; /* on the device */
    int64_t pitch;
} job;

static void free_job(job *self)
{
    const tl_backend *backend = self->context->backend;
    backend->memory->wait(self->context, NULL);
    void *buffers[] = {self->flat, self->dark, self->filtered, self->scratch_volume};
    for (size_t i = 0; i < TL_COUNT_OF(buffers); i++) backend->memory->release(self->context, buffers[i]);
    backend->filter->destroy(self->filter);
    tl_stage_free(&self->stage);
    tl_backprojector_free(&self->backprojector);
    tl_weights_free(&self->weights);
    free(self->response);
    free(self->view_weights);
    free(self->shares);
}

/* Waits for the device, and books the time since the last lap. */
static tl_status lap(job *self, double *seconds, tl_error *error)
{
    TL_TRY(self->context->backend->memory->wait(self->context, error));
    double now = tl_now();
    *seconds += now - self->lap_start;
    self->lap_start = now;
    return TL_OK;
}

static tl_array needed_rows(const job *self, const tl_array *frames)
{
    return tl_array_slice(frames, 1, self->first_row - self->input->first_row, self->rows);
}

static tl_status allocate_floats(const job *self, int64_t count, void **memory, tl_error *error)
{
    return self->context->backend->memory->allocate(self->context, count * (int64_t)sizeof(float), memory,
                                                    error);
}

/* Passes on a few of the back projector's many reports. */
static bool report_within_batch(void *state, double done)
{
    const double interval = 0.25;
    job *self = state;
    double now = tl_now();
    if (now < self->next_progress) return true;
    self->next_progress = now + interval;
    return self->input->options.progress(self->input->options.progress_user, done);
}

static tl_status plan_geometry(job *self, tl_error *error)
{
    const tl_fbp_input *input = self->input;
    TL_TRY(tl_backprojector_init(&self->backprojector, self->context, input->scan, input->grid, error));
    TL_TRY(tl_weights_init(&self->weights, input->scan, error));
    tl_backprojector_rows(&self->backprojector, &self->first_row, &self->rows);
    tl_backprojector_window(&self->backprojector, -self->weights.lead, self->weights.width, self->first_row,
                            self->rows);
    self->backprojector.problem.progress = input->options.progress ? report_within_batch : NULL;
    self->backprojector.problem.progress_user = self;
    return tl_backprojector_start(&self->backprojector, input->options.precision, error);
}

static tl_status find_levels(job *self, tl_error *error)
{
    const tl_fbp_input *input = self->input;
    if (input->options.values != TL_VALUES_INTENSITIES) return TL_OK;
    if (input->darks.data) {
        tl_array darks = needed_rows(self, &input->darks);
        TL_TRY(tl_mean_frame(&self->stage, &darks, &self->dark, error));
    }
    if (input->flats.data) {
        tl_array flats = needed_rows(self, &input->flats);
        return tl_mean_frame(&self->stage, &flats, &self->flat, error);
    }
    self->report->air = input->options.air;
    return input->options.air > 0
               ? TL_OK
               : tl_estimate_air(&self->stage, &input->projections, &self->report->air, error);
}

static tl_status plan_filter(job *self, tl_error *error)
{
    const tl_reconstruct_options *options = &self->input->options;
    int64_t columns = self->input->projections.shape[2], batch = self->backprojector.problem.batch,
            length = 64;
    while (length < 2 * self->weights.width) length *= 2;
    TL_TRY(tl_filter_response(options->filter, options->cutoff, length, &self->response, error));
    TL_TRY(find_levels(self, error));
    tl_filtering filtering = {
        .rows = self->rows,
        .columns = columns,
        .batch = batch,
        .lead = self->weights.lead,
        .width = self->weights.width,
        .length = length,
        .taper = options->padding == TL_PADDING_EDGE ? columns / 2 : 0,
        .response = self->response,
        .intensities = options->values == TL_VALUES_INTENSITIES,
        .flat = self->flat,
        .dark = self->dark,
        .air = (float)self->report->air,
    };
    TL_TRY(self->context->backend->filter->create(self->context, &filtering, &self->filter, error));
    self->view_weights = tl_allocate(batch, sizeof *self->view_weights, error);
    if (self->weights.shared) self->shares = tl_allocate(batch * columns, sizeof *self->shares, error);
    if (!self->view_weights || (self->weights.shared && !self->shares)) return TL_ERROR_MEMORY;
    self->pitch = tl_round_up(self->weights.width, TL_PITCH_MULTIPLE);
    return allocate_floats(self, batch * self->rows * self->pitch, &self->filtered, error);
}

/* Gets the batch that begins at view `first` ready for the filter. */
static tl_status fetch(job *self, int64_t first, tl_filter_batch *batch, tl_error *error)
{
    tl_array frames = needed_rows(self, &self->input->projections);
    int64_t count = tl_min(self->backprojector.problem.batch, frames.shape[0] - first);
    frames = tl_array_slice(&frames, 0, first, count);
    for (int64_t i = 0; i < count; i++)
        self->view_weights[i] = tl_weights_of_view(&self->weights, first + i, self->first_row);
    if (self->shares) tl_fill_shares(&self->weights, self->context->pool, first, count, self->shares);
    *batch = (tl_filter_batch){.weights = self->view_weights,
                               .redundancy = self->shares,
                               .filtered = self->filtered,
                               .pitch = self->pitch};
    return tl_stage_frames(&self->stage, &frames, &batch->frames, error);
}

static tl_status sum_views(job *self, float *volume, tl_error *error)
{
    const tl_reconstruct_options *options = &self->input->options;
    tl_report *report = self->report;
    int64_t views = self->input->projections.shape[0];
    bool staged = self->input->projections.device != self->context->device;
    tl_filter_batch batch;
    TL_TRY(fetch(self, 0, &batch, error));
    TL_TRY(lap(self, staged ? &report->transfer_seconds : &report->filter_seconds, error));
    for (int64_t done = 0; done < views;) {
        TL_TRY(self->context->backend->filter->run(self->filter, &batch, error));
        TL_TRY(lap(self, &report->filter_seconds, error));
        tl_view_batch filtered = {self->filtered, self->pitch, done, batch.frames.shape[0]};
        TL_TRY(tl_backprojector_run(&self->backprojector, &filtered, volume, error));
        done += filtered.count;
        /* A GPU back projects while the next batch travels. */
        if (done < views) TL_TRY(fetch(self, done, &batch, error));
        TL_TRY(lap(self, &report->backproject_seconds, error));
        if (options->progress && !options->progress(options->progress_user, (double)done / (double)views))
            return TL_FAIL(error, TL_CANCELLED, "the reconstruction was stopped");
    }
    return self->context->backend->filter->count_repaired(self->filter, &report->repaired_pixels, error);
}

static tl_status run(job *self, tl_error *error)
{
    tl_context *context = self->context;
    const tl_array *volume = &self->input->volume;
    TL_TRY(plan_geometry(self, error));
    bool in_place = volume->device == context->device && tl_array_is_contiguous(volume);
    if (!in_place)
        TL_TRY(allocate_floats(self, tl_element_count(volume->shape), &self->scratch_volume, error));
    TL_TRY(lap(self, &self->report->backproject_seconds, error));
    TL_TRY(plan_filter(self, error));
    TL_TRY(lap(self, &self->report->filter_seconds, error));
    self->report->weighting = self->weights.weighting;
    self->report->covered_degrees = self->weights.covered_degrees;
    self->report->kernel = self->backprojector.kernel;

    TL_TRY(sum_views(self, in_place ? volume->data : self->scratch_volume, error));
    if (in_place) return TL_OK;
    tl_array result = tl_contiguous_array(self->scratch_volume, TL_FLOAT32, context->device, volume->shape);
    TL_TRY(context->backend->memory->copy(context, volume, &result, error));
    return lap(self, &self->report->transfer_seconds, error);
}

tl_status tl_fbp(tl_context *context, const tl_fbp_input *input, tl_report *report, tl_error *error)
{
    job self = {.context = context,
                .input = input,
                .report = report,
                .lap_start = tl_now(),
                .stage = {.context = context}};
    tl_context_enter(context);
    tl_status status = run(&self, error);
    free_job(&self);
    tl_context_leave(context);
    return status;
}
