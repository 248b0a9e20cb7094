/* Averages the views down to pixels as large as the voxels, so that a voxel holds the mean of what it covers.
 */
#pragma once

#include "geometry/binning.h"
#include "geometry/helix.h"
#include "ops/fbp/separable.h"

enum { TL_REDUCED_AT_ONCE = 1 << 22 }; /* real pixels, rounded up to whole frames */

typedef struct tl_reduction {
    const tl_scan *real, *scan; /* `scan` is the real one, or the reduced one if there is that */
    tl_scan *reduced;
    tl_pixel_layout layouts[2];
    tl_helix helix; /* of `scan`; it has no scan of its own if that is a circle */
} tl_reduction;

/* Every slab of a grid has the same reduction. Free it even if this fails. */
tl_status tl_reduction_init(tl_reduction *self, const tl_scan *scan, const tl_grid *grid, tl_error *error);
/* The same for a scan that is known not to be a helix. */
tl_status tl_reduce_circle(tl_reduction *self, const tl_scan *scan, const tl_grid *grid, tl_error *error);
void tl_no_reduction(tl_reduction *self, const tl_scan *scan);
void tl_reduction_free(tl_reduction *self);

/* The real pixels in one of `scan`. */
static inline double tl_reduced_area(const tl_reduction *reduction)
{
    return reduction->layouts[0].size * reduction->layouts[1].size;
}

/* The real rows that these of `scan` are made from. */
tl_span tl_real_rows(const tl_reduction *self, tl_span rows);

/* From `real_rows`, which hold those, to these. */
tl_status tl_reducer_init(tl_separable *reducer, const tl_reduction *self, tl_span rows, tl_span real_rows,
                          tl_error *error);
