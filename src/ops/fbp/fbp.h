/* Filtered back projection, a batch of views at a time, on any back end. */
#pragma once

#include "ops/fbp/field.h"

/* Checked arrays of three axes, which agree with the scan and the grid. The detector is not on its side. */
typedef struct tl_fbp_input {
    const tl_scan *scan;
    const tl_grid *grid;
    tl_array projections, volume;
    tl_array flats, darks;          /* absent if their data is NULL */
    tl_reconstruct_options options; /* `values` and `air` are settled */
    tl_field *field;                /* receives the field of view; or NULL */
    /* Where the frames begin in the scan. They may be any part of it that holds tl_fbp_window's. */
    int64_t first_view, first_row;
    int64_t helix_pixels; /* about how many floats a helix's views may take on the device; 0: the usual */

    /* For a slab; or zeros. */
    int64_t batch, first_slice, whole_slices, whole_batch;
    /* In place of `projections`: frames on the device that hold the batch from `view` on, and where they
     * begin. No kernel reads the earlier ones any more. */
    tl_status (*supply)(void *supplier, int64_t view, tl_array *frames, int64_t *first_view, tl_error *error);
    void (*filtered)(void *supplier); /* a circular scan is done with the batch that it was given last */
    void *supplier;
} tl_fbp_input;

tl_status tl_fbp(tl_context *context, const tl_fbp_input *input, tl_report *report, tl_error *error);
