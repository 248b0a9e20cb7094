/* The upright forward kernel for neighbouring views: back projection with the roles swapped. A block stages
 * a tile of each plane of the volume, which its views share. */
#pragma once

#include "backend/cuda/project/upright_forward_tracks.cuh"

struct Maps {
    CUtensorMap by_window[WINDOWED_PITCH / WINDOW_STEP];
};

/* Only speed depends on this: a thread that the tile does not serve reads the plane itself. */
template <int PITCH>
__device__ static Rectangle place_tile(const Forward &job, const Track *ends, const bool *present, int plane)
{
    float left = INFINITY, right = -INFINITY, bottom = INFINITY, top = -INFINITY;
    for (int end = 0; end < 2 * PATCHES; end++) {
        if (!present[end / 2]) continue;
        float low = (float)fma((double)plane, ends[end].bottom_slope, ends[end].bottom);
        float side = (float)fma((double)plane, ends[end].left_slope, ends[end].left);
        left = fminf(left, side);
        right = fmaxf(right, side + ends[end].size_at(plane).x);
        bottom = fminf(bottom, low);
        top = fmaxf(top, fmaf(job.shape.rows, ends[end].size_at(plane).y, low));
    }
    left = fminf(fmaxf(left - 0.01F, -ALIGNMENT), job.planes.columns);
    bottom = floorf(fminf(fmaxf(bottom - 1.01F, -job.tile_rows), job.planes.rows));
    const int2 origin = make_int2((int)floorf(left) & -ALIGNMENT, (int)bottom);
    int window = (int)fminf(fmaxf(right + 0.01F - origin.x, 0), PITCH) / WINDOW_STEP + 1;
    if (window * WINDOW_STEP >= PITCH || origin.x < 0 || origin.x + window * WINDOW_STEP > job.planes.columns)
        window = 0;
    return {origin, plane, (short)fminf(fmaxf(top + 3.01F - bottom, 0), job.tile_rows), (short)window};
}

/* Of values that are not negative. On the oldest cards each thread keeps its own, which only costs some
 * divergence. */
__device__ static float largest_in_warp(float value)
{
#if __CUDA_ARCH__ >= 800
    return __uint_as_float(__reduce_max_sync(~0U, __float_as_uint(value)));
#else
    return value;
#endif
}

/* The footprints start in `voxel`. Lanes that miss the plane are `idle`. */
template <int PITCH, bool DISTANCE>
__device__ static void add_plane(float (&sum)[MOST_ROWS], const Forward &job, int2 voxel, Footprints at,
                                 Rectangle part, unsigned tile, bool idle)
{
    const int column = voxel.x - part.origin.x, row = voxel.y - part.origin.y;
    const unsigned address = tile + 4 * ((unsigned)row * PITCH + column);
    const float right = at.left + at.width, step = at.boxes.step,
                scale = DISTANCE ? reciprocal(at.width * step) : 1;
    /* The loops read from one row below the footprints to two rows above them. */
    const float spare =
        fminf((float)((part.window ? part.window * WINDOW_STEP : PITCH - 3) - column) - right,
              (float)(part.rows - row) - fmaf(job.shape.rows - !DISTANCE, step, at.boxes.edge + 2.001F));
    const bool staged = all_but_idle(idle, (column | (row - 1)) >= 0 && spare > 0);
    if constexpr (DISTANCE) {
        const Loops loops(at, idle);
        if (idle) return;
        if (staged && loops.any)
            return loops.two_columns
                       ? add_footprints<2>(sum, job.shape.rows, TileReader<PITCH>(address), at, scale, loops)
                       : add_footprints<3>(sum, job.shape.rows, TileReader<PITCH>(address), at, scale, loops);
    } else {
        const float drift = largest_in_warp(idle ? 0 : fabsf(step - 1));
        if (idle) return;
        if (staged)
            return add_interpolated(sum, job.shape.rows, Tile<PITCH>(address - 4 * PITCH), at.left,
                                    at.boxes.edge + 1, step, 1, drift);
    }
    add_unstaged(sum, job.shape.rows, job.planes, part.image, voxel, make_float2(at.left, right), at.boxes,
                 DISTANCE ? step : 1, scale);
}

template <int PITCH, bool DISTANCE, bool BULK>
__global__ static void __launch_bounds__(TILE_THREADS, 2)
    sweep_planes(const __grid_constant__ Forward job, const __grid_constant__ tl_view_list list,
                 const __grid_constant__ Maps maps)
{
    extern __shared__ __align__(128) float tiles[];
    __shared__ Rectangle parts[PLANES];
    __shared__ Track ends[2 * PATCHES];
    __shared__ bool present[PATCHES];
    __shared__ int2 block_planes;

    /* A warp takes 8 columns of 4 views. */
    const int thread = threadIdx.x, column = (thread & 7) + (thread >> 2 & 24),
              patch = (thread >> 3 & 3) + (thread >> 5 & 4), views = job.shape.views;
    const Stack<DISTANCE> stack(job, list, block_size(job.shape),
                                make_int3(column, patch % views, patch / views));
    if (thread < PATCHES) present[thread] = false;
    if (thread == 0) block_planes = make_int2(job.planes.count, 0);
    if (!__syncthreads_or(stack.mine)) return;

    const Track track = stack.track(job);
    const int2 planes = stack.mine ? planes_touched(job, track) : make_int2(0, 0);
    if (column % (COLUMNS - 1) == 0) ends[2 * patch + (column > 0)] = track;
    if (planes.x < planes.y) {
        present[patch] = true;
        atomicMin(&block_planes.x, planes.x);
        atomicMax(&block_planes.y, planes.y);
    }
    __syncthreads();

    float sum[MOST_ROWS] = {};
    Walker left(track.left, track.left_slope, block_planes.x),
        bottom(track.bottom, track.bottom_slope, block_planes.x);
    const unsigned first_part = settled(shared_address(parts)), first_tile = settled(shared_address(tiles));
    auto part_at = [&](int step) { /* in one load */
                                   const int4 part =
                                       ((const int4 *)__cvta_shared_to_generic(first_part))[step];
                                   return Rectangle{{part.x, part.y},
                                                    part.z,
                                                    (short)part.w,
                                                    (short)(PITCH == WINDOWED_PITCH ? part.w >> 16 : 0)};
    };
    for (int first = block_planes.x; first < block_planes.y; first += PLANES) {
        int count = min(PLANES, block_planes.y - first);
        if (thread < count) parts[thread] = place_tile<PITCH>(job, ends, present, first + thread);
        stream_tiles<PITCH, STRIP, BULK, SLOTS>(
            job.planes, maps.by_window, (float *)__cvta_shared_to_generic(first_tile), job.tile_rows, count,
            part_at, [&](int step, unsigned tile) {
                const Rectangle part = part_at(step);
                const float2 size = track.size_at(part.image);
                add_plane<PITCH, DISTANCE>(sum, job, make_int2(left.voxel(), bottom.voxel()),
                                           {left.fraction(), size.x, {bottom.fraction(), size.y}}, part, tile,
                                           part.image < planes.x || part.image >= planes.y);
                left.advance();
                bottom.advance();
            });
        __syncthreads();
    }
    stack.put(job, sum, job.shape.rows);
}

template <bool DISTANCE, bool BULK> static auto kernel_for(int pitch)
{
    return pitch == 0   ? sweep_planes<PITCHES[0], DISTANCE, BULK>
           : pitch == 1 ? sweep_planes<PITCHES[1], DISTANCE, BULK>
                        : sweep_planes<PITCHES[2], DISTANCE, BULK>;
}

template <bool BULK> static auto kernel_for(bool distance, int pitch)
{
    return distance ? kernel_for<true, BULK>(pitch) : kernel_for<false, BULK>(pitch);
}
