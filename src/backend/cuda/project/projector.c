/* Picks the kernels of a matched pair, and owns what they need. */
#include "backend/cuda/project/operators.h"

#include "backend/cuda/project/parallel_beam.h"
#include "backend/cuda/project/ray_kernels.h"
#include "core/memory.h"

#include <stdlib.h>

typedef struct direction {
    const tl_cuda_operator *kernel;
    void *state;
} direction;

typedef struct projector {
    tl_cuda_pair pair;
    direction forward, back;
} projector;

/* From the most special to the one that suits every problem. */
static const tl_cuda_operator *const FORWARD[] = {
    &tl_cuda_fan_forward,
    &tl_cuda_parallel_forward,
    &tl_cuda_upright_forward,
    &tl_cuda_prefix_forward,
    &tl_cuda_ray_texture,
    &tl_cuda_ray_forward,
    NULL,
};
static const tl_cuda_operator *const ADJOINT[] = {
    &tl_cuda_fan_adjoint,    &tl_cuda_parallel_adjoint, &tl_cuda_upright_adjoint,
    &tl_cuda_prefix_adjoint, &tl_cuda_ray_adjoint,      NULL,
};

static void destroy(void *state)
{
    projector *self = state;
    if (!self) return;
    if (self->forward.kernel) self->forward.kernel->destroy(self->forward.state);
    if (self->back.kernel) self->back.kernel->destroy(self->back.state);
    cudaFree((void *)self->pair.views);
    cudaFree((void *)self->pair.maps);
    free(self);
}

static tl_status choose(const tl_cuda_pair *pair, const tl_cuda_operator *const *candidates,
                        direction *chosen, const char **name, tl_error *error)
{
    while (*candidates && !(*candidates)->suits(pair)) candidates++;
    if (!*candidates) return TL_FAIL(error, TL_ERROR_INPUT, "no GPU kernel takes this projector");
    chosen->kernel = *candidates;
    *name = chosen->kernel->name;
    return TL_OK;
}

static tl_status prepare(projector *self, tl_projector_info *info, tl_error *error)
{
    tl_cuda_pair *pair = &self->pair;
    const tl_rays *rays = pair->problem.rays;
    TL_TRY(tl_cuda_upload(pair->context, rays->views, rays->count * (int64_t)sizeof *rays->views,
                          (void **)&pair->views, error));
    TL_TRY(tl_cuda_upload(pair->context, rays->maps, rays->count * (int64_t)sizeof *rays->maps,
                          (void **)&pair->maps, error));
    TL_TRY(choose(pair, FORWARD, &self->forward, &info->forward_kernel, error));
    return choose(pair, ADJOINT, &self->back, &info->back_kernel, error);
}

static tl_status create(tl_context *context, const tl_projection *problem, void **state,
                        tl_projector_info *info, tl_error *error)
{
    projector *self = tl_allocate(1, sizeof *self, error);
    if (!self) return TL_ERROR_MEMORY;
    self->pair = (tl_cuda_pair){.context = context, .gpu = context->state, .problem = *problem};
    tl_status status = prepare(self, info, error);
    if (status == TL_OK)
        *state = self;
    else
        destroy(self);
    return status;
}

static tl_status run(const tl_cuda_pair *pair, direction *chosen, const tl_application *use, tl_error *error)
{
    if (!chosen->state) {
        void *state = NULL;
        tl_status status = chosen->kernel->create(pair, &state, error);
        if (status != TL_OK) {
            chosen->kernel->destroy(state);
            return status;
        }
        chosen->state = state;
    }
    if (chosen->kernel->takes_batches) return chosen->kernel->run(pair, chosen->state, use, error);
    for (int64_t item = 0; item < use->items; item++) {
        tl_application one = *use;
        one.volume += item * use->volume_stride;
        one.projections += item * use->projection_stride;
        TL_TRY(chosen->kernel->run(pair, chosen->state, &one, error));
    }
    return TL_OK;
}

static tl_status forward(void *state, const tl_application *use, tl_error *error)
{
    projector *self = state;
    return run(&self->pair, &self->forward, use, error);
}

static tl_status back(void *state, const tl_application *use, tl_error *error)
{
    projector *self = state;
    return run(&self->pair, &self->back, use, error);
}

static const char *const *shapes(const void *state, bool of_forward)
{
    const projector *self = state;
    return (of_forward ? self->forward : self->back).kernel->shapes;
}

const tl_projector_table tl_cuda_projector = {create, forward, back, destroy, shapes};
