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

/* The two axes in the planes across `axis`, and then that one. */
TL_INLINE int tl_plane_axis(int axis, int i) { return i == 0 ? axis == 0 : i == 1 ? 2 - (axis == 2) : axis; }

/* An index that is not constant would keep a GPU from holding the array in registers. */
#define TL_PICK(three, i) ((i) == 0 ? (three)[0] : (i) == 1 ? (three)[1] : (three)[2])

typedef struct tl_posed_ray {
    tl_line in_view;
    int axis;          /* whose planes it crosses */
    tl_line in_planes; /* in the volume's indices, ordered by tl_plane_axis, as the walk is */
    double length;     /* from one plane to the next, in millimetres; NaN if the ray is not finite */
    tl_walk walk;      /* over the planes that count in full */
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

TL_INLINE tl_walk tl_walk_ray(const tl_posing *job, const tl_posed_ray *ray, double margin)
{
    tl_ray_space space = job->space;
    for (int i = 0; i < 3; i++) space.size[i] = TL_PICK(job->space.size, tl_plane_axis(ray->axis, i));
    return tl_walk_planes(&space, ray->in_planes, 2, margin);
}

TL_INLINE void tl_start_at_source(tl_posed_ray *ray)
{
    tl_walk *walk = &ray->walk;
    const double onward = ray->in_planes.direction[2], source = ray->in_planes.pixel[2] - onward;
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
    const tl_walk nowhere = {{0, 0, 0}, {0, 0, 0}, 0, 0, 0, 0, 0};
    tl_posed_ray ray = {given, tl_line_axis(line), line, NAN, nowhere, -1, 0};
    for (int i = 0; i < 3; i++) {
        ray.in_planes.pixel[i] = TL_PICK(line.pixel, tl_plane_axis(ray.axis, i));
        ray.in_planes.direction[i] = TL_PICK(line.direction, tl_plane_axis(ray.axis, i));
    }
    const double length = sqrt(tl_inner(given.direction, given.direction)) / fabs(ray.in_planes.direction[2]);
    if (!isfinite(all + length)) return ray;
    ray.length = length;
    ray.walk = tl_walk_ray(job, &ray, 1);
    if (job->space.cone) tl_start_at_source(&ray);
    return ray;
}

/* The derivatives of a ray's integral by its line in the volume, at a fixed length in the view. `sums` has
 * the share of the cut plane, whose own value is `cut`. */
TL_INLINE tl_line tl_by_line(const tl_posed_ray *ray, const tl_plane_sums *sums, double cut)
{
    const tl_line *line = &ray->in_planes;
    const double inverse = 1 / line->direction[2], by_source = -copysign(1., inverse) * cut;
    tl_line by = {{0, 0, by_source}, {0, 0, -sums->value * inverse - by_source}}, in_volume;
    for (int i = 0; i < 2; i++) {
        const double tangent = line->direction[i] * inverse;
        by.pixel[i] = sums->slope[i];
        by.direction[i] = (sums->moment[i] - line->pixel[2] * sums->slope[i]) * inverse;
        by.pixel[2] -= tangent * by.pixel[i];
        by.direction[2] -= tangent * by.direction[i];
    }
    for (int axis = 0; axis < 3; axis++) {
        const int i = axis == ray->axis ? 2 : axis - (axis > ray->axis);
        in_volume.pixel[axis] = ray->length * TL_PICK(by.pixel, i);
        in_volume.direction[axis] = ray->length * TL_PICK(by.direction, i);
    }
    return in_volume;
}

/* A pixel's integral, and what gives its derivatives. */
typedef struct tl_traced {
    double integral;
    tl_line by_line;
} tl_traced;

/* From the `sums` of a ray's whole planes, and those of the `cut` one. */
TL_INLINE tl_traced tl_finish_ray(const tl_posed_ray *ray, tl_plane_sums sums, const tl_plane_sums *cut)
{
    if (ray->cut >= 0) tl_add_planes(&sums, (tl_ray_sum)ray->share, cut);
    const tl_traced traced = {ray->length * sums.value, tl_by_line(ray, &sums, cut->value)};
    return traced;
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

/* The derivatives of a pixel by the vectors of its view. */
TL_INLINE void tl_by_view(const tl_posing *job, const tl_picture *picture, const tl_posed_ray *ray,
                          const tl_traced *traced, int64_t column, int64_t row, double by[TL_MOST_NUMBERS])
{
    const double *direction = ray->in_view.direction, bend = picture->view.bend;
    const double aside = (double)column - (double)(job->space.columns - 1) / 2,
                 up = (double)row - (double)(job->space.rows - 1) / 2,
                 along = bend == 0 ? aside : sin(bend * aside) / bend,
                 by_length = traced->integral / tl_inner(direction, direction);
    double by_pixel[3];
    for (int j = 0; j < 3; j++) {
        const double axis[] = {picture->map.rows[0][j], picture->map.rows[1][j], picture->map.rows[2][j]};
        const double by_direction = tl_inner(axis, traced->by_line.direction) + by_length * direction[j];
        by_pixel[j] = tl_inner(axis, traced->by_line.pixel) + (job->space.cone ? by_direction : 0);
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
