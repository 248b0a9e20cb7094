/* Joseph's and the distance-driven projection for an upright detector. A thread owns a run of rows in one
 * column of one view, and a launch takes the rays that cross the planes of one axis. */
#include "backend/cuda/launch.cuh"
#include "backend/cuda/project/upright_forward_direct.cuh"
#include "backend/cuda/project/upright_forward_tiles.cuh"

/* The planes across `axis`, each in one piece and with its zeros. */
static Images copied_planes(const int64_t *size, int axis, const float *copy)
{
    const int64_t pitch = tl_round_up(size[!axis] + ZERO_COLUMNS, ALIGNMENT);
    return {copy, pitch, pitch * (size[2] + 1), (int)size[!axis], (int)size[2], (int)size[axis]};
}

/* A block takes 32 columns of one row of 32 planes. */
__global__ static void copy_planes(const float *volume, int axis, Images planes, float *copy)
{
    __shared__ float square[32][33];
    const unsigned across = (planes.pitch + 31) / 32, down = (planes.count + 31) / 32;
    const int column = blockIdx.x % across * 32, plane = blockIdx.x / across % down * 32,
              lane = threadIdx.x % 32;
    const int64_t z = blockIdx.x / across / down;
    const int2 corner = axis ? make_int2(column, plane) : make_int2(plane, column),
               size =
                   axis ? make_int2(planes.columns, planes.count) : make_int2(planes.count, planes.columns);
    for (int i = threadIdx.x / 32; i < 32; i += blockDim.x / 32)
        square[axis ? i : lane][axis ? lane : i] =
            corner.x + lane < size.x && corner.y + i < size.y && z < planes.rows
                ? volume[(z * size.y + corner.y + i) * size.x + corner.x + lane]
                : 0;
    __syncthreads();
    for (int i = threadIdx.x / 32; i < 32; i += blockDim.x / 32)
        if (column + lane < planes.pitch && plane + i < planes.count)
            copy[(plane + i) * planes.stride + z * planes.pitch + column + lane] = square[i][lane];
}

/* Without tiles, the general kernel is as fast for Joseph's model. Boxes of two voxels and more have no fast
 * loop. */
static bool suits(const tl_cuda_pair *pair)
{
    const tl_rays *rays = pair->problem.rays;
    const tl_model model = pair->problem.options.model;
    if (model > TL_MODEL_DISTANCE || rays->ray_class > TL_RAYS_UPRIGHT) return false;
    for (int axis = 0; axis < 2; axis++)
        if (copied_planes(rays->space.size, axis, NULL).stride > UINT32_MAX) return false;
    return model == TL_MODEL_DISTANCE ? far_footprint(rays).y < 2
                                      : choose_shape(pair, {NULL, rays->count}).views > 1;
}

/* The state is room for one copy of the volume, which the two axes use in turn. */
static tl_status create(const tl_cuda_pair *pair, void **state, tl_error *error)
{
    const int64_t *size = pair->problem.rays->space.size;
    const int64_t voxels =
        tl_max(copied_planes(size, 0, NULL).stride * size[0], copied_planes(size, 1, NULL).stride * size[1]);
    return tl_cuda_allocate(pair->context, voxels * 4, state, error);
}

/* Tiles can come from the volume as it lies. */
static tl_status lay_planes(const tl_cuda_pair *pair, const float *volume, int axis, bool tiled, float *copy,
                            Images *planes, tl_error *error)
{
    const int64_t *size = pair->problem.rays->space.size;
    if (tiled && axis == 1 && size[0] % ALIGNMENT == 0 && (uintptr_t)volume % 16 == 0) {
        *planes = {volume, size[0] * size[1], size[0], (int)size[0], (int)size[2], (int)size[1]};
        return TL_OK;
    }
    *planes = copied_planes(size, axis, copy);
    const int64_t blocks = tl_ceil_div(planes->pitch, 32) * tl_ceil_div(planes->count, 32) * (size[2] + 1);
    return tl_cuda_check(launch(pair->gpu, copy_planes, blocks, 256, 0, volume, axis, *planes, copy), error);
}

static tl_status map_tiles(const tl_cuda_device *gpu, Images planes, int pitch, Maps *maps, tl_error *error)
{
    TL_CUDA(map_images(gpu, planes, pitch, STRIP, maps->by_window));
    for (int columns = WINDOW_STEP; pitch == WINDOWED_PITCH && columns < pitch && columns <= planes.columns;
         columns += WINDOW_STEP)
        TL_CUDA(map_windows(gpu, planes, columns, pitch, STRIP, &maps->by_window[columns / WINDOW_STEP]));
    return TL_OK;
}

static tl_status sweep_axis(const tl_cuda_pair *pair, float *copy, const tl_application *use, int axis,
                            Shape shape, tl_error *error)
{
    const tl_cuda_device *gpu = pair->gpu;
    const tl_ray_space space = pair->problem.rays->space;
    const bool tiled = shape.views > 1, distance = pair->problem.options.model == TL_MODEL_DISTANCE;
    Forward job = {space,           pair->views, {}, NULL, shape, axis, tile_rows(gpu, shape),
                   rows_fall(pair), use->add};
    Maps maps = {};
    TL_TRY(lay_planes(pair, use->volume, axis, tiled, copy, &job.planes, error));
    if (tiled) TL_TRY(map_tiles(gpu, job.planes, PITCHES[shape.pitch], &maps, error));
    const auto sweep =
        gpu->bulk_copies ? kernel_for<true>(distance, shape.pitch) : kernel_for<false>(distance, shape.pitch);
    const int3 block = block_size(shape);
    for (int64_t first = 0; first < use->count; first += TL_MAX_BATCH) {
        const tl_view_list list = tl_list_views(use, first, TL_MAX_BATCH);
        if (!uses_axis(pair, use->views + first, list.count, axis)) continue;
        job.projections = use->projections + first * space.rows * space.columns;
        const int64_t blocks = tl_ceil_div(space.columns, block.x) * tl_ceil_div(list.count, block.y) *
                               tl_ceil_div(space.rows, (int64_t)block.z * shape.rows);
        if (tiled)
            TL_CUDA(launch(gpu, sweep, blocks, TILE_THREADS,
                           slots_of(gpu) * job.tile_rows * PITCHES[shape.pitch] * 4, job, list, maps));
        else
            TL_CUDA(launch(gpu, distance ? read_planes<true> : read_planes<false>, blocks, block.x, 0, job,
                           list));
    }
    return TL_OK;
}

static const Shape FORCED[] = {{8, 32, 0}, {8, 16, 0}, {8, 32, 1}, {8, 16, 1},
                               {8, 32, 2}, {8, 16, 2}, {4, 16, 1}, DIRECT};
static const char *const SHAPES[] = {"by the geometry",
                                     "32 rows, tiles 80 wide",
                                     "16 rows, tiles 80 wide",
                                     "32 rows, tiles 112 wide",
                                     "16 rows, tiles 112 wide",
                                     "32 rows, tiles 144 wide",
                                     "16 rows, tiles 144 wide",
                                     "4 views, tiles 112 wide",
                                     "no tiles",
                                     NULL};

static tl_status run(const tl_cuda_pair *pair, void *state, const tl_application *use, tl_error *error)
{
    const Shape shape =
        use->shape > 0 ? FORCED[use->shape - 1] : choose_shape(pair, {use->views, use->count});
    for (int axis = 0; axis < 2; axis++)
        if (uses_axis(pair, use->views, use->count, axis))
            TL_TRY(sweep_axis(pair, (float *)state, use, axis, shape, error));
    return TL_OK;
}

static void destroy(void *state) { cudaFree(state); }

const tl_cuda_operator tl_cuda_upright_forward = {
    "shared memory, planes", SHAPES, suits, create, run, destroy, false};
