/* The overlap along z of volumes whose files do not tell it. */
#pragma once

#include "estimate/stitch/piece.h"

enum { TL_MOST_STACKINGS = 4 };

/* Small enough to compare at every shift. All the pieces' have one block, and one size across. Free
 * `profile->means.data` even if this fails. */
tl_status tl_read_profile(tl_piece *pieces, int64_t count, int64_t index, tl_progress_span progress,
                          tl_block_means *profile, tl_error *error);

/* The likeliest places of the second's first block along the first's z, in blocks and from the best down.
 * Returns their number. */
int tl_find_stackings(const tl_block_means *first, const tl_block_means *second,
                      int64_t shifts[TL_MOST_STACKINGS]);
