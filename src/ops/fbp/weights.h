/* The weight of each ray in filtered back projection. docs/reconstruction.md has the formulas. */
#pragma once

#include "backend/filtering.h"
#include "core/pool.h"
#include "ops/fbp/redundancy.h"

typedef struct tl_weights {
    const tl_scan *scan; /* in its orbit's frame, with a flat detector whose rows follow the source's path */
    tl_redundancy redundancy;
    bool shared;          /* a ray's share depends on its column, so tl_fill_shares is needed */
    double magnification; /* the back projector's depth must be this at the detector */

    /* The filtered rows of an offset detector are widened, to reach as far on both sides. */
    int64_t lead, width;
} tl_weights;

/* Fails for a scan that filtered back projection cannot invert. Free the weights even then. */
tl_status tl_weights_init(tl_weights *weights, const tl_scan *scan, tl_error *error);
void tl_weights_free(tl_weights *weights);

/* For frames that begin at the detector's row `first_row`. */
tl_view_weights tl_weights_of_view(const tl_weights *weights, int64_t view, int64_t first_row);

/* Fills [count][columns] with the shares of the middle row's rays, from view `first` on. */
void tl_fill_shares(const tl_weights *weights, tl_pool *pool, int64_t first, int64_t count, float *shares);
