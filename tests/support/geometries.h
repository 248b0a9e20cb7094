/* Scans and grids for tests. */
#pragma once

#include "geometry/scan.h"
#include "geometry/view_map.h"
#include "support/testing.h"

/* Takes `options` without its angles: view k is at start + k * range / views. */
tl_scan *even_scan(tl_scan_options options, double start, double range);

/* Frees a cone scan, and gives it back as vectors whose source jumps to and fro: by `jump` millimetres along
 * the source's level path, away from the axis, and along z. */
tl_scan *with_flying_spot(tl_scan *scan, const double jump[3]);

typedef struct geometry {
    tl_scan *scan;
    tl_grid grid;
} geometry;

/* A small random scan and grid whose maps are no more general than `map_class`. They vary in size, in the
 * ratio of voxel to pixel, in the detector's handedness, and in how much of the shadow misses it. */
geometry random_geometry(uint64_t seed, tl_map_class map_class);
