/* NeXus's chains of transformations, and the ESRF's flags for flips. Call these only inside TL_QUIETLY. */
#pragma once

#include "io/formats/hdf5/scan.h"

/* Tells the scan how the detector around the dataset `data` is flipped or turned, or why that is not known.
 */
tl_status tl_hdf5_orient_detector(tl_hdf5_scan *scan, const char *data);

/* The rotation with one of these two lengths in the chain of the group `sample`; or an empty name. */
tl_hdf5_name tl_hdf5_find_rotation(tl_hdf5_file *file, const char *sample, int64_t frames, int64_t views);

/* Negates the scan's angles if the rotation `name` is about an axis that points down. */
void tl_hdf5_apply_sense(tl_hdf5_scan *scan, const char *data, const char *name);
