/* What the back projection kernels share. */
#pragma once

#include "backend/cpu/backproject/backprojector.h"
#include "backend/cpu/simd/vector.h"

/* Zero pixels on each side of a packed view. A position clamped into them reads nothing else,
 * so no kernel tests for the detector's edge. */
enum { BORDER = 2 };

static inline bool misses_detector(const tl_packing *packing, const tl_footprint *footprint)
{
    return footprint->column.high <= -1 || footprint->column.low >= (double)packing->columns ||
           footprint->row.high <= -1 || footprint->row.low >= (double)packing->rows;
}

/* The two rows that a slice lies between. One beyond the detector has no weight. */
typedef struct row_pair {
    const float *pixels[2];
    float weights[2];
} row_pair;

static row_pair rows_of_slice(const tl_packing *packing, const tl_view_part *part, int64_t slice)
{
    const tl_view_map *map = part->map;
    double row = tl_linear_form(map->row, 0, 0, (double)slice) / map->depth[3];
    row = clamp_double(row, -1, (double)packing->rows);
    row_pair pair;
    for (int i = 0; i < 2; i++) {
        int64_t whole = (int64_t)floor(row) + i, inside = tl_clamp(whole, 0, packing->rows - 1);
        pair.pixels[i] = part->pixels + inside * part->pitch;
        pair.weights[i] = whole == inside ? (float)(1 - fabs(row - (double)whole)) : 0;
    }
    return pair;
}

/* Into the second-level cache. */
KERNEL_INLINE void prefetch_floats(const float *first, int64_t count)
{
    for (int64_t i = 0; i < count; i += LINE_FLOATS) __builtin_prefetch(first + i, 0, 2);
}

KERNEL_INLINE float *brick_line(const tl_brick *brick, int64_t y, int64_t z)
{
    return brick->voxels + z * brick->slice_stride + y * brick->line_stride;
}

KERNEL_INLINE void write_voxels(const tl_brick *brick, int64_t x, int64_t y, int64_t z, floats sums)
{
    float *voxels = brick_line(brick, y, z) + x;
    int64_t count = brick->size[0] - x;
    store_up_to(voxels, brick->add ? sums + load_up_to(voxels, count) : sums, count);
}

/* Writes out sums that are held as [y][x][z]. They are transposed where they lie, and then written a slice at
 * a time, because the same place in many slices can fall in one cache set. */
static void write_voxel_columns(const tl_packing *packing, const tl_brick *brick)
{
    int64_t width = packing->brick[0], height = packing->brick[2];
    for (int64_t y = 0; y < brick->size[1]; y++)
        for (int64_t x = 0; x < brick->size[0]; x += LANES)
            for (int64_t z = 0; z < brick->size[2]; z += LANES) {
                float *corner = brick->sums + (y * width + x) * height + z;
                floats block[LANES];
                for (int i = 0; i < LANES; i++) block[i] = load(corner + i * height);
                transpose(block);
                for (int i = 0; i < LANES; i++) store(corner + i * height, block[i]);
            }
    for (int64_t z = 0; z < brick->size[2]; z++) {
        const float *slice = brick->sums + z % LANES * height + z / LANES * LANES;
        for (int64_t y = 0; y < brick->size[1]; y++) {
            if (z + 2 < brick->size[2]) prefetch_floats(brick_line(brick, y, z + 2), brick->size[0]);
            for (int64_t x = 0; x < brick->size[0]; x += LANES)
                write_voxels(brick, x, y, z, load(slice + (y * width + x) * height));
        }
    }
}

/* The height of bricks of at most `most` slices that wastes the fewest lanes. */
static inline int64_t even_brick_height(int64_t slices, int64_t most)
{
    return tl_round_up(tl_ceil_div(slices, tl_ceil_div(slices, most)), LANES);
}
