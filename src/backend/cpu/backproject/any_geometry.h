/* Back projection for any geometry, and for volumes too thin to fill lanes along z. Lanes run along x.
 * Packing puts beside each pixel the one in the next row, so a voxel's four pixels are one load. */
#pragma once

#include "backend/cpu/backproject/brick.h"

enum {
    GENERAL_WIDTH = 32,
    GENERAL_LINES = 16,
    GENERAL_HEIGHT = 16,
    GENERAL_PLANE = GENERAL_WIDTH * GENERAL_LINES,
    GENERAL_PACKED_BAND = 32, /* rows that one task packs */
    GENERAL_FLOAT_SPAN = 192  /* the pixels over which floats place a voxel well enough */
};

static bool plan_general(const tl_brick_problem *problem, tl_packing *packing)
{
    packing->brick[0] = GENERAL_WIDTH;
    packing->brick[1] = GENERAL_LINES;
    packing->brick[2] = tl_min(GENERAL_HEIGHT, problem->slices);
    packing->pitch = 2 * (BORDER + packing->columns + BORDER);
    packing->floats = (BORDER + packing->rows + 1) * packing->pitch;
    packing->parts = tl_ceil_div(packing->rows + 1, GENERAL_PACKED_BAND);
    return true;
}

/* As [row][column][this row, the next]. */
static void pack_general(const tl_packing *packing, const tl_view_part *part, float *packed)
{
    int64_t first = part->index * GENERAL_PACKED_BAND - 1, columns = packing->columns;
    for (int64_t row = first; row < tl_min(first + GENERAL_PACKED_BAND, packing->rows); row++) {
        const float *upper = part->pixels + tl_max(row, 0) * part->pitch;
        const float *lower = part->pixels + tl_min(row + 1, packing->rows - 1) * part->pitch;
        float upper_gain = row >= 0 ? 1 : 0, lower_gain = row + 1 < packing->rows ? 1 : 0;
        float *restrict to = packed + (BORDER + row) * packing->pitch + (int64_t)2 * BORDER;
        for (int64_t column = 0; column < columns; column++) {
            to[2 * column] = upper[column] * upper_gain;
            to[2 * column + 1] = lower[column] * lower_gain;
        }
    }
}

/* What the voxels in one slice of a brick read. */
typedef struct plane_taps {
    VECTOR_ALIGNED int32_t offset[GENERAL_PLANE];
    VECTOR_ALIGNED float column_fraction[GENERAL_PLANE], row_fraction[GENERAL_PLANE];
    VECTOR_ALIGNED float inverse_depth[GENERAL_PLANE];
} plane_taps;

/* A view from a brick: voxels count from its first, and pixels from the corner of its footprint. */
typedef struct local_view {
    tl_view_map map;
    const float *corner;          /* NULL if the brick misses the view */
    double last_column, last_row; /* positions are clamped to between 0 and these */
    int32_t pitch;
    bool needs_double;
    int64_t fetched_rows,
        fetched_floats; /* the footprint, unless voxels are so coarse that they skip most of it */
} local_view;

static local_view localise_view(const tl_packing *packing, const tl_packed_views *views, int64_t index,
                                const tl_brick *brick)
{
    if (index >= views->count) return (local_view){.corner = NULL};
    tl_footprint footprint = tl_box_footprint(&views->maps[index], brick->first, brick->size);
    if (misses_detector(packing, &footprint)) return (local_view){.corner = NULL};
    int64_t column = (int64_t)clamp_double(footprint.column.low + BORDER, 0, INT32_MAX);
    int64_t row = (int64_t)clamp_double(footprint.row.low + BORDER, 0, INT32_MAX);
    double width = footprint.column.high - footprint.column.low,
           height = footprint.row.high - footprint.row.low;
    local_view view = {.map = views->maps[index],
                       .corner = views->data + index * views->stride + row * packing->pitch + 2 * column,
                       .last_column = (double)(BORDER + packing->columns - column),
                       .last_row = (double)(BORDER + packing->rows - row),
                       .pitch = (int32_t)packing->pitch,
                       .needs_double = width > GENERAL_FLOAT_SPAN || height > GENERAL_FLOAT_SPAN ||
                                       footprint.depth.high > 2 * footprint.depth.low};
    if (!view.needs_double) {
        view.fetched_rows = (int64_t)clamp_double(height + 2, 0, view.last_row);
        view.fetched_floats = 2 * (int64_t)clamp_double(width + LINE_FLOATS / 2.0, 0, view.last_column);
    }
    tl_move_map_origin(&view.map, (double)(column - BORDER), (double)(row - BORDER));
    double x = (double)brick->first[0], y = (double)brick->first[1], z = (double)brick->first[2];
    view.map.column[3] = tl_linear_form(view.map.column, x, y, z);
    view.map.row[3] = tl_linear_form(view.map.row, x, y, z);
    view.map.depth[3] = tl_linear_form(view.map.depth, x, y, z);
    return view;
}

/* An affine function along the first line of a slice, and its step from line to line. */
typedef struct line_function {
    floats start;
    float step;
} line_function;

KERNEL_INLINE line_function along_line(const double function[4], int64_t x, int64_t z)
{
    float start = (float)tl_linear_form(function, (double)x, 0, (double)z);
    return (line_function){lane_numbers() * (float)function[0] + start, (float)function[1]};
}

/* Lanes beyond the volume may hold anything, even NaN. They read within the view, and are never written. */
KERNEL_INLINE void find_plane_taps(const local_view *view, const tl_brick *brick, int64_t z,
                                   plane_taps *restrict taps)
{
    floats zero = splat(0), last_column = splat((float)view->last_column),
           last_row = splat((float)view->last_row);
    bool depth_changes = z == 0 || view->map.depth[2] != 0;
    for (int64_t x = 0; x < brick->size[0]; x += LANES) {
        line_function columns = along_line(view->map.column, x, z), rows = along_line(view->map.row, x, z);
        line_function depths = along_line(view->map.depth, x, z);
        floats y = zero;
        for (int64_t at = x; at < brick->size[1] * GENERAL_WIDTH; at += GENERAL_WIDTH, y += 1) {
            if (depth_changes) store(taps->inverse_depth + at, 1 / (depths.start + y * depths.step));
            floats inverse = load(taps->inverse_depth + at);
            floats column = smaller(larger((columns.start + y * columns.step) * inverse, zero), last_column);
            floats row = smaller(larger((rows.start + y * rows.step) * inverse, zero), last_row);
            ints left = truncated(column), top = truncated(row);
            store_ints(taps->offset + at, top * view->pitch + left + left);
            store(taps->column_fraction + at, column - to_floats(left));
            store(taps->row_fraction + at, row - to_floats(top));
        }
    }
}

/* For voxels that are many pixels wide, or next to the source. */
static void find_plane_taps_in_double(const local_view *view, const tl_brick *brick, int64_t slice,
                                      plane_taps *restrict taps)
{
    double z = (double)slice;
    for (int y = 0; y < brick->size[1]; y++)
        for (int x = 0; x < GENERAL_WIDTH; x++) {
            double inverse = 1 / tl_linear_form(view->map.depth, x, y, z);
            double column =
                clamp_double(tl_linear_form(view->map.column, x, y, z) * inverse, 0, view->last_column);
            double row = clamp_double(tl_linear_form(view->map.row, x, y, z) * inverse, 0, view->last_row);
            int32_t left = (int32_t)column, top = (int32_t)row, at = y * GENERAL_WIDTH + x;
            taps->offset[at] = top * view->pitch + 2 * left;
            taps->column_fraction[at] = (float)(column - left);
            taps->row_fraction[at] = (float)(row - top);
            taps->inverse_depth[at] = (float)inverse;
        }
}

KERNEL_INLINE void sum_plane(const float *corner, const plane_taps *taps, const tl_brick *brick, bool plain,
                             float *sums)
{
    for (int64_t line = 0; line < brick->size[1] * GENERAL_WIDTH; line += GENERAL_WIDTH)
        for (int64_t at = line; at < line + brick->size[0]; at += LANES) {
            floats pixels[4];
            for (int i = 0; i < 4; i++) pixels[i] = load_quads(corner, taps->offset + at + i);
            transpose_quads(pixels);
            floats down = load(taps->row_fraction + at), inverse = load(taps->inverse_depth + at);
            floats left = pixels[0] + down * (pixels[1] - pixels[0]);
            floats right = pixels[2] + down * (pixels[3] - pixels[2]);
            floats value = left + load(taps->column_fraction + at) * (right - left);
            store(sums + at, load(sums + at) + value * (plain ? splat(1) : inverse * inverse));
        }
}

/* Each slice fetches its share of the rows of the next view. */
KERNEL_INLINE void prefetch_general(const local_view *view, int64_t z, int64_t slices)
{
    for (int64_t row = z; row < view->fetched_rows; row += slices)
        prefetch_floats(view->corner + row * view->pitch, view->fetched_floats);
}

static void backproject_general(const tl_packing *packing, const tl_packed_views *views,
                                const tl_brick *brick)
{
    plane_taps taps;
    local_view coming = localise_view(packing, views, 0, brick);
    for (int64_t index = 0; index < views->count; index++) {
        local_view view = coming;
        coming = localise_view(packing, views, index + 1, brick);
        for (int64_t z = 0; view.corner && z < brick->size[2]; z++) {
            prefetch_general(&coming, z, brick->size[2]);
            if (view.needs_double)
                find_plane_taps_in_double(&view, brick, z, &taps);
            else
                find_plane_taps(&view, brick, z, &taps);
            sum_plane(view.corner, &taps, brick, packing->plain, brick->sums + z * GENERAL_PLANE);
        }
    }
    for (int64_t z = 0; z < brick->size[2]; z++)
        for (int64_t y = 0; y < brick->size[1]; y++)
            for (int64_t x = 0; x < brick->size[0]; x += LANES)
                write_voxels(brick, x, y, z, load(brick->sums + z * GENERAL_PLANE + y * GENERAL_WIDTH + x));
}

static const tl_brick_kernel general_kernel = {"general", plan_general, pack_general, backproject_general};
