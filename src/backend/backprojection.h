/* Voxel-driven back projection. Each voxel sums, over the views, the bilinear interpolation of the view
 * where the voxel lands, over its depth squared. Pixels beyond the detector are zero. */
#pragma once

#include "geometry/view_map.h"
#include <tomolith/reconstruct.h>

enum { TL_MAX_BATCH = 256 };

typedef struct tl_backprojection {
    const tl_view_map *maps; /* on the host, for as long as the back projector lives; depths are positive */
    tl_map_class map_class;
    bool plain; /* no division by the depth squared; only with TL_MAPS_GENERAL */
    int64_t views, rows, columns;
    int64_t size[3]; /* x, y, z */
    int64_t batch;   /* the most views in one run, up to TL_MAX_BATCH */
    /* Of a slab; or zeros. Its rounding is the whole's, as it takes the same kernel and the same bricks. */
    int64_t first_slice, whole_slices, whole_batch;
    tl_precision precision;
    /* May be NULL. Where a run takes long, it tells this its share of all the views, often and on the
     * caller's thread. False ends the run with TL_CANCELLED. */
    tl_progress progress;
    void *progress_user;
} tl_backprojection;

/* Kernels take any pitch, but a multiple of this can save them a copy. */
enum { TL_PITCH_MULTIPLE = 16 };

/* Some of the views, in device memory, as [count][rows][pitch]. Every value is finite. */
typedef struct tl_view_batch {
    const float *data;
    int64_t pitch; /* at least the columns; what lies between the two is never read as a pixel */
    int64_t first, count;
} tl_view_batch;

typedef struct tl_backprojector_table {
    /* No run after the first takes more memory. `kernel` receives a static name, for people. */
    tl_status (*create)(tl_context *context, const tl_backprojection *problem, void **state,
                        const char **kernel, tl_error *error);
    /* `volume` is contiguous, in device memory. Without `add`, what it held does not matter. */
    tl_status (*run)(void *state, const tl_view_batch *batch, float *volume, bool add, tl_error *error);
    void (*destroy)(void *state); /* takes NULL */
} tl_backprojector_table;
