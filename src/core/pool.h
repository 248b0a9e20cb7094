/* A pool of threads that survives fork(). */
#pragma once

#include "core/status.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct tl_pool tl_pool;

/* `worker` is below tl_pool_size, and no two tasks run with the same one at once.
 * Worker 0 is the caller's thread. */
typedef void (*tl_task)(void *argument, int64_t index, int worker);

/* With 0 threads, one for each core that the process may use. The caller's thread counts as one. */
tl_status tl_pool_create(int64_t threads, tl_pool **pool, tl_error *error);
void tl_pool_free(tl_pool *pool);
int tl_pool_size(const tl_pool *pool);

/* Runs tasks 0 to `count` - 1, handed out in order, and returns when all are done. A task may not
 * call this on the same pool. With a NULL pool the caller runs them all. */
void tl_pool_run(tl_pool *pool, int64_t count, tl_task task, void *argument);

#ifdef __cplusplus
}
#endif
