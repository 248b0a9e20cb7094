/* Fits a scan's geometry to its projections. docs/calibration.md says what the data can decide. */
#ifndef TOMOLITH_CALIBRATE_H
#define TOMOLITH_CALIBRATE_H

#include "dataset.h"

typedef enum tl_quantity {
    TL_FIND_AXIS = 0,     /* axis_column */
    TL_FIND_ROLL = 1,     /* in degrees */
    TL_FIND_SENSE = 2,    /* of rotation: 1 as it was stated, or -1 for the other */
    TL_FIND_SLANT = 3,    /* in degrees */
    TL_FIND_TILT = 4,     /* axis_tilt, in degrees */
    TL_FIND_RANGE = 5,    /* the degrees that the views span, with one more step */
    TL_FIND_DISTANCE = 6, /* source_to_detector; the magnification stays */
    TL_FIND_DRIFT = 7,    /* the smooth part of the shifts that were added, in pixels RMS */
    TL_FIND_VIEWS = 8     /* the rest of them */
} tl_quantity;

enum { TL_QUANTITIES = 9 };

/* The words that `find` takes in flags and keywords, such as "axis"; NULL past the last. */
TL_API const char *tl_quantity_name(tl_quantity quantity);

typedef struct tl_calibrate_options {
    size_t size;
    int find; /* the sum of 1 << quantity for each that may change; 0: all */
    /* These four as in tl_prepare_options. A dataset has its own. */
    tl_values values;
    const tl_array *flats, *darks;
    double air;
    /* Or NULL. Only the crop, the zingers, the dead pixels, the air columns and a stated hardening count. */
    const tl_corrections *corrections;
    tl_progress progress;
    void *progress_user;
} tl_calibrate_options;

static inline tl_calibrate_options tl_calibrate_defaults(void)
{
    tl_calibrate_options options;
    memset(&options, 0, sizeof options);
    options.size = sizeof options;
    return options;
}

/* Only a quantity that is corrected has changed. */
typedef enum tl_fit_verdict {
    TL_FIT_UNASKED = 0,
    TL_FIT_UNDECIDED = 1, /* these data cannot tell */
    TL_FIT_CONFIRMED = 2, /* they agree with what was stated */
    TL_FIT_CORRECTED = 3
} tl_fit_verdict;

typedef struct tl_finding {
    tl_fit_verdict verdict;
    double stated, value;
    double error; /* a standard error; 0 for the sense, and for what is unasked or undecided */
} tl_finding;

typedef struct tl_calibration {
    size_t size;
    tl_finding findings[TL_QUANTITIES]; /* by tl_quantity */
    double misfit;  /* the share of the projections' detail that no volume explains, as an RMS */
    double binning; /* columns to each one of the finest level */
    double seconds;
} tl_calibration;

static inline tl_calibration tl_calibration_defaults(void)
{
    tl_calibration report;
    memset(&report, 0, sizeof report);
    report.size = sizeof report;
    return report;
}

/* Makes `calibrated`, for tl_scan_free. The scan is a circle that is given by angles, and arrays are as for
 * tl_reconstruct. `report` may be NULL. */
TL_API tl_status tl_calibrate(tl_context *context, const tl_scan *scan, const tl_array *projections,
                              const tl_calibrate_options *options, tl_scan **calibrated,
                              tl_calibration *report, tl_error *error);

/* The same from a dataset's files. It puts the result into the dataset's scan and grid: describe the dataset
 * again afterwards, or save it. An axis or roll that is "auto" is found, whatever `find` holds. */
TL_API tl_status tl_dataset_calibrate(tl_context *context, tl_dataset *dataset,
                                      const tl_calibrate_options *options, tl_calibration *report,
                                      tl_error *error);

#endif
