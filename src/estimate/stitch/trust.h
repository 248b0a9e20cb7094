/* Which voxels of a volume were measured, and how deep among those each lies. For each cell of a few columns
 * of voxels, it keeps the slices between which they were. */
#pragma once

#include "core/numbers.h"
#include "core/region.h"
#include "geometry/affine.h"

typedef struct tl_trust_cell {
    float low, high;
    float inset; /* from the nearest cell that has no slices, in voxels */
} tl_trust_cell;

typedef struct tl_trust {
    int64_t shape[3];
    int64_t side, rows, columns; /* voxels across a cell, and the cells */
    tl_trust_cell *cells;        /* for free() */
} tl_trust;

/* It trusts every voxel to begin with. */
tl_status tl_trust_begin(tl_trust *trust, const int64_t shape[3], tl_error *error);

/* Leaves out what some view of a circular scan misses. `placement` is in the scan's frame. It knows nothing
 * of other scans, or of a turned volume. */
void tl_trust_scan(tl_trust *trust, const tl_scan_options *scan, const tl_affine *placement);

/* Looks for a rim in a region, which has whole rows and whole cells. `seen` is zeroed, and has a span for
 * each cell. Give it each slice of the region in order, and then end. */
void tl_trust_see_slice(const tl_trust *trust, const tl_region *region, int64_t slice, const float *values,
                        tl_span *seen);
void tl_trust_end_region(tl_trust *trust, const tl_region *region, const tl_span *seen);

/* Sets the insets, after all that limits the slices. */
void tl_trust_settle(tl_trust *trust);

/* Voxels along z from a position to the nearer end of what was measured. It is negative beyond that. */
double tl_trust_depth(const tl_trust *trust, tl_vector index);

/* Positive within the volume, and far smaller where it was not measured. It falls to 0 at the faces. */
double tl_trust_weight(const tl_trust *trust, tl_vector index);
