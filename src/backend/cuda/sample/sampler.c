/* Picks a layout and a kernel for each call on a sampler, and owns the image's copies. */
#include "backend/cuda/sample/sampler.h"

#include "backend/grid_sampling.h"
#include "core/memory.h"

#include <stdlib.h>
#include <strings.h>

const char *const TL_LAYOUT_NAMES[] = {"linear", "tiles", "sorted", "cells", "auto"};

/* TL_LAYOUT_AUTO + 1 for a name that is none of them. */
static int find_layout(const char *name)
{
    int layout = 0;
    while (layout <= TL_LAYOUT_AUTO && strcasecmp(name, TL_LAYOUT_NAMES[layout]) != 0) layout++;
    return layout;
}

tl_status tl_hold_bytes(tl_context *context, tl_buffer *buffer, int64_t bytes, tl_error *error)
{
    tl_array array = tl_host_array(NULL, TL_UINT8, 1, 1, bytes);
    return tl_buffer_hold(context, context->device, buffer, &array, error);
}

static void destroy(void *state)
{
    tl_cuda_sampler_state *self = state;
    if (!self) return;
    cudaFree(self->sorting.memory);
    cudaFree(self->cells.memory);
    for (int channel = 0; channel < TL_MAX_CHANNELS; channel++) {
        if (self->textures.of[channel]) cudaDestroyTextureObject(self->textures.of[channel]);
        if (self->surfaces[channel]) cudaDestroySurfaceObject(self->surfaces[channel]);
        if (self->arrays[channel]) cudaFreeArray(self->arrays[channel]);
    }
    free(self->tune_cache);
    free(self);
}

static tl_status find_texture_mode(tl_cuda_sampler_state *self, tl_error *error)
{
    static const enum cudaDeviceAttr limits[] = {cudaDevAttrMaxSurface3DWidth, cudaDevAttrMaxSurface3DHeight,
                                                 cudaDevAttrMaxSurface3DDepth};
    const tl_sampling *problem = &self->problem;
    self->has_texture_mode =
        problem->precision == TL_PRECISION_TEXTURE && problem->interpolation == TL_INTERPOLATION_LINEAR;
    for (int axis = 0; axis < 3 && self->has_texture_mode; axis++) {
        int longest = 0;
        TL_CUDA(cudaDeviceGetAttribute(&longest, limits[axis], self->context->device));
        self->has_texture_mode = tl_texture_length(problem, axis) <= longest;
    }
    return TL_OK;
}

static tl_status create(tl_context *context, const tl_sampling *problem, void **state, tl_sampler_info *info,
                        tl_error *error)
{
    const int wanted = find_layout(problem->layout);
    if (wanted > TL_LAYOUT_AUTO)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "the device %s has no layout \"%s\": use auto, linear, tiles, sorted or cells",
                       context->info.name, problem->layout);
    tl_cuda_sampler_state *self = *state = tl_allocate(1, sizeof *self, error);
    if (!self) return TL_ERROR_MEMORY;
    self->context = context;
    self->info = info;
    self->problem = *problem;
    self->wanted = (tl_layout)wanted;
    info->layout = TL_LAYOUT_NAMES[TL_LAYOUT_LINEAR];
    info->kernel = "direct reads";
    if (problem->tune_cache) {
        self->tune_cache = tl_allocate((int64_t)strlen(problem->tune_cache) + 1, 1, error);
        if (!self->tune_cache) return TL_ERROR_MEMORY;
        memcpy(self->tune_cache, problem->tune_cache, strlen(problem->tune_cache));
    }
    TL_CUDA(cudaDeviceGetAttribute(&self->cache_bytes, cudaDevAttrL2CacheSize, context->device));
    return find_texture_mode(self, error);
}

static tl_status load(void *state, const tl_field *image, tl_error *error)
{
    (void)error;
    tl_cuda_sampler_state *self = state;
    self->image = *image;
    self->cells_are_fresh = self->textures_are_fresh = false;
    return TL_OK;
}

static tl_status create_texture(tl_cuda_sampler_state *self, int channel, tl_error *error)
{
    const tl_sampling *problem = &self->problem;
    const struct cudaChannelFormatDesc format = {.x = 32, .f = cudaChannelFormatKindFloat};
    const struct cudaExtent extent = {(size_t)tl_texture_length(problem, 0),
                                      (size_t)tl_texture_length(problem, 1),
                                      (size_t)tl_texture_length(problem, 2)};
    if (!self->arrays[channel])
        TL_CUDA(cudaMalloc3DArray(&self->arrays[channel], &format, extent, cudaArraySurfaceLoadStore));
    const struct cudaResourceDesc resource = {.resType = cudaResourceTypeArray,
                                              .res.array.array = self->arrays[channel]};
    const struct cudaTextureDesc reading = {
        .addressMode = {cudaAddressModeClamp, cudaAddressModeClamp, cudaAddressModeClamp},
        .filterMode = cudaFilterModeLinear};
    if (!self->surfaces[channel]) TL_CUDA(cudaCreateSurfaceObject(&self->surfaces[channel], &resource));
    return tl_cuda_check(cudaCreateTextureObject(&self->textures.of[channel], &resource, &reading, NULL),
                         error);
}

static tl_status refresh_textures(const tl_sampler_call *call, tl_error *error)
{
    tl_cuda_sampler_state *self = call->sampler;
    for (int channel = 0; channel < self->problem.channels && !self->textures_are_fresh; channel++) {
        if (!self->textures.of[channel]) TL_TRY(create_texture(self, channel, error));
        TL_CUDA(tl_launch_fill_texture(self->context->state, &call->job, channel, self->surfaces[channel]));
    }
    self->textures_are_fresh = true;
    return TL_OK;
}

static tl_status refresh_cells(tl_cuda_sampler_state *self, tl_error *error)
{
    const tl_field *image = &self->image;
    if (self->cells_are_fresh) return TL_OK;
    TL_TRY(tl_hold_bytes(self->context, &self->cells,
                         tl_cell_count(image->size) * TL_CELL_SAMPLES * image->channels *
                             (int64_t)tl_type_size(image->type),
                         error));
    TL_CUDA(tl_launch_pack_cells(self->context->state, image, self->cells.memory));
    self->cells_are_fresh = true;
    return TL_OK;
}

/* The texture unit gives no gradients, and has no transpose. */
static bool uses_textures(const tl_sampler_call *call)
{
    return call->sampler->has_texture_mode && !call->spread_to && !call->job.gradients.field.data;
}

bool tl_layout_suits(const tl_sampler_call *call, tl_layout layout)
{
    const tl_sampling *problem = &call->job.problem;
    tl_box_tiling tiling;
    if (layout == TL_LAYOUT_LINEAR) return true;
    if (layout == TL_LAYOUT_SORTED) return tl_can_sort(call);
    if (call->spread_to || uses_textures(call)) return false;
    if (layout == TL_LAYOUT_TILES)
        return tl_fit_boxes(call->sampler->context->state, &call->job, &call->sampler->padding, &tiling);
    return problem->interpolation == TL_INTERPOLATION_LINEAR && tl_cell_count(problem->size) > 0;
}

tl_status tl_run_general(const tl_sampler_call *call, const tl_cuda_sampling *job, tl_error *error)
{
    const tl_cuda_sampler_state *self = call->sampler;
    const tl_cuda_device *gpu = self->context->state;
    if (call->spread_to) return tl_cuda_check(tl_launch_spread(gpu, job, call->spread_to), error);
    return tl_cuda_check(uses_textures(call) ? tl_launch_read_textures(gpu, job, &self->textures)
                                             : tl_launch_read(gpu, job),
                         error);
}

tl_status tl_run_in_layout(const tl_sampler_call *call, tl_layout layout, tl_error *error)
{
    tl_cuda_sampler_state *self = call->sampler;
    const tl_cuda_device *gpu = self->context->state;
    tl_cuda_sampling job = call->job;
    if (uses_textures(call)) TL_TRY(refresh_textures(call, error));
    const bool automatic = layout == TL_LAYOUT_AUTO;
    tl_box_tiling tiling;
    if ((automatic || layout == TL_LAYOUT_TILES) && !call->spread_to && !uses_textures(call) &&
        tl_fit_boxes(gpu, &job, &self->padding, &tiling) && (!automatic || tl_boxes_pay(&job, &tiling))) {
        self->info->layout = TL_LAYOUT_NAMES[TL_LAYOUT_TILES];
        self->info->kernel = "shared memory";
        return tl_cuda_check(tl_launch_boxes(gpu, &job, &tiling), error);
    }
    if (automatic) layout = tl_can_sort(call) && tl_sorting_pays(call) ? TL_LAYOUT_SORTED : TL_LAYOUT_LINEAR;
    self->info->layout = TL_LAYOUT_NAMES[layout];
    self->info->kernel = call->spread_to       ? "atomic sums"
                         : uses_textures(call) ? "texture unit"
                                               : "direct reads";
    if (call->spread_to) {
        const tl_grid_sampling spreading =
            tl_spreading_of(&job.problem, &job.positions, &job.values, call->spread_to);
        if (layout != TL_LAYOUT_SORTED) return tl_cuda_grid_sample(self->context, &spreading, error);
        TL_CUDA(cudaMemsetAsync(call->spread_to, 0, (size_t)tl_sum_count(&spreading) * sizeof(float),
                                gpu->stream));
    }
    if (layout == TL_LAYOUT_SORTED) return tl_run_sorted(call, automatic, error);
    if (layout == TL_LAYOUT_CELLS) {
        TL_TRY(refresh_cells(self, error));
        job.cells = self->cells.memory;
    }
    return tl_run_general(call, &job, error);
}

static tl_sampler_call describe_call(tl_cuda_sampler_state *self, const tl_positions *positions,
                                     const tl_field *values)
{
    return (tl_sampler_call){
        self,
        {self->problem, (float)self->problem.fill, self->image, .positions = *positions, .values = *values},
        NULL};
}

static tl_status run(const tl_sampler_call *call, tl_error *error)
{
    tl_layout layout = call->sampler->wanted;
    if (layout == TL_LAYOUT_AUTO && call->job.problem.tune) TL_TRY(tl_tune_layout(call, &layout, error));
    if (layout != TL_LAYOUT_AUTO && !tl_layout_suits(call, layout)) layout = TL_LAYOUT_LINEAR;
    return tl_run_in_layout(call, layout, error);
}

static tl_status read_values(void *state, const tl_positions *positions, const tl_field *values,
                             const tl_gradients *gradients, tl_error *error)
{
    tl_sampler_call call = describe_call(state, positions, values);
    if (gradients) call.job.gradients = *gradients;
    return run(&call, error);
}

static tl_status spread(void *state, const tl_positions *positions, const tl_field *values, float *image,
                        tl_error *error)
{
    tl_sampler_call call = describe_call(state, positions, values);
    call.spread_to = image;
    return run(&call, error);
}

static tl_status differentiate(void *state, const tl_positions *positions, const tl_field *weights,
                               double *by_matrix, const tl_field *by_vectors, tl_error *error)
{
    tl_cuda_sampler_state *self = state;
    const tl_cuda_device *gpu = self->context->state;
    tl_sampler_call call = describe_call(self, positions, weights);
    if (by_vectors) call.job.gradients = (tl_gradients){*by_vectors, by_vectors->channel_step};
    if (by_matrix) TL_CUDA(cudaMemsetAsync(by_matrix, 0, sizeof(tl_affine), gpu->stream));
    self->info->layout = TL_LAYOUT_NAMES[TL_LAYOUT_LINEAR];
    self->info->kernel = "direct reads";
    return tl_cuda_check(tl_launch_differentiate(gpu, &call.job, by_matrix), error);
}

static tl_status filter_lines(tl_context *context, const tl_line_filter *filter, const tl_field *from,
                              const tl_field *to, tl_error *error)
{
    return tl_cuda_check(tl_launch_line_filter(context->state, filter, from, to), error);
}

static tl_status lerp(tl_context *context, const tl_lerping *problem, tl_error *error)
{
    return tl_cuda_check(tl_launch_lerp(context->state, problem), error);
}

const tl_sampler_table tl_cuda_sampler = {create,        destroy,      load, read_values,        spread,
                                          differentiate, filter_lines, lerp, tl_cuda_grid_sample};
