#include "reconstruct/circular.h"

#include "core/clock.h"
#include "geometry/upright.h"
#include "project/backprojector.h"
#include "reconstruct/rebinner.h"
#include "reconstruct/view_filter.h"

typedef struct circle {
    tl_fbp_job *job;
    double next_progress;

    tl_scan *upright;        /* what the views are rebinned to; or NULL */
    int64_t first_row, rows; /* that the back projector reads */
    tl_scan_window real;     /* whose rows those come from */
    tl_backprojector backprojector;
    tl_rebinner rebinner;
    tl_view_filter filter;
    void *filtered; /* on the device */
} circle;

/* The cubic reads one row before its place and two after. */
static void find_real_rows(circle *self, const tl_scan *scan)
{
    tl_detector real = tl_detector_of(scan, 0);
    double low = INFINITY, high = -INFINITY, last = (double)(scan->options.rows - 1);
    for (int64_t column = 0; column < self->upright->options.columns; column++)
        for (int end = 0; end < 2; end++) {
            double row = (double)(self->first_row + end * (self->rows - 1));
            tl_pixel at = tl_locate(&real, tl_pixel_point(self->upright, 0, (double)column, row));
            low = fmin(low, fmin(floor(at.row), last) - 1);
            high = fmax(high, fmax(floor(at.row), 0) + 2);
        }
    self->real.first_row = (int64_t)fmax(low, 0);
    self->real.rows = (int64_t)fmin(high, last) - self->real.first_row + 1;
}

static tl_status lay_out(circle *self, tl_context *context, const tl_scan *scan, const tl_grid *grid,
                         tl_error *error)
{
    TL_TRY(tl_upright_scan(scan, &self->upright, error));
    TL_TRY(tl_backprojector_init(&self->backprojector, context, self->upright ? self->upright : scan, grid,
                                 error));
    tl_backprojector_rows(&self->backprojector, &self->first_row, &self->rows);
    self->real = (tl_scan_window){0, scan->options.views, self->first_row, self->rows};
    if (self->upright) find_real_rows(self, scan);
    return TL_OK;
}

tl_status tl_circular_rows(const tl_scan *scan, const tl_grid *grid, tl_scan_window *window, tl_error *error)
{
    circle self = {0};
    tl_status status = lay_out(&self, NULL, scan, grid, error);
    if (status == TL_OK) *window = self.real;
    tl_backprojector_free(&self.backprojector);
    tl_scan_free(self.upright);
    return status;
}

/* Passes on a few of the back projector's many reports. */
static bool report_within_batch(void *state, double done)
{
    const double interval = 0.25;
    circle *self = state;
    double now = tl_now();
    if (now < self->next_progress) return true;
    self->next_progress = now + interval;
    return tl_job_progress(self->job, done, NULL) == TL_OK;
}

static tl_vector upright_point(const void *state, int64_t column, int64_t row, double *gain)
{
    const circle *self = state;
    *gain = 1;
    return tl_pixel_point(self->upright, 0, (double)column, (double)(self->first_row + row));
}

/* A lone slice would pass for a simpler geometry than the volume that it is part of. */
static tl_status map_as_thick(circle *self, tl_error *error)
{
    const tl_fbp_input *input = self->job->input;
    tl_grid thick = *input->grid;
    thick.size[2] = 2;
    thick.centre[2] += thick.voxel[2] / 2;
    tl_backprojector_free(&self->backprojector);
    tl_status status = tl_backprojector_init(&self->backprojector, self->job->context,
                                             self->upright ? self->upright : input->scan, &thick, error);
    self->backprojector.problem.size[2] = 1;
    return status;
}

static tl_status plan(circle *self, tl_error *error)
{
    tl_fbp_job *job = self->job;
    const tl_fbp_input *input = job->input;
    const tl_weights *weights = &self->filter.weights;
    tl_backprojection *problem = &self->backprojector.problem;
    TL_TRY(lay_out(self, job->context, input->scan, input->grid, error));
    if (input->grid->size[2] == 1 && input->whole_slices > 1) TL_TRY(map_as_thick(self, error));
    TL_TRY(
        tl_view_filter_init(&self->filter, job->context, self->upright ? self->upright : input->scan, error));
    tl_backprojector_window(&self->backprojector, -weights->lead, weights->width, self->first_row,
                            self->rows);
    problem->progress = input->options.progress ? report_within_batch : NULL;
    problem->progress_user = self;
    problem->batch = input->batch;
    problem->first_slice = input->first_slice;
    problem->whole_slices = input->whole_slices;
    problem->whole_batch = input->whole_batch;
    TL_TRY(tl_backprojector_start(&self->backprojector, input->options.precision, error));
    job->report->weighting = weights->weighting;
    job->report->covered_degrees = weights->covered_degrees;
    job->report->kernel = self->backprojector.kernel;

    TL_TRY(tl_job_start(job, self->real.first_row, self->real.rows, error));
    tl_filter_frames frames = {self->first_row, self->rows, problem->batch, job->levels};
    if (self->upright) {
        tl_rebin_layout layout = {
            self->rows, self->upright->options.columns, problem->batch, problem->batch, upright_point, self};
        TL_TRY(tl_rebinner_init(&self->rebinner, job, &layout, error));
        frames.levels = (tl_levels){0};
    }
    TL_TRY(tl_view_filter_start(&self->filter, &input->options, &frames, error));
    TL_TRY(tl_job_allocate(job, problem->batch * self->rows * self->filter.pitch, &self->filtered, error));
    return tl_job_lap(job, &job->report->filter_seconds, error);
}

/* Gets the batch that begins at view `first` ready for the filter. */
static tl_status fetch(circle *self, int64_t first, tl_array *frames, tl_error *error)
{
    int64_t count = tl_min(self->backprojector.problem.batch, self->real.views - first);
    tl_view_filter_weigh(&self->filter, first, count);
    return tl_job_fetch(self->job, first, count, frames, error);
}

static tl_status sum_views(circle *self, tl_error *error)
{
    tl_fbp_job *job = self->job;
    tl_report *report = job->report;
    int64_t views = self->real.views;
    bool staged = job->input->projections.device != job->context->device;
    tl_array frames;
    TL_TRY(fetch(self, 0, &frames, error));
    TL_TRY(tl_job_lap(job, staged ? &report->transfer_seconds : &report->filter_seconds, error));
    for (int64_t done = 0; done < views;) {
        tl_array upright = frames;
        if (self->upright)
            TL_TRY(tl_rebinner_run(&self->rebinner, &frames, done, NULL, frames.shape[0], &upright, error));
        TL_TRY(tl_view_filter_run(&self->filter, &upright, self->filtered, error));
        TL_TRY(tl_job_lap(job, &report->filter_seconds, error));
        if (job->input->filtered) job->input->filtered(job->input->supplier);
        tl_view_batch filtered = {self->filtered, self->filter.pitch, done, frames.shape[0]};
        TL_TRY(tl_backprojector_run(&self->backprojector, &filtered, job->volume, error));
        done += filtered.count;
        /* A GPU back projects while the next batch travels. */
        if (done < views) TL_TRY(fetch(self, done, &frames, error));
        if (job->input->meanwhile)
            TL_TRY(job->input->meanwhile(job->input->meanwhile_user, (double)done / (double)views, error));
        TL_TRY(tl_job_lap(job, &report->backproject_seconds, error));
        TL_TRY(tl_job_progress(job, (double)done / (double)views, error));
    }
    if (self->upright) return tl_rebinner_report(&self->rebinner, error);
    return job->context->backend->filter->count_repaired(self->filter.state, &report->repaired_pixels, error);
}

tl_status tl_circular_fbp(tl_fbp_job *job, tl_error *error)
{
    circle self = {.job = job};
    tl_status status = plan(&self, error);
    if (status == TL_OK) status = sum_views(&self, error);
    job->context->backend->memory->wait(job->context, NULL);
    job->context->backend->memory->release(job->context, self.filtered);
    tl_view_filter_free(&self.filter);
    tl_rebinner_free(&self.rebinner);
    tl_backprojector_free(&self.backprojector);
    tl_scan_free(self.upright);
    return status;
}
