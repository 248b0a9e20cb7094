/* How a ray steps through a volume. Positions are fixed-point, so that they are as exact at the far end of a
 * large volume as at the near one, and so that every back end puts a ray that runs along a face on the same
 * side of it. */
#pragma once

#include "geometry/rays.h"

#define TL_FIXED_ONE 4294967296.0

/* Step n is centred on start + n * step, in voxels times TL_FIXED_ONE, and covers n - 1/2 to n + 1/2. */
typedef struct tl_walk {
    int64_t start[3], step[3];
    int64_t first, end; /* outside these steps, the ray is over a voxel away from every voxel's centre */
    double low, high;   /* the ray's own extent, in steps: infinite unless it is clipped */
    double length;      /* of one step, in millimetres */
} tl_walk;

TL_INLINE int64_t tl_to_fixed(double voxels) { return llrint(voxels * TL_FIXED_ONE); }

/* Step 0 is at the line's parameter `t`, and each step adds `dt` to it. The walk keeps to the steps that are
 * within `margin` voxels of the volume's outermost centres. */
TL_INLINE tl_walk tl_walk_line(const tl_ray_space *space, tl_line line, double t, double dt, double margin)
{
    tl_walk walk = {{0, 0, 0}, {0, 0, 0}, 0, 0, -INFINITY, INFINITY, 0};
    if (space->clip && dt > 0) walk.high = -t / dt;
    if (space->clip && dt < 0) walk.low = -t / dt;
    double start[3], step[3], from = walk.low - 0.5, to = walk.high + 0.5, squared = 0;
    for (int i = 0; i < 3; i++) {
        start[i] = line.pixel[i] + t * line.direction[i];
        step[i] = dt * line.direction[i];
        squared += step[i] * space->voxel[i] * step[i] * space->voxel[i];
        /* A step of zero gives infinities, which keep every step or none. */
        double inverse = 1 / step[i], in = (-margin - start[i]) * inverse,
               out = ((double)(space->size[i] - 1) + margin - start[i]) * inverse;
        from = fmax(from, fmin(in, out));
        to = fmin(to, fmax(in, out));
    }
    if (!(from < to)) return walk;
    for (int i = 0; i < 3; i++) {
        walk.start[i] = tl_to_fixed(start[i]);
        walk.step[i] = tl_to_fixed(step[i]);
    }
    walk.first = (int64_t)ceil(from);
    walk.end = (int64_t)floor(to) + 1;
    walk.length = sqrt(squared);
    return walk;
}

/* Step n is in plane n across `axis`. A ray that misses has no steps. */
TL_INLINE tl_walk tl_walk_planes(const tl_ray_space *space, tl_line line, int axis, double margin)
{
    double dt = 1 / (axis == 0 ? line.direction[0] : axis == 1 ? line.direction[1] : line.direction[2]);
    tl_walk walk = tl_walk_line(space, line,
                                -dt * (axis == 0   ? line.pixel[0]
                                       : axis == 1 ? line.pixel[1]
                                                   : line.pixel[2]),
                                dt, margin);
    walk.first = tl_max(walk.first, 0);
    walk.end = tl_min(walk.end, axis == 0 ? space->size[0] : axis == 1 ? space->size[1] : space->size[2]);
    return walk;
}

TL_INLINE int tl_line_axis(tl_line line)
{
    return tl_major_axis(line.direction[0], line.direction[1], line.direction[2]);
}

/* Samples are evenly spaced in the volume's own coordinates, and two of them straddle the ray's nearest point
 * to the volume's middle. */
TL_INLINE tl_walk tl_walk_samples(const tl_ray_space *space, tl_line line, double samples_per_voxel)
{
    double squared = 0, along = 0;
    for (int i = 0; i < 3; i++) {
        squared += line.direction[i] * line.direction[i];
        along += line.direction[i] * ((double)(space->size[i] - 1) / 2 - line.pixel[i]);
    }
    along += line.direction[2] * space->slab_offset;
    double dt = 1 / (sqrt(squared) * samples_per_voxel);
    return tl_walk_line(space, line, along / squared + dt / 2, dt, 1);
}

/* The share of step n that the ray has before it is clipped. */
TL_INLINE double tl_step_share(const tl_walk *walk, int64_t n)
{
    return fmax(0., fmin((double)n + 0.5, walk->high) - fmax((double)n - 0.5, walk->low));
}
