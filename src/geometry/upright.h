/* A flat, upright detector that stands in for one that is curved, rolled, or barely past the axis. */
#pragma once

#include "geometry/scan.h"

/* Leaves `upright` NULL if the scan's own detector will do. Otherwise it has the same views and sources, and
 * each of its pixels lies at the same place on the real detector in every view. */
tl_status tl_upright_scan(const tl_scan *scan, tl_scan **upright, tl_error *error);
