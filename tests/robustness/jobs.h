/* Small whole jobs on the public API. They assert nothing and allocate nothing themselves, so that any thread
 * may run them, and every allocation is the library's. They read the folder "in". */
#pragma once

#include "core/numbers.h"
#include "core/status.h"

#include <tomolith/tomolith.h>

enum { VIEWS = 24, ROWS = 8, COLUMNS = 32, MOST_VALUES = 1 << 16, ARENA_BYTES = 9 << 20 };

typedef struct job job;

typedef struct job_run {
    const job *job;
    tl_context *context;
    const char *folder; /* for outputs */
    /* Takes a plan's failure, and returns whether the call should be made again; or NULL. */
    bool (*retry)(struct job_run *run, tl_status status);
    int64_t budget; /* for a job in slabs */
    tl_error error;
    int64_t resumed_slices;

    int64_t count;
    float values[MOST_VALUES]; /* all that the job found, apart from its files */

    /* run_job frees these. */
    struct {
        tl_context *context;
        tl_scan *scan, *other_scan;
        tl_projector *projector;
        tl_sampler *sampler;
        tl_transform *transform;
        tl_reader *reader;
        tl_writer *writer;
        tl_dataset *dataset;
        tl_job *job;
        tl_array on_device[5];
        int64_t arrays_on_device, arena_bytes;
    } held;
    _Alignas(64) char arena[ARENA_BYTES];
} job_run;

struct job {
    const char *name;
    tl_status (*run)(job_run *run);
    const char *file;
    int variant;
    bool in_slabs, resumes;
};

/* Each list ends with a job that has no name. Only the first uses a GPU. */
extern const job COMPUTING_JOBS[], FILE_JOBS[];

tl_status run_job(job_run *run);

/* Runs the job until the run's budget cuts it into slabs, if it is to have any. */
tl_status settle_budget(job_run *run);

/* Fills the folder "in". It asserts, so call it within a test or its setup. */
void make_inputs(void);

/* What follows is for the jobs. */

/* A plan must still be good after a failure. */
#define TRY_TWICE(run, call)                                                                                 \
    do {                                                                                                     \
        tl_status first_ = (call);                                                                           \
        if (first_ != TL_OK) TL_TRY((run)->retry && (run)->retry(run, first_) ? (call) : first_);            \
    } while (0)

typedef enum scan_kind {
    CONE,
    PARALLEL,
    FAN,
    SHORT,
    OFFSET,
    CURVED,
    TILTED,
    HELICAL,
    TALL,
    SHAKING,
    AWKWARD /* tilted, offset, rolled, on its side, leaning, and finer than the voxels */
} scan_kind;

typedef struct path {
    char text[256];
} path;

extern const tl_grid GRID, WIDE_GRID;

path output_path(const job_run *run, const char *name);

/* On the host, until the job ends. The values are positive, and depend only on their index. */
tl_array job_array(job_run *run, tl_type type, int64_t frames, int64_t rows, int64_t columns);

/* Makes the run's scan, and the line integrals of a phantom. */
tl_status simulate_scan(job_run *run, scan_kind kind, tl_array *projections);

/* Replaces `array` with a copy on the context's device. */
tl_status put_on_device(job_run *run, tl_array *array);

/* The array is contiguous float32, and may be on the device. */
tl_status keep_array(job_run *run, const tl_array *array);
void keep_numbers(job_run *run, const double *numbers, int64_t count);
void keep_text(job_run *run, const char *text);
void keep_scan(job_run *run, const tl_scan *scan);

tl_status expect_slabs(job_run *run, int64_t slabs);

/* Opens the job's file as the run's dataset. */
tl_status open_job_dataset(job_run *run, tl_dataset_info *data);
