/* What makes the distance model's back projector a filtered back projection. */
#pragma once

#include "backend/matched_filtering.h"

typedef struct tl_matched_gains {
    tl_scan *scan; /* of the filtered views: wider than the real one, if the detector is offset */
    tl_matched_filtering filtering;
    tl_term_mixing mixing; /* only its geometry, and only if there are several terms */
    tl_weighting weighting;
    double covered_degrees;
} tl_matched_gains;

/* They start as zeros. Free them even after a failure. */
tl_status tl_matched_gains_init(tl_matched_gains *gains, tl_pool *pool, const tl_scan *scan,
                                const tl_grid *grid, const tl_reconstruct_options *options, tl_error *error);
void tl_matched_gains_free(tl_matched_gains *gains);
