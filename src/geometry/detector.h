/* One view's detector as a frame of reference: the way back from a point to its pixel. */
#pragma once

#include "geometry/landing.h"
#include "geometry/scan.h"

typedef struct tl_detector {
    bool cone;
    tl_vector origin; /* the source; for a parallel beam, the detector's centre */
    /* The column step, the row step, and the ray to the centre. `duals` measure a vector in them. */
    tl_vector axes[3], duals[3];
    double middle[2]; /* column, row */
    /* If curved: radians between columns, and rows from the source's own plane to the centre. */
    double bend, rise;
    double aside; /* if curved: from the arc's axis to a flying source, along the columns, in radii */
} tl_detector;

tl_detector tl_detector_of(const tl_scan *scan, int64_t view);

/* The flat detector of `view`, whose centre counts as pixel (0, 0). */
tl_detector tl_plane_of(const tl_view *view, bool cone);

/* Where the ray through a point lands, which may be beyond the detector. It is exact for every detector, and
 * undoes tl_pixel_point. */
tl_pixel tl_locate(const tl_detector *detector, tl_vector point);

/* Whether a point is on the detector's side of a cone's source, as tl_locate assumes. */
bool tl_is_ahead(const tl_detector *detector, tl_vector point);

/* The vector that is to `to` as `step` is to `from`. */
tl_vector tl_carry(const tl_detector *from, const tl_detector *to, tl_vector step);

/* A pixel's own position. */
tl_vector tl_pixel_point(const tl_scan *scan, int64_t view, double column, double row);

/* From a view of a scan with a flat detector to the same view of the scan that it stands in for. */
tl_warp tl_warp_between(const tl_scan *flat, const tl_scan *real, int64_t view);
