/* Where a brick's voxels land on a helix's parallel fans. */
#pragma once

#include "backend/cuda/backproject/brick.cuh"
#include "backend/rebinning.h"

/* One angle, as functions of a voxel column's place in its brick. Detector columns count from the axis,
 * less `whole`. */
struct HelixAngle {
    float3 column, fan_sine, ahead;
    int whole;
};

__device__ inline float3 in_brick(const tl_helix_backprojection &job, double x, double y, double at_corner,
                                  double scale)
{
    return make_float3((float)(x * job.voxel[0] * scale), (float)(y * job.voxel[1] * scale),
                       (float)(at_corner * scale));
}

__device__ inline HelixAngle localise(const tl_helix_backprojection &job, int angle, int3 corner)
{
    double sine, cosine;
    sincos(job.first_radians + angle * job.step_radians, &sine, &cosine);
    double x = job.corner[0] + corner.x * job.voxel[0], y = job.corner[1] + corner.y * job.voxel[1];
    double across = x * cosine + y * sine, whole = rint(across / job.pixel[0]);
    return {in_brick(job, cosine, sine, across - whole * job.pixel[0], 1 / job.pixel[0]),
            in_brick(job, cosine, sine, across, job.curvature),
            in_brick(job, -sine, cosine, y * cosine - x * sine, job.curvature), (int)whole};
}

__device__ inline float at_column(float3 function, int2 at)
{
    return fmaf(function.x, at.x, fmaf(function.y, at.y, function.z));
}

/* The job's numbers as the inner loops take them. */
struct HelixShape {
    int rows, axis_whole;
    float axis_fraction, level_row, pixel_height, lift, slice, rise_per_row;
    float nearest; /* the least distance from a source to a voxel, in the source's from the axis */
    bool flat;
};

/* A voxel column, seen along one angle from side 1. */
struct Fan {
    float cosine, ahead, lift, pixel_height;

    __device__ static Fan through(const HelixShape &shape, float sine, float ahead)
    {
        const float squared = fmaf(-sine, sine, 1), cosine = squared * rsqrtf(squared);
        return {cosine, ahead, shape.lift * asinf(sine),
                shape.flat ? shape.pixel_height * cosine : shape.pixel_height};
    }

    __device__ float rows_per_mm(float side) const
    {
        return reciprocal(pixel_height * fmaf(side, ahead, cosine));
    }
};

struct Interval {
    float low, high;

    __device__ static Interval between(float a, float b) { return {fminf(a, b), fmaxf(a, b)}; }

    /* Of `side` times the function, over the columns up to `last`. */
    __device__ static Interval over(float3 function, int2 last, float side)
    {
        const float x = side * function.x * last.x, y = side * function.y * last.y, z = side * function.z;
        return {z + fminf(x, 0) + fminf(y, 0), z + fmaxf(x, 0) + fmaxf(y, 0)};
    }

    /* For a positive factor. */
    __device__ Interval times(Interval factor) const
    {
        return {fminf(low * factor.low, low * factor.high), fmaxf(high * factor.low, high * factor.high)};
    }
};

/* Bounds over a brick's columns, in millimetres: on the source's height, and on a row's. */
struct FanBounds {
    Interval source, row_height;

    __device__ FanBounds(const HelixShape &shape, const HelixAngle &angle, tl_helix_view view, int2 last)
    {
        const Interval sine = Interval::over(angle.fan_sine, last, view.side),
                       ahead = Interval::over(angle.ahead, last, view.side);
        const float inner = fmaxf(fmaxf(sine.low, -sine.high), 0), outer = fmaxf(-sine.low, sine.high);
        const Interval cosine = {sqrtf(fmaf(-outer, outer, 1)), sqrtf(fmaf(-inner, inner, 1))};
        source = Interval::between(fmaf(shape.lift, asinf(sine.low), view.height),
                                   fmaf(shape.lift, asinf(sine.high), view.height));
        row_height = {shape.pixel_height * fmaxf(cosine.low + ahead.low, shape.nearest),
                      shape.pixel_height * (cosine.high + ahead.high)};
        if (shape.flat) row_height = row_height.times(cosine);
    }
};

/* The most rows that FanBounds can spread a brick over, where no voxel is over `reach` from the axis, as a
 * share of the source's distance. */
inline double most_rows(const tl_helix_backprojection *job, double reach, int depth)
{
    const double cosine = sqrt(1 - reach * reach),
                 diagonal = (BRICK_SIDE - 1) * hypot(job->voxel[0], job->voxel[1]) * job->curvature;
    const double lowest = (1 - reach) * (job->flat ? cosine : 1),
                 spread = diagonal * (1 + 3 * reach / cosine),
                 height = (depth - 1) * job->voxel[2] + fabs(job->lift) * diagonal / cosine,
                 farthest = fmax(fabs(job->level_row), fabs((double)job->rows - job->level_row)) + 1;
    return fmin((height / job->pixel[1] + 2 * farthest * spread) / lowest, (double)job->rows);
}
