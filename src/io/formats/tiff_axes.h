/* What the description of a TIFF file says of its frames, where ImageJ, tifffile or OME wrote it. */
#pragma once

#include "core/status.h"

/* `shape` is that of the file's pages, and `frames` gets how many there should be, or 1. It fails if they are
 * not along one axis. */
tl_status tl_tiff_count_frames(const char *description, const int64_t shape[3], double *frames,
                               tl_error *error);
