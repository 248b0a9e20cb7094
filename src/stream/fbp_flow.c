/* Filtered back projection as a flow: corrects each parcel as it comes, and reconstructs the slabs. */
#include "stream/slabs.h"

#include "backend/buffer.h"
#include "core/clock.h"
#include "core/memory.h"
#include "geometry/scan.h"
#include "ops/fbp/fbp.h"
#include "stream/reading.h"

#include <stdlib.h>

typedef struct reconstruction {
    const tl_slab_job *job;
    tl_slab *slabs;
    tl_window_data *fields; /* the flats and darks of each slab, while it is in hand */
} reconstruction;

static tl_flow_slab slab_at(void *user, int64_t index)
{
    const tl_slab *slab = &((const reconstruction *)user)->slabs[index];
    return (tl_flow_slab){slab->first_slice, slab->grid.size[2], 0, slab->grid.size[1], slab->parcels};
}

static tl_scan_window parcel_at(void *user, int64_t slab, int64_t index)
{
    const reconstruction *self = user;
    return tl_parcel_of(self->job, &self->slabs[slab], index).read;
}

static tl_status read_fields(void *user, int64_t slab, tl_error *error)
{
    const reconstruction *self = user;
    return tl_read_fields(&self->job->data, parcel_at(user, slab, 0), (tl_progress_span){0},
                          &self->fields[slab], error);
}

static tl_status read_views(void *user, const int64_t start[3], const tl_array *into, tl_error *error)
{
    return tl_reader_read(((const reconstruction *)user)->job->data.projections, start, into, error);
}

typedef struct computer {
    const tl_slab_job *job;
    const tl_slab *slab;
    const tl_window_data *fields;
    const tl_turn *turn;
    tl_buffer integrals;
    int64_t parcel; /* the slab's that is in hand; or -1 */
    tl_measurement in_hand;
    int64_t repaired, outliers; /* by the corrections */
    double done;
} computer;

static bool keep_going(void *state, double done)
{
    (void)done;
    const computer *self = state;
    return tl_turn_progress(self->turn, self->done);
}

static bool note_progress(void *state, double done)
{
    ((computer *)state)->done = done;
    return keep_going(state, done);
}

static tl_status correct(computer *self, const tl_parcel *parcel, tl_error *error)
{
    tl_context *context = self->turn->context;
    const tl_slab_job *job = self->job;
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
    self->in_hand = (tl_measurement){.projections = correction.integrals,
                                     .first_view = parcel->corrected.first_view,
                                     .first_row = parcel->corrected.first_row,
                                     .values = TL_VALUES_LINE_INTEGRALS};
    self->repaired += done.repaired_pixels;
    self->outliers += done.outliers;
    self->turn->report->correct_seconds += tl_now() - started;
    return TL_OK;
}

static tl_status take_parcel(computer *self, tl_error *error)
{
    const tl_slab_job *job = self->job;
    tl_parcel parcel = tl_parcel_of(job, self->slab, ++self->parcel);
    self->in_hand = (tl_measurement){.flats = self->fields->flats,
                                     .darks = self->fields->darks,
                                     .first_view = parcel.read.first_view,
                                     .first_row = parcel.read.first_row,
                                     .values = job->data.values,
                                     .air = job->data.air};
    TL_TRY(tl_take_parcel(self->turn, &self->in_hand.projections));
    tl_crop_measurement(&job->corrections, &self->in_hand);
    if (job->corrections.only_crops) return TL_OK;
    TL_TRY(correct(self, &parcel, error));
    tl_give_parcel_back(self->turn);
    return TL_OK;
}

static tl_status supply(void *state, int64_t view, tl_array *frames, int64_t *first_view, tl_error *error)
{
    computer *self = state;
    if (self->parcel != (view - self->slab->window.first_view) / self->slab->parcel_views)
        TL_TRY(take_parcel(self, error));
    *frames = self->in_hand.projections;
    *first_view = self->in_hand.first_view;
    return TL_OK;
}

static void give_back(void *state) { tl_give_parcel_back(((const computer *)state)->turn); }

/* With its first parcel in hand. */
static tl_fbp_input describe_slab(computer *self)
{
    const tl_slab_job *job = self->job;
    const tl_slab *slab = self->slab;
    const tl_measurement *measured = &self->in_hand;
    tl_fbp_input input = {.scan = job->corrections.scan,
                          .grid = &slab->grid,
                          .projections = {.device = self->turn->context->device},
                          .volume = self->turn->frames,
                          .flats = measured->flats,
                          .darks = measured->darks,
                          .options = job->options,
                          .first_view = measured->first_view,
                          .first_row = measured->first_row,
                          .helix_pixels = tl_helix_pixels(
                              &job->survey, &(tl_fbp_load){slab->window, slab->grid.size[2], job->cut.batch}),
                          .batch = job->cut.batch,
                          .first_slice = slab->first_slice,
                          .whole_slices = job->grid.size[2],
                          .whole_batch = job->survey.batch,
                          .supply = supply,
                          .filtered = give_back,
                          .supplier = self};
    input.options.values = measured->values;
    input.options.air = measured->air;
    input.options.progress = note_progress;
    input.options.progress_user = self;
    return input;
}

static tl_status reconstruct_slab(void *user, const tl_turn *turn, tl_error *error)
{
    const reconstruction *all = user;
    tl_window_data *fields = &all->fields[turn->slab];
    computer self = {all->job, &all->slabs[turn->slab], fields, turn, .parcel = -1};
    tl_status status = take_parcel(&self, error);
    if (status == TL_OK) {
        const tl_fbp_input input = describe_slab(&self);
        status = tl_fbp(turn->context, &input, turn->report, error);
    }
    turn->report->repaired_pixels += self.repaired;
    turn->report->outliers = self.outliers;
    turn->context->backend->memory->release(turn->context, self.integrals.memory);
    tl_window_data_free(fields);
    memset(fields, 0, sizeof *fields);
    return status;
}

tl_status tl_run_slabs(const tl_slab_job *job, const tl_slab_sink *sink, tl_report *report, tl_error *error)
{
    reconstruction self = {job, NULL, tl_allocate(job->slabs, sizeof *self.fields, error)};
    const tl_flow flow = {.context = job->context,
                          .devices = tl_slab_job_devices(job),
                          .slabs = job->slabs,
                          .type = job->files[TL_PROJECTIONS].type,
                          .columns = job->files[TL_PROJECTIONS].shape[2],
                          .output_columns = job->grid.size[0],
                          .buffering = job->buffering,
                          .progress = job->options.progress,
                          .progress_user = job->options.progress_user,
                          .user = &self,
                          .slab = slab_at,
                          .parcel = parcel_at,
                          .begin_slab = read_fields,
                          .read = read_views,
                          .fill = reconstruct_slab};
    tl_status status = self.fields ? tl_list_slabs(job, &self.slabs, error) : TL_ERROR_MEMORY;
    *report = tl_slab_job_report(job);
    if (status == TL_OK) status = tl_run_flow(&flow, sink, report, error);
    for (int64_t i = 0; self.fields && i < job->slabs; i++) tl_window_data_free(&self.fields[i]);
    free(self.slabs);
    free(self.fields);
    return status;
}
