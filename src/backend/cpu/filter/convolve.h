/* Circular convolution of LANES real rows at once, one to a lane, so that no step shuffles.
 *
 * A row's even and odd samples are the real and imaginary parts of a transform of half the length.
 * The forward transform leaves its frequencies in bit-reversed order, and the inverse takes them so. */
#pragma once

#include "backend/cpu/filter/spectrum.h"
#include "backend/cpu/simd/vector.h"

typedef struct points {
    floats real, imaginary;
} points;

enum { CACHED_POINTS = (16 << 10) / sizeof(points) };

KERNEL_INLINE points plus(points a, points b) { return (points){a.real + b.real, a.imaginary + b.imaginary}; }
KERNEL_INLINE points minus(points a, points b)
{
    return (points){a.real - b.real, a.imaginary - b.imaginary};
}
KERNEL_INLINE points times_i(points a) { return (points){-a.imaginary, a.real}; }

KERNEL_INLINE points turned(points a, float cosine, float sine)
{
    return (points){a.real * cosine - a.imaginary * sine, a.imaginary * cosine + a.real * sine};
}

/* `turns` is NULL where they are all by zero. */
KERNEL_INLINE void forward_butterfly(points *at, int64_t quarter, const tl_twiddles *turns)
{
    points sum02 = plus(at[0], at[2 * quarter]), difference02 = minus(at[0], at[2 * quarter]);
    points sum13 = plus(at[quarter], at[3 * quarter]),
           difference13 = times_i(minus(at[quarter], at[3 * quarter]));
    points one = minus(difference02, difference13), two = minus(sum02, sum13);
    points three = plus(difference02, difference13);
    if (turns) {
        one = turned(one, turns->cosine[0], -turns->sine[0]);
        two = turned(two, turns->cosine[1], -turns->sine[1]);
        three = turned(three, turns->cosine[2], -turns->sine[2]);
    }
    at[0] = plus(sum02, sum13);
    at[quarter] = two;
    at[2 * quarter] = one;
    at[3 * quarter] = three;
}

KERNEL_INLINE void inverse_butterfly(points *at, int64_t quarter, const tl_twiddles *turns)
{
    points one = at[2 * quarter], two = at[quarter], three = at[3 * quarter];
    if (turns) {
        one = turned(one, turns->cosine[0], turns->sine[0]);
        two = turned(two, turns->cosine[1], turns->sine[1]);
        three = turned(three, turns->cosine[2], turns->sine[2]);
    }
    points sum02 = plus(at[0], two), difference02 = minus(at[0], two);
    points sum13 = plus(one, three), difference13 = times_i(minus(one, three));
    at[0] = plus(sum02, sum13);
    at[quarter] = plus(difference02, difference13);
    at[2 * quarter] = minus(sum02, sum13);
    at[3 * quarter] = minus(difference02, difference13);
}

KERNEL_INLINE void butterfly(points *at, int64_t quarter, const tl_twiddles *turns, bool inverse)
{
    if (inverse)
        inverse_butterfly(at, quarter, turns);
    else
        forward_butterfly(at, quarter, turns);
}

/* One stage of every transform of `size` among `count` points. The stage of size 2 is its own inverse. */
KERNEL_INLINE void run_stage(const tl_spectrum *spectrum, points *data, int64_t count, int64_t size,
                             bool inverse)
{
    if (size == 2) {
        for (points *at = data; at < data + count; at += 2) {
            points difference = minus(at[0], at[1]);
            at[0] = plus(at[0], at[1]);
            at[1] = difference;
        }
        return;
    }
    int64_t quarter = size / 4;
    const tl_twiddles *turns = spectrum->twiddles + quarter;
    for (points *block = data; block < data + count; block += size) {
        butterfly(block, quarter, NULL, inverse);
        for (int64_t i = 1; i < quarter; i++) butterfly(block + i, quarter, &turns[i], inverse);
    }
}

static void apply_response(const tl_spectrum *spectrum, points *data)
{
    for (int64_t i = 0; i <= spectrum->points / 2; i++) {
        tl_mirrored_gain gain = spectrum->gains[i];
        points low = data[gain.low], high = data[gain.high];
        data[gain.high] = (points){high.real * gain.high_gain + low.imaginary * gain.cross_gain,
                                   high.imaginary * gain.high_gain + low.real * gain.cross_gain};
        data[gain.low] = (points){low.real * gain.low_gain + high.imaginary * gain.cross_gain,
                                  low.imaginary * gain.low_gain + high.real * gain.cross_gain};
    }
}

/* Stages that fit the first-level cache run block by block. Returns the points in a block. */
KERNEL_INLINE int64_t forward_stages(const tl_spectrum *spectrum, points *data)
{
    int64_t count = spectrum->points, block = count;
    for (; block > CACHED_POINTS; block /= 4) run_stage(spectrum, data, count, block, false);
    for (points *at = data; at < data + count; at += block)
        for (int64_t size = block; size > 1; size /= 4) run_stage(spectrum, at, block, size, false);
    return block;
}

static void convolve(const tl_spectrum *spectrum, floats *circle)
{
    points *data = (points *)circle;
    const int64_t count = spectrum->points, block = forward_stages(spectrum, data);

    apply_response(spectrum, data);

    int64_t smallest = block;
    while (smallest > 4) smallest /= 4;
    for (points *at = data; at < data + count; at += block)
        for (int64_t size = smallest; size <= block; size *= 4) run_stage(spectrum, at, block, size, true);
    for (int64_t size = 4 * block; size <= count; size *= 4) run_stage(spectrum, data, count, size, true);
}
