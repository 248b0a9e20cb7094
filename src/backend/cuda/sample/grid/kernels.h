/* What the launchers of the sampler for batches take. */
#pragma once

#include "backend/cells.h"
#include "backend/cuda/device.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { TL_GRID_THREADS = 256, TL_GRID_REPEATS = 4 };

/* A block takes a tile of one item's lattice, and a part of the channels. */
typedef struct tl_grid_tiling {
    int lane_shift;           /* 2^this neighbouring threads share a sample, and take its channels in turn */
    int shift[3];             /* and the block has 2^shift samples at a time along each axis */
    int repeats;              /* samples of each thread */
    int length[3], stride[3]; /* of a tile, and from one of a thread's samples to the next */
    int axis;                 /* where that is not 0 */
    int part_channels;
    unsigned counts[4]; /* of tiles along each axis, and of parts */
    uint64_t inverses[4];
    int64_t item_blocks;
} tl_grid_tiling;

/* Sums as 64-bit integers, whose order does not change them. */
typedef struct tl_fixed_sums {
    long long *sums;   /* laid out as the image's gradient is; or NULL for sums of floats */
    unsigned *largest; /* for each image and channel, the bits of the largest finite weight */
    int headroom;      /* no sum is over 2^this times that weight */
} tl_fixed_sums;

/* Steps are in bytes. A kernel with one channel has little time for each sample, so they are ready to add. */
typedef struct tl_grid_array {
    char *data;
    int64_t item_step, channel_step;
    int64_t next_channel, next_sample; /* of a thread */
    int step[3];
    tl_type type;
} tl_grid_array;

/* Where floats find a position: a vector is rounded to (vector + before) * round_scale + after, and then
 * times `scale` plus `shift` plus the sample's index times `by_index`. */
typedef struct tl_grid_axis {
    float round_scale, after, scale, shift;
    int by_index;
    unsigned plain_cells; /* from `first_plain_cell`, in which no rule moves a position */
} tl_grid_axis;

/* The image and its gradient have rows without gaps, and offsets in an item's channel fit an int. */
typedef struct tl_smooth_tiles {
    int box_cells; /* the most in one box; 0 if no tile is smooth */
    tl_type type;
    unsigned inverses[4];
    int vector_step[3], value_step[3]; /* in elements */
    int lowest_cell, highest_cell[3];
    bool in_quads; /* as a tl_cuda_grid's, for the image too */
} tl_smooth_tiles;

typedef struct tl_cuda_grid {
    tl_grid_tiling tiling;
    tl_smooth_tiles smooth;
    int shared_bytes;
    int size[3], channels, items;
    tl_grid_array image, vectors, values, by_vectors;
    int plane_step[2]; /* of the image, in elements */

    tl_grid_axis axes[3];
    float before;
    int first_plain_cell;
    bool in_floats;
    tl_affine matrix; /* otherwise, as in tl_positions, of the rounded vector */
    double basis[3][3];
    tl_items matrices;

    tl_cell_rules rules;
    float gradient_scale[3];
    float plane_fill;   /* what a plane outside the image gives */
    uint64_t fill_bits; /* in the values' type */

    tl_items by_image;
    float largest_weight; /* of any tap */
    int box_cells;        /* that fit in shared memory */
    bool in_quads; /* the image's gradient is in pieces of four floats, each on a boundary of 16 bytes */
    tl_fixed_sums fixed;
    double *matrix_parts; /* [block][3][4]; or NULL */
} tl_cuda_grid;

/* Refuses what the kernels' 32-bit indices cannot reach. */
tl_status tl_check_grid_limits(const tl_grid_sampling *job, tl_error *error);
/* The job's matrices are on the GPU. */
tl_cuda_grid tl_plan_grid(const tl_cuda_device *gpu, const tl_grid_sampling *job);

cudaError_t tl_launch_grid_read(const tl_cuda_device *gpu, const tl_cuda_grid *grid);
/* It adds to the image's gradient, and to that of the vectors if the channels are in several parts. */
cudaError_t tl_launch_grid_backward(const tl_cuda_device *gpu, const tl_cuda_grid *grid);

/* Before and after that. The first needs zeros, and the second adds. */
cudaError_t tl_launch_find_largest_weights(const tl_cuda_device *gpu, const tl_cuda_grid *grid);
cudaError_t tl_launch_add_fixed_sums(const tl_cuda_device *gpu, const tl_cuda_grid *grid, int64_t count);
cudaError_t tl_launch_add_matrix_parts(const tl_cuda_device *gpu, const tl_cuda_grid *grid, int columns,
                                       double *by_matrices);

#ifdef __cplusplus
}
#endif
