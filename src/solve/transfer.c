#include "solve/transfer.h"

#include "ops/correct/measurement.h"
#include "solve/steps.h"

#include <stdlib.h>

tl_status tl_frame_on_host(tl_context *context, const tl_array *array, int64_t index, tl_buffer *buffer,
                           tl_array *frame, tl_error *error)
{
    const tl_array theirs = *frame = tl_array_slice(array, 0, index, 1);
    if (array->device == TL_HOST) return TL_OK;
    TL_TRY(tl_buffer_hold(context, TL_HOST, buffer, frame, error));
    return tl_context_copy(context, frame, &theirs, error);
}

typedef struct conversion {
    const tl_import *import;
    tl_array from, to;
} conversion;

static void convert_row(void *argument, int64_t row, int worker)
{
    (void)worker;
    const conversion *job = argument;
    const int64_t *offset = job->import->offset,
                  their_row = tl_clamp(row + offset[1], 0, job->from.shape[1] - 1);
    float *to = (float *)job->to.data + row * job->to.shape[2];
    for (int64_t column = 0; column < job->to.shape[2]; column++) {
        int64_t at = tl_array_offset(&job->from, 0, their_row,
                                     tl_clamp(column + offset[2], 0, job->from.shape[2] - 1));
        double value = tl_element(job->from.data, job->from.type, at);
        to[column] = !(fabs(value) <= FLT_MAX)         ? NAN
                     : job->import->meaning == TL_MASK ? value != 0
                                                       : (float)value;
    }
}

static tl_status check_values(const tl_import *import, const tl_array *frame, tl_error *error)
{
    const float *values = frame->data, least = import->meaning == TL_WEIGHTS ? 0 : -INFINITY;
    for (int64_t i = 0; i < tl_element_count(frame->shape); i++)
        if (!(values[i] >= least))
            return TL_FAIL(error, TL_ERROR_INPUT, "a value of %s is %s", import->name,
                           values[i] < least ? "negative" : "not finite");
    return TL_OK;
}

static tl_status load_frames(tl_context *context, const tl_import *from, const tl_array *vector,
                             tl_buffer buffers[2], tl_error *error)
{
    conversion job = {.import = from, .to = tl_array_slice(vector, 0, 0, 1)};
    TL_TRY(tl_buffer_hold(context, TL_HOST, &buffers[0], &job.to, error));
    for (int64_t index = 0, held = -1; index < vector->shape[0]; index++) {
        int64_t theirs = tl_clamp(index + from->offset[0], 0, from->array.shape[0] - 1);
        if (theirs != held) {
            TL_TRY(tl_frame_on_host(context, &from->array, theirs, &buffers[1], &job.from, error));
            if (from->transposed) job.from = tl_transposed_frames(&job.from);
            tl_pool_run(context->pool, job.to.shape[1], convert_row, &job);
            TL_TRY(check_values(from, &job.to, error));
            held = theirs;
        }
        const tl_array frame = tl_array_slice(vector, 0, index, 1);
        TL_TRY(tl_context_copy(context, &frame, &job.to, error));
    }
    return TL_OK;
}

void tl_load_vector(tl_vector_space *space, const tl_import *from, const tl_array *vector)
{
    if (space->status != TL_OK) return;
    tl_buffer buffers[2] = {{0}, {0}};
    space->status = load_frames(space->context, from, vector, buffers, space->error);
    free(buffers[0].memory);
    free(buffers[1].memory);
}

static tl_status store_frames(tl_context *context, const tl_array *slices, const int64_t offset[3],
                              const tl_array *to, tl_buffer *buffer, tl_error *error)
{
    for (int64_t index = 0; index < to->shape[0]; index++) {
        tl_array frame, target = tl_array_slice(to, 0, index, 1);
        TL_TRY(tl_frame_on_host(context, slices, index, buffer, &frame, error));
        for (int axis = 1; axis < 3; axis++)
            frame = tl_array_slice(&frame, axis, offset[axis], to->shape[axis]);
        TL_TRY(tl_context_copy(context, &target, &frame, error));
    }
    return TL_OK;
}

void tl_store_vector(tl_vector_space *space, const tl_array *vector, const int64_t offset[3],
                     const tl_array *to)
{
    if (space->status != TL_OK) return;
    const tl_array slices = tl_array_slice(vector, 0, offset[0], to->shape[0]);
    if (tl_element_count(slices.shape) != tl_element_count(to->shape)) {
        tl_buffer buffer = {0};
        space->status = store_frames(space->context, &slices, offset, to, &buffer, space->error);
        free(buffer.memory);
    } else if (to->device == TL_HOST || slices.device == TL_HOST) {
        tl_space_copy(space, to, &slices);
    } else {
        tl_assign(space, tl_element_count(to->shape), to->data, slices.data);
        if (space->status == TL_OK) space->status = tl_context_wait(space->context, space->error);
    }
}
