/* Host memory, with checked sizes. */
#pragma once

#include "core/status.h"

#ifdef __cplusplus
extern "C" {
#endif

/* `count` zeroed items, for free(). On failure it leaves a sentence and returns NULL. */
void *tl_allocate(int64_t count, size_t item_size, tl_error *error);

/* Makes room for one more of `count` items, in a list that only this has ever allocated. Returns the list,
 * which may have moved. On failure it leaves a sentence and the old list, and returns NULL. */
void *tl_grow(void *items, int64_t count, size_t item_size, tl_error *error);

/* As tl_allocate, but on a cache line and not zeroed: for large arrays. */
void *tl_allocate_aligned(int64_t count, size_t item_size, tl_error *error);

#ifdef __cplusplus
}
#endif
