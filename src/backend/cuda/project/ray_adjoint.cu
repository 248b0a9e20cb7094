/* The adjoint of the ray kernels. A block owns a brick of sums in shared memory, and walks the rays that
 * cross it. The sums are integers: those atomics are native, and their order does not change the result. */
#include "backend/cuda/launch.cuh"
#include "backend/cuda/project/ray_bundle.cuh"
#include "backend/cuda/project/ray_kernels.h"
#include "backend/cuda/project/ray_models.cuh"
#include "backend/cuda/project/ray_squares.cuh"

#include <type_traits>

constexpr int MOST_THREADS = 1024, WARP = 32, MOST_VIEWS = 64;

/* A batch is scaled so that no step adds more than 2^STEP_BITS. A sum has room for this many of those. */
constexpr int STEP_BITS = 20;
constexpr float CAPACITY = 0.98F * (1 << (31 - STEP_BITS));

/* Adding this leaves a small signed number, rounded, in the low bits. */
constexpr float ROUND_BIAS = 0x1.8p23F;
constexpr int ROUND_BIAS_BITS = 0x4B400000;

struct Shape {
    int3 brick; /* no wider than a warp */
    int threads;
};

/* A shape that does not fit, or that leaves multiprocessors idle, gives way to the next. */
const char *const tl_ray_adjoint_shapes[] = {"32 x 32 x 47", "32 x 32 x 31", "24 x 24 x 31", "16 x 24 x 31",
                                             nullptr};
static const Shape SHAPES[] = {
    {{32, 32, 47}, 1024}, {{32, 32, 31}, 1024}, {{24, 24, 31}, 512}, {{16, 24, 31}, 512}};

/* The table is [piece][view][column][row]. Only some rays need more than the first two pieces. */
enum Piece { START, STEP, EXTRA, CLIPPED_STEPS };
constexpr int64_t TABLE_HEADER = 256;

struct Table {
    unsigned *largest; /* the bits of the largest magnitude of any ray's weight, with NaN on top */
    int4 *pieces;
    int64_t piece_stride;

    template <class T> __device__ void put(int piece, int64_t index, T value) const
    {
        static_assert(sizeof value == sizeof(int4));
        int4 bits;
        memcpy(&bits, &value, sizeof bits);
        pieces[piece * piece_stride + index] = bits;
    }

    template <class T> __device__ T get(int piece, int64_t index) const
    {
        const int4 bits = __ldg(pieces + piece * piece_stride + index);
        T value;
        memcpy((void *)&value, &bits, sizeof value);
        return value;
    }
};

struct PackedStep {
    unsigned fraction[2];
    float weight;
    int axis : 8, whole_across : 8, whole_up : 16;
};

template <class Model> constexpr bool HAS_EXTRA = Model::FOOTPRINTS || !Model::PLANES;
template <class Model> constexpr int STEPS_PIECE = HAS_EXTRA<Model> ? CLIPPED_STEPS : EXTRA;

/* Lanes that add to the same voxel take turns. So where that is what limits a model, a warp's lanes take rays
 * that are about a voxel apart, and then the rays between those. */
template <class Model>
constexpr bool WAITS_ON_ATOMICS = std::is_same_v<Model, Joseph> || std::is_same_v<Model, LinearSamples>;

struct Job {
    tl_ray_space space;
    const tl_ray_view *views;
    const tl_view_map *maps;
    Table table;
    float *volume;
    bool add;
    int3 brick;
    double2 margin;      /* in columns and rows, around a brick's footprint */
    float steps_a_voxel; /* the most whole steps that one ray can give one voxel */
};

template <class Model> __device__ static void store_ray(const Job &job, int64_t index, const Ray &ray)
{
    job.table.put(START, index, longlong2{ray.start[0], ray.start[1]});
    job.table.put(STEP, index,
                  PackedStep{{(unsigned)ray.step[0], (unsigned)ray.step[1]},
                             ray.weight,
                             ray.axis,
                             (int)(ray.step[0] >> 32),
                             (int)(ray.step[1] >> 32)});
    if (!Model::PLANES) job.table.put(EXTRA, index, longlong2{ray.start[2], ray.step[2]});
    if (Model::FOOTPRINTS)
        job.table.put(EXTRA, index, float4{ray.width[0], ray.width[1], ray.widening[0], ray.widening[1]});
    if (job.space.clip) job.table.put(STEPS_PIECE<Model>, index, ray.steps);
}

template <class Model> __device__ static Ray load_ray(const Job &job, int64_t index)
{
    const auto start = job.table.get<longlong2>(START, index);
    const auto step = job.table.get<PackedStep>(STEP, index);
    const auto last = Model::PLANES ? longlong2{0, FIXED_ONE} : job.table.get<longlong2>(EXTRA, index);
    const auto width = Model::FOOTPRINTS ? job.table.get<float4>(EXTRA, index) : float4{};
    return {{start.x, start.y, last.x},
            {step.whole_across * FIXED_ONE | step.fraction[0], step.whole_up * FIXED_ONE | step.fraction[1],
             last.y},
            Model::PLANES ? step.axis : 2,
            step.weight,
            {width.x, width.y},
            {width.z, width.w},
            job.space.clip ? job.table.get<Steps>(STEPS_PIECE<Model>, index) : Steps{}};
}

/* Each ray's weight takes in its pixel's value. One that misses the volume weighs nothing. */
template <class Model>
__global__ static void tabulate_rays(Job job, tl_view_list list, const float *projections,
                                     double samples_per_voxel)
{
    const unsigned rows = job.space.rows, columns = job.space.columns, count = list.count * rows * columns;
    unsigned largest = 0;
    for (unsigned index = blockIdx.x * blockDim.x + threadIdx.x; index < count;
         index += gridDim.x * blockDim.x) {
        const int row = index % rows, column = index / rows % columns, view = index / rows / columns;
        const float value = projections[((int64_t)view * rows + row) * columns + column];
        Ray ray = Model::trace({job.space, job.views[list.views[view]], column, row}, samples_per_voxel);
        ray.weight = ray.steps.first < ray.steps.end || ray.steps.is_cut() ? ray.weight * value : 0;
        largest = max(largest, __float_as_uint(ray.weight) & INT32_MAX);
        store_ray<Model>(job, index, ray);
    }
    for (int lanes = WARP / 2; lanes > 0; lanes /= 2)
        largest = max(largest, __shfl_xor_sync(~0U, largest, lanes));
    if (threadIdx.x % WARP == 0) atomicMax(job.table.largest, largest);
}

/* A power of two as two factors, since one float could not hold it for the smallest data. */
struct Scale {
    float first, second;

    __device__ float of(float value) const { return value * first * second; }
};

__device__ static Scale power_of_two(int exponent)
{
    return {__int_as_float((127 + exponent / 2) << 23),
            __int_as_float((127 + exponent - exponent / 2) << 23)};
}

/* Sums are [y][x][z], with a margin of one voxel that takes what belongs to the neighbours. Lines along z are
 * of odd length, which spreads them over the banks. */
TL_INLINE int3 sum_strides(int3 brick) { return {(brick.z + 2) | 1, ((brick.z + 2) | 1) * (brick.x + 2), 1}; }
TL_INLINE int sum_count(int3 brick) { return sum_strides(brick).y * (brick.y + 2); }

struct Brick {
    int3 corner, size, stride;
    int *origin;
};

/* Counts the ray's positions from the brick's corner, and its steps from one at the brick. */
template <class Model> __device__ static void move_to_brick(Ray &ray, const Brick &brick)
{
    const Triple<int> corner = in_ray_order(ray.axis, brick.corner),
                      size = in_ray_order(ray.axis, brick.size);
    int shift = corner[2];
#pragma unroll
    for (int i = 0; i < 3; i++) ray.start[i] -= corner[i] * FIXED_ONE;
    if (!Model::PLANES) {
        float along = 0, squared = 0;
#pragma unroll
        for (int i = 0; i < 3; i++) {
            along += (float)ray.step[i] * (float)(size[i] * FIXED_HALF - ray.start[i]);
            squared += (float)ray.step[i] * (float)ray.step[i];
        }
        shift = __float2int_rn(along * reciprocal(squared));
    }
#pragma unroll
    for (int i = 0; i < 3; i++) ray.start[i] += shift * ray.step[i];
#pragma unroll
    for (int i = 0; i < 2; i++) ray.width[i] = fmaf((float)shift, ray.widening[i], ray.width[i]);
    ray.steps = {ray.steps.first - shift, ray.steps.end - shift, ray.steps.cut - shift, ray.steps.kept};
}

/* At one step, a warp's lanes lie along z, and so in different banks. */
template <class Model> __device__ static void spread_ray(Ray ray, const Brick &brick)
{
    move_to_brick<Model>(ray, brick);
    constexpr int BYTES = sizeof(int);
    const Voxels<int> voxels = {0,
                                in_ray_order(ray.axis, brick.stride.x * BYTES, brick.stride.y * BYTES, BYTES),
                                in_ray_order(ray.axis, brick.size)};
    auto add = [&](int offset, float a, float b) {
        atomicAdd((int *)((char *)brick.origin + offset),
                  __float_as_int(fmaf(a, b, ROUND_BIAS)) - ROUND_BIAS_BITS);
    };
    const Span inside = ray.weight != 0 ? Model::within(ray, voxels.size) : Span{0, 0};
    if (inside.has(ray.steps.cut)) Model::weigh(ray, Place::of_cut(ray), voxels, add);
    const Span mine = whole_steps(ray.steps, inside);
    if constexpr (std::is_same_v<Model, Joseph>) {
        if (__any_sync(~0U, ray.axis == 2))
            spread_squares<false>(ray, mine, voxels, brick.origin);
        else
            spread_squares<true>(ray, mine, voxels, brick.origin);
    } else {
        const Span all = warp_span(mine);
#pragma unroll 2
        for (Place place(ray, all.from); place.n < all.to; place.advance(ray))
            if (mine.has(place.n)) Model::weigh(ray, place, voxels, add);
    }
}

/* Moves the sums to the volume. A voxel is always the same thread's, so its additions have a fixed order; the
 * atomic only saves waiting for a load. Margins are never read, and may overflow. */
__device__ static void flush(const Job &job, const Brick &brick, Scale scale, bool add)
{
    const int x = threadIdx.x % WARP;
    __syncthreads();
    if (x < brick.size.x)
        for (int y = threadIdx.x / WARP; y < brick.size.y; y += blockDim.x / WARP) {
            int *sums = brick.origin + (ptrdiff_t)(y * brick.stride.y + x * brick.stride.x);
            float *voxel = job.volume +
                           (brick.corner.z * job.space.size[1] + brick.corner.y + y) * job.space.size[0] +
                           brick.corner.x + x;
            for (int z = 0; z < brick.size.z; z++, voxel += job.space.size[0] * job.space.size[1]) {
                const float value = scale.of((float)sums[z]);
                sums[z] = 0;
                if (!add)
                    *voxel = value;
                else if (value != 0)
                    atomicAdd(voxel, value);
            }
        }
    __syncthreads();
}

__device__ static Brick my_brick(const Job &job, int *sums)
{
    const int3 volume = make_int3((int)job.space.size[0], (int)job.space.size[1], (int)job.space.size[2]),
               most = job.brick, stride = sum_strides(most);
    const unsigned across = (volume.x + most.x - 1) / most.x, down = (volume.y + most.y - 1) / most.y;
    const int3 corner = make_int3(blockIdx.x % across * most.x, blockIdx.x / across % down * most.y,
                                  blockIdx.x / across / down * most.z);
    return {corner,
            {min(most.x, volume.x - corner.x), min(most.y, volume.y - corner.y),
             min(most.z, volume.z - corner.z)},
            stride,
            sums + stride.x + stride.y + stride.z};
}

template <class Model>
__global__ static void __launch_bounds__(MOST_THREADS) backproject_rays(Job job, tl_view_list list)
{
    extern __shared__ int sums[];
    __shared__ Bundle bundles[MOST_VIEWS];
    const Brick brick = my_brick(job, sums);
    if ((int)threadIdx.x < list.count)
        bundles[threadIdx.x] =
            find_bundle(job.space, job.views[list.views[threadIdx.x]], job.maps[list.views[threadIdx.x]],
                        brick.corner, brick.size, job.margin);
    for (int i = threadIdx.x; i < sum_count(job.brick); i += blockDim.x) sums[i] = 0;
    __syncthreads();

    /* Integers cannot carry a NaN or an infinity, so one of those spoils the whole volume. */
    const int top = (int)(*job.table.largest >> 23), exponent = STEP_BITS - 1 + 127 - top;
    const Scale up = power_of_two(exponent);
    Scale down = power_of_two(-exponent);
    if (top == 255) down.first = NAN;

    bool add = job.add;
    float load = 0;
    int mine = (int)threadIdx.x / WARP; /* this warp's next turn; the turns carry on from view to view */
    for (int view = 0; view < list.count; view++) {
        const Bundle bundle = bundles[view];
        const int stride = WAITS_ON_ATOMICS<Model> ? bundle.stride : 1;
        const float cost = fminf(bundle.crowd * job.steps_a_voxel, CAPACITY);
        const int part = cost < CAPACITY ? bundle.rays : (int)(CAPACITY / job.steps_a_voxel);
        const int64_t base = (view * job.space.columns + bundle.column) * job.space.rows + bundle.row;
        for (int first = 0; first < bundle.rays; first += part) {
            if (load + cost > CAPACITY) {
                flush(job, brick, down, add);
                add = true;
                load = 0;
            }
            load += cost;
            const int count = min(part, bundle.rays - first), turns = (count - 1) / (WARP * stride) + 1;
            for (; mine < turns; mine += blockDim.x / WARP) {
                int place = (mine * WARP + threadIdx.x % WARP) * stride;
                int column = (unsigned)(first + place) / bundle.rows,
                    row = first + place - column * bundle.rows;
#pragma unroll 1
                for (int left = stride; left > 0; left--, place++) {
                    const bool real = place < count;
                    Ray ray = load_ray<Model>(job, base + (real ? column * (int)job.space.rows + row : 0));
                    ray.weight = real ? up.of(ray.weight) : 0;
                    spread_ray<Model>(ray, brick);
                    if (++row == bundle.rows) row = 0, column++;
                }
            }
            mine -= turns;
        }
    }
    flush(job, brick, down, add);
}

/* A footprint has the height of its own ray, but takes in voxels to the side, which lie at other depths. */
static double footprint_rows(const tl_rays &rays)
{
    const tl_ray_space &space = rays.space;
    double most = 0;
    for (const tl_ray_view *view = rays.views; view < rays.views + rays.count; view++)
        for (int corner = 0; corner < 4; corner++) {
            const tl_line line = tl_pixel_line(&space, view, corner & 1 ? (double)space.columns - 0.5 : -0.5,
                                               corner & 2 ? (double)space.rows - 0.5 : -0.5);
            const double sideways = fabs(view->column_step[view->axis]) + fabs(view->inward[view->axis]);
            most = fmax(most,
                        fabs(line.direction[2] / line.direction[view->axis] * sideways / view->row_step[2]));
        }
    return 0.5 + most;
}

tl_ray_table tl_fit_ray_table(const tl_projection *problem)
{
    constexpr int64_t USUAL_BYTES = 384 << 20;
    const tl_ray_space &space = problem->rays->space;
    const int pieces =
        with_model(problem->options, [&](auto model) { return STEPS_PIECE<decltype(model)> + space.clip; });
    const int64_t view_bytes = space.rows * space.columns * pieces * (int64_t)sizeof(int4),
                  views = tl_clamp(USUAL_BYTES / view_bytes, 1, tl_min(MOST_VIEWS, problem->rays->count));
    return {nullptr, views, TABLE_HEADER + views * view_bytes,
            problem->options.model == TL_MODEL_DISTANCE ? footprint_rows(*problem->rays) : 0};
}

static int64_t count_bricks(const tl_ray_space &space, int3 brick)
{
    return tl_ceil_div(space.size[0], brick.x) * tl_ceil_div(space.size[1], brick.y) *
           tl_ceil_div(space.size[2], brick.z);
}

static Shape fit_shape(const tl_cuda_device *gpu, const tl_ray_space &space, size_t index)
{
    const int room = gpu->shared_per_block - MOST_VIEWS * (int)sizeof(Bundle);
    for (;; index++) {
        Shape shape = SHAPES[index];
        shape.brick.z = (int)tl_ceil_div(space.size[2], tl_ceil_div(space.size[2], shape.brick.z));
        if (index + 1 == TL_COUNT_OF(SHAPES) || (sum_count(shape.brick) * (int)sizeof(int) <= room &&
                                                 count_bricks(space, shape.brick) >= gpu->multiprocessors))
            return shape;
    }
}

cudaError_t tl_launch_ray_adjoint(const tl_cuda_pair *pair, const tl_application *use,
                                  const tl_ray_table *table)
{
    const tl_cuda_device *gpu = pair->gpu;
    const tl_ray_space &space = pair->problem.rays->space;
    const tl_projector_options &options = pair->problem.options;
    const Shape shape = fit_shape(gpu, space, use->shape);
    const int64_t pixels = space.rows * space.columns;
    Job job = {
        space,
        pair->views,
        pair->maps,
        {(unsigned *)table->memory, (int4 *)((char *)table->memory + TABLE_HEADER), table->views * pixels},
        use->volume,
        use->add,
        shape.brick,
        {options.model == TL_MODEL_DISTANCE ? 0.5 : 0, table->row_margin},
        options.model == TL_MODEL_SAMPLED ? (float)(sqrt(3.) * options.samples_per_voxel + 1) : 1};
    return with_model(options, [&](auto model) {
        using Model = decltype(model);
        cudaError_t result = cudaSuccess;
        for (int64_t first = 0; first < use->count && result == cudaSuccess; first += table->views) {
            const tl_view_list list = tl_list_views(use, first, table->views);
            result = cudaMemsetAsync(job.table.largest, 0, sizeof *job.table.largest, gpu->stream);
            if (result == cudaSuccess)
                result =
                    launch(gpu, tabulate_rays<Model>,
                           tl_min(tl_ceil_div(list.count * pixels, 256), (int64_t)24 * gpu->multiprocessors),
                           256, 0, job, list, use->projections + first * pixels, options.samples_per_voxel);
            if (result == cudaSuccess)
                result = launch(gpu, backproject_rays<Model>, count_bricks(space, shape.brick), shape.threads,
                                sum_count(shape.brick) * (int)sizeof(int), job, list);
            job.add = true;
        }
        return result;
    });
}
