/* Back projection of a few slices that each land on one row: a sinogram, or a fan beam. Lanes run along x,
 * and the lines of a tile share one window of the row. */
#pragma once

#include "backend/cpu/backproject/brick.h"
#include "backend/cpu/simd/permute_lerp.h"

enum {
    PLANAR_WIDTH = 64,
    PLANAR_LINES = 32,
    PLANAR_TILE_LINES = 4, /* of LANES voxels */
    PLANAR_TILES = PLANAR_WIDTH / LANES * (PLANAR_LINES / PLANAR_TILE_LINES),
    PLANAR_FAR = 64 /* more pairs than a window holds */
};

/* 1 / (1 - change), or a little more, for a relative change in depth of up to 0.2. */
KERNEL_INLINE double growth_in_tile(double change) { return 1 + 1.25 * change; }

static bool plan_planar(const tl_brick_problem *problem, tl_packing *packing)
{
    double diagonal = hypot(LANES - 1, PLANAR_TILE_LINES - 1), change = diagonal * problem->depth_per_voxel;
    if (!problem->slices_land_on_rows || problem->slices >= LANES || change > 0.2 ||
        !fits_window(diagonal * problem->columns_per_voxel / 2 * growth_in_tile(change), true))
        return false;
    packing->brick[0] = PLANAR_WIDTH;
    packing->brick[1] = PLANAR_LINES;
    packing->brick[2] = 1;
    packing->pitch = half_pitch(packing->columns);
    packing->floats = 2 * packing->pitch + WINDOW_GAP;
    packing->parts = 1;
    packing->by_slab = true;
    return true;
}

/* As [even, odd][pair], and doubled for add_half_value. */
static void pack_planar(const tl_packing *packing, const tl_view_part *part, float *packed)
{
    row_pair rows = rows_of_slice(packing, part, part->first_slice);
    for (int64_t parity = 0; parity < 2; parity++) {
        float *restrict to = packed + parity * packing->pitch + WINDOW_GAP;
        for (int64_t column = parity; column < packing->columns; column += 2)
            *to++ = 2 * (rows.pixels[0][column] * rows.weights[0] + rows.pixels[1][column] * rows.weights[1]);
    }
}

/* The first voxel of each tile in a brick. Beyond `count` they repeat the first, as whole vectors are placed.
 */
typedef struct planar_tiles {
    VECTOR_ALIGNED double x[PLANAR_TILES], y[PLANAR_TILES];
    int count;
} planar_tiles;

static planar_tiles select_tiles(const tl_brick *brick)
{
    planar_tiles tiles = {.count = 0};
    for (int i = 0; i < PLANAR_TILES; i++) {
        tiles.x[i] = (double)brick->first[0];
        tiles.y[i] = (double)brick->first[1];
    }
    for (int64_t y = 0; y < brick->size[1]; y += PLANAR_TILE_LINES)
        for (int64_t x = 0; x < brick->size[0]; x += LANES, tiles.count++) {
            tiles.x[tiles.count] += (double)x;
            tiles.y[tiles.count] += (double)y;
        }
    return tiles;
}

/* The voxel (x, y) of a tile lies at start + (x * x_slope + y * y_slope) / its depth, within its window. */
typedef struct tile_places {
    VECTOR_ALIGNED int32_t offset[PLANAR_TILES];
    VECTOR_ALIGNED float start[PLANAR_TILES], x_slope[PLANAR_TILES], y_slope[PLANAR_TILES];
    VECTOR_ALIGNED float depth[PLANAR_TILES]; /* of the first voxel */
} tile_places;

/* Says whether any tile needs a wide window. */
KERNEL_INLINE bool place_tiles(const tl_packing *packing, const tl_view_map *map, const planar_tiles *tiles,
                               bool fan, tile_places *restrict places)
{
    const double last_x = LANES - 1, last_y = PLANAR_TILE_LINES - 1;
    double depth_change = last_x * fabs(map->depth[0]) + last_y * fabs(map->depth[1]);
    int32_t pitch = (int32_t)packing->pitch;
    int64_t wide = 0;
    for (int i = 0; i < PLANAR_TILES; i++) {
        double x = tiles->x[i], y = tiles->y[i];
        double depth = fan ? map->depth[0] * x + map->depth[1] * y + map->depth[3] : 1, inverse = 1 / depth;
        double column = (map->column[0] * x + map->column[1] * y + map->column[3]) * inverse;
        double x_slope = (fan ? map->column[0] - column * map->depth[0] : map->column[0]) / 2;
        double y_slope = (fan ? map->column[1] - column * map->depth[1] : map->column[1]) / 2;
        double most_inverse = fan ? inverse * growth_in_tile(depth_change * inverse) : 1;
        double span = (last_x * fabs(x_slope) + last_y * fabs(y_slope)) * most_inverse;
        double below = (span - (last_x * x_slope + last_y * y_slope) * most_inverse) / 2;
        /* Raised by PLANAR_FAR, so that truncation rounds down. */
        double lowest =
            clamp_double(column / 2 - below + (WINDOW_GAP + PLANAR_FAR), 0, pitch + 2 * PLANAR_FAR);
        int32_t whole = (int32_t)lowest;
        places->offset[i] = whole - PLANAR_FAR;
        places->start[i] = (float)(lowest - whole + below);
        places->x_slope[i] = (float)x_slope;
        places->y_slope[i] = (float)y_slope;
        if (fan) places->depth[i] = (float)depth;
        wide |= !fits_window(span, false);
    }
    for (int i = 0; i < PLANAR_TILES; i += LANES)
        store_ints(places->offset + i, clamp_ints(load_ints(places->offset + i), pitch));
    return wide != 0;
}

KERNEL_INLINE window load_window(const float *from) { return (window){load(from), load(from + LANES)}; }

/* Sums are held as [tile][line][x]. */
KERNEL_INLINE void sum_tiles(const float *view, int64_t pitch, const tl_view_map *map,
                             const tile_places *places, int count, bool fan, bool wide, float *sums)
{
    floats lanes = lane_numbers(), depth_along_x = lanes * (float)map->depth[0];
    float depth_step = (float)map->depth[1];
    for (int i = 0; i < count; i++) {
        window evens = load_window(view + places->offset[i]),
               odds = load_window(view + pitch + places->offset[i]);
        floats start = load_splat(places->start + i), y_slope = load_splat(places->y_slope + i);
        floats moved = lanes * places->x_slope[i] + (fan ? splat(0) : start);
        floats depth = fan ? depth_along_x + places->depth[i] : splat(1);
        for (int y = 0; y < PLANAR_TILE_LINES; y++, sums += LANES, moved += y_slope, depth += depth_step) {
            if (fan) {
                floats inverse = 1 / depth;
                floats value = add_half_value(splat(-0.F), evens, odds, start + moved * inverse, wide);
                store(sums, load(sums) + value * (inverse * inverse));
            } else {
                store(sums, add_half_value(load(sums), evens, odds, moved, wide));
            }
        }
    }
}

KERNEL_INLINE void sum_planar_view(const tl_packing *packing, const float *view, const tl_view_map *map,
                                   const planar_tiles *tiles, bool fan, float *sums)
{
    tile_places places;
    if (place_tiles(packing, map, tiles, fan, &places))
        sum_tiles(view, packing->pitch, map, &places, tiles->count, fan, true, sums);
    else
        sum_tiles(view, packing->pitch, map, &places, tiles->count, fan, false, sums);
}

static void backproject_planar(const tl_packing *packing, const tl_packed_views *views, const tl_brick *brick)
{
    planar_tiles tiles = select_tiles(brick);
    for (int64_t index = 0; index < views->count; index++) {
        const tl_view_map *map = &views->maps[index];
        const float *view = views->data + index * views->stride;
        if (map->depth[0] == 0 && map->depth[1] == 0 && map->depth[3] == 1)
            sum_planar_view(packing, view, map, &tiles, false, brick->sums);
        else
            sum_planar_view(packing, view, map, &tiles, true, brick->sums);
    }
    const float *tile = brick->sums;
    for (int64_t y = 0; y < brick->size[1]; y += PLANAR_TILE_LINES)
        for (int64_t x = 0; x < brick->size[0]; x += LANES, tile += (ptrdiff_t)PLANAR_TILE_LINES * LANES)
            for (int64_t line = 0; line < tl_min(PLANAR_TILE_LINES, brick->size[1] - y); line++)
                write_voxels(brick, x, y + line, 0, load(tile + line * LANES));
}

static const tl_brick_kernel planar_kernel = {"planar", plan_planar, pack_planar, backproject_planar};
