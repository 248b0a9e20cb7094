/* The geometry of a cropped and binned detector. */
#pragma once

#include "geometry/scan.h"
#include <tomolith/prepare.h>

/* Checks the crop and the bin, fills in the crop's ends, and trims them to whole bins. `bin` is columns and
 * rows, which differ where the detector is narrower than a bin. */
tl_status tl_settle_crop(const tl_scan *scan, tl_corrections *settings, int64_t bin[2], tl_error *error);

/* These take settled settings. */
bool tl_keeps_detector(const tl_scan *scan, const tl_corrections *settings);
tl_status tl_crop_scan(const tl_scan *scan, const tl_corrections *settings, const int64_t bin[2],
                       tl_scan **cropped, tl_error *error);
