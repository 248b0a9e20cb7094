/* The short way for the many reads whose taps are all inside the image. */
#pragma once

#include "backend/cuda/sample/elements.cuh"
#include "backend/cuda/sample/kernels.h"

struct reading {
    float value, slope[3];

    __device__ void add(float plane, float by_x, float by_y, float weight, float weights_slope)
    {
        value = fmaf(weight, plane, value);
        slope[0] = fmaf(weight, by_x, slope[0]);
        slope[1] = fmaf(weight, by_y, slope[1]);
        slope[2] = fmaf(weights_slope, plane, slope[2]);
    }
};

/* The image where it lies, or its cells. */
struct interior {
    const void *data;
    double to_first_tap, limit[3]; /* position + to_first_tap is from 0 to below the limit */
    int64_t cell_step[3], tap_step[3], channel_step;
    unsigned gap; /* elements to skip after every three cells along x */
    bool solid;

    /* False if a tap is outside. Adding a large number leaves the cell and the fraction in a double's bits,
     * at less cost than converting it. */
    __device__ bool find(const double position[3], int64_t *offset, float t[3]) const
    {
        constexpr int BITS = 23;
        constexpr double LARGE = 1 << (52 - BITS);
        unsigned cell[3];
        bool inside = true;
        for (int i = 0; i < 3; i++) {
            const double first = position[i] + to_first_tap;
            inside &= first >= (i < 2 || solid ? 0 : -1) && first < limit[i];
            const int64_t bits = __double_as_longlong(__dadd_rd(first, LARGE));
            cell[i] = (unsigned)(bits >> BITS) & (2 * TL_MAX_LENGTH - 1);
            t[i] = __int_as_float(((int)bits & ((1 << BITS) - 1)) | __float_as_int(1)) - 1;
        }
        *offset = cell[0] * cell_step[0] + cell[1] * cell_step[1] + cell[2] * cell_step[2] +
                  (int64_t)(cell[0] / (TL_CELL_WIDTH - 1)) * gap;
        return inside;
    }

    /* The compiler drops the slopes where they are not used. */
    __device__ reading linear(tl_type type, int64_t offset, const float t[3]) const
    {
        float taps[8];
        with_elements(data, type, [&](auto *elements) {
            for (int i = 0; i < 8; i += 2) {
                const auto *first = elements + offset + i / 2 % 2 * tap_step[1] + i / 4 * tap_step[2];
                taps[i] = __ldg(first), taps[i + 1] = __ldg(first + tap_step[0]);
            }
        });
        const float near = mix_square(taps, 1, 2, t), far = mix_square(taps + 4, 1, 2, t),
                    by_x_z[2] = {t[0], t[2]};
        const float along_x[4] = {taps[1] - taps[0], taps[3] - taps[2], taps[5] - taps[4], taps[7] - taps[6]};
        const float along_y[4] = {taps[2] - taps[0], taps[3] - taps[1], taps[6] - taps[4], taps[7] - taps[5]};
        return {
            solid ? mix(near, far, t[2]) : near,
            {mix_square(along_x, 1, 2, t + 1), mix_square(along_y, 1, 2, by_x_z), solid ? far - near : 0}};
    }

    /* Of floats in contiguous rows. */
    __device__ reading cubic(int64_t offset, const float t[3]) const
    {
        float weights[3][4], slopes[3][4];
        for (int i = 0; i < 3; i++)
            TL_CUBIC_WEIGHTS(float, t[i], weights[i]), TL_CUBIC_SLOPES(float, t[i], slopes[i]);
        if (!solid) weights[2][0] = 1, slopes[2][0] = 0;
        reading sum = {};
#pragma unroll
        for (int k = 0; k < 4; k++) {
            if (k == 1 && !solid) break;
            float plane = 0, by_x = 0, by_y = 0;
            for (int j = 0; j < 4; j++) {
                const float *row = (const float *)data + offset + k * tap_step[2] + j * tap_step[1];
                float value = 0, slope = 0;
                for (int i = 0; i < 4; i++) {
                    const float tap = __ldg(row + i);
                    value = fmaf(weights[0][i], tap, value);
                    slope = fmaf(slopes[0][i], tap, slope);
                }
                plane = fmaf(weights[1][j], value, plane);
                by_x = fmaf(weights[1][j], slope, by_x);
                by_y = fmaf(slopes[1][j], value, by_y);
            }
            sum.add(plane, by_x, by_y, weights[2][k], slopes[2][k]);
        }
        return sum;
    }
};

/* A line has no interior, and nor has a cubic image of another kind than the prefilter's. */
inline interior plan_interior(const tl_cuda_sampling *job)
{
    const tl_field &image = job->image;
    const int taps = tl_tap_count(job->problem.interpolation);
    interior inside = {image.data, taps == 1 ? 0.5 + TL_TIE : 1 - taps / 2.,
                       {},         {},
                       {},         image.channel_step,
                       0,          job->problem.dimensions == 3};
    for (int i = 0; i < 3; i++) {
        inside.limit[i] = (double)(image.size[i] - taps + 1);
        inside.cell_step[i] = inside.tap_step[i] = image.step[i];
    }
    if (!inside.solid) inside.limit[2] = 1, inside.cell_step[2] = inside.tap_step[2] = 0;
    if (taps == 4 && (image.type != TL_FLOAT32 || image.step[0] != 1)) inside.limit[0] = 0;
    if (!job->cells) return inside;
    const int64_t row = tl_cells_in_row(image.size) * TL_CELL_SAMPLES;
    return {job->cells,
            0,
            {inside.limit[0], inside.limit[1], inside.limit[2]},
            {1, row, row * (image.size[1] - 1)},
            {1, TL_CELL_WIDTH, TL_CELL_SAMPLES / 2},
            tl_cell_count(image.size) * TL_CELL_SAMPLES,
            TL_CELL_SAMPLES - (TL_CELL_WIDTH - 1),
            true};
}
