/* Filtered back projection of a scan that turns in one plane, a batch of views at a time. */
#pragma once

#include "ops/fbp/job.h"

tl_status tl_circular_fbp(tl_fbp_job *job, tl_error *error);
