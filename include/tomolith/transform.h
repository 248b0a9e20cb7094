/* Transforms that need not be affine, and label maps that move smoothly. docs/resampling.md is the guide. */
#ifndef TOMOLITH_TRANSFORM_H
#define TOMOLITH_TRANSFORM_H

#include "sample.h"

/* Affine maps, B-splines and displacement fields, one after another. As in ITK, it takes a point of the
 * output to a point of the input, in LPS millimetres. Any number of threads may use it at once. */
typedef struct tl_transform tl_transform;

/* A matrix of 3 x 4 or 4 x 4 as text or .npy, or an ITK transform file (.tfm, .txt, .mat or .h5). */
TL_API tl_status tl_transform_load(const char *path, tl_transform **transform, tl_error *error);
TL_API void tl_transform_free(tl_transform *transform);

/* Gives the product of its affine steps, which is for tl_regrid. Returns whether it has no others. */
TL_API bool tl_transform_matrix(const tl_transform *transform, tl_affine *matrix);

/* Moves `count` points of x, y and z, in place. */
TL_API void tl_transform_points(const tl_transform *transform, double *points, int64_t count);

/* Adds what the transform does beyond its matrix to the displacements of voxels at `placement`. The matrix
 * then takes each displaced voxel to where the transform took it. `displacement` is float32 on the host, as
 * [z][y][x][2 or 3], and is often zero to begin with. */
TL_API tl_status tl_transform_displacements(tl_context *context, const tl_transform *transform,
                                            const tl_affine *placement, const tl_array *displacement,
                                            tl_error *error);

/* As tl_resample, for labels of any type. Each voxel takes the label with the greatest linear weight, or the
 * lowest of several, as by ITK's LabelLinear. It runs on the host, where all its arrays are. `image` and
 * `output` are [z][y][x]. Of `sampler` it takes the boundary, where constant means box, and the fill. */
TL_API tl_status tl_resample_labels(tl_context *context, const tl_array *image,
                                    const tl_sampler_options *sampler, const tl_array *output,
                                    const tl_resample_options *options, tl_error *error);

#endif
