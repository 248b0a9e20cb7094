/* Reading a batch of images between their samples, as a layer of a network does. docs/resampling.md is the
 * guide.
 *
 * These calls need no plan. Their arrays lie on the context's device, and on a GPU they only queue their
 * work. Inputs and values have any strides. An input may have one item, which then serves the whole batch.
 *
 *   image    [item][channel], and then [x], [y][x] or [z][y][x]
 *   points   [item], a lattice of one to three axes, and then [dimension], x first
 *   values   [item][channel], and then the lattice
 *
 * Images, values and weights are float32 or float16, each as it likes, and points may also be float64. A
 * nearest read takes any type, if the values have it too. Sums are in float32. */
#ifndef TOMOLITH_GRID_SAMPLE_H
#define TOMOLITH_GRID_SAMPLE_H

#include "sample.h"

typedef enum tl_grid_coordinates {
    TL_GRID_COORDINATES_INDEX = 0,
    TL_GRID_COORDINATES_NORMALIZED = 1, /* -1 and 1 are the outer faces of the first and last voxels */
    TL_GRID_COORDINATES_ALIGNED = 2,    /* -1 and 1 are their centres */
    /* Sample i of the lattice is read at the index matrix * (i, 1) + points[i]. The points may be NULL. */
    TL_GRID_COORDINATES_DISPLACEMENT = 3
} tl_grid_coordinates;

typedef struct tl_grid_sample_options {
    size_t size;
    tl_interpolation interpolation; /* the cubic spline needs a contiguous image, and not of bfloat16 */
    tl_boundary boundary;
    tl_grid_coordinates coordinates;
    double fill;
    /* For displacements: [item][dimension][the lattice's axes + 1], in float32 or float64; or NULL for the
     * identity. They may lie on the host even beside a GPU, and each item then takes a launch of its own. */
    const tl_array *matrices;
    /* Reads the derivative of this order by the points' x, y and z. Not for nearest reads. */
    int32_t derivative[3];
    /* The rules of PyTorch's grid_sample, for normalized and aligned points. Cubic is Keys' convolution with
     * a = -0.75, a tie goes to the even index, positions are rounded to the points' precision or to float32,
     * and the other reads clamp or reflect the position and not the taps. */
    bool pytorch;
    bool bfloat16; /* arrays of uint16 hold bfloat16, and count as floats */
    bool
        repeatable; /* on a GPU, add up in a way that gives the same bits at each run, as a CPU always does */

    /* Memory on the device, on a boundary of 16 bytes, that the call may use until its work is done. With
     * NULL, a call that needs some allocates it, and then waits for the device. */
    void *workspace;
    int64_t workspace_bytes;
    /* If not NULL, the call only checks its arguments, and leaves here the bytes of workspace that it needs.
     * They do not depend on the arrays' data, which may be NULL. */
    int64_t *needed_bytes;
} tl_grid_sample_options;

static inline tl_grid_sample_options tl_grid_sample_defaults(void)
{
    tl_grid_sample_options options;
    memset(&options, 0, sizeof options);
    options.size = sizeof options;
    return options;
}

TL_API tl_status tl_grid_sample(tl_context *context, const tl_array *image, const tl_array *points,
                                const tl_array *values, const tl_grid_sample_options *options,
                                tl_error *error);

/* The gradients of the sum of `weights` times the values, in one pass. It overwrites each that is not NULL.
 *
 *   by_image     float32, of the image's shape, and contiguous or, but for the spline, with its channels last
 *   by_points    contiguous float32, of the points' shape, with an item for each of the weights'
 *   by_matrices  contiguous float64, of the matrices' shape, likewise
 *
 * `image` may be NULL if only `by_image` is wanted. */
TL_API tl_status tl_grid_sample_gradients(tl_context *context, const tl_array *image, const tl_array *points,
                                          const tl_array *weights, const tl_array *by_image,
                                          const tl_array *by_points, const tl_array *by_matrices,
                                          const tl_grid_sample_options *options, tl_error *error);

#endif
