/* The shear: between a slab of planes and a virtual detector in its middle plane, whose pixels are as large
 * as the voxels. Each plane lands on it scaled by about 1 and shifted, with distance-driven weights. The same
 * kernels serve both directions, with views and planes swapping roles. */
#pragma once

#include "backend/cuda/backproject/brick.cuh"
#include "backend/cuda/tiles.cuh"

constexpr int RUN = 8;     /* a thread's outputs along each side */
constexpr int SIDE = 32;   /* a block's */
constexpr int LAYERS = 16; /* planes or views in a block, which share one tile */
constexpr int STRIP = 8, TILE_ROWS = 56, MOST_STEPS = TILE_THREADS;
constexpr double MOST_DRIFT = 1. / 9; /* of a plane's scale from 1, so that its inverse is within 1 / RUN */

/* From plane to plane, the ray of virtual pixel p moves by slope + spread * p. It meets the middle plane at
 * voxel origin + p. */
struct Fan {
    float spread;
    float2 slope;
    int2 origin;
};

/* Output p lies at input whole + p + shift + drift * p, and is 1 + drift wide. */
struct Scaling {
    int2 whole;
    float2 shift;
    float drift, gain;

    __host__ __device__ float2 at(int2 output, int2 from) const
    {
        return {(float)(whole.x + output.x - from.x) + fmaf(drift, (float)output.x, shift.x),
                (float)(whole.y + output.y - from.y) + fmaf(drift, (float)output.y, shift.y)};
    }
};

/* One slab and one batch of views. A layer is an image of the output, and a step one of the input. */
struct Shear {
    const Fan *fans;
    Images input;
    float *output; /* whose sides are multiples of SIDE */
    int2 size;
    int layers;
    float middle; /* the virtual detector's plane */

    template <bool BACK> __host__ __device__ Scaling scaling(int layer, int step) const
    {
        const Fan fan = fans[BACK ? step : layer];
        const float planes = (float)(BACK ? layer : step) - middle, drift = planes * fan.spread;
        if (!BACK) return {fan.origin, {planes * fan.slope.x, planes * fan.slope.y}, drift, 1};
        const float scale = 1 / (1 + drift), inverse = -drift * scale;
        return {{-fan.origin.x, -fan.origin.y},
                {-planes * scale * fan.slope.x - inverse * (float)fan.origin.x,
                 -planes * scale * fan.slope.y - inverse * (float)fan.origin.y},
                inverse,
                scale * scale};
    }

    /* The first and the last input that a block may read in one step, as (left, bottom, right, top). */
    template <bool BACK> __host__ __device__ int4 reach(int3 corner, int step) const
    {
        float2 low = {INFINITY, INFINITY}, high = {-INFINITY, -INFINITY};
        for (int layer = corner.z; layer < corner.z + LAYERS && layer < layers; layer++) {
            const Scaling map = scaling<BACK>(layer, step);
            const float2 first = map.at({corner.x, corner.y}, {}),
                         last = map.at({corner.x + SIDE - RUN, corner.y + SIDE - RUN}, {});
            low = {fminf(low.x, first.x), fminf(low.y, first.y)},
            high = {fmaxf(high.x, last.x), fmaxf(high.y, last.y)};
        }
        return {(int)floorf(low.x - 1) & -ALIGNMENT, (int)floorf(low.y - 1),
                (int)floorf(high.x + ROUNDING) + RUN + 1, (int)floorf(high.y + ROUNDING) + RUN + 1};
    }
};

/* Output k of a run lies within inputs first + k to first + k + 2. The middle one has the rest of its weight.
 */
struct Taps {
    int first;
    float below, above, change;

    __device__ Taps(float centre, float drift)
    {
        const float edge = centre - drift / 2, start = floorf(edge + fminf(0, (RUN - 1) * drift)),
                    per_width = reciprocal(1 + drift);
        first = (int)start, change = drift * per_width;
        below = (1 - (edge - start)) * per_width, above = (edge - start + drift - 1) * per_width;
    }

    __device__ float lower(int k) const { return __saturatef(fmaf(-k, change, below)); }
    __device__ float upper(int k) const { return __saturatef(fmaf(k, change, above)); }
};

/* `read(row, column)` counts from the taps' first inputs. */
template <int WIDTH, class Read>
__device__ void add_scaled(float (&sum)[RUN][WIDTH], const Taps &across, const Taps &up, float gain,
                           Read read)
{
#pragma unroll
    for (int row = 0; row < RUN + 2; row++) {
        float line[WIDTH + 2];
#pragma unroll
        for (int k = 0; k < WIDTH + 2; k++) line[k] = read(row, k);
        const float weights[] = {gain * up.lower(row), gain - gain * (up.lower(row - 1) + up.upper(row - 1)),
                                 gain * up.upper(row - 2)};
#pragma unroll
        for (int k = 0; k < WIDTH; k++) {
            const float value = fmaf(across.upper(k), line[k + 2] - line[k + 1],
                                     fmaf(-across.lower(k), line[k + 1] - line[k], line[k + 1]));
#pragma unroll
            for (int tap = 0; tap < 3; tap++)
                if (row >= tap && row - tap < RUN)
                    sum[row - tap][k] = fmaf(weights[tap], value, sum[row - tap][k]);
        }
    }
}

/* Lists the parts that have rows, in the order of the threads, and counts them. */
__device__ inline int list_parts(Rectangle mine, Rectangle *parts)
{
    __shared__ int counts[TILE_THREADS / 32];
    const unsigned lanes = __ballot_sync(~0U, mine.rows > 0), warp = threadIdx.x / 32;
    counts[warp] = __popc(lanes);
    const int count = __syncthreads_count(mine.rows > 0);
    int place = __popc(lanes & ((1U << threadIdx.x % 32) - 1));
    for (unsigned i = 0; i < warp; i++) place += counts[i];
    if (mine.rows > 0) parts[place] = mine;
    return count;
}

/* Neighbouring lanes are layers, which read nearly the same inputs. The transpose adds to its output. */
template <bool BACK, int PITCH, bool BULK>
__global__ void __launch_bounds__(TILE_THREADS, 2)
    shear_tiles(const __grid_constant__ Shear job, const __grid_constant__ CUtensorMap map)
{
    extern __shared__ __align__(128) float tiles[];
    __shared__ Rectangle parts[MOST_STEPS];
    const unsigned groups = (job.layers + LAYERS - 1) / LAYERS, across = job.size.x / SIDE;
    const int3 corner = make_int3(blockIdx.x / groups % across * SIDE, blockIdx.x / groups / across * SIDE,
                                  blockIdx.x % groups * LAYERS);
    Rectangle mine = {};
    if ((int)threadIdx.x < job.input.count) {
        const int4 box = job.reach<BACK>(corner, threadIdx.x);
        if (box.z >= 0 && box.w >= 0 && box.x < job.input.columns && box.y < job.input.rows)
            mine = {{box.x, box.y}, (int)threadIdx.x, (short)(box.w - box.y + 1), 0};
    }
    const int steps = list_parts(mine, parts);
    if (BACK && steps == 0) return;

    /* The two halves of a warp lie 16 banks apart. */
    const int cell = threadIdx.x / LAYERS, layer = corner.z + threadIdx.x % LAYERS;
    const int2 first = {corner.x + ((cell & 1) * 2 + (cell >> 1 & 1)) * RUN, corner.y + cell / 4 * RUN};
    float sum[RUN][RUN] = {};
    if (steps > 0)
        stream_tiles<PITCH, STRIP, BULK>(
            job.input, &map, tiles, TILE_ROWS, steps, [&](int step) { return parts[step]; },
            [&](int step, unsigned tile) {
                const Rectangle part = parts[step];
                const Scaling scaling = job.scaling<BACK>(min(layer, job.layers - 1), part.image);
                const float2 centre = scaling.at(first, part.origin);
                const Taps right(centre.x, scaling.drift), up(centre.y, scaling.drift);
                const float *from =
                    (const float *)__cvta_shared_to_generic(tile + 4 * (up.first * PITCH + right.first));
                add_scaled(sum, right, up, scaling.gain,
                           [&](int row, int column) { return from[row * PITCH + column]; });
            });
    if (layer >= job.layers) return;
#pragma unroll
    for (int row = 0; row < RUN; row++)
#pragma unroll
        for (int k = 0; k < RUN; k += 4) {
            auto *to = (float4 *)(job.output + ((int64_t)layer * job.size.y + first.y + row) * job.size.x +
                                  first.x + k);
            const float4 old = BACK ? *to : float4{};
            *to = {old.x + sum[row][k], old.y + sum[row][k + 1], old.z + sum[row][k + 2],
                   old.w + sum[row][k + 3]};
        }
}

/* Where a block's layers lie too far apart to share a tile. A thread has one run up a column. */
template <bool BACK>
__global__ void __launch_bounds__(SIDE *SIDE / RUN) shear_directly(const __grid_constant__ Shear job)
{
    const unsigned across = job.size.x / SIDE, layer = blockIdx.x % job.layers,
                   block = blockIdx.x / job.layers;
    const int2 first = make_int2(block % across * SIDE + threadIdx.x % SIDE,
                                 block / across * SIDE + threadIdx.x / SIDE * RUN);
    const Images &input = job.input;
    const int pitch = (int)input.pitch;
    float sum[RUN][1] = {};
    for (int step = 0; step < input.count; step++) {
        const Scaling scaling = job.scaling<BACK>(layer, step);
        const float2 centre = scaling.at(first, {});
        const Taps right(centre.x, scaling.drift), up(centre.y, scaling.drift);
        if (right.first < -2 || right.first >= input.columns || up.first < -1 - RUN || up.first >= input.rows)
            continue;
        const float *from = input.data + step * input.stride + (up.first * pitch + right.first);
        if (right.first >= 0 && right.first + 2 < input.columns && up.first >= 0 &&
            up.first + RUN + 1 < input.rows)
            add_scaled(sum, right, up, scaling.gain,
                       [&](int row, int column) { return __ldg(from + (ptrdiff_t)(row * pitch) + column); });
        else
            add_scaled(sum, right, up, scaling.gain, [&](int row, int column) {
                const bool inside = (unsigned)(right.first + column) < (unsigned)input.columns &&
                                    (unsigned)(up.first + row) < (unsigned)input.rows;
                return inside ? __ldg(from + (ptrdiff_t)(row * pitch) + column) : 0;
            });
    }
    float *to = job.output + ((int64_t)layer * job.size.y + first.y) * job.size.x + first.x;
    for (int row = 0; row < RUN; row++, to += job.size.x) *to = sum[row][0] + (BACK ? *to : 0);
}
