/* What the launchers in the .cu files take. Pointers are to the GPU's memory. */
#pragma once

#include "backend/cuda/device.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Whether the code that this card runs was built with Hopper's copy engine. */
cudaError_t tl_cuda_find_bulk_copies(bool *found);

/* One batch of a back projection. */
typedef struct tl_cuda_backprojection {
    const tl_view_map *maps;
    const float *views;
    int64_t pitch;
    int count, rows, columns;
    float *volume; /* at slice 0 */
    int64_t slice_stride;
    int size[3];
    bool add;
    bool plain;  /* as in tl_backprojection */
    int skipped; /* slices at the start that belong to another slab, and are not stored */
} tl_cuda_backprojection;

/* Reads the views where they lie, or through `texture` if that is not 0. It takes any geometry. */
cudaError_t tl_launch_direct(const tl_cuda_device *gpu, const tl_cuda_backprojection *job,
                             cudaTextureObject_t texture);

/* The bricks, and the room in shared memory for one's footprint on one view. */
typedef struct tl_staged_tiling {
    int brick_depth, pitch, rows;
    int brick_width; /* along x: a power of two from 4 to 64 */
} tl_staged_tiling;

/* It does not depend on where the detector's window lies, so every slab of a volume gets the same. */
tl_staged_tiling tl_choose_staged_tiling(const tl_cuda_device *gpu, const tl_backprojection *problem);

/* The views' address and pitch are multiples of 16 bytes. */
cudaError_t tl_launch_staged(const tl_cuda_device *gpu, const tl_cuda_backprojection *job,
                             tl_map_class map_class, tl_staged_tiling tiling);

/* Copies the views to `aligned`, with a pitch that tl_launch_staged takes, and points the job there. */
cudaError_t tl_launch_align_views(const tl_cuda_device *gpu, tl_cuda_backprojection *job, float *aligned);

typedef struct tl_tensor_tiling {
    int chunks; /* runs of 8 columns in a tile's footprint */
    int span;   /* columns in a block's footprint */
    int groups; /* of slices, packed at one time */
    int64_t scratch_bytes;
} tl_tensor_tiling;

/* For independent slices. False if the voxels are too wide. */
bool tl_fit_tensor(const tl_backprojection *problem, tl_tensor_tiling *tiling);
cudaError_t tl_launch_tensor(const tl_cuda_device *gpu, const tl_cuda_backprojection *job,
                             tl_tensor_tiling tiling, void *scratch);

/* The filter's transform is a first pass of radix 2 to 16, and then passes of radix 16. */
enum { TL_FFT_RADIX = 16 };

TL_INLINE int tl_fft_first_radix(int length)
{
    while (length > TL_FFT_RADIX) length /= TL_FFT_RADIX;
    return length;
}

typedef struct tl_cuda_fft {
    /* For a pass over spans of n, output k of butterfly j is multiplied by twiddles[n + k * n / radix + j].
     */
    float2 *twiddles;
    float *gains; /* the response, as [output of the last pass][its butterfly] */
    float2 *work; /* for rows too long for shared memory; or NULL */
} tl_cuda_fft;

/* It starts as zeros. Free it even after a failure. */
tl_status tl_cuda_fft_init(tl_cuda_fft *fft, tl_context *context, const double *response, int64_t length,
                           tl_error *error);
void tl_cuda_fft_free(tl_cuda_fft *fft, tl_context *context);
/* The size of `work`: 0 if shared memory will do. */
int64_t tl_fft_work_bytes(const tl_cuda_device *gpu, int64_t length);

typedef struct tl_cuda_filtering {
    tl_filtering problem;
    tl_filter_batch batch; /* with its weights and redundancy on the GPU */
    tl_cuda_fft fft;
    unsigned long long *repaired;
} tl_cuda_filtering;

cudaError_t tl_launch_filter(const tl_cuda_device *gpu, const tl_cuda_filtering *job);
cudaError_t tl_launch_sum_frames(const tl_cuda_device *gpu, const tl_array *frames, float scale, float *sum,
                                 bool add);

#ifdef __cplusplus
}
#endif
