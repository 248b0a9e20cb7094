/* The points at which two volumes are compared.
 *
 * They lie at random between the fixed voxels. Interpolation weakens noise most between voxels, so points on
 * a lattice would pull two noisy volumes half a voxel apart. They also keep clear of the moving volume's
 * edges and holes, so that a small motion drops none, and the metric is continuous. */
#pragma once

#include "estimate/register/pyramid.h"

/* It starts zeroed. Neighbours in the list are neighbours in space. */
typedef struct tl_points {
    /* [5][count], for free(): x, y and z in millimetres from `centre`, the fixed value and the moving one */
    float *columns;
    int64_t count;
    tl_vector centre;
    double voxels;    /* of the fixed image, that they stand for */
    double thickness; /* the shortest side of the box around the overlap, in those voxels */
} tl_points;

/* Replaces the points with about `wanted` new ones, but no more than one to a voxel. */
tl_status tl_pick_points(tl_pool *pool, const tl_scaled_image *moving, const tl_scaled_image *fixed,
                         const tl_affine *transform, int64_t wanted, tl_points *points, tl_error *error);
