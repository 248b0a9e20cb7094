/* Forward projection with a thread for each ray. */
#include "backend/cuda/launch.cuh"
#include "backend/cuda/project/ray_kernels.h"
#include "backend/cuda/project/ray_models.cuh"

constexpr int MOST_THREADS = 512, WARP = 32;
constexpr int STRETCH = 32; /* steps that a warp's lanes take before they wait for each other */

/* A block's pixels. Its threads run along `run` rows, then across the columns, and then on down the rows. */
struct Tile {
    int run, columns, rows, views;
    int group; /* columns of all the views whose blocks run side by side, and so share what they read */
};

const char *const tl_ray_forward_shapes[] = {"32 rows x 8 columns", "32 rows x 4 columns x 4 views",
                                             "16 rows x 16 columns x 2 views", nullptr};
static const Tile FORWARD_TILES[] = {
    {32, 8, 32, 1, 1 << 16}, {32, 4, 32, 4, 1 << 16}, {16, 16, 16, 2, 1 << 16}};

/* The texture unit is far slower for lanes that run along z. */
const char *const tl_ray_texture_shapes[] = {"4 rows x 16 columns x 4 views", "8 rows x 32 columns x 2 views",
                                             "16 rows x 8 columns x 2 views", nullptr};
static const Tile TEXTURE_TILES[] = {{1, 16, 4, 4, 1 << 14}, {1, 32, 8, 2, 1 << 14}, {2, 8, 16, 2, 1 << 14}};

/* Rows of the detector that take one kind of tile. */
struct Band {
    Tile tile;
    int first_row;
    int tiles_across, groups, group_tiles; /* blocks along the columns; groups of views; blocks in a group */
    int64_t blocks;
};

struct Job {
    tl_ray_space space;
    const tl_ray_view *views;
    const tl_view_map *maps;
    float *projections; /* at the list's first view */
    double samples_per_voxel;
    bool add;
    Band whole, spare; /* rows that would fill under half of a last tile get flatter tiles */
};

/* Sums one step of a ray from the padded copy. */
template <class Weights> struct PaddedReader {
    using Model = Weights;
    const char *origin;
    int3 stride, size;

    __device__ float read(const Ray &ray, const Place &place) const
    {
        float sum = 0;
        Model::weigh(ray, place,
                     Voxels<const char *>{origin,
                                          in_ray_order<int>(ray.axis, stride.x, stride.y, sizeof(float)),
                                          in_ray_order(ray.axis, size)},
                     [&](const char *voxel, float a, float b) {
                         sum = fmaf(a * b, __ldg((const float *)voxel), sum);
                     });
        return sum;
    }
};

struct TextureReader {
    using Model = BySamples;
    cudaTextureObject_t texture;

    __device__ float read(const Ray &ray, const Place &place) const
    {
        auto at = [&](int i) {
            return fmaf((float)place.n, (float)ray.step[i] * FIXED_UNIT,
                        fmaf((float)ray.start[i], FIXED_UNIT, 0.5F));
        };
        return place.share() * tex3D<float>(texture, at(0), at(1), at(2));
    }
};

template <bool MAXIMUM> __device__ static float combine(float total, float value)
{
    return MAXIMUM ? fmaxf(total, value) : total + value;
}

template <bool MAXIMUM, class Reader>
__device__ static float read_stretch(const Ray &ray, Span span, const Reader &reader)
{
    Place place(ray, span.from);
    float total = 0;
#pragma unroll Reader::Model::FOOTPRINTS ? 1 : 4
    for (int left = span.to - span.from; left > 0; left--) {
        total = combine<MAXIMUM>(total, reader.read(ray, place));
        place.advance(ray);
    }
    return total;
}

/* Joseph's steps for rays that cross the planes of x or y. A warp's lanes lie over three or four lines of
 * voxels. Each lane reads its even line first and then its odd one, so that a load meets only half of them.
 */
struct EvenOddReader : PaddedReader<Joseph> {
};

struct Square {
    float even[2], odd[2], oddness, rise;

    __device__ float value() const
    {
        return blend(blend(even[0], even[1], rise), blend(odd[0], odd[1], rise), oddness);
    }
};

template <bool MAXIMUM>
__device__ static float read_stretch(const Ray &ray, Span span, const EvenOddReader &reader)
{
    constexpr int WORD = sizeof(float), IN_FLIGHT = 4;
    const int line = (ray.axis ? reader.stride.x : reader.stride.y) / WORD,
              plane = (ray.axis ? reader.stride.y : reader.stride.x) / WORD, two_lines = 2 * line;
    const float *evens = (const float *)reader.origin, *odds = evens + line;
    asm("" : "+l"(evens), "+l"(odds)); /* or each read would make them again */
    /* One position counts pairs of lines. The other runs along z, and on from plane to plane. */
    const Place start(ray, span.from);
    const uint64_t to_next_plane = (uint64_t)plane << 32, pair_step = ray.step[0] >> 1,
                   level_step = ray.step[1] + to_next_plane;
    uint64_t pair = start.at[0] >> 1, level = start.at[1] + span.from * to_next_plane;
    float total = 0;
    auto next_square = [&] {
        const unsigned whole = pair >> 32, part = (unsigned)pair, below = level >> 32;
        const float *even = evens + (int)((whole + (part >> 31)) * two_lines + below),
                    *odd = odds + (int)(whole * two_lines + below);
        /* As a signed number, the part of a pair is the way from the even line. */
        const Square square = {{__ldg(even), __ldg(even + 1)},
                               {__ldg(odd), __ldg(odd + 1)},
                               fabsf((float)(int)part) * (2 * FIXED_UNIT),
                               fraction_of(level)};
        pair += pair_step, level += level_step;
        return square;
    };
    int left = span.to - span.from;
#pragma unroll 1
    for (; left >= IN_FLIGHT; left -= IN_FLIGHT) {
        Square squares[IN_FLIGHT];
        for (Square &square : squares) square = next_square();
        __syncwarp(__activemask()); /* or the compiler waits for some loads before it starts the rest */
        for (const Square &square : squares) total += square.value();
    }
#pragma unroll 1
    for (; left > 0; left--) total += next_square().value();
    return total;
}

template <class Reader> __device__ static const Reader &for_any_axis(const Reader &reader) { return reader; }
__device__ static const PaddedReader<Joseph> &for_any_axis(const EvenOddReader &reader) { return reader; }

/* Rays enter the volume at different steps. Lanes keep to the same ones, so that their reads lie together. */
template <bool MAXIMUM, class Reader> __device__ static float integrate(Ray ray, const Reader &reader)
{
    const float length = ray.weight;
    ray.weight = 1;
    float total = 0;
    if (ray.steps.is_cut())
        total = combine<MAXIMUM>(total,
                                 reader.read(ray, MAXIMUM ? Place(ray, ray.steps.cut) : Place::of_cut(ray)));
    const Span all = warp_span({ray.steps.first, ray.steps.end});
    for (int from = all.from; from < all.to; from += STRETCH) {
        total = combine<MAXIMUM>(
            total, read_stretch<MAXIMUM>(ray, whole_steps(ray.steps, {from, from + STRETCH}), reader));
        __syncwarp();
    }
    return MAXIMUM ? total : total * length;
}

/* On a rolled detector, slides each row sideways so that a tile's columns follow the volume's z axis. What
 * slides off one edge comes in at the other. */
__device__ static int upright_column(const tl_ray_space &space, const tl_view_map &map, int column,
                                     int row_in_tile)
{
    constexpr float STEEPEST = 1.5F;
    const int columns = (int)space.columns;
    const float depth = (float)map.depth[2], across = (float)map.column[2] - depth * (float)(columns - 1) / 2,
                up = (float)map.row[2] - depth * (float)(space.rows - 1) / 2;
    if (!(fabsf(across) < STEEPEST * fabsf(up))) return column;
    column = (column + __float2int_rn(across / up * (float)row_in_tile)) % columns;
    return column < 0 ? column + columns : column;
}

template <bool MAXIMUM, class Reader>
__global__ static void __launch_bounds__(MOST_THREADS, 2)
    project_rays(Job job, tl_view_list list, Reader reader)
{
    auto take = [](unsigned &from, unsigned count) {
        unsigned digit = from % count;
        from /= count;
        return (int)digit;
    };
    const bool spare = blockIdx.x >= job.whole.blocks;
    const Band band = spare ? job.spare : job.whole;
    const Tile tile = band.tile;
    unsigned thread = threadIdx.x, block = blockIdx.x - (spare ? (unsigned)job.whole.blocks : 0);
    int row = take(thread, tile.run), column = take(thread, tile.columns);
    row += take(thread, tile.rows / tile.run) * tile.run;
    int view = (int)thread + take(block, band.group_tiles) * tile.views;
    column += take(block, band.tiles_across) * tile.columns;
    view += take(block, band.groups) * band.group_tiles * tile.views;
    const int row_in_tile = row - tile.rows / 2;
    row += band.first_row + (int)block * tile.rows;

    const bool real = view < list.count && row < job.space.rows && column < job.space.columns;
    if (!__any_sync(~0U, real)) return;
    const int index = list.views[real ? view : 0];
    column = upright_column(job.space, job.maps[index], column, row_in_tile);
    Ray ray = Reader::Model::trace({job.space, job.views[index], column, row}, job.samples_per_voxel);
    if (!real) ray.steps = {0, 0};
    float value;
    if (Reader::Model::PLANES && !Reader::Model::FOOTPRINTS && __any_sync(~0U, ray.axis == 2)) {
        value = integrate<MAXIMUM>(ray, for_any_axis(reader));
    } else {
        /* Shows the compiler that the ray's second axis is z, along which voxels are neighbours in memory. */
        if (Reader::Model::PLANES) ray.axis = ray.axis != 0;
        value = integrate<MAXIMUM>(ray, reader);
    }
    if (!real) return;
    float *pixel = job.projections + (view * job.space.rows + row) * job.space.columns + column;
    *pixel = job.add ? *pixel + value : value;
}

/* Threads that a short detector or a short list of views would leave idle take more columns. */
static Tile fit_tile(Tile tile, int64_t rows, int64_t views)
{
    for (; tile.rows / 2 >= rows; tile.columns *= 2) tile.rows /= 2;
    for (; tile.views / 2 >= views; tile.columns *= 2) tile.views /= 2;
    tile.run = (int)tl_min(tile.run, tile.rows);
    return tile;
}

static Band band_of(Tile tile, int64_t first_row, int64_t rows, int64_t columns, int64_t views)
{
    if (rows == 0) return {};
    tile = fit_tile(tile, rows, views);
    const int64_t groups = tl_min(views, tl_ceil_div(views * columns, tile.group));
    Band band = {tile,
                 (int)first_row,
                 (int)tl_ceil_div(columns, tile.columns),
                 (int)groups,
                 (int)tl_ceil_div(tl_ceil_div(views, groups), tile.views),
                 tl_ceil_div(rows, tile.rows)};
    band.blocks *= (int64_t)band.tiles_across * band.groups * band.group_tiles;
    return band;
}

template <class Reader>
static cudaError_t project(const tl_cuda_pair *pair, const tl_application *use, Tile tile, Reader reader)
{
    const tl_ray_space &space = pair->problem.rays->space;
    auto kernel = project_rays<false, Reader>;
    if constexpr (!Reader::Model::PLANES)
        if (pair->problem.options.maximum) kernel = project_rays<true, Reader>;
    const int64_t left_over = space.rows % tile.rows, spare = left_over <= tile.rows / 2 ? left_over : 0;
    cudaError_t result = cudaSuccess;
    for (int64_t first = 0; first < use->count && result == cudaSuccess; first += TL_MAX_BATCH) {
        const tl_view_list list = tl_list_views(use, first, TL_MAX_BATCH);
        const Job job = {space,
                         pair->views,
                         pair->maps,
                         use->projections + first * space.rows * space.columns,
                         pair->problem.options.samples_per_voxel,
                         use->add,
                         band_of(tile, 0, space.rows - spare, space.columns, list.count),
                         band_of(tile, space.rows - spare, spare, space.columns, list.count)};
        result = launch(pair->gpu, kernel, job.whole.blocks + job.spare.blocks,
                        tile.rows * tile.columns * tile.views, 0, job, list, reader);
    }
    return result;
}

/* A block turns a square of one plane of constant y, so that its reads and its writes are both contiguous. */
__global__ static void turn_volume(const float *volume, int3 size, char *origin, int3 stride)
{
    __shared__ float square[WARP][WARP + 1];
    const unsigned across = (size.x + WARP - 1) / WARP, up = (size.z + WARP - 1) / WARP;
    const int x = blockIdx.x % across * WARP, z = blockIdx.x / across % up * WARP,
              y = blockIdx.x / across / up;
    const int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP, warps = blockDim.x / WARP;
    for (int i = warp; i < WARP; i += warps)
        if (x + lane < size.x && z + i < size.z)
            square[i][lane] = volume[((int64_t)(z + i) * size.y + y) * size.x + x + lane];
    __syncthreads();
    for (int i = warp; i < WARP; i += warps)
        if (x + i < size.x && z + lane < size.z)
            ((float *)(origin + (int64_t)y * stride.y + (int64_t)(x + i) * stride.x))[z + lane] =
                square[lane][i];
}

cudaError_t tl_launch_ray_forward(const tl_cuda_pair *pair, const tl_application *use, float *padded)
{
    const tl_ray_space *space = &pair->problem.rays->space;
    const int3 size = make_int3((int)space->size[0], (int)space->size[1], (int)space->size[2]);
    const int line = (int)(tl_padded_size(space, 2) * sizeof(float));
    const int3 stride = make_int3(line, (int)(tl_padded_size(space, 0) * line), sizeof(float));
    char *origin = (char *)padded + TL_RAY_PADDING * ((int64_t)stride.x + stride.y + stride.z);
    cudaError_t result =
        launch(pair->gpu, turn_volume, tl_ceil_div(size.x, WARP) * tl_ceil_div(size.z, WARP) * size.y,
               4 * WARP, 0, use->volume, size, origin, stride);
    if (result != cudaSuccess) return result;
    if (pair->problem.options.model == TL_MODEL_JOSEPH &&
        tl_padded_size(space, 1) * stride.y / (int64_t)sizeof(float) <= INT32_MAX)
        return project(pair, use, FORWARD_TILES[use->shape], EvenOddReader{{origin, stride, size}});
    return with_model(pair->problem.options, [&](auto model) {
        return project(pair, use, FORWARD_TILES[use->shape],
                       PaddedReader<decltype(model)>{origin, stride, size});
    });
}

cudaError_t tl_launch_ray_texture(const tl_cuda_pair *pair, const tl_application *use,
                                  cudaTextureObject_t texture)
{
    return project(pair, use, TEXTURE_TILES[use->shape], TextureReader{texture});
}
