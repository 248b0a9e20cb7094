/* The linear operator that solvers see, between the vectors of a space. */
#pragma once

#include "solve/space.h"
#include <tomolith/project.h>

/* Which views a vector of projections holds. A NULL list is all of them, in order. */
typedef struct tl_views {
    const int64_t *list;
    int64_t count;
} tl_views;

typedef struct tl_operator tl_operator;

/* It needs its space and its scan for as long as it lives. */
struct tl_operator {
    tl_vector_space *space;
    const tl_scan *scan;
    tl_grid grid;
    tl_model model;
    int64_t voxels, views, pixels; /* the last in each view */
    int64_t slabs, bytes;          /* of the volume, and on the device; or zeros */
    tl_status (*apply)(const tl_operator *self, bool forward, const tl_array *volume,
                       const tl_array *projections, const int64_t *views, tl_error *error);
    void (*close)(tl_operator *self);
    void *state;
};

/* One plan, for vectors that are where its kernels run. Close the operator even if this fails. */
void tl_open_resident_operator(tl_operator *self, tl_vector_space *space, const tl_scan *scan,
                               const tl_grid *grid, tl_model model);

/* For vectors on the host. It sends slabs and batches of views to the device, and takes about `bytes` there.
 * The body is in src/stream/.
 */
void tl_open_slab_operator(tl_operator *self, tl_vector_space *space, const tl_scan *scan,
                           const tl_grid *grid, tl_model model, int64_t bytes);

/* It takes an operator of zeros. */
void tl_close_operator(tl_operator *self);

void tl_forward(const tl_operator *self, const float *volume, float *projections, tl_views views);
void tl_back(const tl_operator *self, const float *projections, float *volume, tl_views views);

static inline tl_views tl_all_views(const tl_operator *self) { return (tl_views){NULL, self->views}; }

/* What every kind fills in alike. */
tl_operator tl_operator_between(tl_vector_space *space, const tl_scan *scan, const tl_grid *grid);

/* About what a plan takes on a GPU beside its arrays. */
int64_t tl_plan_bytes(int64_t voxels, int64_t views, int64_t pixels);

static inline tl_array tl_volume_array(const tl_vector_space *space, const tl_grid *grid, const float *volume)
{
    return tl_contiguous_array((void *)volume, TL_FLOAT32, space->device,
                               (const int64_t[]){grid->size[2], grid->size[1], grid->size[0]});
}
