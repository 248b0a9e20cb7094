/* The upright detector of the warped model. Under one source, it differs from any flat detector by a
 * projective map, which takes two passes: along its columns, and then along the real one's lines.
 *
 * A view's pixels follow from that view and the whole grid alone. So parts of a scan and slabs of a grid have
 * the weights of the whole. */
#pragma once

#include "geometry/line_maps.h"
#include "geometry/rays.h"
#include "geometry/scan.h"

enum { TL_REMAP_REACH = 2 }; /* a cell counts in boxes up to this many cells beyond its own ends */

typedef struct tl_virtual_detector {
    bool fits;    /* the scan; the rest means nothing without it */
    tl_scan scan; /* of just the pixels that both the slab and the real detector need */
    int *axes;    /* for each view, as in tl_ray_view but in millimetres */
    /* For each view. The image between the two has a row for each line of the real detector. */
    tl_line_maps *passes[2];
    int64_t most_lines, longest_line; /* of the real detector */
    double fineness;                  /* the fewest real pixels to one of these, at the grid's centre */
    double shear; /* the most slices by which a line of real pixels rises from one to the next */
    double reach; /* in real rows: how far beyond its footprint a voxel may count */
} tl_virtual_detector;

/* Free it even if this fails. `slab` is `whole` or a part of it. */
tl_status tl_lay_virtual_detector(tl_virtual_detector *self, const tl_scan *scan, const tl_grid *whole,
                                  const tl_grid *slab, tl_error *error);
void tl_virtual_detector_free(tl_virtual_detector *self);

/* As tl_rays_init. They are standing, though a parallel beam's may be inclined. */
tl_status tl_virtual_rays(const tl_virtual_detector *self, const tl_grid *slab, tl_rays *rays,
                          tl_error *error);
