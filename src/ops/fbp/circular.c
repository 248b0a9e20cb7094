#include "ops/fbp/job.h"

#include "core/clock.h"
#include "ops/fbp/fourier.h"
#include "ops/fbp/seam.h"
#include "ops/fbp/view_filter.h"

static const double FILTER_SHARE = 0.25; /* of the progress, where gridding follows */

typedef struct turn {
    tl_fbp_job *job;
    double next_progress;

    tl_circle circle;
    tl_view_filter filter;
    tl_seam seam; /* has a context only if there is one */
    tl_warping warping;
    tl_staging warps;
    tl_gridding_shape gridding; /* zeros for the direct path */
    float *filtered;            /* on the device: a batch, or for gridding all the views */
} turn;

/* Passes on a few of the back projector's many reports. */
static bool report_within_batch(void *state, double done)
{
    const double interval = 0.25;
    turn *self = state;
    double now = tl_now();
    if (now < self->next_progress) return true;
    self->next_progress = now + interval;
    return tl_job_progress(self->job, done, NULL) == TL_OK;
}

/* An upright plane gains nothing from long batches. Short ones stay in a CPU's cache, and stop sooner. */
static int64_t batch_in_memory(const turn *self)
{
    enum { CACHED_PIXELS = 2 << 20 };
    const tl_backprojection *problem = &self->circle.backprojector.problem;
    const int64_t usual = tl_circle_batch(&self->circle, tl_reduced_area(self->job->reduction));
    if (self->job->context->device != TL_HOST || tl_min(problem->size[0], problem->size[1]) > 1) return usual;
    return tl_clamp(CACHED_PIXELS / (problem->rows * problem->columns), 1, usual);
}

static tl_status start_backprojector(turn *self, tl_error *error)
{
    const tl_fbp_input *input = self->job->input;
    const tl_weights *weights = &self->filter.weights;
    tl_backprojector *plan = &self->circle.backprojector;
    tl_backprojection *problem = &plan->problem;
    tl_backprojector_window(plan, -weights->lead, weights->width, 0, problem->rows);
    problem->progress = input->options.progress ? report_within_batch : NULL;
    problem->progress_user = self;
    problem->batch = input->batch ? input->batch : batch_in_memory(self);
    problem->first_slice = input->first_slice;
    problem->whole_slices = input->whole_slices;
    problem->whole_batch = input->whole_batch;
    TL_TRY(tl_choose_gridding(problem, &input->options, &self->gridding, error));
    if (self->gridding.length)
        self->job->report->backprojection = TL_BACKPROJECTION_FOURIER;
    else
        TL_TRY(tl_backprojector_start(plan, input->options.precision, error));
    self->job->report->kernel = self->gridding.length ? TL_GRIDDING_NAME : plan->kernel;
    return TL_OK;
}

static tl_status start_warping(turn *self, tl_error *error)
{
    const tl_circle *circle = &self->circle;
    TL_TRY(tl_stage_warping(circle, &self->warps, &self->warping, error));
    tl_rebinning *pixels = &self->warping.pixels;
    return tl_job_allocate(self->job, circle->backprojector.problem.batch * pixels->rows * pixels->columns,
                           (void **)&pixels->views, error);
}

static tl_status plan(turn *self, tl_error *error)
{
    tl_fbp_job *job = self->job;
    const tl_fbp_input *input = job->input;
    const tl_circle *circle = &self->circle;
    const tl_backprojection *problem = &circle->backprojector.problem;
    TL_TRY(tl_circle_init(&self->circle, job->context, input->scan, input->grid,
                          input->grid->size[2] == 1 && input->whole_slices > 1, error));
    TL_TRY(tl_view_filter_init(&self->filter, job->context, circle->filtered, error));
    job->field = tl_field_of_circle(circle, &self->filter.weights);
    TL_TRY(start_backprojector(self, error));

    TL_TRY(
        tl_job_start(job, circle->scan_rows.first, circle->scan_rows.end - circle->scan_rows.first, error));
    tl_filter_frames frames = {circle->rows.first, circle->rows.end - circle->rows.first, problem->batch,
                               .repeats = {circle->repeats[0], circle->repeats[1]}};
    if (circle->upright) TL_TRY(start_warping(self, error));
    if (tl_has_seam(&self->filter.weights))
        TL_TRY(tl_seam_init(&self->seam, job->context, &self->filter.weights, frames.rows, error));
    if (!circle->upright && !self->seam.context) frames.levels = job->levels;
    TL_TRY(tl_view_filter_start(&self->filter, &input->options, &frames, error));
    const int64_t held = self->gridding.length ? problem->views : problem->batch;
    TL_TRY(tl_job_allocate(job, held * problem->rows * self->filter.pitch, (void **)&self->filtered, error));
    return tl_job_book_time(job, &job->report->filter_seconds, error);
}

static int64_t batch_from(const turn *self, int64_t first)
{
    return tl_min(self->circle.backprojector.problem.batch, self->circle.scan->options.views - first);
}

/* Gets the batch that begins at view `first` ready for the filter. */
static tl_status fetch(turn *self, int64_t first, tl_array *frames, tl_error *error)
{
    TL_TRY(tl_job_fetch(self->job, first, batch_from(self, first), frames, error));
    tl_view_filter_weigh(&self->filter, first, batch_from(self, first)); /* while a GPU reduces them */
    return TL_OK;
}

/* Turns fetched frames into line integrals on the detector that is filtered, in memory of the job's own. */
static tl_status make_upright(turn *self, int64_t first, tl_array *frames, tl_error *error)
{
    tl_context *context = self->job->context;
    TL_TRY(tl_job_integrals(self->job, first, frames, error));
    if (!self->circle.upright) return TL_OK;
    tl_warping warping = tl_warping_of_views(self->warping, first, frames->shape[0]);
    warping.pixels.frames = frames->data;
    *frames =
        tl_contiguous_array(warping.pixels.views, TL_FLOAT32, context->device,
                            (int64_t[]){warping.pixels.count, warping.pixels.rows, warping.pixels.columns});
    return context->backend->rebin->warp(context, &warping, error);
}

static tl_status measure_seam(turn *self, tl_error *error)
{
    tl_fbp_job *job = self->job;
    for (int64_t first = 0; first < self->circle.scan->options.views; first += batch_from(self, first)) {
        tl_array frames;
        TL_TRY(tl_job_fetch(job, first, batch_from(self, first), &frames, error));
        TL_TRY(make_upright(self, first, &frames, error));
        TL_TRY(tl_seam_measure(&self->seam, frames.data, first, frames.shape[0], error));
        TL_TRY(tl_job_book_time(job, &job->report->filter_seconds, error));
        TL_TRY(tl_job_progress(job, 0, error));
    }
    return tl_seam_compare(&self->seam, error);
}

static tl_status filter_batch(turn *self, int64_t first, tl_array frames, tl_error *error)
{
    tl_fbp_job *job = self->job;
    const bool seamed = self->seam.context != NULL;
    if (self->circle.upright || seamed) TL_TRY(make_upright(self, first, &frames, error));
    if (seamed) TL_TRY(tl_seam_mend(&self->seam, frames.data, first, frames.shape[0], error));
    const int64_t held = self->gridding.length ? first * self->circle.backprojector.problem.rows : 0;
    TL_TRY(tl_view_filter_run(&self->filter, &frames, self->filtered + held * self->filter.pitch, error));
    TL_TRY(tl_job_book_time(job, &job->report->filter_seconds, error));
    if (job->input->filtered && !seamed) job->input->filtered(job->input->supplier);
    return TL_OK;
}

static tl_status grid_views(turn *self, tl_error *error)
{
    const tl_fbp_job *job = self->job;
    const tl_backprojection *problem = &self->circle.backprojector.problem;
    const tl_view_batch all = {self->filtered, self->filter.pitch, 0, problem->views};
    const tl_reconstruct_options *options = &job->input->options;
    return tl_grid_views(job->context, problem, &self->gridding, &all, job->volume,
                         (tl_progress_span){options->progress, options->progress_user, FILTER_SHARE, 1},
                         error);
}

static tl_status sum_views(turn *self, tl_error *error)
{
    tl_fbp_job *job = self->job;
    tl_report *report = job->report;
    int64_t views = self->circle.scan->options.views;
    bool staged = job->input->projections.device != job->context->device;
    const bool gridded = self->gridding.length > 0;
    tl_array frames;
    if (self->seam.context) TL_TRY(measure_seam(self, error));
    TL_TRY(fetch(self, 0, &frames, error));
    TL_TRY(tl_job_book_time(job, staged ? &report->transfer_seconds : &report->filter_seconds, error));
    for (int64_t done = 0; done < views;) {
        TL_TRY(filter_batch(self, done, frames, error));
        tl_view_batch filtered = {self->filtered, self->filter.pitch, done, frames.shape[0]};
        if (!gridded)
            TL_TRY(tl_backprojector_run(&self->circle.backprojector, &filtered, job->volume, error));
        done += filtered.count;
        /* A GPU back projects while the next batch travels. */
        if (done < views) TL_TRY(fetch(self, done, &frames, error));
        TL_TRY(tl_job_book_time(job, &report->backproject_seconds, error));
        TL_TRY(tl_job_progress(job, (gridded ? FILTER_SHARE : 1) * (double)done / (double)views, error));
    }
    if (gridded) TL_TRY(grid_views(self, error));
    return job->context->backend->filter->count_repaired(self->filter.state, &report->repaired_pixels, error);
}

tl_status tl_circular_fbp(tl_fbp_job *job, tl_error *error)
{
    const tl_memory_table *memory = job->context->backend->memory;
    turn self = {.job = job, .warps = {.context = job->context}};
    tl_status status = plan(&self, error);
    if (status == TL_OK) status = sum_views(&self, error);
    memory->wait(job->context, NULL);
    memory->release(job->context, self.filtered);
    memory->release(job->context, self.warping.pixels.views);
    tl_stage_free(&self.warps);
    tl_seam_free(&self.seam);
    tl_view_filter_free(&self.filter);
    tl_circle_free(&self.circle);
    return status;
}
