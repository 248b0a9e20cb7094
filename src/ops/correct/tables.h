/* What the corrections' kernels look up, in device memory. */
#pragma once

#include "backend/correcting.h"
#include "ops/correct/frames.h"
#include "ops/correct/plan.h"

enum { TL_REPAIRED, TL_REPLACED, TL_COUNTERS };

/* Their work memory is left to the caller. */
typedef struct tl_correction_tables {
    tl_levels levels;   /* from the measurement's first row and view */
    tl_stripes stripes; /* from the window's first row */
    tl_phase phase;
    tl_polynomial polynomial;
    int64_t *counters;

    void *memory[8];
    int memory_count;
} tl_correction_tables;

/* Free the tables even if this fails. */
tl_status tl_make_correction_tables(tl_staging *stage, const tl_correction_plan *plan,
                                    const tl_measurement *measured, tl_scan_window window,
                                    tl_correction_tables *tables, tl_error *error);
void tl_correction_tables_free(tl_context *context, tl_correction_tables *tables);
