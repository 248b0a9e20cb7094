/* Tasks that may fail, on a pool's threads. */
#pragma once

#include "core/pool.h"

typedef tl_status (*tl_fallible_task)(void *argument, int64_t index, int worker, tl_error *error);

/* As tl_pool_run. It reports the failure with the lowest index, and skips the tasks after that. */
tl_status tl_run_tasks(tl_pool *pool, int64_t count, tl_fallible_task task, void *argument, tl_error *error);
