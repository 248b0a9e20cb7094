#include "prepare/frames.h"

#include "core/memory.h"

#include <stdlib.h>

tl_status tl_stage_frames(tl_stage *stage, const tl_array *frames, tl_array *staged, tl_error *error)
{
    tl_context *context = stage->context;
    *staged = *frames;
    if (frames->device == context->device) return TL_OK;
    TL_TRY(tl_buffer_hold(context, context->device, &stage->buffer, staged, error));
    return context->backend->memory->copy(context, staged, frames, error);
}

void tl_stage_free(tl_stage *stage)
{
    stage->context->backend->memory->release(stage->context, stage->buffer.memory);
    *stage = (tl_stage){.context = stage->context};
}

tl_status tl_average_frames(tl_stage *stage, const tl_array *frames, float *mean, tl_error *error)
{
    enum { BATCH_PIXELS = 1 << 24 };
    tl_context *context = stage->context;
    const tl_backend *backend = context->backend;
    int64_t count = frames->shape[0], pixels = frames->shape[1] * frames->shape[2],
            batch = tl_ceil_div(BATCH_PIXELS, pixels);
    for (int64_t first = 0; first < count; first += batch) {
        tl_array part = tl_array_slice(frames, 0, first, tl_min(batch, count - first)), staged;
        TL_TRY(tl_stage_frames(stage, &part, &staged, error));
        TL_TRY(backend->filter->sum_frames(context, &staged, 1 / (float)count, mean, first > 0, error));
        TL_TRY(backend->memory->wait(context, error));
    }
    return TL_OK;
}

tl_status tl_mean_frame(tl_stage *stage, const tl_array *frames, void **mean, tl_error *error)
{
    int64_t bytes = frames->shape[1] * frames->shape[2] * (int64_t)sizeof(float);
    TL_TRY(stage->context->backend->memory->allocate(stage->context, bytes, mean, error));
    return tl_average_frames(stage, frames, *mean, error);
}

enum { SAMPLE_LINES = 128, SAMPLE_ROWS = 16, SAMPLE_COLUMNS = 256 };

int64_t tl_air_view_step(const int64_t shape[3])
{
    int64_t rows = tl_ceil_div(shape[1], tl_ceil_div(shape[1], SAMPLE_ROWS));
    return tl_ceil_div(shape[0], SAMPLE_LINES / rows);
}

/* At most `most` evenly spread indices along the axis. */
static void thin_out(tl_array *array, int axis, int64_t most)
{
    int64_t step = tl_ceil_div(array->shape[axis], most);
    array->shape[axis] = tl_ceil_div(array->shape[axis], step);
    array->strides[axis] *= step;
}

static tl_status fetch_as_floats(tl_stage *stage, const tl_array *frames, float *floats, float *values,
                                 tl_error *error)
{
    tl_context *context = stage->context;
    tl_array staged;
    TL_TRY(tl_stage_frames(stage, frames, &staged, error));
    for (int64_t frame = 0; frame < frames->shape[0]; frame++) {
        tl_array one = tl_array_slice(&staged, 0, frame, 1);
        TL_TRY(context->backend->filter->sum_frames(
            context, &one, 1, floats + frame * tl_element_count(one.shape), false, error));
    }
    TL_TRY(context->backend->memory->wait(context, error));
    tl_array to = tl_contiguous_array(values, TL_FLOAT32, TL_HOST, frames->shape);
    tl_array from = tl_contiguous_array(floats, TL_FLOAT32, context->device, frames->shape);
    return context->backend->memory->copy(context, &to, &from, error);
}

static int brightest_first(const void *a, const void *b)
{
    float first = *(const float *)a, second = *(const float *)b;
    return (first < second) - (first > second);
}

/* Noise lifts a high percentile above the air, so this takes the median of the values near it. */
static double brightest_plateau(float *values, int64_t count)
{
    int64_t usable = 0;
    for (int64_t i = 0; i < count; i++)
        if (isfinite(values[i]) && values[i] > 0) values[usable++] = values[i];
    if (usable == 0) return 0;
    qsort(values, (size_t)usable, sizeof *values, brightest_first);
    int64_t end = usable / 100;
    float dimmest = 0.9F * values[end];
    while (end < usable && values[end] >= dimmest) end++;
    return values[(end - 1) / 2];
}

tl_status tl_estimate_air(tl_stage *stage, const tl_array *frames, double *air, tl_error *error)
{
    tl_context *context = stage->context;
    tl_array sample = *frames;
    thin_out(&sample, 2, SAMPLE_COLUMNS);
    thin_out(&sample, 1, SAMPLE_ROWS);
    thin_out(&sample, 0, tl_ceil_div(frames->shape[0], tl_air_view_step(frames->shape)));
    int64_t count = tl_element_count(sample.shape);
    float *values = tl_allocate(count, sizeof *values, error);
    if (!values) return TL_ERROR_MEMORY;
    void *floats = NULL;
    tl_status status =
        context->backend->memory->allocate(context, count * (int64_t)sizeof(float), &floats, error);
    if (status == TL_OK) status = fetch_as_floats(stage, &sample, floats, values, error);
    if (status == TL_OK) *air = brightest_plateau(values, count);
    context->backend->memory->release(context, floats);
    free(values);
    if (status == TL_OK && *air == 0)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "the projections were taken as intensities, but they are not positive");
    return status;
}
