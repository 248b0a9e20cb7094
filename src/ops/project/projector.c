#include "ops/project/projector.h"

#include "core/memory.h"
#include "geometry/grid.h"
#include "geometry/scan.h"

#include <stdlib.h>

static const double FEWEST_SAMPLES = 0.125, MOST_SAMPLES = 32;

static tl_status settle_options(const tl_projector *plan, tl_projector_options *options, tl_error *error)
{
    if (options->interpolation == TL_INTERPOLATION_CUBIC)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "projectors have no cubic interpolation: use linear or nearest");
    if ((unsigned)options->model > TL_MODEL_SAMPLED || (unsigned)options->precision > TL_PRECISION_TEXTURE ||
        (unsigned)options->interpolation > TL_INTERPOLATION_NEAREST)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "the projector's model, precision or interpolation is not a known one");
    if (!(options->samples_per_voxel >= FEWEST_SAMPLES && options->samples_per_voxel <= MOST_SAMPLES))
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "%g samples per voxel were asked for, but the range is %g to %g",
                       options->samples_per_voxel, FEWEST_SAMPLES, MOST_SAMPLES);
    bool texture = options->precision == TL_PRECISION_TEXTURE;
    if (options->model != TL_MODEL_SAMPLED &&
        (texture || options->maximum || options->interpolation != TL_INTERPOLATION_LINEAR))
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "only the sampled model has texture precision, nearest reads or a maximum");
    if (texture && !plan->context->backend->textures)
        return TL_FAIL(error, TL_ERROR_INPUT, "texture precision needs a GPU, but the device is %s",
                       plan->context->info.name);
    if (options->model == TL_MODEL_DISTANCE && !plan->rays.standing)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "the distance model needs an upright detector without roll or tilt, and a fan under "
                       "about 70 degrees: use joseph");
    if (options->model == TL_MODEL_AUTO) options->model = tl_usual_model(&plan->rays);
    return TL_OK;
}

tl_status tl_projector_state_problem(tl_projector *plan, const tl_scan *scan, const tl_grid *grid,
                                     const tl_projector_options *options, tl_error *error)
{
    plan->problem = (tl_projection){&plan->rays, tl_projector_defaults()};
    TL_TRY(tl_import_sized(&plan->problem.options, options, error));
    TL_TRY(tl_rays_init(&plan->rays, scan, grid, error));
    TL_TRY(settle_options(plan, &plan->problem.options, error));
    plan->all_views = tl_allocate(plan->rays.count, sizeof *plan->all_views, error);
    if (!plan->all_views) return TL_ERROR_MEMORY;
    for (int64_t view = 0; view < plan->rays.count; view++) plan->all_views[view] = view;
    plan->grid = *grid;
    plan->info = tl_projector_info_defaults();
    plan->info.model = plan->problem.options.model;
    return TL_OK;
}

static tl_status start(tl_projector *plan, const tl_scan *scan, const tl_grid *grid, double slab_offset,
                       const tl_projector_options *options, tl_error *error)
{
    TL_TRY(tl_projector_state_problem(plan, scan, grid, options, error));
    plan->rays.space.slab_offset = slab_offset;
    if (plan->context->device != TL_HOST && plan->problem.options.model != TL_MODEL_SAMPLED)
        TL_TRY(tl_scan_copy(scan, &plan->scan, error));
    tl_context_enter(plan->context);
    tl_status status = plan->kernels->create(plan->context, &plan->problem, &plan->state, &plan->info, error);
    tl_context_leave(plan->context);
    return status;
}

static tl_status create(tl_context *context, const tl_scan *scan, const tl_grid *grid, double slab_offset,
                        const tl_projector_options *options, tl_projector **projector, tl_error *error)
{
    *projector = NULL;
    if (!context || !scan || !grid)
        return TL_FAIL(error, TL_ERROR_INPUT, "a projector needs a context, a scan and a grid");
    tl_projector *plan = tl_allocate(1, sizeof *plan, error);
    if (!plan) return TL_ERROR_MEMORY;
    plan->context = context;
    plan->kernels = context->backend->projector;
    tl_status status = start(plan, scan, grid, slab_offset, options, error);
    if (status == TL_OK)
        *projector = plan;
    else
        tl_projector_free(plan);
    return status;
}

tl_status tl_projector_create(tl_context *context, const tl_scan *scan, const tl_grid *grid,
                              const tl_projector_options *options, tl_projector **projector, tl_error *error)
{
    return create(context, scan, grid, 0, options, projector, error);
}

tl_status tl_projector_create_for_slab(tl_context *context, const tl_scan *scan, const tl_grid *grid,
                                       int axis, int64_t first, int64_t count,
                                       const tl_projector_options *options, tl_projector **projector,
                                       tl_error *error)
{
    const double middle = (double)first + (double)(count - 1) / 2;
    tl_grid slab = *grid;
    slab.size[axis] = count;
    slab.centre[axis] = tl_grid_position(grid, axis, middle);
    const double offset = axis == 2 ? (double)(grid->size[2] - 1) / 2 - middle : 0;
    return create(context, scan, &slab, offset, options, projector, error);
}

static void free_plan(tl_projector *projector)
{
    if (!projector) return;
    tl_context *context = projector->context;
    tl_context_enter(context);
    context->backend->memory->wait(context, NULL);
    projector->kernels->destroy(projector->state);
    context->backend->memory->release(context, projector->volume.device.memory);
    context->backend->memory->release(context, projector->projections.device.memory);
    tl_context_leave(context);
    free(projector->volume.floats.memory);
    free(projector->projections.floats.memory);
    free(projector->all_views);
    tl_scan_free(projector->scan);
    tl_rays_free(&projector->rays);
    free(projector);
}

void tl_projector_free(tl_projector *projector)
{
    tl_projector *inner = projector ? projector->inner : NULL;
    free_plan(projector);
    free_plan(inner);
}

void tl_projector_describe(const tl_projector *projector, tl_projector_info *info)
{
    tl_export_sized(info, &projector->info);
}
