/* Joseph's and the distance-driven projection for an upright detector: back projection with the roles
 * swapped. A thread owns a run of rows in one column of one view, and a block stages planes of the volume for
 * several neighbouring views. A launch takes the rays that cross the planes of one axis. */
#include "backend/cuda/launch.cuh"
#include "backend/cuda/upright_forward_tracks.cuh"

struct Maps {
    CUtensorMap by_window[WINDOWED_PITCH / WINDOW_STEP];
};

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
              (float)(part.rows - row) - fmaf(job.rows - !DISTANCE, step, at.boxes.edge + 2.001F));
    const bool staged = all_but_idle(idle, (column | (row - 1)) >= 0 && spare > 0);
    if constexpr (DISTANCE) {
        const Loops loops(at, idle);
        if (idle) return;
        if (staged && loops.any)
            return loops.two_columns ? add_footprints<PITCH, 2>(sum, job.rows, address, at, scale, loops)
                                     : add_footprints<PITCH, 3>(sum, job.rows, address, at, scale, loops);
    } else {
        const float drift = largest_in_warp(idle ? 0 : fabsf(step - 1));
        if (idle) return;
        if (staged)
            return add_interpolated(sum, job.rows, Tile<PITCH>(address - 4 * PITCH), at.left,
                                    at.boxes.edge + 1, step, 1, drift);
    }
    add_unstaged(sum, job.rows, job.planes, part.image, voxel, make_float2(at.left, right), at.boxes,
                 DISTANCE ? step : 1, scale);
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
    Walker left(track.left, track.left_slope, block_planes.x),
        bottom(track.bottom, track.bottom_slope, block_planes.x);
    const unsigned first_part = settled(shared_address(parts));
    auto part_at = [&](int step) {
        Rectangle part = ((const Rectangle *)__cvta_shared_to_generic(first_part))[step];
        if (PITCH != WINDOWED_PITCH) part.window = 0;
        return part;
    };
    for (int first = block_planes.x; first < block_planes.y; first += PLANES) {
        int count = min(PLANES, block_planes.y - first);
        if (thread < count) parts[thread] = place_tile<PITCH>(job, ends, present, first + thread);
        stream_tiles<PITCH, STRIP, BULK, SLOTS>(
            job.planes, maps.by_window, tiles, job.tile_rows, count, part_at, [&](int step, unsigned tile) {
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
