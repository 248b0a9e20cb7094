/* Radiographs of a CT volume: poses become a scan, which a projector then takes like any other. */
#ifndef TOMOLITH_RADIOGRAPH_H
#define TOMOLITH_RADIOGRAPH_H

#include "array.h"
#include "context.h"
#include "scan.h"

/* A scan with all the views of `camera` for each pose of a volume in turn. A pose takes the volume's point p
 * to R (p - centre) + centre + t. `poses` is [count][numbers], and `numbers` is one of:
 *    6: degrees about x, then y, then z, which are fixed and right-handed; and t in millimetres
 *   12: the rows of the matrix [R t], where R is a rotation */
TL_API tl_status tl_scan_from_poses(const tl_scan *camera, const double centre[3], const double *poses,
                                    int64_t count, int32_t numbers, tl_scan **scan, tl_error *error);

/* The same, for poses in a text or .npy file. docs/projectors.md has the layouts. */
TL_API tl_status tl_scan_load_poses(const tl_scan *camera, const double centre[3], const char *path,
                                    tl_scan **scan, tl_error *error);

/* For a volume whose axes do not lie along +x, +y and +z: the scan that gives a projector on its grid the
 * same rays. Only the directions of `placement` count, and they turn the volume about `centre`, the grid's.
 */
TL_API tl_status tl_scan_in_volume_axes(const tl_scan *scan, const tl_affine *placement,
                                        const double centre[3], tl_scan **carried, tl_error *error);

/* For slices in any orientation: the scan whose reconstruction on `grid` shows the object turned about the
 * grid's centre, by degrees about x, then y, then z, and sampled along the placement's directions. Either may
 * be NULL. `frame` takes the grid's points to their place in the world, for tl_volume_file_options. */
TL_API tl_status tl_scan_orient(const tl_scan *scan, const tl_grid *grid, const double rotate_degrees[3],
                                const tl_affine *placement, tl_scan **oriented, tl_affine *frame,
                                tl_error *error);

/* A shear changes the lengths of those rays. This puts them right, in place, after projecting line integrals
 * or before back projecting. `scan` is the original. Without a shear it does nothing; with one, `projections`
 * is float32 in host memory. */
TL_API tl_status tl_restore_ray_lengths(tl_context *context, const tl_scan *scan, const tl_affine *placement,
                                        const tl_array *projections, tl_error *error);

typedef enum tl_conversion {
    TL_HOUNSFIELD_TO_ATTENUATION = 0, /* below -1000 is air */
    TL_ATTENUATION_TO_HOUNSFIELD = 1,
    TL_LINE_INTEGRALS_TO_INTENSITIES = 2 /* air is 1 */
} tl_conversion;

/* In place, on float32 in host memory. `water` is its attenuation per millimetre, which only Hounsfield units
 * need. A value that is not finite is an error. */
TL_API tl_status tl_convert_values(tl_context *context, tl_conversion conversion, double water,
                                   const tl_array *values, tl_error *error);

/* Replaces each end of `window` that is TL_UNSET, so that `clipped_share` of the finite values lie beyond it.
 * The ends then differ. It looks at about a million values, in host memory, so a few slices may stand for a
 * volume. */
TL_API tl_status tl_find_window(const tl_array *values, double clipped_share, double window[2],
                                tl_error *error);

/* From any type to uint8 or uint16, in host memory. `window` has the values of black and white. Where it has
 * TL_UNSET, it gets the lowest or the highest finite value. */
TL_API tl_status tl_convert_to_greys(const tl_array *values, double window[2], const tl_array *greys,
                                     tl_error *error);

#endif
