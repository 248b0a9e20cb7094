/* The ceilings of a context's threads, in its instruction set. */
#include "backend/backend.h"
#include "core/memory.h"
#include "probes.h"
#include "timing.h"

#include <stdlib.h>

/* Enough independent sums to cover the latency of two multipliers. */
enum { CHAINS = 12, STEPS = 1 << 14, CACHED_VECTORS = 16 * CHAINS, TASKS_EACH = 32 };
enum { COPY_BYTES = 256 << 20, PIECE_BYTES = 1 << 20 };

typedef float (*loop)(float seed, bool from_cache);

/* Each step of a chain is one multiply-add of a vector, with one operand from the cache if asked. */
#define DEFINE_LOOP(name, attributes, lanes)                                                                 \
    attributes static float name(float seed, bool from_cache)                                                \
    {                                                                                                        \
        typedef float vector __attribute__((vector_size(sizeof(float) * (lanes))));                          \
        volatile vector cached[CACHED_VECTORS];                                                              \
        vector sums[CHAINS];                                                                                 \
        for (int i = 0; i < CACHED_VECTORS; i++) cached[i] = (vector){0} + seed;                             \
        for (int i = 0; i < CHAINS; i++) sums[i] = cached[i];                                                \
        for (int step = 0; step < STEPS && !from_cache; step++)                                              \
            for (int i = 0; i < CHAINS; i++) sums[i] = sums[i] * seed + seed;                                \
        for (int step = 0; step < STEPS && from_cache; step++)                                               \
            for (int i = 0; i < CHAINS; i++) sums[i] += cached[step % 16 * CHAINS + i] * seed;               \
        for (int i = 0; i < CHAINS; i++) cached[i] = sums[i];                                                \
        return cached[0][0];                                                                                 \
    }

DEFINE_LOOP(loop_baseline, , 4)
#ifdef __x86_64__
DEFINE_LOOP(loop_avx2, __attribute__((target("avx2,fma"))), 8)
DEFINE_LOOP(loop_avx512, __attribute__((target("avx512f"))), 16)
#endif

typedef struct trial {
    tl_pool *pool;
    tl_task task;
    int64_t tasks;
    loop loop;
    bool from_cache;
    char *from, *to;
} trial;

static void run_loop(void *argument, int64_t index, int worker)
{
    (void)index, (void)worker;
    const trial *self = argument;
    self->loop(0.5F, self->from_cache);
}

static void fill_piece(void *argument, int64_t index, int worker)
{
    (void)worker;
    const trial *self = argument;
    memset(self->from + index * PIECE_BYTES, 1, PIECE_BYTES);
}

static void copy_piece(void *argument, int64_t index, int worker)
{
    (void)worker;
    const trial *self = argument;
    memcpy(self->to + index * PIECE_BYTES, self->from + index * PIECE_BYTES, PIECE_BYTES);
}

static tl_status run_tasks(void *argument, tl_error *error)
{
    (void)error;
    trial *self = argument;
    tl_pool_run(self->pool, self->tasks, self->task, self);
    return TL_OK;
}

static tl_status memory_rate(tl_context *context, double *rate, tl_error *error)
{
    trial self = {context->pool, copy_piece, COPY_BYTES / PIECE_BYTES,
                  .from = tl_allocate_aligned(2, COPY_BYTES, error)};
    if (!self.from) return TL_ERROR_MEMORY;
    self.to = self.from + COPY_BYTES;
    tl_pool_run(self.pool, self.tasks, fill_piece, &self);
    double seconds = 0;
    tl_status status = bench_time(context, run_tasks, &self, &seconds, error);
    *rate = 2. * COPY_BYTES / seconds;
    free(self.from);
    return status;
}

tl_status bench_cpu_rate(tl_context *context, bench_ceiling ceiling, double *rate, tl_error *error)
{
    if (ceiling == BENCH_MEMORY) return memory_rate(context, rate, error);
    trial self = {context->pool, run_loop, (int64_t)TASKS_EACH * tl_pool_size(context->pool),
                  .loop = loop_baseline, .from_cache = ceiling == BENCH_CACHE};
    double lanes = 4, seconds = 0;
#ifdef __x86_64__
    if (strcmp(context->info.name, "cpu:avx2") == 0) self.loop = loop_avx2, lanes = 8;
    if (strcmp(context->info.name, "cpu:avx512") == 0) self.loop = loop_avx512, lanes = 16;
#endif
    TL_TRY(bench_time(context, run_tasks, &self, &seconds, error));
    *rate = (double)self.tasks * STEPS * CHAINS * lanes * (self.from_cache ? sizeof(float) : 1) / seconds;
    return TL_OK;
}
