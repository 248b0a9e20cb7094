#include "robustness/faults.h"

#include <cuda_runtime_api.h>

/* Handles of textures and surfaces are small numbers, which other kinds may share, so these only count. */
static char any_texture, any_surface;

#define MAKE(resource, call)                                                                                 \
    const cudaError_t result = FAILS(MEMORY) ? cudaErrorMemoryAllocation : (call);                           \
    if (result == cudaSuccess) note_held(resource);                                                          \
    return result

#define RELEASE(resource, call)                                                                              \
    note_released(resource);                                                                                 \
    return call

cudaError_t __wrap_cudaMalloc(void **memory, size_t bytes) { MAKE(*memory, cudaMalloc(memory, bytes)); }
cudaError_t __wrap_cudaFree(void *memory) { RELEASE(memory, cudaFree(memory)); }
cudaError_t __wrap_cudaMallocHost(void **memory, size_t bytes)
{
    MAKE(*memory, cudaMallocHost(memory, bytes));
}
cudaError_t __wrap_cudaFreeHost(void *memory) { RELEASE(memory, cudaFreeHost(memory)); }

cudaError_t __wrap_cudaMalloc3DArray(cudaArray_t *array, const struct cudaChannelFormatDesc *format,
                                     struct cudaExtent extent, unsigned flags)
{
    MAKE(*array, cudaMalloc3DArray(array, format, extent, flags));
}

cudaError_t __wrap_cudaFreeArray(cudaArray_t array) { RELEASE(array, cudaFreeArray(array)); }
cudaError_t __wrap_cudaStreamCreate(cudaStream_t *stream) { MAKE(*stream, cudaStreamCreate(stream)); }

cudaError_t __wrap_cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags)
{
    MAKE(*stream, cudaStreamCreateWithFlags(stream, flags));
}

cudaError_t __wrap_cudaStreamDestroy(cudaStream_t stream) { RELEASE(stream, cudaStreamDestroy(stream)); }

cudaError_t __wrap_cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags)
{
    MAKE(*event, cudaEventCreateWithFlags(event, flags));
}

cudaError_t __wrap_cudaEventDestroy(cudaEvent_t event) { RELEASE(event, cudaEventDestroy(event)); }

cudaError_t __wrap_cudaCreateTextureObject(cudaTextureObject_t *texture,
                                           const struct cudaResourceDesc *resource,
                                           const struct cudaTextureDesc *reading,
                                           const struct cudaResourceViewDesc *view)
{
    MAKE(&any_texture, cudaCreateTextureObject(texture, resource, reading, view));
}

cudaError_t __wrap_cudaDestroyTextureObject(cudaTextureObject_t texture)
{
    RELEASE(texture ? &any_texture : NULL, cudaDestroyTextureObject(texture));
}

cudaError_t __wrap_cudaCreateSurfaceObject(cudaSurfaceObject_t *surface,
                                           const struct cudaResourceDesc *resource)
{
    MAKE(&any_surface, cudaCreateSurfaceObject(surface, resource));
}

cudaError_t __wrap_cudaDestroySurfaceObject(cudaSurfaceObject_t surface)
{
    RELEASE(surface ? &any_surface : NULL, cudaDestroySurfaceObject(surface));
}
