/* How the upright forward projection divides its rays into blocks, and how large their tiles are. */
#pragma once

#include "backend/cuda/upright.cuh"
#include "backend/cuda/upright_forward_sums.cuh"

constexpr int COLUMNS = 32, VIEWS = TILE_THREADS / COLUMNS;
constexpr int STRIP = 8, SLOTS = 3, PLANES = 256; /* PLANES are placed at a time */
constexpr int STATIC_BYTES = 6 << 10;

/* Each is 16 past a multiple of 32, as a warp reads about 16 columns of two neighbouring rows. */
constexpr int PITCHES[] = {80, 112, 144};

/* Reading only the columns that are needed is the slower kind of copy, and pays only in the widest tiles. */
constexpr int WINDOWED_PITCH = PITCHES[2];

struct Shape {
    int pitch, rows; /* an index into PITCHES, and detector rows in a block */
};

static int slots_of(const tl_cuda_device *gpu) { return gpu->bulk_copies ? SLOTS : ring_slots(false); }

static int tile_rows(const tl_cuda_device *gpu, Shape shape)
{
    constexpr int BLOCKS_FIT = 96 << 10; /* on a smaller multiprocessor, one block takes it all */
    int budget = gpu->shared_per_multiprocessor < 2 * BLOCKS_FIT
                     ? gpu->shared_per_block
                     : gpu->shared_per_multiprocessor / 2 - RESERVED_BYTES;
    return (budget - STATIC_BYTES) / (slots_of(gpu) * PITCHES[shape.pitch] * 4) / STRIP * STRIP;
}

/* Estimates a block's footprint on the far side of the volume, on a diagonal. False if no tile would serve
 * it. */
static bool choose_shape(const tl_cuda_pair *pair, Shape *shape)
{
    const tl_rays *rays = pair->problem.rays;
    const tl_view_map *map = rays->maps, *next = map + tl_min(1, rays->count - 1);
    const int64_t origin[3] = {}, *size = rays->space.size;
    const double far = tl_box_shadow(map, origin, size).depth.high, *ray = rays->views[0].column_step,
                 *turned = rays->views[next - map].column_step;
    double middle = (double)(rays->space.columns - 1) / 2, height = far / fabs(map->row[2]);
    double width =
        far / hypot(map->column[0] - middle * map->depth[0], map->column[1] - middle * map->depth[1]);
    double turn =
        fabs(atan2(ray[0] * turned[1] - ray[1] * turned[0], ray[0] * turned[0] + ray[1] * turned[1]));
    double columns = M_SQRT2 * (COLUMNS * width + (VIEWS - 1) * turn * (double)tl_max(size[0], size[1]) / 2) +
                     2 * ALIGNMENT;
    *shape = {0, MOST_ROWS};
    while (shape->pitch < 2 && PITCHES[shape->pitch] < columns) shape->pitch++;
    constexpr int SLANT_ROWS = 12; /* by which the columns of a block differ */
    if (MOST_ROWS * height + SLANT_ROWS > tile_rows(pair->gpu, *shape) || rays->space.rows <= DEPTH_STEP)
        shape->rows = DEPTH_STEP;
    constexpr double RARE_EXCESS = 1.2; /* only the volume's far corners are as wide as the estimate */
    return columns <= RARE_EXCESS * PITCHES[2] &&
           shape->rows * height + SLANT_ROWS <= tile_rows(pair->gpu, *shape);
}
