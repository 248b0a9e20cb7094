/* A helical scan, and the parallel fans that its rays are sorted into. backend/rebinning.h has their
 * geometry. */
#pragma once

#include "geometry/detector.h"
#include "geometry/view_map.h"

typedef struct tl_helix {
    const tl_scan *scan; /* NULL if the scan is no helix */
    double *turned;      /* for each view, radians from the first; they never fall */
    double sense, feed;  /* +1 or -1 as the angle rises or falls; millimetres for each +360 degrees */

    /* The rebinned detector. Its pixels are measured at the axis, and its rows rise. */
    int64_t rows, columns;
    double axis_column, level_row, pixel[2], curvature;
    bool flat;
    double field_radius;

    /* Rebinned view j is at first_radians + sense * j * step, when the scan has turned by lead + j * step. A
     * lap is `angles` views: half a turn, or with an offset detector a whole one. */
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

/* A point on a rebinned pixel's ray in the scan's view 0, and the cosine of that ray's climb. */
tl_vector tl_helix_point(const tl_helix *helix, int64_t column, int64_t row, double *cosine);

/* The rest is in helix_coverage.c. */

/* The feed that leaves no gap within `radius` of the axis, with laps of half a turn or a whole one. */
double tl_helix_largest_feed(const tl_helix *helix, double radius, bool whole_turns);

/* Fails if the grid reaches the source, or the feed leaves gaps in it. */
tl_status tl_helix_check_grid(const tl_helix *helix, const tl_grid *grid, tl_error *error);

/* The heights at which the whole field is seen from every direction. It may be empty. */
tl_range tl_helix_heights(const tl_helix *helix);

typedef struct tl_span {
    int64_t first, end;
} tl_span;

/* The rebinned views that may see the grid's slices. It may be empty. */
tl_span tl_helix_views(const tl_helix *helix, const tl_grid *grid, tl_span slices);

/* The scan's views that these are rebinned from: at least one. */
tl_span tl_helix_frames(const tl_helix *helix, tl_span views);

/* The last of `frames` that has turned by no more than this, or else their first. */
int64_t tl_helix_frame_at(const tl_helix *helix, tl_span frames, double turned);
