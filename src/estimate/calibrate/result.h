/* From the last trial to the scan that the caller gets. */
#pragma once

#include "estimate/calibrate/trial.h"
#include <tomolith/calibrate.h>

/* The first view keeps its angle. New values are rounded, so that a scan file is short and holds the very
 * ones in use. It fills in the report's values, and brings their errors to the same units. */
tl_status tl_finish_trial(const tl_trial *trial, tl_scan **scan, tl_calibration *report, tl_error *error);
