/* Lays each row on a circle, from index `taper`, and has a lane's worth of circles convolved at once. */
#include "backend/cpu/cpu.h"
#include "backend/matched_filtering.h"
#include "core/memory.h"

#include <stdlib.h>

enum { LINE_FLOATS = 16 }; /* by which circles are set off, so that they lie in different cache sets */

typedef struct filter {
    tl_matched_filtering problem;
    tl_pool *pool;
    const tl_cpu_kernels *kernels;
    tl_spectrum spectrum;
    float *taper_gains, *scratch;
    int64_t pitch;
    const tl_matched_pass *pass;
} filter;

typedef struct row {
    const tl_view_gains *gains;
    const float *shares;
    int number;
    float *pixels, *filtered;
    int64_t term_stride;
} row;

static void destroy(void *state)
{
    filter *self = state;
    if (!self) return;
    tl_spectrum_free(&self->spectrum);
    free(self->taper_gains);
    free(self->scratch);
    free(self);
}

static int64_t worker_floats(const filter *self) { return 2 * self->pitch * self->kernels->lanes; }

static tl_status create(tl_context *context, const tl_matched_filtering *problem, void **state,
                        tl_error *error)
{
    filter *self = *state = tl_allocate(1, sizeof *self, error);
    if (!self) return TL_ERROR_MEMORY;
    *self =
        (filter){*problem, context->pool, tl_cpu_kernels_of(context), .pitch = problem->length + LINE_FLOATS};
    self->scratch = tl_allocate_aligned(tl_pool_size(self->pool) * worker_floats(self), sizeof(float), error);
    self->taper_gains = tl_allocate(problem->taper + 1, sizeof(float), error);
    if (!self->scratch || !self->taper_gains) return TL_ERROR_MEMORY;
    for (int64_t distance = 1; distance <= problem->taper; distance++)
        self->taper_gains[distance] = (float)tl_taper_gain(distance, problem->taper);
    return tl_spectrum_init(&self->spectrum, problem->length, problem->response, error);
}

static row row_at(const filter *self, int64_t index)
{
    const tl_matched_filtering *problem = &self->problem;
    const tl_matched_pass *pass = self->pass;
    const int64_t lines = pass->count * problem->rows, item = index / lines, line = index % lines;
    const int64_t view = pass->views[line / problem->rows];
    return (row){&problem->gains[view],
                 problem->shares ? problem->shares + view * problem->columns : NULL,
                 (int)(line % problem->rows),
                 pass->pixels + item * pass->item_stride + line * problem->columns,
                 pass->filtered + (item * problem->terms * lines + line) * problem->width,
                 lines * problem->width};
}

/* Between the frame and the circle. */
static void pass_pixels(const filter *self, row at, float *circle)
{
    const int64_t columns = self->problem.columns, taper = self->problem.taper;
    const bool transposed = self->pass->transposed;
    float *first = circle + taper, *last = first + columns - 1;
    for (int64_t distance = taper; transposed && distance > 0; distance--) {
        *first += first[-distance] * self->taper_gains[distance];
        *last += last[distance] * self->taper_gains[distance];
    }
    for (int column = 0; column < columns; column++) {
        const float weight = tl_gains_at(at.gains, 1, column, at.number).before *
                             tl_share_at(&at.gains->weights, at.shares, columns, column, at.number);
        if (transposed)
            at.pixels[column] = weight * first[column] + (self->pass->add ? at.pixels[column] : 0);
        else
            first[column] = weight * at.pixels[column];
    }
    for (int64_t distance = taper; !transposed && distance > 0; distance--) {
        first[-distance] = *first * self->taper_gains[distance];
        last[distance] = *last * self->taper_gains[distance];
    }
}

/* Between the circle and the terms. */
static void pass_terms(const filter *self, row at, float *circle)
{
    const tl_matched_filtering *problem = &self->problem;
    for (int64_t out = 0; out < problem->width; out++) {
        const int column = (int)(out - problem->lead);
        const tl_pixel_gains gains = tl_gains_at(at.gains, problem->terms, column, at.number);
        float *point = circle + ((problem->taper + column) & (problem->length - 1));
        for (int64_t term = 0; term < problem->terms; term++)
            if (self->pass->transposed)
                *point += gains.after[term] * at.filtered[term * at.term_stride + out];
            else
                at.filtered[term * at.term_stride + out] = gains.after[term] * *point;
    }
}

static int64_t count_rows(const filter *self)
{
    return self->pass->items * self->pass->count * self->problem.rows;
}

static void filter_rows(void *state, int64_t index, int worker)
{
    const filter *self = state;
    const bool transposed = self->pass->transposed;
    const int64_t lanes = self->kernels->lanes, first = index * lanes;
    const int64_t count = tl_min(lanes, count_rows(self) - first);
    float *circles = self->scratch + worker * worker_floats(self);
    memset(circles, 0, (size_t)(lanes * self->pitch) * sizeof *circles);
    for (int64_t i = 0; i < count; i++)
        (transposed ? pass_terms : pass_pixels)(self, row_at(self, first + i), circles + i * self->pitch);
    self->kernels->convolve_circles(&self->spectrum, circles, self->pitch, circles + lanes * self->pitch);
    for (int64_t i = 0; i < count; i++)
        (transposed ? pass_pixels : pass_terms)(self, row_at(self, first + i), circles + i * self->pitch);
}

static tl_status run(void *state, const tl_matched_pass *pass, tl_error *error)
{
    (void)error;
    filter *self = state;
    self->pass = pass;
    tl_pool_run(self->pool, tl_ceil_div(count_rows(self), self->kernels->lanes), filter_rows, self);
    return TL_OK;
}

const tl_matched_filter_table tl_cpu_matched_filter = {create, run, NULL, destroy};
