#include "backend/buffer.h"

tl_status tl_buffer_hold(tl_context *context, int32_t device, tl_buffer *buffer, tl_array *array,
                         tl_error *error)
{
    const tl_memory_table *memory = device == TL_HOST ? &tl_host_memory : context->backend->memory;
    int64_t bytes = tl_element_count(array->shape) * (int64_t)tl_type_size(array->type);
    if (bytes > buffer->bytes) {
        memory->release(context, buffer->memory);
        *buffer = (tl_buffer){0};
        TL_TRY(memory->allocate(context, bytes, &buffer->memory, error));
        buffer->bytes = bytes;
    }
    *array = tl_contiguous_array(buffer->memory, array->type, device, array->shape);
    return TL_OK;
}
