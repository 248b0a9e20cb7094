/* What a job needs of the calibration, beside its public calls. */
#pragma once

#include <tomolith/calibrate.h>

/* By tl_quantity, and then NULL. */
extern const char *const tl_quantity_words[];

/* What is "auto" is found, whatever else was asked for. */
static inline void tl_ask_for_automatic(tl_calibrate_options *options, bool axis_column, bool roll)
{
    if (options->find) options->find |= axis_column << TL_FIND_AXIS | roll << TL_FIND_ROLL;
}

/* As tl_dataset_calibrate, but the dataset stays as it is. Free `calibrated` even if this fails. */
tl_status tl_calibrate_files(tl_context *context, const tl_dataset_info *dataset,
                             const tl_calibrate_options *options, tl_scan **calibrated,
                             tl_calibration *report, tl_error *error);
