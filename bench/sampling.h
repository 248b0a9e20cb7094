/* The sampler's workloads. docs/performance.md has the method. */
#pragma once

#include "probe.h"

typedef enum bench_reads { BENCH_ROTATE, BENCH_POINTS, BENCH_LERP } bench_reads;

typedef struct bench_sampling {
    const char *name;
    int64_t side; /* of a cube */
    bench_reads reads;
    bool by_default; /* on a GPU */
} bench_sampling;

/* Ends with one that has no name. */
extern const bench_sampling BENCH_SAMPLINGS[];

typedef struct bench_sampled {
    const char *task, *layout, *kernel;
    /* For new values, with their prefilter and any change of layout; and for values that the plan has read
     * before. */
    double seconds, seconds_again;
    double samples_per_second, error;
    bench_share share;
} bench_sampled;

typedef struct bench_sampling_options {
    bool sweep; /* also time each of a GPU's layouts */
    tl_progress progress;
    void (*report)(void *user, const bench_sampled *result);
    void *progress_user, *report_user;
} bench_sampling_options;

tl_status bench_measure_sampling(tl_context *context, const bench_sampling *workload,
                                 const bench_sampling_options *options, tl_error *error);
