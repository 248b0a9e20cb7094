/* Compressed data as an input like any other. */
#pragma once

#include "io/samples.h"

/* From now on, offsets in `input` count the bytes that the gzip or zlib stream at `offset` expands to.
 * Reading onwards decodes each byte once, and going back resumes from a saved state nearby. */
tl_status tl_input_inflate(tl_input *input, int64_t offset, tl_error *error);

bool tl_input_has_gzip(const tl_input *input, int64_t offset);
