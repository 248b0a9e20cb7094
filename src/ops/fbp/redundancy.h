/* Redundancy weights: how a ray and its opposite share their line, for any arc, offset and gaps. They become
 * Parker's in a short scan and Wang's with an offset detector. docs/reconstruction.md has the rule. */
#pragma once

#include "geometry/orbit.h"
#include "geometry/view_map.h"

/* What lies between one arc and the next. */
typedef struct tl_gap {
    double start, length; /* radians */
    double bridged;       /* from 0 to 1: how far the views beside it stand in for it */
    double weight;        /* of those views, against an opposite ray that was measured */
} tl_gap;

typedef struct tl_redundancy {
    const tl_scan *scan; /* in its orbit's frame */
    tl_coverage turn;
    tl_gap *gaps;    /* after each arc */
    tl_range fan;    /* the fan positions that every row of every view sees */
    double likeness; /* of a ray to its opposite: 1, or with a tilt down to 0 */

    /* From 0 to 1, how far the detector counts as offset; the side that is wider, as +1 or -1; and in fan
     * positions, how far the other side reaches, and over how much its weight rises. */
    double offset, wide_side, overlap, rise;

    /* Opposite parallel views hold the same rays, so this much of the weight comes from cells on one half
     * circle, which each view has in `folded`. */
    double folding, *folded;
} tl_redundancy;

/* Free it even if this fails. */
tl_status tl_redundancy_init(tl_redundancy *self, const tl_scan *scan, tl_error *error);
void tl_redundancy_free(tl_redundancy *self);

/* Otherwise every ray's share is 1. */
bool tl_shares_differ(const tl_redundancy *self);

/* A ray's weight is its view's radians times its share. */
double tl_view_radians(const tl_redundancy *self, int64_t view);

/* For these columns of the middle row, which `shares` holds whole. */
void tl_view_shares(const tl_redundancy *self, int64_t view, tl_span columns, float *shares);

/* From 0 to 1: how far the gaps leave an offset detector's wide side whole. */
double tl_wing_bridged(const tl_redundancy *self);

/* The directions in which neither a ray nor its opposite was measured. */
typedef struct tl_missing {
    double widest; /* radians */
    double weight; /* in radians too: the streaks of bridged gaps grow with this */
    bool bridged;
} tl_missing;

tl_missing tl_missing_at(const tl_redundancy *self, double fan);
