/* Pinned staging: one thread's own way between the host and a GPU. Unlike a context's copies, it works beside
 * whatever the context is doing, and the bytes are made or used in its buffer, so the host copies nothing. */
#pragma once

#include "backend/backend.h"

/* It starts zeroed. */
typedef struct tl_pinned {
    const tl_context *context;
    void *buffer, *stream;
    int64_t bytes;
} tl_pinned;

typedef struct tl_pinned_table {
    tl_status (*open)(tl_context *context, int64_t bytes, tl_pinned *pinned, tl_error *error);
    tl_status (*move)(const tl_pinned *pinned, void *to, const void *from, int64_t bytes, tl_error *error);
    void (*close)(tl_pinned *pinned);
} tl_pinned_table;

/* Each makes the GPU the thread's current one, so only the library's own threads may call them.
 * Close it even if opening fails. */
static inline tl_status tl_pinned_open(tl_pinned *pinned, tl_context *context, int64_t bytes, tl_error *error)
{
    pinned->context = context;
    return context->backend->pinned->open(context, bytes, pinned, error);
}

/* Between the buffer and the GPU. It waits for no kernel, and is complete on return. */
static inline tl_status tl_pinned_move(const tl_pinned *pinned, void *to, const void *from, int64_t bytes,
                                       tl_error *error)
{
    return pinned->context->backend->pinned->move(pinned, to, from, bytes, error);
}

static inline void tl_pinned_close(tl_pinned *pinned)
{
    if (pinned->stream) pinned->context->backend->pinned->close(pinned);
    *pinned = (tl_pinned){0};
}
