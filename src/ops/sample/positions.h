/* Turns a call's points, matrix or displacements into the kernels' positions. */
#pragma once

#include "ops/sample/sampler.h"

/* Each checks `values` as well, and brings its vectors to the device. */
tl_status tl_positions_of_points(tl_sampler *plan, const tl_array *points, const tl_array *values,
                                 const tl_sample_options *options, tl_positions *positions, tl_error *error);
tl_status tl_positions_of_grid(tl_sampler *plan, const tl_array *values, const tl_resample_options *options,
                               tl_positions *positions, tl_error *error);

/* An array whose last axis holds each vector's components. */
tl_field tl_vector_field(const tl_array *array);
