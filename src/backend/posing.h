/* Joseph's projection of a posed volume, and its derivative. Every back end runs these functions.
 *
 * A pose gives a map from the camera's millimetres to the volume's indices. Each ray adds to the gradient of
 * that map, and the chain rule then leads to the pose. */
#pragma once

#include "backend/walk.h"
#include "core/array.h"
#include "geometry/pose.h"
#include <tomolith/context.h>

#ifdef __CUDACC__
typedef float tl_ray_sum;
#else
typedef double tl_ray_sum;
#endif

/* Pointers are to device memory. */
typedef struct tl_posing {
    tl_ray_space space; /* with voxels of 1 */
    tl_ray_view camera; /* in millimetres */
    tl_affine to_index; /* before any pose */
    double centre[3];
    const float *volume;
    const void *poses;
    tl_type pose_type;
    int64_t count;
    int numbers;         /* in a pose */
    float *pixels;       /* the radiographs; or, if there are gradients, the weights */
    int64_t pose_pixels; /* from one pose's to the next */
    double *gradients;   /* or NULL */
    bool adds;           /* to the gradients of another view */
} tl_posing;

typedef struct tl_gradient_table {
    tl_status (*pose)(tl_context *context, const tl_posing *job, tl_error *error);
} tl_gradient_table;

/* Of pose `index`, with `change` added to its number `which`. */
TL_INLINE tl_affine tl_posed_map(const tl_posing *job, int64_t index, int which, double change)
{
    double numbers[TL_POSE_MATRIX] = {0};
    for (int i = 0; i < job->numbers; i++) {
        const int64_t at = index * job->numbers + i;
        numbers[i] =
            job->pose_type == TL_FLOAT32 ? ((const float *)job->poses)[at] : ((const double *)job->poses)[at];
    }
    numbers[which] += change;
    const tl_affine pose = tl_pose_matrix(numbers, job->numbers);
    tl_affine map;
    for (int i = 0; i < 3; i++) {
        const double *row = job->to_index.rows[i];
        map.rows[i][3] = tl_linear_form(row, job->centre[0], job->centre[1], job->centre[2]);
        for (int j = 0; j < 3; j++) {
            map.rows[i][j] = row[0] * pose.rows[j][0] + row[1] * pose.rows[j][1] + row[2] * pose.rows[j][2];
            map.rows[i][3] -= map.rows[i][j] * (job->centre[j] + pose.rows[j][3]);
        }
    }
    return map;
}

/* The derivative by one of a pose's numbers, given the gradient of its map. The map is a sinusoid in each
 * angle and linear in each other number, so these differences are exact. */
TL_INLINE double tl_pose_derivative(const tl_posing *job, int64_t index, int which, const tl_affine *gradient)
{
    const bool angle = job->numbers == TL_POSE_ANGLES && which < 3;
    double sum = 0;
    for (int side = -1; side <= 1; side += 2) {
        const tl_affine map = tl_posed_map(job, index, which, angle ? 90 * side : side);
        for (int i = 0; i < 12; i++) sum += side * map.rows[i / 4][i % 4] * gradient->rows[i / 4][i % 4];
    }
    return (angle ? tl_radians(sum) : sum) / 2;
}

/* Over a ray's planes: the values, their slopes across the other two axes, and those times the plane's
 * number. */
typedef struct tl_plane_sums {
    tl_ray_sum value, slope[2], moment[2];
} tl_plane_sums;

TL_INLINE tl_plane_sums tl_sum_planes(const tl_posing *job, const tl_walk *walk, const int axes[3])
{
    const int64_t *size = job->space.size, strides[] = {1, size[0], size[0] * size[1]};
    const int64_t width = size[axes[0]], height = size[axes[1]], right = strides[axes[0]],
                  up = strides[axes[1]];
    const int64_t start[] = {walk->start[axes[0]], walk->start[axes[1]]},
                  step[] = {walk->step[axes[0]], walk->step[axes[1]]}, onward = strides[axes[2]];
    tl_plane_sums sums = {0, {0, 0}, {0, 0}};
    for (int64_t n = walk->first; n < walk->end; n++) {
        const int64_t at[] = {start[0] + n * step[0], start[1] + n * step[1]}, a = at[0] >> 32,
                      b = at[1] >> 32;
        tl_ray_sum corners[4];
        for (int i = 0; i < 4; i++) {
            const int64_t x = a + i % 2, y = b + i / 2;
            corners[i] = x >= 0 && x < width && y >= 0 && y < height
                             ? job->volume[n * onward + x * right + y * up]
                             : 0;
        }
        const tl_ray_sum across = (tl_ray_sum)(uint32_t)at[0] * 0x1p-32F,
                         rise = (tl_ray_sum)(uint32_t)at[1] * 0x1p-32F, low_slope = corners[1] - corners[0],
                         high_slope = corners[3] - corners[2], low = corners[0] + across * low_slope,
                         high = corners[2] + across * high_slope,
                         slope[] = {low_slope + rise * (high_slope - low_slope), high - low};
        sums.value += low + rise * slope[1];
        for (int i = 0; i < 2; i++) {
            sums.slope[i] += slope[i];
            sums.moment[i] += (tl_ray_sum)(int)n * slope[i];
        }
    }
    return sums;
}

/* The same for a ray that starts at its source, which may lie in the volume. The plane that holds the source
 * counts by its share. `by_source` gets the derivative of the value by the source's place along the axis. */
TL_INLINE tl_plane_sums tl_sum_from_source(const tl_posing *job, tl_walk walk, const int axes[3],
                                           double source, bool ascends, double *by_source)
{
    const int64_t plane = (int64_t)floor(fmin(fmax(source, (double)walk.first - 1), (double)walk.end) + 0.5);
    const bool is_cut = plane >= walk.first && plane < walk.end;
    if (ascends)
        walk.first = tl_max(walk.first, plane + 1);
    else
        walk.end = tl_min(walk.end, plane);
    tl_plane_sums sums = tl_sum_planes(job, &walk, axes);
    if (!is_cut) return sums;
    walk.first = plane;
    walk.end = plane + 1;
    const tl_plane_sums part = tl_sum_planes(job, &walk, axes);
    const double sign = ascends ? -1 : 1;
    const tl_ray_sum share = (tl_ray_sum)(0.5 + sign * (source - (double)plane));
    sums.value += share * part.value;
    for (int i = 0; i < 2; i++) {
        sums.slope[i] += share * part.slope[i];
        sums.moment[i] += share * part.moment[i];
    }
    *by_source = sign * part.value;
    return sums;
}

/* Returns a pixel's line integral. Unless `gradient` is NULL, it gains `weight` times that's gradient by the
 * map. */
TL_INLINE double tl_posed_pixel(const tl_posing *job, const tl_affine *map, int64_t column, int64_t row,
                                double weight, tl_affine *gradient)
{
    const tl_line ray = tl_pixel_line(&job->space, &job->camera, (double)column, (double)row);
    const double *point = ray.pixel, *direction = ray.direction;
    tl_line line;
    double squared = 0, all = 0;
    for (int i = 0; i < 3; i++) {
        const double *form = map->rows[i];
        line.pixel[i] = tl_linear_form(form, point[0], point[1], point[2]);
        line.direction[i] = form[0] * direction[0] + form[1] * direction[1] + form[2] * direction[2];
        squared += direction[i] * direction[i];
        all += line.pixel[i] + line.direction[i];
    }
    const int axis = tl_line_axis(line), axes[] = {axis == 0, axis == 2 ? 1 : 2, axis};
    const double inverse = 1 / line.direction[axis], length = sqrt(squared) * fabs(inverse);
    if (!isfinite(all + length)) {
        if (gradient) gradient->rows[0][0] = NAN;
        return NAN;
    }
    const tl_walk walk = tl_walk_planes(&job->space, line, axis, 1);
    const double source = job->space.cone ? line.pixel[axis] - line.direction[axis] : -inverse * INFINITY;
    double by_source = 0;
    const tl_plane_sums sums = tl_sum_from_source(job, walk, axes, source, inverse > 0, &by_source);
    if (!gradient) return length * sums.value;

    double by_point[3] = {0, 0, 0}, by_direction[3] = {0, 0, 0};
    by_point[axis] = by_source;
    by_direction[axis] = -sums.value * inverse - by_source;
    for (int i = 0; i < 2; i++) {
        const double tangent = line.direction[axes[i]] * inverse;
        by_point[axes[i]] = sums.slope[i];
        by_direction[axes[i]] = (sums.moment[i] - line.pixel[axis] * sums.slope[i]) * inverse;
        by_point[axis] -= tangent * by_point[axes[i]];
        by_direction[axis] -= tangent * by_direction[axes[i]];
    }
    for (int i = 0; i < 3; i++) {
        for (int j = 0; j < 3; j++)
            gradient->rows[i][j] +=
                weight * length * (by_point[i] * point[j] + by_direction[i] * direction[j]);
        gradient->rows[i][3] += weight * length * by_point[i];
    }
    return length * sums.value;
}
