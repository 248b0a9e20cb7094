/* Boxes of voxels that rays are traced through: a copy of the volume, or one task's brick. A border spares
 * every step a test for the edge: it holds zeros, or takes what belongs to other bricks. */
#pragma once

#include "backend/cpu/backproject/backprojector.h"

enum { TL_BLOCK_BORDER = 2, TL_LARGEST_BRICK = 64 };

typedef struct tl_block {
    float *data; /* the voxel at `first` */
    int64_t first[3], size[3], stride[3];
} tl_block;

int64_t tl_floats_in_block(const int64_t size[3]);

/* As [y][x][z] in voxel columns, and otherwise as [z][y][x]. */
tl_block tl_block_in(float *memory, const int64_t first[3], const int64_t size[3], bool voxel_columns);

/* For blocks that are [z][y][x]. The first fills a slice of a whole volume's copy, or of its border. */
void tl_copy_slice(const tl_block *copy, const float *volume, int64_t z);
void tl_write_block(const tl_block *sums, const tl_brick *brick, bool add);

/* Sizes bricks so that each thread has several, and returns their count. */
int64_t tl_size_bricks(const int64_t size[3], int64_t threads, int64_t brick[3]);

/* A brick's sums have room for two blocks, which are cleared when they are first asked for. */
typedef struct tl_brick_sums {
    const tl_brick *brick;
    tl_block blocks[2]; /* in voxel columns, and for steep rays */
} tl_brick_sums;

const tl_block *tl_block_of_sums(tl_brick_sums *sums, bool steep);
