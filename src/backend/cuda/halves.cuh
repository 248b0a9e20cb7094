/* Floats on the tensor cores. Each factor is split into a high and a low half, and three of the four products
 * keep float accuracy. */
#pragma once

#include "backend/cuda/pipeline.cuh"
#include "backend/cuda/project/parallel_beam.h"

#include <cuda_fp16.h>

constexpr int SLICES = TL_GROUP_SLICES, OCTETS = SLICES / 8;

/* One pixel or voxel of a group of slices is packed as [octet][high, low][8 slices] in pieces of 16 bytes,
 * and one more that spreads the banks. */
constexpr int PIECES = TL_PACKED_BYTES / 16;
static_assert(PIECES == 2 * OCTETS + 1);

/* The power of two that takes the data to the top of a half's small range. */
__device__ inline int exponent_for(const unsigned *largest)
{
    return min(126, 14 + 127 - (int)(*largest >> 23));
}

__device__ inline unsigned bits_of(const half2 &pair)
{
    __half2_raw raw = pair;
    unsigned bits;
    memcpy(&bits, &raw, sizeof bits);
    return bits;
}

__device__ inline void split(float first, float second, unsigned &high, unsigned &low)
{
    half2 rounded = __floats2half2_rn(first, second);
    high = bits_of(rounded);
    low = bits_of(__floats2half2_rn(first - __low2float(rounded), second - __high2float(rounded)));
}

/* Each lane has its own pixel or voxel, and each warp an octet. Returns the block's 32 * PIECES pieces. */
__device__ inline const uint4 *pack_octets(const float *values)
{
    __shared__ uint4 pieces[32 * PIECES];
    int lane = threadIdx.x % 32, octet = threadIdx.x / 32;
    uint4 high, low;
    split(values[0], values[1], high.x, low.x);
    split(values[2], values[3], high.y, low.y);
    split(values[4], values[5], high.z, low.z);
    split(values[6], values[7], high.w, low.w);
    pieces[lane * PIECES + 2 * octet] = high;
    pieces[lane * PIECES + 2 * octet + 1] = low;
    if (octet == 0) pieces[lane * PIECES + 2 * OCTETS] = {};
    __syncthreads();
    return pieces;
}

/* Each eight lanes point to the rows of one matrix. */
__device__ inline void load_transposed(unsigned *matrices, unsigned row)
{
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(matrices[0]), "=r"(matrices[1]), "=r"(matrices[2]), "=r"(matrices[3])
                 : "r"(row));
}

/* sum[16][8] += left[16][16] * right[16][8], where the right factor comes as two runs of 8 rows. */
__device__ inline void multiply(float *sum, const unsigned *left, unsigned first, unsigned second)
{
#if __CUDA_ARCH__ >= 800
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
        "{%0, %1, %2, %3};"
        : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
        : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "r"(first), "r"(second));
#else
    for (int run = 0; run < 4; run += 2)
        asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, "
            "%3};"
            : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
            : "r"(left[run]), "r"(left[run + 1]), "r"(run ? second : first));
#endif
}

__device__ inline void copy_pieces_in_bulk(uint4 *to, const uint4 *from, int count, unsigned barrier)
{
    asm volatile(TL_BULK_COPY("") "[%0], [%1], %2, [%3];" ::"r"(shared_address(to)), "l"(from),
                 "r"(count * 16), "r"(barrier)
                 : "memory");
}

template <int THREADS> __device__ inline void copy_pieces_by_threads(uint4 *to, const uint4 *from, int count)
{
    for (int piece = threadIdx.x; piece < count; piece += THREADS)
        __pipeline_memcpy_async(to + piece, from + piece, 16);
}
