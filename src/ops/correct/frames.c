#include "ops/correct/frames.h"

#include "core/memory.h"

#include <stdlib.h>

tl_status tl_stage_frames(tl_staging *stage, const tl_array *frames, tl_array *staged, tl_error *error)
{
    tl_context *context = stage->context;
    *staged = *frames;
    if (frames->device == context->device) return TL_OK;
    TL_TRY(tl_buffer_hold(context, context->device, &stage->buffer, staged, error));
    return context->backend->memory->copy(context, staged, frames, error);
}

tl_status tl_stage_table(tl_staging *stage, const void *table, int64_t bytes, const void **staged,
                         tl_error *error)
{
    tl_array here = tl_host_array((void *)table, TL_UINT8, 1, 1, bytes), there;
    TL_TRY(tl_stage_frames(stage, &here, &there, error));
    *staged = there.data;
    return TL_OK;
}

void tl_stage_free(tl_staging *stage)
{
    stage->context->backend->memory->release(stage->context, stage->buffer.memory);
    *stage = (tl_staging){.context = stage->context};
}

tl_status tl_average_frames(tl_staging *stage, const tl_array *frames, float *mean, tl_error *error)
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

tl_status tl_mean_frame(tl_staging *stage, const tl_array *frames, void **mean, tl_error *error)
{
    int64_t bytes = frames->shape[1] * frames->shape[2] * (int64_t)sizeof(float);
    TL_TRY(stage->context->backend->memory->allocate(stage->context, bytes, mean, error));
    return tl_average_frames(stage, frames, *mean, error);
}

void tl_air_steps(const int64_t shape[3], int64_t steps[3])
{
    enum { LINES = 128, ROWS = 16, COLUMNS = 256 };
    steps[2] = tl_ceil_div(shape[2], COLUMNS);
    steps[1] = tl_ceil_div(shape[1], ROWS);
    steps[0] = tl_ceil_div(shape[0], LINES / tl_ceil_div(shape[1], steps[1]));
}

tl_status tl_allocate_sample(const int64_t shape[3], const int64_t steps[3], tl_array *sample,
                             tl_error *error)
{
    int64_t thin[3];
    for (int axis = 0; axis < 3; axis++) thin[axis] = tl_ceil_div(shape[axis], steps[axis]);
    *sample = tl_contiguous_array(tl_allocate(tl_element_count(thin), sizeof(float), error), TL_FLOAT32,
                                  TL_HOST, thin);
    return sample->data ? TL_OK : TL_ERROR_MEMORY;
}

static tl_status fetch_as_floats(tl_context *context, const tl_array *frames, float *floats,
                                 const tl_array *to, tl_error *error)
{
    for (int64_t frame = 0; frame < frames->shape[0]; frame++) {
        tl_array one = tl_array_slice(frames, 0, frame, 1);
        TL_TRY(context->backend->filter->sum_frames(
            context, &one, 1, floats + frame * tl_element_count(one.shape), false, error));
    }
    TL_TRY(context->backend->memory->wait(context, error));
    tl_array from = tl_contiguous_array(floats, TL_FLOAT32, context->device, frames->shape);
    return context->backend->memory->copy(context, to, &from, error);
}

tl_status tl_sample_frames(tl_context *context, const tl_array *frames, const int64_t steps[3],
                           tl_array *sample, tl_error *error)
{
    TL_TRY(tl_allocate_sample(frames->shape, steps, sample, error));
    const tl_array thin = tl_thinned(frames, steps);
    if (frames->device == TL_HOST) {
        tl_array_copy(NULL, sample, &thin);
        return TL_OK;
    }
    void *floats = NULL;
    tl_context_enter(context);
    tl_status status = context->backend->memory->allocate(
        context, tl_element_count(thin.shape) * (int64_t)sizeof(float), &floats, error);
    if (status == TL_OK) status = fetch_as_floats(context, &thin, floats, sample, error);
    context->backend->memory->release(context, floats);
    tl_context_leave(context);
    return status;
}
