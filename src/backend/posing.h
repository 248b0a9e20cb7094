/* Joseph's projection of a volume, by rows of numbers that stay on the device, and its derivatives by those.
 * A row is a pose of the volume before a camera, or the vectors of a view. Each gives one picture. */
#pragma once

#include "core/array.h"
#include "geometry/pose.h"
#include "geometry/rays.h"
#include <tomolith/context.h>

enum { TL_MOST_NUMBERS = 12 };

/* Pointers are to device memory. */
typedef struct tl_posing {
    tl_ray_space space; /* with voxels of 1 */
    tl_ray_view camera; /* in millimetres. Views take from it only whether it is curved */
    tl_affine to_index; /* before any pose */
    double centre[3];
    const float *volume;

    const void *rows;
    tl_type row_type;
    int64_t count;
    int numbers; /* in a row */
    bool are_views;

    int64_t row_pixels;   /* from one row's picture to the next row's */
    float *pixels;        /* or NULL */
    float *jacobians;     /* or NULL. In the place of each picture, one for each number */
    const float *weights; /* like the pixels, if there are gradients */
    double *gradients;    /* or NULL */
    bool adds;            /* to the gradients of another of the camera's views */
} tl_posing;

typedef struct tl_gradient_table {
    tl_status (*pose)(tl_context *context, const tl_posing *job, tl_error *error);
} tl_gradient_table;

/* Of a pixel, in the job's pixels or weights. */
TL_INLINE int64_t tl_pixel_offset(const tl_posing *job, int64_t index, int64_t column, int64_t row)
{
    return index * job->row_pixels + row * job->space.columns + column;
}

TL_INLINE int64_t tl_jacobian_offset(const tl_posing *job, int64_t index, int which, int64_t column,
                                     int64_t row)
{
    return tl_pixel_offset(job, index * job->numbers, column, which * job->space.rows + row);
}

/* What a row's rays share. */
typedef struct tl_picture {
    tl_ray_view view;
    tl_affine map;                         /* from the view's millimetres to the volume's indices */
    tl_affine map_slopes[TL_MOST_NUMBERS]; /* by each number of a pose */
} tl_picture;

TL_INLINE double tl_row_number(const tl_posing *job, int64_t index, int which)
{
    const int64_t at = index * job->numbers + which;
    return job->row_type == TL_FLOAT32 ? ((const float *)job->rows)[at] : ((const double *)job->rows)[at];
}

/* Of pose `index`, with `change` added to its number `which`. */
TL_INLINE tl_affine tl_posed_map(const tl_posing *job, int64_t index, int which, double change)
{
    double numbers[TL_POSE_MATRIX] = {0};
    for (int i = 0; i < job->numbers; i++) numbers[i] = tl_row_number(job, index, i);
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

/* The map is a sinusoid in each angle and linear in each other number, so these differences are exact. */
TL_INLINE tl_affine tl_posed_map_slope(const tl_posing *job, int64_t index, int which)
{
    const bool angle = job->numbers == TL_POSE_ANGLES && which < 3;
    tl_affine slope = {{{0}}};
    for (int side = -1; side <= 1; side += 2) {
        const tl_affine map = tl_posed_map(job, index, which, angle ? 90 * side : side);
        const double factor = (angle ? tl_radians(side) : side) / 2;
        for (int i = 0; i < 12; i++) slope.rows[i / 4][i % 4] += factor * map.rows[i / 4][i % 4];
    }
    return slope;
}

TL_INLINE double tl_inner(const double a[3], const double b[3])
{
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

/* Entry i of the cross product. */
TL_INLINE double tl_crossed(const double a[3], const double b[3], int i)
{
    return a[(i + 1) % 3] * b[(i + 2) % 3] - a[(i + 2) % 3] * b[(i + 1) % 3];
}

/* An arc is as in tl_detector_arc: its radius is the source's distance from its tangent plane. */
TL_INLINE tl_ray_view tl_view_of_row(const tl_posing *job, int64_t index)
{
    tl_ray_view view = job->camera;
    for (int i = 0; i < 3; i++) {
        view.source[i] = tl_row_number(job, index, i);
        view.centre[i] = tl_row_number(job, index, 3 + i);
        view.column_step[i] = tl_row_number(job, index, 6 + i);
        view.row_step[i] = tl_row_number(job, index, 9 + i);
    }
    if (view.bend == 0) return view;
    double normal[3];
    for (int i = 0; i < 3; i++) normal[i] = tl_crossed(view.column_step, view.row_step, i);
    const double area = sqrt(tl_inner(normal, normal)),
                 width = sqrt(tl_inner(view.column_step, view.column_step)),
                 radius = (tl_inner(normal, view.source) - tl_inner(normal, view.centre)) / area;
    view.bend = width / fabs(radius);
    for (int i = 0; i < 3; i++) view.inward[i] = normal[i] / area * copysign(width, radius);
    return view;
}

/* All but the slopes. */
TL_INLINE void tl_place_picture(const tl_posing *job, int64_t index, tl_picture *picture)
{
    picture->view = job->are_views ? tl_view_of_row(job, index) : job->camera;
    picture->map = job->are_views ? job->to_index : tl_posed_map(job, index, 0, 0);
}
