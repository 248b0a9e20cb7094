/* Views from 3 x 4 projection matrices. */
#pragma once

#include "geometry/scan.h"

/* Fills in the views and the beam of a scan whose options have matrices. */
tl_status tl_lower_matrices(tl_scan *scan, tl_error *error);
