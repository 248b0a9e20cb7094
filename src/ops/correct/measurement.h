/* What the detector recorded, checked against its scan. */
#pragma once

#include "backend/backend.h"
#include "ops/fbp/window.h"

typedef struct tl_measurement {
    tl_array projections;
    tl_array flats, darks;         /* absent if their data is NULL */
    int64_t first_view, first_row; /* where the arrays begin in the scan */
    tl_values values;              /* decided */
    double air;                    /* as given, until tl_settle_air */
    const tl_scan *unchecked; /* their scan, if only their type says that they are line integrals; or NULL */
} tl_measurement;

tl_scan_window tl_whole_window(const tl_scan *scan);

/* The arrays hold `window` of the scan. Of the options, this reads values, flats, darks and air. */
tl_status tl_import_measurement(const tl_context *context, const tl_scan *scan, tl_scan_window window,
                                const tl_array *projections, const tl_prepare_options *options,
                                tl_measurement *measured, tl_error *error);

tl_status tl_check_levels(tl_values values, double air, tl_error *error);

/* What `values` stands for, if it is TL_VALUES_AUTO. `has_levels`: there are flats, darks or an air level. */
tl_values tl_decide_values(tl_values values, bool has_levels, tl_type type);

/* Refuses projections that were taken for line integrals by their type, but look like intensities. */
tl_status tl_check_values(tl_context *context, const tl_measurement *measured, tl_error *error);

/* Does that too. Leaves the level that stands in for flats, which it estimates if none was given; or 0 if
 * none is needed. */
tl_status tl_settle_air(tl_context *context, tl_measurement *measured, tl_error *error);

/* Checks an array that a call fills: float32, of this shape, and contiguous if it is on a GPU. */
tl_status tl_import_result(const tl_context *context, const tl_array *theirs, int new_axis,
                           const int64_t shape[3], const char *name, tl_array *ours, tl_error *error);

/* Keeps `count` rows, for axis 1, or columns, for axis 2, from index `first` of the arrays. */
void tl_slice_measurement(tl_measurement *measured, int axis, int64_t first, int64_t count);

/* The same frames with rows and columns swapped. */
tl_array tl_transposed_frames(const tl_array *frames);
