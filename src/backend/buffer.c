#include "backend/buffer.h"

void tl_buffer_free(tl_context *context, int32_t device, tl_buffer *buffer)
{
    if (buffer->memory) tl_memory_of(context, device)->release(context, buffer->memory);
    *buffer = (tl_buffer){0};
}

tl_status tl_buffer_hold(tl_context *context, int32_t device, tl_buffer *buffer, tl_array *array,
                         tl_error *error)
{
    int64_t bytes = tl_byte_count(array->shape, array->type);
    if (bytes > buffer->bytes) {
        tl_buffer_free(context, device, buffer);
        TL_TRY(tl_memory_of(context, device)->allocate(context, bytes, &buffer->memory, error));
        buffer->bytes = bytes;
    }
    *array = tl_contiguous_array(buffer->memory, array->type, device, array->shape);
    return TL_OK;
}
