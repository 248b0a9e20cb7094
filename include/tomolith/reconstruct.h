/* Filtered back projection: FBP for parallel and fan beams, FDK for cones, and weighted FBP for helices. */
#ifndef TOMOLITH_RECONSTRUCT_H
#define TOMOLITH_RECONSTRUCT_H

#include "array.h"
#include "context.h"
#include "prepare.h"
#include "scan.h"

typedef enum tl_filter {
    TL_FILTER_RAMP = 0,
    TL_FILTER_SHEPP_LOGAN = 1,
    TL_FILTER_COSINE = 2,
    TL_FILTER_HAMMING = 3,
    TL_FILTER_HANN = 4,
    TL_FILTER_PARZEN = 5
} tl_filter;

typedef enum tl_padding {
    TL_PADDING_EDGE = 0, /* each row goes on from its value and slope, for objects wider than the detector */
    TL_PADDING_ZERO = 1,
    TL_PADDING_FADE = 2 /* each row's end values fade out, which keeps the result linear in the data */
} tl_padding;

typedef enum tl_precision {
    TL_PRECISION_EXACT = 0,
    TL_PRECISION_TEXTURE = 1 /* a GPU's texture unit, whose weights have 8 bits */
} tl_precision;

typedef enum tl_backprojection_path {
    TL_BACKPROJECTION_AUTO = 0,   /* the faster, going by the scan and the grid alone */
    TL_BACKPROJECTION_DIRECT = 1, /* each voxel sums its views */
    TL_BACKPROJECTION_FOURIER = 2 /* gridding, for a parallel beam that turns in the plane of the slices */
} tl_backprojection_path;

typedef struct tl_reconstruct_options {
    size_t size;
    tl_filter filter;
    tl_padding padding;
    tl_precision precision;
    tl_values values;
    double cutoff;                 /* where the filter ends, as a share of the Nyquist frequency */
    const tl_array *flats, *darks; /* [frame][row][column], which are averaged; or NULL */
    double air;                    /* what air reads where there are no flats; 0: estimate it */
    tl_progress progress;
    void *progress_user;
    const tl_corrections *corrections; /* or NULL; the scan is the one before cropping and binning */
    bool mask;                         /* voxels that lack rays become zero */
    tl_backprojection_path backprojection;
} tl_reconstruct_options;

static inline tl_reconstruct_options tl_reconstruct_defaults(void)
{
    tl_reconstruct_options options;
    memset(&options, 0, sizeof options);
    options.size = sizeof options;
    options.cutoff = 1;
    return options;
}

/* How rays that were measured more than once share their weight. The geometry decides. */
typedef enum tl_weighting {
    TL_WEIGHTING_FULL_TURN = 0,
    TL_WEIGHTING_HALF_TURN = 1,       /* a parallel beam over at least 180 degrees */
    TL_WEIGHTING_SHORT_SCAN = 2,      /* a cone over at least 180 degrees plus its fan */
    TL_WEIGHTING_OFFSET_DETECTOR = 3, /* a full turn with the axis off the detector's middle */
    TL_WEIGHTING_LIMITED_ANGLE = 4,   /* some rays were never measured, so expect streaks */
    TL_WEIGHTING_HELICAL = 5          /* each voxel shares its weight among the turns that see it */
} tl_weighting;

/* What a reconstruction assumed, and where its time went. */
typedef struct tl_report {
    size_t size;
    tl_values values;
    tl_weighting weighting;
    double covered_degrees;
    double air;              /* the level that stood in for flats, or 0 */
    int64_t repaired_pixels; /* not finite, or not above the dark; among the rows that the grid needs */
    const char *kernel;      /* names the back projector, for people; a static string */
    double filter_seconds, backproject_seconds;
    double transfer_seconds; /* copies to and from a GPU that no kernel hid */
    int64_t outliers;        /* zingers and dead pixels */
    double read_seconds, correct_seconds;
    double write_seconds;                  /* reading and writing overlap the rest */
    int64_t slabs;                         /* a pixel is counted above once for each slab that reads it */
    int64_t resumed_slices;                /* that an earlier run had written */
    double window[2];                      /* the values at the ends of a file's integers, or zeros */
    tl_backprojection_path backprojection; /* that filtered back projection took */
} tl_report;

static inline tl_report tl_report_defaults(void)
{
    tl_report report;
    memset(&report, 0, sizeof report);
    report.size = sizeof report;
    return report;
}

/* Fills `volume` with attenuation per millimetre, and returns when it is complete.
 *
 * Arrays are on the host or on the context's GPU. Inputs have any type and strides; with two axes,
 * `projections` is the sinogram of one row. `volume` is float32, and contiguous if it is on a GPU.
 * Host arrays go in slabs where the context's memory is short, or where it has several devices. `report` may
 * be NULL. */
TL_API tl_status tl_reconstruct(tl_context *context, const tl_scan *scan, const tl_grid *grid,
                                const tl_array *projections, const tl_array *volume,
                                const tl_reconstruct_options *options, tl_report *report, tl_error *error);

#endif
