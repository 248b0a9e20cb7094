/* What a device can deliver: the ceilings that kernels are held against, and the rest of `tomolith probe`. */
#pragma once

#include <tomolith/tomolith.h>

typedef enum bench_ceiling {
    BENCH_MEMORY,     /* bytes read and written by a large copy */
    BENCH_ARITHMETIC, /* multiply-adds of floats */
    BENCH_CACHE,      /* bytes read from a GPU's shared memory, or a CPU's first cache */
    /* Only a GPU has these. */
    BENCH_TENSOR, /* multiply-adds of halves */
    BENCH_BILINEAR,
    BENCH_TRILINEAR
} bench_ceiling;

/* A kernel's rate over that of the unit that bounds it. */
typedef struct bench_share {
    const char *ceiling; /* its name; NULL if none applies */
    double share;
} bench_share;

/* Measures the ceiling, and holds `rate` against it. */
tl_status bench_share_of(tl_context *context, bench_ceiling ceiling, double rate, bench_share *share,
                         tl_error *error);

typedef struct bench_finding {
    const char *name, *unit; /* a unit of rate is 10^9 a second */
    double value;
    double limit; /* what the hardware's design allows; or 0 */
} bench_finding;

typedef struct bench_findings {
    int count;
    bench_finding list[32];
} bench_findings;

tl_status bench_probe(tl_context *context, bench_findings *findings, tl_error *error);
