/* One ray of a posing: where it walks, and the chain rule from its sums to the numbers of its row. Each back
 * end sums the planes in its own way. */
#pragma once

#include "backend/posing.h"
#include "backend/walk.h"

#ifdef __CUDACC__
typedef float tl_ray_sum;
#else
typedef double tl_ray_sum;
#endif

typedef struct tl_posed_ray {
    tl_line in_view, in_volume;
    int axes[3];   /* two in the planes, and the one across them */
    double length; /* from one plane to the next, in millimetres; NaN if the ray is not finite */
    tl_walk walk;  /* over the planes that count in full */
    /* A cone's ray starts at its source. If that lies in a plane, the plane counts by its share. */
    int64_t cut; /* or -1 */
    double share;
} tl_posed_ray;

/* Over a ray's planes: the values, their slopes along the planes' two axes, and those times the plane's
 * number. */
typedef struct tl_plane_sums {
    tl_ray_sum value, slope[2], moment[2];
} tl_plane_sums;

TL_INLINE void tl_add_planes(tl_plane_sums *sums, tl_ray_sum share, const tl_plane_sums *part)
{
    sums->value += share * part->value;
    for (int i = 0; i < 2; i++) {
        sums->slope[i] += share * part->slope[i];
        sums->moment[i] += share * part->moment[i];
    }
}

TL_INLINE void tl_start_at_source(tl_posed_ray *ray)
{
    tl_walk *walk = &ray->walk;
    const double onward = ray->in_volume.direction[ray->axes[2]],
                 source = ray->in_volume.pixel[ray->axes[2]] - onward;
    const int64_t plane =
        (int64_t)floor(fmin(fmax(source, (double)walk->first - 1), (double)walk->end) + 0.5);
    if (plane >= walk->first && plane < walk->end) ray->cut = plane;
    ray->share = 0.5 - copysign(1., onward) * (source - (double)plane);
    if (onward > 0)
        walk->first = tl_max(walk->first, plane + 1);
    else
        walk->end = tl_min(walk->end, plane);
}

TL_INLINE tl_posed_ray tl_pose_ray(const tl_posing *job, const tl_picture *picture, int64_t column,
                                   int64_t row)
{
    const tl_line given = tl_pixel_line(&job->space, &picture->view, (double)column, (double)row);
    tl_line line;
    double all = 0;
    for (int i = 0; i < 3; i++) {
        const double *form = picture->map.rows[i];
        line.pixel[i] = tl_linear_form(form, given.pixel[0], given.pixel[1], given.pixel[2]);
        line.direction[i] = tl_inner(form, given.direction);
        all += line.pixel[i] + line.direction[i];
    }
    const int axis = tl_line_axis(line);
    const double length = sqrt(tl_inner(given.direction, given.direction)) / fabs(line.direction[axis]);
    const tl_walk nowhere = {{0, 0, 0}, {0, 0, 0}, 0, 0, 0, 0, 0};
    tl_posed_ray ray = {given, line, {axis == 0, axis == 2 ? 1 : 2, axis}, NAN, nowhere, -1, 0};
    if (!isfinite(all + length)) return ray;
    ray.length = length;
    ray.walk = tl_walk_planes(&job->space, line, axis, 1);
    if (job->space.cone) tl_start_at_source(&ray);
    return ray;
}

/* The derivatives of a ray's integral by its line in the volume, at a fixed length in the view. `sums` has
 * the share of the cut plane, whose own value is `cut`. */
TL_INLINE tl_line tl_by_line(const tl_posed_ray *ray, const tl_plane_sums *sums, double cut)
{
    const tl_line *line = &ray->in_volume;
    const int axis = ray->axes[2];
    const double inverse = 1 / line->direction[axis], by_source = -copysign(1., inverse) * cut;
    tl_line by;
    by.pixel[axis] = ray->length * by_source;
    by.direction[axis] = ray->length * (-sums->value * inverse - by_source);
    for (int i = 0; i < 2; i++) {
        const int other = ray->axes[i];
        const double tangent = line->direction[other] * inverse;
        by.pixel[other] = ray->length * sums->slope[i];
        by.direction[other] = ray->length * (sums->moment[i] - line->pixel[axis] * sums->slope[i]) * inverse;
        by.pixel[axis] -= tangent * by.pixel[other];
        by.direction[axis] -= tangent * by.direction[other];
    }
    return by;
}

/* Adds what a pixel owes to the shape of its arc, which follows from all four vectors. `column` counts from
 * the middle, and the pixel lies `along` the tangent. */
TL_INLINE void tl_add_by_arc(const tl_ray_view *view, double column, double along, const double by_pixel[3],
                             double by[TL_MOST_NUMBERS])
{
    const double angle = view->bend * column, in = (1 - cos(angle)) / view->bend,
                 width = sqrt(tl_inner(view->column_step, view->column_step)),
                 inward = tl_inner(by_pixel, view->inward);
    const double by_log_bend = (column * cos(angle) - along) * tl_inner(by_pixel, view->column_step) +
                               (column * sin(angle) - in) * inward;
    const double by_radius = -by_log_bend * view->bend / width, by_log_width = by_log_bend + in * inward;
    double normal[3], by_normal[3], area = 0;
    for (int i = 0; i < 3; i++) {
        normal[i] = view->inward[i] / width;
        by_normal[i] = width * in * by_pixel[i] + by_radius * (view->source[i] - view->centre[i]);
        area += normal[i] * tl_crossed(view->column_step, view->row_step, i);
    }
    const double stretch = tl_inner(by_normal, normal); /* which a unit vector cannot follow */
    for (int i = 0; i < 3; i++) by_normal[i] = (by_normal[i] - stretch * normal[i]) / area;
    for (int i = 0; i < 3; i++) {
        by[i] += by_radius * normal[i];
        by[3 + i] -= by_radius * normal[i];
        by[6 + i] +=
            by_log_width * view->column_step[i] / (width * width) + tl_crossed(view->row_step, by_normal, i);
        by[9 + i] += tl_crossed(by_normal, view->column_step, i);
    }
}

/* The derivatives of a pixel's `integral` by the vectors of its view. */
TL_INLINE void tl_by_view(const tl_posing *job, const tl_picture *picture, const tl_posed_ray *ray,
                          const tl_line *by_line, double integral, int64_t column, int64_t row,
                          double by[TL_MOST_NUMBERS])
{
    const double *direction = ray->in_view.direction, bend = picture->view.bend;
    const double aside = (double)column - (double)(job->space.columns - 1) / 2,
                 up = (double)row - (double)(job->space.rows - 1) / 2,
                 along = bend == 0 ? aside : sin(bend * aside) / bend,
                 by_length = integral / tl_inner(direction, direction);
    double by_pixel[3];
    for (int j = 0; j < 3; j++) {
        const double axis[] = {picture->map.rows[0][j], picture->map.rows[1][j], picture->map.rows[2][j]};
        const double by_direction = tl_inner(axis, by_line->direction) + by_length * direction[j];
        by_pixel[j] = tl_inner(axis, by_line->pixel) + (job->space.cone ? by_direction : 0);
        by[j] = job->space.cone ? -by_direction : by_direction;
        by[3 + j] = by_pixel[j];
        by[6 + j] = along * by_pixel[j];
        by[9 + j] = up * by_pixel[j];
    }
    if (bend != 0) tl_add_by_arc(&picture->view, aside, along, by_pixel, by);
}

/* The same by one number of a pose, which has this slope of the map. */
TL_INLINE double tl_by_pose(const tl_affine *slope, const tl_posed_ray *ray, const tl_line *by_line)
{
    const double *pixel = ray->in_view.pixel;
    double sum = 0;
    for (int i = 0; i < 3; i++)
        sum += by_line->pixel[i] * tl_linear_form(slope->rows[i], pixel[0], pixel[1], pixel[2]) +
               by_line->direction[i] * tl_inner(slope->rows[i], ray->in_view.direction);
    return sum;
}

/* Stores what the job wants of a pixel, from the `sums` of its whole planes and the `cut` one. For gradients,
 * `by` gets its weighted derivatives. */
TL_INLINE void tl_finish_ray(const tl_posing *job, const tl_picture *picture, const tl_posed_ray *ray,
                             tl_plane_sums sums, const tl_plane_sums *cut, const int64_t at[3],
                             double by[TL_MOST_NUMBERS])
{
    const int64_t index = at[0], row = at[1], column = at[2], area = job->space.rows * job->space.columns,
                  picture_start = index * job->row_pixels, pixel = row * job->space.columns + column;
    if (ray->cut >= 0) tl_add_planes(&sums, (tl_ray_sum)ray->share, cut);
    const double integral = ray->length * sums.value;
    if (job->pixels) job->pixels[picture_start + pixel] = (float)integral;
    if (!by) return;
    const tl_line by_line = tl_by_line(ray, &sums, ray->cut >= 0 ? cut->value : 0);
    if (job->are_views) tl_by_view(job, picture, ray, &by_line, integral, column, row, by);
    for (int i = 0; i < job->numbers; i++) {
        if (!job->are_views) by[i] = tl_by_pose(&picture->map_slopes[i], ray, &by_line);
        if (job->jacobians) job->jacobians[picture_start * job->numbers + i * area + pixel] = (float)by[i];
        if (job->gradients) by[i] *= job->weights[picture_start + pixel];
    }
}
