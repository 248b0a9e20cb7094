/* A scan seen as a turn about z: angles, fan angles and the gaps between views. orbit_frame.h brings any scan
 * into such a frame. */
#pragma once

#include "core/numbers.h"
#include "geometry/scan.h"

/* The first this many views stand for all, wherever the angle about z does not matter. */
static inline int64_t tl_distinct_views(const tl_scan *scan)
{
    const tl_scan_options *options = &scan->options;
    return options->degrees && options->feed == 0 && !options->shifts ? 1 : options->views;
}

/* In radians: the scan file's angle, recovered from the vectors. */
double tl_view_angle(const tl_scan *scan, int64_t view);

/* The horizontal unit vector along which a view's source moves, and an unrolled detector's columns run. */
tl_vector tl_view_tangent(const tl_scan *scan, int64_t view);

/* Of a cone: the source's distance from the detector's plane over its distance from the axis. Otherwise 1. */
double tl_magnification(const tl_scan *scan, int64_t view);

double tl_mean_magnification(const tl_scan *scan);

/* The height at which a row passes the axis, in the column that is nearest to it. */
double tl_height_at_axis(const tl_scan *scan, int64_t view, double row);

/* How far a pixel's ray passes from the axis, positive along the tangent: in radians of the fan for a
 * cone, and in millimetres for a parallel beam. The opposite ray has the opposite sign. */
double tl_fan_position(const tl_scan *scan, int64_t view, double column, double row);

/* The column of the middle row whose ray has this fan position. */
double tl_fan_column(const tl_scan *scan, int64_t view, double position);

/* In radians: how far the rays that are nearest to square to the axis are from that. */
double tl_least_tilt(const tl_scan *scan);

/* Whether no ray is near square to the axis, so that opposite views do not measure the same lines. */
bool tl_is_laminography(const tl_scan *scan);

/* Angles that were measured without a break. In radians. */
typedef struct tl_arc {
    double start, length;
} tl_arc;

/* Views at one angle share a cell. */
typedef struct tl_cell {
    double radians, part;  /* that this view stands for, and its part of the whole cell */
    int64_t before, after; /* a view of each neighbouring cell; or -1 at the end of an arc */
    int64_t arc;
} tl_cell;

typedef struct tl_coverage {
    tl_cell *cells; /* for each view */
    tl_arc *arcs;   /* in rising order; none if the whole period is covered */
    int64_t arc_count;
    double covered, usual_gap; /* radians */
} tl_coverage;

/* Up to this, a gap only widens the cells beside it. A wider one ends an arc. In radians. */
static inline double tl_least_wedge(double usual_gap) { return fmax(3.5 * usual_gap, tl_radians(5)); }

static inline bool tl_is_wedge(double gap, double usual_gap) { return gap > tl_least_wedge(usual_gap); }

static inline double tl_wrapped(double angle, double period)
{
    return angle - period * floor(angle / period);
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
