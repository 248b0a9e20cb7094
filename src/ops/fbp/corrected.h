/* Corrections and then filtered back projection. */
#pragma once

#include "ops/correct/correct.h"
#include "ops/fbp/fbp.h"

/* `measured` is cropped, with its air settled, and stands in for the input's frames. */
tl_status tl_corrected_fbp(tl_context *context, const tl_correction_plan *plan,
                           const tl_measurement *measured, const tl_fbp_input *input, tl_report *report,
                           tl_error *error);
