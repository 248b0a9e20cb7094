/* Step 2 of backend/gridding.h. Each cell gathers its samples, so its sum has a fixed order.
 *
 * A warp makes a tile of 4 x 4 cells for eight slices. Each quarter of it takes every fourth sample: its
 * lanes work out one of the tile's eight weights each, and then each adds its own slice's value to all 16
 * cells. */
#pragma once

#include "backend/cuda/launch.cuh"
#include "backend/gridding.h"

constexpr int TILE = 4, GATHER_WARPS = 8, GATHER_THREADS = 32 * GATHER_WARPS;
/* Every view passes the origin. So on the first lines, all of a block's warps share one tile. */
constexpr int CROWDED_LINES = 32;
static_assert(TL_GRIDDED_ON_GPU == 2 * TILE, "a slice's lane also works out one weight");

/* The samples of one view that reach a tile. */
struct alignas(16) Crossing {
    float place[2], step[2]; /* of the first, from the tile's corner */
    int view, first, count;
};

/* The views whose lines may cross the tile at (u, v), counted as in `views_before`. */
__device__ inline int2 views_near(const tl_gridding &job, int u, int v)
{
    constexpr float RADIUS = 0.7072F * (TILE - 1 + TL_WINDOW_CELLS), MIDDLE = (TILE - 1) / 2.F;
    const int views = (int)job.problem.views;
    const float x = u + MIDDLE, y = v + MIDDLE, sine = RADIUS * rsqrtf(x * x + y * y);
    if (sine >= 1) return {0, views};
    const float angle = atan2f(y, x) + (float)(2 * TL_PI), half = asinf(sine),
                bins = views * (float)(TL_BINS_A_VIEW / (4 * TL_PI));
    const int first = __ldg(job.views_before + (int)((angle - half) * bins));
    return {first, min(__ldg(job.views_before + (int)((angle + half) * bins) + 1), first + views)};
}

__device__ inline Crossing crossing_of(const tl_gridding &job, int index, int u, int v)
{
    const tl_gridded_view &view = job.views[index];
    const float last = (float)((int)job.shape.frequencies - 1);
    float samples[] = {-last, last};
    tl_keep_reaching(view.per_cell[0], u, TILE, samples);
    tl_keep_reaching(view.per_cell[1], v, TILE, samples);
    const double first = samples[0];
    return {{(float)(first * view.step[0] - u), (float)(first * view.step[1] - v)},
            {(float)view.step[0], (float)view.step[1]},
            index,
            (int)samples[0],
            (int)(samples[1] - samples[0] + 1)};
}

__device__ inline void add_samples(const tl_gridding &job, const Crossing &crossing, float *weights,
                                   float2 (&sums)[TILE][TILE])
{
    const int lane = threadIdx.x % 32, quarter = lane / 8, slice = min(lane % 8, (int)job.count - 1),
              axis = lane / TILE % 2, count = crossing.count, first = crossing.first;
    const float2 *spectrum = (const float2 *)job.spectra +
                             (int64_t)(crossing.view * (int)job.count + slice) * (int)job.shape.frequencies;
    const float start = (crossing.place[axis] - lane % TILE) * (2.F / TL_WINDOW_CELLS),
                step = crossing.step[axis] * (2.F / TL_WINDOW_CELLS);
#pragma unroll 1
    for (int i = quarter; i - quarter < count; i += 4) {
        float2 sample = i < count ? __ldg(spectrum + abs(first + i)) : float2{};
        const float z = fmaf(i, step, start), t = __saturatef(fmaf(-z, z, 1));
        float weight = job.window[TL_WINDOW_TERMS - 1];
#pragma unroll
        for (int term = TL_WINDOW_TERMS - 2; term >= 0; term--) weight = fmaf(weight, t, job.window[term]);
        weights[lane] = weight * t;
        __syncwarp();
        const float4 u = ((const float4 *)weights)[lane / TILE & ~1],
                     v = ((const float4 *)weights)[lane / TILE | 1];
        __syncwarp();
        const float across[] = {u.x, u.y, u.z, u.w}, along[] = {v.x, v.y, v.z, v.w};
        if (first + i < 0) sample.y = -sample.y;
#pragma unroll
        for (int line = 0; line < TILE; line++) {
            const float2 share = {sample.x * across[line], sample.y * across[line]};
#pragma unroll
            for (int cell = 0; cell < TILE; cell++)
                sums[line][cell] = {fmaf(share.x, along[cell], sums[line][cell].x),
                                    fmaf(share.y, along[cell], sums[line][cell].y)};
        }
    }
}

/* The grid is [slice][line][cell], with `lines` lines. */
__global__ static void __launch_bounds__(GATHER_THREADS, resident_blocks(GATHER_THREADS, 4))
    gather(const __grid_constant__ tl_gridding job, int lines, int crowded_tiles)
{
    __shared__ Crossing crossings[GATHER_WARPS][32];
    __shared__ __align__(16) float weights[GATHER_WARPS][32];
    __shared__ float4 parts[TILE * TILE / 2][GATHER_THREADS + 4];
    const int lane = threadIdx.x % 32, warp = threadIdx.x / 32, period = (int)job.shape.cells[1];
    const bool crowded = blockIdx.x < crowded_tiles;
    const int sharers = crowded ? GATHER_WARPS : 1,
              tile =
                  crowded ? blockIdx.x : crowded_tiles + (blockIdx.x - crowded_tiles) * GATHER_WARPS + warp,
              first_line = tile / (period / TILE) * TILE, first_cell = tile % (period / TILE) * TILE;
    const tl_span us = tl_recurrences(&job.shape, 0, first_line, TILE),
                  vs = tl_recurrences(&job.shape, 1, first_cell, TILE);
    float2 sums[TILE][TILE] = {};
    for (int u = (int)us.first; u < (int)us.end; u += (int)job.shape.cells[0])
        for (int v = (int)vs.first; v < (int)vs.end; v += period) {
            const int2 near = views_near(job, u, v);
            for (int view = near.x + (crowded ? warp : 0); view < near.y; view += 32 * sharers) {
                const int own = view + lane * sharers;
                const Crossing found = crossing_of(job, own % (int)job.problem.views, u, v);
                __syncwarp();
                crossings[warp][lane] = found;
                __syncwarp();
                for (unsigned left = __ballot_sync(~0U, own < near.y && found.count > 0); left;
                     left &= left - 1)
                    add_samples(job, crossings[warp][__ffs(left) - 1], weights[warp], sums);
            }
        }
#pragma unroll
    for (int pair = 0; pair < TILE * TILE / 2; pair++) {
        const int line = pair / 2, cell = pair % 2 * 2;
        const float2 one = sums[line][cell], other = sums[line][cell + 1];
        parts[pair][threadIdx.x] = {one.x, one.y, other.x, other.y};
    }
    if (crowded) __syncthreads();
    __syncwarp();
    const int slice = lane / 2 % 8;
    if (slice >= job.count || (crowded && warp > 0)) return;
    for (int line = lane / 16; line < TILE; line += 2) {
        float4 total = {};
#pragma unroll 4
        for (int quarter = 0; quarter < 4 * sharers; quarter++) {
            const float4 part = parts[2 * line + lane % 2][32 * warp + 8 * quarter + slice];
            total = {total.x + part.x, total.y + part.y, total.z + part.z, total.w + part.w};
        }
        const int64_t first = (int64_t)(slice * lines + first_line + line) * period + first_cell;
        ((float4 *)job.grid)[first / 2 + lane % 2] = total;
    }
}

inline cudaError_t launch_gather(const tl_cuda_device *gpu, const tl_gridding &job, int lines)
{
    const int across = (int)job.shape.cells[1] / TILE,
              crowded = (int)tl_min(lines, CROWDED_LINES) / TILE * across;
    return launch(gpu, gather, crowded + ((int64_t)lines / TILE * across - crowded) / GATHER_WARPS,
                  GATHER_THREADS, 0, job, lines, crowded);
}
