/* What the solvers ask of a projector whose arrays may not fit its device. */
#pragma once

#include "ops/project/projector.h"

/* About what a plan takes on a GPU beside its arrays. */
int64_t tl_plan_bytes(int64_t voxels, int64_t views, int64_t pixels);

/* Makes a plan take host arrays in slabs of about `bytes`, on any device. `scan` is the plan's own. */
tl_status tl_keep_to_slabs(tl_projector *plan, const tl_scan *scan, int64_t bytes, int64_t *slabs,
                           tl_error *error);
