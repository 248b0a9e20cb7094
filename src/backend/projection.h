/* Matched projector pairs. reference/ray_weights.c defines each model's weights, and the back projection uses
 * the very same ones. Voxels beyond the volume are zero. */
#pragma once

#include "geometry/rays.h"
#include <tomolith/project.h>

typedef struct tl_projection {
    const tl_rays *rays;          /* on the host, for as long as the pair lives */
    tl_projector_options options; /* checked, with the model decided */
    int64_t usual_views;          /* in one use; there is no gain from scratch for more */
} tl_projection;

/* One use of a pair. Both arrays are contiguous, in device memory. */
typedef struct tl_application {
    float *volume;
    float *projections; /* [count][rows][columns] */
    const int64_t
        *views;    /* on the host, and free again on return: the scan's view for each; they may repeat */
    int64_t count; /* at least 1 */
    bool add;      /* without it, what the output held does not matter */
    int shape;     /* which of the kernel's block shapes to use; 0 is the best */
    /* Only a GPU is given more than one item. The strides are from item to item. */
    int64_t items, volume_stride, projection_stride;
} tl_application;

typedef struct tl_projector_table {
    /* Names its kernels in `info`. */
    tl_status (*create)(tl_context *context, const tl_projection *problem, void **state,
                        tl_projector_info *info, tl_error *error);
    /* Only the first run in each direction may allocate, and on a GPU none waits for the device. For the
     * joseph and distance models, the same input gives the same bits. */
    tl_status (*forward)(void *state, const tl_application *use, tl_error *error);
    tl_status (*back)(void *state, const tl_application *use, tl_error *error);
    void (*destroy)(void *state); /* takes NULL */
    /* For benchmarks: the names of the block shapes, ending with NULL. Only a GPU has this. */
    const char *const *(*shapes)(const void *state, bool forward);
} tl_projector_table;
