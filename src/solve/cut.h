/* A problem that is too large, or has several devices or ranks, is cut into slabs of slices. Each is solved
 * on its own, with some slices more and the whole's penalty. */
#pragma once

#include "solve/solving.h"

typedef struct tl_cut {
    int64_t slabs, overlap; /* the second is in slices, at each end */
} tl_cut;

/* Of a job that is loaded. It gives one slab where more would not help. */
tl_status tl_choose_cut(const tl_solving *whole, int64_t workers, int64_t devices, tl_cut *cut,
                        tl_error *error);

/* A slab's own slices, and those that are solved for: each the first and the count. */
typedef struct tl_slab {
    int64_t own[2], solved[2];
    tl_grid grid; /* of the second */
} tl_slab;

tl_slab tl_slab_at(const tl_grid *whole, tl_cut cut, int64_t index);
