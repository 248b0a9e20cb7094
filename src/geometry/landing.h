/* Where a ray meets a flat or a curved detector. Kernels share this with the host. */
#pragma once

#include "core/numbers.h"

#include <math.h>

typedef struct tl_pixel {
    double column, row;
} tl_pixel;

/* The rest is as in tl_detector. The ray is measured in the column step, the row step and the ray to the
 * detector's centre, and the result counts from that centre. */
TL_INLINE tl_pixel tl_land(double across, double up, double ahead, double bend, double rise, double aside)
{
    tl_pixel at = {across / ahead, up / ahead};
    if (bend == 0) return at;
    /* The ray in the arc's own plane, in radii. By the law of sines, it meets the arc at a slant. */
    across = across * bend - ahead * aside;
    const double run = sqrt(across * across + ahead * ahead), slant = aside * ahead / run;
    const double to_arc = sqrt(1 - slant * slant) - aside * across / run;
    at.column = (atan2(across, ahead) + asin(slant)) / bend;
    at.row = (up + ahead * rise) * to_arc / run - rise;
    return at;
}

/* From the pixels of a flat detector to those of another under the same source. The three parts of the ray
 * are linear in (column, row, 1). */
typedef struct tl_warp {
    double across[3], up[3], ahead[3];
    double bend, rise, aside, middle[2];
} tl_warp;

TL_INLINE tl_pixel tl_warped(const tl_warp *warp, double column, double row)
{
    tl_pixel at = tl_land(warp->across[0] * column + warp->across[1] * row + warp->across[2],
                          warp->up[0] * column + warp->up[1] * row + warp->up[2],
                          warp->ahead[0] * column + warp->ahead[1] * row + warp->ahead[2], warp->bend,
                          warp->rise, warp->aside);
    at.column += warp->middle[0];
    at.row += warp->middle[1];
    return at;
}
