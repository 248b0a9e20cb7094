/* Rebins tiles of pixels, whose weights serve every view, and shares a helix's bricks among threads. */
#include "backend/cpu/cpu.h"
#include "core/memory.h"

#include <stdlib.h>

enum { TILE_ROWS = 8, TILE_COLUMNS = 64, TRANSPOSED_BAND = 16 };

typedef float quad __attribute__((vector_size(4 * sizeof(float)), aligned(sizeof(float))));

typedef struct taps {
    quad across, down;
    int64_t rows[4], column; /* offsets in a frame; the first column may be beyond it */
} taps;

static inline taps taps_at(const tl_rebinning *job, tl_place place)
{
    float across[4], down[4];
    tl_catmull_rom(place.right, across);
    tl_catmull_rom(place.down, down);
    taps found = {*(quad *)across, *(quad *)down * place.gain, {0}, place.column - 1};
    for (int i = 0; i < 4; i++)
        found.rows[i] = tl_clamp(place.row - 1 + i, 0, job->frame_rows - 1) * job->frame_columns;
    return found;
}

static inline quad blend_rows(const float *frame, int64_t columns, const taps *at)
{
    quad sum = {0};
    if (at->column >= 0 && at->column + 4 <= columns)
        for (int i = 0; i < 4; i++) sum += *(const quad *)(frame + at->rows[i] + at->column) * at->down[i];
    else
        for (int i = 0; i < 16; i++)
            sum[i % 4] +=
                frame[at->rows[i / 4] + tl_clamp(at->column + i % 4, 0, columns - 1)] * at->down[i / 4];
    return sum;
}

static void rebin_line(const tl_rebinning *job, const taps *line, int64_t view, int64_t first, int64_t count,
                       float *restrict to)
{
    int64_t columns = job->frame_columns, pixels = job->frame_rows * columns;
    const tl_moment *moments = job->moments ? job->moments + view * job->columns + first : NULL;
    for (int64_t i = 0; i < count; i++) {
        const float *frame = job->frames + (moments ? moments[i].frame : view) * pixels;
        quad sum = blend_rows(frame, columns, &line[i]);
        if (moments && moments[i].later > 0)
            sum += (blend_rows(frame + pixels, columns, &line[i]) - sum) * moments[i].later;
        sum *= line[i].across;
        to[i] = (sum[0] + sum[2]) + (sum[1] + sum[3]);
    }
}

/* The job has places, or else `warping` gives them. */
static void fill_tile(const tl_rebinning *job, const tl_warping *warping, int64_t index)
{
    int64_t tiles = tl_ceil_div(job->columns, TILE_COLUMNS);
    int64_t top = index / tiles * TILE_ROWS, rows = tl_min(TILE_ROWS, job->rows - top);
    int64_t left = index % tiles * TILE_COLUMNS, columns = tl_min(TILE_COLUMNS, job->columns - left);
    taps tile[TILE_ROWS][TILE_COLUMNS];
    for (int64_t view = 0; view < job->count; view++)
        for (int64_t row = 0; row < rows; row++) {
            const bool anew = view == 0 || (warping && !warping->same);
            for (int64_t column = 0; column < columns && anew; column++)
                tile[row][column] =
                    taps_at(job, warping ? tl_warped_place(warping, view, top + row, left + column)
                                         : job->places[(top + row) * job->columns + left + column]);
            rebin_line(job, tile[row], view, left, columns,
                       job->views + (view * job->rows + top + row) * job->columns + left);
        }
}

static int64_t count_tiles(const tl_rebinning *job)
{
    return tl_ceil_div(job->rows, TILE_ROWS) * tl_ceil_div(job->columns, TILE_COLUMNS);
}

static void rebin_tile(void *job, int64_t index, int worker)
{
    (void)worker;
    fill_tile(job, NULL, index);
}

static void warp_tile(void *argument, int64_t index, int worker)
{
    (void)worker;
    const tl_warping *job = argument;
    fill_tile(&job->pixels, job, index);
}

static tl_status warp(tl_context *context, const tl_warping *job, tl_error *error)
{
    (void)error;
    tl_pool_run(context->pool, count_tiles(&job->pixels), warp_tile, (void *)job);
    return TL_OK;
}

static inline float value_on_track(const tl_rebinning *job, int64_t frame, int64_t row, int64_t column)
{
    const taps at = taps_at(job, tl_place_on_track(job, &job->tracks[frame * job->columns + column], row,
                                                   job->places[row * job->columns + column].gain));
    const quad sum =
        blend_rows(job->frames + frame * job->frame_rows * job->frame_columns, job->frame_columns, &at) *
        at.across;
    return (sum[0] + sum[2]) + (sum[1] + sum[3]);
}

/* Frames that differ share no weights, so a task takes one view. */
static void rebin_tracks(void *argument, int64_t view, int worker)
{
    (void)worker;
    const tl_rebinning *job = argument;
    for (int64_t left = 0; left < job->columns; left += TILE_COLUMNS)
        for (int64_t row = 0; row < job->rows; row++)
            for (int64_t column = left; column < tl_min(left + TILE_COLUMNS, job->columns); column++) {
                const tl_moment when = job->moments[view * job->columns + column];
                float value = value_on_track(job, when.frame, row, column);
                if (when.later > 0)
                    value += when.later * (value_on_track(job, when.frame + 1, row, column) - value);
                job->views[(view * job->rows + row) * job->columns + column] = value;
            }
}

static tl_status rebin(tl_context *context, const tl_rebinning *job, tl_error *error)
{
    (void)error;
    if (job->tracks)
        tl_pool_run(context->pool, job->count, rebin_tracks, (void *)job);
    else
        tl_pool_run(context->pool, count_tiles(job), rebin_tile, (void *)job);
    return TL_OK;
}

typedef struct arrangement {
    const tl_helix_backprojection *job;
    float *views, *scratch;
} arrangement;

/* As [column][row], since lanes run along z. */
static void transpose_view(void *argument, int64_t index, int worker)
{
    const arrangement *self = argument;
    int64_t rows = self->job->rows, columns = self->job->columns, pitch = self->job->pitch;
    float *view = self->views + index * rows * pitch, *copy = self->scratch + worker * rows * pitch;
    memcpy(copy, view, (size_t)(rows * pitch) * sizeof *view);
    for (int64_t top = 0; top < rows; top += TRANSPOSED_BAND)
        for (int64_t column = 0; column < columns; column++)
            for (int64_t row = top; row < tl_min(top + TRANSPOSED_BAND, rows); row++)
                view[column * rows + row] = copy[row * pitch + column];
}

static tl_status arrange(tl_context *context, const tl_helix_backprojection *job, float *views, int64_t count,
                         tl_error *error)
{
    arrangement self = {.job = job};
    self.views = views;
    self.scratch =
        tl_allocate_aligned(tl_pool_size(context->pool) * job->rows * job->pitch, sizeof(float), error);
    if (!self.scratch) return TL_ERROR_MEMORY;
    tl_pool_run(context->pool, count, transpose_view, &self);
    free(self.scratch);
    return TL_OK;
}

static tl_status backproject(tl_context *context, const tl_helix_backprojection *job, tl_error *error)
{
    (void)error;
    tl_pool_run(context->pool,
                tl_ceil_div(job->size[0], TL_HELIX_BRICK) * tl_ceil_div(job->size[1], TL_HELIX_BRICK),
                tl_cpu_kernels_of(context)->helix_brick, (void *)job);
    return TL_OK;
}

const tl_rebin_table tl_cpu_rebin = {rebin, warp, tl_cpu_combine, NULL, arrange, backproject};
