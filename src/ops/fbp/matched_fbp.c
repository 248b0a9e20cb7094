/* Filtered back projection and its adjoint, as a projector's pair of kernels. `transposed` is the adjoint. */
#include "backend/adjoints.h"
#include "core/memory.h"
#include "ops/fbp/matched_views.h"
#include "ops/project/projector.h"

#include <stdlib.h>

enum {
    SCRATCH_FLOATS = 48 << 20, /* fewer items or views go at a time if they would take more */
    MOST_ITEMS = 32
};

typedef struct matched_fbp {
    tl_context *context;
    tl_matched_gains gains;
    tl_matched_views steps;
    tl_separable repeaters[2]; /* of the outer rows, and its adjoint */
    bool repeats;
    const tl_projector *distance; /* or NULL */
    tl_staging staged_maps;
    const void *maps; /* on the device, without the distance model */
    void *filter;
    int64_t items, views; /* at a time */
    float *scratch; /* filtered views, any terms, the same views with their repeats, and the steps' own */
} matched_fbp;

static const tl_backprojection *problem_of(const matched_fbp *self)
{
    return &self->gains.circle.backprojector.problem;
}

static int64_t view_floats(const matched_fbp *self)
{
    const tl_matched_filtering *filtering = &self->gains.filtering;
    return filtering->terms * filtering->rows * filtering->width;
}

static int64_t repeated_floats(const matched_fbp *self)
{
    return self->repeats ? problem_of(self)->rows * problem_of(self)->columns : 0;
}

static int64_t term_floats(const matched_fbp *self)
{
    return TL_FAN_TERMS * self->gains.mixing.size[0] * self->gains.mixing.size[1];
}

/* Only the kernels for single slices gain by taking many items at once. */
static void choose_runs(matched_fbp *self, const tl_grid *grid)
{
    const tl_matched_filtering *filtering = &self->gains.filtering;
    const bool batches = self->context->backend->shares_weights && filtering->rows == 1 &&
                         grid->size[2] == 1 && self->distance && !self->steps.any && !self->repeats;
    const int64_t floats = view_floats(self) + repeated_floats(self) + tl_matched_views_floats(&self->steps);
    self->views = tl_clamp(SCRATCH_FLOATS / floats, 1, tl_min(filtering->views, TL_MAX_BATCH));
    self->items =
        tl_clamp(SCRATCH_FLOATS / (self->views * floats + term_floats(self)), 1, batches ? MOST_ITEMS : 1);
}

static float *repeated_views(const matched_fbp *self)
{
    return self->scratch + self->items * (self->views * view_floats(self) + term_floats(self));
}

static tl_status take_scratch(matched_fbp *self, tl_error *error)
{
    const int64_t floats = self->items * (self->views * view_floats(self) + term_floats(self)) +
                           self->views * (repeated_floats(self) + tl_matched_views_floats(&self->steps));
    TL_TRY(self->context->backend->memory->allocate(self->context, floats * (int64_t)sizeof(float),
                                                    (void **)&self->scratch, error));
    tl_matched_views_place(&self->steps, repeated_views(self) + self->views * repeated_floats(self),
                           self->views);
    return TL_OK;
}

/* Between one item's volume and consecutive views. */
static tl_status apply_by_voxels(const matched_fbp *self, bool transposed, const tl_application *run,
                                 tl_error *error)
{
    const tl_backend *backend = self->context->backend;
    const tl_backprojection *problem = problem_of(self);
    if (!transposed) {
        const tl_view_batch batch = {run->projections, problem->columns, run->views[0], run->count};
        return backend->backprojector->run(self->gains.circle.backprojector.state, &batch, run->volume,
                                           run->add, error);
    }
    const tl_splatting job = {run->volume,
                              {problem->size[0], problem->size[1], problem->size[2]},
                              (const tl_view_map *)self->maps + run->views[0],
                              run->projections,
                              run->count,
                              problem->rows,
                              problem->columns};
    TL_TRY(backend->adjoint->clear(self->context, job.views, job.count * job.rows * job.columns, error));
    return backend->adjoint->splat(self->context, &job, error);
}

/* Between the volumes and the pass's filtered views. */
static tl_status apply_to_filtered(matched_fbp *self, const tl_matched_pass *pass, const tl_application *use,
                                   bool add, tl_error *error)
{
    const tl_projector *distance = self->distance;
    const bool transposed = pass->transposed;
    const int64_t terms = use->items * self->gains.filtering.terms,
                  together = self->context->backend->shares_weights ? terms : 1,
                  floats = pass->count * problem_of(self)->rows * problem_of(self)->columns;
    float *views = self->repeats ? repeated_views(self) : pass->filtered;
    if (self->repeats && !transposed)
        TL_TRY(tl_separable_run(&self->repeaters[0], self->context, pass->filtered, views, pass->count, false,
                                error));
    for (int64_t term = 0; term < terms; term += together) {
        const tl_application run = {.volume = use->volume + term * use->volume_stride,
                                    .projections = views + term * floats,
                                    .views = pass->views,
                                    .count = pass->count,
                                    .add = add,
                                    .items = together,
                                    .volume_stride = use->volume_stride,
                                    .projection_stride = floats};
        TL_TRY(!distance    ? apply_by_voxels(self, transposed, &run, error)
               : transposed ? distance->kernels->forward(distance->state, &run, error)
                            : distance->kernels->back(distance->state, &run, error));
    }
    if (!self->repeats || !transposed) return TL_OK;
    return tl_separable_run(&self->repeaters[1], self->context, views, pass->filtered, pass->count, false,
                            error);
}

/* Of the views from `first` on. Only the filter and the distance model take them in any order. */
static int64_t run_length(const matched_fbp *self, const tl_application *use, int64_t first)
{
    const int64_t most = tl_min(self->views, use->count - first);
    int64_t count = self->distance && !self->steps.any ? most : 1;
    while (count < most && use->views[first + count] == use->views[first] + count) count++;
    return count;
}

static float *pixels_from(const matched_fbp *self, const tl_application *use, int64_t first)
{
    return use->projections + first * self->gains.real->options.rows * self->gains.real->options.columns;
}

static tl_status apply_to_run(matched_fbp *self, bool transposed, const tl_application *use, int64_t first,
                              tl_error *error)
{
    const tl_matched_filter_table *filter = self->context->backend->matched_filter;
    tl_matched_views *steps = &self->steps;
    float *pixels = pixels_from(self, use, first);
    const int64_t view = use->views[first], count = run_length(self, use, first);
    const tl_matched_pass pass = {steps->any ? steps->upright : pixels,
                                  self->scratch,
                                  use->views + first,
                                  count,
                                  use->items,
                                  use->projection_stride,
                                  transposed,
                                  transposed && use->add && !steps->any};
    if (transposed) {
        TL_TRY(apply_to_filtered(self, &pass, use, false, error));
        TL_TRY(filter->run(self->filter, &pass, error));
        if (steps->seamed) TL_TRY(tl_seam_measure(&steps->seams[1], steps->upright, view, count, error));
        return steps->any ? tl_make_upright_adjoint(steps, pixels, view, count, use->add, error) : TL_OK;
    }
    if (steps->any) TL_TRY(tl_make_upright(steps, pixels, view, count, error));
    if (steps->seamed) TL_TRY(tl_seam_mend(&steps->seams[0], steps->upright, view, count, error));
    TL_TRY(filter->run(self->filter, &pass, error));
    return apply_to_filtered(self, &pass, use, use->add || first > 0, error);
}

/* A seam is measured in a pass over all the views before the others, and so its adjoint comes after them. */
static tl_status pass_seam(matched_fbp *self, bool transposed, const tl_application *use, tl_error *error)
{
    tl_matched_views *steps = &self->steps;
    tl_seam *seam = &steps->seams[transposed];
    const int64_t pixels = self->gains.filtering.rows * self->gains.filtering.columns;
    if (transposed) TL_TRY(tl_seam_compare(seam, error));
    for (int64_t first = 0, count = 0; first < use->count; first += count) {
        const int64_t view = use->views[first];
        count = run_length(self, use, first);
        if (transposed) {
            TL_TRY(
                self->context->backend->adjoint->clear(self->context, steps->upright, count * pixels, error));
            TL_TRY(tl_seam_mend(seam, steps->upright, view, count, error));
            TL_TRY(tl_make_upright_adjoint(steps, pixels_from(self, use, first), view, count, true, error));
        } else {
            TL_TRY(tl_make_upright(steps, pixels_from(self, use, first), view, count, error));
            TL_TRY(tl_seam_measure(seam, steps->upright, view, count, error));
        }
    }
    return transposed ? TL_OK : tl_seam_compare(seam, error);
}

static bool has_all_views(const matched_fbp *self, const tl_application *use)
{
    for (int64_t i = 0; i < use->count; i++)
        if (use->views[i] != i) return false;
    return use->count == self->gains.filtering.views;
}

/* For a few items, whose volumes are those of the terms if there are several. */
static tl_status apply_to_views(matched_fbp *self, bool transposed, const tl_application *use,
                                tl_error *error)
{
    const bool seamed = self->steps.seamed;
    if (seamed && !has_all_views(self, use))
        return TL_FAIL(
            error, TL_ERROR_INPUT,
            "with a tilted axis and an offset detector, filtered back projection needs all the views");
    if (seamed && !transposed) TL_TRY(pass_seam(self, false, use, error));
    for (int64_t first = 0; first < use->count; first += run_length(self, use, first))
        TL_TRY(apply_to_run(self, transposed, use, first, error));
    return seamed && transposed ? pass_seam(self, true, use, error) : TL_OK;
}

static tl_status apply_in_terms(matched_fbp *self, bool transposed, tl_application use, tl_error *error)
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
    if (!self->scratch) TL_TRY(take_scratch(self, error));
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
    for (int i = 0; i < 2; i++) tl_separable_free(&self->repeaters[i]);
    tl_stage_free(&self->staged_maps);
    tl_matched_views_free(&self->steps);
    tl_matched_gains_free(&self->gains);
    free(self);
}

static const tl_projector_table KERNELS = {.forward = forward, .back = back, .destroy = destroy};

static tl_status make_repeaters(matched_fbp *self, tl_error *error)
{
    const tl_backprojection *problem = problem_of(self);
    const int64_t rows = self->gains.filtering.rows;
    tl_separable *repeater = &self->repeaters[0];
    self->repeats = problem->rows > rows;
    if (!self->repeats) return TL_OK;
    TL_TRY(tl_matrix_identity(&repeater->columns, problem->columns, error));
    TL_TRY(tl_matrix_init(&repeater->rows, problem->rows, rows, problem->rows, error));
    for (int64_t row = 0; row < problem->rows; row++) {
        tl_matrix_add(&repeater->rows, tl_clamp(row - self->gains.circle.repeats[0], 0, rows - 1), 1);
        tl_matrix_end_output(&repeater->rows);
    }
    return tl_separable_transpose(repeater, &self->repeaters[1], error);
}

static tl_status start_kernels(matched_fbp *self, const tl_grid *grid, tl_projector_info *info,
                               tl_error *error)
{
    tl_context *context = self->context;
    tl_backprojector *by_voxels = &self->gains.circle.backprojector;
    TL_TRY(tl_matched_views_init(&self->steps, context, &self->gains, error));
    TL_TRY(make_repeaters(self, error));
    choose_runs(self, grid);
    if (self->distance) {
        *info = self->distance->info;
    } else {
        by_voxels->problem.batch = self->views;
        TL_TRY(tl_backprojector_start(by_voxels, TL_PRECISION_EXACT, error));
        TL_TRY(tl_stage_table(&self->staged_maps, by_voxels->maps,
                              by_voxels->problem.views * (int64_t)sizeof(tl_view_map), &self->maps, error));
        info->back_kernel = by_voxels->kernel;
        info->forward_kernel = "scattered voxels";
    }
    return context->backend->matched_filter->create(context, &self->gains.filtering, &self->filter, error);
}

static tl_status start(tl_projector *plan, const tl_scan *scan, const tl_grid *grid,
                       const tl_reconstruct_options *given, tl_report *report, tl_error *error)
{
    tl_context *context = plan->context;
    matched_fbp *self = plan->state = tl_allocate(1, sizeof *self, error);
    if (!self) return TL_ERROR_MEMORY;
    self->context = self->staged_maps.context = context;
    tl_reconstruct_options options = tl_reconstruct_defaults();
    TL_TRY(tl_import_sized(&options, given, error));
    if (options.backprojection == TL_BACKPROJECTION_FOURIER)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "the backprojection fourier has no adjoint: use auto or direct");
    TL_TRY(tl_matched_gains_init(&self->gains, context, scan, grid, &options, error));
    TL_TRY(tl_projector_state_problem(plan, scan, grid, NULL, error));
    tl_projector_options model = tl_projector_defaults();
    model.model = TL_MODEL_DISTANCE;
    if (self->gains.scan)
        TL_TRY(tl_projector_create(context, self->gains.scan, grid, &model, &plan->inner, error));
    self->distance = plan->inner;
    tl_context_enter(context);
    const tl_status status = start_kernels(self, grid, &plan->info, error);
    tl_context_leave(context);
    TL_TRY(status);
    if (self->steps.seamed) plan->run_views = scan->options.views;
    const tl_field field = tl_field_of_circle(&self->gains.circle, &self->gains.weights);
    tl_warn_of_missing_rays(context, &field, grid, false);
    tl_report found = tl_report_defaults();
    found.values = TL_VALUES_LINE_INTEGRALS;
    found.weighting = field.weighting;
    found.covered_degrees = field.covered_degrees;
    found.backprojection = TL_BACKPROJECTION_DIRECT;
    found.kernel = plan->info.back_kernel;
    tl_export_sized(report, &found);
    return TL_OK;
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
