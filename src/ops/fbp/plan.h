/* What filtered back projection will do with a scan, known without reading any of it. */
#pragma once

#include "ops/fbp/window.h"

#include "ops/fbp/field.h"
#include "ops/fbp/fourier.h"

typedef struct tl_fbp_plan {
    tl_field field;
    int64_t batch; /* the views that the whole grid takes at a time */
    bool rebinned;
    bool tracked;  /* a helix whose views differ */
    bool plain;    /* it has no gap, and its views are weighted and filtered as they are */
    bool together; /* it needs all of a slab's views at once */
    tl_map_class map_class;
    int64_t width, repeats;                /* of a filtered row; and the rows that the whole grid repeats */
    int64_t real_columns;                  /* if the views are reduced; or 0 */
    double row_size;                       /* in real rows */
    tl_backprojection_path backprojection; /* direct or fourier */
    tl_gridding_shape gridding;
} tl_fbp_plan;

/* The detector is not on its side. It fails for whatever geometry tl_fbp would refuse. */
tl_status tl_plan_fbp(const tl_scan *scan, const tl_grid *grid, const tl_reconstruct_options *options,
                      tl_fbp_plan *plan, tl_error *error);

/* A part of the grid: `slices` of it, which need `window` and take `batch` views at a time. */
typedef struct tl_fbp_load {
    tl_scan_window window;
    int64_t slices, batch;
} tl_fbp_load;

/* For tl_fbp_input. A smaller batch stands for a smaller ring. */
int64_t tl_helix_pixels(const tl_fbp_plan *plan, const tl_fbp_load *load);

/* At least what tl_fbp takes on the device, beside its frames and its volume. */
int64_t tl_fbp_work_bytes(const tl_context *context, const tl_fbp_plan *plan, const tl_fbp_load *load);
