/* A chain of affine maps and deformations. */
#pragma once

#include "geometry/affine.h"
#include <tomolith/transform.h>

enum { TL_MAX_TRANSFORM_STEPS = 64, TL_MAX_SPLINE_ORDER = 3 };

/* Adds to each point a B-spline of the vectors on a grid, and leaves the points beyond its reach. */
typedef struct tl_deformation {
    double *vectors;       /* [z][y][x][dimensions], for free() */
    int64_t size[3];       /* x, y, z */
    int dimensions, order; /* the order is 1 or more */
    double inset;          /* of its reach from the first and last vectors, in their steps */
} tl_deformation;

typedef struct tl_transform_step {
    tl_affine matrix;           /* the step itself, or from the world to the deformation's indices */
    tl_deformation deformation; /* without vectors, if the step is affine */
} tl_transform_step;

/* The last step acts first. */
struct tl_transform {
    tl_transform_step steps[TL_MAX_TRANSFORM_STEPS];
    int count;
    tl_affine matrix; /* the product of the affine ones */
    int dimensions;   /* the most of any deformation, or 0 */
};

tl_status tl_transform_create(tl_transform **transform, tl_error *error);

/* It takes the step's vectors, even if it fails. */
tl_status tl_transform_append(tl_transform *transform, tl_transform_step step, tl_error *error);

tl_vector tl_transform_point(const tl_transform *transform, tl_vector point);
