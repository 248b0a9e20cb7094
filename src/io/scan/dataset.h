/* An open dataset, and what the rest of the library may change in it. */
#pragma once

#include "io/format.h"
#include "io/scan/settings.h"
#include <tomolith/dataset.h>

struct tl_dataset {
    tl_settings settings; /* with the caller's options, and the path of the projections */
    bool has_scan_file;
    tl_stored_scan data;
    tl_scan *scan;
    tl_grid grid;
    tl_values values;
    double air;
    bool auto_axis_column, auto_roll;
    bool asks_for_search; /* they come from the caller or a scan file, and not from a format's default */
    bool search_failed;   /* it is not tried again, but a saved scan file must not state the axis */
    bool is_calibrated;   /* so a saved scan file need not ask for that again */
    tl_notes assumptions;
};

/* The same scan with another axis column and roll, each unless it is TL_UNSET. */
tl_status tl_scan_with_axis(const tl_scan *scan, double axis_column, double roll_degrees, tl_scan **moved,
                            tl_error *error);

/* Replaces the scan, and fits the grid again. A failure frees `scan`, and changes nothing. */
tl_status tl_dataset_take_scan(tl_dataset *dataset, tl_scan *scan, tl_error *error);

/* Replaces the axis column and the roll, each unless it is TL_UNSET, and fits the grid again. What it
 * replaces no longer counts as automatic. The scan of an earlier tl_dataset_describe is freed. A failure
 * changes nothing. */
tl_status tl_dataset_place_axis(tl_dataset *dataset, double axis_column, double roll_degrees,
                                tl_error *error);

/* Negates a range whose sign was assumed, and notes it. The scan of an earlier tl_dataset_describe is freed.
 */
tl_status tl_dataset_reverse(tl_dataset *dataset, tl_error *error);

/* A caller's options, which replace the keys of the same names. */
/* Whether they can stand in for a scan file. */
bool tl_options_give_geometry(const tl_dataset_options *options);

/* All but the axis column and the roll, whose defaults depend on the data. */
tl_status tl_override_settings(const tl_dataset_options *options, tl_settings *settings, tl_error *error);

/* Adds the scan file, or the scanner's files, and the lists of angles or vectors that they name. */
tl_status tl_list_settings_inputs(tl_inputs *inputs, const tl_settings *settings, tl_error *error);

/* Adds those and the data's files to a job's list. */
tl_status tl_watch_scan(tl_inputs *inputs, const tl_settings *settings, const tl_stored_scan *data,
                        tl_error *error);
