/* Times the sampler's workloads, between arrays on the device. */
#include "sampling.h"

#include "arrays.h"
#include "backend/backend.h"
#include "core/memory.h"
#include "sampling_checks.h"
#include "timing.h"

#include <math.h>
#include <stdlib.h>

const bench_sampling BENCH_SAMPLINGS[] = {
    {"rotate-512", 512, BENCH_ROTATE, true},
    {"points-512", 512, BENCH_POINTS, true},
    {"lerp", 512, BENCH_LERP, true},
    {"rotate-32", 32, BENCH_ROTATE, false},
    {"rotate-256", 256, BENCH_ROTATE, false},
    {"rotate-1024", 1024, BENCH_ROTATE, false},
    {"points-32", 32, BENCH_POINTS, false},
    {"points-256", 256, BENCH_POINTS, false},
    {"points-1024", 1024, BENCH_POINTS, false},
    {0},
};

enum { CHECKED_SAMPLES = 400 };
static const uint64_t IMAGE_SEED = 0, OTHER_SEED = UINT64_C(1) << 48;
static const double ROTATION_DEGREES = 30, LERP_AT = 0.3;

typedef struct trial {
    tl_context *context;
    const bench_sampling *workload;
    const bench_sampling_options *options;
    tl_array image, other, output; /* `other` is the points, or lerp's second array */
    tl_affine matrix;
    tl_sampler_options sampler;
    tl_sampler *plan;
    bool new_values;
    bench_share pace; /* of one byte a second */
} trial;

/* About (1, 1, 1) through the cube's centre. */
static tl_affine rotation(int64_t side)
{
    const double cosine = cos(tl_radians(ROTATION_DEGREES)),
                 sine = sin(tl_radians(ROTATION_DEGREES)) / sqrt(3);
    const double turn[3] = {cosine, -sine, sine}, centre = (double)(side - 1) / 2;
    tl_affine matrix;
    for (int i = 0; i < 3; i++) {
        matrix.rows[i][3] = centre;
        for (int j = 0; j < 3; j++) {
            matrix.rows[i][j] = (1 - cosine) / 3 + turn[(j + 3 - i) % 3];
            matrix.rows[i][3] -= matrix.rows[i][j] * centre;
        }
    }
    return matrix;
}

/* Between the first and last samples, in steps that a float holds exactly. */
static double coordinate(int64_t side, int64_t index)
{
    const double step = (double)side * 0x1p-24;
    return floor(tl_uniform(OTHER_SEED + (uint64_t)index) * (double)(side - 1) / step) * step;
}

static void fill_points(void *argument, int64_t frame, int worker)
{
    (void)worker;
    const tl_array *points = argument;
    for (int64_t i = frame * points->strides[0]; i < (frame + 1) * points->strides[0]; i++)
        ((float *)points->data)[i] = (float)coordinate(points->shape[1], i);
}

/* Makes the values on the host, where the points are [side / 2][side][3 * side]. */
static tl_status make_input(const trial *self, bool points, uint64_t seed, tl_array *array, tl_error *error)
{
    const int64_t side = self->workload->side;
    tl_array host = *array =
        tl_host_array(NULL, TL_FLOAT32, points ? side / 2 : side, side, points ? 3 * side : side);
    TL_TRY(tl_context_allocate(self->context, array, error));
    host.data = array->device == TL_HOST ? array->data : tl_allocate_aligned(bench_bytes(&host), 1, error);
    if (!host.data) return TL_ERROR_MEMORY;
    if (points)
        tl_pool_run(self->context->pool, host.shape[0], fill_points, &host);
    else
        bench_fill(self->context, &host, seed);
    if (array->device == TL_HOST) return TL_OK;
    tl_status status = tl_context_copy(self->context, array, &host, error);
    free(host.data);
    return status;
}

static tl_status run_once(void *argument, tl_error *error)
{
    trial *self = argument;
    if (!self->options->progress(self->options->progress_user, 0.5))
        return TL_FAIL(error, TL_CANCELLED, "the benchmark was stopped");
    if (self->workload->reads == BENCH_LERP)
        return tl_lerp(self->context, &self->image, &self->other, LERP_AT, NULL, &self->output, error);
    if (self->new_values) TL_TRY(tl_sampler_update(self->plan, &self->image, error));
    if (self->workload->reads == BENCH_ROTATE) {
        tl_resample_options options = tl_resample_defaults();
        options.matrix = &self->matrix;
        return tl_resample(self->plan, &self->output, &options, error);
    }
    const int64_t count = tl_element_count(self->output.shape);
    tl_array points = {self->other.data, TL_FLOAT32, self->other.device, 2, {count, 3}, {3, 1}};
    tl_array values = {self->output.data, TL_FLOAT32, self->output.device, 1, {count}, {1}};
    return tl_sample(self->plan, &points, &values, NULL, error);
}

static double expected_at(const trial *self, int64_t at)
{
    if (self->workload->reads == BENCH_LERP)
        return (1 - LERP_AT) * bench_noise(IMAGE_SEED, at) + LERP_AT * bench_noise(OTHER_SEED, at);
    const int64_t side = self->workload->side, index[4] = {at % side, at / side % side, at / side / side, 1};
    double position[3] = {0};
    for (int i = 0; i < 3; i++) {
        for (int j = 0; j < 4; j++) position[i] += self->matrix.rows[i][j] * (double)index[j];
        if (self->workload->reads == BENCH_POINTS) position[i] = coordinate(side, 3 * at + i);
    }
    return bench_interpolate(IMAGE_SEED, side, self->sampler.interpolation, position);
}

static tl_status measure_error(const trial *self, double *relative, tl_error *error)
{
    double squared_error = 0, squared_norm = 0;
    for (uint64_t i = 0; i < CHECKED_SAMPLES; i++) {
        int64_t at = (int64_t)(tl_hash(i) % (uint64_t)tl_element_count(self->output.shape));
        float value = 0;
        tl_array to = tl_host_array(&value, TL_FLOAT32, 1, 1, 1);
        tl_array from =
            tl_contiguous_array((float *)self->output.data + at, TL_FLOAT32, self->output.device, to.shape);
        TL_TRY(tl_context_copy(self->context, &to, &from, error));
        double expected = expected_at(self, at);
        squared_error += (value - expected) * (value - expected);
        squared_norm += expected * expected;
    }
    *relative = sqrt(squared_error / squared_norm);
    return TL_OK;
}

static tl_status time_task(trial *self, bench_sampled result, tl_error *error)
{
    self->new_values = true;
    TL_TRY(bench_time(self->context, run_once, self, &result.seconds, error));
    TL_TRY(measure_error(self, &result.error, error));
    self->new_values = false;
    TL_TRY(bench_time(self->context, run_once, self, &result.seconds_again, error));
    const int64_t bytes = bench_bytes(&self->image) + bench_bytes(&self->other) + bench_bytes(&self->output);
    result.samples_per_second = (double)tl_element_count(self->output.shape) / result.seconds;
    result.share = (bench_share){self->pace.ceiling, self->pace.share * (double)bytes / result.seconds};
    self->options->report(self->options->report_user, &result);
    return TL_OK;
}

/* A layout that does not suit the task gives way to another, and is then left out. */
static tl_status time_plan(trial *self, const char *task, tl_error *error)
{
    tl_sampler_info info = tl_sampler_info_defaults();
    TL_TRY(tl_sampler_create(self->context, &self->image, &self->sampler, &self->plan, error));
    tl_status status = run_once(self, error);
    tl_sampler_describe(self->plan, &info);
    if (status == TL_OK && (!self->sampler.layout || strcmp(info.layout, self->sampler.layout) == 0))
        status = time_task(self, (bench_sampled){task, info.layout, .kernel = info.kernel}, error);
    tl_sampler_free(self->plan);
    return status;
}

static tl_status time_plans(trial *self, tl_error *error)
{
    static const char *const layouts[] = {"linear", "tiles", "sorted", "cells"};
    static const struct {
        const char *name;
        tl_interpolation interpolation;
        tl_precision precision;
    } tasks[] = {{"linear", TL_INTERPOLATION_LINEAR, TL_PRECISION_EXACT},
                 {"cubic", TL_INTERPOLATION_CUBIC, TL_PRECISION_EXACT},
                 {"nearest", TL_INTERPOLATION_NEAREST, TL_PRECISION_EXACT},
                 {"linear-texture", TL_INTERPOLATION_LINEAR, TL_PRECISION_TEXTURE}};
    const bool gpu = self->context->device != TL_HOST, sweep = gpu && self->options->sweep;
    for (size_t task = 0; task < TL_COUNT_OF(tasks) - !gpu; task++)
        for (size_t layout = 0; layout < (sweep ? TL_COUNT_OF(layouts) : 1); layout++) {
            self->sampler.interpolation = tasks[task].interpolation;
            self->sampler.precision = tasks[task].precision;
            self->sampler.layout = sweep ? layouts[layout] : NULL;
            tl_status status = time_plan(self, tasks[task].name, error);
            if (status != TL_ERROR_MEMORY || layout == 0)
                TL_TRY(status); /* or too large a copy for this card */
        }
    return TL_OK;
}

static tl_status measure(trial *self, tl_error *error)
{
    const bench_reads reads = self->workload->reads;
    const int64_t side = self->workload->side, most_cubes = 3;
    if (most_cubes * side * side * side * (int64_t)sizeof(float) > self->context->info.memory)
        return TL_FAIL(error, TL_ERROR_MEMORY, "%s does not fit the memory of %s", self->workload->name,
                       self->context->info.name);
    TL_TRY(bench_share_of(self->context, BENCH_MEMORY, 1, &self->pace, error));
    TL_TRY(make_input(self, false, IMAGE_SEED, &self->image, error));
    if (reads != BENCH_ROTATE)
        TL_TRY(make_input(self, reads == BENCH_POINTS, OTHER_SEED, &self->other, error));
    self->output = tl_host_array(NULL, TL_FLOAT32, reads == BENCH_POINTS ? side / 2 : side, side, side);
    TL_TRY(tl_context_allocate(self->context, &self->output, error));
    if (reads != BENCH_LERP) return time_plans(self, error);
    return time_task(self, (bench_sampled){"lerp", "linear", .kernel = "one pass"}, error);
}

tl_status bench_measure_sampling(tl_context *context, const bench_sampling *workload,
                                 const bench_sampling_options *options, tl_error *error)
{
    trial self = {context, workload, options, .matrix = rotation(workload->side),
                  .sampler = tl_sampler_defaults()};
    tl_context_enter(context);
    tl_status status = measure(&self, error);
    tl_context_leave(context);
    tl_context_release(context, &self.image);
    tl_context_release(context, &self.other);
    tl_context_release(context, &self.output);
    return status;
}
