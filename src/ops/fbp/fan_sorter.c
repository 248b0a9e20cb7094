#include "ops/fbp/fan_sorter.h"

#include "core/memory.h"

#include <stdlib.h>

tl_status tl_fan_sorter_init(tl_fan_sorter *sorter, tl_context *context, const tl_helix *helix,
                             int64_t most_views, int64_t most_frames, tl_error *error)
{
    const int64_t columns = helix->columns;
    *sorter = (tl_fan_sorter){.helix = helix,
                              .fans = tl_allocate(columns, sizeof(double), error),
                              .moments = tl_allocate(most_views * columns, sizeof(tl_moment), error),
                              .staged_moments = {.context = context},
                              .staged_tracks = {.context = context}};
    if (!sorter->fans || !sorter->moments) return TL_ERROR_MEMORY;
    for (int64_t column = 0; column < columns; column++)
        sorter->fans[column] = helix->sense * tl_helix_fan(helix, column);
    if (helix->steady) return TL_OK;
    sorter->tracks = tl_allocate(most_frames * columns, sizeof(tl_track), error);
    sorter->delays = tl_allocate(most_frames * columns, sizeof(float), error);
    return sorter->tracks && sorter->delays ? TL_OK : TL_ERROR_MEMORY;
}

void tl_fan_sorter_free(tl_fan_sorter *sorter)
{
    if (!sorter->helix) return;
    tl_stage_free(&sorter->staged_moments);
    tl_stage_free(&sorter->staged_tracks);
    free(sorter->fans);
    free(sorter->moments);
    free(sorter->tracks);
    free(sorter->delays);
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
    const tl_fan_sorter *self = argument;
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
static double turned_at(const tl_fan_sorter *self, int64_t frame, int64_t column)
{
    const double turned = self->helix->turned[frame];
    return self->delays ? turned - self->delays[(frame - self->frames.first) * self->helix->columns + column]
                        : turned;
}

/* A flying source may step back, so a ray is taken where the scan first passes its direction. */
static void time_view(void *argument, int64_t index, int worker)
{
    (void)worker;
    const tl_fan_sorter *self = argument;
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

tl_status tl_sort_fans(tl_fan_sorter *sorter, tl_span views, const tl_moment **moments,
                       const tl_track **tracks, tl_error *error)
{
    tl_pool *pool = sorter->staged_moments.context->pool;
    sorter->views = views;
    sorter->frames = tl_helix_frames(sorter->helix, views);
    const int64_t count = views.end - views.first, frames = sorter->frames.end - sorter->frames.first,
                  columns = sorter->helix->columns;
    const void *staged = NULL;
    if (sorter->tracks) {
        tl_pool_run(pool, frames, track_frame, sorter);
        TL_TRY(tl_stage_table(&sorter->staged_tracks, sorter->tracks,
                              frames * columns * (int64_t)sizeof(tl_track), &staged, error));
    }
    *tracks = staged;
    tl_pool_run(pool, count, time_view, sorter);
    TL_TRY(tl_stage_table(&sorter->staged_moments, sorter->moments,
                          count * columns * (int64_t)sizeof(tl_moment), &staged, error));
    *moments = staged;
    return TL_OK;
}
