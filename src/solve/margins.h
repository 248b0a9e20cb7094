/* A solver explains all that a ray measured by the voxels that it has. So the grid gains margins for whatever
 * else of the object the rays pass through. */
#pragma once

#include "geometry/orbit_frame.h"

/* The first and the last column and row that see the object in one view. */
typedef struct tl_silhouette {
    int64_t view, columns[2], rows[2];
} tl_silhouette;

typedef struct tl_margins {
    int64_t before[3], after[3]; /* voxels along x, y and z */
    bool too_narrow; /* the object needs more than would be reasonable, or than the source allows */
    double radius;   /* about the axis, that holds the object; 0 if it is a plate */
} tl_margins;

/* The ray from its point nearest to z, with a direction whose level part is 1 mm long. */
tl_ray tl_ray_past_axis(const tl_scan *scan, int64_t view, double column, double row);

/* The frame whose z the object is long in: the axis of a circle or a helix, where that is clearly not the
 * scan's own z. Free it even if this fails. */
tl_status tl_find_object_frame(tl_orbit *own, const tl_scan *scan, tl_error *error);

/* Without `sideways`, only the grid's axis that is nearest to the object's gains margins. */
tl_margins tl_find_margins(const tl_scan *scan, const tl_orbit *own, const tl_grid *grid,
                           const tl_silhouette *silhouettes, int64_t count, bool sideways);

/* If a small region has wide margins, this leaves narrow ones across z, and gives the width of a voxel for
 * the rest of the object. Otherwise it gives 0. */
double tl_narrow_margins(const tl_scan *scan, const tl_grid *grid, tl_margins *margins);

/* Shrinks them until they are reasonable, and short of the source. */
tl_status tl_limit_margins(const tl_scan *scan, const tl_grid *grid, tl_margins *margins, tl_error *error);

/* A pixel's width, for axis 0, or its height, at the centre of rotation. */
double tl_pixel_at_axis(const tl_scan *scan, int axis);

tl_grid tl_grid_with_margins(const tl_grid *grid, const tl_margins *margins);
