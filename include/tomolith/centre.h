/* Finds where the axis lands on the detector, from rays that were measured from both sides. */
#ifndef TOMOLITH_CENTRE_H
#define TOMOLITH_CENTRE_H

#include "dataset.h"

typedef struct tl_centre_options {
    size_t size;
    tl_values values;
    bool find_roll;                /* otherwise the scan's roll is taken as right */
    const tl_array *flats, *darks; /* as in tl_reconstruct_options */
} tl_centre_options;

static inline tl_centre_options tl_centre_defaults(void)
{
    tl_centre_options options = {sizeof options, TL_VALUES_AUTO, false, NULL, NULL};
    return options;
}

typedef struct tl_centre_report {
    size_t size;
    double axis_column, roll_degrees; /* for tl_scan_options */
    /* Standard errors, from the mismatch that is left; 0 for what was not searched for. */
    double axis_column_error, roll_degrees_error;
    double confidence;             /* from 0 to 1; below 0.5, check the result by eye */
    bool found_column, found_roll; /* the rest is the scan's own */
    double seconds;
    double motion; /* the RMS pixels by which views surely lie apart; the confidence falls with it */
    double
        range_degrees; /* if the scan turns against the sense that was assumed, the range it now has; or 0 */
} tl_centre_report;

static inline tl_centre_report tl_centre_report_defaults(void)
{
    tl_centre_report report = {sizeof report, 0, 0, 0, 0, 0, false, false, 0, 0, 0};
    return report;
}

/* The scan's own axis column is ignored. Arrays are as for tl_reconstruct. Where the projections cannot
 * tell, or clearly contradict the scan's sense of rotation or its shifts, this fails with TL_ERROR_INPUT and
 * a sentence that says why. */
TL_API tl_status tl_find_centre(tl_context *context, const tl_scan *scan, const tl_array *projections,
                                const tl_centre_options *options, tl_centre_report *report, tl_error *error);

/* Finds whatever the dataset has as "auto", reading only the rows and views that it needs, and puts it into
 * the dataset's scan and grid: describe the dataset again afterwards. A sense of rotation that no file stated
 * becomes the one that fits better. With nothing to find, it reports what
 * the scan has. A search that is only a format's default leaves a warning if it fails. `report` may be NULL.
 */
TL_API tl_status tl_dataset_find_centre(tl_context *context, tl_dataset *dataset, tl_centre_report *report,
                                        tl_error *error);

typedef struct tl_sweep_options {
    size_t size;
    int64_t slice; /* of the grid; -1: the middle one */
    bool overwrite;
    tl_progress progress;
    void *progress_user;
} tl_sweep_options;

static inline tl_sweep_options tl_sweep_defaults(void)
{
    tl_sweep_options options = {sizeof options, -1, false, NULL, NULL};
    return options;
}

/* Writes a PNG of one slice, reconstructed with each of `count` axis columns and labelled with it. */
TL_API tl_status tl_write_centre_sweep(tl_context *context, const char *path, const tl_dataset *dataset,
                                       const double *axis_columns, int64_t count,
                                       const tl_sweep_options *options, tl_error *error);

#endif
