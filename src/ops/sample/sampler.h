/* The sampler's plan. */
#pragma once

#include "ops/sample/filters.h"
#include "ops/sample/staging.h"

struct tl_sampler {
    tl_context *context;
    tl_array shape; /* the image's, without its data */
    bool channels, loaded;
    tl_sampling problem;
    tl_filters filters;
    void *state;
    tl_sampler_info info;
    tl_operand image, vectors, values, derivatives, matrix_gradient, transposed;
};

/* Checks the options and the image's size. */
tl_status tl_state_sampling(const tl_context *context, const tl_field *image, int dimensions,
                            const tl_sampler_options *options, tl_sampling *problem, tl_error *error);

/* An image, or an array of values, as the kernels see it. */
tl_field tl_sampler_field(const tl_sampler *plan, const tl_array *array);

/* The type in which kernels read or write values that the caller holds as `type`. */
tl_type tl_sampler_type(const tl_sampler *plan, tl_type type);
