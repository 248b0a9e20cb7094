/* The named workloads, and how they are measured. docs/performance.md has the method. */
#pragma once

#include "probe.h"

/* Where a workload runs when none is named. */
typedef enum bench_suite { BENCH_ON_CPU, BENCH_ON_GPU, BENCH_BY_NAME } bench_suite;

typedef struct bench_workload {
    const char *name;
    bench_suite suite;
    bool posed;   /* the views are random poses before the camera of view 0, and are only projected */
    bool gridded; /* it times only the Fourier path, as the others would take minutes */
    tl_grid grid;
    int64_t views, rows, columns;
    double range_degrees, pixel;
    double source_to_axis, source_to_detector; /* 0 for a parallel beam */
    double axis_offset, roll_degrees;
} bench_workload;

/* Ends with one that has no name. */
extern const bench_workload BENCH_WORKLOADS[];

tl_status bench_scan(const bench_workload *workload, tl_scan **scan, tl_error *error);

/* Holds a projection kernel's rate, in either direction, against the unit that does its work. */
tl_status bench_share_of_updates(tl_context *context, const bench_workload *workload, const char *kernel,
                                 double gups, bench_share *share, tl_error *error);

typedef enum bench_task {
    BENCH_EXACT,   /* back projection alone */
    BENCH_TEXTURE, /* the same, through a GPU's texture unit */
    BENCH_FOURIER, /* the same, by gridding */
    BENCH_FBP,     /* the whole reconstruction, between arrays on the device */
    BENCH_FBP_FROM_HOST,
    BENCH_CORRECTED,  /* from the host, with flats, darks, rings and a search for the axis */
    BENCH_FBP_UINT16, /* from counts on the host, without any of those */
    BENCH_CORRECTED_UINT16,
    BENCH_TASKS
} bench_task;

typedef struct bench_result {
    const char *kernel; /* NULL if the task was not run */
    double seconds, gups;
    double error; /* of a back projection */
    bench_share share;
    /* Of a reconstruction: its stages, and the most memory in use, arrays and all. */
    tl_report report;
    double centre_seconds;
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

enum { BENCH_BINS = 24, BENCH_MOST_SHAPES = 64 };

/* One direction of a matched pair. */
typedef struct bench_direction {
    const char *kernel; /* NULL if it was not run */
    double seconds, gups, error;
    bench_share share;
    double samples_per_second; /* inside the volume; 0 unless the model is sampled */

    int bin_count;
    int64_t bin_views;
    struct {
        double degrees, seconds; /* the angle of its middle */
    } bins[BENCH_BINS];
    double slowest_to_fastest;

    int shape_count;
    struct {
        char name[96];
        double seconds, gups;
    } shapes[BENCH_MOST_SHAPES];
} bench_direction;

typedef struct bench_pair {
    tl_model model;
    bench_direction forward, back;
} bench_pair;

typedef struct bench_pair_options {
    tl_projector_options projector;
    bool angles, sweep;
    tl_progress progress;
    void *progress_user;
} bench_pair_options;

tl_status bench_measure_pair(tl_context *context, const bench_workload *workload,
                             const bench_pair_options *options, bench_pair *result, tl_error *error);
