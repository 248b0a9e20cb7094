/* Files that list a scan's angles. */
#pragma once

#include "core/status.h"

/* Reads text or .npy, with at least one angle. Free `*degrees` even if this fails. */
tl_status tl_load_angles(const char *path, double **degrees, int64_t *count, tl_error *error);
