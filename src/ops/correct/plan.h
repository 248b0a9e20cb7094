/* Checked corrections, the scan that they leave, and which rows each result needs. */
#pragma once

#include "geometry/orbit_frame.h"
#include "ops/correct/measurement.h"

/* Pairs are column, row. But for the crop, all is as the upright detector has it. */
typedef struct tl_correction_plan {
    tl_corrections settings; /* the crop's ends are filled in, and hold whole bins */
    const tl_scan *scan;     /* cropped, binned and upright */
    tl_orbit orbit;          /* of that */
    bool sideways;
    int64_t bin[2];
    double phase_lengths[2];   /* in binned pixels; or zeros */
    bool only_crops;           /* so the filter can read the frames as they are */
    tl_scan *cropped, *turned; /* the plan's own; or NULL */
} tl_correction_plan;

/* `corrections` may be NULL. Free the plan even if this fails. */
tl_status tl_plan_corrections(const tl_scan *scan, const tl_corrections *corrections,
                              tl_correction_plan *plan, tl_error *error);
void tl_correction_plan_free(tl_correction_plan *plan);

/* Refuses steps that a job has yet to fit to this scan. */
tl_status tl_check_fitted(const tl_correction_plan *plan, tl_error *error);

/* What must be corrected for `wanted` to be right, both in the plan's scan: all views for rings, and more
 * rows for phase retrieval. */
tl_scan_window tl_window_to_correct(const tl_correction_plan *plan, tl_scan_window wanted);

/* What must be read of the scan as it was recorded, to correct `window`. */
tl_scan_window tl_window_to_read(const tl_correction_plan *plan, tl_scan_window window);

/* Leaves the part of the arrays within the crop, upright, with `first_row` counted from the crop's first. */
void tl_crop_measurement(const tl_correction_plan *plan, tl_measurement *measured);

static inline bool tl_replaces_outliers(const tl_correction_plan *plan)
{
    return plan->settings.zingers > 0 || plan->settings.dead_pixels > 0;
}
