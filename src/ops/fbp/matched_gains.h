/* The plan of a filtered back projection that has an adjoint. It has the weights of tl_fbp. */
#pragma once

#include "backend/matched_filtering.h"
#include "ops/fbp/field.h"
#include "ops/fbp/reduction.h"

typedef struct tl_matched_gains {
    tl_scan *real; /* a copy, with rows and columns swapped if `sideways` */
    bool sideways;
    tl_reduction reduction;
    tl_circle circle; /* with all the rows of its detector */
    tl_weights weights;

    /* Of the filtered views, with their repeats, where the distance model can back project them: that has
     * fast kernels both ways. Otherwise NULL, and the circle's own back projector does. */
    tl_scan *scan;
    tl_matched_filtering filtering;
    tl_term_mixing mixing; /* only its geometry, and only if there are several terms */
} tl_matched_gains;

/* They start as zeros. Free them even after a failure. */
tl_status tl_matched_gains_init(tl_matched_gains *self, tl_context *context, const tl_scan *scan,
                                const tl_grid *grid, const tl_reconstruct_options *options, tl_error *error);
void tl_matched_gains_free(tl_matched_gains *self);
