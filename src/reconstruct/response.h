/* The frequency responses of the ramp filters. */
#pragma once

#include "core/status.h"
#include <tomolith/reconstruct.h>

/* Allocates the gains at frequencies 0 to `length` / 2, in cycles per pixel. `length` is a power of two. */
tl_status tl_filter_response(tl_filter filter, double cutoff, int64_t length, double **response,
                             tl_error *error);
