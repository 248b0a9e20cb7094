/* The upright forward kernel for views too far apart to share a tile. It reads the planes through the cache.
 */
#pragma once

#include "backend/cuda/project/upright_forward_tracks.cuh"

/* Each plane ends with this many columns of zeros, and with one row of them. */
constexpr int ZERO_COLUMNS = 3;

/* Reads a plane, counting from one voxel. Every row beyond the plane is its row of zeros. */
struct PlaneReader {
    const float *foot;
    unsigned first_row, rows, pitch;

    __device__ PlaneReader(const Images &planes, int plane, int2 voxel)
        : foot(planes.data + plane * planes.stride), first_row(voxel.y - SIGNED_BIAS_BITS), rows(planes.rows),
          pitch((unsigned)planes.pitch)
    {
        pass(voxel.x);
    }

    __device__ float at(float biased_row, int further, int column) const
    {
        const unsigned start = min(__float_as_uint(biased_row) + first_row + further, rows) * pitch;
        return __ldg(foot + start + column);
    }

    __device__ void pass(int columns)
    {
        foot += columns;
        asm("" : "+l"(foot)); /* or each read would make it again */
    }
};

/* Joseph's samples are boxes of one voxel, of which `at.width` is left within the plane. */
__device__ static void add_samples(float (&sum)[MOST_ROWS], int rows, PlaneReader reader, Footprints at)
{
    const float first = fminf(at.width, 1 - at.left);
    const Columns<PlaneReader, 2> columns = {reader, first, {(at.width - first) * reciprocal(first)}};
    along_column<1, MOST_ROWS>(rows, [&](int k) {
        float row = fmaf(k, at.boxes.step, at.boxes.edge), biased = __fadd_rd(row, SIGNED_BIAS);
        sum[k] =
            fmaf(first, blend(columns.row(biased, 0), columns.row(biased, 1), row - (biased - SIGNED_BIAS)),
                 sum[k]);
    });
}

/* The footprints start in `voxel`. Lanes that miss the plane are `idle`. */
template <bool DISTANCE>
__device__ static void read_plane(float (&sum)[MOST_ROWS], const Images &planes, int plane, int2 voxel,
                                  Footprints at, bool idle)
{
    const float scale = reciprocal(at.width * at.boxes.step);
    if (voxel.x < 0) {
        at.width += at.left + (float)voxel.x;
        at.left = 0;
        voxel.x = 0;
    }
    at.width = fminf(at.width, (float)(planes.columns - voxel.x) - at.left);
    idle = idle || !(at.width > NO_WIDTH);
    const PlaneReader reader(planes, plane, voxel);
    if constexpr (DISTANCE) {
        const Loops loops(at, idle);
        if (idle) return;
        if (!loops.any)
            add_unstaged(sum, DIRECT.rows, planes, plane, voxel, make_float2(at.left, at.left + at.width),
                         at.boxes, at.boxes.step, scale);
        else if (loops.two_columns)
            add_footprints<2>(sum, DIRECT.rows, reader, at, scale, loops);
        else
            add_footprints<3>(sum, DIRECT.rows, reader, at, scale, loops);
    } else if (!idle) {
        add_samples(sum, DIRECT.rows, reader, at);
    }
}

template <bool DISTANCE>
__global__ static void __launch_bounds__(DIRECT_COLUMNS, DISTANCE ? 4 : 6)
    read_planes(const __grid_constant__ Forward job, const __grid_constant__ tl_view_list list)
{
    const Stack<DISTANCE> stack(job, list, make_int3(DIRECT_COLUMNS, 1, 1), make_int3(threadIdx.x, 0, 0));
    if (!__any_sync(~0U, stack.mine)) return;
    const Track track = stack.track(job);
    const int2 planes = stack.mine ? planes_touched(job, track) : make_int2(0, 0);
    const auto [first, end] = warp_planes(planes);
    float sum[MOST_ROWS] = {};
    Walker left(track.left, track.left_slope, first), bottom(track.bottom, track.bottom_slope, first);
#pragma unroll 1
    for (int plane = first; plane < end; plane++, left.advance(), bottom.advance()) {
        const float2 size = track.size_at(plane);
        read_plane<DISTANCE>(sum, job.planes, plane, make_int2(left.voxel(), bottom.voxel()),
                             {left.fraction(), size.x, {bottom.fraction(), size.y}},
                             plane < planes.x || plane >= planes.y);
    }
    stack.put(job, sum, DIRECT.rows);
}
