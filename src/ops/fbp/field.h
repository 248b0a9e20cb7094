/* The field of view: the part of space whose rays were measured, and what users are told of the rest. */
#pragma once

#include "backend/backend.h"
#include "ops/fbp/circle.h"
#include "ops/fbp/weights.h"

typedef struct tl_field {
    tl_weighting weighting;
    double covered_degrees;
    double bridged_degrees; /* the widest gap, if the bridges will show; or 0 */
    bool empty;             /* every voxel lacks rays, and the cylinder is only what the detector sweeps */
    bool misses_axis;
    bool cut_short; /* the detector reaches well beyond the field, in some views */

    /* A cylinder about the z of `frame`. */
    tl_affine frame;
    double radius;
    tl_range heights;
    double usual_radius; /* of a grid that only just holds it, as tl_scan_fit_grid measures that */
} tl_field;

tl_field tl_field_of_circle(const tl_circle *circle, const tl_weights *weights);
tl_field tl_field_of_helix(const tl_helix *helix);

/* A grid's corners always lack rays. This warns if more does, unless a mask is the whole cure, and of
 * streaks. */
void tl_warn_of_missing_rays(tl_context *context, const tl_field *field, const tl_grid *grid, bool masked);

/* `volume` is contiguous, on the device. */
tl_status tl_mask_volume(tl_context *context, const tl_field *field, const tl_grid *grid, float *volume,
                         tl_error *error);
