/* The linear steps between a scan's own pixels and the detector that is filtered, and their adjoints:
 * swapping rows with columns, reducing, warping and mending a seam. Most scans have none. */
#pragma once

#include "ops/fbp/matched_gains.h"
#include "ops/fbp/seam.h"

/* It starts zeroed. Pairs are a step and its adjoint. */
typedef struct tl_matched_views {
    tl_context *context;
    const tl_matched_gains *gains;
    bool any, reduces, seamed;
    tl_separable reducers[2];
    tl_seam seams[2];
    tl_staging warps;
    tl_warping warping;
    float *swapped, *reduced, *upright; /* on the device; without a warp, the last two are the same */
} tl_matched_views;

/* Takes no memory for views yet. Free the steps even if this fails, and once no kernel is running. */
tl_status tl_matched_views_init(tl_matched_views *self, tl_context *context, const tl_matched_gains *gains,
                                tl_error *error);
void tl_matched_views_free(tl_matched_views *self);

/* For each view. */
int64_t tl_matched_views_floats(const tl_matched_views *self);

/* Gives the steps room for `views` at a time. */
void tl_matched_views_place(tl_matched_views *self, float *scratch, int64_t views);

/* Fills `upright` from consecutive views, without the seam. */
tl_status tl_make_upright(tl_matched_views *self, const float *pixels, int64_t first, int64_t count,
                          tl_error *error);
tl_status tl_make_upright_adjoint(tl_matched_views *self, float *pixels, int64_t first, int64_t count,
                                  bool add, tl_error *error);
