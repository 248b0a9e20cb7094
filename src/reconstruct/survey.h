/* What filtered back projection will do with a scan, known without reading any of it. */
#pragma once

#include "reconstruct/window.h"

#include "backend/backend.h"

typedef struct tl_fbp_survey {
    tl_weighting weighting;
    double covered_degrees;
    int64_t batch; /* the views that the whole grid takes at a time */
    bool rebinned;
    bool tracked; /* a helix whose views differ */
    tl_map_class map_class;
    int64_t width; /* of a filtered row */
} tl_fbp_survey;

/* The detector is not on its side. It fails for whatever geometry tl_fbp would refuse. */
tl_status tl_survey_fbp(const tl_scan *scan, const tl_grid *grid, tl_fbp_survey *survey, tl_error *error);

/* A part of the grid: `slices` of it, which need `window` and take `batch` views at a time. */
typedef struct tl_fbp_load {
    tl_scan_window window;
    int64_t slices, batch;
} tl_fbp_load;

/* For tl_fbp_input. A smaller batch stands for a smaller ring. */
int64_t tl_helix_pixels(const tl_fbp_survey *survey, const tl_fbp_load *load);

/* At least what tl_fbp takes on the device, beside its frames and its volume. */
int64_t tl_fbp_work_bytes(const tl_context *context, const tl_fbp_survey *survey, const tl_fbp_load *load);
