#include "ops/project/projector.h"

#include "core/memory.h"
#include "geometry/grid.h"
#include "ops/project/warped.h"

#include <stdlib.h>

static const double FEWEST_SAMPLES = 0.125, MOST_SAMPLES = 32;

static tl_status check_options(const tl_projector *plan, const tl_projector_options *options, tl_error *error)
{
    if (options->interpolation == TL_INTERPOLATION_CUBIC)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "projectors have no cubic interpolation: use linear or nearest");
    if ((unsigned)options->model > TL_MODEL_WARPED || (unsigned)options->precision > TL_PRECISION_TEXTURE ||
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
    return TL_OK;
}

/* An upright detector repays the remapping only with more pixels than the virtual one and its margins. Pixels
 * that are rolled far lose their shape in its two passes, and there Joseph's model is closer. */
tl_status tl_choose_model(const tl_rays *rays, const tl_scan *scan, const tl_grid *grid, const tl_grid *slab,
                          tl_model *model, tl_virtual_detector *detector, tl_error *error)
{
    enum { FEWEST_ROWS = 16, LEAST_FINENESS = 2 };
    const double most_shear = 0.5;
    const tl_ray_space *space = &rays->space;
    const bool planar = space->rows == 1 && space->size[2] == 1,
               may_gain = !rays->standing || (space->cone && space->rows >= FEWEST_ROWS);
    *detector = (tl_virtual_detector){0};
    if (!space->clip && !planar && (*model == TL_MODEL_WARPED || (*model == TL_MODEL_AUTO && may_gain)))
        TL_TRY(tl_lay_virtual_detector(detector, scan, grid, slab, error));
    if (*model == TL_MODEL_AUTO)
        *model = detector->fits && (rays->standing ? detector->fineness >= LEAST_FINENESS
                                                   : detector->shear <= most_shear)
                     ? TL_MODEL_WARPED
                     : tl_positive_model(rays);
    if (*model == TL_MODEL_DISTANCE && !rays->standing)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "the distance model needs an upright detector without roll or tilt, and a fan under "
                       "about 70 degrees: use joseph");
    if (*model == TL_MODEL_WARPED && !detector->fits)
        return TL_FAIL(
            error, TL_ERROR_INPUT,
            "the warped model needs a flat detector that clips no ray, more than one row or slice, and "
            "rays that meet the volume within 60 degrees of level and in a fan under about 80: use joseph");
    return TL_OK;
}

tl_status tl_projector_state_problem(tl_projector *plan, const tl_scan *scan, const tl_grid *grid,
                                     const tl_projector_options *options, tl_error *error)
{
    plan->problem = (tl_projection){&plan->rays, tl_projector_defaults(), scan->options.views};
    TL_TRY(tl_import_sized(&plan->problem.options, options, error));
    TL_TRY(tl_rays_init(&plan->rays, scan, grid, error));
    TL_TRY(check_options(plan, &plan->problem.options, error));
    plan->all_views = tl_allocate(plan->rays.count, sizeof *plan->all_views, error);
    if (!plan->all_views) return TL_ERROR_MEMORY;
    for (int64_t view = 0; view < plan->rays.count; view++) plan->all_views[view] = view;
    plan->grid = *grid;
    plan->info = tl_projector_info_defaults();
    plan->info.model = tl_positive_model(&plan->rays);
    return TL_OK;
}

static tl_status start_kernels(tl_projector *plan, tl_virtual_detector *detector, tl_error *error)
{
    plan->info.model = plan->problem.options.model;
    tl_context_enter(plan->context);
    const tl_status status =
        plan->info.model == TL_MODEL_WARPED
            ? tl_start_warped(plan, detector, error)
            : plan->kernels->create(plan->context, &plan->problem, &plan->state, &plan->info, error);
    tl_context_leave(plan->context);
    return status;
}

static tl_status start(tl_projector *plan, const tl_scan *scan, const tl_grid *grid, const tl_grid *slab,
                       double slab_offset, const tl_projector_options *options, tl_error *error)
{
    TL_TRY(tl_projector_state_problem(plan, scan, slab, options, error));
    plan->rays.space.slab_offset = slab_offset;
    if (plan->context->device != TL_HOST && plan->problem.options.model != TL_MODEL_SAMPLED)
        TL_TRY(tl_scan_copy(scan, &plan->scan, error));
    tl_virtual_detector detector;
    tl_status status =
        tl_choose_model(&plan->rays, scan, grid, slab, &plan->problem.options.model, &detector, error);
    if (status == TL_OK) status = start_kernels(plan, &detector, error);
    tl_virtual_detector_free(&detector);
    return status;
}

static tl_status create(tl_context *context, const tl_scan *scan, const tl_grid *grid, const tl_grid *slab,
                        double slab_offset, const tl_projector_options *options, tl_projector **projector,
                        tl_error *error)
{
    *projector = NULL;
    if (!context || !scan || !grid)
        return TL_FAIL(error, TL_ERROR_INPUT, "a projector needs a context, a scan and a grid");
    tl_projector *plan = tl_allocate(1, sizeof *plan, error);
    if (!plan) return TL_ERROR_MEMORY;
    plan->context = context;
    plan->kernels = context->backend->projector;
    tl_status status = start(plan, scan, grid, slab, slab_offset, options, error);
    if (status == TL_OK)
        *projector = plan;
    else
        tl_projector_free(plan);
    return status;
}

tl_status tl_projector_create(tl_context *context, const tl_scan *scan, const tl_grid *grid,
                              const tl_projector_options *options, tl_projector **projector, tl_error *error)
{
    return create(context, scan, grid, grid, 0, options, projector, error);
}

tl_status tl_projector_create_for_slab(tl_context *context, const tl_scan *scan, const tl_grid *grid,
                                       tl_region slab, const tl_projector_options *options,
                                       tl_projector **projector, tl_error *error)
{
    tl_grid part = *grid;
    double middle[3];
    for (int axis = 0; axis < 3; axis++) {
        part.size[axis] = slab.shape[2 - axis];
        middle[axis] = (double)slab.start[2 - axis] + (double)(part.size[axis] - 1) / 2;
        part.centre[axis] = tl_grid_position(grid, axis, middle[axis]);
    }
    return create(context, scan, grid, &part, (double)(grid->size[2] - 1) / 2 - middle[2], options, projector,
                  error);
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
