/* How the upright forward projection divides its rays into blocks, and how large their tiles are. */
#pragma once

#include "backend/cuda/project/upright.cuh"
#include "backend/cuda/project/upright_forward_sums.cuh"

/* A patch is some rows of COLUMNS columns of one view. */
constexpr int COLUMNS = 32, PATCHES = TILE_THREADS / COLUMNS;
constexpr int STRIP = 8, SLOTS = 3, PLANES = 256; /* PLANES are placed at a time */
constexpr int STATIC_BYTES = 6 << 10;

/* Each is 16 past a multiple of 32, as a warp reads about 16 columns of two neighbouring rows. */
constexpr int PITCHES[] = {80, 112, 144};

/* Reading only the columns that are needed is the slower kind of copy, and pays only in the widest tiles. */
constexpr int WINDOWED_PITCH = PITCHES[2];

/* A block's patches come from `views` neighbours in the list, and the rest are stacked on those. */
struct Shape {
    int views, rows; /* of the detector, in a patch */
    int pitch;       /* an index into PITCHES */
};

/* A lone view has no tiles. */
constexpr Shape DIRECT = {1, DEPTH_STEP, 0};
constexpr int DIRECT_COLUMNS = 128;

/* In columns, views and patches of rows. */
__host__ __device__ inline int3 block_size(Shape shape)
{
    return shape.views == 1 ? make_int3(DIRECT_COLUMNS, 1, 1)
                            : make_int3(COLUMNS, shape.views, PATCHES / shape.views);
}

inline int slots_of(const tl_cuda_device *gpu) { return gpu->bulk_copies ? SLOTS : ring_slots(false); }

inline int tile_rows(const tl_cuda_device *gpu, Shape shape)
{
    constexpr int BLOCKS_FIT = 96 << 10; /* on a smaller multiprocessor, one block takes it all */
    int budget = gpu->shared_per_multiprocessor < 2 * BLOCKS_FIT
                     ? gpu->shared_per_block
                     : gpu->shared_per_multiprocessor / 2 - RESERVED_BYTES;
    return (budget - STATIC_BYTES) / (slots_of(gpu) * PITCHES[shape.pitch] * 4) / STRIP * STRIP;
}

/* The width and height of a pixel in voxels, on the far side of the volume. */
inline double2 far_footprint(const tl_rays *rays)
{
    const tl_view_map *map = rays->maps;
    const int64_t origin[3] = {};
    const double far = tl_box_footprint(map, origin, rays->space.size).depth.high,
                 middle = (double)(rays->space.columns - 1) / 2;
    return make_double2(
        far / hypot(map->column[0] - middle * map->depth[0], map->column[1] - middle * map->depth[1]),
        far / fabs(map->row[2]));
}

/* A run of listed views, or of the scan's own if `list` is NULL. */
struct Listed {
    const int64_t *list;
    int64_t count;

    int64_t operator[](int64_t index) const { return list ? list[index] : index; }
};

inline double3 central_ray(const tl_rays *rays, int64_t index)
{
    const tl_ray_view &view = rays->views[index];
    auto along = [&](int i) { return rays->space.cone ? view.centre[i] - view.source[i] : view.source[i]; };
    return {along(0), along(1), along(2)};
}

/* About how far a point at a distance of 1 from the axis moves within a group of views. */
inline double sway(const tl_rays *rays, Listed views, int64_t first, int count)
{
    constexpr double DIAMETER = 2;
    const double3 from = central_ray(rays, views[first]);
    double least = 0, most = 0;
    for (int64_t i = first + 1; i < tl_min(first + count, views.count); i++) {
        const double3 to = central_ray(rays, views[i]);
        const double along = from.x * to.x + from.y * to.y;
        if (along <= 0) return DIAMETER;
        const double tangent = (from.x * to.y - from.y * to.x) / along;
        least = fmin(least, tangent);
        most = fmax(most, tangent);
    }
    return fmin(most - least, DIAMETER);
}

/* Whether tiles that are `columns` wide serve nearly all blocks, on a diagonal of the volume. */
inline bool is_wide_enough(const tl_rays *rays, Listed views, int group, double width, double columns)
{
    constexpr int64_t RARELY = 8; /* a list may have a few gaps */
    const double radius = (double)tl_max(rays->space.size[0], rays->space.size[1]) / 2,
                 spare = (columns - 2 * ALIGNMENT) / M_SQRT2 - COLUMNS * width;
    int64_t misfits = 0;
    for (int64_t first = 0; first < views.count; first += group)
        misfits += sway(rays, views, first, group) * radius > spare;
    return misfits * RARELY <= tl_ceil_div(views.count, group);
}

/* Takes as many views in a block as can share a tile, and the narrowest such tile. */
inline Shape choose_shape(const tl_cuda_pair *pair, Listed views)
{
    constexpr int SLANT_ROWS = 12;      /* by which the columns of a block differ, if the beam is level */
    constexpr double RARE_EXCESS = 1.2; /* only the volume's far corners are as wide as the estimate */
    const tl_rays *rays = pair->problem.rays;
    const double2 footprint = far_footprint(rays);
    const double3 ray = central_ray(rays, views[0]);
    const double incline = fabs(ray.z) / hypot(ray.x, ray.y);
    /* Half as many views do not repay the widest tiles. */
    auto is_usable = [&](Shape shape) {
        if (shape.pitch >= (int)TL_COUNT_OF(PITCHES) - (shape.views < PATCHES)) return false;
        const double slant = fmax(SLANT_ROWS, incline * PITCHES[shape.pitch] / M_SQRT2);
        return block_size(shape).z * shape.rows * footprint.y + slant <= tile_rows(pair->gpu, shape);
    };
    for (int group = PATCHES; group >= PATCHES / 2; group /= 2)
        for (int pitch = 0; is_usable({group, DEPTH_STEP, pitch}); pitch++) {
            const double excess = is_usable({group, DEPTH_STEP, pitch + 1}) ? 1 : RARE_EXCESS;
            if (!is_wide_enough(rays, views, group, footprint.x, excess * PITCHES[pitch])) continue;
            const Shape tall = {group, MOST_ROWS, pitch};
            return rays->space.rows > (int64_t)block_size(tall).z * DEPTH_STEP && is_usable(tall)
                       ? tall
                       : Shape{group, DEPTH_STEP, pitch};
        }
    return DIRECT;
}
