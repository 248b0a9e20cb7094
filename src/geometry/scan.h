/* Every scan is held as per-view vectors, in double. */
#pragma once

#include "core/status.h"
#include "geometry/vector.h"
#include <tomolith/scan.h>

typedef struct tl_view {
    tl_vector source; /* for a parallel beam, the direction of the rays */
    tl_vector centre, column_step, row_step;
} tl_view;

/* The numbers of one view's shift. */
enum { TL_SHIFT_COLUMN, TL_SHIFT_ROW, TL_SHIFT_TURN, TL_SHIFT_NUMBERS };

struct tl_scan {
    tl_scan_options options; /* complete, with its pointers into this scan */
    tl_view *views;
    double *degrees, *matrices, *shifts;
};

typedef struct tl_ray {
    tl_vector origin, direction; /* for a cone, origin + direction is the pixel */
} tl_ray;

static inline bool tl_scan_is_cone(const tl_scan *scan) { return scan->options.beam == TL_BEAM_CONE; }

/* One view of a scan given by angles, whose axis column and central row are set. */
tl_view tl_view_at(const tl_scan_options *options, double degrees, double height);

/* The options of a scan that has this view's shift in every view. */
tl_scan_options tl_shifted_options(const tl_scan_options *options, int64_t view);

/* For a scan with shifts: the one that has their mean in every view. */
tl_status tl_steady_scan(const tl_scan *scan, tl_scan **steady, tl_error *error);

/* A view whose directions are level or upright where only the rounding of a float keeps them from it. */
tl_view tl_level_view(const tl_scan *scan, int64_t index);

/* Radians from one column to the next, and a step as long as a column's towards the arc's axis. Zeros if
 * flat. The axis runs along the rows, as far behind the centre as the source is. A source that flies along
 * the columns leaves it. */
typedef struct tl_arc_shape {
    double bend;
    tl_vector inward;
} tl_arc_shape;

tl_arc_shape tl_detector_arc(const tl_scan *scan, int64_t view);

tl_ray tl_scan_ray(const tl_scan *scan, int64_t view, double column, double row);

/* As tl_scan_ray, but onto the plane that touches a curved detector at its centre. */
tl_ray tl_tangent_ray(const tl_scan *scan, int64_t view, double column, double row);

tl_status tl_scan_copy(const tl_scan *scan, tl_scan **copy, tl_error *error);

/* For a scan with angles: the one that turns the other way, and has the angle `degrees` in the same view. */
tl_status tl_reversed_scan(const tl_scan *scan, double degrees, tl_scan **reversed, tl_error *error);

/* The same rays with rows and columns swapped. */
tl_status tl_scan_transpose(const tl_scan *scan, tl_scan **transposed, tl_error *error);

/* The same beam and detector, in other views. */
tl_status tl_scan_with_views(const tl_scan *scan, const tl_view *views, int64_t count, tl_scan **made,
                             tl_error *error);

/* Fills in the views and the beam of a scan whose options have matrices. */
tl_status tl_lower_matrices(tl_scan *scan, tl_error *error);
