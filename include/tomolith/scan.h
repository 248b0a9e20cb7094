/* The geometry of a scan and of a volume, in millimetres. docs/geometry.md has the conventions. */
#ifndef TOMOLITH_SCAN_H
#define TOMOLITH_SCAN_H

#include "base.h"

/* Voxel i of n along an axis lies at centre + (i - (n - 1) / 2) * voxel. Triples are x, y, z. */
typedef struct tl_grid {
    int64_t size[3];
    double voxel[3];
    double centre[3];
} tl_grid;

/* Takes (x, y, z) to rows times (x, y, z, 1). An image's placement takes a voxel's index to its centre in
 * millimetres, which holds its spacing, origin and direction, and any shear. */
typedef struct tl_affine {
    double rows[3][4];
} tl_affine;

typedef enum tl_beam {
    TL_BEAM_PARALLEL = 0,
    TL_BEAM_CONE = 1 /* a fan beam is a cone with one row */
} tl_beam;

/* The fields are the scan file's keys. Give `degrees`, `vectors` or `matrices`. */
typedef struct tl_scan_options {
    size_t size;
    tl_beam beam;
    int64_t views, rows, columns;

    /* [views][12]: the source (for a parallel beam, the ray direction), the detector's centre, the
     * column step and the row step. They replace the next group of fields. */
    const double *vectors;

    const double *degrees;                     /* [views] */
    double source_to_axis, source_to_detector; /* cone beams only */
    double pixel[2];                           /* width, height */
    double axis_column, central_row;           /* where the central ray lands; TL_UNSET: the middle */
    double roll_degrees;                       /* about the central ray, from columns towards rows */
    double feed;                               /* rise of source and detector for each +360 degrees */
    double axis_tilt_degrees;                  /* of the central ray out of the xy plane, towards +z */

    bool curved; /* a cone's detector is an arc around the source; vectors give its tangent at its centre */
    bool clip_rays; /* projectors end each ray at the detector, where otherwise it is a whole line */

    /* [views][3][4]: each takes (x, y, z, 1) to (column, row, 1), times any factor. They replace `beam` and
     * the group that vectors do, but for the pixel's width, which puts a cone's detector at its distance.
     * Beside `vectors` they are not read, so that a scan's description makes it again. */
    const double *matrices;

    /* Vectors and matrices replace these too. */
    double
        slant_degrees; /* of a flat detector about its upright, which takes later columns from the source */
    /* [views][3], or NULL: what each view adds to axis_column, central_row and roll_degrees. */
    const double *shifts;
} tl_scan_options;

static inline tl_scan_options tl_scan_defaults(void)
{
    tl_scan_options options;
    memset(&options, 0, sizeof options);
    options.size = sizeof options;
    options.pixel[0] = options.pixel[1] = 1;
    options.axis_column = options.central_row = TL_UNSET;
    return options;
}

/* A scan never changes, so threads may share it. It keeps no pointer of the caller's. */
typedef struct tl_scan tl_scan;

TL_API tl_status tl_scan_create(const tl_scan_options *options, tl_scan **scan, tl_error *error);
TL_API void tl_scan_free(tl_scan *scan);

/* Gives back the options with their defaults filled in. `vectors` is always set, and `degrees` or
 * `matrices` if the scan was made from them. All point into the scan. */
TL_API void tl_scan_describe(const tl_scan *scan, tl_scan_options *options);

/* Fills [views][3][4], for any flat detector. The third row gives a point's distance in front of a cone's
 * source, or 1 for a parallel beam. */
TL_API tl_status tl_scan_matrices(const tl_scan *scan, double *matrices, tl_error *error);

/* Takes [count][3] points to [views][count][2] pixels: the column and the row, which may be beyond the
 * detector. A point that is not in front of the source gives NaN. */
TL_API tl_status tl_scan_project_points(const tl_scan *scan, const double *points, int64_t count,
                                        double *pixels, tl_error *error);

/* Completes a grid to cover the field of view. A voxel size of 0 becomes the pixel size on the axis,
 * a size of 0 becomes as many voxels as the field takes, and a centre of TL_UNSET becomes its middle. */
TL_API tl_status tl_scan_fit_grid(const tl_scan *scan, tl_grid *grid, tl_error *error);

/* A grid that leaves everything to tl_scan_fit_grid. */
static inline tl_grid tl_grid_defaults(void)
{
    tl_grid grid = {{0, 0, 0}, {0, 0, 0}, {TL_UNSET, TL_UNSET, TL_UNSET}};
    return grid;
}

#endif
