/* A linear operator between the vectors of a space. It is all that a solver knows of the scan. */
#pragma once

#include "solve/space.h"

/* Which views a vector of rays holds. A NULL list is all of them, in order. */
typedef struct tl_views {
    const int64_t *list;
    int64_t count;
} tl_views;

typedef struct tl_operator tl_operator;

/* As a matrix, it has a column for each voxel, and a block of `pixels` rows for each view. A kind of operator
 * puts this first in a struct of its own. */
struct tl_operator {
    tl_vector_space *space;
    int64_t voxels, views, pixels;
    tl_status (*forward)(const tl_operator *self, float *rays, const float *volume, tl_views views);
    tl_status (*adjoint)(const tl_operator *self, float *volume, const float *rays, tl_views views);
    int64_t columns;     /* a view's pixels lie in rows of this many */
    bool signed_weights; /* a few small ones are negative */
};

static inline tl_views tl_all_views(const tl_operator *A) { return (tl_views){NULL, A->views}; }
static inline int64_t tl_ray_count(const tl_operator *A) { return A->views * A->pixels; }

/* rays = A volume */
static inline void tl_forward(const tl_operator *A, float *rays, const float *volume, tl_views views)
{
    if (A->space->status == TL_OK) A->space->status = A->forward(A, rays, volume, views);
}

/* volume = A^T rays */
static inline void tl_adjoint(const tl_operator *A, float *volume, const float *rays, tl_views views)
{
    if (A->space->status == TL_OK) A->space->status = A->adjoint(A, volume, rays, views);
}
