/* Whether two registered overlaps show the same details. A tube matches any other length of itself, and so
 * can pass for registered whatever it holds. */
#pragma once

#include "estimate/stitch/piece.h"

/* The correlation of how they change along one of the fixed array's axes. `transform` is from the fixed one's
 * world to the moving one's. It spoils the fixed one's values. */
tl_status tl_compare_details(tl_context *context, tl_block_means *fixed, const tl_block_means *moving,
                             const tl_affine *transform, int axis, double *agreement, tl_error *error);
