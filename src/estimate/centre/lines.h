/* One direction's parallel rays as each side measured them, for a trial axis. The two lines agree where the
 * axis is right. They are compared by their slopes, which air that does not read zero leaves alone. */
#pragma once

#include "estimate/centre/bands.h"

enum { TL_SLOPE_REACH = 2 };

/* Where a ray lies between a view and the next. The share is NaN if it was not measured. */
typedef struct tl_view_tap {
    int32_t view;
    float share;
} tl_view_tap;

/* What the lines of one level share. */
typedef struct tl_line_maker {
    const tl_bands *bands;
    int64_t level, bin, width;
    double *fan_angles;   /* of the samples from -width / 2 to width / 2 around the axis */
    tl_view_tap *taps;    /* [direction][side][those samples] */
    float *seam_weights;  /* [view][those samples] */
    double seam_mismatch; /* as tl_seam_weights expects it; 0 without a seam */
    float *scratch;
} tl_line_maker;

/* Free the result even if this fails. */
tl_status tl_line_maker_init(tl_line_maker *maker, const tl_bands *bands, int64_t level, tl_error *error);
void tl_line_maker_free(tl_line_maker *maker);

/* In the worker's scratch memory, until its next call for that plane. NaN where a ray was not measured. */
typedef struct tl_line_pair {
    const float *near, *far;
    int64_t count; /* not above 0 if the axis is off the detector */
} tl_line_pair;

/* `column` is where the axis crosses the band. The values give the slopes of the two lines. Their rise gives
 * what those gain for each unit by which the roll's tangent exceeds the band's. */
tl_line_pair tl_make_lines(const tl_line_maker *maker, int64_t plane, int64_t band, int64_t direction,
                           double column, int worker);

/* What the slopes gain from one row to the next. They take the memory of TL_PLANE_RISE's lines. */
tl_line_pair tl_make_rises(const tl_line_maker *maker, int64_t band, int64_t direction, double column,
                           int worker);

/* The slopes of one view, and of what the views on either side lead one to expect; none if those are far.
 * They take the memory of TL_PLANE_VALUE's lines. */
tl_line_pair tl_make_neighbours(const tl_line_maker *maker, int64_t band, int64_t view, int worker);
