/* Back projection of independent slices. Lanes are slices, which share their columns and weights.
 * Packing resamples rows to slices, as [column][slice], so an update is two loads and two multiply-adds. */
#pragma once

#include "backend/cpu/backproject/brick.h"

enum {
    SLICES_BRICK = 32,
    SLICES_TILE = 8,   /* a square of voxels, whose footprints in a group stay in the first-level cache */
    SLICES_GROUP = 16, /* views that are summed in registers */
    SLICES_SUMS = 4,   /* vectors of voxels that are summed at once */
    SLICES_MOST_VECTORS = LANES < 16 ? 4 : 2, /* in a voxel column: more would crowd the cache */
    SLICES_TILES = SLICES_BRICK / SLICES_TILE
};

static bool plan_slices(const tl_brick_problem *problem, tl_packing *packing)
{
    if (problem->map_class != TL_MAPS_SLICES || problem->slices * 4 <= LANES) return false;
    packing->brick[0] = packing->brick[1] = SLICES_BRICK;
    packing->brick[2] = packing->pitch =
        even_brick_height(problem->slices, (int64_t)SLICES_MOST_VECTORS * LANES);
    packing->floats = (BORDER + tl_round_up(packing->columns, LANES) + BORDER) * packing->pitch;
    packing->parts = 1;
    packing->by_slab = true;
    return true;
}

static void pack_slices(const tl_packing *packing, const tl_view_part *part, float *packed)
{
    int64_t pitch = packing->pitch;
    for (int64_t z = 0; z < pitch; z += LANES) {
        row_pair pairs[LANES];
        for (int i = 0; i < LANES; i++) pairs[i] = rows_of_slice(packing, part, part->first_slice + z + i);
        for (int64_t column = 0; column < packing->columns; column += LANES) {
            int64_t count = packing->columns - column;
            floats block[LANES];
            for (int i = 0; i < LANES; i++)
                block[i] = load_up_to(pairs[i].pixels[0] + column, count) * pairs[i].weights[0] +
                           load_up_to(pairs[i].pixels[1] + column, count) * pairs[i].weights[1];
            transpose(block);
            for (int i = 0; i < LANES; i++) store(packed + (BORDER + column + i) * pitch + z, block[i]);
        }
    }
}

/* A number for each view of a group. Whole parts are kept apart, so that floats lose nothing to them. */
typedef struct split_numbers {
    VECTOR_ALIGNED int32_t whole[SLICES_GROUP];
    VECTOR_ALIGNED float fraction[SLICES_GROUP];
} split_numbers;

/* Where a brick's voxels land in a group of views. */
typedef struct slices_group {
    split_numbers corner, x_step, y_step;
    const float *data;
    int64_t count, stride;
} slices_group;

KERNEL_INLINE void split_number(split_numbers *numbers, int64_t view, double value)
{
    /* Only the step along an axis of one voxel can be this large, and it is never taken. */
    value = clamp_double(value, -INT32_MAX, INT32_MAX);
    double whole = floor(value);
    numbers->whole[view] = (int32_t)whole;
    numbers->fraction[view] = (float)(value - whole);
}

static slices_group place_slices_group(const tl_packed_views *views, int64_t first, const tl_brick *brick)
{
    slices_group group = {.data = views->data + first * views->stride,
                          .count = tl_min(SLICES_GROUP, views->count - first),
                          .stride = views->stride};
    for (int64_t view = 0; view < group.count; view++) {
        const double *column = views->maps[first + view].column;
        split_number(&group.corner, view,
                     BORDER + tl_linear_form(column, (double)brick->first[0], (double)brick->first[1], 0));
        split_number(&group.x_step, view, column[0]);
        split_number(&group.y_step, view, column[1]);
    }
    return group;
}

/* What a line of a tile reads, as [x][view]: the offset of the left column, and the weight of the right one.
 */
typedef struct slices_taps {
    VECTOR_ALIGNED int32_t offsets[SLICES_TILE * SLICES_GROUP];
    VECTOR_ALIGNED float weights[SLICES_TILE * SLICES_GROUP];
} slices_taps;

KERNEL_INLINE void find_slices_taps(const slices_group *group, int32_t last_column, int first_x, int y,
                                    int vectors, slices_taps *taps)
{
    for (int view = 0; view < SLICES_GROUP; view += LANES) {
        words whole_step = (words)load_ints(group->x_step.whole + view);
        words whole = (words)load_ints(group->corner.whole + view) + whole_step * (uint32_t)first_x +
                      (words)load_ints(group->y_step.whole + view) * (uint32_t)y;
        floats step = load(group->x_step.fraction + view);
        floats start = load(group->corner.fraction + view) + step * (float)first_x +
                       load(group->y_step.fraction + view) * (float)y;
        for (int x = 0; x < SLICES_TILE; x++, whole += whole_step) {
            floats rest = start + step * (float)x;
            ints carried = truncated(rest);
            store_ints(&taps->offsets[x * SLICES_GROUP + view],
                       clamp_ints((ints)(whole + (words)carried), last_column) * (vectors * LANES));
            store(&taps->weights[x * SLICES_GROUP + view], rest - to_floats(carried));
        }
    }
}

/* Shallow voxel columns go several at once, so that enough sums are in flight to hide their latency. */
KERNEL_INLINE int64_t voxel_columns_at_once(int64_t vectors) { return SLICES_SUMS / vectors; }

KERNEL_INLINE void sum_slices_voxel_columns(const slices_group *group, const int32_t *offsets,
                                            const float *weights, int64_t vectors, float *sums)
{
    int64_t voxel_columns = voxel_columns_at_once(vectors);
    floats left[SLICES_SUMS] = {0}, right[SLICES_SUMS] = {0};
    const float *data = group->data;
    for (int64_t view = 0; view < group->count; view++, data += group->stride)
        for (int64_t voxel_column = 0; voxel_column < voxel_columns; voxel_column++) {
            const floats *pixels = (const floats *)(data + offsets[voxel_column * SLICES_GROUP + view]);
            floats weight = load_splat(weights + voxel_column * SLICES_GROUP + view);
            for (int64_t i = 0; i < vectors; i++) {
                left[voxel_column * vectors + i] += pixels[i] * (1 - weight);
                right[voxel_column * vectors + i] += pixels[vectors + i] * weight;
            }
        }
    for (int64_t i = 0; i < voxel_columns * vectors; i++)
        store(sums + i * LANES, load(sums + i * LANES) + (left[i] + right[i]));
}

KERNEL_INLINE void sum_slices_lines(const tl_packing *packing, const slices_group *group,
                                    const tl_brick *brick, int tile, int vectors)
{
    int first_x = tile % SLICES_TILES * SLICES_TILE, first_y = tile / SLICES_TILES * SLICES_TILE;
    int64_t width = tl_min(SLICES_TILE, brick->size[0] - first_x), height = (int64_t)vectors * LANES;
    for (int y = first_y; y < tl_min(first_y + SLICES_TILE, brick->size[1]); y++) {
        slices_taps taps;
        find_slices_taps(group, (int32_t)packing->columns + BORDER, first_x, y, vectors, &taps);
        for (int64_t x = 0; x < width; x += voxel_columns_at_once(vectors))
            sum_slices_voxel_columns(group, taps.offsets + x * SLICES_GROUP, taps.weights + x * SLICES_GROUP,
                                     vectors, brick->sums + (y * SLICES_BRICK + first_x + x) * height);
    }
}

KERNEL_APART void sum_slices_tile(const tl_packing *packing, const slices_group *group, const tl_brick *brick,
                                  int tile)
{
    int64_t vectors = packing->pitch / LANES;
    if (vectors == 1)
        sum_slices_lines(packing, group, brick, tile, 1);
    else if (vectors == SLICES_MOST_VECTORS)
        sum_slices_lines(packing, group, brick, tile, SLICES_MOST_VECTORS);
    else if (vectors == 2)
        sum_slices_lines(packing, group, brick, tile, 2);
    else
        sum_slices_lines(packing, group, brick, tile, SLICES_MOST_VECTORS - 1);
}

static void prefetch_slices(const tl_packing *packing, const tl_packed_views *views, int64_t view,
                            const tl_brick *brick)
{
    const double *column = views->maps[view].column, half = (SLICES_BRICK - 1) / 2.0;
    double middle =
        BORDER + tl_linear_form(column, (double)brick->first[0] + half, (double)brick->first[1] + half, 0);
    double reach = half * (fabs(column[0]) + fabs(column[1])), end = (double)(packing->columns + BORDER);
    if (reach > 4 * SLICES_BRICK) return; /* voxels this coarse skip most columns */
    int64_t first = (int64_t)clamp_double(middle - reach, 0, end);
    int64_t count = (int64_t)clamp_double(middle + reach + 2, 0, end) - first;
    prefetch_floats(views->data + view * views->stride + first * packing->pitch, count * packing->pitch);
}

static void backproject_slices(const tl_packing *packing, const tl_packed_views *views, const tl_brick *brick)
{
    _Static_assert(SLICES_TILES * SLICES_TILES == SLICES_GROUP, "each tile prefetches one view");
    for (int64_t first = 0; first < views->count; first += SLICES_GROUP) {
        slices_group group = place_slices_group(views, first, brick);
        for (int tile = 0; tile < SLICES_TILES * SLICES_TILES; tile++) {
            int64_t coming = first + SLICES_GROUP + tile;
            if (coming < views->count) prefetch_slices(packing, views, coming, brick);
            sum_slices_tile(packing, &group, brick, tile);
        }
    }
    write_voxel_columns(packing, brick);
}

static const tl_brick_kernel slices_kernel = {"slices", plan_slices, pack_slices, backproject_slices};
