/* Whether the object is brighter than what lies beside it, as in line integrals, or darker. */
#pragma once

#include "core/array.h"
#include <tomolith/scan.h>

/* The steps between the views, rows and columns that the check looks at. */
void tl_polarity_steps(const tl_scan *scan, const int64_t shape[3], int64_t steps[3]);

/* Fails if the sample, which is floats on the host, looks like intensities. */
tl_status tl_expect_line_integrals(const tl_scan *scan, const tl_array *sample, tl_error *error);
