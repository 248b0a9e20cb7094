/* Runs the corrections on any back end, a chunk at a time. */
#pragma once

#include "core/progress.h"
#include "ops/correct/plan.h"

typedef struct tl_correction_job {
    const tl_correction_plan *plan;
    tl_measurement measured; /* cropped, with its air settled; it holds at least tl_window_to_read's */
    tl_scan_window window;   /* from tl_window_to_correct */
    tl_array integrals;      /* float32 for that window, on the host or the device, with any strides */
    tl_progress_span progress;
    int64_t chunk_pixels; /* for tests; or 0 */
} tl_correction_job;

tl_status tl_correct(tl_context *context, const tl_correction_job *job, tl_prepare_report *report,
                     tl_error *error);
