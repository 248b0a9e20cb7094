/* From what the detector recorded to corrected line integrals. docs/corrections.md describes each step. */
#ifndef TOMOLITH_PREPARE_H
#define TOMOLITH_PREPARE_H

#include "array.h"
#include "context.h"
#include "scan.h"

typedef enum tl_values {
    /* Intensities if there are flats, darks or an air level, or the type is an integer. Other floats are line
       integrals, and are refused if they look like intensities. */
    TL_VALUES_AUTO = 0,
    TL_VALUES_INTENSITIES = 1,
    TL_VALUES_LINE_INTEGRALS = 2
} tl_values;

/* Where a scan's metal lies, and what the rays through it would read without it. */
typedef struct tl_metal tl_metal;

/* The steps run in the order of these fields, but for the last group, and each is off by default. */
typedef struct tl_corrections {
    size_t size;

    /* The columns and rows to keep: the first, and one past the last. An end of 0 is the detector's. */
    int64_t crop_columns[2], crop_rows[2];

    /* The flats are `flat_groups` groups of equal size, and group k was taken after flats_at[k] views. Each
     * view's flat is interpolated between the groups around it. With no groups, all flats are averaged. */
    const int64_t *flats_at;
    int64_t flat_groups;

    /* A pixel whose line integral is this far below, or above, the median of the nine around it takes that
     * median. The first finds zingers and hot pixels, and the second dead ones. */
    double zingers, dead_pixels;

    /* This many columns at the start and at the end of each row see only air, and are made to read zero. */
    int64_t air_columns[2];

    /* Averages squares of this many pixels across. 1 keeps them as they are. */
    int64_t bin;

    /* Removes stripes from sinograms. The widths are odd numbers of binned columns: about twice that of the
     * widest narrow stripe, and of the widest large one. A lower `ring_snr` finds fainter large stripes. */
    bool rings;
    int64_t ring_width, large_ring_width;
    double ring_snr;

    /* Paganin's phase retrieval, if delta_over_beta is above 0. `propagation` is the distance in millimetres
     * from the object to the detector, which a cone's geometry gives if it is 0. */
    double delta_over_beta, energy_kev, propagation;

    /* A line integral p becomes hardening[0] p + hardening[1] p^2 + ..., with up to 8 terms. */
    const double *hardening;
    int64_t hardening_terms;

    /* These need the whole scan, so tl_job_plan settles them, and other calls take only what
     * tl_job_corrections then gives. `metal` is the attenuation per millimetre above which a voxel is metal.
     * The rays through it are replaced before the polynomial. */
    bool auto_hardening, auto_metal;
    double metal;
    const tl_metal *found_metal;
} tl_corrections;

static inline tl_corrections tl_corrections_defaults(void)
{
    tl_corrections corrections;
    memset(&corrections, 0, sizeof corrections);
    corrections.size = sizeof corrections;
    corrections.bin = 1;
    corrections.ring_width = 21;
    corrections.large_ring_width = 61;
    corrections.ring_snr = 3;
    return corrections;
}

/* The scan that is left after cropping and binning, for tl_scan_free. If `grid` is not NULL it follows: the
 * scan's default grid becomes the new scan's, and any other keeps its extent in binned voxels. */
TL_API tl_status tl_prepare_scan(const tl_scan *scan, const tl_corrections *corrections, tl_scan **prepared,
                                 tl_grid *grid, tl_error *error);

typedef struct tl_prepare_options {
    size_t size;
    tl_values values;
    const tl_array *flats, *darks;     /* [frame][row][column]; or NULL */
    double air;                        /* what air reads where there are no flats; 0: estimate it */
    const tl_corrections *corrections; /* or NULL */
    tl_progress progress;
    void *progress_user;
} tl_prepare_options;

static inline tl_prepare_options tl_prepare_defaults(void)
{
    tl_prepare_options options;
    memset(&options, 0, sizeof options);
    options.size = sizeof options;
    return options;
}

typedef struct tl_prepare_report {
    size_t size;
    tl_values values;
    double air;              /* the level that stood in for flats, or 0 */
    int64_t repaired_pixels; /* not finite, or not above the dark */
    int64_t outliers;        /* zingers and dead pixels */
} tl_prepare_report;

static inline tl_prepare_report tl_prepare_report_defaults(void)
{
    tl_prepare_report report;
    memset(&report, 0, sizeof report);
    report.size = sizeof report;
    return report;
}

/* Fills `integrals`, which is float32 in the shape of tl_prepare_scan's scan, and returns when it is
 * complete.
 *
 * Arrays are as for tl_reconstruct, and `integrals` must not overlap the others. `report` may be NULL. */
TL_API tl_status tl_prepare(tl_context *context, const tl_scan *scan, const tl_array *projections,
                            const tl_array *integrals, const tl_prepare_options *options,
                            tl_prepare_report *report, tl_error *error);

#endif
