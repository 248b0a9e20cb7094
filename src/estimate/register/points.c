#include "estimate/register/points.h"

#include "core/memory.h"
#include "geometry/affine.h"

#include <stdlib.h>

enum {
    BLOCKS_ACROSS = 5,
    BLOCKS = BLOCKS_ACROSS * BLOCKS_ACROSS * BLOCKS_ACROSS,
    PROBES = 4096,
    FEWEST_FOR_WIDE_MARGIN = 32
};

/* A lattice of cells over the overlap, in the fixed image's indices. Each offers one point. */
typedef struct picking {
    const tl_scaled_image *moving, *fixed;
    tl_affine to_moving, to_centred;
    tl_range within_moving[3];
    double corner[3], extent[3];
    int64_t cells[3];
    int64_t counts[BLOCKS], starts[BLOCKS];
    tl_points *points; /* or NULL, only to count them */
} picking;

/* An image's outermost voxels are seldom true, and neither is their like in a resampled copy. */
static tl_range inner_range(const tl_scaled_image *image, int axis)
{
    const int64_t margin = image->size[axis] < FEWEST_FOR_WIDE_MARGIN ? 1 : 2;
    return (tl_range){(double)tl_max(image->box[axis].first, margin),
                      (double)(tl_min(image->box[axis].end, image->size[axis] - margin) - 1)};
}

static const float *voxel_below(const tl_scaled_image *image, const double at[3], double shift)
{
    return image->values +
           ((int64_t)(at[2] + shift) * image->size[1] + (int64_t)(at[1] + shift)) * image->size[0] +
           (int64_t)(at[0] + shift);
}

static float interpolate(const tl_scaled_image *image, const double at[3])
{
    const float *corner = voxel_below(image, at, 0);
    float fraction[3], lines[4];
    for (int i = 0; i < 3; i++) fraction[i] = (float)(at[i] - (double)(int64_t)at[i]);
    for (int64_t i = 0; i < 4; i++) {
        const float *pair = corner + (i / 2 * image->size[1] + i % 2) * image->size[0];
        lines[i] = pair[0] + fraction[0] * (pair[1] - pair[0]);
    }
    const float near = lines[0] + fraction[1] * (lines[1] - lines[0]),
                far = lines[2] + fraction[1] * (lines[3] - lines[2]);
    return near + fraction[2] * (far - near);
}

/* Whether the moving volume can be read within half a voxel of this place. */
static bool is_clear(const picking *job, const double at[3])
{
    const tl_scaled_image *image = job->moving;
    for (int i = 0; i < 3; i++)
        if (!(at[i] >= job->within_moving[i].low && at[i] <= job->within_moving[i].high)) return false;
    if (!image->has_holes) return true;
    const float *corner = voxel_below(image, at, -0.5);
    float sum = 0;
    for (int64_t i = 0; i < 9; i++) {
        const float *three = corner + (i / 3 * image->size[1] + i % 3) * image->size[0];
        sum += three[0] + three[1] + three[2];
    }
    return !isnan(sum);
}

static void record(const picking *job, const double at[3], const double there[3], int64_t index)
{
    float *column = job->points->columns + index;
    const int64_t count = job->points->count;
    for (int i = 0; i < 3; i++)
        column[i * count] = (float)tl_linear_form(job->to_centred.rows[i], at[0], at[1], at[2]);
    column[3 * count] = interpolate(job->fixed, at);
    column[4 * count] = *voxel_below(job->moving, there, 0.5);
}

static void pick_block(void *argument, int64_t block, int worker)
{
    (void)worker;
    picking *job = argument;
    const int64_t *cells = job->cells;
    tl_span span[3];
    double pitch[3];
    for (int64_t i = 0, rest = block; i < 3; i++, rest /= BLOCKS_ACROSS) {
        const int64_t place = rest % BLOCKS_ACROSS;
        span[i] = (tl_span){cells[i] * place / BLOCKS_ACROSS, cells[i] * (place + 1) / BLOCKS_ACROSS};
        pitch[i] = job->extent[i] / (double)cells[i];
    }
    int64_t count = 0;
    for (int64_t z = span[2].first; z < span[2].end; z++)
        for (int64_t y = span[1].first; y < span[1].end; y++)
            for (int64_t x = span[0].first; x < span[0].end; x++) {
                const int64_t cell[] = {x, y, z};
                const uint64_t bits = tl_hash((uint64_t)((z * cells[1] + y) * cells[0] + x));
                double at[3], there[3];
                for (int i = 0; i < 3; i++) {
                    const double jitter = (double)(int32_t)(bits >> 20 * i & 0xFFFFF) * 0x1p-20;
                    at[i] = job->corner[i] + ((double)cell[i] + jitter) * pitch[i];
                }
                for (int i = 0; i < 3; i++)
                    there[i] = tl_linear_form(job->to_moving.rows[i], at[0], at[1], at[2]);
                if (!is_clear(job, there) || (job->fixed->has_holes && isnan(interpolate(job->fixed, at))))
                    continue;
                if (job->points) record(job, at, there, job->starts[block] + count);
                count++;
            }
    job->counts[block] = count;
}

/* Returns the box's shortest side, which is not positive if it is empty. */
static double find_overlap(picking *job)
{
    const tl_affine to_fixed = tl_affine_inverse(&job->to_moving);
    double thickness = INFINITY;
    for (int i = 0; i < 3; i++) {
        tl_range reach = {to_fixed.rows[i][3], to_fixed.rows[i][3]};
        for (int j = 0; j < 3; j++) {
            const tl_range moving = job->within_moving[j];
            reach.low += fmin(to_fixed.rows[i][j] * moving.low, to_fixed.rows[i][j] * moving.high);
            reach.high += fmax(to_fixed.rows[i][j] * moving.low, to_fixed.rows[i][j] * moving.high);
        }
        const tl_range fixed = inner_range(job->fixed, i);
        job->corner[i] = fmax(fixed.low, reach.low);
        job->extent[i] = fmin(fixed.high, reach.high) - job->corner[i];
        thickness = fmin(thickness, job->extent[i]);
    }
    return thickness;
}

/* Lays about this many cells, and returns how many offer a point. */
static int64_t count_points(tl_pool *pool, picking *job, double cells)
{
    const double pitch = fmax(1, cbrt(job->extent[0] * job->extent[1] * job->extent[2] / cells));
    for (int i = 0; i < 3; i++) job->cells[i] = tl_max(1, llround(job->extent[i] / pitch));
    tl_pool_run(pool, BLOCKS, pick_block, job);
    int64_t total = 0;
    for (int i = 0; i < BLOCKS; total += job->counts[i++]) job->starts[i] = total;
    return total;
}

tl_status tl_pick_points(tl_pool *pool, const tl_scaled_image *moving, const tl_scaled_image *fixed,
                         const tl_affine *transform, int64_t wanted, tl_points *points, tl_error *error)
{
    free(points->columns);
    *points = (tl_points){0};
    const tl_affine to_index = tl_affine_inverse(&moving->placement),
                    to_world = tl_affine_after(transform, &fixed->placement);
    picking job = {moving, fixed, tl_affine_after(&to_index, &to_world), .to_centred = fixed->placement};
    for (int i = 0; i < 3; i++) job.within_moving[i] = inner_range(moving, i);
    points->thickness = find_overlap(&job);
    if (!(points->thickness > 0)) return TL_OK;
    const double *corner = job.corner, *extent = job.extent;
    points->centre =
        tl_affine_point(&fixed->placement, (tl_vector){corner[0] + extent[0] / 2, corner[1] + extent[1] / 2,
                                                       corner[2] + extent[2] / 2});
    tl_affine_set_column(&job.to_centred, 3,
                         tl_moved(tl_affine_column(&fixed->placement, 3), -1, points->centre));

    const int64_t hits = count_points(pool, &job, PROBES);
    const double share = (double)(hits + 1) / (double)(tl_element_count(job.cells) + 1);
    points->count = count_points(pool, &job, (double)wanted / share);
    points->voxels =
        extent[0] * extent[1] * extent[2] * (double)points->count / (double)tl_element_count(job.cells);
    points->columns = tl_allocate_aligned(5 * points->count, sizeof(float), error);
    if (!points->columns) return TL_ERROR_MEMORY;
    job.points = points;
    tl_pool_run(pool, BLOCKS, pick_block, &job);
    return TL_OK;
}
