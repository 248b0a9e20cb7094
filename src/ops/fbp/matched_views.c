#include "ops/fbp/matched_views.h"

#include "backend/adjoints.h"

static int64_t pixels_of(const tl_scan *scan) { return scan->options.rows * scan->options.columns; }

tl_status tl_matched_views_init(tl_matched_views *self, tl_context *context, const tl_matched_gains *gains,
                                tl_error *error)
{
    const tl_circle *circle = &gains->circle;
    self->context = self->warps.context = context;
    self->gains = gains;
    self->seamed = tl_has_seam(&gains->weights);
    self->any = gains->sideways || gains->reduction.reduced || circle->upright || self->seamed;
    /* Without a warp, the reducer at least copies the caller's views. */
    self->reduces = gains->reduction.reduced || (self->any && !circle->upright);
    if (self->reduces) {
        TL_TRY(tl_reducer_init(&self->reducers[0], &gains->reduction, circle->scan_rows,
                               (tl_span){0, gains->real->options.rows}, error));
        TL_TRY(tl_separable_transpose(&self->reducers[0], &self->reducers[1], error));
    }
    if (self->seamed) {
        TL_TRY(tl_seam_init(&self->seams[0], context, &gains->weights, circle->rows.end, error));
        TL_TRY(tl_seam_adjoint(&self->seams[0], &self->seams[1], error));
    }
    return circle->upright ? tl_stage_warping(circle, &self->warps, &self->warping, error) : TL_OK;
}

void tl_matched_views_free(tl_matched_views *self)
{
    for (int i = 0; i < 2; i++) {
        tl_separable_free(&self->reducers[i]);
        tl_seam_free(&self->seams[i]);
    }
    if (self->context) tl_stage_free(&self->warps);
}

static int64_t swapped_floats(const tl_matched_views *self)
{
    return self->gains->sideways ? pixels_of(self->gains->real) : 0;
}

static int64_t reduced_floats(const tl_matched_views *self)
{
    return self->reduces ? pixels_of(self->gains->reduction.scan) : 0;
}

int64_t tl_matched_views_floats(const tl_matched_views *self)
{
    const tl_scan *upright = self->gains->circle.upright;
    return swapped_floats(self) + reduced_floats(self) + (upright ? pixels_of(upright) : 0);
}

void tl_matched_views_place(tl_matched_views *self, float *scratch, int64_t views)
{
    self->swapped = scratch;
    self->reduced = self->swapped + views * swapped_floats(self);
    self->upright = self->reduced + (self->gains->circle.upright ? views * reduced_floats(self) : 0);
}

tl_status tl_make_upright(tl_matched_views *self, const float *pixels, int64_t first, int64_t count,
                          tl_error *error)
{
    tl_context *context = self->context;
    const tl_scan_options *real = &self->gains->real->options;
    if (self->gains->sideways) {
        tl_swapping job = {pixels, self->swapped, count, real->rows, real->columns, false};
        TL_TRY(context->backend->adjoint->swap(context, &job, error));
        pixels = self->swapped;
    }
    if (self->reduces) {
        TL_TRY(tl_separable_run(&self->reducers[0], context, pixels, self->reduced, count, false, error));
        pixels = self->reduced;
    }
    if (!self->gains->circle.upright) return TL_OK;
    tl_warping job = tl_warping_of_views(self->warping, first, count);
    job.pixels.frames = pixels;
    job.pixels.views = self->upright;
    return context->backend->rebin->warp(context, &job, error);
}

tl_status tl_make_upright_adjoint(tl_matched_views *self, float *pixels, int64_t first, int64_t count,
                                  bool add, tl_error *error)
{
    tl_context *context = self->context;
    const tl_adjoint_table *kernels = context->backend->adjoint;
    const tl_scan_options *real = &self->gains->real->options;
    const bool sideways = self->gains->sideways, adds = add && !sideways;
    float *unreduced = sideways ? self->swapped : pixels,
          *unwarped = self->reduces ? self->reduced : unreduced;
    if (self->gains->circle.upright) {
        tl_warping job = tl_warping_of_views(self->warping, first, count);
        job.pixels.views = self->upright;
        if (self->reduces || !adds)
            TL_TRY(kernels->clear(context, unwarped, count * pixels_of(self->gains->reduction.scan), error));
        TL_TRY(kernels->unwarp(context, &job, unwarped, error));
    }
    if (self->reduces)
        TL_TRY(tl_separable_run(&self->reducers[1], context, unwarped, unreduced, count, adds, error));
    if (!sideways) return TL_OK;
    tl_swapping job = {
        .from = unreduced, .frames = count, .rows = real->columns, .columns = real->rows, .add = add};
    job.to = pixels;
    return kernels->swap(context, &job, error);
}
