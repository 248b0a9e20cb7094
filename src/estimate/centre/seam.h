/* Carries the views on each side of a half turn's seam across the gap between them. */
#pragma once

#include "estimate/centre/pairing.h"

/* Gives each of the seam's views a weight, so that the weighted sums of the two sides should be equal at this
 * fan angle. Each side's weights add up to 1. A detail stays in place for about `persistence` radians.
 * Returns the mismatch that the object's motion still leaves, as a share of the details' variance. */
double tl_seam_weights(const tl_pairing *pairing, double fan_angle, double persistence,
                       float weights[TL_SEAM_VIEWS]);
