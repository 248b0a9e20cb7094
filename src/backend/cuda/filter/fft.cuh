/* Circular convolution of one complex row by a block of threads, in place.
 *
 * The forward transform leaves its result in bit-reversed order and the inverse takes it so, which saves
 * reordering. A thread holds one butterfly of up to 16 points in registers. */
#pragma once

#include "backend/cuda/launch.cuh"

#include <type_traits>

constexpr int FFT_THREADS = 512; /* at most */

/* A gap after every 16 points keeps the last pass, where a thread reads neighbours, off the same banks. */
struct Row {
    float2 *points;

    __host__ __device__ static int64_t bytes(int64_t length)
    {
        return (length + length / TL_FFT_RADIX) * (int64_t)sizeof(float2);
    }
    __device__ float2 &operator[](int index) const { return points[index + (index >> 4)]; }
};

template <bool SHARED> __device__ inline Row row_of_block(const tl_cuda_fft &fft, int length)
{
    extern __shared__ float2 shared_points[];
    return {SHARED ? shared_points : fft.work + blockIdx.x * (Row::bytes(length) / sizeof(float2))};
}

/* Two real rows go as one complex row. */
__device__ inline float &part(float2 &pair, int which) { return which ? pair.y : pair.x; }

template <bool CONJUGATE> __device__ inline float2 times(float2 a, float2 b)
{
    float imaginary = CONJUGATE ? -b.y : b.y;
    return make_float2(a.x * b.x - a.y * imaginary, a.x * imaginary + a.y * b.x);
}

/* Multiplies by exp(-2 pi i sixteenths / 16), or by its conjugate. `sixteenths` is a constant below 8. */
template <bool INVERSE> __device__ inline float2 turned(float2 a, int sixteenths)
{
    constexpr float COSINES[] = {1, 0.92387953F,  0.70710678F,  0.38268343F,
                                 0, -0.38268343F, -0.70710678F, -0.92387953F};
    if (sixteenths == 0) return a;
    if (sixteenths == 4) return INVERSE ? make_float2(-a.y, a.x) : make_float2(a.y, -a.x);
    return times<INVERSE>(a, make_float2(COSINES[sixteenths], -COSINES[abs(sixteenths - 4)]));
}

template <int RADIX, bool INVERSE> __device__ inline void butterfly(float2 *points)
{
    if constexpr (RADIX > 1) {
        constexpr int HALF = RADIX / 2;
        if (INVERSE) butterfly<HALF, true>(points), butterfly<HALF, true>(points + HALF);
#pragma unroll
        for (int i = 0; i < HALF; i++) {
            float2 a = points[i],
                   b = INVERSE ? turned<true>(points[i + HALF], i * 16 / RADIX) : points[i + HALF];
            float2 difference = make_float2(a.x - b.x, a.y - b.y);
            points[i] = make_float2(a.x + b.x, a.y + b.y);
            points[i + HALF] = INVERSE ? difference : turned<false>(difference, i * 16 / RADIX);
        }
        if (!INVERSE) butterfly<HALF, false>(points), butterfly<HALF, false>(points + HALF);
    }
}

/* Calls `change(points, butterfly)` on each butterfly of each span. */
template <int RADIX, class Change>
__device__ inline void each_butterfly(Row row, int length, int span, Change change)
{
    int stride = span / RADIX;
    for (int index = threadIdx.x; index < length / RADIX; index += blockDim.x) {
        int within = index & (stride - 1), first = (index - within) * RADIX + within;
        float2 points[RADIX];
#pragma unroll
        for (int k = 0; k < RADIX; k++) points[k] = row[first + k * stride];
        change(points, index);
#pragma unroll
        for (int k = 0; k < RADIX; k++) row[first + k * stride] = points[k];
    }
    __syncthreads();
}

template <int RADIX, bool INVERSE>
__device__ inline void pass(Row row, int length, int span, const float2 *twiddles)
{
    int stride = span / RADIX;
    each_butterfly<RADIX>(row, length, span, [&](float2 *points, int index) {
        if (!INVERSE) butterfly<RADIX, false>(points);
#pragma unroll
        for (int k = 1; k < RADIX; k++)
            points[k] =
                times<INVERSE>(points[k], __ldg(&twiddles[span + k * stride + (index & (stride - 1))]));
        if (INVERSE) butterfly<RADIX, true>(points);
    });
}

/* The row is ready for all threads on entry, and so is the result on return. */
template <int FIRST_RADIX>
__device__ inline void convolve(Row row, int length, const float2 *twiddles, const float *gains)
{
    constexpr int RADIX = TL_FFT_RADIX;
    pass<FIRST_RADIX, false>(row, length, length, twiddles);
    for (int span = length / FIRST_RADIX; span > RADIX; span /= RADIX)
        pass<RADIX, false>(row, length, span, twiddles);
    each_butterfly<RADIX>(row, length, RADIX, [&](float2 *points, int index) {
        butterfly<RADIX, false>(points);
#pragma unroll
        for (int k = 0; k < RADIX; k++) {
            float gain = __ldg(&gains[k * (length / RADIX) + index]);
            points[k] = make_float2(points[k].x * gain, points[k].y * gain);
        }
        butterfly<RADIX, true>(points);
    });
    for (int span = RADIX * RADIX; span < length; span *= RADIX)
        pass<RADIX, true>(row, length, span, twiddles);
    pass<FIRST_RADIX, true>(row, length, length, twiddles);
}

inline int64_t blocks_with_work(const tl_cuda_device *gpu, int64_t length)
{
    constexpr int64_t USUAL_BYTES = 64 << 20;
    return tl_clamp(USUAL_BYTES / Row::bytes(length), 1, gpu->multiprocessors);
}

/* `kernel_for(first radix, whether rows are in shared memory)` gives a kernel that loops over its rows. */
template <class KernelFor, class... Arguments>
cudaError_t launch_on_rows(const tl_cuda_device *gpu, const tl_cuda_fft &fft, int64_t length, int64_t rows,
                           KernelFor kernel_for, const Arguments &...arguments)
{
    const int threads = (int)tl_clamp(length / TL_FFT_RADIX, 32, FFT_THREADS),
              radix = tl_fft_first_radix((int)length);
    auto kernel = [&](auto shared) {
        return radix == 2   ? kernel_for(std::integral_constant<int, 2>(), shared)
               : radix == 4 ? kernel_for(std::integral_constant<int, 4>(), shared)
               : radix == 8 ? kernel_for(std::integral_constant<int, 8>(), shared)
                            : kernel_for(std::integral_constant<int, 16>(), shared);
    };
    if (fft.work)
        return launch(gpu, kernel(std::false_type()), tl_min(rows, blocks_with_work(gpu, length)), threads, 0,
                      arguments...);
    return launch(gpu, kernel(std::true_type()), tl_min(rows, INT32_MAX), threads, (int)Row::bytes(length),
                  arguments...);
}
