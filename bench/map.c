/* Times a scan of the map through the public calls, between arrays on the device. */
#include "map.h"

#include "arrays.h"
#include "backend/backend.h"
#include "core/clock.h"
#include "geometry/scan.h"

enum { MOST_RUNS = 4 };
static const double PATIENCE_SECONDS = 1.5;

typedef struct trial {
    tl_context *context;
    const bench_map_options *options;
    tl_scan *scan;
    tl_grid grid;
    tl_projector *plan;
    bench_arrays arrays;
    tl_report report;
    tl_error *error;
} trial;

/* A ray's planes are those that its view's central ray crosses fastest. */
static double count_updates(const tl_scan *scan, const tl_grid *grid)
{
    const tl_scan_options *shape = &scan->options;
    double planes = 0;
    for (int64_t view = 0; view < shape->views; view++) {
        const tl_vector ray =
            tl_scan_ray(scan, view, (double)(shape->columns - 1) / 2, (double)(shape->rows - 1) / 2)
                .direction;
        const double rates[] = {ray.x / grid->voxel[0], ray.y / grid->voxel[1], ray.z / grid->voxel[2]};
        int fastest = 0;
        for (int axis = 1; axis < 3; axis++)
            if (fabs(rates[axis]) > fabs(rates[fastest])) fastest = axis;
        planes += (double)grid->size[fastest];
    }
    return fmax((double)tl_element_count(grid->size) * (double)shape->views,
                (double)(shape->rows * shape->columns) * planes);
}

/* One frame of noise in every frame, since making gigabytes of it takes a host longer than the timing. */
static tl_status fill(const trial *self, const tl_array *array, const tl_array *host)
{
    const tl_array first = tl_array_slice(host, 0, 0, 1);
    bench_fill(self->context, &first, 0);
    for (int64_t frame = array->data == host->data; frame < array->shape[0]; frame++) {
        const tl_array to = tl_array_slice(array, 0, frame, 1);
        TL_TRY(self->context->backend->memory->copy(self->context, &to, &first, self->error));
    }
    return tl_context_wait(self->context, self->error);
}

static tl_status run_once(trial *self, bench_map_task task)
{
    const tl_array *views = &self->arrays.views, *volume = &self->arrays.volume;
    if (task == BENCH_FORWARD) return tl_project(self->plan, volume, views, NULL, self->error);
    if (task == BENCH_ADJOINT) return tl_backproject(self->plan, views, volume, NULL, self->error);
    return tl_reconstruct(self->context, self->scan, &self->grid, views, volume, NULL, &self->report,
                          self->error);
}

/* One thread of a CPU is timed by the processor, which leaves out a busy machine's other work. */
static double now(const tl_context *context)
{
    return context->device == TL_HOST && context->info.threads == 1 ? (double)clock() / CLOCKS_PER_SEC
                                                                    : tl_now();
}

/* The least of up to three runs, after one to warm up. */
static tl_status time_task(trial *self, bench_map_task task, bench_map_result *result)
{
    const bench_arrays *arrays = &self->arrays;
    TL_TRY(task == BENCH_FORWARD ? fill(self, &arrays->volume, &arrays->host_volume)
                                 : fill(self, &arrays->views, &arrays->host_views));
    double spent = 0;
    for (int run = 0; run < 2 || (run < MOST_RUNS && spent < PATIENCE_SECONDS); run++) {
        const double done = ((int)task + (double)run / MOST_RUNS) / (int)BENCH_MAP_TASKS;
        if (!self->options->progress(self->options->progress_user, done))
            return TL_FAIL(self->error, TL_CANCELLED, "the benchmark was stopped");
        const double start = now(self->context);
        TL_TRY(run_once(self, task));
        TL_TRY(tl_context_wait(self->context, self->error));
        const double seconds = now(self->context) - start;
        spent += seconds;
        if (run < 2 || seconds < result->seconds[task]) result->seconds[task] = seconds;
    }
    return TL_OK;
}

static tl_status time_pair(trial *self, bench_map_result *result)
{
    TL_TRY(tl_projector_create(self->context, self->scan, &self->grid, &self->options->projector, &self->plan,
                               self->error));
    TL_TRY(time_task(self, BENCH_FORWARD, result));
    TL_TRY(time_task(self, BENCH_ADJOINT, result));
    tl_projector_info info = tl_projector_info_defaults();
    tl_projector_describe(self->plan, &info);
    result->model = info.model;
    result->kernels[BENCH_FORWARD] = info.forward_kernel;
    result->kernels[BENCH_ADJOINT] = info.back_kernel;
    return TL_OK;
}

static tl_status measure(trial *self, int kind, bench_map_result *result)
{
    TL_TRY(bench_kind_scan(kind, self->options->shrink, &self->scan, &self->grid, self->error));
    const tl_scan_options *shape = &self->scan->options;
    const bench_workload sizes = {bench_kind_name(kind), .grid = self->grid, .views = shape->views,
                                  .rows = shape->rows, .columns = shape->columns};
    TL_TRY(bench_allocate(self->context, &sizes, &self->arrays, self->error));
    result->updates = count_updates(self->scan, &self->grid);
    if (self->options->pair) TL_TRY(time_pair(self, result));
    if (!self->options->fbp) return TL_OK;
    TL_TRY(time_task(self, BENCH_WHOLE_FBP, result));
    result->kernels[BENCH_WHOLE_FBP] = self->report.kernel;
    /* Some of these scans lack rays, which is no news. */
    while (tl_context_take_warning(self->context)) continue;
    return TL_OK;
}

tl_status bench_measure_kind(tl_context *context, int kind, const bench_map_options *options,
                             bench_map_result *result, tl_error *error)
{
    memset(result, 0, sizeof *result);
    trial self = {.context = context, .options = options, .report = tl_report_defaults(), .error = error};
    tl_context_enter(context);
    tl_status status = measure(&self, kind, result);
    tl_projector_free(self.plan);
    bench_free(context, &self.arrays);
    tl_context_leave(context);
    tl_scan_free(self.scan);
    return status;
}
