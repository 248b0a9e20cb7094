/* The ray planes of a vector of neighbouring columns, and how much of each row a slice holds. */
#pragma once

#include "backend/cpu/project/fixed_steps.h"
#include "backend/cpu/project/ray_plane.h"

enum { FAN_PLANES = 16 }; /* that are taken together, and share a range of rows */

typedef struct per_plane_lanes {
    VECTOR_ALIGNED double start[LANES], step[LANES];
} per_plane_lanes;

typedef struct fan_rays {
    per_plane_lanes left, right; /* the columns' edges, from the lower face of voxel 0 */
    per_plane_lanes bottom, row_pitch;
    VECTOR_ALIGNED double detector[LANES]; /* in planes, if it clips the rays */
    VECTOR_ALIGNED float level_squared[LANES], climb[LANES], climb_per_row[LANES];
    double heading; /* of the rays through the planes: 1 or -1 */
    bool ascends;   /* the next column is at higher voxels */
} fan_rays;

KERNEL_INLINE void set_lane(per_plane_lanes *lanes, int lane, per_plane value)
{
    lanes->start[lane] = value.start;
    lanes->step[lane] = value.step;
}

/* Columns beyond the detector have no width. */
static void find_fan(const tl_ray_space *space, const tl_ray_view *view, int64_t column,
                     fan_rays *restrict made)
{
    const int axis = view->axis;
    arc_points arc;
    find_arc_points(space, view, column, &arc);
    per_plane edges[LANES + 1];
    for (int i = 0; i <= LANES; i++) {
        const per_plane edge =
            axis == 0 ? edge_through(space, view, &arc, i, 0) : edge_through(space, view, &arc, i, 1);
        edges[i] = (per_plane){on_lattice(edge.start + 0.5), on_lattice(edge.step)};
    }
    for (int lane = 0; lane < LANES; lane++) {
        const ray_plane rays = axis == 0 ? middle_of_column(space, view, &arc, lane, 0)
                                         : middle_of_column(space, view, &arc, lane, 1);
        set_lane(&made->left, lane, edges[lane]);
        set_lane(&made->right, lane, edges[lane + 1]);
        set_lane(&made->bottom, lane, rays.bottom);
        set_lane(&made->row_pitch, lane, rays.row_pitch);
        made->detector[lane] = isfinite(rays.extent.low) ? rays.extent.low : rays.extent.high;
        made->level_squared[lane] = rays.level_squared;
        made->climb[lane] = rays.climb;
        made->climb_per_row[lane] = rays.climb_per_row;
    }
    const tl_line middle = line_through(space, view, 0, 0);
    made->heading = copysign(1, middle.direction[axis]);
    made->ascends =
        view->column_step[!axis] > view->column_step[axis] * through_planes(middle, axis, !axis).step;
}

KERNEL_INLINE floats lanes_in_plane(const per_plane_lanes *lanes, int64_t plane, double origin)
{
    VECTOR_ALIGNED double values[LANES];
    for (int lane = 0; lane < LANES; lane++)
        values[lane] = lanes->start[lane] + (double)plane * lanes->step[lane] - origin;
    return load_doubles(values);
}

/* A quantity in the first of some planes, and its change from one to the next. */
typedef struct per_step {
    floats start, step;
} per_step;

KERNEL_INLINE per_step from_plane(const per_plane_lanes *lanes, int64_t plane, double origin)
{
    return (per_step){lanes_in_plane(lanes, plane, origin), load_doubles(lanes->step)};
}

KERNEL_INLINE floats at_step(per_step value, int64_t n) { return value.start + value.step * (float)n; }

/* Positive before a source. */
KERNEL_INLINE per_step widths_from(const fan_rays *rays, int64_t plane)
{
    const double sign = rays->ascends ? 1 : -1;
    per_plane_lanes width;
    for (int lane = 0; lane < LANES; lane++) {
        width.start[lane] = sign * (rays->right.start[lane] - rays->left.start[lane]);
        width.step[lane] = sign * (rays->right.step[lane] - rays->left.step[lane]);
    }
    return from_plane(&width, plane, 0);
}

KERNEL_INLINE floats fan_step_lengths(const fan_rays *rays, int64_t row)
{
    const floats climb = load(rays->climb) + load(rays->climb_per_row) * (float)row;
    return square_root(climb * climb + load(rays->level_squared));
}

/* Holds the upward rows that see a slice in some planes. */
KERNEL_INLINE tl_span rows_in_slice(const tl_ray_space *space, const fan_rays *rays, tl_span planes,
                                    int64_t slice)
{
    if (space->rows == 1) return (tl_span){0, 1};
    const double last = (double)(space->rows - 1), reach = 1 - 1e-9; /* rounding does not add a row */
    VECTOR_ALIGNED double from[2][LANES], to[2][LANES];
    for (int end = 0; end < 2; end++) {
        const double plane = (double)(end ? planes.end - 1 : planes.first);
        for (int lane = 0; lane < LANES; lane++) {
            const double pitch = rays->row_pitch.start[lane] + plane * rays->row_pitch.step[lane],
                         height = (double)slice - rays->bottom.start[lane] - plane * rays->bottom.step[lane],
                         inverse = 1 / pitch, half = pitch > 0 ? reach * (1 + inverse) / 2 : INFINITY;
            from[end][lane] = clamp_double(ceil(height * inverse - half), 0, last + 1);
            to[end][lane] = -clamp_double(-floor(height * inverse + half), -last, 1);
        }
    }
    return span_of((ranges){smaller(load_doubles(from[0]), load_doubles(from[1])),
                            larger(load_doubles(to[0]), load_doubles(to[1]))},
                   ~(ints){0});
}

/* How far a row's top is above a slice's floor. */
KERNEL_INLINE per_step top_of_row(const fan_rays *rays, int64_t plane, int64_t row, int64_t slice)
{
    per_plane_lanes top;
    for (int lane = 0; lane < LANES; lane++) {
        top.start[lane] = rays->bottom.start[lane] + ((double)row + 0.5) * rays->row_pitch.start[lane];
        top.step[lane] = rays->bottom.step[lane] + ((double)row + 0.5) * rays->row_pitch.step[lane];
    }
    return from_plane(&top, plane, (double)slice - 0.5);
}

KERNEL_INLINE floats height_in_slice(floats top, floats pitch)
{
    return trapezoid(top, pitch + 1, smaller(pitch, splat(1)));
}

/* Makes overlaps into weights. Behind a source or beyond the detector, it is zero. */
KERNEL_INLINE floats overlap_scale(const tl_ray_space *space, const fan_rays *rays, int64_t plane,
                                   floats width, floats pitch)
{
    const floats scale = choose(width > 0, 1 / larger(width * pitch, splat(0x1p-60F)), splat(0));
    if (!space->clip) return scale;
    VECTOR_ALIGNED double ahead[LANES];
    for (int lane = 0; lane < LANES; lane++)
        ahead[lane] = (rays->detector[lane] - (double)plane) * rays->heading;
    return scale * larger(smaller(load_doubles(ahead) + 0.5F, splat(1)), splat(0));
}
