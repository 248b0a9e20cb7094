/* Memory that grows to the largest size asked of it. */
#pragma once

#include "backend/backend.h"

static inline const tl_memory_table *tl_memory_of(const tl_context *context, int32_t where)
{
    return where == TL_HOST ? &tl_host_memory : context->backend->memory;
}

typedef struct tl_buffer {
    void *memory;
    int64_t bytes;
} tl_buffer;

/* Makes `array` a contiguous one of its own type and shape in the buffer, which loses what it held if it must
 * grow. `device` is TL_HOST or the context's, and always the same for one buffer. */
tl_status tl_buffer_hold(tl_context *context, int32_t device, tl_buffer *buffer, tl_array *array,
                         tl_error *error);
void tl_buffer_free(tl_context *context, int32_t device, tl_buffer *buffer);
