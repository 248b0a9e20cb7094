#include "io/tasks.h"

#include <pthread.h>
#include <stdatomic.h>

typedef struct batch {
    tl_fallible_task task;
    void *argument;
    pthread_mutex_t lock;
    _Atomic int64_t failed;
    tl_status status;
    tl_error *error;
} batch;

static void attempt(void *argument, int64_t index, int worker)
{
    batch *self = argument;
    if (index > self->failed) return;
    tl_error error;
    tl_status status = self->task(self->argument, index, worker, &error);
    if (status == TL_OK) return;
    pthread_mutex_lock(&self->lock);
    if (index < self->failed) {
        self->failed = index;
        self->status = TL_FAIL(self->error, status, "%s", error.message);
    }
    pthread_mutex_unlock(&self->lock);
}

tl_status tl_run_tasks(tl_pool *pool, int64_t count, tl_fallible_task task, void *argument, tl_error *error)
{
    batch self = {task, argument, PTHREAD_MUTEX_INITIALIZER, count, TL_OK, error};
    tl_pool_run(pool, count, attempt, &self);
    pthread_mutex_destroy(&self.lock);
    return self.status;
}
