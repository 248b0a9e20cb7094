/* Times both directions of a matched pair, between arrays on the device. */
#include "arrays.h"
#include "ops/project/projector.h"
#include "pair_checks.h"
#include "timing.h"

#include <stdio.h>
#include <stdlib.h>

enum { NEIGHBOURS = 16, BIN_VIEWS = 256 };

static const uint64_t VIEWS_SEED = 0, VOLUME_SEED = UINT64_C(1) << 48;

typedef struct trial {
    tl_context *context;
    const bench_workload *workload;
    const bench_pair_options *options;
    tl_scan *scan;
    tl_projector *plan;
    bench_arrays arrays;
    bool forward;
    tl_apply_options subset;
    tl_error *error;
} trial;

static tl_status run_once(void *argument, tl_error *error)
{
    trial *self = argument;
    tl_array views = self->arrays.views;
    views.shape[0] = self->subset.view_count;
    if (!self->options->progress(self->options->progress_user, self->forward ? 0.25 : 0.75))
        return TL_FAIL(error, TL_CANCELLED, "the benchmark was stopped");
    return self->forward ? tl_project(self->plan, &self->arrays.volume, &views, &self->subset, error)
                         : tl_backproject(self->plan, &views, &self->arrays.volume, &self->subset, error);
}

static tl_status time_views(trial *self, const int64_t *list, int64_t count, double *seconds)
{
    self->subset = tl_apply_defaults();
    self->subset.views = list;
    self->subset.view_count = count;
    return bench_time(self->context, run_once, self, seconds, self->error);
}

static tl_status time_all(trial *self, double *seconds, double *gups)
{
    const bench_workload *workload = self->workload;
    TL_TRY(time_views(self, self->plan->all_views, workload->views, seconds));
    *gups = (double)tl_element_count(workload->grid.size) * (double)workload->views / *seconds * 1e-9;
    return TL_OK;
}

/* Each bin repeats a few neighbouring views, so that what a call costs at any angle does not hide the kernel.
 */
static tl_status time_angles(trial *self, bench_direction *result)
{
    const int64_t views = self->workload->views;
    const int64_t count = tl_min(NEIGHBOURS, views);
    result->bin_views = tl_min(BIN_VIEWS, views);
    result->bin_count = (int)tl_min(BENCH_BINS, views / count * 2 - 1);
    double slowest = 0, fastest = INFINITY;
    for (int bin = 0; bin < result->bin_count; bin++) {
        int64_t first = views * bin / result->bin_count, list[BIN_VIEWS];
        for (int64_t i = 0; i < result->bin_views; i++) list[i] = (first + i % count) % views;
        result->bins[bin].degrees =
            ((double)first + (double)(count - 1) / 2) * self->workload->range_degrees / (double)views;
        TL_TRY(time_views(self, list, result->bin_views, &result->bins[bin].seconds));
        slowest = fmax(slowest, result->bins[bin].seconds);
        fastest = fmin(fastest, result->bins[bin].seconds);
    }
    result->slowest_to_fastest = slowest / fastest;
    return TL_OK;
}

static tl_status time_shapes(trial *self, bench_direction *result)
{
    const tl_projector_table *kernels = self->context->backend->projector;
    const char *const *names = kernels->shapes ? kernels->shapes(self->plan->state, self->forward) : NULL;
    for (int shape = 0; names && shape < BENCH_MOST_SHAPES && names[shape]; shape++) {
        self->plan->shape = shape;
        snprintf(result->shapes[shape].name, sizeof result->shapes[shape].name, "%s", names[shape]);
        TL_TRY(time_all(self, &result->shapes[shape].seconds, &result->shapes[shape].gups));
        result->shape_count++;
    }
    self->plan->shape = 0;
    return TL_OK;
}

static tl_status find_share(const trial *self, bench_direction *result)
{
    /* Poses, and samples along rays, do not make one update for each voxel. */
    if (strstr(result->kernel, "texture"))
        return bench_share_of(self->context, BENCH_TRILINEAR, result->samples_per_second, &result->share,
                              self->error);
    if (result->samples_per_second > 0)
        return bench_share_of(self->context, BENCH_CACHE, result->samples_per_second * 8 * sizeof(float),
                              &result->share, self->error);
    if (self->workload->posed) return TL_OK;
    return bench_share_of_updates(self->context, self->workload, result->kernel, result->gups, &result->share,
                                  self->error);
}

/* Leaves the result of the best shape over all views on the host. */
static tl_status time_direction(trial *self, bool forward, bench_direction *result)
{
    const bench_arrays *arrays = &self->arrays;
    const tl_array *input = forward ? &arrays->host_volume : &arrays->host_views;
    self->forward = forward;
    bench_fill(self->context, input, forward ? VOLUME_SEED : VIEWS_SEED);
    TL_TRY(bench_copy(self->context, forward ? &arrays->volume : &arrays->views, input, self->error));
    if (self->options->sweep) TL_TRY(time_shapes(self, result));
    if (self->options->angles) TL_TRY(time_angles(self, result));
    TL_TRY(time_all(self, &result->seconds, &result->gups));
    result->kernel = forward ? self->plan->info.forward_kernel : self->plan->info.back_kernel;
    if (self->plan->info.model == TL_MODEL_SAMPLED)
        result->samples_per_second = bench_samples_inside(&self->plan->problem) / result->seconds;
    TL_TRY(find_share(self, result));
    return bench_copy(self->context, forward ? &arrays->host_views : &arrays->host_volume,
                      forward ? &arrays->views : &arrays->volume, self->error);
}

static tl_status measure(trial *self, bench_pair *result)
{
    const bench_arrays *arrays = &self->arrays;
    tl_pool *pool = self->context->pool;
    TL_TRY(bench_scan(self->workload, &self->scan, self->error));
    TL_TRY(tl_projector_create(self->context, self->scan, &self->workload->grid, &self->options->projector,
                               &self->plan, self->error));
    result->model = self->plan->info.model;
    TL_TRY(bench_allocate(self->context, self->workload, &self->arrays, self->error));

    TL_TRY(time_direction(self, true, &result->forward));
    if (result->model == TL_MODEL_WARPED)
        TL_TRY(bench_error_in_rows(self->scan, &self->plan->grid, &self->plan->problem.options,
                                   &arrays->host_volume, arrays->host_views.data, &result->forward.error,
                                   self->error));
    else
        result->forward.error = bench_forward_error(pool, &self->plan->problem, arrays->host_volume.data,
                                                    arrays->host_views.data);
    if (self->workload->posed) return TL_OK;

    /* <Ax, y> against <x, A'y>, over their typical size. */
    bench_products views = bench_multiply(pool, &arrays->host_views, VIEWS_SEED);
    TL_TRY(time_direction(self, false, &result->back));
    bench_products volume = bench_multiply(pool, &arrays->host_volume, VOLUME_SEED);
    result->back.error =
        fabs(views.mixed - volume.mixed) /
        sqrt(views.array_squared * views.noise_squared / (double)tl_element_count(arrays->views.shape));
    return TL_OK;
}

tl_status bench_measure_pair(tl_context *context, const bench_workload *workload,
                             const bench_pair_options *options, bench_pair *result, tl_error *error)
{
    memset(result, 0, sizeof *result);
    trial self = {.context = context, .workload = workload, .options = options, .error = error};
    tl_context_enter(context);
    tl_status status = measure(&self, result);
    tl_projector_free(self.plan);
    bench_free(context, &self.arrays);
    tl_context_leave(context);
    tl_scan_free(self.scan);
    return status;
}
