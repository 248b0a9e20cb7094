/* The samples around any position, and their weighted sums. */
#pragma once

#include "backend/cuda/sample/interior.cuh"

template <int TAPS> struct axis_taps {
    int index[TAPS]; /* below 0 for the fill */
    float weight[TAPS], slope[TAPS];

    /* Lets a loop that is not unrolled take each tap in turn from the front, so that all stay in registers.
     */
    __device__ void advance()
    {
        for (int k = 0; k + 1 < TAPS; k++)
            index[k] = index[k + 1], weight[k] = weight[k + 1], slope[k] = slope[k + 1];
    }
};

template <int TAPS>
__device__ inline axis_taps<TAPS> find_taps(const tl_sampling &problem, int axis, double position)
{
    axis_taps<TAPS> taps = {};
    taps.weight[0] = 1;
    if (axis >= problem.dimensions) return taps;
    const int size = (int)problem.size[axis];
    const double cell = floor(TAPS == 1 ? position + (0.5 + TL_TIE) : position);
    const int first = __double2int_rz(cell), before = TAPS == 4;
    double fraction = position - cell;
    if (first >= before && first <= size - TAPS + before) {
        for (int k = 0; k < TAPS; k++) taps.index[k] = first - before + k;
    } else {
        const int64_t far = tl_first_tap(position, problem.interpolation, &fraction);
        for (int k = 0; k < TAPS; k++) taps.index[k] = fold(far + k, size, problem.boundary);
    }
    const float t = (float)fraction;
    if constexpr (TAPS == 2) taps = {{taps.index[0], taps.index[1]}, {1 - t, t}, {-1, 1}};
    if constexpr (TAPS == 4) TL_CUBIC_WEIGHTS(float, t, taps.weight), TL_CUBIC_SLOPES(float, t, taps.slope);
    return taps;
}

template <int TAPS> struct stencil {
    axis_taps<TAPS> x, y, z;
    int rows, planes;

    __device__ static int taps_along(const tl_sampling &problem, int axis)
    {
        return 1 + (axis < problem.dimensions) * (TAPS - 1);
    }

    __device__ stencil(const tl_sampling &problem, const double position[3])
        : x(find_taps<TAPS>(problem, 0, position[0])), y(find_taps<TAPS>(problem, 1, position[1])),
          z(find_taps<TAPS>(problem, 2, position[2])), rows(taps_along(problem, 1)),
          planes(taps_along(problem, 2))
    {
    }

    /* The compiler drops the slopes where they are not used. */
    template <class T> __device__ reading gather(const T *data, const int64_t step[3], float fill) const
    {
        reading sum = {};
        axis_taps<TAPS> along = z;
#pragma unroll 1
        for (int k = 0; k < planes; k++, along.advance()) {
            float plane = 0, by_x = 0, by_y = 0;
#pragma unroll
            for (int j = 0; j < TAPS; j++) {
                const T *row = data + along.index[0] * step[2] + y.index[j] * step[1];
                const bool present = j < rows;
                float value = 0, slope = 0;
#pragma unroll
                for (int i = 0; i < TAPS; i++) {
                    float tap = present ? fill : 0;
                    if (present && (x.index[i] | y.index[j] | along.index[0]) >= 0)
                        tap = (float)__ldg(row + x.index[i] * step[0]);
                    value = fmaf(x.weight[i], tap, value);
                    slope = fmaf(x.slope[i], tap, slope);
                }
                plane = fmaf(y.weight[j], value, plane);
                by_x = fmaf(y.weight[j], slope, by_x);
                by_y = fmaf(y.slope[j], value, by_y);
            }
            sum.add(plane, by_x, by_y, along.weight[0], along.slope[0]);
        }
        return sum;
    }

    __device__ reading read(const tl_cuda_sampling &job, int channel) const
    {
        const tl_field &image = job.image;
        reading sum;
        auto from = [&](auto *data) {
            sum = gather(data + channel * image.channel_step, image.step, job.fill);
        };
        with_elements(image.data, image.type, from);
        return sum;
    }

    __device__ void spread(float *image, const int64_t size[3], float value) const
    {
        axis_taps<TAPS> along = z;
#pragma unroll 1
        for (int k = 0; k < planes; k++, along.advance())
            for (int j = 0; j < TAPS; j++)
                for (int i = 0; i < TAPS; i++)
                    if (j < rows && (x.index[i] | y.index[j] | along.index[0]) >= 0)
                        atomicAdd(image + (along.index[0] * size[1] + y.index[j]) * size[0] + x.index[i],
                                  value * along.weight[0] * y.weight[j] * x.weight[i]);
    }
};
