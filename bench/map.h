/* The map: the kinds of scan that users have, and what each costs. */
#pragma once

#include <tomolith/tomolith.h>

/* The first is the plain cone that the others are compared with. NULL beyond the last. */
const char *bench_kind_name(int kind);

/* With `shrink` times fewer voxels and pixels along each axis, and views, over the same extent. */
tl_status bench_kind_scan(int kind, int64_t shrink, tl_scan **scan, tl_grid *grid, tl_error *error);

typedef enum bench_map_task { BENCH_FORWARD, BENCH_ADJOINT, BENCH_WHOLE_FBP, BENCH_MAP_TASKS } bench_map_task;

typedef struct bench_map_options {
    int64_t shrink;
    bool pair, fbp; /* which to time */
    tl_projector_options projector;
    tl_progress progress;
    void *progress_user;
} bench_map_options;

typedef struct bench_map_result {
    tl_model model;
    double updates; /* the larger of voxels times views, and rays times the planes that they cross */
    double seconds[BENCH_MAP_TASKS];
    const char *kernels[BENCH_MAP_TASKS]; /* NULL if the task was not run */
} bench_map_result;

tl_status bench_measure_kind(tl_context *context, int kind, const bench_map_options *options,
                             bench_map_result *result, tl_error *error);
