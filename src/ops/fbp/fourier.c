#include "ops/fbp/fourier.h"

#include "core/memory.h"

#include <stdlib.h>

/* The window's shape, which puts its transform's first zero just short of the nearest alias. */
static const double BETA = 0.98 * TL_PI * TL_WINDOW_CELLS * (1 - 1 / 3.);
/* A sample or a cell costs a GPU about as much as this many of the direct path's updates, and a CPU fewer. */
static const double UPDATES_A_POINT = 300;
enum { LONGEST = 1 << 17 }; /* of a transform, which keeps the kernels' indices within 32 bits */

static int64_t transform_length(double least)
{
    int64_t unit = 32;
    while (8 * (double)unit < least) unit *= 2;
    return unit * (int64_t)ceil(least / (double)unit);
}

/* From one of a view's samples to the next. The sign makes the last transforms forward ones. */
static double step_of(const tl_view_map *map, const tl_gridding_shape *shape, int axis)
{
    return -map->column[axis] * (double)shape->cells[axis] / (double)shape->length;
}

/* A row recurs with its transform's length, so that must keep the copies away from every voxel. */
static tl_gridding_shape shape_of(const tl_backprojection *problem)
{
    const int64_t *size = problem->size;
    double least = (double)problem->columns;
    for (int64_t view = 0; view < problem->views; view++) {
        const double *column = problem->maps[view].column, x = column[0] * (double)(size[0] - 1) / 2,
                     y = column[1] * (double)(size[1] - 1) / 2, half = (double)(problem->columns - 1) / 2;
        least = fmax(least, half + fabs(column[3] + x + y - half) + fabs(x) + fabs(y) + TL_FOURIER_REACH);
    }
    tl_gridding_shape shape = {.length = transform_length(least), .height = size[1]};
    shape.frequencies = (int64_t)((TL_FOURIER_EDGE + 3 * TL_FOURIER_FALL) * (double)shape.length);
    for (int axis = 0; axis < 2; axis++) {
        shape.cells[axis] = transform_length(1.5 * (double)size[axis]);
        for (int64_t view = 0; view < problem->views; view++)
            shape.extent[axis] = fmax(shape.extent[axis], fabs(step_of(&problem->maps[view], &shape, axis)) *
                                                              (double)shape.frequencies);
    }
    shape.lines = tl_min(shape.cells[0] / 2 + 1, (int64_t)shape.extent[0] + TL_WINDOW_CELLS);
    return shape;
}

tl_status tl_choose_gridding(const tl_backprojection *problem, const tl_reconstruct_options *options,
                             tl_gridding_shape *shape, tl_error *error)
{
    *shape = (tl_gridding_shape){0};
    if ((unsigned)options->backprojection > TL_BACKPROJECTION_FOURIER)
        return TL_FAIL(error, TL_ERROR_INPUT, "there is no back projection number %d",
                       (int)options->backprojection);
    if (options->backprojection == TL_BACKPROJECTION_DIRECT) return TL_OK;
    const bool asked = options->backprojection == TL_BACKPROJECTION_FOURIER,
               independent = problem && problem->map_class == TL_MAPS_SLICES;
    const tl_gridding_shape found = independent ? shape_of(problem) : *shape;
    const char *lack = !independent ? "a parallel beam that turns in the plane of the grid's slices"
                       : options->precision != TL_PRECISION_EXACT ? "exact precision"
                       : tl_max(found.length, tl_max(found.cells[0], found.cells[1])) > LONGEST
                           ? "a grid and a detector that together span under 87,000 voxels or pixels"
                           : NULL;
    if (lack)
        return asked ? TL_FAIL(error, TL_ERROR_INPUT,
                               "the backprojection fourier needs %s: use auto or direct", lack)
                     : TL_OK;
    const int64_t points = problem->views * found.frequencies + found.cells[0] * found.cells[1] / 2;
    if (asked || (double)(problem->size[0] * problem->size[1]) * (double)problem->views >
                     UPDATES_A_POINT * (double)points)
        *shape = found;
    return TL_OK;
}

int64_t tl_gridded_at_once(const tl_context *context, int64_t slices)
{
    return tl_min(slices, context->device == TL_HOST ? TL_GRIDDED_ON_HOST : TL_GRIDDED_ON_GPU);
}

int64_t tl_gridding_floats(const tl_context *context, const tl_gridding_shape *shape, int64_t views,
                           int64_t slices)
{
    enum { TABLE_FLOATS = 32 }; /* for each view, frequency and cell */
    const bool on_host = context->device == TL_HOST;
    return tl_gridded_at_once(context, slices) *
               (tl_spectra_floats(shape, views) + tl_grid_floats(shape, on_host)) +
           (on_host ? tl_strip_points(shape) * 2 * TL_GRIDDED_ON_HOST * tl_pool_size(context->pool) : 0) +
           TABLE_FLOATS * (views + shape->length + shape->cells[0] + shape->cells[1]);
}

static int by_angle(const void *one, const void *other)
{
    const tl_gridded_view *a = one, *b = other;
    return a->angle != b->angle  ? (a->angle > b->angle) - (a->angle < b->angle)
           : a->index < b->index ? -1
                                 : 1;
}

static void list_views(const tl_gridding *job, tl_gridded_view *views, int32_t *views_before)
{
    const int64_t count = job->problem.views, middle[] = {job->problem.size[0] / 2, job->problem.size[1] / 2};
    for (int64_t index = 0; index < count; index++) {
        const tl_view_map *map = &job->problem.maps[index];
        const double turns =
            tl_linear_form(map->column, (double)middle[0], (double)middle[1], 0) / (double)job->shape.length;
        tl_gridded_view *view = &views[index];
        *view = (tl_gridded_view){.phase = 4 * (uint64_t)((turns - floor(turns)) * 0x1p62),
                                  .row = {map->row[2], map->row[3]},
                                  .index = index};
        for (int axis = 0; axis < 2; axis++) {
            view->step[axis] = step_of(map, &job->shape, axis);
            view->per_cell[axis] =
                (float)(1 / copysign(fmax(fabs(view->step[axis]), 1e-12), view->step[axis]));
        }
        view->angle = fmod(atan2(view->step[1], view->step[0]) + TL_PI, TL_PI);
    }
    qsort(views, (size_t)count, sizeof *views, by_angle);
    for (int64_t bin = 0, before = 0; bin <= TL_BINS_A_VIEW * count; bin++) {
        const double half_turns = 4 * (double)bin / (double)(TL_BINS_A_VIEW * count);
        for (int64_t whole;
             whole = before / count, (double)whole + views[before % count].angle / TL_PI < half_turns;)
            before++;
        views_before[bin] = (int32_t)before;
    }
}

static double sinc(double x) { return x == 0 ? 1 : sin(TL_PI * x) / (TL_PI * x); }

/* The window is I0(BETA sqrt(t)) - 1, which ends at zero, and is scaled to a peak of about 1. */
static void fill_factors(tl_gridding *job, float *factors)
{
    const tl_gridding_shape *shape = &job->shape;
    const double scale = 10 * exp(-BETA);
    double term = scale;
    for (int power = 1; power <= TL_WINDOW_TERMS; power++)
        job->window[power - 1] = (float)(term *= pow(BETA / 2 / power, 2));
    for (int64_t k = 0; k < shape->frequencies; k++) {
        const double frequency = (double)k / (double)shape->length;
        *factors++ = (float)(pow(sinc(frequency), 2) * erfc((frequency - TL_FOURIER_EDGE) / TL_FOURIER_FALL) /
                             4 / (double)shape->length);
    }
    for (int axis = 0; axis < 2; axis++)
        for (int64_t size = job->problem.size[axis], at = -(size / 2); at < size - size / 2; at++) {
            const double cycles = TL_WINDOW_CELLS * (double)at / (double)shape->cells[axis],
                         root = sqrt(BETA * BETA - pow(TL_PI * cycles, 2));
            *factors++ = (float)(1 / (scale * TL_WINDOW_CELLS * (sinh(root) / root - sinc(cycles))));
        }
}

/* The grid, the spectra and the tables are one allocation, in that order for their alignment. */
static tl_status prepare(tl_context *context, tl_gridding *job, tl_error *error)
{
    const tl_memory_table *memory = context->backend->memory;
    const int64_t *size = job->problem.size, views = job->problem.views,
                  slices = tl_gridded_at_once(context, size[2]),
                  grid = slices * tl_grid_floats(&job->shape, context->device == TL_HOST),
                  spectra = slices * tl_spectra_floats(&job->shape, views),
                  bins_at = views * (int64_t)(sizeof(tl_gridded_view) / sizeof(float)),
                  gains_at = bins_at + TL_BINS_A_VIEW * views + 1,
                  floats = gains_at + job->shape.frequencies + size[0] + size[1];
    TL_TRY(memory->allocate(context, (grid + spectra + floats) * (int64_t)sizeof(float), (void **)&job->grid,
                            error));
    job->spectra = job->grid + grid;
    float *tables = job->spectra + spectra, *made = tl_allocate(floats, sizeof *made, error);
    if (!made) return TL_ERROR_MEMORY;
    list_views(job, (tl_gridded_view *)made, (int32_t *)made + bins_at);
    fill_factors(job, made + gains_at);
    job->views = (const tl_gridded_view *)tables;
    job->views_before = (const int32_t *)tables + bins_at;
    job->gains = tables + gains_at;
    job->divisors[0] = job->gains + job->shape.frequencies;
    job->divisors[1] = job->divisors[0] + size[0];
    const tl_array from = tl_host_array(made, TL_UINT8, 1, 1, floats * (int64_t)sizeof(float)),
                   to = tl_contiguous_array(tables, TL_UINT8, context->device, from.shape);
    const tl_status status = memory->copy(context, &to, &from, error);
    free(made);
    return status;
}

static tl_status make_slices(tl_context *context, tl_gridding *job, tl_progress_span progress,
                             tl_error *error)
{
    TL_TRY(prepare(context, job, error));
    for (const int64_t slices = job->problem.size[2]; job->first < slices; job->first += job->count) {
        job->count = tl_gridded_at_once(context, slices - job->first);
        job->progress = tl_part_of_span(progress, job->first, job->first + job->count, slices);
        TL_TRY(context->backend->gridding(context, job, error));
        if (progress.progress) TL_TRY(context->backend->memory->wait(context, error));
        TL_TRY(tl_gridding_progress(job->progress, 1, error));
    }
    return TL_OK;
}

tl_status tl_grid_views(tl_context *context, const tl_backprojection *problem, const tl_gridding_shape *shape,
                        const tl_view_batch *views, float *volume, tl_progress_span progress, tl_error *error)
{
    tl_gridding job = {.problem = *problem, .shape = *shape, .filtered = *views};
    job.volume = volume;
    const tl_status status = make_slices(context, &job, progress, error),
                    waited = context->backend->memory->wait(context, status == TL_OK ? error : NULL);
    context->backend->memory->release(context, job.grid);
    return status == TL_OK ? waited : status;
}
