#include "ops/sample/staging.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

tl_status tl_check_operand(const tl_context *context, const tl_array *array, const char *name,
                           tl_error *error)
{
    if (!array || !array->data) return TL_FAIL(error, TL_ERROR_INPUT, "no array was given for %s", name);
    int64_t elements;
    tl_status status = tl_check_axes(array, &elements, error);
    if (status != TL_OK) return tl_blame(error, status, name);
    tl_array first = tl_contiguous_array(array->data, array->type, array->device, (int64_t[]){1, 1, 1}), ours;
    return tl_import_array(context, &first, 0, name, &ours, error);
}

typedef struct shape_text {
    char text[TL_MAX_AXES * 24];
} shape_text;

static shape_text shape_of(const tl_array *array)
{
    shape_text shape = {""};
    for (int axis = 0, used = 0; axis < array->axes; axis++)
        used += snprintf(shape.text + used, sizeof shape.text - (size_t)used, "%s%" PRId64, axis ? " x " : "",
                         array->shape[axis]);
    return shape;
}

tl_status tl_check_operand_like(const tl_context *context, const tl_array *array, const tl_array *like,
                                const char *name, tl_error *error)
{
    TL_TRY(tl_check_operand(context, array, name, error));
    if (array->axes == like->axes &&
        memcmp(array->shape, like->shape, (size_t)like->axes * sizeof *like->shape) == 0)
        return TL_OK;
    shape_text has = shape_of(array), needs = shape_of(like);
    return TL_FAIL(error, TL_ERROR_INPUT, "the shape of %s is %s, but it must be %s", name, has.text,
                   needs.text);
}

static tl_status hold(tl_context *context, int32_t device, tl_buffer *buffer, tl_array *array,
                      tl_error *error)
{
    *array = tl_packed(*array);
    tl_array flat = {.type = array->type, .shape = {1, array->shape[0], array->strides[0]}};
    TL_TRY(tl_buffer_hold(context, device, buffer, &flat, error));
    array->data = flat.data;
    array->device = device;
    return TL_OK;
}

/* Copies go row by row, and a point is too short a row. */
static tl_status copy(tl_context *context, tl_array to, tl_array from, tl_error *error)
{
    int last = to.axes - 1;
    if (last > 0 && to.shape[last] <= 4 && tl_is_packed(&to) && tl_is_packed(&from)) {
        to.shape[last - 1] = from.shape[last - 1] *= to.shape[last];
        to.axes = from.axes = last;
        to = tl_packed(to);
        from = tl_packed(from);
    }
    return tl_copy_array(context, &to, &from, error);
}

tl_status tl_operand_begin(tl_context *context, tl_operand *operand, const tl_array *array, tl_type type,
                           int needs, const char *name, tl_error *error)
{
    bool scattered = (needs & TL_OPERAND_PACKED) && !tl_is_packed(array), read = needs & TL_OPERAND_READ;
    operand->given = operand->converted = operand->on_device = *array;
    if (array->device != TL_HOST) {
        if (array->type != type)
            return TL_FAIL(error, TL_ERROR_INPUT, "on a GPU, the array for %s cannot be %s: convert it to %s",
                           name, tl_type_name(array->type), tl_type_name(type));
        if (scattered)
            return TL_FAIL(error, TL_ERROR_INPUT, "on a GPU, the array for %s must be contiguous", name);
        return TL_OK;
    }
    if (array->type != type || (scattered && context->device == TL_HOST)) {
        operand->converted.type = type;
        TL_TRY(hold(context, TL_HOST, &operand->host, &operand->converted, error));
        if (read) TL_TRY(copy(context, operand->converted, *array, error));
        operand->on_device = operand->converted;
    }
    if (context->device == TL_HOST) return TL_OK;
    TL_TRY(context->backend->memory->wait(context, error)); /* earlier kernels may still use the buffer */
    TL_TRY(hold(context, context->device, &operand->device, &operand->on_device, error));
    return read ? copy(context, operand->on_device, operand->converted, error) : TL_OK;
}

tl_status tl_operand_finish(tl_context *context, const tl_operand *operand, tl_error *error)
{
    if (operand->on_device.device != operand->converted.device)
        TL_TRY(copy(context, operand->converted, operand->on_device, error));
    return operand->converted.data == operand->given.data
               ? TL_OK
               : copy(context, operand->given, operand->converted, error);
}

void tl_operand_free(tl_context *context, tl_operand *operand)
{
    if (operand->device.memory) {
        context->backend->memory->wait(context, NULL);
        context->backend->memory->release(context, operand->device.memory);
    }
    free(operand->host.memory);
    *operand = (tl_operand){0};
}
