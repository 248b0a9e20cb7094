/* The share of each voxel that an ellipsoid fills: exact along x, and by the midpoint rule along y and z. */
#include "geometry/grid.h"
#include "ops/phantom/ellipsoid.h"

enum { SAMPLES = 16 };

/* The lines along x that stand for one row of voxels. Voxel i lies from i to i + 1 along them. */
typedef struct bundle {
    int count;
    tl_range inside[SAMPLES * SAMPLES];
    double weight[SAMPLES * SAMPLES];
} bundle;

/* The part of a voxel that is within `reach` of `centre`. Sampling only this part finds ellipsoids that
 * are smaller than a voxel. */
static tl_range clipped_voxel(const tl_grid *grid, int axis, int64_t index, double centre, double reach)
{
    return (tl_range){fmax(tl_grid_position(grid, axis, (double)index - 0.5), centre - reach),
                      fmin(tl_grid_position(grid, axis, (double)index + 0.5), centre + reach)};
}

static double sample(tl_range range, int index)
{
    return range.low + (range.high - range.low) * (index + 0.5) / SAMPLES;
}

static double sample_weight(tl_range range, double voxel)
{
    return (range.high - range.low) / (voxel * SAMPLES);
}

static void trace_lines(const tl_ball_map *map, const tl_grid *grid, int64_t slice, int64_t row,
                        bundle *lines)
{
    tl_vector along = tl_ball_direction(map, (tl_vector){grid->voxel[0], 0, 0});
    double reach_z = 1 / map->rows[2].z;
    double reach_y = hypot(map->rows[0].x, map->rows[1].x) / tl_cross(map->rows[0], map->rows[1]).z;
    double edge = tl_grid_position(grid, 0, -0.5);
    tl_range heights = clipped_voxel(grid, 2, slice, map->centre.z, reach_z);
    lines->count = 0;
    for (int k = 0; k < SAMPLES && heights.low < heights.high; k++) {
        double z = sample(heights, k), level = (z - map->centre.z) / reach_z;
        tl_range depths =
            clipped_voxel(grid, 1, row, map->centre.y, reach_y * sqrt(fmax(1 - level * level, 0)));
        double weight = sample_weight(heights, grid->voxel[2]) * sample_weight(depths, grid->voxel[1]);
        for (int j = 0; j < SAMPLES && depths.low < depths.high; j++) {
            tl_vector origin = tl_ball_point(map, (tl_vector){edge, sample(depths, j), z});
            double middle = -tl_dot(origin, along) / tl_dot(along, along);
            double half = tl_half_chord(origin, along);
            lines->inside[lines->count] = (tl_range){middle - half, middle + half};
            lines->weight[lines->count++] = weight;
        }
    }
}

static double share_of_voxel(const bundle *lines, double low)
{
    double share = 0;
    for (int i = 0; i < lines->count; i++) {
        tl_range line = lines->inside[i];
        double length = (line.high < low + 1 ? line.high : low + 1) - (line.low > low ? line.low : low);
        if (length > 0) share += lines->weight[i] * length;
    }
    return share;
}

static void add_shares(const tl_ball_map *map, const void *geometry, int64_t slice, int64_t row, double *sums)
{
    const tl_grid *grid = geometry;
    bundle lines;
    trace_lines(map, grid, slice, row, &lines);
    tl_range any = {INFINITY, -INFINITY}, all = {-INFINITY, INFINITY};
    double whole = 0;
    for (int i = 0; i < lines.count; i++) {
        any = (tl_range){fmin(any.low, lines.inside[i].low), fmax(any.high, lines.inside[i].high)};
        all = (tl_range){fmax(all.low, lines.inside[i].low), fmin(all.high, lines.inside[i].high)};
        whole += lines.weight[i];
    }
    int64_t begin = (int64_t)fmin(fmax(any.low, 0), (double)grid->size[0]);
    for (int64_t x = begin; x < grid->size[0] && (double)x < any.high; x++) {
        bool on_every_line = (double)x >= all.low && (double)(x + 1) <= all.high;
        sums[x] += map->value * (on_every_line ? whole : share_of_voxel(&lines, (double)x));
    }
}

tl_status tl_phantom_volume(tl_context *context, const tl_ellipsoid *ellipsoids, int64_t count,
                            const tl_grid *grid, const tl_array *volume, tl_error *error)
{
    TL_TRY(tl_check_grid(grid, error));
    tl_array array;
    TL_TRY(tl_import_host_floats(volume, 0, "the volume", &array, error));
    const int64_t shape[3] = {grid->size[2], grid->size[1], grid->size[0]};
    TL_TRY(tl_array_expect_shape(&array, shape, "the volume", error));
    return tl_sum_ellipsoids(context, ellipsoids, count, add_shares, grid, &array, error);
}
