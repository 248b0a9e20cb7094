/* Weighted filtered back projection of a helix, after Stierstorfer and others (2004). */
#pragma once

#include "geometry/helix.h"
#include "ops/fbp/job.h"

tl_status tl_helical_fbp(tl_fbp_job *job, const tl_helix *helix, tl_error *error);
