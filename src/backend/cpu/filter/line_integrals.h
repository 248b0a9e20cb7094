/* From one row of a frame to weighted line integrals. Rows in scratch memory are whole vectors long. */
#pragma once

#include "backend/cpu/filter/filter.h"
#include "backend/cpu/simd/vector.h"

#include <float.h>

/* A type that has more digits than a float loses its dark in double, so that the sign is right. */
#define DEFINE_READER(name, c_type)                                                                          \
    KERNEL_INLINE void read_##c_type(const c_type *from, int64_t stride, const float *dark, int64_t count,   \
                                     float *restrict to)                                                     \
    {                                                                                                        \
        if (!dark)                                                                                           \
            for (int64_t i = 0; i < count; i++) to[i] = (float)from[i * stride];                             \
        else if ((name) == TL_FLOAT32 || sizeof *from < sizeof *to)                                          \
            for (int64_t i = 0; i < count; i++) to[i] = (float)from[i * stride] - dark[i];                   \
        else                                                                                                 \
            for (int64_t i = 0; i < count; i++) to[i] = (float)((double)from[i * stride] - dark[i]);         \
    }
TL_FOR_EACH_TYPE(DEFINE_READER)
#undef DEFINE_READER

static void read_row(const tl_array *frames, int64_t view, int64_t row, const float *dark, float *to)
{
    int64_t first = tl_array_offset(frames, view, row, 0), stride = frames->strides[2],
            count = frames->shape[2];
    switch (frames->type) {
#define READ_CASE(name, c_type)                                                                              \
    case name:                                                                                               \
        if (stride == 1)                                                                                     \
            read_##c_type((const c_type *)frames->data + first, 1, dark, count, to);                         \
        else                                                                                                 \
            read_##c_type((const c_type *)frames->data + first, stride, dark, count, to);                    \
        break;
        TL_FOR_EACH_TYPE(READ_CASE)
#undef READ_CASE
    case TL_FLOAT16:
        for (int64_t i = 0; i < count; i++)
            to[i] =
                tl_half_to_float(((const uint16_t *)frames->data)[first + i * stride]) - (dark ? dark[i] : 0);
        break;
    }
    for (int64_t i = count; i % LANES != 0; i++) to[i] = 0;
}

/* Of a positive normal number, written as 2^e m with m within a factor of sqrt(2) of 1.
 * log m is 2 atanh((m - 1) / (m + 1)), whose series reaches a float's precision in five terms. */
KERNEL_INLINE floats logarithm(floats value)
{
    const uint32_t root_half = 0x3F3504F3, mantissa_bits = 0x7FFFFF;
    words bits = (words)value - root_half;
    floats exponent = to_floats((ints)bits >> 23), mantissa = (floats)((bits & mantissa_bits) + root_half);
    floats s = (mantissa - 1) / (mantissa + 1), square = s * s;
    floats series = 2 + square * (2.F / 3 + square * (2.F / 5 + square * (2.F / 7 + square * (2.F / 9))));
    return exponent * 0.693147181F + s * series;
}

KERNEL_INLINE bool any_lane(ints mask)
{
    int32_t any = 0;
    for (int lane = 0; lane < LANES; lane++) any |= mask[lane];
    return any != 0;
}

/* These two leave NaN in each pixel that is bad or that floats cannot judge, and say if there was one. */
static bool take_logarithms(const tl_filtering *problem, const float *flat, const float *dark, float *values)
{
    ints doubted = {0};
    for (int64_t column = 0; column < problem->columns; column += LANES) {
        int64_t count = problem->columns - column;
        floats open = flat ? load_up_to(flat + column, count) : splat(problem->air);
        if (dark) open -= load_up_to(dark + column, count);
        floats signal = load(values + column), ratio = open / signal;
        ints sound = (open < FLT_MAX) & (signal > FLT_MIN) & (signal < FLT_MAX) & (ratio > FLT_MIN) &
                     (ratio < FLT_MAX);
        ints doubt = ~sound & (lane_numbers() < (float)count);
        store(values + column, (floats)((ints)logarithm(ratio) | doubt));
        doubted |= doubt;
    }
    return any_lane(doubted);
}

static bool screen_integrals(int64_t columns, float *values)
{
    ints doubted = {0};
    for (int64_t column = 0; column < columns; column += LANES) {
        floats value = load(values + column);
        ints doubt = ~(magnitude(value) < TL_LARGEST_INTEGRAL);
        store(values + column, (floats)((ints)value | doubt));
        doubted |= doubt;
    }
    return any_lane(doubted);
}

static void weigh_by_cosine(const tl_view_weights *view, int64_t row, int64_t columns, float *restrict values)
{
    float first_ray[3];
    for (int axis = 0; axis < 3; axis++)
        first_ray[axis] = (float)(view->ray[axis] + (double)row * view->row_step[axis]);
    for (int64_t column = 0; column < columns; column += LANES) {
        floats place = lane_numbers() + (float)column, along = {0}, squared = {0};
        for (int axis = 0; axis < 3; axis++) {
            floats ray = first_ray[axis] + place * view->column_step[axis];
            along += ray * view->inward[axis];
            squared += ray * ray;
        }
        store(values + column, load(values + column) * (along / square_root(squared)));
    }
}

static void weigh_by_share(const tl_view_weights *view, const float *shares, int64_t row, int32_t columns,
                           float *restrict values)
{
    double from_middle = (double)row - view->middle_row;
    double shift = view->shear * from_middle, scale = 1 / (1 + view->keystone * from_middle);
    if (shift == 0 && scale == 1) {
        for (int32_t column = 0; column < columns; column++) values[column] *= shares[column];
        return;
    }
    for (int32_t column = 0; column < columns; column++) {
        double at = clamp_double((column + shift) * scale, 0, columns - 1);
        int32_t left = (int32_t)at, right = left + 1 < columns ? left + 1 : left;
        values[column] *= shares[left] + (float)(at - left) * (shares[right] - shares[left]);
    }
}

/* Returns how many pixels it repaired. */
static int64_t row_integrals(const tl_filtering *problem, const tl_array *frames, int64_t view, int64_t row,
                             float *values)
{
    int64_t columns = problem->columns;
    const float *flat = problem->intensities && problem->flat ? problem->flat + row * columns : NULL;
    const float *dark = problem->intensities && problem->dark ? problem->dark + row * columns : NULL;
    read_row(frames, view, row, dark, values);
    bool doubted = problem->intensities ? take_logarithms(problem, flat, dark, values)
                                        : screen_integrals(columns, values);
    return doubted ? tl_repair_row(problem, frames, view, row, values) : 0;
}

/* `end` is the row's first or last value, and `inward` is 1 or -1. */
static tl_ending fit_ending(const tl_filtering *problem, const float *end, int64_t inward)
{
    if (problem->slope_columns == 0) return (tl_ending){0};
    float sums[3] = {0};
    for (int64_t i = 0; i < problem->slope_columns; i++)
        for (int window = 0; window < 3; window++) {
            const float value = end[inward * (tl_ending_window(problem, window) + i)];
            sums[window] += value * value;
        }
    return tl_fit_ending(problem, *end, sums);
}

static int64_t prepare_row(const tl_filtering *problem, const tl_filter_batch *batch, int64_t view,
                           int64_t row, float *values, tl_ending endings[2])
{
    int64_t columns = problem->columns, repaired = row_integrals(problem, &batch->frames, view, row, values);
    endings[0] = fit_ending(problem, values, 1);
    endings[1] = fit_ending(problem, values + columns - 1, -1);
    weigh_by_cosine(&batch->weights[view], row, columns, values);
    if (batch->redundancy)
        weigh_by_share(&batch->weights[view], batch->redundancy + view * columns, row, (int32_t)columns,
                       values);
    return repaired;
}
