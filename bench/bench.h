/* The named workloads, and how they are measured. docs/performance.md has the method. */
#pragma once

#include <tomolith/tomolith.h>

typedef struct bench_workload {
    const char *name;
    bool for_gpu;
    tl_grid grid;
    int64_t views, rows, columns;
    double range_degrees, pixel;
    double source_to_axis, source_to_detector; /* 0 for a parallel beam */
    double axis_offset, roll_degrees;
} bench_workload;

/* Ends with one that has no name. */
extern const bench_workload BENCH_WORKLOADS[];

tl_status bench_scan(const bench_workload *workload, tl_scan **scan, tl_error *error);

typedef enum bench_task {
    BENCH_EXACT,   /* back projection alone */
    BENCH_TEXTURE, /* the same, through a GPU's texture unit */
    BENCH_FBP,     /* the whole reconstruction, between arrays on the device */
    BENCH_FBP_FROM_HOST,
    BENCH_TASKS
} bench_task;

typedef struct bench_result {
    const char *kernel; /* NULL if the task was not run */
    double seconds, gups;
    double error; /* of a back projection */
    /* Of a reconstruction: its stages, and the most memory in use, arrays and all. */
    tl_report report;
    int64_t device_bytes, host_bytes;
} bench_result;

typedef struct bench_options {
    bool whole; /* also run the tasks of the whole reconstruction */
    tl_progress progress;
    void *progress_user;
} bench_options;

/* Runs the tasks that the context's device has. */
tl_status bench_measure(tl_context *context, const bench_workload *workload, const bench_options *options,
                        bench_result results[BENCH_TASKS], tl_error *error);
