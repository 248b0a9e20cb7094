/* Finds where each of several overlapping volumes lies. */
#pragma once

#include "estimate/stitch/piece.h"
#include <tomolith/stitch.h>

/* Fills in a result for each piece, and settles its trust. With `is_stack`, their placements say nothing. */
tl_status tl_align_pieces(tl_context *context, tl_piece *pieces, int64_t count, bool is_stack,
                          const tl_stitch_options *options, tl_stitched_part *results, tl_error *error);
