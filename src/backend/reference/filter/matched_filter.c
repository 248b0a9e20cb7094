#include "backend/matched_filtering.h"
#include "backend/reference/reference.h"
#include "core/memory.h"

#include <stdlib.h>

typedef struct filter {
    tl_matched_filtering problem;
    double taps[]; /* as many as the circle is long, and as many again of scratch */
} filter;

static tl_status create(tl_context *context, const tl_matched_filtering *problem, void **state,
                        tl_error *error)
{
    (void)context;
    filter *self = *state =
        tl_allocate(1, sizeof *self + 2 * (size_t)problem->length * sizeof(double), error);
    if (!self) return TL_ERROR_MEMORY;
    self->problem = *problem;
    tl_reference_taps(problem->response, problem->length, self->taps, self->taps + problem->length);
    return TL_OK;
}

/* What a filtered pixel gets of one in the frame, before the gains. */
static double entry(const filter *self, int64_t out, int64_t column)
{
    const tl_matched_filtering *problem = &self->problem;
    const int64_t offset = out - problem->lead - column, wrap = problem->length - 1;
    const int64_t side = column == 0 ? -1 : column == problem->columns - 1;
    double sum = self->taps[offset & wrap];
    for (int64_t distance = 1; side && distance <= problem->taper; distance++)
        sum += tl_taper_gain(distance, problem->taper) * self->taps[(offset - side * distance) & wrap];
    return sum;
}

static void filter_row(filter *self, const tl_matched_pass *pass, int64_t item, int64_t line)
{
    const tl_matched_filtering *problem = &self->problem;
    const int64_t view = pass->views[line / problem->rows], columns = problem->columns;
    const int64_t term_stride = pass->count * problem->rows * problem->width;
    const tl_view_gains *gains = &problem->gains[view];
    const int row = (int)(line % problem->rows);
    float *pixels = pass->pixels + item * pass->item_stride + line * columns;
    float *filtered = pass->filtered + item * problem->terms * term_stride + line * problem->width;
    double *before = self->taps + problem->length, *sums = before + columns;
    for (int64_t column = 0; column < columns; column++) {
        before[column] = tl_gains_at(gains, problem->terms, (int)column, row).before;
        if (problem->shares)
            before[column] *=
                tl_share_at(&gains->weights, problem->shares + view * columns, columns, (int)column, row);
        sums[column] = pass->add ? pixels[column] : 0;
    }
    for (int64_t out = 0; out < problem->width; out++) {
        const tl_pixel_gains at = tl_gains_at(gains, problem->terms, (int)(out - problem->lead), row);
        for (int64_t term = 0; term < problem->terms; term++) {
            float *value = filtered + term * term_stride + out;
            double sum = 0;
            for (int64_t column = 0; column < columns; column++) {
                const double weight = at.after[term] * entry(self, out, column) * before[column];
                if (pass->transposed)
                    sums[column] += weight * *value;
                else
                    sum += weight * pixels[column];
            }
            if (!pass->transposed) *value = (float)sum;
        }
    }
    for (int64_t column = 0; pass->transposed && column < columns; column++)
        pixels[column] = (float)sums[column];
}

static tl_status run(void *state, const tl_matched_pass *pass, tl_error *error)
{
    (void)error;
    filter *self = state;
    for (int64_t item = 0; item < pass->items; item++)
        for (int64_t line = 0; line < pass->count * self->problem.rows; line++)
            filter_row(self, pass, item, line);
    return TL_OK;
}

static void mix_line(void *argument, int64_t line, int worker)
{
    (void)worker;
    const tl_term_mixing *job = argument;
    for (int64_t i = 0; i < job->size[0]; i++) tl_mix_voxel(job, line / job->size[1], i, line % job->size[1]);
}

static tl_status mix(tl_context *context, const tl_term_mixing *job, tl_error *error)
{
    (void)error;
    tl_pool_run(context->pool, job->items * job->size[1], mix_line, (void *)job);
    return TL_OK;
}

const tl_matched_filter_table tl_reference_matched_filter = {create, run, mix, free};
