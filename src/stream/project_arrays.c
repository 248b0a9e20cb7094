/* A projector between two arrays: in one piece, or in tiles if host arrays pass a GPU's budget. */
#include "stream/project_arrays.h"

#include "geometry/scan.h"
#include "ops/project/apply.h"
#include "stream/projector_stage.h"

/* Forward kernels keep the volume in another order, and adjoints a batch of views. The warped model
 * takes half of that batch for its own images, and an eighth of the volume. */
int64_t tl_plan_bytes(int64_t voxels, int64_t views, int64_t pixels)
{
    return (voxels + voxels / 4 + tl_min(views, TL_MAX_BATCH) * pixels) * (int64_t)sizeof(float);
}

static tl_projector_stage stage_of(const tl_projector *plan, bool forward, int64_t bytes)
{
    return (tl_projector_stage){
        {plan->context, 1, .budget = {bytes, bytes}}, plan->scan,         &plan->grid,
        .projector = plan->problem.options,           .forward = forward, .writes_rows = true};
}

tl_status tl_keep_to_slabs(tl_projector *plan, const tl_scan *scan, int64_t bytes, int64_t *slabs,
                           tl_error *error)
{
    if (!plan->scan) TL_TRY(tl_scan_copy(scan, &plan->scan, error));
    plan->slab_bytes = bytes;
    tl_projector_stage stage = stage_of(plan, true, bytes);
    const tl_status status = tl_plan_projector_stage(&stage, error);
    *slabs = stage.slabs;
    tl_rays_free(&stage.rays);
    return status;
}

static tl_status run_items(const tl_projector_stage *stage, const tl_projector_call *call,
                           tl_array_end ends[2], tl_progress_span progress, tl_error *error)
{
    const int64_t items = call->volume.items;
    for (int64_t item = 0; item < items; item++) {
        tl_report unused;
        ends[!call->forward].array = tl_item_of(&call->volume, item);
        ends[call->forward].array = tl_item_of(&call->projections, item);
        TL_TRY(tl_run_projector_stage(stage, (tl_feed){&ends[0], tl_read_array},
                                      &(tl_sink){&ends[1], .take = tl_write_array},
                                      tl_part_of_span(progress, item, item + 1, items), &unused, error));
    }
    return TL_OK;
}

static tl_status run_in_slabs(const tl_projector *plan, const tl_projector_call *call, tl_error *error)
{
    tl_context *context = plan->context;
    tl_projector_stage stage = stage_of(
        plan, call->forward, plan->slab_bytes ? plan->slab_bytes : tl_context_device_budget(context));
    tl_array_end ends[2] = {[1].add = call->use.add};
    tl_scan *subset = NULL;
    if (call->use.views != plan->all_views)
        TL_TRY(tl_views_of_scan(plan->scan, call->use.views, call->use.count, &subset, error));
    if (subset) stage.scan = subset;
    tl_status status = tl_plan_projector_stage(&stage, error);
    for (int i = 0; i < 2 && status == TL_OK; i++)
        status = tl_pool_create(tl_pool_size(context->pool), &ends[i].pool, error);
    if (status == TL_OK) status = run_items(&stage, call, ends, plan->progress, error);
    for (int i = 0; i < 2; i++) tl_pool_free(ends[i].pool);
    tl_rays_free(&stage.rays);
    tl_scan_free(subset);
    return status;
}

static bool passes_the_budget(const tl_projector *plan, const tl_projector_call *call)
{
    enum { SMALL_BYTES = 64 << 20 }; /* not worth asking about */
    if (!plan->scan || call->volume.first.device != TL_HOST || call->projections.first.device != TL_HOST)
        return false;
    const tl_ray_space *space = &plan->rays.space;
    const int64_t voxels = tl_element_count(space->size), pixels = space->rows * space->columns,
                  held = plan->volume.device.bytes + plan->projections.device.bytes,
                  arrays = (voxels + call->use.count * pixels) * (int64_t)sizeof(float),
                  bytes = arrays + tl_plan_bytes(voxels, call->use.count, pixels);
    return bytes > SMALL_BYTES && held < arrays && bytes - held > tl_context_device_budget(plan->context);
}

static tl_status apply(tl_projector *plan, bool forward, const tl_array *volume, const tl_array *projections,
                       const tl_apply_options *options, tl_error *error)
{
    if (!plan) return TL_FAIL(error, TL_ERROR_INPUT, "no projector was given");
    if (plan->progress.progress)
        return TL_FAIL(error, TL_ERROR_INPUT, "a projector cannot be used by its own progress function");
    tl_apply_options given = tl_apply_defaults();
    tl_projector_call call = {.forward = forward};
    TL_TRY(tl_import_sized(&given, options, error));
    TL_TRY(tl_check_projector_call(plan, volume, projections, &given, &call, error));
    plan->progress = (tl_progress_span){given.progress, given.progress_user, 0, 1};
    const tl_status status = plan->slab_bytes || passes_the_budget(plan, &call)
                                 ? run_in_slabs(plan, &call, error)
                                 : tl_run_projector_call(plan, &call, error);
    plan->progress.progress = NULL;
    return status;
}

tl_status tl_project(tl_projector *projector, const tl_array *volume, const tl_array *projections,
                     const tl_apply_options *options, tl_error *error)
{
    return apply(projector, true, volume, projections, options, error);
}

tl_status tl_backproject(tl_projector *projector, const tl_array *projections, const tl_array *volume,
                         const tl_apply_options *options, tl_error *error)
{
    return apply(projector, false, volume, projections, options, error);
}
