/* The joseph projector for any geometry. Lanes are the rays of a small tile of pixels, which step through the
 * planes together. Each step meets a square of four voxels, as two pairs that are contiguous in memory. */
#pragma once

#include "backend/cpu/project/fixed_steps.h"
#include "backend/cpu/project/packed_volume.h"

enum {
    TILE_HEIGHT = LANES < 16 ? 2 : 4, /* in rows, if the detector has as many */
    STEPS_TOGETHER = 32
};

/* A column of tiles. */
typedef struct strip {
    VECTOR_ALIGNED double pixel[3][LANES]; /* of the tile at row 0 */
    VECTOR_ALIGNED int32_t row[LANES];     /* within a tile; beyond any detector if the column is */
    const tl_ray_space *space;
    const tl_ray_view *view;
    int64_t column, width, height; /* of a tile, whose lanes count along its rows */
} strip;

KERNEL_INLINE int64_t tile_height(const tl_ray_space *space)
{
    return space->rows < TILE_HEIGHT ? 1 : TILE_HEIGHT;
}

static void find_strip(const tl_ray_space *space, const tl_ray_view *view, int64_t column, strip *made)
{
    made->space = space;
    made->view = view;
    made->column = column;
    made->height = tile_height(space);
    made->width = LANES / made->height;
    for (int64_t x = 0; x < made->width; x++) {
        const tl_line line = tl_pixel_line(space, view, (double)(column + x), 0);
        for (int64_t y = 0, lane = x; y < made->height; y++, lane += made->width) {
            for (int i = 0; i < 3; i++) made->pixel[i][lane] = line.pixel[i] + (double)y * view->row_step[i];
            made->row[lane] = column + x < space->columns ? (int32_t)y : INT32_MAX;
        }
    }
}

typedef struct ray_tile {
    VECTOR_ALIGNED double pixel[3][LANES], direction[3][LANES];
    VECTOR_ALIGNED int32_t axis_bit[LANES]; /* for tl_major_axis; none beyond the detector */
    int32_t axis_bits;
} ray_tile;

KERNEL_INLINE void aim_tile(const strip *restrict of, int64_t row, ray_tile *restrict tile)
{
    const double margin = 1 + 0x1p-20, cone = of->space->cone, sign = of->space->cone ? -1 : 1;
    for (int i = 0; i < 3; i++) {
        const double up = (double)row * of->view->row_step[i], source = sign * of->view->source[i];
        for (int lane = 0; lane < LANES; lane++) {
            tile->pixel[i][lane] = of->pixel[i][lane] + up;
            tile->direction[i][lane] = cone * tile->pixel[i][lane] + source;
        }
    }
    const int32_t rows = (int32_t)tl_min(of->space->rows - row, LANES);
    int32_t bits = 0;
    for (int lane = 0; lane < LANES; lane++) {
        const double x = fabs(tile->direction[0][lane]), y = fabs(tile->direction[1][lane]),
                     z = fabs(tile->direction[2][lane]);
        const int32_t bit = (int32_t)(z > margin * (x > y ? x : y) ? 4. : x > margin * y ? 1. : 2.);
        tile->axis_bit[lane] = of->row[lane] < rows ? bit : 0;
        bits |= tile->axis_bit[lane];
    }
    tile->axis_bits = bits;
}

/* The rays of a tile that step through one axis's planes of a block. Others stay in its border. */
typedef struct tile_walk {
    fixed_positions across, along; /* from the block's border; a pair lies along */
    ints is_live;
    floats length;  /* of a step */
    tl_span planes; /* from the block's first */
    int32_t last_across, last_along;
} tile_walk;

KERNEL_INLINE bool enter_block(const tl_ray_space *space, const ray_tile *restrict tile, int axis,
                               const tl_block *block, tile_walk *restrict walk)
{
    const int others[2] = {axis == 1 ? 0 : 1, axis == 2 ? 0 : 2};
    const double first_plane = (double)block->first[axis];
    VECTOR_ALIGNED double inverse[LANES], start[2][LANES], step[2][LANES];
    for (int lane = 0; lane < LANES; lane++) inverse[lane] = 1 / tile->direction[axis][lane];
    ranges planes = {splat(0), splat((float)(block->size[axis] - 1))};
    floats squared = splat((float)(space->voxel[axis] * space->voxel[axis]));
    for (int i = 0; i < 2; i++) {
        const int other = others[i];
        const double origin = (double)(block->first[other] - TL_BLOCK_BORDER);
        for (int lane = 0; lane < LANES; lane++) {
            const double slope = tile->direction[other][lane] * inverse[lane],
                         at_zero = tile->pixel[other][lane] - tile->pixel[axis][lane] * slope;
            step[i][lane] = on_lattice(slope);
            start[i][lane] = on_lattice(at_zero) - origin + first_plane * step[i][lane];
        }
        const float reach = 1.25F; /* a voxel, and room for rounding */
        const floats at = load_doubles(start[i]) - TL_BLOCK_BORDER, slope = load_doubles(step[i]),
                     side = slope * (float)space->voxel[other];
        keep_positive(&planes, at + reach, slope);
        keep_positive(&planes, ((float)(block->size[other] - 1) + reach) - at, -slope);
        squared += side * side;
    }
    const int32_t axis_bit = 1 << axis;
    walk->is_live = (load_ints(tile->axis_bit) == axis_bit) & (planes.from <= planes.to);
    walk->planes = span_of(planes, walk->is_live);
    if (walk->planes.first >= walk->planes.end) return false;
    walk->length = choose(walk->is_live, square_root(squared), splat(0));
    walk->last_across = (int32_t)block->size[others[0]] + TL_BLOCK_BORDER;
    walk->last_along = (int32_t)block->size[others[1]] + TL_BLOCK_BORDER;
    walk->across = start_positions(start[0], step[0], walk->planes.first, walk->is_live);
    walk->along = start_positions(start[1], step[1], walk->planes.first, walk->is_live);
    return true;
}

/* The share of each ray's step that comes before the detector. */
KERNEL_INLINE floats unclipped_share(const ray_tile *tile, int axis, int64_t plane)
{
    VECTOR_ALIGNED double ahead[LANES];
    for (int lane = 0; lane < LANES; lane++)
        ahead[lane] = (tile->pixel[axis][lane] - (double)plane) * copysign(1, tile->direction[axis][lane]);
    return larger(smaller(load_doubles(ahead) + 0.5F, splat(1)), splat(0));
}

KERNEL_INLINE int64_t across_stride(const tl_block *block, int axis)
{
    return block->stride[axis == 1 ? 0 : 1];
}

KERNEL_INLINE float *border_of_plane(const tl_block *block, int axis, int64_t plane)
{
    return block->data + plane * block->stride[axis] - TL_BLOCK_BORDER * (across_stride(block, axis) + 1);
}

KERNEL_APART floats sum_rays(const tl_ray_space *space, const ray_tile *tile, int axis,
                             const tl_block *volume)
{
    tile_walk walk;
    floats total = {0};
    if (!enter_block(space, tile, axis, volume, &walk)) return total;
    const int64_t stride = across_stride(volume, axis);
    for (int64_t first = walk.planes.first; first < walk.planes.end; first += STEPS_TOGETHER) {
        const int64_t count = tl_min(STEPS_TOGETHER, walk.planes.end - first);
        VECTOR_ALIGNED int64_t offsets[STEPS_TOGETHER][LANES];
        floats far[STEPS_TOGETHER], upper[STEPS_TOGETHER], sum = {0};
        for (int64_t n = 0; n < count; n++) {
            VECTOR_ALIGNED int32_t across[LANES], along[LANES];
            store_ints(across, clamp_ints(take_step(&walk.across, &far[n]), walk.last_across));
            store_ints(along, clamp_ints(take_step(&walk.along, &upper[n]), walk.last_along));
            for (int lane = 0; lane < LANES; lane++)
                offsets[n][lane] =
                    (int64_t)((uint64_t)(uint32_t)across[lane] * (uint32_t)stride) + along[lane];
        }
        for (int64_t n = 0; n < count; n++) {
            const float *plane = border_of_plane(volume, axis, first + n);
            floats corners[4];
            for (int i = 0; i < 4; i++) corners[i] = load_squares(plane, plane + stride, offsets[n] + i);
            transpose_quads(corners);
            const floats below = corners[0] + (corners[2] - corners[0]) * far[n],
                         above = corners[1] + (corners[3] - corners[1]) * far[n],
                         value = below + (above - below) * upper[n];
            sum += space->clip ? value * unclipped_share(tile, axis, first + n) : value;
        }
        total += sum;
    }
    return total * walk.length;
}

static bool project_ray_tiles(const tl_ray_job *job, tl_pixel_box pixels, const tl_block *volume, bool steep,
                              bool add)
{
    const tl_ray_space *space = job->space;
    int32_t axis_bits = 0;
    strip tiles;
    for (int64_t column = pixels.columns.first; column < pixels.columns.end; column += tiles.width) {
        find_strip(space, job->view, column, &tiles);
        const int64_t columns = tl_min(tiles.width, space->columns - column);
        for (int64_t row = pixels.rows.first; row < pixels.rows.end; row += tiles.height) {
            ray_tile tile;
            aim_tile(&tiles, row, &tile);
            axis_bits |= tile.axis_bits;
            floats sums = {0};
            for (int axis = steep ? 2 : 0; axis < (steep ? 3 : 2); axis++)
                if (tile.axis_bits >> axis & 1) sums += sum_rays(space, &tile, axis, volume);
            for (int64_t y = 0; y < tl_min(tiles.height, space->rows - row); y++) {
                float *to = job->pixels + (row + y) * space->columns + column;
                for (int64_t x = 0; x < columns; x++) to[x] = (add ? to[x] : 0) + sums[y * tiles.width + x];
            }
        }
    }
    return axis_bits >> 2;
}

/* One ray adds all its steps before the next, whose pairs may straddle its own and would wait for them. */
KERNEL_APART void spread_rays(const tl_ray_space *space, const ray_tile *tile, int axis, floats values,
                              const tl_block *brick)
{
    tile_walk walk;
    if (!enter_block(space, tile, axis, brick, &walk)) return;
    const int64_t stride = across_stride(brick, axis), count = walk.planes.end - walk.planes.first;
    VECTOR_ALIGNED int32_t offsets[TL_LARGEST_BRICK][LANES];
    VECTOR_ALIGNED float squares[TL_LARGEST_BRICK][4][LANES];
    values *= walk.length;
    for (int64_t n = 0; n < count; n++) {
        floats far, upper, value = values;
        const ints across = clamp_ints(take_step(&walk.across, &far), walk.last_across),
                   along = clamp_ints(take_step(&walk.along, &upper), walk.last_along);
        store_ints(offsets[n], across * (int32_t)stride + along + (int32_t)(n * brick->stride[axis]));
        if (space->clip) value *= unclipped_share(tile, axis, brick->first[axis] + walk.planes.first + n);
        const floats in_far = value * far, in_near = value * (1 - far), lower = 1 - upper;
        floats corners[4] = {in_near * lower, in_near * upper, in_far * lower, in_far * upper};
        transpose_quads(corners);
        for (int i = 0; i < 4; i++) store(squares[n][i], corners[i]);
    }
    float *near = border_of_plane(brick, axis, walk.planes.first), *far = near + stride;
    for (int lane = 0; lane < LANES; lane++) {
        if (!walk.is_live[lane]) continue;
#pragma GCC unroll 4
        for (int64_t n = 0; n < count; n++)
            add_square(near + offsets[n][lane], far + offsets[n][lane], &squares[n][lane % 4][lane & -4]);
    }
}

/* Tiles lie on one lattice, so a voxel takes its rays in the same order in any brick. */
static void spread_ray_tiles(const tl_ray_job *job, tl_pixel_box pixels, tl_brick_sums *sums)
{
    const tl_ray_space *space = job->space;
    const int64_t height = tile_height(space), width = LANES / height;
    for (int64_t column = pixels.columns.first & -width; column < pixels.columns.end; column += width) {
        strip tiles;
        find_strip(space, job->view, column, &tiles);
        const int64_t columns = tl_min(width, space->columns - column);
        for (int64_t row = pixels.rows.first & -height; row < pixels.rows.end; row += height) {
            ray_tile tile;
            aim_tile(&tiles, row, &tile);
            VECTOR_ALIGNED float values[2 * LANES] = {0};
            for (int64_t y = 0; y < tl_min(height, space->rows - row); y++)
                store(values + y * width,
                      load_first(job->pixels + (row + y) * space->columns + column, columns));
            for (int axis = 0; axis < 3; axis++)
                if (tile.axis_bits >> axis & 1)
                    spread_rays(space, &tile, axis, load(values), tl_block_of_sums(sums, axis == 2));
        }
    }
}

static const tl_ray_tile_kernel ray_tiles_kernel = {project_ray_tiles, spread_ray_tiles, transpose_floats};
