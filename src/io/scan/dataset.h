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
    tl_notes assumptions;
};

/* Replaces the axis column and the roll, each unless it is TL_UNSET, and fits the grid again. What it
 * replaces no longer counts as automatic. The scan of an earlier tl_dataset_describe is freed. A failure
 * changes nothing. */
tl_status tl_dataset_place_axis(tl_dataset *dataset, double axis_column, double roll_degrees,
                                tl_error *error);
