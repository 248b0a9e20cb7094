#include "ops/fbp/rebinner.h"

#include "core/memory.h"

#include <stdlib.h>

static void split(double position, int64_t first, int64_t count, int32_t *whole, float *fraction)
{
    position = fmin(fmax(position, (double)first), (double)(first + count - 1));
    *whole = (int32_t)((int64_t)position - first);
    *fraction = (float)(position - floor(position));
}

static void place_row(void *argument, int64_t row, int worker)
{
    (void)worker;
    const tl_rebinner *self = argument;
    const tl_helix_frame frame = tl_helix_frame_of(self->helix, 0);
    tl_place *place = self->places + row * self->helix->columns;
    for (int64_t column = 0; column < self->helix->columns; column++, place++) {
        const tl_pixel at =
            tl_locate(&frame.detector, tl_helix_point(self->helix, &frame, column, (double)row));
        split(at.column, 0, self->problem.frame_columns, &place->column, &place->right);
        split(at.row, self->job->first_row, self->job->rows, &place->row, &place->down);
        place->gain = (float)tl_helix_cosine(self->helix, column, row);
    }
}

tl_status tl_rebinner_init(tl_rebinner *self, tl_fbp_job *job, const tl_helix *helix, int64_t most_views,
                           int64_t most_frames, tl_error *error)
{
    const int64_t columns = helix->columns, pixels = helix->rows * columns;
    *self = (tl_rebinner){.job = job,
                          .helix = helix,
                          .problem = {.frame_rows = job->rows,
                                      .frame_columns = helix->scan->options.columns,
                                      .rows = helix->rows,
                                      .columns = columns},
                          .fans = tl_allocate(columns, sizeof(double), error),
                          .places = tl_allocate_aligned(pixels, sizeof(tl_place), error),
                          .moments = tl_allocate(most_views * columns, sizeof(tl_moment), error)};
    self->staged_places.context = self->staged_moments.context = self->staged_tracks.context = job->context;
    if (!self->fans || !self->places || !self->moments) return TL_ERROR_MEMORY;
    TL_TRY(tl_job_allocate(job, most_views * pixels, (void **)&self->problem.views, error));

    for (int64_t column = 0; column < columns; column++)
        self->fans[column] = helix->sense * tl_helix_fan(helix, column);
    tl_pool_run(job->context->pool, helix->rows, place_row, self);
    const void *places;
    TL_TRY(tl_stage_table(&self->staged_places, self->places, pixels * (int64_t)sizeof(tl_place), &places,
                          error));
    self->problem.places = places;
    if (helix->steady) return TL_OK;

    self->tracks = tl_allocate(most_frames * columns, sizeof(tl_track), error);
    self->delays = tl_allocate(most_frames * columns, sizeof(float), error);
    return self->tracks && self->delays ? TL_OK : TL_ERROR_MEMORY;
}

void tl_rebinner_free(tl_rebinner *self)
{
    if (!self->job) return;
    self->job->context->backend->memory->release(self->job->context, self->problem.views);
    tl_stage_free(&self->staged_places);
    tl_stage_free(&self->staged_moments);
    tl_stage_free(&self->staged_tracks);
    free(self->fans);
    free(self->places);
    free(self->moments);
    free(self->tracks);
    free(self->delays);
}

/* Through values at -reach, 0 and reach. */
static void fit_parabola(float terms[3], double low, double middle, double high, double reach)
{
    terms[0] = (float)middle;
    terms[1] = (float)((high - low) / (2 * reach));
    terms[2] = (float)((high - 2 * middle + low) / (2 * reach * reach));
}

static void track_frame(void *argument, int64_t index, int worker)
{
    (void)worker;
    const tl_rebinner *self = argument;
    const tl_helix *helix = self->helix;
    const tl_helix_frame frame = tl_helix_frame_of(helix, self->frames.first + index);
    const double middle = (double)(helix->rows - 1) / 2, reach = 0.43 * (double)helix->rows; /* Chebyshev's */
    for (int64_t column = 0; column < helix->columns; column++) {
        tl_pixel at[3];
        for (int i = 0; i < 3; i++)
            at[i] =
                tl_locate(&frame.detector, tl_helix_point(helix, &frame, column, middle + (i - 1) * reach));
        tl_track *track = &self->tracks[index * helix->columns + column];
        fit_parabola(track->column, at[0].column, at[1].column, at[2].column, reach);
        fit_parabola(track->row, at[0].row, at[1].row, at[2].row, reach);
        self->delays[index * helix->columns + column] =
            (float)(helix->sense * asin(tl_helix_sine(helix, frame.curvature, column)) - self->fans[column]);
    }
}

/* How far the scan would have turned if the frame's ray in this column came from the nominal source. */
static double turned_at(const tl_rebinner *self, int64_t frame, int64_t column)
{
    const double turned = self->helix->turned[frame];
    return self->delays ? turned - self->delays[(frame - self->frames.first) * self->helix->columns + column]
                        : turned;
}

/* A flying source may step back, so a ray is taken where the scan first passes its direction. */
static void time_view(void *argument, int64_t index, int worker)
{
    (void)worker;
    const tl_rebinner *self = argument;
    const tl_helix *helix = self->helix;
    const double at_axis = helix->lead + (double)(self->views.first + index) * helix->step;
    int64_t frame = self->frames.first;
    for (int64_t i = 0; i < helix->columns; i++) {
        const int64_t column = helix->sense > 0 ? i : helix->columns - 1 - i;
        const double due = at_axis + self->fans[column];
        if (i == 0) frame = tl_helix_frame_at(helix, self->frames, due - helix->slack);
        while (frame + 1 < self->frames.end && turned_at(self, frame + 1, column) <= due) frame++;
        const double before = turned_at(self, frame, column);
        const bool between = frame + 1 < self->frames.end && due > before;
        self->moments[index * helix->columns + column] = (tl_moment){
            (int32_t)(frame - self->frames.first),
            between ? (float)((due - before) / (turned_at(self, frame + 1, column) - before)) : 0};
    }
}

/* Works out when and where the scan measured each ray of these views, and gives the device those tables. */
static tl_status sort_rays(tl_rebinner *self, tl_span views, tl_error *error)
{
    tl_pool *pool = self->job->context->pool;
    self->views = views;
    self->frames = tl_helix_frames(self->helix, views);
    const int64_t count = views.end - views.first, frames = self->frames.end - self->frames.first,
                  columns = self->helix->columns;
    const void *staged = NULL;
    if (self->tracks) {
        tl_pool_run(pool, frames, track_frame, self);
        TL_TRY(tl_stage_table(&self->staged_tracks, self->tracks,
                              frames * columns * (int64_t)sizeof(tl_track), &staged, error));
    }
    self->problem.tracks = staged;
    tl_pool_run(pool, count, time_view, self);
    TL_TRY(tl_stage_table(&self->staged_moments, self->moments, count * columns * (int64_t)sizeof(tl_moment),
                          &staged, error));
    self->problem.moments = staged;
    self->problem.count = count;
    return TL_OK;
}

/* A GPU back projects the slab before while the frames travel. */
tl_status tl_rebinner_run(tl_rebinner *self, tl_span views, tl_array *rebinned, tl_error *error)
{
    tl_fbp_job *job = self->job;
    tl_rebinning *problem = &self->problem;
    TL_TRY(sort_rays(self, views, error));
    tl_array frames;
    TL_TRY(tl_job_fetch(job, self->frames.first, self->frames.end - self->frames.first, &frames, error));
    TL_TRY(tl_job_book_time(job, &job->report->backproject_seconds, error));

    TL_TRY(tl_job_integrals(job, self->frames.first, &frames, error));
    problem->frames = frames.data;
    *rebinned = tl_contiguous_array(problem->views, TL_FLOAT32, job->context->device,
                                    (int64_t[]){problem->count, problem->rows, problem->columns});
    return job->context->backend->rebin->rebin(job->context, problem, error);
}
