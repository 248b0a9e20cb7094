/* Back projection onto an upright detector. Lanes run along z: a voxel column lies between two
 * detector columns, at evenly spaced rows. The two columns' windows are blended, and then interpolated. */
#pragma once

#include "backend/cpu/backproject/brick.h"
#include "backend/cpu/simd/permute_lerp.h"

enum {
    UPRIGHT_BRICK = 16,
    UPRIGHT_HEIGHT = 128,
    UPRIGHT_PATCH =
        4, /* a square of voxel columns, whose sums stay in the first-level cache through a group */
    UPRIGHT_VOXEL_COLUMNS = UPRIGHT_PATCH * UPRIGHT_PATCH,
    UPRIGHT_MOST_PATCHES = 2 * UPRIGHT_BRICK * UPRIGHT_BRICK / UPRIGHT_VOXEL_COLUMNS,
    UPRIGHT_GROUP = 4,        /* views */
    UPRIGHT_PACKED_BAND = 64, /* columns that one task packs */
    UPRIGHT_UNIT = 1 << 30,   /* of a fraction */
    UPRIGHT_LONGEST = 500000, /* line of a view that the fixed point holds */
    UPRIGHT_FAR = 1024        /* more pairs of rows than a voxel column can span */
};

static inline double pairs_in_vector(double rows_per_slice) { return (LANES - 1) * rows_per_slice / 2; }

static bool plan_upright(const tl_brick_problem *problem, tl_packing *packing)
{
    if (problem->map_class > TL_MAPS_UPRIGHT || problem->slices < LANES ||
        tl_max(packing->columns, packing->rows) > UPRIGHT_LONGEST ||
        !fits_window(pairs_in_vector(problem->rows_per_slice), true))
        return false;
    packing->brick[2] = even_brick_height(problem->slices, UPRIGHT_HEIGHT);
    packing->brick[1] = UPRIGHT_BRICK;
    /* A low brick is wide, so that it does as much with each view. */
    packing->brick[0] = packing->brick[2] < UPRIGHT_HEIGHT * 3 / 4 ? 2 * UPRIGHT_BRICK : UPRIGHT_BRICK;
    packing->pitch = half_pitch(packing->rows);
    packing->floats =
        (BORDER + tl_round_up(packing->columns, LANES) + BORDER) * 2 * packing->pitch + WINDOW_GAP;
    packing->parts = tl_ceil_div(packing->columns, UPRIGHT_PACKED_BAND);
    return true;
}

/* As [column][even, odd][pair]. */
static void pack_upright(const tl_packing *packing, const tl_view_part *part, float *packed)
{
    int64_t first = part->index * UPRIGHT_PACKED_BAND,
            end = tl_min(first + UPRIGHT_PACKED_BAND, packing->columns);
    int64_t pitch = packing->pitch;
    for (int64_t pair = 0; 2 * pair < packing->rows; pair += LANES)
        for (int64_t parity = 0; parity < 2; parity++)
            for (int64_t column = first; column < end; column += LANES) {
                floats block[LANES];
                for (int i = 0; i < LANES; i++) {
                    int64_t row = 2 * (pair + i) + parity;
                    block[i] = row < packing->rows
                                   ? load_up_to(part->pixels + row * part->pitch + column, end - column)
                                   : splat(0);
                }
                transpose(block);
                float *to = packed + (2 * (BORDER + column) + parity) * pitch + WINDOW_GAP + pair;
                for (int64_t i = 0; i < LANES; i++) store(to + 2 * i * pitch, block[i]);
            }
}

/* Where the voxel columns of a patch land in one view. */
typedef struct voxel_column_places {
    VECTOR_ALIGNED int32_t column_offset[UPRIGHT_VOXEL_COLUMNS];
    VECTOR_ALIGNED float left_weight[UPRIGHT_VOXEL_COLUMNS], right_weight[UPRIGHT_VOXEL_COLUMNS];
    VECTOR_ALIGNED float slope[UPRIGHT_VOXEL_COLUMNS]; /* pairs to a slice */
    /* The lowest position in the first vector of voxels, and the step to the next vector's. Whole parts
     * are kept apart, and fractions add up without rounding, so a slab gets the positions of the whole. */
    VECTOR_ALIGNED int32_t start_whole[UPRIGHT_VOXEL_COLUMNS], step_whole[UPRIGHT_VOXEL_COLUMNS];
    VECTOR_ALIGNED int32_t start_fraction[UPRIGHT_VOXEL_COLUMNS], step_fraction[UPRIGHT_VOXEL_COLUMNS];
} voxel_column_places;

typedef struct voxel_column_patch {
    VECTOR_ALIGNED double x[UPRIGHT_VOXEL_COLUMNS], y[UPRIGHT_VOXEL_COLUMNS];
    double z;
    float *sums[UPRIGHT_VOXEL_COLUMNS];
    int count; /* those within the brick; the rest repeat the first */
} voxel_column_patch;

static void select_patch(const tl_packing *packing, const tl_brick *brick, int index,
                         voxel_column_patch *patch)
{
    int across = (int)packing->brick[0] / UPRIGHT_PATCH;
    int first_x = index % across * UPRIGHT_PATCH, first_y = index / across * UPRIGHT_PATCH;
    int count = 0;
    for (int64_t y = first_y; y < tl_min(first_y + UPRIGHT_PATCH, brick->size[1]); y++)
        for (int64_t x = first_x; x < tl_min(first_x + UPRIGHT_PATCH, brick->size[0]); x++, count++) {
            patch->x[count] = (double)(brick->first[0] + x);
            patch->y[count] = (double)(brick->first[1] + y);
            patch->sums[count] = brick->sums + (y * packing->brick[0] + x) * packing->brick[2];
        }
    for (int i = count; count > 0 && i < UPRIGHT_VOXEL_COLUMNS; i++) {
        patch->x[i] = patch->x[0];
        patch->y[i] = patch->y[0];
    }
    patch->z = (double)brick->first[2];
    patch->count = count;
}

/* Adding this to a number leaves its whole part in a double's upper word, and its fraction in the lower. */
static const double FIXER = 0x1.8p20;
/* Half the last bit of a window's fraction. If that were cut off, and not rounded, the mid-plane's exact rows
 * would fall to either side of it, depending on the slice at which a slab starts. */
static const double TO_NEAREST = 0x1p-25;

KERNEL_INLINE uint64_t bits_of(double fixed)
{
    uint64_t bits = 0;
    memcpy(&bits, &fixed, sizeof bits);
    return bits;
}

KERNEL_INLINE int32_t whole_of(double fixed)
{
    return (int32_t)(bits_of(fixed) >> 32) - (int32_t)(bits_of(FIXER) >> 32);
}

KERNEL_INLINE int32_t fraction_of(double fixed) { return (int32_t)((uint32_t)bits_of(fixed) >> 2); }

KERNEL_INLINE void place_voxel_columns(const tl_packing *packing, const tl_view_map *map,
                                       const voxel_column_patch *patch, voxel_column_places *restrict places)
{
    double last_column = FIXER + (double)(packing->columns + BORDER),
           last_start = FIXER + (double)(packing->pitch + UPRIGHT_FAR);
    double lowest_slice = patch->z + (map->row[2] < 0 ? LANES - 1 : 0);
    const double pair[] = {map->row[0] / 2, map->row[1] / 2, map->row[2] / 2,
                           (map->row[2] * lowest_slice + map->row[3]) / 2};
    int32_t column_floats = 2 * (int32_t)packing->pitch;
    for (int i = 0; i < UPRIGHT_VOXEL_COLUMNS; i++) {
        double x = patch->x[i], y = patch->y[i];
        double inverse = 1 / (map->depth[0] * x + (map->depth[1] * y + map->depth[3]));
        double column = (map->column[0] * x + (map->column[1] * y + map->column[3])) * inverse;
        column = clamp_double(column + (FIXER + BORDER), FIXER, last_column);
        /* Doubled for add_half_value. */
        float weight = 2 * (float)(inverse * inverse);
        float right_weight = weight * ((float)fraction_of(column) / UPRIGHT_UNIT);
        places->column_offset[i] = whole_of(column) * column_floats;
        places->left_weight[i] = weight - right_weight;
        places->right_weight[i] = right_weight;

        double start = (pair[0] * x + (pair[1] * y + pair[3])) * inverse;
        start = clamp_double(start + (FIXER + WINDOW_GAP + TO_NEAREST), FIXER - UPRIGHT_FAR, last_start);
        double slope = pair[2] * inverse, step = LANES * slope + FIXER;
        places->slope[i] = (float)slope;
        places->start_whole[i] = whole_of(start);
        places->start_fraction[i] = fraction_of(start);
        places->step_whole[i] = whole_of(step);
        places->step_fraction[i] = fraction_of(step);
    }
}

/* For one vector of each voxel column: where its window starts, and how far into that its lowest voxel lies.
 */
typedef struct voxel_column_windows {
    VECTOR_ALIGNED int32_t offset[UPRIGHT_VOXEL_COLUMNS];
    VECTOR_ALIGNED float fraction[UPRIGHT_VOXEL_COLUMNS];
} voxel_column_windows;

KERNEL_INLINE void find_windows(const voxel_column_places *places, int32_t pitch, int64_t vectors,
                                voxel_column_windows *restrict windows)
{
    for (int i = 0; i < UPRIGHT_VOXEL_COLUMNS; i += LANES) {
        ints whole = load_ints(places->start_whole + i), column = load_ints(places->column_offset + i);
        ints rest = load_ints(places->start_fraction + i);
        for (int64_t k = 0; k < vectors; k++) {
            store_ints(windows[k].offset + i, column + clamp_ints(whole, pitch));
            store(windows[k].fraction + i, to_floats(rest >> 6) * 0x1p-24F);
            rest += load_ints(places->step_fraction + i);
            whole += load_ints(places->step_whole + i) + (rest >> 30);
            rest &= UPRIGHT_UNIT - 1;
        }
    }
}

/* A voxel column in one view. */
typedef struct voxel_column {
    const float *left, *right; /* its columns */
    floats left_weight, right_weight, slope;
    floats from_lowest; /* each lane's slice, from the one that lands lowest in its vector */
} voxel_column;

KERNEL_INLINE window blend_columns(const voxel_column *at, int64_t offset)
{
    const float *left = at->left + offset, *right = at->right + offset;
    return (window){load(left) * at->left_weight + load(right) * at->right_weight,
                    load(left + LANES) * at->left_weight + load(right + LANES) * at->right_weight};
}

typedef struct blended_rows {
    window evens, odds;
    floats position;
} blended_rows;

KERNEL_INLINE blended_rows blend_rows(const voxel_column *at, int64_t pitch,
                                      const voxel_column_windows *windows, int index)
{
    int64_t offset = windows->offset[index];
    return (blended_rows){blend_columns(at, offset), blend_columns(at, offset + pitch),
                          at->from_lowest * at->slope + windows->fraction[index]};
}

KERNEL_INLINE void add_rows(float *sums, blended_rows rows, bool wide)
{
    store(sums, add_half_value(load(sums), rows.evens, rows.odds, rows.position, wide));
}

KERNEL_INLINE void sum_voxel_column(const float *view, int64_t pitch, const voxel_column_places *places,
                                    const voxel_column_windows *windows, int index, int64_t vectors,
                                    bool wide, floats from_lowest, float *sums)
{
    voxel_column at = {view,
                       view + 2 * pitch,
                       splat(places->left_weight[index]),
                       splat(places->right_weight[index]),
                       load_splat(places->slope + index),
                       from_lowest};
    /* Blending runs one vector ahead, which shortens the chain that the processor has to look past. */
    blended_rows rows = blend_rows(&at, pitch, windows, index);
    for (int64_t k = 1; k < vectors; k++, sums += LANES) {
        blended_rows next = blend_rows(&at, pitch, windows + k, index);
        add_rows(sums, rows, wide);
        rows = next;
    }
    add_rows(sums, rows, wide);
}

typedef struct upright_view {
    const float *data; /* NULL if the brick misses the view */
    const tl_view_map *map;
    bool wide;
    int64_t first_half, end_half, first_pair, pairs; /* the halves of columns in the brick's footprint */
} upright_view;

KERNEL_APART void sum_patch(const tl_packing *packing, const upright_view *view,
                            const voxel_column_patch *patch, int64_t vectors)
{
    voxel_column_places places;
    voxel_column_windows windows[UPRIGHT_HEIGHT / LANES];
    int64_t pitch = packing->pitch;
    const float *data = view->data;
    place_voxel_columns(packing, view->map, patch, &places);
    find_windows(&places, (int32_t)pitch, vectors, windows);
    floats from_lowest = lane_numbers() - (view->map->row[2] < 0 ? LANES - 1.0F : 0);
    if (view->wide)
        for (int i = 0; i < patch->count; i++)
            sum_voxel_column(data, pitch, &places, windows, i, vectors, true, from_lowest, patch->sums[i]);
    else
        for (int i = 0; i < patch->count; i++)
            sum_voxel_column(data, pitch, &places, windows, i, vectors, false, from_lowest, patch->sums[i]);
}

static upright_view select_upright_view(const tl_packing *packing, const tl_packed_views *views,
                                        int64_t index, const tl_brick *brick)
{
    if (index >= views->count) return (upright_view){0};
    const tl_view_map *map = &views->maps[index];
    tl_footprint footprint = tl_box_footprint(map, brick->first, brick->size);
    if (misses_detector(packing, &footprint)) return (upright_view){0};
    double columns = (double)packing->columns, rows = (double)packing->rows;
    int64_t first_pair = (int64_t)clamp_double(footprint.row.low, 0, rows) / 2;
    return (upright_view){
        .data = views->data + index * views->stride,
        .map = map,
        .wide = !fits_window(pairs_in_vector(fabs(map->row[2]) / footprint.depth.low), false),
        .first_half = 2 * (BORDER + (int64_t)clamp_double(footprint.column.low, 0, columns)),
        .end_half = 2 * (BORDER + (int64_t)clamp_double(footprint.column.high + 2, 0, columns)),
        .first_pair = WINDOW_GAP + first_pair,
        .pairs = (int64_t)clamp_double(footprint.row.high, 0, rows) / 2 - first_pair + LINE_FLOATS};
}

/* Each patch fetches its share of a view that comes later. */
KERNEL_INLINE void prefetch_upright(const tl_packing *packing, const upright_view *view, int patch,
                                    int patches)
{
    for (int64_t half = view->first_half + patch; half < view->end_half; half += patches)
        prefetch_floats(view->data + half * packing->pitch + view->first_pair, view->pairs);
}

static void backproject_upright(const tl_packing *packing, const tl_packed_views *views,
                                const tl_brick *brick)
{
    voxel_column_patch patches[UPRIGHT_MOST_PATCHES];
    const int count = (int)(packing->brick[0] * packing->brick[1] / UPRIGHT_VOXEL_COLUMNS);
    for (int i = 0; i < count; i++) select_patch(packing, brick, i, &patches[i]);
    int64_t vectors = tl_ceil_div(brick->size[2], LANES);
    upright_view group[UPRIGHT_GROUP], coming[UPRIGHT_GROUP];
    for (int i = 0; i < UPRIGHT_GROUP; i++) coming[i] = select_upright_view(packing, views, i, brick);
    for (int64_t first = 0; first < views->count; first += UPRIGHT_GROUP) {
        memcpy(group, coming, sizeof group);
        for (int i = 0; i < UPRIGHT_GROUP; i++)
            coming[i] = select_upright_view(packing, views, first + UPRIGHT_GROUP + i, brick);
        for (int patch = 0; patch < count; patch++)
            for (int i = 0; i < UPRIGHT_GROUP && patches[patch].count > 0; i++) {
                prefetch_upright(packing, &coming[i], patch, count);
                if (group[i].data) sum_patch(packing, &group[i], &patches[patch], vectors);
            }
    }
    write_voxel_columns(packing, brick);
}

static const tl_brick_kernel upright_kernel = {"upright", plan_upright, pack_upright, backproject_upright};
