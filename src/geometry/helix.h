/* A helical scan, and the parallel fans that its rays are sorted into. backend/rebinning.h has their
 * geometry. */
#pragma once

#include "geometry/detector.h"
#include "geometry/view_map.h"

/* Ends a refusal. */
#define TL_USE_A_SOLVER "use an iterative method, such as cgls"

/* Angles, heights and the nominal view are in the helix's own frame, whose z is its axis. */
typedef struct tl_helix {
    const tl_scan *scan; /* NULL if the scan is no helix */
    tl_affine frame;     /* from the scan's */
    bool oblique;        /* otherwise the frame is only shifted, along x and y */
    double *turned;      /* for each view, radians from the first */
    double sense, feed;  /* +1 or -1 as the angle rises or falls; millimetres for each +360 degrees */
    double start_radians, start_height;

    /* The mean of the views, each moved back to angle 0 and height 0. If steady, they all equal it. */
    tl_view nominal_view;
    tl_detector nominal;
    bool steady;
    double
        swell; /* the most that a source's distance from the axis differs from the nominal one, as a share */
    double slack; /* the radians by which rays may be out of the order that `turned` and their fans give */

    /* The rebinned detector. Its pixels are measured at the axis, and its rows rise. */
    int64_t rows, columns;
    double axis_column, level_row, pixel[2], curvature;
    bool flat;
    double field_radius;

    /* Rebinned view j is at first_radians + sense * j * step, when the scan has turned by lead + j * step. A
     * rotation is `angles` views: half a turn, or with an offset detector a whole one. */
    int64_t views, angles;
    double first_radians, lead, step;
    bool offset;
} tl_helix;

/* Fails for a scan with a feed that cannot be rebinned. Free the helix even then. */
tl_status tl_helix_init(tl_helix *helix, const tl_scan *scan, tl_error *error);
void tl_helix_free(tl_helix *helix);

/* Of the source, in a rebinned view's fan through the axis. */
double tl_helix_height(const tl_helix *helix, int64_t view);

/* In radians, of a rebinned column. */
double tl_helix_fan(const tl_helix *helix, int64_t column);

/* Of the same, for a source that is 1 / `curvature` from the axis. */
double tl_helix_sine(const tl_helix *helix, double curvature, int64_t column);

/* Of the climb of a rebinned pixel's ray. */
double tl_helix_cosine(const tl_helix *helix, int64_t column, int64_t row);

/* One of the scan's views. */
typedef struct tl_helix_frame {
    tl_affine from_nominal; /* from the nominal view's place to this one's, in the scan's frame */
    tl_detector detector;
    double curvature;
} tl_helix_frame;

tl_helix_frame tl_helix_frame_of(const tl_helix *helix, int64_t view);

/* Where a rebinned pixel's ray passes the axis, if it comes from this frame. The frame's own ray through that
 * point differs from it only in its climb, and only if the source is off the helix's height. */
tl_vector tl_helix_point(const tl_helix *helix, const tl_helix_frame *frame, int64_t column, double row);

/* These are in helix_fit.c. */

/* Fills in what comes before the rebinned detector, but for `slack`; and `curvature`. */
tl_status tl_fit_helix(tl_helix *helix, const tl_scan *scan, tl_error *error);

/* From the scan's frame to the nominal view's place. */
tl_affine tl_helix_to_nominal(const tl_helix *helix, int64_t view);

/* Of the nominal view. */
tl_ray tl_helix_ray(const tl_helix *helix, double column, double row);

/* The rest is in helix_coverage.c. */

/* The feed that leaves no gap within `radius` of the axis, with rotations of half a turn or a whole one. */
double tl_helix_largest_feed(const tl_helix *helix, double radius, bool whole_turns);

/* Fails if the grid reaches the source, or the feed leaves gaps in it. */
tl_status tl_helix_check_grid(const tl_helix *helix, const tl_grid *grid, tl_error *error);

/* The heights at which the whole field is seen from every direction. It may be empty. */
tl_range tl_helix_heights(const tl_helix *helix);

/* The rebinned views that may see the grid's slices. It may be empty. */
tl_span tl_helix_views(const tl_helix *helix, const tl_grid *grid, tl_span slices);

/* The scan's views that these are rebinned from: at least one. */
tl_span tl_helix_frames(const tl_helix *helix, tl_span views);

/* The last of `frames` that has turned by no more than this, give or take `slack`; or else their first. */
int64_t tl_helix_frame_at(const tl_helix *helix, tl_span frames, double turned);
