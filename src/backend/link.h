/* One thread's own way between the host and a GPU. Unlike a context's copies, it works beside whatever the
 * context is doing, and the bytes are made or used in its pinned buffer, so the host copies nothing. */
#pragma once

#include "backend/backend.h"

/* It starts zeroed. */
typedef struct tl_link {
    void *buffer, *stream;
    int64_t bytes;
    int32_t device;
} tl_link;

/* Each makes the GPU the thread's current one, so only the library's own threads may call them.
 * Close the link even if opening fails. */
tl_status tl_link_open(tl_link *link, int32_t device, int64_t bytes, tl_error *error);
/* Between the buffer and the GPU. It waits for no kernel, and is complete on return. */
tl_status tl_link_move(const tl_link *link, void *to, const void *from, int64_t bytes, tl_error *error);
void tl_link_close(tl_link *link);
