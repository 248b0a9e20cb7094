/* The two factors of the distance model's weight in a parallel beam. */
#pragma once

/* The overlap of two segments, 1 and `width` long, by the distance between their middles. Its peak is scaled
 * to 1. */
struct Trapezoid {
    float apex, steepness;

    __device__ static Trapezoid of_width(double width)
    {
        double steepness = 1 / fmin(1., width);
        return {(float)((1 + width) / 2 * steepness), (float)steepness};
    }

    __device__ float operator()(float distance) const
    {
        return __saturatef(fmaf(-fabsf(distance), steepness, apex));
    }
};

/* A segment over a line of cells, where cell i runs from i to i + 1. */
struct Box {
    int first;
    float inset, length;

    __device__ static Box within(int cells, double middle, double width)
    {
        double from = fmin(fmax(middle - width / 2, 0.), (double)cells),
               to = fmin(middle + width / 2, (double)cells);
        return {(int)from, (float)(from - floor(from)), (float)(to - from)};
    }

    /* Whether it gets as far as cell first + i. Rounding may add a cell with no overlap at either end. */
    __device__ bool reaches(int i) const { return (float)i < inset + length; }

    __device__ float overlap(int i) const
    {
        return fminf((float)(i + 1) - inset, length) - fmaxf((float)i - inset, 0);
    }
};
