/* The middle of a line: corrects each parcel as it comes, and reconstructs the slabs. */
#include "stream/line.h"

#include "core/clock.h"
#include "geometry/scan.h"
#include "reconstruct/fbp.h"

typedef struct computer {
    tl_device_line *line;
    tl_queued_slab *queued;
    tl_buffer integrals;
    int64_t parcel; /* the slab's that is in hand; or -1 */
    tl_measurement in_hand;
    int64_t repaired, outliers; /* by the corrections, in this slab */
    double slices_before;
} computer;

static bool keep_going(void *state, double done)
{
    (void)done;
    return !((computer *)state)->line->pipeline->stopping;
}

static bool note_progress(void *state, double done)
{
    computer *self = state;
    self->line->slices_done = self->slices_before + done * (double)self->queued->slab.grid.size[2];
    return keep_going(self, done);
}

/* The parcel's frames, which need not have come yet, with the slab's flats and darks. */
static tl_measurement measurement_of(const computer *self, const tl_parcel *parcel)
{
    const tl_device_line *line = self->line;
    const tl_slab_job *job = line->pipeline->job;
    const tl_window_data *fields = &line->fields[line->slabs_computed % job->depth];
    tl_measurement measured = {.projections = tl_parcel_frames(line, line->parcels_used, parcel),
                               .flats = fields->flats,
                               .darks = fields->darks,
                               .first_view = parcel->read.first_view,
                               .first_row = parcel->read.first_row,
                               .values = job->data.values,
                               .air = job->data.air};
    tl_crop_measurement(&job->corrections, &measured);
    return measured;
}

static tl_status correct(computer *self, const tl_parcel *parcel, tl_error *error)
{
    tl_context *context = self->line->context;
    const tl_slab_job *job = self->line->pipeline->job;
    const int64_t shape[] = {parcel->corrected.views, parcel->corrected.rows,
                             job->corrections.scan->options.columns};
    tl_correction_job correction = {.plan = &job->corrections,
                                    .measured = self->in_hand,
                                    .window = parcel->corrected,
                                    .integrals =
                                        tl_contiguous_array(NULL, TL_FLOAT32, context->device, shape),
                                    .progress = {keep_going, self, 0, 1},
                                    .chunk_pixels = tl_parcel_chunk_pixels(job, parcel)};
    TL_TRY(context->backend->memory->wait(context, error));
    double started = tl_now();
    TL_TRY(tl_buffer_hold(context, context->device, &self->integrals, &correction.integrals, error));
    tl_prepare_report done;
    TL_TRY(tl_correct(context, &correction, &done, error));
    self->in_hand =
        (tl_measurement){.projections = correction.integrals, .first_view = parcel->corrected.first_view};
    self->repaired += done.repaired_pixels;
    self->outliers += done.outliers;
    self->queued->report.correct_seconds += tl_now() - started;
    return TL_OK;
}

static void give_parcel_back(computer *self)
{
    tl_crew_advance(&self->line->pipeline->crew, &self->line->parcels_used, 1);
}

static tl_status supply(void *state, int64_t view, tl_array *frames, int64_t *first_view, tl_error *error)
{
    computer *self = state;
    tl_device_line *line = self->line;
    const tl_slab_job *job = line->pipeline->job;
    const tl_slab *slab = &self->queued->slab;
    if (self->parcel != (view - slab->window.first_view) / slab->parcel_views) {
        if (self->parcel >= 0 && job->corrections.only_crops) give_parcel_back(self);
        tl_parcel parcel = tl_parcel_of(job, slab, ++self->parcel);
        TL_TRY(tl_crew_await(&line->pipeline->crew, &line->parcels_read, line->parcels_used + 1));
        self->in_hand = measurement_of(self, &parcel);
        if (!job->corrections.only_crops) {
            TL_TRY(correct(self, &parcel, error));
            give_parcel_back(self);
        }
    }
    *frames = self->in_hand.projections;
    *first_view = self->in_hand.first_view;
    return TL_OK;
}

static tl_fbp_input describe_slab(computer *self)
{
    const tl_slab_job *job = self->line->pipeline->job;
    const tl_slab *slab = &self->queued->slab;
    tl_parcel parcel = tl_parcel_of(job, slab, 0);
    tl_measurement measured = {.first_row = parcel.corrected.first_row, .values = TL_VALUES_LINE_INTEGRALS};
    if (job->corrections.only_crops) measured = measurement_of(self, &parcel);
    tl_fbp_input input = {.scan = job->corrections.scan,
                          .grid = &slab->grid,
                          .projections = {.device = self->line->context->device},
                          .volume = tl_slab_volume(self->line, self->line->slabs_computed, slab),
                          .flats = measured.flats,
                          .darks = measured.darks,
                          .options = job->options,
                          .first_row = measured.first_row,
                          .helix_pixels = tl_helix_pixels(
                              &job->survey, &(tl_fbp_load){slab->window, slab->grid.size[2], job->cut.batch}),
                          .batch = job->cut.batch,
                          .first_slice = slab->first_slice,
                          .whole_slices = job->grid.size[2],
                          .supply = supply,
                          .supplier = self};
    input.options.values = measured.values;
    input.options.air = measured.air;
    input.options.progress = note_progress;
    input.options.progress_user = self;
    return input;
}

static tl_status compute_slab(computer *self, tl_error *error)
{
    tl_device_line *line = self->line;
    const tl_slab_job *job = line->pipeline->job;
    tl_crew *crew = &line->pipeline->crew;
    tl_report *report = &self->queued->report;
    TL_TRY(tl_crew_await(crew, &line->fields_read, line->slabs_computed + 1));
    if (!job->in_place)
        TL_TRY(tl_crew_await(crew, &line->slabs_delivered, line->slabs_computed - job->depth + 1));
    self->parcel = -1;
    self->repaired = self->outliers = 0;
    tl_fbp_input input = describe_slab(self);
    tl_array first_frames;
    TL_TRY(supply(self, self->queued->slab.window.first_view, &first_frames, &input.first_view, error));
    TL_TRY(tl_fbp(line->context, &input, report, error));
    if (job->corrections.only_crops) give_parcel_back(self);
    report->repaired_pixels += self->repaired;
    report->outliers = self->outliers;
    self->slices_before += (double)self->queued->slab.grid.size[2];
    tl_crew_advance(crew, &line->slabs_computed, 1);
    return TL_OK;
}

tl_status tl_compute_line(void *argument, tl_error *error)
{
    computer self = {.line = argument};
    tl_context *context = self.line->context;
    const tl_pipeline *pipeline = self.line->pipeline;
    tl_context_enter(context);
    tl_status status = TL_OK;
    for (int64_t i = self.line->number; status == TL_OK && i < pipeline->queued; i += pipeline->lines) {
        self.queued = &pipeline->queue[i];
        status = compute_slab(&self, error);
    }
    context->backend->memory->release(context, self.integrals.memory);
    tl_context_leave(context);
    return status;
}
