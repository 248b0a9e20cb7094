#include "ops/project/warped.h"

#include "backend/remapping.h"
#include "core/memory.h"

#include <stdlib.h>

typedef struct warped {
    tl_context *context;
    tl_virtual_detector detector;
    tl_rays rays;
    void *distance;             /* the back end's state */
    int64_t pixels;             /* of a real view */
    int64_t batch, short_batch; /* views on the virtual detector, and between the two passes */
    tl_buffer maps, images;
} warped;

static int64_t virtual_pixels(const warped *self)
{
    return self->detector.scan.options.rows * self->detector.scan.options.columns;
}

static int64_t pixels_between(const warped *self)
{
    return self->detector.most_lines * self->detector.scan.options.columns;
}

/* Batches are long enough to repay the kernels' pass over the volume, and short ones stay in a GPU's cache.
 */
static void size_batches(warped *self)
{
    enum { USUAL_PIXELS = 192 << 20, CACHED_PIXELS = 8 << 20 };
    const int64_t views = tl_min(self->rays.count, TL_MAX_BATCH),
                  room = tl_warped_floats(tl_element_count(self->rays.space.size), self->rays.count,
                                          self->pixels);
    self->short_batch = tl_clamp(tl_min(CACHED_PIXELS, room / 8) / pixels_between(self), 1, views);
    self->batch = tl_clamp(tl_min(USUAL_PIXELS, room - room / 8) / virtual_pixels(self), 1, views);
}

static tl_status take_memory(warped *self, tl_error *error)
{
    if (self->images.memory) return TL_OK;
    tl_context *context = self->context;
    const int64_t floats = 2 * self->rays.count * (int64_t)(sizeof(tl_line_maps) / sizeof(float));
    const tl_array maps =
        tl_contiguous_array(self->detector.passes[0], TL_FLOAT32, TL_HOST, (int64_t[]){1, 1, floats});
    tl_array copy = maps, images = maps;
    images.shape[2] = self->batch * virtual_pixels(self) + self->short_batch * pixels_between(self);
    TL_TRY(tl_buffer_hold(context, context->device, &self->maps, &copy, error));
    TL_TRY(context->backend->memory->copy(context, &copy, &maps, error));
    return tl_buffer_hold(context, context->device, &self->images, &images, error);
}

/* Between a batch of virtual views and the real ones. */
static tl_status remap(const warped *self, const tl_application *real, bool adjoint, tl_error *error)
{
    const tl_ray_space *space = &self->rays.space;
    const tl_line_maps *maps = self->maps.memory;
    float *images = self->images.memory, *between = images + self->batch * virtual_pixels(self);
    const int64_t lines = self->detector.most_lines;
    for (int64_t first = 0; first < real->count; first += self->short_batch) {
        const int64_t count = tl_min(self->short_batch, real->count - first);
        const tl_remapping passes[] = {
            {maps, real->views + first, count, images + first * virtual_pixels(self), between,
             virtual_pixels(self), pixels_between(self), space->columns, space->rows, lines,
             .of_columns = true, .adjoint = adjoint},
            {maps + self->rays.count, real->views + first, count, between,
             real->projections + first * self->pixels, pixels_between(self), self->pixels, lines,
             space->columns, self->detector.longest_line, .adjoint = adjoint, .add = real->add}};
        TL_TRY(self->context->backend->remap(self->context, &passes[adjoint], error));
        TL_TRY(self->context->backend->remap(self->context, &passes[!adjoint], error));
    }
    return TL_OK;
}

static tl_status apply(warped *self, const tl_application *use, bool adjoint, tl_error *error)
{
    const tl_projector_table *kernels = self->context->backend->projector;
    TL_TRY(take_memory(self, error));
    const int64_t batch = tl_ceil_div(use->count, tl_ceil_div(use->count, self->batch));
    for (int64_t item = 0; item < use->items; item++)
        for (int64_t first = 0; first < use->count; first += batch) {
            tl_application real = *use;
            real.volume += item * use->volume_stride;
            real.projections += item * use->projection_stride + first * self->pixels;
            real.views += first;
            real.count = tl_min(batch, use->count - first);
            real.items = 1;
            tl_application upright = real;
            upright.projections = self->images.memory;
            upright.add = adjoint && (use->add || first > 0);
            if (!adjoint) TL_TRY(kernels->forward(self->distance, &upright, error));
            TL_TRY(remap(self, &real, adjoint, error));
            if (adjoint) TL_TRY(kernels->back(self->distance, &upright, error));
        }
    return TL_OK;
}

static tl_status forward(void *state, const tl_application *use, tl_error *error)
{
    return apply(state, use, false, error);
}

static tl_status back(void *state, const tl_application *use, tl_error *error)
{
    return apply(state, use, true, error);
}

static void destroy(void *state)
{
    warped *self = state;
    if (!self) return;
    tl_context *context = self->context;
    context->backend->projector->destroy(self->distance);
    tl_buffer_free(context, context->device, &self->maps);
    tl_buffer_free(context, context->device, &self->images);
    tl_rays_free(&self->rays);
    tl_virtual_detector_free(&self->detector);
    free(self);
}

static const char *const *shapes(const void *state, bool of_forward)
{
    const warped *self = state;
    const tl_projector_table *kernels = self->context->backend->projector;
    return kernels->shapes ? kernels->shapes(self->distance, of_forward) : NULL;
}

static const tl_projector_table KERNELS = {NULL, forward, back, destroy, shapes};

tl_status tl_start_warped(tl_projector *plan, tl_virtual_detector *detector, tl_error *error)
{
    tl_context *context = plan->context;
    plan->kernels = &KERNELS;
    warped *self = plan->state = tl_allocate(1, sizeof *self, error);
    if (!self) return TL_ERROR_MEMORY;
    *self = (warped){context, *detector, .pixels = plan->rays.space.rows * plan->rays.space.columns};
    *detector = (tl_virtual_detector){0};
    TL_TRY(tl_virtual_rays(&self->detector, &plan->grid, &self->rays, error));
    size_batches(self);
    tl_projection problem = {&self->rays, plan->problem.options, self->batch};
    problem.options.model = TL_MODEL_DISTANCE;
    return context->backend->projector->create(context, &problem, &self->distance, &plan->info, error);
}
