/* Back projection of independent slices on the tensor cores.
 *
 * All slices share their weights, so for a tile of 4 x 4 voxels and one view,
 *     voxels[16][slices] += weights[16][8 columns] * view[8 columns][slices].
 * Each factor is split into a high and a low half, and three of the four products keep float accuracy.
 * One product takes two runs of 8 columns: from two views, or from one where the voxels are wide. */
#include "backend/cuda/brick.cuh"
#include "backend/cuda/launch.cuh"
#include "backend/cuda/pipeline.cuh"

#include <cuda_fp16.h>

constexpr int SLICES = 64, OCTETS = SLICES / 8, OCTET_RUN = 4 / 2;
constexpr int TILE = 4, TILES = 2; /* a tile's side, and tiles in a warp */
constexpr int THREADS = 512 / TILES, BLOCKS = 2;
constexpr int CHUNK = 8;
constexpr float ROUNDING = 0.001F;

/* A packed column is [octet][high, low][8 slices] in pieces of 16 bytes, and one more that spreads the banks.
 */
constexpr int PIECES = 2 * OCTETS + 1;

/* [group][view][columns][PIECES]. Zeros as wide as a block's shadow lie on both sides of the detector. */
struct Packed {
    uint4 *pieces;
    unsigned *largest; /* the bits of the batch's largest magnitude */
    int first_slice, columns, span;

    __device__ uint4 *column(int64_t group, int views, int view, int index) const
    {
        return pieces + ((group * views + view) * columns + index) * PIECES;
    }

    /* The power of two that takes the data to the top of a half's small range. */
    __device__ int exponent() const { return min(126, 14 + 127 - (int)(*largest >> 23)); }
};

__global__ static void find_largest(tl_cuda_backprojection job, unsigned *largest)
{
    float mine = 0;
    for (int64_t line = blockIdx.x; line < (int64_t)job.count * job.rows; line += gridDim.x)
#pragma unroll 4
        for (int column = threadIdx.x; column < job.columns; column += blockDim.x)
            mine = fmaxf(mine, fabsf(job.views[line * job.pitch + column]));
    for (int lanes = 16; lanes > 0; lanes /= 2) mine = fmaxf(mine, __shfl_xor_sync(~0U, mine, lanes));
    if (threadIdx.x % 32 == 0) atomicMax(largest, __float_as_uint(mine));
}

__device__ static unsigned bits_of(half2 pair)
{
    __half2_raw raw = pair;
    unsigned bits;
    memcpy(&bits, &raw, sizeof bits);
    return bits;
}

__device__ static void split(float first, float second, unsigned &high, unsigned &low)
{
    half2 rounded = __floats2half2_rn(first, second);
    high = bits_of(rounded);
    low = bits_of(__floats2half2_rn(first - __low2float(rounded), second - __high2float(rounded)));
}

/* Resamples the rows onto the slices, scales and splits. A block takes 32 columns of one view and group. */
__global__ static void __launch_bounds__(32 * OCTETS) pack(tl_cuda_backprojection job, Packed packed)
{
    __shared__ uint4 pieces[32 * PIECES];
    __shared__ int tops[SLICES];
    __shared__ float downs[SLICES];
    unsigned across = packed.columns / 32;
    int first = blockIdx.x % across * 32, view = blockIdx.x / across % job.count,
        group = blockIdx.x / across / job.count;
    if (threadIdx.x < SLICES) {
        double row =
            tl_affine(job.maps[view].row, 0, 0, packed.first_slice + group * SLICES + (int)threadIdx.x);
        tops[threadIdx.x] = (int)fmin(fmax(floor(row), -2.), (double)job.rows);
        downs[threadIdx.x] = (float)(row - floor(row));
    }
    __syncthreads();
    int lane = threadIdx.x % 32, octet = threadIdx.x / 32;
    unsigned column = first + lane - packed.span;
    auto pixel = [&](unsigned row) {
        return row < job.rows && column < job.columns
                   ? job.views[((int64_t)view * job.rows + row) * job.pitch + column]
                   : 0;
    };
    float values[8], scale = ldexpf(1, packed.exponent());
#pragma unroll
    for (int i = 0; i < 8; i++)
        values[i] = blend(scale * pixel(tops[8 * octet + i]), scale * pixel(tops[8 * octet + i] + 1),
                          downs[8 * octet + i]);
    uint4 high, low;
    split(values[0], values[1], high.x, low.x);
    split(values[2], values[3], high.y, low.y);
    split(values[4], values[5], high.z, low.z);
    split(values[6], values[7], high.w, low.w);
    pieces[lane * PIECES + 2 * octet] = high;
    pieces[lane * PIECES + 2 * octet + 1] = low;
    if (octet == 0) pieces[lane * PIECES + 2 * OCTETS] = {};
    __syncthreads();
    uint4 *to = packed.column(group, job.count, view, first);
    for (int i = threadIdx.x; i < 32 * PIECES; i += blockDim.x) to[i] = pieces[i];
}

__device__ static void multiply(float *sum, const unsigned *weights, unsigned first, unsigned second)
{
#if __CUDA_ARCH__ >= 800
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
        "{%0, %1, %2, %3};"
        : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
        : "r"(weights[0]), "r"(weights[1]), "r"(weights[2]), "r"(weights[3]), "r"(first), "r"(second));
#else
    for (int run = 0; run < 4; run += 2)
        asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, "
            "%3};"
            : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
            : "r"(weights[run]), "r"(weights[run + 1]), "r"(run ? second : first));
#endif
}

/* A view as the block sees it, in columns past the first that is staged. The tile at (x, y) casts a shadow
 * that starts at x * per_x + y * per_y + start, and its own first voxel lands `inset` further on. */
struct alignas(16) Line {
    float per_x, per_y, start, inset;
};

/* A view past the batch's end, or a shadow off the detector, is staged from the zeros. */
__device__ static Line place_line(const tl_cuda_backprojection &job, Packed packed, int view, int3 brick,
                                  const uint4 *&source)
{
    source = packed.pieces;
    if (view >= job.count) return {};
    const double *column = job.maps[view].column;
    double corner = tl_affine(column, brick.x, brick.y, 0) + packed.span,
           backwards = fmin(0., column[0]) + fmin(0., column[1]);
    double first = floor(corner + (BRICK_SIDE - 1) * backwards - 2 * ROUNDING),
           inset = ROUNDING - (TILE - 1) * backwards;
    source = packed.column(brick.z / SLICES, job.count, view,
                           (int)fmin(fmax(first, 0.), (double)(packed.columns - packed.span)));
    return {(float)column[0], (float)column[1], (float)(corner - first - inset), (float)inset};
}

__device__ static float hat(float distance) { return __saturatef(1 - fabsf(distance)); }

/* In a fragment of weights, a lane holds two neighbouring columns of two voxels that are two apart in y. */
struct Lane {
    float x, y, column;
    bool second_run; /* of the data, the one that it points the load to */
};

/* A tile's factors for one step. */
struct Weights {
    unsigned high[4], low[4];
    unsigned data; /* the address of this lane's row */
};

template <int CHUNKS>
__device__ static Weights weigh_tile(const Line *lines, unsigned slot, Lane lane, float x, float y)
{
    Weights weights;
    float firsts[2];
#pragma unroll
    for (int run = 0; run < 2; run++) {
        Line line = lines[CHUNKS == 1 ? run : 0];
        float start = fmaf(x, line.per_x, fmaf(y, line.per_y, line.start));
        firsts[run] = __fadd_rd(start, FLOOR_BIAS);
        float distance = start - (firsts[run] - FLOOR_BIAS) +
                         fmaf(lane.x, line.per_x, fmaf(lane.y, line.per_y, line.inset - lane.column));
        int first = 2 * run;
        if (CHUNKS == 2 && run) distance -= CHUNK;
        split(hat(distance), hat(distance - 1), weights.high[first], weights.low[first]);
        distance = fmaf(2, line.per_y, distance);
        split(hat(distance), hat(distance - 1), weights.high[first + 1], weights.low[first + 1]);
    }
    weights.data = __float_as_uint(lane.second_run ? firsts[1] : firsts[0]) * (PIECES * 16) + slot;
    return weights;
}

__device__ static void add_octet(float *sum, const Weights &weights, int octet)
{
    unsigned data[4]; /* the high halves of both runs, then the low */
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(data[0]), "=r"(data[1]), "=r"(data[2]), "=r"(data[3])
                 : "r"(weights.data + 32 * octet));
    multiply(sum, weights.high, data[0], data[1]);
    multiply(sum, weights.low, data[0], data[1]);
    multiply(sum, weights.high, data[2], data[3]);
}

template <int CHUNKS, bool BULK>
__global__ static void __launch_bounds__(THREADS, BLOCKS)
    backproject_slices(tl_cuda_backprojection job, Packed packed)
{
    constexpr int VIEWS = 2 / CHUNKS; /* in a step */
    extern __shared__ uint4 slots[];
    __shared__ Line lines[TL_MAX_BATCH];
    __shared__ const uint4 *sources[TL_MAX_BATCH];
    const int3 brick = brick_corner(job, SLICES);
    const int steps = (job.count + VIEWS - 1) / VIEWS, view_pieces = packed.span * PIECES;
    for (int view = threadIdx.x; view < steps * VIEWS; view += THREADS)
        lines[view] = place_line(job, packed, view, brick, sources[view]);

    const int index = threadIdx.x % 32, warp = threadIdx.x / 32, across = BRICK_SIDE / (TILES * TILE);
    const int x = warp % across * TILES * TILE, y = warp / across * TILE,
              run_columns = CHUNKS == 1 ? packed.span : CHUNK;
    const Lane lane = {(float)(index >> 2 & 3), (float)(index >> 4), (float)(2 * (index & 3)),
                       (index & 8) != 0};
    const unsigned my_row =
        settled(shared_address(slots + (ptrdiff_t)(lane.second_run * run_columns + (index & 7)) * PIECES +
                               (index >> 4)) -
                FLOOR_BIAS_BITS * PIECES * 16);
    float sum[TILES][OCTETS][4] = {};
    auto target = [&](int slot, int i) { return slots + (ptrdiff_t)(slot * VIEWS + i) * view_pieces; };
    const int slices = job.size[2] - packed.first_slice - brick.z;
    auto add_step = [&](int step, int slot) {
        Weights weights[TILES];
#pragma unroll
        for (int tile = 0; tile < TILES; tile++)
            weights[tile] =
                weigh_tile<CHUNKS>(lines + (ptrdiff_t)step * VIEWS, my_row + slot * VIEWS * view_pieces * 16,
                                   lane, x + tile * TILE, y);
#pragma unroll
        for (int octet = 0; octet < OCTETS; octet++) {
            /* Besides saving work on thin volumes, this keeps the compiler from loading every octet at once,
             * and spilling. */
            if (octet > 0 && octet % OCTET_RUN == 0 && 8 * octet >= slices) break;
#pragma unroll
            for (int tile = 0; tile < TILES; tile++) add_octet(sum[tile][octet], weights[tile], octet);
        }
    };
    if constexpr (!BULK)
        stream_by_threads(
            steps,
            [&](int step, int slot) {
                for (int i = 0; i < VIEWS; i++)
                    for (int piece = threadIdx.x; piece < view_pieces; piece += THREADS)
                        __pipeline_memcpy_async(target(slot, i) + piece, sources[step * VIEWS + i] + piece,
                                                16);
            },
            add_step);
    else if constexpr (TL_BULK_COPIES)
        stream_in_bulk<THREADS / 32>(
            steps,
            [&](int step, int slot, unsigned barrier) {
                expect_bytes(barrier, VIEWS * view_pieces * 16);
                for (int i = 0; i < VIEWS; i++)
                    asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], "
                                 "[%1], %2, [%3];" ::"r"(shared_address(target(slot, i))),
                                 "l"(sources[step * VIEWS + i]), "r"(view_pieces * 16), "r"(barrier)
                                 : "memory");
            },
            add_step);

    /* The tensor cores round their sums towards zero. Batches are short, and add up in ordinary floats. */
    float scale = ldexpf(1, -packed.exponent());
#pragma unroll
    for (int i = 0; i < TILES * OCTETS * 4; i++) {
        int tile = i % TILES, part = i / TILES % 4, octet = i / TILES / 4;
        put_voxel(job, brick.x + x + tile * TILE + (index >> 2 & 3), brick.y + y + (index >> 4) + (part & 2),
                  packed.first_slice + brick.z + 8 * octet + 2 * (index & 3) + (part & 1),
                  scale * sum[tile][octet][part]);
    }
}

static int64_t packed_columns(int64_t columns, int span)
{
    return tl_round_up(columns + (int64_t)2 * span, 32);
}

bool tl_fit_tensor(const tl_backprojection *problem, tl_tensor_tiling *tiling)
{
    constexpr int64_t USUAL_BYTES = 192 << 20;
    double reach = 0; /* columns from a voxel to its diagonal neighbour */
    for (int64_t view = 0; view < problem->views; view++)
        reach = fmax(reach, fabs(problem->maps[view].column[0]) + fabs(problem->maps[view].column[1]));
    double tile_span = (TILE - 1) * reach + 2 + 4 * ROUNDING;
    if (tile_span > 2 * CHUNK) return false;
    tiling->chunks = tile_span > CHUNK ? 2 : 1;
    tiling->span = (int)((BRICK_SIDE - TILE) * reach + 4 * ROUNDING) + 1 + tiling->chunks * CHUNK;
    int64_t group_bytes = problem->batch * packed_columns(problem->columns, tiling->span) * PIECES * 16;
    tiling->groups = (int)tl_clamp(USUAL_BYTES / group_bytes, 1, tl_ceil_div(problem->size[2], SLICES));
    tiling->scratch_bytes = 256 + tiling->groups * group_bytes;
    return true;
}

template <bool BULK> static auto kernel_for(int chunks)
{
    return chunks == 1 ? backproject_slices<1, BULK> : backproject_slices<2, BULK>;
}

cudaError_t tl_launch_tensor(const tl_cuda_device *gpu, const tl_cuda_backprojection *job,
                             tl_tensor_tiling tiling, void *scratch)
{
    Packed packed = {(uint4 *)((char *)scratch + 256), (unsigned *)scratch, 0,
                     (int)packed_columns(job->columns, tiling.span), tiling.span};
    auto kernel = gpu->bulk_copies ? kernel_for<true>(tiling.chunks) : kernel_for<false>(tiling.chunks);
    int shared_bytes = ring_slots(gpu->bulk_copies) * 2 / tiling.chunks * tiling.span * PIECES * 16;
    cudaError_t result = cudaMemsetAsync(packed.largest, 0, sizeof *packed.largest, gpu->stream);
    if (result == cudaSuccess)
        result = launch(gpu, find_largest, (int64_t)8 * gpu->multiprocessors, 256, 0, *job, packed.largest);
    for (; result == cudaSuccess && packed.first_slice < job->size[2];
         packed.first_slice += tiling.groups * SLICES) {
        int64_t groups = tl_min(tiling.groups, tl_ceil_div(job->size[2] - packed.first_slice, SLICES));
        result = launch(gpu, pack, groups * job->count * (packed.columns / 32), 32 * OCTETS, 0, *job, packed);
        if (result == cudaSuccess)
            result = launch(gpu, kernel, groups * brick_count(job, job->size[2]), THREADS, shared_bytes, *job,
                            packed);
    }
    return result;
}
