/* Weights and filters the views of a scan that has a flat detector and turns in one plane. */
#pragma once

#include "ops/fbp/job.h"
#include "ops/fbp/weights.h"

typedef struct tl_view_filter {
    tl_context *context;
    tl_weights weights;
    int64_t first_row, pitch; /* `pitch` is of the filtered rows */
    void *state;
    double *response;
    tl_view_weights *view_weights;
    float *shares;
} tl_view_filter;

/* Chooses the weights. Free the filter even if this fails, and once no kernel is running. */
tl_status tl_view_filter_init(tl_view_filter *filter, tl_context *context, const tl_scan *scan,
                              tl_error *error);
void tl_view_filter_free(tl_view_filter *filter);

typedef struct tl_filter_frames {
    int64_t first_row, rows, batch;
    tl_levels levels;
    int64_t repeats[2]; /* as in tl_filtering */
} tl_filter_frames;

tl_status tl_view_filter_start(tl_view_filter *filter, const tl_reconstruct_options *options,
                               const tl_filter_frames *frames, tl_error *error);

/* Works out on the host the weights for the runs that follow. */
void tl_view_filter_weigh(tl_view_filter *filter, int64_t first_view, int64_t count);

tl_status tl_view_filter_run(const tl_view_filter *filter, const tl_array *frames, float *filtered,
                             tl_error *error);
