/* Picks a back projection kernel from the geometry, and owns what it needs. */
#include "backend/cuda/kernels.h"
#include "core/memory.h"

#include <stdlib.h>

typedef enum method { DIRECT, TEXTURE, STAGED, TENSOR } method;

typedef struct backprojector {
    tl_context *context;
    tl_backprojection problem;
    method method;
    bool downwards;  /* slices are taken from the last to the first */
    int64_t skipped; /* slices before the first, which `problem` and the maps count in */
    tl_staged_tiling staged;
    tl_tensor_tiling tensor;
    void *maps, *scratch;
    cudaArray_t layers;
    cudaTextureObject_t texture;
} backprojector;

static void destroy(void *state)
{
    backprojector *self = state;
    if (!self) return;
    tl_cuda_release(self->context, self->maps); /* this also waits for the kernels that read the texture */
    tl_cuda_release(self->context, self->scratch);
    if (self->texture) cudaDestroyTextureObject(self->texture);
    if (self->layers) cudaFreeArray(self->layers);
    free(self);
}

static tl_status create_texture(backprojector *self, tl_error *error)
{
    const tl_backprojection *problem = &self->problem;
    int width = 0, height = 0;
    TL_CUDA(cudaDeviceGetAttribute(&width, cudaDevAttrMaxTexture2DLayeredWidth, self->context->device));
    TL_CUDA(cudaDeviceGetAttribute(&height, cudaDevAttrMaxTexture2DLayeredHeight, self->context->device));
    if (problem->columns > width || problem->rows > height)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "the texture unit takes views of at most %d x %d pixels: use exact precision", width,
                       height);
    struct cudaChannelFormatDesc format = {.x = 32, .f = cudaChannelFormatKindFloat};
    struct cudaExtent extent = {(size_t)problem->columns, (size_t)problem->rows, (size_t)problem->batch};
    TL_CUDA(cudaMalloc3DArray(&self->layers, &format, extent, cudaArrayLayered));
    struct cudaResourceDesc resource = {.resType = cudaResourceTypeArray, .res.array.array = self->layers};
    struct cudaTextureDesc reading = {.addressMode = {cudaAddressModeBorder, cudaAddressModeBorder},
                                      .filterMode = cudaFilterModeLinear};
    return tl_cuda_check(cudaCreateTextureObject(&self->texture, &resource, &reading, NULL), error);
}

static method choose_method(backprojector *self, const tl_backprojection *whole)
{
    if (whole->precision == TL_PRECISION_TEXTURE) return TEXTURE;
    /* Staging pays by sharing a view between slices, and a lone plane has none to share it with. */
    if (tl_max(whole->size[2], whole->whole_slices) == 1) return DIRECT;
    if (whole->map_class == TL_MAPS_SLICES && tl_fit_tensor(whole, &self->tensor)) return TENSOR;
    self->staged = tl_choose_staged_tiling(self->context->state, whole);
    return STAGED;
}

/* The maps as the kernels count slices: in their order, and from `earlier` slices before the first. */
static void count_from(const backprojector *self, int64_t earlier, tl_view_map *maps)
{
    for (int64_t view = 0; view < self->problem.views; view++) {
        tl_view_map *map = &maps[view];
        *map = self->problem.maps[view];
        if (self->downwards) tl_reverse_slices(map, self->problem.size[2]);
        map->column[3] -= (double)earlier * map->column[2];
        map->row[3] -= (double)earlier * map->row[2];
        map->depth[3] -= (double)earlier * map->depth[2];
    }
}

/* Positions are floats from a brick's corner, so a slab takes the very bricks of the whole. */
static void lay_bricks(backprojector *self, tl_view_map *maps)
{
    enum { DEEPEST_BRICK = 64 };
    tl_backprojection whole = self->problem;
    int64_t earlier = 0;
    if (whole.whole_slices && whole.map_class != TL_MAPS_SLICES) {
        earlier =
            self->downwards ? whole.whole_slices - whole.first_slice - whole.size[2] : whole.first_slice;
        whole.size[2] = whole.whole_slices;
        whole.batch = tl_max(whole.batch, whole.whole_batch);
    }
    count_from(self, earlier, maps);
    whole.maps = maps;
    self->method = choose_method(self, &whole);
    self->skipped = earlier % (self->staged.brick_depth ? self->staged.brick_depth : DEEPEST_BRICK);
    count_from(self, self->skipped, maps);
    self->problem.size[2] += self->skipped;
}

/* Runs of voxels share rows only if both advance together, so an upside-down detector turns z around. */
static tl_status prepare_maps(backprojector *self, tl_error *error)
{
    const tl_backprojection *problem = &self->problem;
    tl_view_map *maps = tl_allocate(problem->views, sizeof *maps, error);
    if (!maps) return TL_ERROR_MEMORY;
    self->downwards = problem->map_class == TL_MAPS_UPRIGHT && problem->maps[0].row[2] < 0;
    lay_bricks(self, maps);
    tl_status status =
        tl_cuda_upload(self->context, maps, problem->views * (int64_t)sizeof *maps, &self->maps, error);
    free(maps);
    return status;
}

static const char *kernel_name(const backprojector *self)
{
    if (self->method == TEXTURE) return "texture unit";
    if (self->method == DIRECT) return "direct reads";
    if (self->method == TENSOR)
        return self->tensor.chunks == 1 ? "tensor cores" : "tensor cores, wide voxels";
    if (self->problem.map_class == TL_MAPS_GENERAL) return "shared memory, any detector";
    return self->problem.map_class == TL_MAPS_LEVEL ? "shared memory, rolled detector"
                                                    : "shared memory, upright detector";
}

static tl_status create(tl_context *context, const tl_backprojection *problem, void **state,
                        const char **kernel, tl_error *error)
{
    backprojector *self = tl_allocate(1, sizeof *self, error);
    if (!self) return TL_ERROR_MEMORY;
    *self = (backprojector){.context = context, .problem = *problem};
    tl_status status = prepare_maps(self, error);
    if (status == TL_OK && self->method == TEXTURE) status = create_texture(self, error);
    if (status == TL_OK && self->method == TENSOR)
        status = tl_cuda_allocate(context, self->tensor.scratch_bytes, &self->scratch, error);
    if (status != TL_OK) {
        destroy(self);
        return status;
    }
    *kernel = kernel_name(self);
    *state = self;
    return TL_OK;
}

static tl_status fill_texture(const backprojector *self, const tl_cuda_backprojection *job, tl_error *error)
{
    const tl_cuda_device *gpu = self->context->state;
    struct cudaMemcpy3DParms copy = {
        .srcPtr = {(void *)job->views, (size_t)job->pitch * sizeof(float), (size_t)job->columns,
                   (size_t)job->rows},
        .dstArray = self->layers,
        .extent = {(size_t)job->columns, (size_t)job->rows, (size_t)job->count},
        .kind = cudaMemcpyDeviceToDevice,
    };
    return tl_cuda_check(cudaMemcpy3DAsync(&copy, gpu->stream), error);
}

static tl_status align_views(backprojector *self, tl_cuda_backprojection *job, tl_error *error)
{
    if (job->pitch % 4 == 0 && (uintptr_t)job->views % 16 == 0) return TL_OK;
    int64_t floats = self->problem.batch * job->rows * tl_round_up(job->columns, TL_PITCH_MULTIPLE);
    if (!self->scratch)
        TL_TRY(tl_cuda_allocate(self->context, floats * (int64_t)sizeof(float), &self->scratch, error));
    return tl_cuda_check(tl_launch_align_views(self->context->state, job, self->scratch), error);
}

static tl_status run(void *state, const tl_view_batch *batch, float *volume, bool add, tl_error *error)
{
    backprojector *self = state;
    const tl_cuda_device *gpu = self->context->state;
    const tl_backprojection *problem = &self->problem;
    int64_t slice = problem->size[0] * problem->size[1];
    tl_cuda_backprojection job = {
        .maps = (const tl_view_map *)self->maps + batch->first,
        .views = batch->data,
        .plain = problem->plain,
        .pitch = batch->pitch,
        .count = (int)batch->count,
        .rows = (int)problem->rows,
        .columns = (int)problem->columns,
        .slice_stride = self->downwards ? -slice : slice,
        .size = {(int)problem->size[0], (int)problem->size[1], (int)problem->size[2]},
        .add = add,
        .skipped = (int)self->skipped,
    };
    job.volume = self->downwards ? volume + slice * (problem->size[2] - 1) : volume - slice * self->skipped;
    if (self->method == TENSOR)
        return tl_cuda_check(tl_launch_tensor(gpu, &job, self->tensor, self->scratch), error);
    if (self->method == STAGED) {
        TL_TRY(align_views(self, &job, error));
        return tl_cuda_check(tl_launch_staged(gpu, &job, problem->map_class, self->staged), error);
    }
    if (self->method == TEXTURE) TL_TRY(fill_texture(self, &job, error));
    return tl_cuda_check(tl_launch_direct(gpu, &job, self->texture), error);
}

const tl_backprojector_table tl_cuda_backprojector = {create, run, destroy};
