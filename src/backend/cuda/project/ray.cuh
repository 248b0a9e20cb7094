/* A ray, and its steps through a box of voxels. */
#pragma once

#include "backend/cuda/backproject/brick.cuh"
#include "backend/walk.h"

constexpr int64_t FIXED_ONE = (int64_t)1 << 32, FIXED_HALF = FIXED_ONE / 2;
constexpr float FIXED_UNIT = 0x1p-32F;
constexpr int FAR_STEP = 1 << 30;

/* Of a fixed-point position. Cheaper than converting. */
__device__ inline float fraction_of(int64_t position)
{
    return __uint_as_float(((unsigned)position >> 9) + 0x3F800000) - 1;
}

/* The steps from `first` to before `end` are whole. The detector may cut one more short: it keeps the share
 * |kept| of step `cut`, at that step's start if `kept` is positive. */
struct Steps {
    int first = -FAR_STEP, end = FAR_STEP, cut = FAR_STEP;
    float kept = 0;

    __device__ bool is_cut() const { return cut != FAR_STEP; }
};

/* A tl_walk in the ray's own order of axes, in which `axis` comes last. */
struct Ray {
    int64_t start[3], step[3];
    int axis;
    float weight;                /* of a whole step */
    float width[2], widening[2]; /* of a footprint: at step 0, and with each step */
    Steps steps;
};

template <class T> struct Triple {
    T at[3];
    __device__ T operator[](int i) const { return at[i]; }
};

template <class T> __device__ Triple<T> in_ray_order(int axis, T x, T y, T z)
{
    return {{axis == 0 ? y : x, axis == 2 ? y : z, axis == 0 ? x : axis == 1 ? y : z}};
}

__device__ inline Triple<int> in_ray_order(int axis, int3 values)
{
    return in_ray_order(axis, values.x, values.y, values.z);
}

template <class T> __device__ Triple<T> in_ray_order(int axis, const T *values)
{
    return in_ray_order(axis, values[0], values[1], values[2]);
}

__device__ inline int moved(int offset, int count, int stride) { return offset + count * stride; }

/* Left to itself, the compiler widens both factors first, and takes four instructions. */
__device__ inline const char *moved(const char *address, int count, int stride)
{
    asm("mad.wide.s32 %0, %1, %2, %0;" : "+l"(address) : "r"(count), "r"(stride));
    return address;
}

/* A box of voxels, in a ray's order of axes. An address is a pointer or an offset. Strides are in bytes. */
template <class Address> struct Voxels {
    Address origin;
    Triple<int> stride, size;

    __device__ Address at(int a, int b, int c) const
    {
        return moved(moved(moved(origin, c, stride[2]), a, stride[0]), b, stride[1]);
    }
};

/* Steps from `from` to before `to`. */
struct Span {
    int from, to;

    __device__ bool has(int n) const { return n >= from && n < to; }
};

__device__ inline Span whole_steps(const Steps &steps, Span within)
{
    return {max(steps.first, within.from), min(steps.end, within.to)};
}

/* From the first step of any lane's span to the last. */
__device__ inline Span warp_span(Span mine)
{
    if (mine.from >= mine.to) mine = {FAR_STEP, -FAR_STEP};
#if __CUDA_ARCH__ >= 800
    return {__reduce_min_sync(~0U, mine.from), __reduce_max_sync(~0U, mine.to)};
#else
    for (int lanes = 16; lanes > 0; lanes /= 2)
        mine = {min(mine.from, __shfl_xor_sync(~0U, mine.from, lanes)),
                max(mine.to, __shfl_xor_sync(~0U, mine.to, lanes))};
    return mine;
#endif
}

/* Keeps the steps at which the ray is within `margin` of the centres 0 to size - 1 along its axis `i`. */
__device__ inline Span narrow(Span span, const Ray &ray, int i, int size, float margin)
{
    float start = (float)ray.start[i] * FIXED_UNIT, inverse = reciprocal((float)ray.step[i] * FIXED_UNIT);
    float in = (-margin - start) * inverse, out = ((float)(size - 1) + margin - start) * inverse;
    return {max(span.from, __float2int_ru(fminf(in, out))),
            min(span.to - 1, __float2int_rd(fmaxf(in, out))) + 1};
}

__device__ inline Ray ray_of(const tl_walk &walk, int axis)
{
    const Triple<int64_t> start = in_ray_order(axis, walk.start), step = in_ray_order(axis, walk.step);
    return {{start[0], start[1], start[2]},
            {step[0], step[1], step[2]},
            axis,
            (float)walk.length,
            {},
            {},
            {(int)tl_min(walk.first, FAR_STEP), (int)tl_max(walk.end, -FAR_STEP)}};
}

/* Sets apart the step that the detector cuts short, if there is one. */
__device__ inline void cut_at_detector(Steps &steps, const tl_walk &walk)
{
    if (steps.first >= steps.end) {
        steps.first = steps.end = 0;
    } else if (steps.end - 0.5 > walk.high) {
        steps.cut = --steps.end;
        steps.kept = fabsf((float)tl_step_share(&walk, steps.cut));
    } else if (steps.first - 0.5 < walk.low) {
        steps.cut = steps.first++;
        steps.kept = -fabsf((float)tl_step_share(&walk, steps.cut));
    }
}

/* Where a ray is at step n, and the part of that step that it has, which is -1/2 to 1/2 unless it is cut. */
struct Place {
    int64_t at[3];
    int n;
    float from, until;

    __device__ Place(const Ray &ray, int n) : n(n), from(-0.5F), until(0.5F)
    {
        for (int i = 0; i < 3; i++) at[i] = ray.start[i] + n * ray.step[i];
    }

    __device__ static Place of_cut(const Ray &ray)
    {
        Place place(ray, ray.steps.cut);
        if (__float_as_int(ray.steps.kept) < 0)
            place.from = 0.5F + ray.steps.kept;
        else
            place.until = ray.steps.kept - 0.5F;
        return place;
    }

    __device__ void advance(const Ray &ray)
    {
        for (int i = 0; i < 3; i++) at[i] += ray.step[i];
        n++;
    }

    __device__ float share() const { return until - from; }
    __device__ int floor(int i) const { return (int)(at[i] >> 32); }
    __device__ float fraction(int i) const { return fraction_of(at[i]); }
};
