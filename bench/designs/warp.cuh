/* The warp: each real pixel reads each slab's virtual detector where its ray meets it, by a Catmull-Rom
 * cubic. */
#pragma once

#include "shear.cuh"

constexpr int WARP_THREADS = 256, PATCH = 64; /* the side of a block's virtual pixels, in the transpose */

/* One view's virtual detector in one slab. */
struct Sheet {
    double right[3], up[3],
        ahead[3]; /* of (column, row, 1), whose ray meets (right, up) / ahead if ahead > 0 */
    float column[3], row[3], depth[3]; /* the way back */
    Fan fan;
    int2 size;
    float *pixels;
};

/* One batch of views. */
struct Warp {
    const Sheet *sheets; /* [slab][view] */
    int slabs, views, rows, columns;
    float3 voxel; /* along the planes, along z, and from plane to plane */
    float *projections;

    /* A ray's millimetres from plane to plane. */
    __device__ float length(const Fan &fan, float2 at) const
    {
        const float x = voxel.x * fmaf(fan.spread, at.x, fan.slope.x),
                    y = voxel.y * fmaf(fan.spread, at.y, fan.slope.y);
        return sqrtf(x * x + y * y + voxel.z * voxel.z);
    }
};

template <class T> __device__ T apply(const T (&form)[3], T x, T y)
{
    return form[0] * x + form[1] * y + form[2];
}

/* The 4 x 4 virtual pixels of one ray. A ray that needs any beyond the detector has none. */
struct Window {
    int2 first;
    float2 part;
    bool inside;

    __device__ Window(const Sheet &sheet, int column, int row)
    {
        const double ahead = apply<double>(sheet.ahead, column, row), inverse = 1 / ahead;
        const double x = apply<double>(sheet.right, column, row) * inverse,
                     y = apply<double>(sheet.up, column, row) * inverse;
        inside = ahead > 0 && x >= 1 && y >= 1 && x < sheet.size.x - 2 && y < sheet.size.y - 2;
        first = {(int)x - 1, (int)y - 1};
        part = {(float)(x - floor(x)), (float)(y - floor(y))};
    }

    /* Calls visit(right, up, a, b) for each, whose weight is a * b. */
    template <class Visit>
    __device__ void weigh(const Warp &job, const Sheet &sheet, float scale, Visit visit) const
    {
        scale *= job.length(sheet.fan, {(float)(first.x + 1) + part.x, (float)(first.y + 1) + part.y});
#pragma unroll
        for (int j = 0; j < 4; j++)
#pragma unroll
            for (int i = 0; i < 4; i++) visit(i, j, cubic(i, part.x), scale * cubic(j, part.y));
    }

    __device__ static float cubic(int tap, float part)
    {
        const float t = tap < 2 ? part : 1 - part;
        return tap % 3 ? fmaf(fmaf(1.5F, t, -2.5F), t * t, 1) : -0.5F * t * (1 - t) * (1 - t);
    }
};

/* A block takes SIDE x SIDE real pixels, and a thread a few rows of one column. */
__global__ void __launch_bounds__(WARP_THREADS, 4) warp_forward(const __grid_constant__ Warp job)
{
    constexpr int ROWS = SIDE * SIDE / WARP_THREADS;
    const unsigned across = (job.columns + SIDE - 1) / SIDE, down = (job.rows + SIDE - 1) / SIDE;
    const int column = blockIdx.x % across * SIDE + threadIdx.x % SIDE,
              row = blockIdx.x / across % down * SIDE + threadIdx.x / SIDE * ROWS,
              view = blockIdx.x / across / down;
    if (column >= job.columns) return;
    float sum[ROWS] = {};
    for (int slab = 0; slab < job.slabs; slab++) {
        const Sheet sheet = job.sheets[slab * job.views + view];
        const int pitch = sheet.size.x;
#pragma unroll
        for (int k = 0; k < ROWS; k++) {
            const Window window(sheet, column, row + k);
            if (!window.inside) continue;
            const float *from = sheet.pixels + (window.first.y * pitch + window.first.x);
            window.weigh(job, sheet, 1, [&](int i, int j, float a, float b) {
                sum[k] = fmaf(a * b, __ldg(from + (ptrdiff_t)(j * pitch) + i), sum[k]);
            });
        }
    }
#pragma unroll
    for (int k = 0; k < ROWS; k++)
        if (row + k < job.rows)
            job.projections[((int64_t)view * job.rows + row + k) * job.columns + column] = sum[k];
}

/* The real pixels whose windows may touch a patch, as (left, bottom, columns, rows), and their longest
 * length. */
__device__ inline int4 pixels_of_patch(const Warp &job, const Sheet &sheet, int2 corner, float &longest)
{
    float2 low = {INFINITY, INFINITY}, high = {-INFINITY, -INFINITY};
    bool ahead = true;
    longest = 0;
    for (int i = 0; i < 4; i++) {
        const float x = corner.x + (i & 1 ? PATCH + 1 : -2), y = corner.y + (i & 2 ? PATCH + 1 : -2),
                    depth = apply(sheet.depth, x, y);
        const float column = apply(sheet.column, x, y) / depth, row = apply(sheet.row, x, y) / depth;
        low = {fminf(low.x, column), fminf(low.y, row)}, high = {fmaxf(high.x, column), fmaxf(high.y, row)};
        ahead &= depth > 0;
        longest = fmaxf(longest, job.length(sheet.fan, {x, y}));
    }
    if (!ahead) return {0, 0, job.columns, job.rows};
    low = {fmaxf(floorf(low.x), 0), fmaxf(floorf(low.y), 0)};
    high = {fminf(ceilf(high.x) + 1, job.columns), fminf(ceilf(high.y) + 1, job.rows)};
    if (high.x <= low.x || high.y <= low.y) return {};
    return make_int4(low.x, low.y, high.x - low.x, high.y - low.y);
}

/* A block owns a patch of integer sums in shared memory, whose order of addition does not change the result.
 * No pixel's magnitude is over `*largest`. A sum has room for a virtual pixel of 30 x 30 real ones. */
__global__ void __launch_bounds__(WARP_THREADS)
    warp_back(const __grid_constant__ Warp job, int slab, const float *largest)
{
    constexpr int MARGIN = 3, PITCH = PATCH + 2 * MARGIN;
    constexpr float UNITS = 0x1p20F, BIAS = 0x1.8p23F;
    __shared__ int sums[PITCH * PITCH];
    const Sheet sheet = job.sheets[slab * job.views + blockIdx.x % job.views];
    const unsigned across = (sheet.size.x + PATCH - 1) / PATCH, patch = blockIdx.x / job.views;
    const int2 corner = make_int2(patch % across * PATCH, patch / across * PATCH);
    for (int i = threadIdx.x; i < PITCH * PITCH; i += WARP_THREADS) sums[i] = 0;
    __syncthreads();
    float longest;
    const int4 box = pixels_of_patch(job, sheet, corner, longest);
    const float unit = *largest * longest / UNITS, scale = unit > 0 ? 1 / unit : 0;
    const float *pixels = job.projections + (int64_t)(blockIdx.x % job.views) * job.rows * job.columns;

    /* Lanes take pixels that are about one virtual pixel apart, so that few of them add to the same sum. */
    const int stride = max((box.z + PITCH / 2) / PITCH, 1), count = box.z * box.w;
    for (int first = threadIdx.x * stride; first < count; first += WARP_THREADS * stride) {
        int row = first / box.z, column = first % box.z;
        for (int left = min(stride, count - first); left > 0; left--) {
            const Window window(sheet, box.x + column, box.y + row);
            const float value = __ldg(pixels + (int64_t)(box.y + row) * job.columns + box.x + column);
            if (++column == box.z) column = 0, row++;
            const unsigned x = window.first.x - corner.x + MARGIN, y = window.first.y - corner.y + MARGIN;
            if (!window.inside || x >= PATCH + MARGIN || y >= PATCH + MARGIN) continue;
            window.weigh(job, sheet, value * scale, [&](int i, int j, float a, float b) {
                atomicAdd(&sums[(y + j) * PITCH + x + i],
                          __float_as_int(fmaf(a, b, BIAS)) - __float_as_int(BIAS));
            });
        }
    }
    __syncthreads();
    for (int i = threadIdx.x; i < PATCH * PATCH; i += WARP_THREADS) {
        const int x = i % PATCH, y = i / PATCH;
        if (corner.x + x < sheet.size.x && corner.y + y < sheet.size.y)
            sheet.pixels[(corner.y + y) * sheet.size.x + corner.x + x] =
                unit * (float)sums[(y + MARGIN) * PITCH + x + MARGIN];
    }
}

/* Magnitudes are in the order of their bits. */
__global__ void find_largest(const float *values, int64_t count, float *largest)
{
    float mine = 0;
    for (int64_t i = (int64_t)blockIdx.x * blockDim.x + threadIdx.x; i < count;
         i += (int64_t)gridDim.x * blockDim.x)
        mine = fmaxf(mine, fabsf(values[i]));
    for (int lanes = 16; lanes > 0; lanes /= 2) mine = fmaxf(mine, __shfl_xor_sync(~0U, mine, lanes));
    if (threadIdx.x % 32 == 0) atomicMax((int *)largest, __float_as_int(mine));
}
