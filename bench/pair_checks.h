/* What is worked out on the host about a matched pair's results. */
#pragma once

#include "backend/backend.h"

/* Relative L2 against the reference, over random pixels. */
double bench_forward_error(tl_pool *pool, const tl_projection *problem, const float *volume,
                           const float *projections);

/* The same over a few random rows, for a model whose rays the reference does not trace one by one. */
tl_status bench_error_in_rows(const tl_scan *scan, const tl_grid *grid, const tl_projector_options *options,
                              const tl_array *volume, const float *projections, double *relative,
                              tl_error *error);

/* Of an array with the noise of one seed. */
typedef struct bench_products {
    double mixed, array_squared, noise_squared;
} bench_products;

bench_products bench_multiply(tl_pool *pool, const tl_array *host, uint64_t seed);

/* How many of the sampled model's samples fall inside the volume, estimated from random rays. */
double bench_samples_inside(const tl_projection *problem);
