/* One GPU, as a context holds it. */
#pragma once

#include "backend/backend.h"

#include <cuda.h>
#include <cudaTypedefs.h>
#include <cuda_runtime_api.h>
#include <pthread.h>

#ifdef __cplusplus
extern "C" {
#endif

struct tl_helix_backprojection;
struct tl_reducing;

enum { TL_CUDA_LANES = 12 };

/* One thread's way across the host link: it fills one pinned buffer while the other travels. */
typedef struct tl_cuda_lane {
    cudaStream_t stream;
    cudaEvent_t moved[2];
    char *pinned;
} tl_cuda_lane;

/* A ring of the kernels that were last allowed more shared memory. */
typedef struct tl_cuda_allowed {
    const void *kernels[16];
    size_t count;
} tl_cuda_allowed;

typedef struct tl_cuda_block {
    void *memory;
    size_t bytes;
} tl_cuda_block;

/* Memory that was released, and is kept for the next to ask for its size. Oldest first. */
typedef struct tl_cuda_spares {
    pthread_mutex_t lock;
    tl_cuda_block blocks[32];
    int count;
    size_t bytes;
} tl_cuda_spares;

typedef struct tl_cuda_device {
    cudaStream_t stream; /* for all kernels: the caller's, or `own_stream` */
    cudaStream_t own_stream;
    cudaEvent_t last_work;
    tl_cuda_lane lanes[TL_CUDA_LANES];
    tl_cuda_spares spares;
    int multiprocessors;
    int shared_per_block, shared_per_multiprocessor; /* bytes */
    bool bulk_copies;                                /* Hopper's copy engine */
    tl_cuda_allowed allowed_kernels,
        *allowed; /* launchers get a const device, and change the first through the second */

    /* Found at run time, so that the library loads without a driver. */
    PFN_cuTensorMapEncodeTiled_v12000 encode_tensor_map;
    PFN_cuCtxGetCurrent_v4000 get_current;
    PFN_cuCtxSetCurrent_v4000 set_current;
    PFN_cuMemGetAddressRange_v3020 get_address_range;
    CUcontext callers;
} tl_cuda_device;

tl_status tl_cuda_check(cudaError_t result, tl_error *error);
#define TL_CUDA(call) TL_TRY(tl_cuda_check(call, error))

tl_status tl_cuda_allocate(tl_context *context, int64_t bytes, void **memory, tl_error *error);

/* As cudaFree, which may be used in its place: it waits for the whole GPU, and takes NULL. */
void tl_cuda_release(tl_context *context, void *memory);
void tl_cuda_trim(tl_context *context);

/* Allocates a copy of a small table, in order with the kernels. */
tl_status tl_cuda_upload(tl_context *context, const void *table, int64_t bytes, void **memory,
                         tl_error *error);

tl_status tl_cuda_copy(tl_context *context, const tl_array *to, const tl_array *from, tl_error *error);
void tl_cuda_close_lane(tl_cuda_lane *lane);

extern const tl_filter_table tl_cuda_filter;
extern const tl_backprojector_table tl_cuda_backprojector;
extern const tl_projector_table tl_cuda_projector;
extern const struct tl_sampler_table tl_cuda_sampler;
extern const struct tl_matched_filter_table tl_cuda_matched_filter;
extern const struct tl_correction_table tl_cuda_correction;
extern const struct tl_rebin_table tl_cuda_rebin;
extern const struct tl_gradient_table tl_cuda_gradient;
extern const struct tl_adjoint_table tl_cuda_adjoint;
extern const struct tl_pinned_table tl_cuda_pinned;
tl_status tl_cuda_compare(tl_context *context, const struct tl_comparing *job, tl_error *error);
tl_status tl_cuda_remap(tl_context *context, const struct tl_remapping *job, tl_error *error);
tl_status tl_cuda_gridding(tl_context *context, const struct tl_gridding *job, tl_error *error);
tl_status tl_cuda_reduce(tl_context *context, const struct tl_reducing *job, tl_error *error);
tl_status tl_cuda_backproject_helix(tl_context *context, const struct tl_helix_backprojection *job,
                                    tl_error *error);
tl_status tl_cuda_mask(tl_context *context, const struct tl_masking *job, tl_error *error);

#ifdef __cplusplus
}
#endif
