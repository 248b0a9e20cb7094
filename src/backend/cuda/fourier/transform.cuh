/* The forward transform of one complex row by a block of threads, in place. Its length is 1, 3, 5 or 7 times
 * a power of two, and it needs no tables. */
#pragma once

#include "backend/cuda/filter/fft.cuh"
#include "backend/gridding.h"

constexpr int TRANSFORM_THREADS = 512; /* at most */

/* The gaps keep every pass off the same banks, and so they do the reading of neighbouring frequencies. */
__host__ __device__ inline int with_gaps(int index)
{
    return index + (index >> 4) + (index >> 8) + (index >> 12);
}

template <int RADIX> __device__ inline int reversed_bits(int k)
{
    return (k % 2 * 8 + k / 2 % 2 * 4 + k / 4 % 2 * 2 + k / 8) * RADIX / 16;
}

__device__ inline float2 root_of_unity(float turns)
{
    float2 root;
    sincospif(-2 * turns, &root.y, &root.x);
    return root;
}

/* Each input meets its mirror image first, which halves the products. */
template <int RADIX> __device__ inline void odd_butterfly(float2 *points, const float2 *roots)
{
    float2 sums[RADIX / 2 + 1] = {points[0]}, differences[RADIX / 2 + 1];
#pragma unroll
    for (int in = 1; in <= RADIX / 2; in++) {
        const float2 a = points[in], b = points[RADIX - in];
        sums[in] = {a.x + b.x, a.y + b.y};
        differences[in] = {a.x - b.x, a.y - b.y};
        points[0] = {points[0].x + sums[in].x, points[0].y + sums[in].y};
    }
#pragma unroll
    for (int out = 1; out <= RADIX / 2; out++) {
        float2 even = sums[0], odd = {};
#pragma unroll
        for (int in = 1; in <= RADIX / 2; in++) {
            const float2 root = roots[in * out % RADIX];
            even = {fmaf(sums[in].x, root.x, even.x), fmaf(sums[in].y, root.x, even.y)};
            odd = {fmaf(differences[in].x, root.y, odd.x), fmaf(differences[in].y, root.y, odd.y)};
        }
        points[out] = {even.x - odd.y, even.y + odd.x};
        points[RADIX - out] = {even.x + odd.y, even.y - odd.x};
    }
}

struct Transform {
    float2 *points;
    int length, odd, bits; /* the length is odd << bits */
    float per_odd;

    /* `work` holds the rows if shared memory cannot. */
    template <bool SHARED> __device__ static Transform of_block(int length, float2 *work)
    {
        extern __shared__ float2 shared_points[];
        const int bits = __ffs(length) - 1;
        return {SHARED ? shared_points : work + (int64_t)blockIdx.x * with_gaps(length), length,
                length >> bits, bits, 1.F / (length >> bits)};
    }

    __device__ float2 &operator[](int index) const { return points[with_gaps(index)]; }

    /* After `run`; from -length on. */
    __device__ float2 frequency(int k) const
    {
        if (k < 0) k += length;
        const int quotient = (int)((k + 0.5F) * per_odd);
        return (*this)[(k - quotient * odd) << bits | __brev(quotient) >> (32 - bits)];
    }

    /* Unless the radix is odd, `stride` is a power of 16, so the gaps between a butterfly's points are even.
     */
    template <int RADIX, bool LAST = false> __device__ void pass(int stride) const
    {
        constexpr bool ODD = RADIX % 2;
        const float per_span = 1.F / (stride * RADIX);
        float2 roots[RADIX];
#pragma unroll
        for (int k = 0; ODD && k < RADIX; k++) roots[k] = root_of_unity((float)k / RADIX);
        for (int index = threadIdx.x; index < length / RADIX; index += blockDim.x) {
            const int within = index & (stride - 1);
            float2 *first = &(*this)[(index - within) * RADIX + within], values[RADIX], twiddles[RADIX];
            auto at = [&](int k) { return first + (ODD ? with_gaps(k * stride) : k * with_gaps(stride)); };
#pragma unroll
            for (int k = 0; k < RADIX; k++) values[k] = *at(k);
            if constexpr (ODD)
                odd_butterfly<RADIX>(values, roots);
            else
                butterfly<RADIX, false>(values);
            *first = values[0];
#pragma unroll
            for (int k = 1; k < RADIX; k++) {
                twiddles[k] = k == 1 ? root_of_unity(within * per_span)
                                     : times<false>(twiddles[k / 2], twiddles[k - k / 2]);
                const int slot = ODD ? k : reversed_bits<RADIX>(k);
                *at(slot) = LAST ? values[slot] : times<false>(values[slot], twiddles[k]);
            }
        }
        __syncthreads();
    }

    /* It waits for the threads that fill the row, and the result is ready for all on return. */
    __device__ void run() const
    {
        __syncthreads();
        if (odd == 3) pass<3>(1 << bits);
        if (odd == 5) pass<5>(1 << bits);
        if (odd == 7) pass<7>(1 << bits);
        const int whole = 1 << (bits & ~3);
        if (bits % 4 == 1) pass<2>(whole);
        if (bits % 4 == 2) pass<4>(whole);
        if (bits % 4 == 3) pass<8>(whole);
        for (int stride = whole / 16; stride > 1; stride /= 16) pass<16>(stride);
        pass<16, true>(1);
    }
};

/* Calls `use(i, read(i))` for each i below `count`, with several reads in flight. */
template <class Read, class Use> __device__ inline void each_index(int count, Read read, Use use)
{
    constexpr int AHEAD = 8;
    for (int first = threadIdx.x; first < count; first += AHEAD * blockDim.x) {
        decltype(read(0)) values[AHEAD];
#pragma unroll
        for (int j = 0; j < AHEAD; j++) values[j] = read(min(first + j * (int)blockDim.x, count - 1));
#pragma unroll
        for (int j = 0; j < AHEAD; j++)
            if (first + j * (int)blockDim.x < count) use(first + j * (int)blockDim.x, values[j]);
    }
}
