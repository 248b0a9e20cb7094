/* Which views hold rays that were measured from both sides. Angles are in radians.
 *
 * The ray at fan angle g in view b has the direction b - g. Its opposite is at -g in view b - 2g + pi. The
 * other sense of rotation is the mirror image, in which g has the other sign, so it needs the same views. */
#pragma once

#include "geometry/scan.h"

enum { TL_SEAM_SIDE = 6, TL_SEAM_VIEWS = 2 * TL_SEAM_SIDE };

typedef struct tl_paired_view {
    double angle;  /* first, so that tl_compare_doubles sorts these; from 0, which follows the widest gap */
    int64_t index; /* in the scan */
    bool joined;   /* rays between this view and the next may be interpolated */
    bool needed;
} tl_paired_view;

typedef struct tl_pairing {
    tl_paired_view *views; /* only those that must be read, by rising angle */
    int64_t view_count;
    double *directions; /* of parallel rays that were seen from both sides */
    int64_t direction_count;
    /* A half turn overlaps itself nowhere, so its first TL_SEAM_SIDE views must continue its last ones,
     * mirrored. It counts as one direction. */
    bool seam;
} tl_pairing;

/* Fails if the angles cannot tell the centre. Free the result even then. */
tl_status tl_pair_views(const tl_scan *scan, bool find_roll, tl_pairing *pairing, tl_error *error);
void tl_pairing_free(tl_pairing *pairing);

/* Of the ray that lands `columns` from the axis. 0 for a parallel beam. */
double tl_fan_angle(const tl_scan *scan, double columns);

/* A place on the circle of views. */
typedef struct tl_view_cursor {
    int64_t view, next;
    double angle, next_angle; /* within the same turn as the angle that was asked for */
} tl_view_cursor;

/* An angle this close to a view's needs no other view. */
#define TL_SAME_ANGLE 1e-6

/* The last view that is not past `angle`, which may be in any turn. */
tl_view_cursor tl_locate_angle(const tl_pairing *pairing, double angle);
tl_view_cursor tl_next_view(const tl_pairing *pairing, tl_view_cursor at);

static inline bool tl_cursor_holds(const tl_pairing *pairing, tl_view_cursor at, double angle)
{
    return pairing->views[at.view].joined || angle - at.angle < TL_SAME_ANGLE;
}

/* Carries the views across a half turn's seam. It gives each a weight, so that the weighted sums of the two
 * sides should be equal at this fan angle. Each side's weights add up to 1. A detail stays in place for about
 * `persistence` radians. Returns the mismatch that the object's motion still leaves, as a share of the
 * details' variance. */
double tl_seam_weights(const tl_pairing *pairing, double fan_angle, double persistence,
                       float weights[TL_SEAM_VIEWS]);
