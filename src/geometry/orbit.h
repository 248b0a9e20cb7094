/* A scan seen as a turn about z: angles, fan angles and the gaps between views. */
#pragma once

#include "core/numbers.h"
#include "geometry/scan.h"

/* In radians: the scan file's angle, recovered from the vectors. */
double tl_view_angle(const tl_scan *scan, int64_t view);

/* The horizontal unit vector along which a view's source moves, and an unrolled detector's columns run. */
tl_vector tl_view_tangent(const tl_scan *scan, int64_t view);

/* Of a cone: the source's distance from the detector's plane over its distance from the axis. Otherwise 1. */
double tl_magnification(const tl_scan *scan, int64_t view);

/* How far a pixel's ray passes from the axis, positive along the tangent: in radians of the fan for a
 * cone, and in millimetres for a parallel beam. The opposite ray has the opposite sign. */
double tl_fan_position(const tl_scan *scan, int64_t view, double column, double row);

/* The column of the middle row whose ray has this fan position. */
double tl_fan_column(const tl_scan *scan, int64_t view, double position);

/* Whether a flat detector lies on its side, so that the axis runs along its rows. */
bool tl_detector_is_sideways(const tl_scan *scan);

/* Whether no ray is near square to the axis, so that opposite views do not measure the same lines. */
bool tl_is_laminography(const tl_scan *scan);

/* Angles that were measured without a break. In radians. */
typedef struct tl_arc {
    double start, length;
} tl_arc;

typedef struct tl_coverage {
    double *cells; /* for each view, the radians that it stands for */
    tl_arc *arcs;  /* in rising order; none if the whole period is covered */
    int64_t arc_count;
    double covered; /* radians */
} tl_coverage;

/* A few dropped frames are bridged by their neighbours; a wedge is not. In radians. */
static inline bool tl_is_wedge(double gap, double usual_gap)
{
    return gap > 3.5 * usual_gap && gap > tl_radians(5);
}

/* Shares a circle of `period` radians between the views. Free the result even if this fails. */
tl_status tl_measure_coverage(const tl_scan *scan, double period, tl_coverage *coverage, tl_error *error);
void tl_coverage_free(tl_coverage *coverage);

/* Radians from `angle` to the nearer end of its arc on a full circle, or 0 outside every arc. */
double tl_depth_in_coverage(const tl_coverage *coverage, double angle);

/* Whether so much of a full circle is covered that an offset detector sees both sides of the axis. */
static inline bool tl_nearly_full_turn(const tl_coverage *coverage)
{
    return coverage->covered > tl_radians(330);
}

/* The same, of a scan. */
tl_status tl_turns_fully(const tl_scan *scan, bool *full_turn, tl_error *error);
