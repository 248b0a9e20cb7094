/* The public way to memory on a context's device. */
#include "backend/arrays.h"

tl_status tl_check_axes(const tl_array *array, int64_t *elements, tl_error *error)
{
    if (!array || !tl_type_size(array->type) || array->axes < 1 || array->axes > TL_MAX_AXES)
        return TL_FAIL(error, TL_ERROR_INPUT, "an array needs a known type, and from 1 to %d axes",
                       TL_MAX_AXES);
    *elements = 1;
    for (int axis = 0; axis < array->axes; axis++) {
        if (array->shape[axis] < 1 || array->shape[axis] > TL_MAX_ELEMENTS / *elements)
            return TL_FAIL(error, TL_ERROR_INPUT, "an array must have from 1 to 2^44 elements");
        *elements *= array->shape[axis];
    }
    return TL_OK;
}

tl_array tl_packed(tl_array array)
{
    int64_t stride = 1;
    for (int axis = array.axes - 1; axis >= 0; stride *= array.shape[axis--]) array.strides[axis] = stride;
    return array;
}

bool tl_is_packed(const tl_array *array)
{
    tl_array ideal = tl_packed(*array);
    for (int axis = 0; axis < array->axes; axis++)
        if (array->shape[axis] > 1 && array->strides[axis] != ideal.strides[axis]) return false;
    return true;
}

tl_status tl_context_allocate(tl_context *context, tl_array *array, tl_error *error)
{
    int64_t elements;
    TL_TRY(tl_check_axes(array, &elements, error));
    *array = tl_packed(*array);
    array->device = context->device;
    tl_context_enter(context);
    tl_status status = context->backend->memory->allocate(
        context, elements * (int64_t)tl_type_size(array->type), &array->data, error);
    tl_context_leave(context);
    return status;
}

void tl_context_release(tl_context *context, tl_array *array)
{
    if (!array || !array->data) return;
    tl_context_enter(context);
    context->backend->memory->release(context, array->data);
    tl_context_leave(context);
    array->data = NULL;
}

/* The last three axes, at one position along those before them. */
static tl_array block_of(const tl_array *array, int64_t position)
{
    tl_array block = {.type = array->type, .device = array->device, .axes = 3, .shape = {1, 1, 1}};
    int64_t offset = 0;
    for (int axis = array->axes - 1, last = 2; axis >= 0; axis--, last--) {
        if (last >= 0) {
            block.shape[last] = array->shape[axis];
            block.strides[last] = array->strides[axis];
        } else {
            offset += position % array->shape[axis] * array->strides[axis];
            position /= array->shape[axis];
        }
    }
    block.data = (char *)array->data + offset * (int64_t)tl_type_size(array->type);
    return block;
}

static tl_status check_pair(const tl_context *context, const tl_array *to, const tl_array *from,
                            tl_error *error)
{
    if (!to || !to->data || !from->data || !tl_type_size(to->type) || to->axes != from->axes ||
        memcmp(to->shape, from->shape, (size_t)to->axes * sizeof *to->shape) != 0)
        return TL_FAIL(error, TL_ERROR_INPUT, "a copy needs two arrays of one shape");
    const tl_array *far = to->device == TL_HOST ? from : to, *near = far == to ? from : to;
    if (far->device == TL_HOST) return TL_OK;
    if (near->device != TL_HOST || far->device != context->device)
        return TL_FAIL(error, TL_ERROR_INPUT, "a copy goes between the host and the context's device, %s",
                       context->info.name);
    if (to->type != from->type || !tl_is_packed(far))
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "a copy to or from a GPU needs arrays of one type, and a contiguous one there");
    return TL_OK;
}

tl_status tl_copy_array(tl_context *context, const tl_array *to, const tl_array *from, tl_error *error)
{
    int64_t elements;
    TL_TRY(tl_check_axes(from, &elements, error));
    TL_TRY(check_pair(context, to, from, error));
    const tl_memory_table *memory = to->device == from->device ? &tl_host_memory : context->backend->memory;
    int64_t blocks = elements / tl_element_count(block_of(from, 0).shape);
    TL_TRY(context->backend->memory->wait(context, error));
    for (int64_t i = 0; i < blocks; i++) {
        tl_array target = block_of(to, i), source = block_of(from, i);
        TL_TRY(memory->copy(context, &target, &source, error));
    }
    return TL_OK;
}

tl_status tl_context_copy(tl_context *context, const tl_array *to, const tl_array *from, tl_error *error)
{
    tl_context_enter(context);
    tl_status status = tl_copy_array(context, to, from, error);
    tl_context_leave(context);
    return status;
}
