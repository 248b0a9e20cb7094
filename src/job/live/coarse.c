/* Coarse slices, from binned line integrals of some of the views. The corrections that a slider moves come
 * after the binning, so that they are quick too. */
#include "core/memory.h"
#include "geometry/binning.h"
#include "geometry/grid.h"
#include "geometry/part_of_scan.h"
#include "job/live/live.h"
#include "ops/correct/options.h"
#include "ops/correct/plan.h"

#include <math.h>
#include <stdlib.h>

static tl_corrections before_binning(tl_corrections steps)
{
    const tl_corrections off = tl_corrections_defaults();
    steps.rings = false;
    steps.ring_width = off.ring_width;
    steps.large_ring_width = off.large_ring_width;
    steps.ring_snr = off.ring_snr;
    steps.delta_over_beta = steps.energy_kev = steps.propagation = 0;
    steps.hardening_terms = 0;
    return steps;
}

static tl_corrections after_binning(const tl_corrections *given, int64_t bin)
{
    tl_corrections steps = tl_corrections_defaults();
    steps.rings = given->rings;
    steps.ring_width = tl_max(given->ring_width / bin / 2 * 2 + 1, 3);
    steps.large_ring_width = tl_max(given->large_ring_width / bin / 2 * 2 + 1, 3);
    steps.ring_snr = given->ring_snr;
    steps.delta_over_beta = given->delta_over_beta;
    steps.energy_kev = given->energy_kev;
    steps.propagation = given->propagation;
    steps.hardening = given->hardening;
    steps.hardening_terms = given->hardening_terms;
    return steps;
}

static uint64_t print_of(const tl_corrections *steps)
{
    const tl_corrections defaults = tl_corrections_defaults();
    return tl_mix_later_options(0, tl_correction_options, steps, &defaults, "");
}

/* It leaves about three views for every two columns. Only an orbit that is a plain circle can spare any. */
static int64_t view_step(const tl_scan_options *scan, int64_t bin)
{
    enum { FEWEST_VIEWS = 64 };
    if (!scan->degrees || scan->feed != 0) return 1;
    return tl_ceil_div(scan->views, tl_max(3 * scan->columns / bin / 2, FEWEST_VIEWS));
}

/* The least bin with which three slices come at once. Two of them filter every row. */
static int64_t choose_bin(tl_context *context, const tl_scan_options *scan)
{
    enum { THREAD_PIXELS = 2 << 20, GPU_PIXELS = 256 << 20, NARROW = 32 };
    const int64_t most = context->device == TL_HOST ? (int64_t)THREAD_PIXELS * tl_pool_size(context->pool)
                                                    : GPU_PIXELS,
                  room = tl_min(tl_context_host_budget(context), tl_context_device_budget(context)) / 8;
    for (int64_t bin = 1;; bin++) {
        const int64_t columns = scan->columns / bin, rows = tl_max(scan->rows / bin, 1),
                      pixels = scan->views / view_step(scan, bin) * columns * (2 * rows + columns / 4),
                      bytes = scan->views * rows * columns * (int64_t)sizeof(float);
        if (columns < NARROW || (pixels <= most && bytes <= room)) return bin;
    }
}

static tl_status keep_views(tl_context *context, const tl_overview *overview, tl_coarse_scan *coarse,
                            tl_error *error)
{
    tl_array some = overview->lines.array;
    some.shape[0] = tl_ceil_div(some.shape[0], coarse->view_step);
    some.strides[0] *= coarse->view_step;
    memcpy(coarse->bin, overview->bin, sizeof coarse->bin);
    coarse->grid = overview->grid;
    coarse->lines = tl_contiguous_array(NULL, TL_FLOAT32, context->device, some.shape);
    TL_TRY(tl_context_allocate(context, &coarse->lines, error));
    return tl_context_copy(context, &coarse->lines, &some, error);
}

static const tl_array *kept_or_null(const tl_array *stack) { return stack->data ? stack : NULL; }

static tl_status take_overview(tl_live *self, const tl_trial *trial, const tl_corrections *steps,
                               tl_error *error)
{
    tl_fit_input input = {.context = tl_live_context(self),
                          .data = trial->job->data,
                          .projections = kept_or_null(&self->resident[TL_STACK_PROJECTIONS]),
                          .flats = kept_or_null(&self->resident[TL_STACK_FLATS]),
                          .darks = kept_or_null(&self->resident[TL_STACK_DARKS]),
                          .corrections = *steps,
                          .progress = trial->progress};
    input.progress.to = input.progress.from;
    tl_correction_plan plan;
    tl_overview overview = {0};
    tl_status status = tl_plan_corrections(input.data.scan, steps, &plan, error);
    if (status == TL_OK) {
        const tl_scan_options *fine = &plan.scan->options;
        const int64_t bin = choose_bin(&input.context, fine);
        self->coarse.view_step = view_step(fine, bin);
        status = tl_take_overview(&input, tl_ceil_div(fine->columns, bin), &overview, error);
    }
    if (status == TL_OK) status = keep_views(self->context, &overview, &self->coarse, error);
    tl_overview_free(&input, &overview);
    tl_correction_plan_free(&plan);
    return status;
}

tl_status tl_update_coarse(tl_live *self, const tl_trial *trial, tl_error *error)
{
    tl_coarse_scan *coarse = &self->coarse;
    const tl_corrections steps = before_binning(trial->job->settings.corrections);
    if (coarse->lines.data && coarse->prints[0] == print_of(&steps)) return TL_OK;
    tl_coarse_free(self->context, coarse);
    coarse->prints[0] = print_of(&steps);
    const tl_status status = take_overview(self, trial, &steps, error);
    if (status != TL_OK) tl_coarse_free(self->context, coarse);
    return status;
}

tl_status tl_coarsen_plane(const tl_live *self, const tl_trial *trial, tl_grid *plane, tl_error *error)
{
    const tl_grid *usual = &self->coarse.grid;
    tl_grid asked = tl_grid_defaults();
    for (int axis = 0; axis < 3; axis++) asked.voxel[axis] = fmax(usual->voxel[axis], plane->voxel[axis]);
    /* The outer slices lie beyond the middles of the outer binned rows, where they would fade. */
    const double z = plane->centre[2], within = fmin(fmax(z, tl_grid_position(usual, 2, 0)),
                                                     tl_grid_position(usual, 2, (double)usual->size[2] - 1));
    if (plane->size[2] == 1 && !trial->job->oriented && fabs(within - z) < 1.5 * usual->voxel[2])
        asked.centre[2] = within;
    return tl_grid_select(plane, &asked, NULL, error);
}

static tl_status thin_out(const tl_coarse_scan *coarse, const tl_scan *fine, tl_scan **scan, tl_error *error)
{
    const int64_t *shape = coarse->lines.shape;
    int64_t *views = tl_allocate(shape[0], sizeof *views, error);
    if (!views) return TL_ERROR_MEMORY;
    for (int64_t i = 0; i < shape[0]; i++) views[i] = i * coarse->view_step;
    tl_pixel_layout layouts[2];
    for (int axis = 0; axis < 2; axis++)
        layouts[axis] = (tl_pixel_layout){(double)(coarse->bin[axis] - 1) / 2, (double)coarse->bin[axis],
                                          shape[2 - axis]};
    tl_scan *binned = NULL;
    tl_status status = tl_scan_with_pixels(fine, layouts, &binned, error);
    if (status == TL_OK) status = tl_views_of_scan(binned, views, shape[0], scan, error);
    tl_scan_free(binned);
    free(views);
    return status;
}

/* The three slices share the result. */
static tl_status correct(tl_context *context, tl_coarse_scan *coarse, const tl_scan *scan,
                         const tl_corrections *steps, tl_error *error)
{
    if (coarse->corrected.data && coarse->prints[1] == print_of(steps)) return TL_OK;
    tl_context_release(context, &coarse->corrected);
    if (!tl_corrects_values(steps)) return TL_OK;
    coarse->prints[1] = print_of(steps);
    coarse->corrected = tl_contiguous_array(NULL, TL_FLOAT32, context->device, coarse->lines.shape);
    TL_TRY(tl_context_allocate(context, &coarse->corrected, error));
    const tl_prepare_options options = {sizeof options, TL_VALUES_LINE_INTEGRALS, .corrections = steps};
    const tl_status status =
        tl_prepare(context, scan, &coarse->lines, &coarse->corrected, &options, NULL, error);
    if (status != TL_OK) tl_context_release(context, &coarse->corrected);
    return status;
}

tl_status tl_reconstruct_coarse(tl_live *self, const tl_trial *trial, const tl_grid *grid,
                                const tl_array *volume, tl_error *error)
{
    tl_coarse_scan *coarse = &self->coarse;
    const tl_job *job = trial->job;
    const tl_corrections early = before_binning(job->settings.corrections),
                         late = after_binning(&job->settings.corrections, coarse->bin[0]);
    tl_reconstruct_options options = job->settings.fbp;
    options.values = TL_VALUES_LINE_INTEGRALS;
    options.backprojection = TL_BACKPROJECTION_DIRECT;
    tl_correction_plan plan;
    tl_scan *scan = NULL;
    tl_status status =
        tl_plan_corrections(job->oriented ? job->oriented : job->data.scan, &early, &plan, error);
    if (status == TL_OK) status = thin_out(coarse, plan.scan, &scan, error);
    if (status == TL_OK) status = correct(job->context, coarse, scan, &late, error);
    const tl_array *lines = coarse->corrected.data ? &coarse->corrected : &coarse->lines;
    if (status == TL_OK)
        status = tl_reconstruct(job->context, scan, grid, lines, volume, &options, NULL, error);
    tl_scan_free(scan);
    tl_correction_plan_free(&plan);
    return status;
}

void tl_coarse_free(tl_context *context, tl_coarse_scan *coarse)
{
    tl_context_release(context, &coarse->lines);
    tl_context_release(context, &coarse->corrected);
}
