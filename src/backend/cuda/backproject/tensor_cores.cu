/* Back projection of independent slices on the tensor cores.
 *
 * All slices share their weights, so for a tile of 4 x 4 voxels and one view,
 *     voxels[16][slices] += weights[16][8 columns] * view[8 columns][slices].
 * One product takes two runs of 8 columns: from two views, or from one where the voxels are wide. */
#include "backend/cuda/backproject/brick.cuh"
#include "backend/cuda/halves.cuh"
#include "backend/cuda/launch.cuh"
#include "backend/cuda/project/overlaps.cuh"

constexpr int OCTET_RUN = 2;
constexpr int TILE = 4, TILES = 2; /* a tile's side, and tiles in a warp */
constexpr int THREADS = 512 / TILES, BLOCKS = 2;
constexpr int CHUNK = 8;
constexpr float SLACK = 0.001F;

/* [group][view][columns][PIECES]. Zeros as wide as a block's footprint lie on both sides of the detector. */
struct Packed {
    uint4 *pieces;
    unsigned *largest; /* the bits of the batch's largest magnitude */
    int first_slice, columns, span;

    __device__ uint4 *column(int64_t group, int views, int view, int index) const
    {
        return pieces + ((group * views + view) * columns + index) * PIECES;
    }
};

/* A view's pixels in one column, scaled into the range of halves. */
struct Column {
    const float *top;
    int64_t pitch;
    unsigned rows; /* none, beside the detector */
    float scale;

    __device__ float operator[](unsigned row) const { return row < rows ? scale * top[row * pitch] : 0; }
};

/* A model gives the weights along a row as a Profile, and resamples a Column onto the slices by their Taps.
 * This one interpolates linearly, for filtered back projection. */
struct Interpolating {
    struct Profile {
        __device__ float operator()(float distance) const { return __saturatef(1 - fabsf(distance)); }
    };
    struct Taps {
        int top;
        float down;
    };
    static constexpr float gain = 1;

    __device__ int scan_view(int view) const { return view; }
    __device__ double half_width(const tl_view_map &, int) const { return 1; }
    __device__ Profile profile(const tl_view_map &, int) const { return {}; }

    __device__ Taps taps(const tl_view_map &map, int, int slice, int rows) const
    {
        double row = tl_linear_form(map.row, 0, 0, slice);
        return {(int)fmin(fmax(floor(row), -2.), (double)rows), (float)(row - floor(row))};
    }

    __device__ static void resample(Column column, const Taps *taps, float *values)
    {
#pragma unroll
        for (int i = 0; i < 8; i++)
            values[i] = blend(column[taps[i].top], column[taps[i].top + 1], taps[i].down);
    }
};

/* The transpose of the distance model. */
struct Overlapping {
    using Profile = Trapezoid;
    struct Taps {
        Box rows;
        float gain; /* as a share of the model's, so that packed values stay in range */
    };
    const tl_ray_view *rays;
    double voxel[2];
    float gain;
    tl_view_list list;

    __device__ int scan_view(int view) const { return list.views[view]; }
    __device__ double width(const tl_view_map &map, int view) const
    {
        return fabs(map.column[!rays[view].axis]);
    }
    __device__ double half_width(const tl_view_map &map, int view) const
    {
        return (1 + width(map, view)) / 2;
    }
    __device__ Profile profile(const tl_view_map &map, int view) const
    {
        return Trapezoid::of_width(width(map, view));
    }

    __device__ Taps taps(const tl_view_map &map, int view, int slice, int rows) const
    {
        return {Box::within(rows, tl_linear_form(map.row, 0, 0, slice) + 0.5, fabs(map.row[2])),
                (float)tl_slice_gain(voxel, rays + view, &map) / gain};
    }

    __device__ static void resample(Column column, const Taps *taps, float *values)
    {
        for (int tap = 0, more = 1; more; tap++) {
            more = 0;
#pragma unroll
            for (int i = 0; i < 8; i++) {
                float overlap = taps[i].rows.overlap(tap),
                      pixel = overlap > 0 ? column[taps[i].rows.first + tap] : 0;
                values[i] = fmaf(overlap * taps[i].gain, pixel, values[i]);
                more |= taps[i].rows.reaches(tap + 1);
            }
        }
    }
};

/* Resamples the rows onto the slices, scales and splits. A block takes 32 columns of one view and group. */
template <class Model>
__global__ static void __launch_bounds__(32 * OCTETS)
    pack(tl_cuda_backprojection job, Packed packed, Model model)
{
    __shared__ typename Model::Taps taps[OCTETS][8];
    unsigned across = packed.columns / 32;
    int first = blockIdx.x % across * 32, view = blockIdx.x / across % job.count,
        group = blockIdx.x / across / job.count;
    if (threadIdx.x < SLICES)
        taps[threadIdx.x / 8][threadIdx.x % 8] =
            model.taps(job.maps[model.scan_view(view)], model.scan_view(view),
                       packed.first_slice + group * SLICES + (int)threadIdx.x, job.rows);
    __syncthreads();
    unsigned column = first + threadIdx.x % 32 - packed.span;
    float values[8] = {};
    Model::resample({job.views + (int64_t)view * job.rows * job.pitch + column, job.pitch,
                     column < job.columns ? (unsigned)job.rows : 0, ldexpf(1, exponent_for(packed.largest))},
                    taps[threadIdx.x / 32], values);
    const uint4 *pieces = pack_octets(values);
    uint4 *to = packed.column(group, job.count, view, first);
    for (int i = threadIdx.x; i < 32 * PIECES; i += blockDim.x) to[i] = pieces[i];
}

/* A view as the block sees it, in columns past the first that is staged. The tile at (x, y) casts a footprint
 * that starts at x * per_x + y * per_y + start, and its own first voxel lands `inset` further on. */
struct alignas(16) Line {
    float per_x, per_y, start, inset;
};

/* A view past the batch's end, or a footprint off the detector, is staged from the zeros. */
template <class Model>
__device__ static Line place_line(const tl_cuda_backprojection &job, Packed packed, const Model &model,
                                  int view, int3 brick, const uint4 *&source,
                                  typename Model::Profile &profile)
{
    source = packed.pieces;
    profile = {};
    if (view >= job.count) return {};
    const int in_scan = model.scan_view(view);
    const tl_view_map &map = job.maps[in_scan];
    profile = model.profile(map, in_scan);
    const double *column = map.column;
    double corner = tl_linear_form(column, brick.x, brick.y, 0) + packed.span,
           backwards = fmin(0., column[0]) + fmin(0., column[1]), margin = model.half_width(map, in_scan) - 1;
    double first = floor(corner + (BRICK_SIDE - 1) * backwards - margin - 2 * SLACK),
           inset = SLACK + margin - (TILE - 1) * backwards;
    source = packed.column(brick.z / SLICES, job.count, view,
                           (int)fmin(fmax(first, 0.), (double)(packed.columns - packed.span)));
    return {(float)column[0], (float)column[1], (float)(corner - first - inset), (float)inset};
}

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

template <int CHUNKS, class Profile>
__device__ static Weights weigh_tile(const Line *lines, const Profile *profiles, unsigned slot, Lane lane,
                                     float x, float y)
{
    Weights weights;
    float firsts[2];
#pragma unroll
    for (int run = 0; run < 2; run++) {
        Line line = lines[CHUNKS == 1 ? run : 0];
        Profile weight = profiles[CHUNKS == 1 ? run : 0];
        float start = fmaf(x, line.per_x, fmaf(y, line.per_y, line.start));
        firsts[run] = __fadd_rd(start, FLOOR_BIAS);
        float distance = start - (firsts[run] - FLOOR_BIAS) +
                         fmaf(lane.x, line.per_x, fmaf(lane.y, line.per_y, line.inset - lane.column));
        int first = 2 * run;
        if (CHUNKS == 2 && run) distance -= CHUNK;
        split(weight(distance), weight(distance - 1), weights.high[first], weights.low[first]);
        distance = fmaf(2, line.per_y, distance);
        split(weight(distance), weight(distance - 1), weights.high[first + 1], weights.low[first + 1]);
    }
    weights.data = __float_as_uint(lane.second_run ? firsts[1] : firsts[0]) * (PIECES * 16) + slot;
    return weights;
}

__device__ static void add_octet(float *sum, const Weights &weights, int octet)
{
    unsigned data[4]; /* the high halves of both runs, then the low */
    load_transposed(data, weights.data + 32 * octet);
    multiply(sum, weights.high, data[0], data[1]);
    multiply(sum, weights.low, data[0], data[1]);
    multiply(sum, weights.high, data[2], data[3]);
}

template <class Model, int CHUNKS, bool BULK>
__global__ static void __launch_bounds__(THREADS, BLOCKS)
    backproject_slices(tl_cuda_backprojection job, Packed packed, Model model)
{
    constexpr int VIEWS = 2 / CHUNKS; /* in a step */
    extern __shared__ uint4 slots[];
    __shared__ Line lines[TL_MAX_BATCH];
    alignas(16) __shared__ typename Model::Profile profiles[TL_MAX_BATCH];
    __shared__ const uint4 *sources[TL_MAX_BATCH];
    const int3 brick = brick_corner(job, SLICES);
    const int steps = (job.count + VIEWS - 1) / VIEWS, view_pieces = packed.span * PIECES;
    for (int view = threadIdx.x; view < steps * VIEWS; view += THREADS)
        lines[view] = place_line(job, packed, model, view, brick, sources[view], profiles[view]);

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
                weigh_tile<CHUNKS>(lines + (ptrdiff_t)step * VIEWS, profiles + (ptrdiff_t)step * VIEWS,
                                   my_row + slot * VIEWS * view_pieces * 16, lane, x + tile * TILE, y);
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
                    copy_pieces_by_threads<THREADS>(target(slot, i), sources[step * VIEWS + i], view_pieces);
            },
            add_step);
    else if constexpr (TL_BULK_COPIES)
        stream_in_bulk<THREADS / 32>(
            steps,
            [&](int step, int slot, unsigned barrier) {
                expect_bytes(barrier, VIEWS * view_pieces * 16);
                for (int i = 0; i < VIEWS; i++)
                    copy_pieces_in_bulk(target(slot, i), sources[step * VIEWS + i], view_pieces, barrier);
            },
            add_step);

    /* The tensor cores round their sums towards zero. Batches are short, and add up in ordinary floats. */
    float scale = ldexpf(1, -exponent_for(packed.largest));
    const int3 foot = make_int3(brick.x + x + (index >> 2 & 3), brick.y + y + (index >> 4),
                                packed.first_slice + brick.z + 2 * (index & 3));
    float *voxel = voxel_at(job, foot);
#pragma unroll
    for (int k = 0; k < 2 * OCTETS; k++) {
        const int octet = k / 2, odd = k % 2;
        if (foot.z + 8 * octet + odd >= job.size[2]) break;
#pragma unroll
        for (int i = 0; i < 2 * TILES; i++) {
            const int tile = i % TILES, down = i / TILES * 2;
            if (foot.x + tile * TILE < job.size[0] && foot.y + down < job.size[1])
                put_value(job, voxel + (ptrdiff_t)down * job.size[0] + (ptrdiff_t)tile * TILE,
                          scale * (model.gain * sum[tile][octet][down + odd]));
        }
        voxel += (odd ? 7 : 1) * job.slice_stride;
    }
}

static int64_t packed_columns(int64_t columns, int span)
{
    return tl_round_up(columns + (int64_t)2 * span, 32);
}

/* The columns from a voxel to its diagonal neighbour. */
static double reach_of(const tl_view_map &map) { return fabs(map.column[0]) + fabs(map.column[1]); }

/* `footprint` is the most columns that one voxel's weights run over. */
static bool fit(const tl_backprojection *problem, double footprint, tl_tensor_tiling *tiling)
{
    constexpr int64_t USUAL_BYTES = 192 << 20;
    double reach = 0;
    for (int64_t view = 0; view < problem->views; view++) reach = fmax(reach, reach_of(problem->maps[view]));
    double tile_span = (TILE - 1) * reach + footprint + 4 * SLACK;
    if (tile_span > 2 * CHUNK) return false;
    tiling->chunks = tile_span > CHUNK ? 2 : 1;
    tiling->span = (int)((BRICK_SIDE - TILE) * reach + 4 * SLACK) + 1 + tiling->chunks * CHUNK;
    int64_t group_bytes = problem->batch * packed_columns(problem->columns, tiling->span) * PIECES * 16;
    tiling->groups = (int)tl_clamp(USUAL_BYTES / group_bytes, 1, tl_ceil_div(problem->size[2], SLICES));
    tiling->scratch_bytes = TL_LARGEST_BYTES + tiling->groups * group_bytes;
    return true;
}

bool tl_fit_tensor(const tl_backprojection *problem, tl_tensor_tiling *tiling)
{
    return fit(problem, 2, tiling);
}

bool tl_fit_tensor_transpose(const tl_rays *rays, int64_t batch, tl_tensor_tiling *tiling)
{
    constexpr double LEAST_WIDTH = 1. / 16; /* below it, a trapezoid is too steep for floats */
    double widest = 0;
    for (int64_t view = 0; view < rays->count; view++) {
        double width = fabs(rays->maps[view].column[!rays->views[view].axis]);
        if (!(width >= LEAST_WIDTH)) return false;
        widest = fmax(widest, width);
    }
    tl_backprojection problem = {};
    problem.maps = rays->maps;
    problem.views = rays->count;
    problem.batch = batch;
    problem.columns = rays->space.columns;
    problem.size[2] = rays->space.size[2];
    return fit(&problem, 1 + widest, tiling);
}

template <class Model, bool BULK> static auto kernel_for(int chunks)
{
    return chunks == 1 ? backproject_slices<Model, 1, BULK> : backproject_slices<Model, 2, BULK>;
}

template <class Model>
static cudaError_t launch_model(const tl_cuda_device *gpu, const tl_cuda_backprojection *job,
                                const Model &model, tl_tensor_tiling tiling, void *scratch)
{
    Packed packed = {(uint4 *)((char *)scratch + TL_LARGEST_BYTES), (unsigned *)scratch, 0,
                     (int)packed_columns(job->columns, tiling.span), tiling.span};
    auto kernel =
        gpu->bulk_copies ? kernel_for<Model, true>(tiling.chunks) : kernel_for<Model, false>(tiling.chunks);
    int shared_bytes = ring_slots(gpu->bulk_copies) * 2 / tiling.chunks * tiling.span * PIECES * 16;
    cudaError_t result = tl_launch_find_largest(gpu, job->views, (int64_t)job->count * job->rows,
                                                job->columns, job->pitch, packed.largest);
    for (; result == cudaSuccess && packed.first_slice < job->size[2];
         packed.first_slice += tiling.groups * SLICES) {
        int64_t groups = tl_min(tiling.groups, tl_ceil_div(job->size[2] - packed.first_slice, SLICES));
        result = launch(gpu, pack<Model>, groups * job->count * (packed.columns / 32), 32 * OCTETS, 0, *job,
                        packed, model);
        if (result == cudaSuccess)
            result = launch(gpu, kernel, groups * brick_count(job, job->size[2]), THREADS, shared_bytes, *job,
                            packed, model);
    }
    return result;
}

cudaError_t tl_launch_tensor(const tl_cuda_device *gpu, const tl_cuda_backprojection *job,
                             tl_tensor_tiling tiling, void *scratch)
{
    return launch_model(gpu, job, Interpolating{}, tiling, scratch);
}

cudaError_t tl_launch_tensor_transpose(const tl_cuda_pair *pair, const tl_cuda_backprojection *job,
                                       const tl_view_list *list, double most_gain, tl_tensor_tiling tiling,
                                       void *scratch)
{
    const double *voxel = pair->problem.rays->space.voxel;
    return launch_model(pair->gpu, job,
                        Overlapping{pair->views, {voxel[0], voxel[1]}, (float)most_gain, *list}, tiling,
                        scratch);
}
