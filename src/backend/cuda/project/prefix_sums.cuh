/* Prefix sums down the columns of images, which give the integral over a box of any height in two reads.
 *
 * The sums are integers, so a difference is exact: zeros stay zeros, and no sign changes. Each column counts
 * in its own unit, 2^-30 of the sum of its magnitudes. Row j covers j to j + 1. */
#pragma once

#include "backend/cuda/project/box_sums.cuh"

#include "core/numbers.h"

constexpr float PREFIX_UNIT = 0x1p-30F;

struct alignas(8) Prefix {
    int before;  /* the sum of the rows before this one, in units */
    float share; /* this row's value, over the column's magnitude */
};

/* A table is made of strips of this many columns, so that the step from row to row is a constant. The few
 * rows that a warp reads then start in different banks of the cache. */
constexpr int PREFIX_STRIP = 36;

constexpr int FILLING_THREADS = 512;

/* What the edges of a stack of boxes meet in one column. */
template <int DEPTH> struct PrefixEdges {
    Prefix entries[DEPTH + 1];
    float into[DEPTH + 1]; /* how far each lies into its row */
    float magnitude;

    /* The integral over box k, over the magnitude. */
    __device__ float box(int k) const
    {
        return fmaf((float)(entries[k + 1].before - entries[k].before), PREFIX_UNIT, part(k + 1) - part(k));
    }

    __device__ float part(int k) const { return __fmul_rn(into[k], entries[k].share); }
};

/* The entries are [image][strip][row][column]. A row before each strip and one after it have no shares. The
 * row before those holds the magnitudes, which are not finite if any of a column's values is not. */
struct PrefixTable {
    Prefix *entries;
    int strips, rows;

    static PrefixTable of_size(int64_t columns, int64_t rows, void *memory = nullptr)
    {
        return {(Prefix *)memory, (int)tl_ceil_div(columns, PREFIX_STRIP), (int)rows};
    }

    int64_t image_bytes() const { return (int64_t)strips * (rows + 3) * PREFIX_STRIP * sizeof(Prefix); }

    __device__ Prefix *head(int image, unsigned column) const
    {
        return entries +
               ((int64_t)(image * strips + (int)(column / PREFIX_STRIP)) * (rows + 3) * PREFIX_STRIP +
                column % PREFIX_STRIP);
    }

    /* The boxes count from row `origin`. */
    template <int DEPTH>
    __device__ PrefixEdges<DEPTH> edges(int image, int column, int origin, Boxes boxes) const
    {
        const Prefix *first = head(image, column) + PREFIX_STRIP;
        asm("" : "+l"(first)); /* or each read would make it again */
        PrefixEdges<DEPTH> edges;
#pragma unroll
        for (int k = 0; k <= DEPTH; k++) {
            const float edge = k ? fmaf(k, boxes.step, boxes.edge) : boxes.edge,
                        biased = __fadd_rd(edge, SIGNED_BIAS);
            const int row =
                __viaddmin_s32_relu(__float_as_int(biased), origin + 1 - (int)SIGNED_BIAS_BITS, rows + 1);
            const int2 entry = __ldg((const int2 *)(first + (int64_t)row * PREFIX_STRIP));
            edges.entries[k] = {entry.x, __int_as_float(entry.y)};
            edges.into[k] = edge - (biased - SIGNED_BIAS);
        }
        edges.magnitude = __ldg(&first[-PREFIX_STRIP].share);
        return edges;
    }

    /* All of a block's FILLING_THREADS call this. A lane takes a column, if it is `real`, and a warp one
     * segment of its rows. `read(row)` gives the values. */
    template <class Read> __device__ void fill(int image, int column, bool real, Read read) const
    {
        constexpr int SEGMENTS = FILLING_THREADS / 32;
        __shared__ float magnitudes[SEGMENTS][32];
        __shared__ int sums[SEGMENTS][32];
        const int lane = threadIdx.x % 32, segment = threadIdx.x / 32,
                  length = (rows + SEGMENTS - 1) / SEGMENTS;
        const int first = min(segment * length, rows), end = real ? min(first + length, rows) : 0;
        float magnitude = 0;
#pragma unroll 8
        for (int row = first; row < end; row++) magnitude += fabsf(read(row));
        magnitudes[segment][lane] = magnitude;
        __syncthreads();
        magnitude = 0;
        for (const auto &part : magnitudes) magnitude += part[lane];

        /* Two factors, since one float could not hold their product for the smallest data. */
        const float root = magnitude > 0 ? 1 / sqrtf(magnitude) : 0, rest = root / PREFIX_UNIT;
        auto units = [&](int row) { return __float2int_rn(read(row) * root * rest); };
        int sum = 0;
#pragma unroll 8
        for (int row = first; row < end; row++) sum += units(row);
        sums[segment][lane] = sum;
        __syncthreads();
        if (!real) return;
        sum = 0;
        for (int i = 0; i < segment; i++) sum += sums[i][lane];

        Prefix *entry = head(image, column);
        if (segment == 0) entry[0] = {0, magnitude}, entry[PREFIX_STRIP] = {};
        entry += (int64_t)(first + 2) * PREFIX_STRIP;
#pragma unroll 8
        for (int row = first; row < end; row++, entry += PREFIX_STRIP) {
            const int value = units(row);
            *entry = {sum, (float)value * PREFIX_UNIT};
            sum += value;
        }
        if (segment == SEGMENTS - 1) *entry = {sum, 0};
    }
};
