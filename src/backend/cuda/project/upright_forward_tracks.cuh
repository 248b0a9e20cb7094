/* Where the rays of an upright detector cross the planes of a volume. */
#pragma once

#include "backend/cuda/project/upright_forward_shape.cuh"

struct Forward {
    tl_ray_space space;
    const tl_ray_view *views;
    Images planes; /* whose columns run along the other horizontal axis, and whose rows along z */
    float *projections;
    Shape shape;
    int axis, tile_rows;
    bool falling, add;
};

/* A fan holds its view's axis, and the other only if one of its edges does. */
inline bool uses_axis(const tl_cuda_pair *pair, const int64_t *views, int64_t count, int axis)
{
    const tl_rays *rays = pair->problem.rays;
    for (int64_t i = 0; i < count; i++) {
        const tl_ray_view *view = &rays->views[views[i]];
        if (view->axis == axis) return true;
        for (int end = 0; end < 2 && pair->problem.options.model == TL_MODEL_JOSEPH; end++) {
            tl_line line = tl_pixel_line(&rays->space, view, (double)(end * (rays->space.columns - 1)), 0);
            if (tl_major_axis(line.direction[0], line.direction[1], 0) == axis) return true;
        }
    }
    return false;
}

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
    keep_positive(planes, track.bottom + 1 + (double)job.shape.rows * track.height,
                  track.bottom_slope + (double)job.shape.rows * track.height_slope);
    keep_positive(planes, job.planes.rows - track.bottom, -track.bottom_slope);
    keep_positive(planes, track.height, track.height_slope);
    return planes.x <= planes.y ? make_int2((int)ceil(planes.x), (int)floor(planes.y) + 1) : make_int2(0, 0);
}

/* From the first plane of any lane to the last. */
__device__ inline int2 warp_planes(int2 planes)
{
    if (planes.x >= planes.y) planes = make_int2(TL_MAX_LENGTH, 0);
    for (int lanes = 1; lanes < 32; lanes *= 2)
        planes = make_int2(min(planes.x, __shfl_xor_sync(~0U, planes.x, lanes)),
                           max(planes.y, __shfl_xor_sync(~0U, planes.y, lanes)));
    return planes;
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

/* A thread's rays: `shape.rows` rows of one column of one view, which is in `slot` of the list. */
template <bool DISTANCE> struct Stack {
    int column, slot, lowest, first_row; /* `lowest` counts rows upwards */
    const tl_ray_view *view;
    bool mine; /* they exist, and cross the planes of this launch */

    __device__ Stack(const Forward &job, const tl_view_list &list, int3 block_size, int3 place)
    {
        const int columns = (int)job.space.columns, rows = (int)job.space.rows;
        const unsigned across = (columns + block_size.x - 1) / block_size.x,
                       groups = (list.count + block_size.y - 1) / block_size.y;
        column = blockIdx.x % across * block_size.x + place.x;
        slot = blockIdx.x / across % groups * block_size.y + place.y;
        lowest = (blockIdx.x / across / groups * block_size.z + place.z) * job.shape.rows;
        first_row = job.falling ? rows - 1 - lowest : lowest;
        view = &job.views[list.views[min(slot, list.count - 1)]];
        mine = column < columns && slot < list.count && lowest < rows &&
               axis_of<DISTANCE>(job, *view, column) == job.axis;
    }

    __device__ Track track(const Forward &job) const
    {
        return track_of<DISTANCE>(job, *view, min(column, (int)job.space.columns - 1), first_row);
    }

    __device__ void put(const Forward &job, const float (&sum)[MOST_ROWS], int rows) const
    {
        if (!mine) return;
        const RayLengths lengths(job.space, *view, job.axis, column, first_row);
        float *pixel = job.projections + (slot * job.space.rows + first_row) * job.space.columns + column;
        along_column<1, MOST_ROWS>(rows, [&](int k) {
            if (lowest + k < (int)job.space.rows)
                *pixel = fmaf(sum[k], lengths.at(0, job.falling ? -k : k), job.add ? *pixel : 0);
            pixel += job.falling ? -job.space.columns : job.space.columns;
        });
    }
};
