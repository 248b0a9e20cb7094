/* Joseph's and the distance-driven projection for an upright detector: back projection with the roles
 * swapped. A thread owns a run of rows in one column of one view, and a block stages planes of the volume for
 * several neighbouring views. A launch takes the rays that cross the planes of one axis. */
#include "backend/cuda/box_sums.cuh"
#include "backend/cuda/launch.cuh"
#include "backend/cuda/upright.cuh"

#include <stdlib.h>

constexpr int COLUMNS = 32, VIEWS = TILE_THREADS / COLUMNS, MOST_ROWS = 32;
constexpr int STRIP = 8, SLOTS = 3, PLANES = 256; /* PLANES are placed at a time */
constexpr int STATIC_BYTES = 6 << 10;

/* Each is 16 past a multiple of 32, as a warp reads about 16 columns of two neighbouring rows. */
constexpr int PITCHES[] = {80, 112, 144};

/* Reading only the columns that are needed is the slower kind of copy, and pays only in the widest tiles. */
constexpr int WINDOWED_PITCH = PITCHES[2];

struct Maps {
    CUtensorMap by_window[WINDOWED_PITCH / WINDOW_STEP];
};

struct Forward {
    tl_ray_space space;
    const tl_ray_view *views;
    Images planes; /* whose columns run along the other horizontal axis, and whose rows along z */
    float *projections;
    int axis, rows, tile_rows; /* `rows` of the detector in a block */
    bool falling, add;
};

/* Where a thread's first footprint starts in plane n, and its size. Voxel i covers i to i + 1. */
struct Track {
    double left, left_slope, bottom, bottom_slope;
    float width, width_slope, height, height_slope;

    __device__ float2 size_at(float n) const
    {
        return make_float2(fmaf(n, width_slope, width), fmaf(n, height_slope, height));
    }
};

struct Crossing {
    double at, slope;
};

__device__ static Crossing cross_planes(const Forward &job, const tl_ray_view &view, double column,
                                        double row, bool upwards)
{
    tl_line line = tl_pixel_line(&job.space, &view, column, row);
    auto along = [&](const double *vector) { return job.axis ? vector[1] : vector[0]; };
    auto within = [&](const double *vector) {
        return upwards ? vector[2] : job.axis ? vector[0] : vector[1];
    };
    double slope = within(line.direction) / along(line.direction);
    return {within(line.pixel) - slope * along(line.pixel), slope};
}

/* Joseph's samples are the means over boxes of one voxel, `height` apart. */
template <bool DISTANCE>
__device__ static Track track_of(const Forward &job, const tl_ray_view &view, int column, double row)
{
    double up = job.falling ? -1 : 1, half = DISTANCE ? 0.5 : 0, shift = DISTANCE ? 0.5 : 0;
    tl_line line = tl_pixel_line(&job.space, &view, column, row);
    double turn = view.column_step[1] * line.direction[0] - view.column_step[0] * line.direction[1];
    double rightwards = copysign(half, job.axis ? -turn * line.direction[1] : turn * line.direction[0]);
    Crossing left = cross_planes(job, view, column - rightwards, row, false),
             right = cross_planes(job, view, column + rightwards, row, false);
    Crossing bottom = cross_planes(job, view, column, row - up * half, true),
             top = cross_planes(job, view, column, row + up * (1 - half), true);
    return {left.at + shift,
            left.slope,
            bottom.at + shift,
            bottom.slope,
            DISTANCE ? (float)(right.at - left.at) : 1,
            (float)(right.slope - left.slope),
            (float)(top.at - bottom.at),
            (float)(top.slope - bottom.slope)};
}

/* Narrows `planes` to those where at + n * slope is positive. */
__device__ static void keep_positive(double2 &planes, double at, double slope)
{
    if (slope > 0) planes.x = fmax(planes.x, -at / slope);
    if (slope < 0) planes.y = fmin(planes.y, -at / slope);
    if (slope == 0 && at <= 0) planes.y = -1;
}

/* The first plane in which the thread's footprints touch the volume, and the one after the last. */
__device__ static int2 planes_touched(const Forward &job, const Track &track)
{
    double2 planes = make_double2(0, job.planes.count - 1);
    keep_positive(planes, track.left + track.width, track.left_slope + track.width_slope);
    keep_positive(planes, job.planes.columns - track.left, -track.left_slope);
    keep_positive(planes, track.bottom + 1 + (double)job.rows * track.height,
                  track.bottom_slope + (double)job.rows * track.height_slope);
    keep_positive(planes, job.planes.rows - track.bottom, -track.bottom_slope);
    keep_positive(planes, track.height, track.height_slope);
    return planes.x <= planes.y ? make_int2((int)ceil(planes.x), (int)floor(planes.y) + 1) : make_int2(0, 0);
}

/* Only speed depends on this: a thread that the tile does not serve reads the plane itself. */
template <int PITCH>
__device__ static Rectangle place_tile(const Forward &job, const Track *ends, const bool *present, int plane)
{
    float left = INFINITY, right = -INFINITY, bottom = INFINITY, top = -INFINITY;
    for (int end = 0; end < 2 * VIEWS; end++) {
        if (!present[end / 2]) continue;
        float low = (float)fma((double)plane, ends[end].bottom_slope, ends[end].bottom);
        float side = (float)fma((double)plane, ends[end].left_slope, ends[end].left);
        left = fminf(left, side);
        right = fmaxf(right, side + ends[end].size_at(plane).x);
        bottom = fminf(bottom, low);
        top = fmaxf(top, fmaf(job.rows, ends[end].size_at(plane).y, low));
    }
    left = fminf(fmaxf(left - 0.01F, -ALIGNMENT), job.planes.columns);
    bottom = floorf(fminf(fmaxf(bottom - 1.01F, -job.tile_rows), job.planes.rows));
    const int2 origin = make_int2((int)floorf(left) & -ALIGNMENT, (int)bottom);
    int window = (int)fminf(fmaxf(right + 0.01F - origin.x, 0), PITCH) / WINDOW_STEP + 1;
    if (window * WINDOW_STEP >= PITCH || origin.x < 0 || origin.x + window * WINDOW_STEP > job.planes.columns)
        window = 0;
    return {origin, plane, (short)fminf(fmaxf(top + 3.01F - bottom, 0), job.tile_rows), (short)window};
}

template <int PITCH, int TAPS>
__device__ static void add_taps(float (&sum)[MOST_ROWS], int rows, unsigned tile, float column, float2 across,
                                float scale, Boxes boxes, BoxKind kind)
{
    Blend<PITCH, TAPS> blend = {Tile<PITCH>(tile).column_at(column + FLOOR_BIAS), {}};
#pragma unroll
    for (int tap = 0; tap < TAPS; tap++)
        blend.weights[tap] =
            scale * (__saturatef(across.y - (column + tap)) - __saturatef(across.x - (column + tap)));
    add_boxes(sum, rows, blend, boxes, kind);
}

/* Of values that are not negative. On the oldest cards each thread keeps its own, which only costs some
 * divergence. */
__device__ static float largest_of(unsigned lanes, float value)
{
#if __CUDA_ARCH__ >= 800
    return __uint_as_float(__reduce_max_sync(lanes, __float_as_uint(value)));
#else
    (void)lanes;
    return value;
#endif
}

template <int PITCH, bool DISTANCE>
__device__ static void add_plane(float (&sum)[MOST_ROWS], const Forward &job, const Track &track,
                                 Rectangle part, unsigned tile, unsigned lanes)
{
    double left = fma((double)part.image, track.left_slope, track.left),
           bottom = fma((double)part.image, track.bottom_slope, track.bottom);
    float2 size = track.size_at(part.image), across = make_float2((float)(left - part.origin.x), 0);
    across.y = across.x + size.x;
    Boxes boxes = {(float)(bottom - part.origin.y), size.y};
    bool staged = across.x >= 0 && across.y < (part.window ? part.window * WINDOW_STEP : PITCH - 3) &&
                  within_rows(boxes.edge, fmaf(job.rows - !DISTANCE, size.y, boxes.edge), part.rows);
    float scale = DISTANCE ? reciprocal(size.x * size.y) : 1;
    BoxKind kind = DISTANCE ? box_kind(lanes, staged, size.y, 0) : UNSTAGED;
    if (DISTANCE ? kind == UNSTAGED : !__all_sync(lanes, staged)) {
        int2 origin = make_int2((int)left, (int)bottom);
        float start = (float)(left - origin.x);
        add_unstaged(sum, job.rows, job.planes, part.image, origin, make_float2(start, start + size.x),
                     {(float)(bottom - origin.y), size.y}, DISTANCE ? size.y : 1, scale);
    } else if constexpr (DISTANCE) {
        float column = floorf(across.x);
#pragma unroll 1
        while ((lanes = __ballot_sync(lanes, column < across.y)) >> threadIdx.x % 32 & 1) {
            if (__any_sync(lanes, column + 2 < across.y))
                add_taps<PITCH, 3>(sum, job.rows, tile, column, across, scale, boxes, kind);
            else
                add_taps<PITCH, 2>(sum, job.rows, tile, column, across, scale, boxes, kind);
            column += 3;
        }
    } else {
        add_interpolated(sum, job.rows, Tile<PITCH>(tile), across.x, boxes.edge, size.y, 1,
                         largest_of(lanes, fabsf(size.y - 1)));
    }
}

template <bool DISTANCE>
__device__ static int axis_of(const Forward &job, const tl_ray_view &view, int column)
{
    if (DISTANCE) return view.axis;
    tl_line line = tl_pixel_line(&job.space, &view, column, 0);
    return tl_major_axis(line.direction[0], line.direction[1], 0);
}

template <int PITCH, bool DISTANCE, bool BULK>
__global__ static void __launch_bounds__(TILE_THREADS, 2)
    sweep_planes(const __grid_constant__ Forward job, const __grid_constant__ tl_view_list list,
                 const __grid_constant__ Maps maps)
{
    extern __shared__ __align__(128) float tiles[];
    __shared__ Rectangle parts[PLANES];
    __shared__ Track ends[2 * VIEWS];
    __shared__ bool present[VIEWS];
    __shared__ int2 block_planes;

    /* A warp takes 8 columns of 4 views. */
    const int thread = threadIdx.x, my_column = (thread & 7) + (thread >> 2 & 24),
              my_view = (thread >> 3 & 3) + (thread >> 5 & 4);
    const int columns = (int)job.space.columns, rows = (int)job.space.rows;
    const unsigned across = (columns + COLUMNS - 1) / COLUMNS, groups = (list.count + VIEWS - 1) / VIEWS;
    const int column = blockIdx.x % across * COLUMNS + my_column,
              slot = blockIdx.x / across % groups * VIEWS + my_view;
    const int lowest = blockIdx.x / across / groups * job.rows,
              first_row = job.falling ? rows - 1 - lowest : lowest;
    const tl_ray_view &view = job.views[list.views[min(slot, list.count - 1)]];
    const bool mine =
        column < columns && slot < list.count && axis_of<DISTANCE>(job, view, column) == job.axis;
    if (thread < VIEWS) present[thread] = false;
    if (thread == 0) block_planes = make_int2(job.planes.count, 0);
    if (!__syncthreads_or(mine)) return;

    const Track track = track_of<DISTANCE>(job, view, min(column, columns - 1), first_row);
    const int2 planes = mine ? planes_touched(job, track) : make_int2(0, 0);
    if (my_column % (COLUMNS - 1) == 0) ends[2 * my_view + (my_column > 0)] = track;
    if (planes.x < planes.y) {
        present[my_view] = true;
        atomicMin(&block_planes.x, planes.x);
        atomicMax(&block_planes.y, planes.y);
    }
    __syncthreads();

    float sum[MOST_ROWS] = {};
    auto part_at = [&](int step) {
        Rectangle part = parts[step];
        if (PITCH != WINDOWED_PITCH) part.window = 0;
        return part;
    };
    for (int first = block_planes.x; first < block_planes.y; first += PLANES) {
        int count = min(PLANES, block_planes.y - first);
        if (thread < count) parts[thread] = place_tile<PITCH>(job, ends, present, first + thread);
        stream_tiles<PITCH, STRIP, BULK, SLOTS>(
            job.planes, maps.by_window, tiles, job.tile_rows, count, part_at, [&](int step, unsigned tile) {
                bool touches = first + step >= planes.x && first + step < planes.y;
                unsigned lanes = __ballot_sync(~0U, touches);
                if (touches) add_plane<PITCH, DISTANCE>(sum, job, track, part_at(step), tile, lanes);
            });
        __syncthreads();
    }
    if (!mine) return;
    const RayLengths lengths(job.space, view, job.axis, column, first_row);
    along_column<1, MOST_ROWS>(job.rows, [&](int k) {
        int rise = job.falling ? -k : k;
        if (lowest + k >= rows) return;
        float *pixel = job.projections + ((int64_t)slot * rows + first_row + rise) * columns + column;
        *pixel = fmaf(sum[k], lengths.at(0, rise), job.add ? *pixel : 0);
    });
}

/* Copies the volume to [z][y][x], or if `swap` to [z][x][y], with rows of `pitch`. A block takes 32 x 32
 * voxels. */
__global__ static void copy_planes(const float *volume, int2 size, float *copy, int64_t pitch, bool swap)
{
    __shared__ float square[32][33];
    unsigned across = (size.x + 31) / 32, down = (size.y + 31) / 32;
    int x = blockIdx.x % across * 32, y = blockIdx.x / across % down * 32, lane = threadIdx.x % 32;
    int64_t z = blockIdx.x / across / down;
    for (int i = threadIdx.x / 32; i < 32; i += blockDim.x / 32)
        if (x + lane < size.x && y + i < size.y)
            square[swap ? lane : i][swap ? i : lane] = volume[(z * size.y + y + i) * size.x + x + lane];
    __syncthreads();
    int2 corner = swap ? make_int2(y, x) : make_int2(x, y), extent = swap ? make_int2(size.y, size.x) : size;
    for (int i = threadIdx.x / 32; i < 32; i += blockDim.x / 32)
        if (corner.x + lane < extent.x && corner.y + i < extent.y)
            copy[(z * extent.y + corner.y + i) * pitch + corner.x + lane] = square[i][lane];
}

struct Shape {
    int pitch, rows; /* an index into PITCHES, and detector rows in a block */
};

static int slots_of(const tl_cuda_device *gpu) { return gpu->bulk_copies ? SLOTS : ring_slots(false); }

static int tile_rows(const tl_cuda_device *gpu, Shape shape)
{
    constexpr int BLOCKS_FIT = 96 << 10; /* on a smaller multiprocessor, one block takes it all */
    int budget = gpu->shared_per_multiprocessor < 2 * BLOCKS_FIT
                     ? gpu->shared_per_block
                     : gpu->shared_per_multiprocessor / 2 - RESERVED_BYTES;
    return (budget - STATIC_BYTES) / (slots_of(gpu) * PITCHES[shape.pitch] * 4) / STRIP * STRIP;
}

/* Estimates a block's footprint on the far side of the volume, on a diagonal. False if no tile would serve
 * it. */
static bool choose_shape(const tl_cuda_pair *pair, Shape *shape)
{
    const tl_rays *rays = pair->problem.rays;
    const tl_view_map *map = rays->maps, *next = map + tl_min(1, rays->count - 1);
    const int64_t origin[3] = {}, *size = rays->space.size;
    const double far = tl_box_shadow(map, origin, size).depth.high, *ray = rays->views[0].column_step,
                 *turned = rays->views[next - map].column_step;
    double middle = (double)(rays->space.columns - 1) / 2, height = far / fabs(map->row[2]);
    double width =
        far / hypot(map->column[0] - middle * map->depth[0], map->column[1] - middle * map->depth[1]);
    double turn =
        fabs(atan2(ray[0] * turned[1] - ray[1] * turned[0], ray[0] * turned[0] + ray[1] * turned[1]));
    double columns = M_SQRT2 * (COLUMNS * width + (VIEWS - 1) * turn * (double)tl_max(size[0], size[1]) / 2) +
                     2 * ALIGNMENT;
    *shape = {0, MOST_ROWS};
    while (shape->pitch < 2 && PITCHES[shape->pitch] < columns) shape->pitch++;
    constexpr int SLANT_ROWS = 12; /* by which the columns of a block differ */
    if (MOST_ROWS * height + SLANT_ROWS > tile_rows(pair->gpu, *shape) || rays->space.rows <= DEPTH_STEP)
        shape->rows = DEPTH_STEP;
    constexpr double RARE_EXCESS = 1.2; /* only the volume's far corners are as wide as the estimate */
    return columns <= RARE_EXCESS * PITCHES[2] &&
           shape->rows * height + SLANT_ROWS <= tile_rows(pair->gpu, *shape);
}

static bool suits(const tl_cuda_pair *pair)
{
    Shape shape;
    return pair->problem.options.model <= TL_MODEL_DISTANCE &&
           pair->problem.rays->ray_class <= TL_RAYS_UPRIGHT && choose_shape(pair, &shape);
}

/* The state is room for one copy of the volume, which the two axes use in turn. */
static tl_status create(const tl_cuda_pair *pair, void **state, tl_error *error)
{
    const int64_t *size = pair->problem.rays->space.size;
    return tl_cuda_allocate(pair->context,
                            tl_round_up(size[0], ALIGNMENT) * tl_round_up(size[1], ALIGNMENT) * size[2] * 4,
                            state, error);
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

/* A fan holds its view's axis, and the other only if one of its edges does. */
static bool uses_axis(const tl_cuda_pair *pair, const int64_t *views, int64_t count, int axis)
{
    const tl_rays *rays = pair->problem.rays;
    for (int64_t i = 0; i < count; i++) {
        const tl_ray_view *view = &rays->views[views[i]];
        if (view->axis == axis) return true;
        for (int end = 0; end < 2 && pair->problem.options.model == TL_MODEL_JOSEPH; end++) {
            tl_line line = tl_pixel_line(&rays->space, view, (double)(end * (rays->space.columns - 1)), 0);
            if (tl_major_axis(line.direction[0], line.direction[1], 0) == axis) return true;
        }
    }
    return false;
}

static tl_status sweep_axis(const tl_cuda_pair *pair, float *copy, const tl_application *use, int axis,
                            Shape shape, tl_error *error)
{
    const tl_cuda_device *gpu = pair->gpu;
    const tl_ray_space space = pair->problem.rays->space;
    const int64_t *size = space.size, pitch = tl_round_up(size[!axis], ALIGNMENT);
    Images planes = {use->volume, pitch * size[axis], pitch, (int)size[!axis], (int)size[2], (int)size[axis]};
    if (axis == 0 || pitch != size[0] || (uintptr_t)use->volume % 16 != 0) {
        TL_CUDA(launch(gpu, copy_planes, tl_ceil_div(size[0], 32) * tl_ceil_div(size[1], 32) * size[2], 256,
                       0, use->volume, make_int2((int)size[0], (int)size[1]), copy, pitch, axis == 0));
        planes.data = copy;
    }
    Maps maps = {};
    TL_CUDA(map_images(gpu, planes, PITCHES[shape.pitch], STRIP, maps.by_window));
    for (int columns = WINDOW_STEP;
         PITCHES[shape.pitch] == WINDOWED_PITCH && columns < WINDOWED_PITCH && columns <= planes.columns;
         columns += WINDOW_STEP)
        TL_CUDA(map_windows(gpu, planes, columns, PITCHES[shape.pitch], STRIP,
                            &maps.by_window[columns / WINDOW_STEP]));
    bool distance = pair->problem.options.model == TL_MODEL_DISTANCE;
    auto kernel =
        gpu->bulk_copies ? kernel_for<true>(distance, shape.pitch) : kernel_for<false>(distance, shape.pitch);
    for (int64_t first = 0; first < use->count; first += TL_MAX_BATCH) {
        tl_view_list list = tl_list_views(use, first, TL_MAX_BATCH);
        if (!uses_axis(pair, use->views + first, list.count, axis)) continue;
        Forward job = {space,
                       pair->views,
                       planes,
                       use->projections + first * space.rows * space.columns,
                       axis,
                       shape.rows,
                       tile_rows(gpu, shape),
                       rows_fall(pair),
                       use->add};
        int64_t blocks = tl_ceil_div(space.columns, COLUMNS) * tl_ceil_div(list.count, VIEWS) *
                         tl_ceil_div(space.rows, shape.rows);
        TL_CUDA(launch(gpu, kernel, blocks, TILE_THREADS,
                       slots_of(gpu) * job.tile_rows * PITCHES[shape.pitch] * 4, job, list, maps));
    }
    return TL_OK;
}

static tl_status run(const tl_cuda_pair *pair, void *state, const tl_application *use, tl_error *error)
{
    Shape shape;
    choose_shape(pair, &shape);
    if (use->shape > 0) shape = {(use->shape - 1) / 2, use->shape % 2 ? MOST_ROWS : DEPTH_STEP};
    for (int axis = 0; axis < 2; axis++)
        if (uses_axis(pair, use->views, use->count, axis))
            TL_TRY(sweep_axis(pair, (float *)state, use, axis, shape, error));
    return TL_OK;
}

static void destroy(void *state) { cudaFree(state); }

static const char *const SHAPES[] = {"by the geometry",         "32 rows, tiles 80 wide",
                                     "16 rows, tiles 80 wide",  "32 rows, tiles 112 wide",
                                     "16 rows, tiles 112 wide", "32 rows, tiles 144 wide",
                                     "16 rows, tiles 144 wide", NULL};
const tl_cuda_operator tl_cuda_upright_forward = {
    "shared memory, planes", SHAPES, suits, create, run, destroy, false};
