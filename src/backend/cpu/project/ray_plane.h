/* On a standing detector, the rays of one column form an upright ray plane. It crosses each plane of the
 * volume among a few voxel columns, at evenly spaced heights. */
#pragma once

#include "backend/cpu/project/footprints.h"

typedef struct per_plane {
    double start, step;
} per_plane;

KERNEL_INLINE double in_plane(per_plane value, int64_t plane)
{
    return value.start + (double)plane * value.step;
}

/* Its rows are counted upwards, whichever way the detector's run. */
typedef struct ray_plane {
    per_plane centre, width;     /* across */
    per_plane bottom, row_pitch; /* along z */
    tl_range extent;             /* in planes: infinite unless the rays are clipped */
    /* From plane to plane, in millimetres: the square of the level distance, and the climb of each row. */
    float level_squared, climb, climb_per_row;
    int axis; /* whose planes it steps through */
} ray_plane;

KERNEL_INLINE per_plane through_planes(tl_line line, int axis, int other)
{
    double slope = line.direction[other] * (1 / line.direction[axis]);
    return (per_plane){line.pixel[other] - line.pixel[axis] * slope, slope};
}

KERNEL_INLINE int64_t upward_row(const tl_ray_space *space, const tl_ray_view *view, int64_t row)
{
    return view->row_step[2] > 0 ? row : space->rows - 1 - row;
}

/* For a vector of columns, the steps along the detector and inwards from its centre, as in tl_pixel_line.
 * Those beyond it are at its last edge. */
typedef struct arc_points {
    VECTOR_ALIGNED double middles[2][LANES], edges[2][2 * LANES];
} arc_points;

KERNEL_INLINE void find_arc_points(const tl_ray_space *space, const tl_ray_view *view, int64_t column,
                                   arc_points *made)
{
    const double end = (double)space->columns / 2, first = fmin((double)column - end, end), bend = view->bend;
    if (bend == 0) {
        for (int i = 0; i < 2 * LANES; i++) {
            made->edges[0][i] = first + i < end ? first + i : end;
            made->edges[1][i] = 0;
        }
        for (int i = 0; i < LANES; i++) {
            made->middles[0][i] = (made->edges[0][i] + made->edges[0][i + 1]) / 2;
            made->middles[1][i] = 0;
        }
        return;
    }
    /* Turning by half a column at a time saves a sine and a cosine for each point. */
    const double turn_cosine = cos(bend / 2), turn_sine = sin(bend / 2), radius = 1 / bend;
    double cosine = cos(bend * first), sine = sin(bend * first);
    for (int half = 0; half <= 2 * LANES; half++) {
        (half & 1 ? made->middles[0] : made->edges[0])[half / 2] = sine * radius;
        (half & 1 ? made->middles[1] : made->edges[1])[half / 2] = (1 - cosine) * radius;
        if (first + half / 2.0 >= end) continue;
        const double turned = cosine * turn_cosine - sine * turn_sine;
        sine = sine * turn_cosine + cosine * turn_sine;
        cosine = turned;
    }
}

/* To the lowest row. */
KERNEL_INLINE tl_line line_through(const tl_ray_space *space, const tl_ray_view *view, double along,
                                   double in)
{
    const double down = copysign((double)(space->rows - 1) / 2, view->row_step[2]);
    tl_line line;
    for (int i = 0; i < 3; i++) {
        line.pixel[i] =
            view->centre[i] - down * view->row_step[i] + along * view->column_step[i] + in * view->inward[i];
        line.direction[i] = space->cone ? line.pixel[i] - view->source[i] : view->source[i];
    }
    return line;
}

KERNEL_INLINE per_plane edge_through(const tl_ray_space *space, const tl_ray_view *view,
                                     const arc_points *arc, int edge, int axis)
{
    return through_planes(line_through(space, view, arc->edges[0][edge], arc->edges[1][edge]), axis, !axis);
}

/* One voxel wide, as for joseph. */
KERNEL_INLINE ray_plane middle_of_column(const tl_ray_space *space, const tl_ray_view *view,
                                         const arc_points *arc, int lane, int axis)
{
    const tl_line line = line_through(space, view, arc->middles[0][lane], arc->middles[1][lane]);
    double pitch = fabs(view->row_step[2]), spread = space->cone ? pitch * (1 / line.direction[axis]) : 0;
    ray_plane made = {.axis = axis,
                      .centre = through_planes(line, axis, !axis),
                      .width = {1, 0},
                      .bottom = through_planes(line, axis, 2),
                      .row_pitch = {pitch - line.pixel[axis] * spread, spread},
                      .extent = {space->clip && line.direction[axis] < 0 ? line.pixel[axis] : -INFINITY,
                                 space->clip && line.direction[axis] > 0 ? line.pixel[axis] : INFINITY},
                      .climb_per_row = (float)(spread * space->voxel[2])};
    double sideways = made.centre.step * space->voxel[!axis];
    made.level_squared = (float)(space->voxel[axis] * space->voxel[axis] + sideways * sideways);
    made.climb = (float)(made.bottom.step * space->voxel[2]);
    return made;
}

KERNEL_INLINE ray_plane ray_plane_through(const tl_ray_space *space, const tl_ray_view *view,
                                          const arc_points *arc, int lane, int axis, bool joseph)
{
    ray_plane made = middle_of_column(space, view, arc, lane, axis);
    if (joseph) return made;
    const per_plane left = edge_through(space, view, arc, lane, axis),
                    right = edge_through(space, view, arc, lane + 1, axis);
    made.centre = (per_plane){(left.start + right.start) / 2, (left.step + right.step) / 2};
    made.width = (per_plane){right.start - left.start, right.step - left.step};
    return made;
}

/* At most a vector of them. */
static void find_ray_planes(const tl_projector_layout *layout, int64_t index, int64_t column, int64_t count,
                            ray_plane *restrict made)
{
    const tl_ray_space *space = &layout->rays->space;
    const tl_ray_view *view = &layout->rays->views[index];
    arc_points arc;
    find_arc_points(space, view, column, &arc);
    for (int i = 0; i < count; i++) {
        const tl_line line = line_through(space, view, arc.middles[0][i], arc.middles[1][i]);
        const int axis = layout->joseph ? tl_major_axis(line.direction[0], line.direction[1], 0) : view->axis;
        made[i] = axis == 0 ? ray_plane_through(space, view, &arc, i, 0, layout->joseph)
                            : ray_plane_through(space, view, &arc, i, 1, layout->joseph);
    }
}

KERNEL_INLINE floats step_lengths(const ray_plane *rays, int64_t first_row)
{
    floats climb = (lane_numbers() + (float)first_row) * rays->climb_per_row + rays->climb;
    return square_root(climb * climb + rays->level_squared);
}
