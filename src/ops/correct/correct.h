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

/* The same in steps, for a caller that has entered the context. The job must outlive the corrector. */
typedef struct tl_corrector tl_corrector;

enum { TL_STEPS_IN_FLIGHT = 2 };

/* Free the corrector even if this fails. */
tl_status tl_corrector_open(tl_context *context, const tl_correction_job *job, tl_corrector **corrector,
                            tl_error *error);
/* Queues the kernels of one chunk, if any is left, and uploads the next. Wait for the device after at most
 * TL_STEPS_IN_FLIGHT of these. */
tl_status tl_corrector_step(tl_corrector *self, tl_error *error);
/* Returns when the window's first `rows` rows are complete but for phase retrieval. */
tl_status tl_corrector_advance(tl_corrector *self, int64_t rows, tl_error *error);
tl_status tl_corrector_finish(tl_corrector *self, tl_prepare_report *report, tl_error *error);
void tl_corrector_free(tl_corrector *self);
