/* Slices as one volume. */
#pragma once

#include "io/formats/dicom/file.h"

#include <tomolith/scan.h>

/* Keeps the series with this number, unless it is empty, and fails if several are left. */
tl_status tl_choose_dicom_series(tl_dicom_slices *slices, const char *folder, const char *number,
                                 tl_error *error);

/* Sorts the slices along their normal, and checks that they make an even grid. `is_stated` is false for a
 * lone image that has no pixel size. */
tl_status tl_stack_dicom_slices(tl_dicom_slices *slices, tl_affine *placement, bool *is_stated,
                                tl_error *error);
