/* The sampler's rules one sample at a time, in double. The reference is made of these, and the CPU's kernels
 * leave their rare cases to them. */
#pragma once

#include "backend/backend.h"
#include "backend/sampling.h"

/* The state of a sampler whose only layout is "linear". */
typedef struct tl_host_sampler {
    tl_context *context;
    tl_sampler_info *info;
    tl_sampling problem;
    tl_field image;
} tl_host_sampler;

tl_status tl_host_sampler_init(tl_host_sampler *sampler, tl_context *context, const tl_sampling *problem,
                               tl_sampler_info *info, tl_error *error);

typedef struct tl_axis_taps {
    int count;
    int64_t index[4]; /* folded */
    double weight[4], slope[4];
} tl_axis_taps;

typedef struct tl_stencil {
    tl_axis_taps axes[3];
} tl_stencil;

/* False where the sample at `at` takes the fill whatever the image holds. */
bool tl_find_stencil(const tl_sampling *problem, const tl_positions *positions, const int64_t at[3],
                     tl_stencil *stencil);

/* Every channel of one sample. `gradients` may be NULL. */
void tl_read_one(const tl_host_sampler *sampler, const tl_positions *positions, const int64_t at[3],
                 const tl_field *values, const tl_gradients *gradients);

/* Stores one sample's part of `by_vectors`, which may be NULL, and adds its part to `by_matrix`. */
void tl_differentiate_one(const tl_host_sampler *sampler, const tl_positions *positions, const int64_t at[3],
                          const tl_field *weights, double by_matrix[12], const tl_field *by_vectors);

void tl_lerp_one(const tl_lerping *problem, int64_t index);

tl_status tl_reference_grid_sample(tl_context *context, const struct tl_grid_sampling *job, tl_error *error);
