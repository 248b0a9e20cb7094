#include "core/pool.h"

#include "core/memory.h"

#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

enum { MAX_THREADS = 4096 };

typedef struct worker {
    tl_pool *pool;
    pthread_t thread;
    int number;
} worker;

struct tl_pool {
    int size, started;
    pid_t owner; /* the process that the workers live in; 0 before they start */
    pthread_mutex_t lock;
    pthread_cond_t wake, idle;
    int busy;
    bool open, closing; /* open: tasks may remain */
    tl_task task;
    void *argument;
    int64_t count;
    _Atomic int64_t next;

    worker workers[];
};

static void drain(tl_pool *pool, int number)
{
    for (int64_t index; (index = atomic_fetch_add(&pool->next, 1)) < pool->count;)
        pool->task(pool->argument, index, number);
}

static void *work(void *argument)
{
    worker *self = argument;
    tl_pool *pool = self->pool;
    pthread_mutex_lock(&pool->lock);
    while (!pool->closing) {
        if (!pool->open) {
            pthread_cond_wait(&pool->wake, &pool->lock);
            continue;
        }
        pool->busy++;
        pthread_mutex_unlock(&pool->lock);
        drain(pool, self->number);
        pthread_mutex_lock(&pool->lock);
        pool->open = false;
        if (--pool->busy == 0) pthread_cond_signal(&pool->idle);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

/* Also runs in a forked child, which inherits the pool's memory but none of its threads.
 * If the system refuses a thread, the others do its share. */
static void start_workers(tl_pool *pool)
{
    pool->owner = getpid();
    pool->busy = 0;
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->wake, NULL);
    pthread_cond_init(&pool->idle, NULL);
    sigset_t all, previous; /* signals belong to the caller's threads */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    for (pool->started = 0; pool->started < pool->size - 1; pool->started++) {
        worker *next = &pool->workers[pool->started];
        *next = (worker){.pool = pool, .number = pool->started + 1};
        if (pthread_create(&next->thread, NULL, work, next) != 0) break;
    }
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
}

static int64_t usable_cores(void)
{
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores)
                                                           : sysconf(_SC_NPROCESSORS_ONLN);
}

tl_status tl_pool_create(int64_t threads, tl_pool **pool, tl_error *error)
{
    if (threads < 0 || threads > MAX_THREADS)
        return TL_FAIL(error, TL_ERROR_INPUT, "%" PRId64 " threads were asked for, but the range is 1 to %d",
                       threads, MAX_THREADS);
    if (threads == 0) threads = usable_cores();
    *pool = tl_allocate(1, sizeof **pool + (size_t)threads * sizeof(worker), error);
    if (!*pool) return TL_ERROR_MEMORY;
    (*pool)->size = (int)threads;
    return TL_OK;
}

void tl_pool_free(tl_pool *pool)
{
    if (!pool) return;
    if (pool->owner == getpid()) {
        pthread_mutex_lock(&pool->lock);
        pool->closing = true;
        pthread_cond_broadcast(&pool->wake);
        pthread_mutex_unlock(&pool->lock);
        for (int i = 0; i < pool->started; i++) pthread_join(pool->workers[i].thread, NULL);
        pthread_cond_destroy(&pool->idle);
        pthread_cond_destroy(&pool->wake);
        pthread_mutex_destroy(&pool->lock);
    }
    free(pool);
}

int tl_pool_size(const tl_pool *pool) { return pool ? pool->size : 1; }

void tl_pool_run(tl_pool *pool, int64_t count, tl_task task, void *argument)
{
    if (tl_pool_size(pool) == 1 || count <= 1) {
        for (int64_t index = 0; index < count; index++) task(argument, index, 0);
        return;
    }
    if (pool->owner != getpid()) start_workers(pool);
    pthread_mutex_lock(&pool->lock);
    pool->task = task;
    pool->argument = argument;
    pool->count = count;
    pool->next = 0;
    pool->open = true;
    pthread_mutex_unlock(&pool->lock);
    pthread_cond_broadcast(&pool->wake);
    drain(pool, 0);
    pthread_mutex_lock(&pool->lock);
    pool->open = false;
    while (pool->busy > 0) pthread_cond_wait(&pool->idle, &pool->lock);
    pthread_mutex_unlock(&pool->lock);
}
