#include "arrays.h"
#include "backend/reference/reference.h"
#include "core/clock.h"
#include "core/memory.h"
#include "counts.h"
#include "ops/fbp/fourier.h"
#include "ops/project/backprojector.h"

#include <stdlib.h>

enum { RUNS = 5, CHECKED_VOXELS = 1000 };

typedef struct trial {
    tl_context *context;
    const bench_workload *workload;
    const bench_options *options;
    tl_scan *scan;
    bench_arrays arrays;
    bench_counts counts;
    tl_backprojector plan;
    tl_gridding_shape gridding;
    bench_task task;
    bench_result *result;
} trial;

static tl_view_batch all_views(const tl_array *views)
{
    return (tl_view_batch){views->data, views->shape[2], 0, views->shape[0]};
}

static bool note_memory(void *user, double done)
{
    (void)done;
    const trial *self = user;
    bench_result *result = self->result;
    result->device_bytes =
        tl_max(result->device_bytes, self->context->backend->memory->in_use(self->context));
    result->host_bytes = tl_max(result->host_bytes, tl_host_memory.in_use(NULL));
    return true;
}

static tl_status run_once(trial *self, bool watch_memory, tl_error *error)
{
    if (self->task < BENCH_FBP) {
        tl_view_batch views = all_views(&self->arrays.views);
        if (self->task == BENCH_FOURIER)
            return tl_grid_views(self->context, &self->plan.problem, &self->gridding, &views,
                                 self->arrays.volume.data, (tl_progress_span){0}, error);
        TL_TRY(tl_backprojector_run(&self->plan, &views, self->arrays.volume.data, error));
        return self->context->backend->memory->wait(self->context, error);
    }
    bool from_host = self->task >= BENCH_FBP_FROM_HOST;
    tl_reconstruct_options options = tl_reconstruct_defaults();
    options.progress = watch_memory ? note_memory : NULL;
    options.progress_user = self;
    const tl_array *views = from_host ? &self->arrays.host_views : &self->arrays.views,
                   *volume = from_host ? &self->arrays.host_volume : &self->arrays.volume;
    if (self->task >= BENCH_FBP_UINT16) views = &self->counts.projections;
    if (self->task == BENCH_CORRECTED || self->task == BENCH_CORRECTED_UINT16)
        return bench_correct_and_reconstruct(self->context, self->scan, &self->workload->grid, &self->counts,
                                             views, volume, options, self->result, error);
    return tl_reconstruct(self->context, self->scan, &self->workload->grid, views, volume, &options,
                          &self->result->report, error);
}

static int fastest_first(const void *a, const void *b)
{
    double first = ((const bench_result *)a)->seconds, second = ((const bench_result *)b)->seconds;
    return (first > second) - (first < second);
}

static tl_status time_task(trial *self, bench_task task, bench_result *results, tl_error *error)
{
    self->task = task;
    self->result = &results[task];
    self->result->report = tl_report_defaults();
    TL_TRY(run_once(self, true, error));
    bench_result runs[RUNS];
    int tasks = self->options->whole || self->workload->gridded ? BENCH_TASKS : BENCH_FBP;
    for (int run = 0; run < RUNS; run++) {
        double done = ((int)task + (run + 1.) / (RUNS + 1)) / tasks;
        if (!self->options->progress(self->options->progress_user, done))
            return TL_FAIL(error, TL_CANCELLED, "the benchmark was stopped");
        double start = tl_now();
        TL_TRY(run_once(self, false, error));
        self->result->seconds = tl_now() - start;
        runs[run] = *self->result;
    }
    qsort(runs, RUNS, sizeof *runs, fastest_first);
    *self->result = runs[RUNS / 2];
    self->result->gups = (double)tl_element_count(self->arrays.volume.shape) * (double)self->workload->views /
                         self->result->seconds * 1e-9;
    self->result->kernel = task < BENCH_FBP ? self->plan.kernel : self->result->report.kernel;
    return TL_OK;
}

/* `hat` is the reference's table for gridding, or NULL. */
static tl_status measure_error(trial *self, const double *hat, tl_error *error)
{
    tl_view_batch views = all_views(&self->arrays.host_views);
    const int64_t *size = self->workload->grid.size;
    double squared_error = 0, squared_norm = 0;
    for (uint64_t i = 0; i < CHECKED_VOXELS; i++) {
        int64_t at = (int64_t)(tl_hash(i) % (uint64_t)tl_element_count(size));
        float value = 0;
        tl_array to = tl_host_array(&value, TL_FLOAT32, 1, 1, 1);
        tl_array from = tl_contiguous_array((float *)self->arrays.volume.data + at, TL_FLOAT32,
                                            self->arrays.volume.device, to.shape);
        TL_TRY(self->context->backend->memory->copy(self->context, &to, &from, error));
        const int64_t x = at % size[0], y = at / size[0] % size[1], z = at / size[0] / size[1];
        double expected = hat ? tl_reference_fourier_voxel(hat, &self->plan.problem, &views, x, y, z)
                              : tl_reference_voxel(&self->plan.problem, &views, x, y, z);
        squared_error += (value - expected) * (value - expected);
        squared_norm += expected * expected;
    }
    self->result->error = sqrt(squared_error / squared_norm);
    return TL_OK;
}

tl_status bench_share_of_updates(tl_context *context, const bench_workload *workload, const char *kernel,
                                 double gups, bench_share *share, tl_error *error)
{
    /* Multiply-adds in an update. The tensor cores take three products of halves over a run of 8 pixels. */
    enum { ALONG_A_ROW = 2, BETWEEN_ROWS = 4, AS_MATRICES = 3 * 8 };
    const double rate = gups * 1e9;
    if (strstr(kernel, "texture")) return bench_share_of(context, BENCH_BILINEAR, rate, share, error);
    if (strstr(kernel, "tensor"))
        return bench_share_of(context, BENCH_TENSOR, rate * AS_MATRICES, share, error);
    return bench_share_of(context, BENCH_ARITHMETIC,
                          rate * (workload->source_to_axis > 0 ? BETWEEN_ROWS : ALONG_A_ROW), share, error);
}

static tl_status measure_backprojection(trial *self, bench_task task, bench_result *results, tl_error *error)
{
    tl_status status =
        tl_backprojector_init(&self->plan, self->context, self->scan, &self->workload->grid, error);
    if (status == TL_OK)
        status = tl_backprojector_start(
            &self->plan, task == BENCH_TEXTURE ? TL_PRECISION_TEXTURE : TL_PRECISION_EXACT, error);
    if (status == TL_OK) status = time_task(self, task, results, error);
    if (status == TL_OK) status = measure_error(self, NULL, error);
    if (status == TL_OK)
        status = bench_share_of_updates(self->context, self->workload, self->plan.kernel, results[task].gups,
                                        &results[task].share, error);
    tl_backprojector_free(&self->plan);
    return status;
}

static tl_status measure_gridding(trial *self, bench_result *results, tl_error *error)
{
    const tl_reconstruct_options options = {.backprojection = TL_BACKPROJECTION_FOURIER};
    double *hat = tl_reference_band_limited_hat(error);
    if (!hat) return TL_ERROR_MEMORY;
    tl_status status =
        tl_backprojector_init(&self->plan, self->context, self->scan, &self->workload->grid, error);
    self->plan.kernel = TL_GRIDDING_NAME;
    if (status == TL_OK) status = tl_choose_gridding(&self->plan.problem, &options, &self->gridding, error);
    if (status == TL_OK) status = time_task(self, BENCH_FOURIER, results, error);
    if (status == TL_OK) status = measure_error(self, hat, error);
    tl_backprojector_free(&self->plan);
    free(hat);
    return status;
}

static tl_status measure_all(trial *self, bench_result *results, tl_error *error)
{
    bool gpu = self->context->device != TL_HOST;
    TL_TRY(bench_scan(self->workload, &self->scan, error));
    TL_TRY(bench_allocate(self->context, self->workload, &self->arrays, error));
    bench_fill(self->context, &self->arrays.host_views, 0);
    TL_TRY(bench_copy(self->context, &self->arrays.views, &self->arrays.host_views, error));
    if (self->workload->gridded) {
        TL_TRY(measure_gridding(self, results, error));
        return time_task(self, BENCH_FBP, results, error);
    }
    TL_TRY(measure_backprojection(self, BENCH_EXACT, results, error));
    if (gpu) TL_TRY(measure_backprojection(self, BENCH_TEXTURE, results, error));
    if (!self->options->whole) return TL_OK;
    memset(self->arrays.host_volume.data, 0,
           (size_t)bench_bytes(&self->arrays.host_volume)); /* so that it counts as resident */
    TL_TRY(time_task(self, BENCH_FBP, results, error));
    bench_free_device(self->context, &self->arrays);
    if (gpu) TL_TRY(time_task(self, BENCH_FBP_FROM_HOST, results, error));
    TL_TRY(bench_record_counts(self->context, self->workload, self->scan, &self->arrays.host_views,
                               &self->counts, error));
    for (bench_task task = BENCH_CORRECTED; task < BENCH_TASKS; task++)
        TL_TRY(time_task(self, task, results, error));
    return TL_OK;
}

tl_status bench_measure(tl_context *context, const bench_workload *workload, const bench_options *options,
                        bench_result results[BENCH_TASKS], tl_error *error)
{
    memset(results, 0, BENCH_TASKS * sizeof *results);
    trial self = {.context = context, .workload = workload, .options = options};
    tl_context_enter(context);
    tl_status status = measure_all(&self, results, error);
    bench_free(context, &self.arrays);
    tl_context_leave(context);
    bench_counts_free(&self.counts);
    tl_scan_free(self.scan);
    return status;
}
