#include "backend/backend.h"
#include "core/memory.h"

#include <stdlib.h>

static tl_status allocate(tl_context *context, int64_t bytes, void **memory, tl_error *error)
{
    (void)context;
    *memory = tl_allocate_aligned(bytes, 1, error);
    return *memory ? TL_OK : TL_ERROR_MEMORY;
}

static void release(tl_context *context, void *memory)
{
    (void)context;
    free(memory);
}

static tl_status copy(tl_context *context, const tl_array *to, const tl_array *from, tl_error *error)
{
    (void)error;
    tl_array_copy(context->pool, to, from);
    return TL_OK;
}

static tl_status wait_for_nothing(tl_context *context, tl_error *error)
{
    (void)context;
    (void)error;
    return TL_OK;
}

const tl_memory_table tl_host_memory = {allocate, release, copy, wait_for_nothing};
