/* The kernels that follow single rays. They take every model and every geometry. */
#pragma once

#include "backend/cuda/project/operators.h"

#ifdef __cplusplus
extern "C" {
#endif

extern const tl_cuda_operator tl_cuda_ray_texture, tl_cuda_ray_forward, tl_cuda_ray_adjoint;

/* For tl_application.shape. Each ends with NULL. */
extern const char *const tl_ray_texture_shapes[], *const tl_ray_forward_shapes[],
                                                      *const tl_ray_adjoint_shapes[];

/* The forward kernel reads a copy of the volume as [y][x][z], with this many zeros on every side. */
enum { TL_RAY_PADDING = 2 };

TL_INLINE int64_t tl_padded_size(const tl_ray_space *space, int axis)
{
    /* Long lines are rounded up, so that every other one starts in the same bank of the cache. */
    const int64_t size = space->size[axis] + (int64_t)2 * TL_RAY_PADDING, half_of_the_banks = 16;
    return axis == 2 && size > 4 * half_of_the_banks ? tl_round_up(size, half_of_the_banks) : size;
}

/* The kernel steps from plane to plane in 32 bits. */
TL_INLINE bool tl_can_pad(const tl_ray_space *space)
{
    return tl_padded_size(space, 0) * tl_padded_size(space, 2) * (int64_t)sizeof(float) <= INT32_MAX;
}

TL_INLINE int64_t tl_padded_bytes(const tl_ray_space *space)
{
    return tl_padded_size(space, 0) * tl_padded_size(space, 1) * tl_padded_size(space, 2) *
           (int64_t)sizeof(float);
}

/* Fills `padded`, whose margins must hold zeros, and projects it. */
cudaError_t tl_launch_ray_forward(const tl_cuda_pair *pair, const tl_application *use, float *padded);

/* The texture holds the volume, and reads as zero beyond it. */
cudaError_t tl_launch_ray_texture(const tl_cuda_pair *pair, const tl_application *use,
                                  cudaTextureObject_t texture);

/* The back projection works out each ray once, into a table that holds a batch of views. */
typedef struct tl_ray_table {
    void *memory;
    int64_t views, bytes;
    double row_margin; /* how many rows a pixel's footprint may lie from its ray */
} tl_ray_table;

/* All but the memory. */
tl_ray_table tl_fit_ray_table(const tl_projection *problem);
cudaError_t tl_launch_ray_adjoint(const tl_cuda_pair *pair, const tl_application *use,
                                  const tl_ray_table *table);

#ifdef __cplusplus
}
#endif
