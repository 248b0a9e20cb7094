/* Files that list a scan's angles. */
#pragma once

#include "core/status.h"

/* Reads text or .npy, with at least one angle. `unit` is the one that a title states and that they were
 * converted from, in degrees; or 0. Free `*degrees` even if this fails. */
tl_status tl_load_angles(const char *path, double **degrees, int64_t *count, double *unit, tl_error *error);
