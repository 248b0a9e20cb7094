/* Where the rays of an upright detector cross the planes of a volume, and the tile that a block stages. */
#pragma once

#include "backend/cuda/upright_forward_shape.cuh"

struct Forward {
    tl_ray_space space;
    const tl_ray_view *views;
    Images planes; /* whose columns run along the other horizontal axis, and whose rows along z */
    float *projections;
    int axis, rows, tile_rows; /* `rows` of the detector in a block */
    bool falling, add;
};

template <bool DISTANCE>
__device__ static int axis_of(const Forward &job, const tl_ray_view &view, int column)
{
    if (DISTANCE) return view.axis;
    tl_line line = tl_pixel_line(&job.space, &view, column, 0);
    return tl_major_axis(line.direction[0], line.direction[1], 0);
}

/* Where a thread's first footprint starts in plane n, and its size. Voxel i covers i to i + 1. */
struct Track {
    double left, left_slope, bottom, bottom_slope;
    float width, width_slope, height, height_slope;

    __device__ float2 size_at(float n) const
    {
        return make_float2(fmaf(n, width_slope, width), fmaf(n, height_slope, height));
    }
};

struct Crossing {
    double at, slope;
};

__device__ static Crossing cross_planes(const Forward &job, const tl_ray_view &view, double column,
                                        double row, bool upwards)
{
    tl_line line = tl_pixel_line(&job.space, &view, column, row);
    auto along = [&](const double *vector) { return job.axis ? vector[1] : vector[0]; };
    auto within = [&](const double *vector) {
        return upwards ? vector[2] : job.axis ? vector[0] : vector[1];
    };
    double slope = within(line.direction) / along(line.direction);
    return {within(line.pixel) - slope * along(line.pixel), slope};
}

/* Joseph's samples are the means over boxes of one voxel, `height` apart. */
template <bool DISTANCE>
__device__ static Track track_of(const Forward &job, const tl_ray_view &view, int column, double row)
{
    double up = job.falling ? -1 : 1, half = DISTANCE ? 0.5 : 0, shift = DISTANCE ? 0.5 : 0;
    tl_line line = tl_pixel_line(&job.space, &view, column, row);
    double turn = view.column_step[1] * line.direction[0] - view.column_step[0] * line.direction[1];
    double rightwards = copysign(half, job.axis ? -turn * line.direction[1] : turn * line.direction[0]);
    Crossing left = cross_planes(job, view, column - rightwards, row, false),
             right = cross_planes(job, view, column + rightwards, row, false);
    Crossing bottom = cross_planes(job, view, column, row - up * half, true),
             top = cross_planes(job, view, column, row + up * (1 - half), true);
    return {left.at + shift,
            left.slope,
            bottom.at + shift,
            bottom.slope,
            DISTANCE ? (float)(right.at - left.at) : 1,
            (float)(right.slope - left.slope),
            (float)(top.at - bottom.at),
            (float)(top.slope - bottom.slope)};
}

/* Narrows `planes` to those where at + n * slope is positive. */
__device__ static void keep_positive(double2 &planes, double at, double slope)
{
    if (slope > 0) planes.x = fmax(planes.x, -at / slope);
    if (slope < 0) planes.y = fmin(planes.y, -at / slope);
    if (slope == 0 && at <= 0) planes.y = -1;
}

/* The first plane in which the thread's footprints touch the volume, and the one after the last. */
__device__ static int2 planes_touched(const Forward &job, const Track &track)
{
    double2 planes = make_double2(0, job.planes.count - 1);
    keep_positive(planes, track.left + track.width, track.left_slope + track.width_slope);
    keep_positive(planes, job.planes.columns - track.left, -track.left_slope);
    keep_positive(planes, track.bottom + 1 + (double)job.rows * track.height,
                  track.bottom_slope + (double)job.rows * track.height_slope);
    keep_positive(planes, job.planes.rows - track.bottom, -track.bottom_slope);
    keep_positive(planes, track.height, track.height_slope);
    return planes.x <= planes.y ? make_int2((int)ceil(planes.x), (int)floor(planes.y) + 1) : make_int2(0, 0);
}

/* Only speed depends on this: a thread that the tile does not serve reads the plane itself. */
template <int PITCH>
__device__ static Rectangle place_tile(const Forward &job, const Track *ends, const bool *present, int plane)
{
    float left = INFINITY, right = -INFINITY, bottom = INFINITY, top = -INFINITY;
    for (int end = 0; end < 2 * VIEWS; end++) {
        if (!present[end / 2]) continue;
        float low = (float)fma((double)plane, ends[end].bottom_slope, ends[end].bottom);
        float side = (float)fma((double)plane, ends[end].left_slope, ends[end].left);
        left = fminf(left, side);
        right = fmaxf(right, side + ends[end].size_at(plane).x);
        bottom = fminf(bottom, low);
        top = fmaxf(top, fmaf(job.rows, ends[end].size_at(plane).y, low));
    }
    left = fminf(fmaxf(left - 0.01F, -ALIGNMENT), job.planes.columns);
    bottom = floorf(fminf(fmaxf(bottom - 1.01F, -job.tile_rows), job.planes.rows));
    const int2 origin = make_int2((int)floorf(left) & -ALIGNMENT, (int)bottom);
    int window = (int)fminf(fmaxf(right + 0.01F - origin.x, 0), PITCH) / WINDOW_STEP + 1;
    if (window * WINDOW_STEP >= PITCH || origin.x < 0 || origin.x + window * WINDOW_STEP > job.planes.columns)
        window = 0;
    return {origin, plane, (short)fminf(fmaxf(top + 3.01F - bottom, 0), job.tile_rows), (short)window};
}

/* Steps along a track in fixed point, which is exact however far that goes. */
struct Walker {
    uint64_t at, step;

    __device__ Walker(double start, double slope, int plane)
        : at(llrint(fma((double)plane, slope, start) * 0x1p32)), step(llrint(slope * 0x1p32))
    {
    }

    __device__ int voxel() const { return (int)(at >> 32); }
    __device__ float fraction() const { return __uint2float_rz((unsigned)at) * 0x1p-32F; }
    __device__ void advance() { at += step; }
};
