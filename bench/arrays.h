/* A workload's two arrays, on the host and on the device. */
#pragma once

#include "bench.h"

#include "core/numbers.h"

typedef struct bench_arrays {
    tl_array host_views, host_volume;
    tl_array views, volume; /* on the device; for a CPU, the same memory */
} bench_arrays;

/* Leaves the values unset. Free the arrays even if this fails. */
tl_status bench_allocate(tl_context *context, const bench_workload *workload, bench_arrays *arrays,
                         tl_error *error);
void bench_free_device(tl_context *context, bench_arrays *arrays);
void bench_free(tl_context *context, bench_arrays *arrays);

int64_t bench_bytes(const tl_array *array);

/* Between an array and its twin on the other side. */
tl_status bench_copy(tl_context *context, const tl_array *to, const tl_array *from, tl_error *error);

/* White noise is a function of the index, so it is still known after a kernel has written over it. */
static inline float bench_noise(uint64_t seed, int64_t index)
{
    return (float)(2 * tl_uniform(seed + (uint64_t)index) - 1);
}

void bench_fill(tl_context *context, const tl_array *host, uint64_t seed);
