/* With a tilted axis, the two sides of an offset detector see different rays where they overlap, and the step
 * between them would streak across the axis. This measures each row's step and its slope, and moves both
 * sides to their mean, by so smooth a curve that the ramp filter hardly sees it. It is linear in the views.
 */
#pragma once

#include "ops/fbp/separable.h"
#include "ops/fbp/weights.h"

/* It starts zeroed. */
typedef struct tl_seam {
    tl_separable measure[2]; /* from views to each row's level, at a node on either side of the axis */
    tl_separable compare;    /* from all those, as one frame, to half of their steps */
    tl_separable spread[2];  /* from those to what the views gain */
    int64_t views, rows;
    void *levels, *steps; /* on the device: [node][view][row] */
    tl_context *context;
} tl_seam;

bool tl_has_seam(const tl_weights *weights);

/* For views of `rows` rows. Free the seam even if these fail, and once no kernel is running. */
tl_status tl_seam_init(tl_seam *self, tl_context *context, const tl_weights *weights, int64_t rows,
                       tl_error *error);
tl_status tl_seam_adjoint(const tl_seam *self, tl_seam *adjoint, tl_error *error);
void tl_seam_free(tl_seam *self);

/* Measure every view, then compare, and then mend each. Views are contiguous, on the device. */
tl_status tl_seam_measure(tl_seam *self, const float *views, int64_t first, int64_t count, tl_error *error);
tl_status tl_seam_compare(tl_seam *self, tl_error *error);
tl_status tl_seam_mend(tl_seam *self, float *views, int64_t first, int64_t count, tl_error *error);
