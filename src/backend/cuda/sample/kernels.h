/* What the sampler's launchers take. Pointers are to the GPU's memory. */
#pragma once

#include "backend/cuda/device.h"
#include "backend/sampling.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Points are sorted within each chunk, by the slab of the image that they read. */
enum { TL_SORT_CHUNK = 4096, TL_MOST_SLABS = 255 };

/* Zeros stand for the order of the lattice. */
typedef struct tl_sample_order {
    uint16_t *starts; /* [slabs + 1][chunks]: where each slab's run begins in its chunk */
    unsigned slabs, chunks;
    /* If not NULL, a launch in sorted order runs only where this is true, and any other only where it is
     * false. So the choice between them needs no wait for the GPU. */
    bool *scattered;
} tl_sample_order;

/* A cell is 4 x 2 x 2 samples that overlap its neighbours by one, so that it holds all of a trilinear read.
 */
enum { TL_CELL_WIDTH = 4, TL_CELL_SAMPLES = 16 };

TL_INLINE int64_t tl_cells_in_row(const int64_t size[3])
{
    return ((int)size[0] + TL_CELL_WIDTH - 3) / (TL_CELL_WIDTH - 1);
}
TL_INLINE int64_t tl_cell_count(const int64_t size[3])
{
    return tl_cells_in_row(size) * (size[1] - 1) * (size[2] - 1);
}

/* A position that is farther than this beyond the outer samples takes the fill. */
static inline double tl_reach_of(const tl_sampling *problem)
{
    if (problem->boxed) return 0.5 + TL_TIE;
    return problem->boundary == TL_BOUNDARY_CONSTANT ? tl_tap_count(problem->interpolation) / 2. + TL_TIE
                                                     : DBL_MAX;
}

typedef struct tl_cuda_sampling {
    tl_sampling problem;
    float fill;
    tl_field image;
    const void *cells; /* the image again, as [channel][z][y][cell][sample]; or NULL */
    tl_positions positions;
    tl_field values;
    tl_gradients gradients; /* with NULL for its data if there are none */
    tl_sample_order order;
} tl_cuda_sampling;

cudaError_t tl_launch_read(const tl_cuda_device *gpu, const tl_cuda_sampling *job);
/* These two add to what is there. */
cudaError_t tl_launch_spread(const tl_cuda_device *gpu, const tl_cuda_sampling *job, float *image);
cudaError_t tl_launch_differentiate(const tl_cuda_device *gpu, const tl_cuda_sampling *job,
                                    double *by_matrix);

cudaError_t tl_launch_pack_cells(const tl_cuda_device *gpu, const tl_field *image, void *cells);

/* An affine read of a volume, in tiles of 16 x 16 x `depth` whose boxes are staged in shared memory. */
typedef struct tl_box_tiling {
    int depth;
    bool aligned;             /* the image is in pieces of four floats, each on a boundary of 16 bytes */
    int box[3], pitch, plane; /* in floats */
    double low[3];            /* from a tile's first position to its box's corner */
    /* A piece of the box is needed if, along each of the tile's axes, inverse * (piece - the tile's middle)
     * is within the reach. */
    float inverse[3][3], reach[3];
} tl_box_tiling;

/* The pitches that suited a matrix. They decide only the speed, and take as long to find as a launch. */
typedef struct tl_box_padding {
    tl_affine matrix;
    int box[3], pitch, plane;
} tl_box_padding;

/* False if the job is of another kind, or its boxes are too large. `last` starts as zeros. */
bool tl_fit_boxes(const tl_cuda_device *gpu, const tl_cuda_sampling *job, tl_box_padding *last,
                  tl_box_tiling *tiling);
/* Whether that is likely to be faster than tl_launch_read. */
bool tl_boxes_pay(const tl_cuda_sampling *job, const tl_box_tiling *tiling);
cudaError_t tl_launch_boxes(const tl_cuda_device *gpu, const tl_cuda_sampling *sampling,
                            const tl_box_tiling *tiling);

/* A list of points, and where they go. */
typedef struct tl_cuda_sorting {
    tl_field points;
    int64_t count;
    float slab[4];   /* a point's slab is this times (point, 1) */
    void *sorted;    /* [dimension][chunks * TL_SORT_CHUNK], of the points' type */
    uint16_t *ranks; /* each point's place in its chunk */
    tl_sample_order order;
} tl_cuda_sorting;

/* Sets `order.scattered`: whether neighbours in the list mostly read slabs that are far apart. */
cudaError_t tl_launch_judge_points(const tl_cuda_device *gpu, const tl_cuda_sorting *job);
cudaError_t tl_launch_sort_points(const tl_cuda_device *gpu, const tl_cuda_sorting *job);
/* Moves one element for each point between `listed`, where they are `step` apart, and `sorted`. */
cudaError_t tl_launch_reorder(const tl_cuda_device *gpu, const tl_cuda_sorting *job, size_t element_bytes,
                              void *listed, int64_t step, void *sorted, bool to_sorted);

/* A channel's texture has a rim of one sample along each of the image's dimensions, which holds the boundary.
 */
typedef struct tl_channel_textures {
    cudaTextureObject_t of[TL_MAX_CHANNELS];
} tl_channel_textures;

TL_INLINE int64_t tl_texture_length(const tl_sampling *problem, int axis)
{
    return axis < problem->dimensions ? problem->size[axis] + 2 : 1;
}

cudaError_t tl_launch_fill_texture(const tl_cuda_device *gpu, const tl_cuda_sampling *sampling, int channel,
                                   cudaSurfaceObject_t surface);
cudaError_t tl_launch_read_textures(const tl_cuda_device *gpu, const tl_cuda_sampling *job,
                                    const tl_channel_textures *textures);

cudaError_t tl_launch_line_filter(const tl_cuda_device *gpu, const tl_line_filter *filter,
                                  const tl_field *from, const tl_field *to);
cudaError_t tl_launch_lerp(const tl_cuda_device *gpu, const tl_lerping *job);

#ifdef __cplusplus
}
#endif
