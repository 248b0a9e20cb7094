/* A flat detector whose rows follow the source's path. It stands in for one that is curved, rolled, or barely
 * past the axis. */
#pragma once

#include "geometry/scan.h"

/* The scan is in its orbit's frame, and so is the unit vector `grid_z`. Leaves `upright` NULL if its own
 * detector will do. Otherwise that has the same views and sources, and columns along `grid_z` if they nearly
 * are. */
tl_status tl_upright_scan(const tl_scan *scan, tl_vector grid_z, tl_scan **upright, tl_error *error);
