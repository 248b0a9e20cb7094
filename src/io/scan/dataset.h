/* What the rest of the library may change in an open dataset. */
#pragma once

#include <tomolith/dataset.h>

/* Replaces the axis column and the roll, each unless it is TL_UNSET, and fits the grid again. What it
 * replaces no longer counts as automatic. The scan of an earlier tl_dataset_describe is freed. A failure
 * changes nothing. */
tl_status tl_dataset_place_axis(tl_dataset *dataset, double axis_column, double roll_degrees,
                                tl_error *error);
