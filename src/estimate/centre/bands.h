/* Bands of a few detector rows, each averaged into one sinogram of line integrals. A band slopes with the
 * roll, so that it is level in space. */
#pragma once

#include "estimate/centre/pairing.h"
#include "estimate/centre/source.h"

enum { TL_MOST_BANDS = 32, TL_MOST_LEVELS = 24, TL_FEWEST_RISING_ROWS = 8 };

typedef struct tl_centre_input {
    tl_context *context;
    const tl_scan *scan;
    tl_frame_source projections, flats, darks;
    bool intensities, find_roll;
    bool assumes_sense; /* nothing states the sense of rotation */
} tl_centre_input;

/* Where the axis lands: its column on the central row, and the tangent of the roll. */
typedef struct tl_axis {
    double column, tangent;
} tl_axis;

/* What a band holds of the line integrals. The later ones show a roll, or views that moved upwards. */
typedef enum tl_plane {
    TL_PLANE_VALUE,
    TL_PLANE_RISE,  /* their change from one row to the next */
    TL_PLANE_SLANT, /* of a cone: that change, times the rows above the mid-plane */
    TL_PLANES
} tl_plane;

/* The sinograms with `bin` columns to a sample: [plane][band][view][width]. */
typedef struct tl_level {
    float *samples;
    int64_t bin, width;
} tl_level;

typedef struct tl_bands {
    const tl_centre_input *input;
    const tl_pairing *pairing;
    tl_axis axis;               /* that they were cut for */
    double rows[TL_MOST_BANDS]; /* where each crosses that axis's column; a cone's first is its mid-plane */
    double reach;               /* half a band's height, in rows */
    int sense;                  /* -1 to pair the rays as if the angles ran the other way */
    int64_t count, planes;
    tl_level levels[TL_MOST_LEVELS]; /* each half as wide as the one before */
    int64_t level_count;
} tl_bands;

/* Without `spread`, a cone has only its mid-plane. Free the result even if this fails. */
tl_status tl_read_bands(const tl_centre_input *input, const tl_pairing *pairing, tl_axis axis, bool spread,
                        tl_bands *bands, tl_error *error);
void tl_bands_free(tl_bands *bands);

/* Takes stripes, dead columns and stray pixels out of the first level, and fills the others from it. */
tl_status tl_clean_bands(tl_bands *bands, tl_error *error);

static inline float *tl_band_line(const tl_bands *bands, int64_t level, int64_t plane, int64_t band,
                                  int64_t view)
{
    int64_t line = (plane * bands->count + band) * bands->pairing->view_count + view;
    return bands->levels[level].samples + line * bands->levels[level].width;
}

/* A pixel's width over its height. */
static inline double tl_pixel_aspect(const tl_scan *scan)
{
    return scan->options.pixel[0] / scan->options.pixel[1];
}

static inline double tl_band_row(const tl_bands *bands, int64_t band, double column)
{
    return bands->rows[band] -
           (column - bands->axis.column) * bands->axis.tangent * tl_pixel_aspect(bands->input->scan);
}

/* Columns by which the axis moves within a band, for each unit of the roll's tangent. */
static inline double tl_band_lever(const tl_bands *bands, int64_t band, double axis_column)
{
    const tl_scan *scan = bands->input->scan;
    return (tl_band_row(bands, band, axis_column) - scan->options.central_row) / tl_pixel_aspect(scan);
}
