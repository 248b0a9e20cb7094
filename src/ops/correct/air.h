/* Where the air is in a sample of the projections: contiguous floats on the host, [view][row][column]. */
#pragma once

#include "core/array.h"

/* What air reads in intensities. It fails if they show none. */
tl_status tl_find_air(const tl_array *sample, double *air, tl_error *error);
