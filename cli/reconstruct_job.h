/* The state of the reconstruct command, and the parts that add a group of flags and its logic to it. */
#pragma once

#include "support/flags.h"
#include "support/region.h"
#include "support/text.h"

enum { MOST_RECONSTRUCT_FLAGS = 88, MOST_RECONSTRUCT_PARTS = 8 };

typedef struct output_choices {
    int type;
    bool hounsfield, finds_window;
    double water, window[2];
} output_choices;

typedef struct reconstruct_job {
    tl_dataset_options input;
    tl_dataset *dataset;
    tl_dataset_info data; /* a part may point its scan at one of its own */
    cli_region region;
    tl_grid grid;
    const tl_scan *oriented; /* what is reconstructed in place of the data's scan; or NULL */
    const tl_affine *frame;  /* of the grid; or NULL */
    int method;              /* 0 for FBP, or else a tl_method plus 1 */
    bool resume;
    struct solver_state *solver;
    tl_reconstruct_options options;
    tl_report report;

    const char *preview; /* or NULL */
    output_choices output;

    tl_array volume;
    double start_seconds, reconstruct_seconds;

    cli_flag flags[MOST_RECONSTRUCT_FLAGS];
    size_t flag_count;
    void *states[MOST_RECONSTRUCT_PARTS];
} reconstruct_job;

/* Each hook may be NULL. `state` is the part's own `state_size` bytes, which start as zeros. */
typedef struct reconstruct_part {
    size_t state_size;
    /* Sets the state's defaults, and calls add_reconstruct_flags. */
    void (*declare)(reconstruct_job *job, void *state);
    /* The flags are read, and no file is open yet. */
    tl_status (*settle)(cli_run *run, reconstruct_job *job, void *state);
    /* The dataset and the context are open. `data.grid` has yet to take --size, --voxel and --slices. */
    tl_status (*plan)(cli_run *run, reconstruct_job *job, void *state);
    /* Rows of the summary on standard error, and keys of the JSON one. */
    void (*print)(const reconstruct_job *job, const void *state);
    void (*describe)(const reconstruct_job *job, const void *state, json_t *summary);
    void (*release)(void *state);
} reconstruct_part;

/* In the order in which their hooks run, and ended by NULL. */
extern const reconstruct_part *const RECONSTRUCT_PARTS[];

void add_reconstruct_flags(reconstruct_job *job, const cli_flag *flags, size_t count);

static inline tl_dataset_info oriented_data(const reconstruct_job *job)
{
    tl_dataset_info data = job->data;
    if (job->oriented) data.scan = job->oriented;
    return data;
}
