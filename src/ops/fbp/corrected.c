/* Rings need all views before any is back projected, which would leave a GPU idle for the whole upload. So it
 * takes the volume in halves: the second half's rows arrive while it back projects the first, and the first
 * half leaves while it back projects the second. */
#include "ops/fbp/corrected.h"

#include "core/clock.h"
#include "geometry/scan.h"

static const double CORRECTING_SHARE = 0.3; /* of the progress */

typedef struct part {
    int64_t first, slices;
    int64_t rows; /* of the corrected window, that must be ready for it */
} part;

typedef struct pipeline {
    tl_context *context;
    const tl_fbp_input *input;
    tl_report *report;
    tl_correction_job job;
    tl_corrector *corrector;
    const tl_memory_table *allocator; /* of the job's integrals */
    part parts[2];
    int part_count, current;
    tl_array volume; /* the input's, or its stand-in on the GPU */
    int64_t slices_delivered;
} pipeline;

/* The part of the plan's scan that must be corrected for this grid. */
static tl_status corrected_window(const tl_correction_plan *plan, const tl_grid *grid, tl_scan_window *window,
                                  tl_error *error)
{
    TL_TRY(tl_fbp_window(plan->scan, grid, window, error));
    *window = tl_window_to_correct(plan, *window);
    return TL_OK;
}

static tl_grid grid_of(const pipeline *self, part slab)
{
    tl_grid grid = *self->input->grid;
    grid.centre[2] += (double)(2 * slab.first + slab.slices - grid.size[2]) / 2 * grid.voxel[2];
    grid.size[2] = slab.slices;
    return grid;
}

/* Halves pay only if one of them can start well before the last row is there. */
static tl_status choose_parts(pipeline *self, tl_error *error)
{
    enum { BRICK_DEPTH = 64 };
    const tl_scan_window *whole = &self->job.window;
    int64_t depth = self->input->grid->size[2], lower = (depth + BRICK_DEPTH) / 2 / BRICK_DEPTH * BRICK_DEPTH;
    self->parts[0] = (part){0, depth, whole->rows};
    self->part_count = 1;
    bool travels = self->job.measured.projections.device == TL_HOST || self->volume.device == TL_HOST;
    if (self->job.integrals.device == TL_HOST || !travels || depth < (int64_t)2 * BRICK_DEPTH ||
        self->job.plan->settings.delta_over_beta > 0)
        return TL_OK;
    part halves[2] = {{0, lower, 0}, {lower, depth - lower, 0}};
    for (int i = 0; i < 2; i++) {
        tl_grid grid = grid_of(self, halves[i]);
        tl_scan_window window;
        TL_TRY(tl_fbp_window(self->input->scan, &grid, &window, error));
        if (window.first_row < whole->first_row) return TL_OK;
        halves[i].rows = window.first_row + window.rows - whole->first_row;
    }
    int early = halves[1].rows < halves[0].rows;
    if (4 * halves[early].rows > 3 * whole->rows || halves[!early].rows > whole->rows) return TL_OK;
    self->parts[0] = halves[early];
    self->parts[1] = halves[!early];
    self->part_count = 2;
    return TL_OK;
}

/* The integrals stay on a GPU if that leaves room for the volume and the batches. */
static tl_status open_pipeline(pipeline *self, tl_error *error)
{
    const int64_t spare = (int64_t)2 << 30;
    tl_context *context = self->context;
    const tl_memory_table *memory = context->backend->memory;
    tl_array *integrals = &self->job.integrals;
    *integrals = tl_host_array(NULL, TL_FLOAT32, self->job.window.views, self->job.window.rows,
                               self->input->scan->options.columns);
    int64_t bytes = tl_element_count(integrals->shape) * (int64_t)sizeof(float);
    int64_t volume_bytes =
        self->volume.device == TL_HOST ? tl_element_count(self->volume.shape) * (int64_t)sizeof(float) : 0;
    if (context->device != TL_HOST &&
        bytes + volume_bytes + spare <= context->info.memory - memory->in_use(context)) {
        integrals->device = context->device;
        self->allocator = memory;
    }
    TL_TRY(self->allocator->allocate(context, bytes, &integrals->data, error));
    TL_TRY(choose_parts(self, error));
    if (self->part_count > 1 && volume_bytes) {
        self->volume = tl_contiguous_array(NULL, TL_FLOAT32, context->device, self->input->volume.shape);
        TL_TRY(memory->allocate(context, volume_bytes, &self->volume.data, error));
    }
    return tl_corrector_open(context, &self->job, &self->corrector, error);
}

/* Copies a part's slices to the caller's volume, up to this share of them. */
static tl_status deliver(pipeline *self, part slab, double share, tl_error *error)
{
    int64_t first = slab.first + self->slices_delivered,
            count = (int64_t)(share * (double)slab.slices) - self->slices_delivered;
    if (count <= 0 || self->volume.data == self->input->volume.data) return TL_OK;
    self->slices_delivered += count;
    tl_array to = tl_array_slice(&self->input->volume, 0, first, count),
             from = tl_array_slice(&self->volume, 0, first, count);
    return self->context->backend->memory->copy(self->context, &to, &from, error);
}

static tl_status use_the_link(void *state, double done, tl_error *error)
{
    pipeline *self = state;
    if (self->current > 0) return deliver(self, self->parts[0], done, error);
    for (int i = 0; i < TL_STEPS_IN_FLIGHT; i++) TL_TRY(tl_corrector_step(self->corrector, error));
    return TL_OK;
}

static tl_status reconstruct_part(pipeline *self, tl_progress_span progress, tl_error *error)
{
    part slab = self->parts[self->current];
    tl_grid grid = grid_of(self, slab);
    tl_fbp_input input = *self->input;
    input.grid = &grid;
    input.volume = tl_array_slice(&self->volume, 0, slab.first, slab.slices);
    input.projections = self->job.integrals;
    input.flats.data = input.darks.data = NULL;
    input.first_view = self->job.window.first_view;
    input.first_row = self->job.window.first_row;
    input.options.values = TL_VALUES_LINE_INTEGRALS;
    input.options.progress = progress.progress ? tl_report_span : NULL;
    input.options.progress_user = &progress;
    input.meanwhile = self->part_count > 1 ? use_the_link : NULL;
    input.meanwhile_user = self;
    return tl_fbp(self->context, &input, self->report, error);
}

/* These two run with the context entered, as `use_the_link` does. */
static tl_status correct_for_part(pipeline *self, tl_prepare_report *corrected, tl_error *error)
{
    if (self->current == 0) TL_TRY(open_pipeline(self, error));
    if (self->current + 1 == self->part_count) return tl_corrector_finish(self->corrector, corrected, error);
    return tl_corrector_advance(self->corrector, self->parts[0].rows, error);
}

static tl_status deliver_the_rest(pipeline *self, tl_error *error)
{
    double started = tl_now();
    for (int i = 0; i < self->part_count; i++, self->slices_delivered = 0)
        TL_TRY(deliver(self, self->parts[i], 1, error));
    self->report->transfer_seconds += tl_now() - started;
    return TL_OK;
}

static tl_status run(pipeline *self, tl_error *error)
{
    tl_prepare_report corrected = tl_prepare_report_defaults();
    tl_progress_span *progress = &self->job.progress;
    do {
        double started = tl_now();
        tl_context_enter(self->context);
        tl_status status = correct_for_part(self, &corrected, error);
        tl_context_leave(self->context);
        self->report->correct_seconds += tl_now() - started;
        TL_TRY(status);
        double end = self->current + 1 == self->part_count ? 1 : (1 + CORRECTING_SHARE) / 2;
        TL_TRY(reconstruct_part(
            self, (tl_progress_span){progress->progress, progress->user, progress->to, end}, error));
        progress->from = progress->to = end;
    } while (++self->current < self->part_count);
    self->report->repaired_pixels = corrected.repaired_pixels;
    self->report->outliers = corrected.outliers;
    return TL_OK;
}

tl_status tl_corrected_fbp(tl_context *context, const tl_correction_plan *plan,
                           const tl_measurement *measured, const tl_fbp_input *input, tl_report *report,
                           tl_error *error)
{
    pipeline self = {
        .context = context,
        .input = input,
        .report = report,
        .job = {.plan = plan,
                .measured = *measured,
                .progress = {input->options.progress, input->options.progress_user, 0, CORRECTING_SHARE}},
        .allocator = &tl_host_memory,
        .volume = input->volume};
    TL_TRY(corrected_window(plan, input->grid, &self.job.window, error));
    tl_status status = run(&self, error);
    tl_context_enter(context);
    if (status == TL_OK) status = deliver_the_rest(&self, error);
    tl_corrector_free(self.corrector);
    self.allocator->release(context, self.job.integrals.data);
    if (self.volume.data != input->volume.data) context->backend->memory->release(context, self.volume.data);
    tl_context_leave(context);
    return status;
}
