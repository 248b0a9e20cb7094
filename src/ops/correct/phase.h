/* Paganin's phase retrieval, from physical units to the kernels' tables. */
#pragma once

#include "backend/correcting.h"
#include "geometry/scan.h"
#include <tomolith/prepare.h>

/* The lengths over which the filter's response falls by e, in columns and in rows. */
tl_status tl_phase_lengths(const tl_scan *scan, const tl_corrections *settings, double lengths[2],
                           tl_error *error);

/* How many pixels away the response has fallen to a millionth. The filter ends there. */
int64_t tl_phase_reach(double length);

int64_t tl_phase_circle(const double lengths[2], int64_t columns);

/* `taps` has circle / 2 + 1 items, and `turns` has 2 * circle. */
void tl_fill_phase_tables(const double lengths[2], int64_t circle, tl_phase_tap *taps, float *turns);
