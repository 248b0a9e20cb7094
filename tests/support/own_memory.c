/* A CPU that behaves as a device with memory of its own, so that a machine without a GPU runs the code that
 * moves arrays. Every copy must lie within what was allocated, and on the side that it claims. */
#include "support/own_memory.h"

#include "backend/pinned.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define REQUIRE(condition) ((condition) ? (void)0 : (fputs("broken: " #condition "\n", stderr), abort()))

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct block {
    const char *start;
    int64_t bytes;
} blocks[1024];
static int64_t taken, peak;

/* NULL finds a free slot. */
static struct block *block_around(const void *memory, int64_t bytes)
{
    for (struct block *block = blocks; block < blocks + TL_COUNT_OF(blocks); block++)
        if ((uintptr_t)memory >= (uintptr_t)block->start &&
            (uintptr_t)memory + (uintptr_t)bytes <= (uintptr_t)block->start + (uintptr_t)block->bytes)
            return block;
    return NULL;
}

static bool is_on_device(const void *memory, int64_t bytes)
{
    pthread_mutex_lock(&lock);
    const bool found = block_around(memory, bytes) != NULL;
    pthread_mutex_unlock(&lock);
    return found;
}

static tl_status allocate(tl_context *context, int64_t bytes, void **memory, tl_error *error)
{
    TL_TRY(tl_host_memory.allocate(context, bytes, memory, error));
    memset(*memory, 0xff, (size_t)bytes); /* NaN, until it is written */
    pthread_mutex_lock(&lock);
    *block_around(NULL, 0) = (struct block){*memory, bytes};
    taken += bytes;
    peak = tl_max(peak, taken);
    pthread_mutex_unlock(&lock);
    return TL_OK;
}

static void release(tl_context *context, void *memory)
{
    if (!memory) return;
    pthread_mutex_lock(&lock);
    struct block *block = block_around(memory, 1);
    REQUIRE(block && block->start == memory);
    taken -= block->bytes;
    *block = (struct block){0};
    pthread_mutex_unlock(&lock);
    tl_host_memory.release(context, memory);
}

static tl_status copy(tl_context *context, const tl_array *to, const tl_array *from, tl_error *error)
{
    const tl_array *here = to->device == TL_HOST ? to : from, *there = here == to ? from : to;
    REQUIRE(here->device == TL_HOST && !is_on_device(here->data, 1) && here->type == there->type);
    REQUIRE(tl_array_is_contiguous(there));
    REQUIRE(is_on_device(there->data, tl_element_count(there->shape) * (int64_t)tl_type_size(there->type)));
    return tl_host_memory.copy(context, to, from, error);
}

static int64_t in_use(tl_context *context)
{
    (void)context;
    pthread_mutex_lock(&lock);
    const int64_t bytes = taken;
    pthread_mutex_unlock(&lock);
    return bytes;
}

static tl_status open_pinned(tl_context *context, int64_t bytes, tl_pinned *pinned, tl_error *error)
{
    TL_TRY(tl_host_memory.allocate(context, bytes, &pinned->buffer, error));
    pinned->stream = pinned;
    pinned->bytes = bytes;
    return TL_OK;
}

static tl_status move(const tl_pinned *pinned, void *to, const void *from, int64_t bytes, tl_error *error)
{
    (void)error;
    REQUIRE(bytes <= pinned->bytes && (to == pinned->buffer || from == pinned->buffer));
    REQUIRE(is_on_device(to == pinned->buffer ? from : to, bytes));
    memcpy(to, from, (size_t)bytes);
    return TL_OK;
}

static void close_pinned(tl_pinned *pinned) { tl_host_memory.release(NULL, pinned->buffer); }

/* A GPU remembers only one earlier device, so entering twice would lose the caller's. */
static _Thread_local int entered;

static void enter(tl_context *context)
{
    (void)context;
    REQUIRE(entered++ == 0 || gettid() != getpid());
}

static void leave(tl_context *context)
{
    (void)context;
    REQUIRE(entered-- > 0);
}

void give_own_memory(tl_context *context)
{
    static const tl_pinned_table PINNED = {open_pinned, move, close_pinned};
    tl_backend *tables = (tl_backend *)context->backend; /* the context's own copies */
    *(tl_memory_table *)tables->memory =
        (tl_memory_table){allocate, release, copy, tl_host_memory.wait, in_use, NULL};
    tables->pinned = &PINNED;
    tables->enter = enter;
    tables->leave = leave;
    context->device = 0;
}

int64_t take_peak_of_own_memory(void)
{
    const int64_t most = peak;
    peak = taken;
    return most;
}
