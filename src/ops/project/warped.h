/* The warped model: the distance model on a virtual detector, remapped onto the real one. */
#pragma once

#include "geometry/virtual_detector.h"
#include "ops/project/projector.h"

/* The most that a plan takes for its images, unless one view needs more. The adjoint's kernels copy as many
 * again. */
static inline int64_t tl_warped_floats(int64_t voxels, int64_t views, int64_t pixels)
{
    return tl_min(views, TL_MAX_BATCH) * pixels / 2 + voxels / 16;
}

/* Gives the plan its kernels, and takes the detector over. The plan frees both, even if this fails. */
tl_status tl_start_warped(tl_projector *plan, tl_virtual_detector *detector, tl_error *error);
