/* What the ray kernels keep between runs. */
#include "backend/cuda/project/ray_kernels.h"

#include "core/memory.h"

#include <stdlib.h>

enum { LONGEST_TEXTURE = 16384 };

static bool suits_all(const tl_cuda_pair *pair)
{
    (void)pair;
    return true;
}

static tl_status create_padded(const tl_cuda_pair *pair, void **state, tl_error *error)
{
    const tl_ray_space *space = &pair->problem.rays->space;
    if (!tl_can_pad(space))
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "a plane of this volume is over 2 GiB, which is too large for the GPU: use the CPU");
    int64_t bytes = tl_padded_bytes(space);
    TL_TRY(tl_cuda_allocate(pair->context, bytes, state, error));
    return tl_cuda_check(cudaMemsetAsync(*state, 0, (size_t)bytes, pair->gpu->stream), error);
}

static tl_status run_padded(const tl_cuda_pair *pair, void *state, const tl_application *use, tl_error *error)
{
    return tl_cuda_check(tl_launch_ray_forward(pair, use, state), error);
}

static void destroy_padded(void *state) { cudaFree(state); }

const tl_cuda_operator tl_cuda_ray_forward = {"rays",     tl_ray_forward_shapes, suits_all, create_padded,
                                              run_padded, destroy_padded,        false};

typedef struct volume_texture {
    cudaArray_t array;
    cudaTextureObject_t texture;
} volume_texture;

static bool suits_texture(const tl_cuda_pair *pair)
{
    const int64_t *size = pair->problem.rays->space.size;
    return pair->problem.options.precision == TL_PRECISION_TEXTURE &&
           tl_max(size[0], tl_max(size[1], size[2])) <= LONGEST_TEXTURE;
}

static struct cudaExtent extent_of(const tl_cuda_pair *pair)
{
    const int64_t *size = pair->problem.rays->space.size;
    return (struct cudaExtent){(size_t)size[0], (size_t)size[1], (size_t)size[2]};
}

static tl_status create_texture(const tl_cuda_pair *pair, void **state, tl_error *error)
{
    volume_texture *self = *state = tl_allocate(1, sizeof *self, error);
    if (!self) return TL_ERROR_MEMORY;
    const struct cudaChannelFormatDesc floats = {.x = 32, .f = cudaChannelFormatKindFloat};
    TL_CUDA(cudaMalloc3DArray(&self->array, &floats, extent_of(pair), cudaArrayDefault));
    const struct cudaResourceDesc resource = {.resType = cudaResourceTypeArray,
                                              .res.array.array = self->array};
    const struct cudaTextureDesc reading = {
        .addressMode = {cudaAddressModeBorder, cudaAddressModeBorder, cudaAddressModeBorder},
        .filterMode = pair->problem.options.interpolation == TL_INTERPOLATION_NEAREST ? cudaFilterModePoint
                                                                                      : cudaFilterModeLinear};
    return tl_cuda_check(cudaCreateTextureObject(&self->texture, &resource, &reading, NULL), error);
}

static tl_status run_texture(const tl_cuda_pair *pair, void *state, const tl_application *use,
                             tl_error *error)
{
    const volume_texture *self = state;
    const struct cudaExtent extent = extent_of(pair);
    const struct cudaMemcpy3DParms copy = {
        .srcPtr = {use->volume, extent.width * sizeof(float), extent.width, extent.height},
        .dstArray = self->array,
        .extent = extent,
        .kind = cudaMemcpyDeviceToDevice};
    TL_CUDA(cudaMemcpy3DAsync(&copy, pair->gpu->stream));
    return tl_cuda_check(tl_launch_ray_texture(pair, use, self->texture), error);
}

static void destroy_texture(void *state)
{
    volume_texture *self = state;
    if (!self) return;
    if (self->texture) cudaDestroyTextureObject(self->texture);
    cudaFreeArray(self->array);
    free(self);
}

const tl_cuda_operator tl_cuda_ray_texture = {"rays through a texture",
                                              tl_ray_texture_shapes,
                                              suits_texture,
                                              create_texture,
                                              run_texture,
                                              destroy_texture,
                                              false};

static tl_status create_table(const tl_cuda_pair *pair, void **state, tl_error *error)
{
    const tl_ray_space *space = &pair->problem.rays->space;
    if (space->rows * space->columns > INT32_MAX / 2)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "a view of this scan is over 4 GiB, which is too large for the GPU: use the CPU");
    tl_ray_table *table = *state = tl_allocate(1, sizeof *table, error);
    if (!table) return TL_ERROR_MEMORY;
    *table = tl_fit_ray_table(&pair->problem);
    return tl_cuda_allocate(pair->context, table->bytes, &table->memory, error);
}

static tl_status run_table(const tl_cuda_pair *pair, void *state, const tl_application *use, tl_error *error)
{
    return tl_cuda_check(tl_launch_ray_adjoint(pair, use, state), error);
}

static void destroy_table(void *state)
{
    tl_ray_table *table = state;
    if (table) cudaFree(table->memory);
    free(table);
}

const tl_cuda_operator tl_cuda_ray_adjoint = {
    "rays into bricks", tl_ray_adjoint_shapes, suits_all, create_table, run_table, destroy_table, false};
