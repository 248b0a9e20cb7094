#pragma once

#include "core/status.h"
#include <tomolith/files.h>

/* As tl_write_preview, where the slices across x, y and z each come from an array of their own. Each has the
 * volume's shape, so one that holds only its slice has a stride of 0. */
tl_status tl_write_preview_of_planes(const char *path, const tl_array planes[3],
                                     const tl_preview_options *options, tl_error *error);
