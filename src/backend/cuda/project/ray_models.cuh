/* The weights of the four models, for both directions. reference/project/ray_weights.c defines them.
 *
 * `trace` makes a pixel's ray. `weigh` calls visit(voxel, a, b) for each voxel of one step, whose weight is
 * a * b. It checks no bounds: over the steps that `within` keeps, it stays within one voxel of the box. */
#pragma once

#include "backend/cuda/project/ray.cuh"

#include "core/array.h"
#include <tomolith/project.h>

struct Pixel {
    const tl_ray_space &space;
    const tl_ray_view &view;
    int column, row;

    __device__ tl_line line(double right = 0, double down = 0) const
    {
        return tl_pixel_line(&space, &view, column + right, row + down);
    }
};

/* Short of one voxel by more than a float's rounding in a brick. Steps beyond it weigh next to nothing. */
constexpr float REACH = 1 - 0x1p-14F;

template <class Address, class Visit>
__device__ void weigh_square(Address corner, const Voxels<Address> &voxels, const Place &place, float weight,
                             Visit visit)
{
    float far = weight * place.fraction(0), near = weight - far, up = place.fraction(1), down = 1 - up;
    visit(corner, near, down);
    visit(corner + voxels.stride[1], near, up);
    visit(corner + voxels.stride[0], far, down);
    visit(corner + voxels.stride[0] + voxels.stride[1], far, up);
}

/* Models whose step n is in plane n. */
struct ByPlanes {
    static constexpr bool PLANES = true, FOOTPRINTS = false;

    __device__ static Ray trace(const Pixel &pixel, double /*samples_per_voxel*/)
    {
        tl_line line = pixel.line();
        int axis = tl_line_axis(line);
        tl_walk walk = tl_walk_planes(&pixel.space, line, axis, 1);
        Ray ray = ray_of(walk, axis);
        cut_at_detector(ray.steps, walk);
        return ray;
    }

    __device__ static Span within(const Ray &ray, Triple<int> size)
    {
        return narrow(narrow({0, size[2]}, ray, 0, size[0], REACH), ray, 1, size[1], REACH);
    }
};

struct Joseph : ByPlanes {
    template <class Address, class Visit>
    __device__ static void weigh(const Ray &ray, const Place &place, const Voxels<Address> &voxels,
                                 Visit visit)
    {
        weigh_square(voxels.at(place.floor(0), place.floor(1), place.n), voxels, place,
                     ray.weight * place.share(), visit);
    }
};

/* Within one step, a ray passes at most one face across each of the other axes, so it has three pieces. */
struct Siddon : ByPlanes {
    template <class Address, class Visit>
    __device__ static void weigh(const Ray &ray, const Place &place, const Voxels<Address> &voxels,
                                 Visit visit)
    {
        /* Puts a ray that runs along a face in the voxel above it. */
        constexpr float NUDGE = 0x1p-10F;
        float face[2];
        int index[2], onward[2];
#pragma unroll
        for (int i = 0; i < 2; i++) {
            float past_face = (float)(int)((unsigned)place.at[i] ^ 0x80000000) + NUDGE;
            face[i] = fminf(fmaxf(-past_face * reciprocal((float)ray.step[i]), place.from), place.until);
            index[i] = place.floor(i) + (ray.step[i] < 0);
            onward[i] = ray.step[i] < 0 ? -voxels.stride[i] : voxels.stride[i];
        }
        Address voxel = voxels.at(index[0], index[1], place.n);
        float sooner = fminf(face[0], face[1]), later = fmaxf(face[0], face[1]);
        visit(voxel, ray.weight, sooner - place.from);
        visit(voxel + (face[0] < face[1] ? onward[0] : onward[1]), ray.weight, later - sooner);
        visit(voxel + onward[0] + onward[1], ray.weight, place.until - later);
    }
};

/* The ray follows the middle of the footprint. Footprints have any width, so this model does check bounds. */
struct Distance {
    static constexpr bool PLANES = true, FOOTPRINTS = true;

    __device__ static Ray trace(const Pixel &pixel, double /*samples_per_voxel*/)
    {
        const int axis = pixel.view.axis;
        tl_walk walk = tl_walk_planes(&pixel.space, pixel.line(), axis, TL_MAX_LENGTH);
        Ray ray = ray_of(walk, axis);
#pragma unroll
        for (int i = 0; i < 2; i++) {
            double start[2], step[2];
#pragma unroll
            for (int side = 0; side < 2; side++) {
                tl_line edge = i == 0 ? pixel.line(side - 0.5, 0) : pixel.line(0, side - 0.5);
                Triple<double> at = in_ray_order(axis, edge.pixel),
                               direction = in_ray_order(axis, edge.direction);
                step[side] = direction[i] / direction[2];
                start[side] = at[i] - at[2] * step[side];
            }
            ray.start[i] = tl_to_fixed((start[0] + start[1]) / 2);
            ray.step[i] = tl_to_fixed((step[0] + step[1]) / 2);
            ray.width[i] = (float)(start[1] - start[0]);
            ray.widening[i] = (float)(step[1] - step[0]);
        }
        Triple<int64_t> size = in_ray_order(axis, pixel.space.size);
        Span span = whole_steps(ray.steps, within(ray, {{(int)size[0], (int)size[1], (int)size[2]}}));
        ray.steps = {span.from, span.to};
        cut_at_detector(ray.steps, walk);
        return ray;
    }

    __device__ static float width(const Ray &ray, int i, int n)
    {
        return fabsf(fmaf((float)n, ray.widening[i], ray.width[i]));
    }

    __device__ static Span within(const Ray &ray, Triple<int> size)
    {
        Span span = {0, size[2]};
#pragma unroll
        for (int i = 0; i < 2; i++)
            span = narrow(span, ray, i, size[i], 1 + fmaxf(width(ray, i, 0), width(ray, i, size[2])) / 2);
        return span;
    }

    /* One side of a footprint, counted from the voxel that holds its middle. Voxel k spans k to k + 1. */
    struct Side {
        float low, high;
        int middle, first, last;

        __device__ Side(const Ray &ray, const Place &place, int i, int size)
        {
            int64_t at = place.at[i] + FIXED_HALF;
            float centre = (float)(unsigned)at * FIXED_UNIT,
                  half = fmaxf(width(ray, i, place.n) / 2, 0x1p-22F);
            low = centre - half;
            high = centre + half;
            middle = (int)(at >> 32);
            first = max(__float2int_rd(low), -middle);
            last = min(__float2int_rd(high), size - 1 - middle);
        }

        __device__ float overlap(int k) const { return fminf(high, (float)k + 1) - fmaxf(low, (float)k); }
    };

    template <class Address, class Visit>
    __device__ static void weigh(const Ray &ray, const Place &place, const Voxels<Address> &voxels,
                                 Visit visit)
    {
        const Side across(ray, place, 0, voxels.size[0]), up(ray, place, 1, voxels.size[1]);
        float density = place.share() * reciprocal((across.high - across.low) * (up.high - up.low));
#pragma unroll 1
        for (int a = across.first; a <= across.last; a++)
#pragma unroll 1
            for (int b = up.first; b <= up.last; b++)
                visit(voxels.at(across.middle + a, up.middle + b, place.n), ray.weight,
                      density * across.overlap(a) * up.overlap(b));
    }
};

struct BySamples {
    static constexpr bool PLANES = false, FOOTPRINTS = false;

    __device__ static Ray trace(const Pixel &pixel, double samples_per_voxel)
    {
        tl_walk walk = tl_walk_samples(&pixel.space, pixel.line(), samples_per_voxel);
        Ray ray = ray_of(walk, 2);
        cut_at_detector(ray.steps, walk);
        return ray;
    }

    __device__ static Span within(const Ray &ray, Triple<int> size)
    {
        Span span = {-FAR_STEP, FAR_STEP};
#pragma unroll
        for (int i = 0; i < 3; i++) span = narrow(span, ray, i, size[i], REACH);
        return span;
    }
};

struct LinearSamples : BySamples {
    template <class Address, class Visit>
    __device__ static void weigh(const Ray &ray, const Place &place, const Voxels<Address> &voxels,
                                 Visit visit)
    {
        Address corner = voxels.at(place.floor(0), place.floor(1), place.floor(2));
        float weight = ray.weight * place.share(), far = weight * place.fraction(2);
        weigh_square(corner, voxels, place, weight - far, visit);
        weigh_square(corner + voxels.stride[2], voxels, place, far, visit);
    }
};

struct NearestSamples : BySamples {
    template <class Address, class Visit>
    __device__ static void weigh(const Ray &ray, const Place &place, const Voxels<Address> &voxels,
                                 Visit visit)
    {
        auto nearest = [&](int i) { return (int)((place.at[i] + FIXED_HALF) >> 32); };
        visit(voxels.at(nearest(0), nearest(1), nearest(2)), ray.weight, place.share());
    }
};

/* Calls `use` with an object of the model that the options name. */
template <class Use> auto with_model(const tl_projector_options &options, Use use)
{
    if (options.model == TL_MODEL_JOSEPH) return use(Joseph());
    if (options.model == TL_MODEL_SIDDON) return use(Siddon());
    if (options.model == TL_MODEL_DISTANCE) return use(Distance());
    return options.interpolation == TL_INTERPOLATION_NEAREST ? use(NearestSamples()) : use(LinearSamples());
}
