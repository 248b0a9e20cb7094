/* Makes a scan from a scan file's settings, what its data say, and defaults, in that order. */
#pragma once

#include "io/format.h"
#include "io/scan/settings.h"

/* Whether the data could supply something that the scan file leaves out. */
bool tl_geometry_needs_data(const tl_settings *settings);

/* `data` may be zeroed. If it has projections, the scan must agree with their shape. */
tl_status tl_build_scan(const tl_settings *settings, const tl_stored_scan *data, tl_scan **scan,
                        tl_notes *notes, tl_error *error);

void tl_stated_grid(const tl_settings *settings, tl_grid *grid);
tl_status tl_build_grid(const tl_settings *settings, const tl_scan *scan, tl_grid *grid, tl_error *error);

static inline double tl_even_angle(double start, double range, int64_t count, int64_t view)
{
    return start + (double)view * range / (double)count;
}

/* A count alone is only a check on the angles that the data bring. */
bool tl_sets_angles(const tl_settings *settings);

/* Of angles that are spread evenly: as stated, or the beam's usual one. */
double tl_even_range(const tl_settings *settings);

bool tl_spreads_angles(const tl_settings *settings, const tl_stored_scan *data);

/* Whether the angles are spread evenly, and nothing says which way they run. */
bool tl_assumes_sense(const tl_settings *settings, const tl_stored_scan *data);
