/* Affine reads of a volume from shared memory.
 *
 * A block owns a tile of the output, and stages the box around what the tile reads, with the boundary in
 * place. A turned tile fills about a quarter of its box, and the L2 cache bounds the kernel, so only the
 * pieces that the tile touches are copied. */
#include "backend/cuda/launch.cuh"
#include "backend/cuda/sample/elements.cuh"
#include "backend/cuda/sample/kernels.h"

#include <cuda_pipeline_primitives.h>

constexpr int SIDE = 16, THREADS = SIDE * SIDE, PIECE = 4;
constexpr int FRACTION_BITS = 23; /* of a position in the box: as many as a float's */

struct box_job {
    tl_cuda_sampling sampling;
    tl_box_tiling tiling;
    unsigned tiles[3];
    int teams;                /* of threads, which share the planes where one has few pieces */
    double reach, highest[3]; /* of the positions that read the image */
};

/* Shared memory is small enough for an int. */
__device__ static int index_of(int column, int row, int pitch) { return row * pitch + column; }

/* The planes, from `first` to before `end`, in which the tile needs the piece at x, y of its box. */
__device__ static void find_planes(const tl_box_tiling &tiling, const float middle[3], int x, int y,
                                   int *first, int *end)
{
    float low = 0, high = tiling.box[2] - 1;
    for (int i = 0; i < 3; i++) {
        const float *row = tiling.inverse[i], per_plane = __fdividef(1, row[2]);
        const float centre =
            middle[2] - (row[0] * (x + (PIECE - 1) / 2.F - middle[0]) + row[1] * (y - middle[1])) * per_plane;
        const float half = tiling.reach[i] * fabsf(per_plane);
        low = fmaxf(low, centre - half);
        high = fminf(high, centre + half);
    }
    *first = __float2int_ru(low);
    *end = __float2int_rd(high) + 1;
}

/* One thread's pieces: at one place in every `teams`th plane of the box, from `z` to before `end`. */
struct piece_stack {
    float4 *first; /* in plane 0 */
    int z, end, teams, plane;
    const int *planes; /* the image's plane for each of the box's, or -1 for the fill */

    __device__ float4 *piece(int k) const { return first + index_of(0, k, plane); }

    __device__ void copy(const float *from, int64_t step, float fill) const
    {
        const float4 filled = {fill, fill, fill, fill};
        for (int k = z; k < end; k += teams) {
            const int source = planes[k];
            if (source < 0)
                *piece(k) = filled;
            else
                __pipeline_memcpy_async(piece(k), from + (unsigned)source * step, sizeof *first);
        }
    }

    /* Every load is made, wherever the fill will replace it, so that a batch of them is in flight together.
     */
    template <class T>
    __device__ void convert(const T *row, const int columns[PIECE], const int64_t step[3], float fill) const
    {
        constexpr int BATCH = 4;
#pragma unroll 1
        for (int k = z; k < end; k += BATCH * teams) {
            int sources[BATCH];
            T loaded[BATCH][PIECE];
            for (int j = 0; j < BATCH; j++) {
                sources[j] = planes[min(k + j * teams, end - 1)];
                for (int i = 0; i < PIECE; i++)
                    loaded[j][i] = __ldg(row + (unsigned)max(columns[i], 0) * step[0] +
                                         (unsigned)max(sources[j], 0) * step[2]);
            }
            for (int j = 0; j < BATCH; j++) {
                auto tap = [&](int i) { return (columns[i] | sources[j]) < 0 ? fill : (float)loaded[j][i]; };
                const float4 taps = {tap(0), tap(1), tap(2), tap(3)};
                if (k + j * teams < end) *piece(k + j * teams) = taps;
            }
        }
    }
};

__device__ static void stage_box(const box_job &job, int channel, const int corner[3], const float middle[3],
                                 const int *planes, float4 *box)
{
    const tl_box_tiling &tiling = job.tiling;
    const tl_field &image = job.sampling.image;
    const tl_boundary boundary = job.sampling.problem.boundary;
    const unsigned across = tiling.box[0] / PIECE, in_plane = across * tiling.box[1];
    for (unsigned task = threadIdx.x; task < in_plane * job.teams; task += THREADS) {
        const unsigned team = job.teams > 1 ? task / in_plane : 0, place = task - team * in_plane;
        const int x = place % across, y = place / across, left = corner[0] + x * PIECE;
        piece_stack stack = {
            box + index_of(x, y, tiling.pitch / PIECE), 0, 0, job.teams, tiling.plane / PIECE, planes};
        find_planes(tiling, middle, x * PIECE, y, &stack.z, &stack.end);
        if (stack.z >= stack.end) continue;
        stack.z += team;
        const int row = fold(corner[1] + y, (int)image.size[1], boundary);
        const int64_t start = channel * image.channel_step + (unsigned)max(row, 0) * image.step[1];
        if (tiling.aligned && row >= 0 && left >= 0 && left + PIECE <= (int)image.size[0]) {
            stack.copy((const float *)image.data + start + left, image.step[2], job.sampling.fill);
            continue;
        }
        int columns[PIECE];
        for (int i = 0; i < PIECE; i++)
            columns[i] = row < 0 ? -1 : fold(left + i, (int)image.size[0], boundary);
        with_elements(image.data, image.type, [&](auto *data) {
            stack.convert(data + start, columns, image.step, job.sampling.fill);
        });
    }
    __pipeline_commit();
    __pipeline_wait_prior(0);
}

template <int TAPS>
__device__ static float interpolate(const tl_box_tiling &tiling, const float *box, const int at[3])
{
    float t[3];
    for (int i = 0; i < 3; i++)
        t[i] = __int_as_float((at[i] & ((1 << FRACTION_BITS) - 1)) | __float_as_int(1)) - 1;
    const int in_plane = index_of(at[0] >> FRACTION_BITS, at[1] >> FRACTION_BITS, tiling.pitch);
    const float *cell = box + index_of(in_plane, at[2] >> FRACTION_BITS, tiling.plane);
    if (TAPS == 2)
        return mix(mix_square(cell, 1, tiling.pitch, t), mix_square(cell + tiling.plane, 1, tiling.pitch, t),
                   t[2]);
    float weights[3][4], sum = 0;
    for (int i = 0; i < 3; i++) TL_CUBIC_WEIGHTS(float, t[i], weights[i]);
    for (int k = 0; k < 4; k++) {
        float plane = 0;
        for (int j = 0; j < 4; j++) {
            const float *row = cell + index_of(index_of(0, j - 1, tiling.pitch), k - 1, tiling.plane);
            const float *w = weights[0];
            plane =
                fmaf(weights[1][j], w[0] * row[-1] + w[1] * row[0] + w[2] * row[1] + w[3] * row[2], plane);
        }
        sum = fmaf(weights[2][k], plane, sum);
    }
    return sum;
}

/* Bit z is set where the column's sample z reads the image. */
__device__ static unsigned find_inside(const box_job &job, const double first[3])
{
    unsigned inside = 0;
    double position[3] = {first[0], first[1], first[2]};
    for (int z = 0; z < job.tiling.depth; z++) {
        bool within = true;
        for (int i = 0; i < 3; i++) {
            within &= position[i] >= -job.reach && position[i] <= job.highest[i];
            position[i] += job.sampling.positions.matrix.rows[i][2];
        }
        inside |= (unsigned)within << z;
    }
    return inside;
}

template <int TAPS> __global__ static void __launch_bounds__(THREADS, 4) read_boxes(box_job job)
{
    extern __shared__ float4 box[];
    __shared__ int planes[THREADS];
    const tl_cuda_sampling &sampling = job.sampling;
    const tl_sampling &problem = sampling.problem;
    const tl_box_tiling &tiling = job.tiling;
    unsigned rest = blockIdx.x;
    int origin[3];
    for (int i = 0; i < 3; i++)
        origin[i] = rest % job.tiles[i] * (i < 2 ? SIDE : tiling.depth), rest /= job.tiles[i];
    const int channel = rest, x = threadIdx.x % SIDE, y = threadIdx.x / SIDE;

    int corner[3], at[3], step[3];
    float middle[3];
    double first[3];
    bool apart = false, on_edge = false;
    for (int i = 0; i < 3; i++) {
        const double *row = sampling.positions.matrix.rows[i];
        const double start = row[0] * origin[0] + row[1] * origin[1] + row[2] * origin[2] + row[3];
        corner[i] = __double2int_rd(start + tiling.low[i]) & (i == 0 ? -PIECE : -1);
        middle[i] = (float)(start - corner[i] + (row[0] + row[1]) * ((SIDE - 1) / 2.) +
                            row[2] * (tiling.depth - 1) / 2);
        first[i] = start + row[0] * x + row[1] * y;
        at[i] = __double2int_rn((first[i] - corner[i]) * (1 << FRACTION_BITS));
        step[i] = __double2int_rn(row[2] * (1 << FRACTION_BITS));
        apart |= corner[i] >= (int)problem.size[i] || corner[i] + tiling.box[i] <= 0;
        on_edge |= corner[i] < 0 || corner[i] + tiling.box[i] > (int)problem.size[i];
    }
    unsigned inside = 0;
    if (!apart || !(problem.boxed || problem.boundary == TL_BOUNDARY_CONSTANT)) {
        if (threadIdx.x < tiling.box[2])
            planes[threadIdx.x] = fold(corner[2] + (int)threadIdx.x, (int)problem.size[2], problem.boundary);
        /* Where the staged fill would give the same, only a cubic read is worth leaving out. */
        inside = on_edge && (problem.boxed || TAPS == 4) ? find_inside(job, first) : ~0U;
        __syncthreads();
        stage_box(job, channel, corner, middle, planes, box);
        __syncthreads();
    }

    const tl_field &values = sampling.values;
    if (origin[0] + x >= values.size[0] || origin[1] + y >= values.size[1]) return;
    const int depth = min(tiling.depth, (int)values.size[2] - origin[2]);
    with_elements(values.data, values.type, [&](auto *data) {
        auto *to =
            writable(data) + tl_field_offset(&values, channel, origin[0] + x, origin[1] + y, origin[2]);
        if (TAPS == 2 && inside == ~0U) {
#pragma unroll 4
            for (int z = 0; z < depth; z++, to += values.step[2]) {
                narrow(interpolate<TAPS>(tiling, (const float *)box, at), to);
                for (int i = 0; i < 3; i++) at[i] += step[i];
            }
            return;
        }
#pragma unroll 1
        for (int z = 0; z < depth; z++, to += values.step[2]) {
            narrow(inside >> z & 1 ? interpolate<TAPS>(tiling, (const float *)box, at) : sampling.fill, to);
            for (int i = 0; i < 3; i++) at[i] += step[i];
        }
    });
}

cudaError_t tl_launch_boxes(const tl_cuda_device *gpu, const tl_cuda_sampling *sampling,
                            const tl_box_tiling *tiling)
{
    const tl_field &image = sampling->image;
    const int teams = (int)tl_max(1, THREADS * PIECE / (tiling->box[0] * tiling->box[1]));
    box_job job = {*sampling, *tiling, {}, teams, tl_reach_of(&sampling->problem), {}};
    for (int i = 0; i < 3; i++) job.highest[i] = (double)(image.size[i] - 1) + job.reach;
    int64_t blocks = image.channels;
    for (int i = 0; i < 3; i++)
        blocks *= job.tiles[i] = tl_ceil_div(sampling->positions.size[i], i < 2 ? SIDE : tiling->depth);
    return launch(gpu,
                  sampling->problem.interpolation == TL_INTERPOLATION_CUBIC ? read_boxes<4> : read_boxes<2>,
                  blocks, THREADS, tiling->plane * tiling->box[2] * (int)sizeof(float), job);
}
