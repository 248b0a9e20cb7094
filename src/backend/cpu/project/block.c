#include "backend/cpu/project/block.h"

#include <string.h>

enum { SMALLEST_BRICK = 8, BRICKS_PER_THREAD = 8 };

static int64_t bordered(int64_t size) { return TL_BLOCK_BORDER + size + TL_BLOCK_BORDER; }

/* An odd count spreads the voxels of one x over the cache's sets. */
static int64_t bordered_width(const int64_t size[3]) { return bordered(size[0]) | 1; }

int64_t tl_floats_in_block(const int64_t size[3])
{
    return bordered_width(size) * bordered(size[1]) * bordered(size[2]);
}

tl_block tl_block_in(float *memory, const int64_t first[3], const int64_t size[3], bool voxel_columns)
{
    const int64_t x = voxel_columns ? bordered(size[2]) : 1, y = x * bordered_width(size),
                  z = voxel_columns ? 1 : y * bordered(size[1]);
    return (tl_block){memory + TL_BLOCK_BORDER * (x + y + z),
                      {first[0], first[1], first[2]},
                      {size[0], size[1], size[2]},
                      {x, y, z}};
}

void tl_copy_slice(const tl_block *copy, const float *volume, int64_t z)
{
    const int64_t *size = copy->size;
    float *slice = copy->data + z * copy->stride[2];
    memset(slice - TL_BLOCK_BORDER * (copy->stride[1] + 1), 0, (size_t)copy->stride[2] * sizeof(float));
    for (int64_t y = 0; z >= 0 && z < size[2] && y < size[1]; y++)
        memcpy(slice + y * copy->stride[1], volume + (z * size[1] + y) * size[0],
               (size_t)size[0] * sizeof(float));
}

void tl_write_block(const tl_block *sums, const tl_brick *brick, bool add)
{
    for (int64_t z = 0; z < brick->size[2]; z++)
        for (int64_t y = 0; y < brick->size[1]; y++) {
            const float *from = sums->data + z * sums->stride[2] + y * sums->stride[1];
            float *to = brick->voxels + z * brick->slice_stride + y * brick->line_stride;
            for (int64_t x = 0; x < brick->size[0]; x++) to[x] = add ? to[x] + from[x] : from[x];
        }
}

int64_t tl_size_bricks(const int64_t size[3], int64_t threads, int64_t brick[3])
{
    int64_t count = 0;
    for (int64_t edge = TL_LARGEST_BRICK;
         edge >= SMALLEST_BRICK && count <= (threads - 1) * BRICKS_PER_THREAD; edge /= 2) {
        count = 1;
        for (int axis = 0; axis < 3; axis++) {
            brick[axis] = tl_ceil_div(size[axis], tl_ceil_div(size[axis], edge));
            count *= tl_ceil_div(size[axis], brick[axis]);
        }
    }
    return count;
}

const tl_block *tl_block_of_sums(tl_brick_sums *sums, bool steep)
{
    const tl_brick *brick = sums->brick;
    tl_block *block = &sums->blocks[steep];
    if (block->data) return block;
    const int64_t floats = tl_floats_in_block(brick->size);
    float *memory = brick->sums + steep * floats;
    memset(memory, 0, (size_t)floats * sizeof(float));
    *block = tl_block_in(memory, brick->first, brick->size, !steep);
    return block;
}
