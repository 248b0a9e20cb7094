/* A phantom as a real detector would record it, for timing the corrections. */
#pragma once

#include "bench.h"

typedef struct bench_counts {
    tl_array projections; /* uint16 */
    tl_array flats, darks;
} bench_counts;

/* `floats` has the projections' shape, and is left with the same counts. Free the counts even if this fails.
 */
tl_status bench_record_counts(tl_context *context, const bench_workload *workload, const tl_scan *scan,
                              const tl_array *floats, bench_counts *counts, tl_error *error);
void bench_counts_free(bench_counts *counts);

/* Finds the axis, and reconstructs with flats, darks and ring removal. */
tl_status bench_correct_and_reconstruct(tl_context *context, const tl_scan *scan, const tl_grid *grid,
                                        const bench_counts *counts, const tl_array *projections,
                                        const tl_array *volume, tl_reconstruct_options options,
                                        bench_result *result, tl_error *error);
