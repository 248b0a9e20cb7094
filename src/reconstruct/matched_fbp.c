/* Filtered back projection and its transpose, as a pair of kernels around those of the distance model. */
#include "core/memory.h"
#include "project/projector.h"
#include "reconstruct/matched_gains.h"

#include <stdlib.h>

enum {
    SCRATCH_FLOATS = 48 << 20, /* fewer items or views go at a time if they would take more */
    MOST_ITEMS = 32
};

typedef struct matched_fbp {
    tl_context *context;
    tl_matched_gains gains;
    const tl_projector *distance;
    void *filter;
    int64_t items, views; /* at a time */
    float *scratch;       /* filtered views, and then any terms */
} matched_fbp;

static int64_t view_floats(const matched_fbp *self)
{
    const tl_matched_filtering *filtering = &self->gains.filtering;
    return filtering->terms * filtering->rows * filtering->width;
}

static int64_t term_floats(const matched_fbp *self)
{
    return TL_FAN_TERMS * self->gains.mixing.size[0] * self->gains.mixing.size[1];
}

/* Only a GPU's kernels for single slices gain by taking many items at once. */
static void choose_runs(matched_fbp *self, const tl_grid *grid)
{
    const tl_matched_filtering *filtering = &self->gains.filtering;
    const bool batches = self->context->device != TL_HOST && filtering->rows == 1 && grid->size[2] == 1;
    self->views = tl_clamp(SCRATCH_FLOATS / view_floats(self), 1, tl_min(filtering->views, TL_MAX_BATCH));
    self->items = tl_clamp(SCRATCH_FLOATS / (self->views * view_floats(self) + term_floats(self)), 1,
                           batches ? MOST_ITEMS : 1);
}

/* For a few items, whose volumes are those of the terms if there are several. */
static tl_status apply_to_views(const matched_fbp *self, bool transposed, const tl_application *use,
                                tl_error *error)
{
    const tl_matched_filtering *filtering = &self->gains.filtering;
    const tl_matched_filter_table *filter = self->context->backend->matched_filter;
    const tl_projector *distance = self->distance;
    const int64_t terms = use->items * filtering->terms,
                  together = self->context->device == TL_HOST ? 1 : terms;
    for (int64_t first = 0; first < use->count; first += self->views) {
        const tl_matched_pass pass = {use->projections + first * filtering->rows * filtering->columns,
                                      self->scratch,
                                      use->views + first,
                                      tl_min(self->views, use->count - first),
                                      use->items,
                                      use->projection_stride,
                                      transposed,
                                      transposed && use->add};
        const int64_t filtered = pass.count * filtering->rows * filtering->width;
        if (!transposed) TL_TRY(filter->run(self->filter, &pass, error));
        for (int64_t term = 0; term < terms; term += together) {
            const tl_application run = {.volume = use->volume + term * use->volume_stride,
                                        .projections = pass.filtered + term * filtered,
                                        .views = pass.views,
                                        .count = pass.count,
                                        .add = !transposed && (use->add || first > 0),
                                        .items = together,
                                        .volume_stride = use->volume_stride,
                                        .projection_stride = filtered};
            TL_TRY((transposed ? distance->kernels->forward : distance->kernels->back)(distance->state, &run,
                                                                                       error));
        }
        if (transposed) TL_TRY(filter->run(self->filter, &pass, error));
    }
    return TL_OK;
}

static tl_status apply_in_terms(const matched_fbp *self, bool transposed, tl_application use, tl_error *error)
{
    const tl_matched_filter_table *filter = self->context->backend->matched_filter;
    tl_term_mixing mixing = self->gains.mixing;
    mixing.slices = use.volume;
    mixing.terms = self->scratch + self->items * self->views * view_floats(self);
    mixing.items = use.items;
    mixing.item_stride = use.volume_stride;
    mixing.transposed = transposed;
    mixing.add = use.add;
    use.volume = mixing.terms;
    use.volume_stride = mixing.size[0] * mixing.size[1];
    use.add &= transposed;
    if (transposed) TL_TRY(filter->mix(self->context, &mixing, error));
    TL_TRY(apply_to_views(self, transposed, &use, error));
    return transposed ? TL_OK : filter->mix(self->context, &mixing, error);
}

static tl_status apply(matched_fbp *self, bool transposed, const tl_application *use, tl_error *error)
{
    const int64_t floats = self->items * (self->views * view_floats(self) + term_floats(self));
    if (!self->scratch)
        TL_TRY(self->context->backend->memory->allocate(self->context, floats * (int64_t)sizeof(float),
                                                        (void **)&self->scratch, error));
    for (int64_t item = 0; item < use->items; item += self->items) {
        tl_application some = *use;
        some.volume += item * use->volume_stride;
        some.projections += item * use->projection_stride;
        some.items = tl_min(self->items, use->items - item);
        TL_TRY(self->gains.filtering.terms > 1 ? apply_in_terms(self, transposed, some, error)
                                               : apply_to_views(self, transposed, &some, error));
    }
    return TL_OK;
}

static tl_status forward(void *state, const tl_application *use, tl_error *error)
{
    return apply(state, true, use, error);
}

static tl_status back(void *state, const tl_application *use, tl_error *error)
{
    return apply(state, false, use, error);
}

static void destroy(void *state)
{
    matched_fbp *self = state;
    if (!self) return;
    self->context->backend->memory->release(self->context, self->scratch);
    self->context->backend->matched_filter->destroy(self->filter);
    tl_matched_gains_free(&self->gains);
    free(self);
}

static const tl_projector_table KERNELS = {.forward = forward, .back = back, .destroy = destroy};

static tl_status start(tl_projector *plan, const tl_scan *scan, const tl_grid *grid,
                       const tl_reconstruct_options *given, tl_report *report, tl_error *error)
{
    tl_context *context = plan->context;
    matched_fbp *self = plan->state = tl_allocate(1, sizeof *self, error);
    if (!self) return TL_ERROR_MEMORY;
    self->context = context;
    tl_reconstruct_options options = tl_reconstruct_defaults();
    TL_TRY(tl_import_sized(&options, given, error));
    TL_TRY(tl_matched_gains_init(&self->gains, context->pool, scan, grid, &options, error));
    choose_runs(self, grid);
    tl_projector_options model = tl_projector_defaults();
    model.model = TL_MODEL_DISTANCE;
    TL_TRY(tl_projector_state_problem(plan, scan, grid, &model, error));
    TL_TRY(tl_projector_create(context, self->gains.scan, grid, &model, &plan->inner, error));
    self->distance = plan->inner;
    plan->info = self->distance->info;
    tl_context_enter(context);
    const tl_status status =
        context->backend->matched_filter->create(context, &self->gains.filtering, &self->filter, error);
    tl_context_leave(context);
    tl_report found = tl_report_defaults();
    found.values = TL_VALUES_LINE_INTEGRALS;
    found.weighting = self->gains.weighting;
    found.covered_degrees = self->gains.covered_degrees;
    found.kernel = plan->info.back_kernel;
    if (status == TL_OK) tl_export_sized(report, &found);
    return status;
}

tl_status tl_projector_create_fbp(tl_context *context, const tl_scan *scan, const tl_grid *grid,
                                  const tl_reconstruct_options *options, tl_projector **projector,
                                  tl_report *report, tl_error *error)
{
    *projector = NULL;
    if (!context || !scan || !grid)
        return TL_FAIL(error, TL_ERROR_INPUT, "a projector needs a context, a scan and a grid");
    tl_projector *plan = tl_allocate(1, sizeof *plan, error);
    if (!plan) return TL_ERROR_MEMORY;
    plan->context = context;
    plan->kernels = &KERNELS;
    const tl_status status = start(plan, scan, grid, options, report, error);
    if (status == TL_OK)
        *projector = plan;
    else
        tl_projector_free(plan);
    return status;
}
