/* Finds the axis that a scan turns about, so that orbit.h applies to vectors in any frame. */
#pragma once

#include "geometry/affine.h"
#include "geometry/scan.h"

typedef struct tl_orbit {
    const tl_scan *scan; /* in the orbit's own frame, whose z is its axis */
    tl_affine frame;     /* from the given scan's, rigidly */
    tl_scan *moved;      /* NULL if the two are the same */
} tl_orbit;

/* It takes any scan, and fits what is not a turn as well as it can. Free the orbit even if this fails. */
tl_status tl_orbit_init(tl_orbit *orbit, const tl_scan *scan, tl_error *error);
void tl_orbit_free(tl_orbit *orbit);

/* The axis that the central ray's direction runs round, however the source rises. Its z is not negative. */
tl_vector tl_axis_of_turning(const tl_scan *scan);

/* Whether the central rays sweep a quarter turn or more, within 30 degrees of square to the axis. */
bool tl_turns_about(const tl_scan *scan, tl_vector axis);

/* The least turn that takes a unit vector of the upper half space to z. */
tl_affine tl_turn_to_z(tl_vector axis);

/* Moves the frame's z to where the sources are equally far from it, or where a parallel beam's detector is
 * equally far to its side. False if the views do not decide that. */
bool tl_centre_frame(tl_affine *frame, const tl_scan *scan);

/* A parallel beam's direction becomes a unit vector. */
tl_view tl_moved_view(const tl_affine *map, const tl_scan *scan, int64_t view);

tl_status tl_moved_scan(const tl_affine *map, const tl_scan *scan, tl_scan **moved, tl_error *error);

/* A unit vector along the ray to the detector's centre. */
tl_vector tl_central_direction(const tl_scan *scan, int64_t view);

/* Whether a flat detector lies on its side, so that the axis runs along its rows. The scan is in any frame.
 */
bool tl_detector_is_sideways(const tl_scan *scan);
