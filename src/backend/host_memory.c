#include "backend/backend.h"
#include "core/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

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

static int64_t resident_bytes(tl_context *context)
{
    (void)context;
    char line[128] = "";
    FILE *file = fopen("/proc/self/statm", "re");
    if (!file) return 0;
    const char *second_field = fgets(line, sizeof line, file) ? strchr(line, ' ') : NULL;
    fclose(file);
    return second_field ? strtoll(second_field, NULL, 10) * sysconf(_SC_PAGESIZE) : 0;
}

const tl_memory_table tl_host_memory = {allocate, release, copy, wait_for_nothing, resident_bytes, NULL};
