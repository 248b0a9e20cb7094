/* A projector between two arrays: in one piece, or in tiles if they are on the host and pass a GPU's budget.
 */
#include "stream/project_arrays.h"

#include "ops/project/apply.h"
#include "stream/projector_stage.h"

/* Forward kernels keep the volume in another order, and adjoints a batch of views. */
int64_t tl_plan_bytes(int64_t voxels, int64_t views, int64_t pixels)
{
    return (voxels + voxels / 8 + tl_min(views, TL_MAX_BATCH) * pixels) * (int64_t)sizeof(float);
}

static tl_projector_stage stage_within(tl_context *context, const tl_scan *scan, const tl_grid *grid,
                                       tl_model model, bool forward, int64_t bytes)
{
    tl_projector_stage stage = {{context, 1, .budget = {bytes, bytes}},
                                scan,
                                grid,
                                .projector = tl_projector_defaults(),
                                .forward = forward,
                                .writes_rows = true};
    stage.projector.model = model;
    return stage;
}

static tl_status apply_in_tiles(tl_projector_stage self, const tl_array *volume, const tl_array *projections,
                                const tl_application *use, tl_progress_span progress, tl_error *error)
{
    tl_array_end input = {.array = self.forward ? *volume : *projections},
                 output = {self.forward ? *projections : *volume, .add = use->add};
    const int threads = tl_pool_size(self.setting.context->pool);
    tl_scan *subset = NULL;
    if (use->views) TL_TRY(tl_views_of_scan(self.scan, use->views, projections->shape[0], &subset, error));
    if (subset) self.scan = subset;
    tl_report unused;
    tl_status status = tl_plan_projector_stage(&self, error);
    if (status == TL_OK) status = tl_pool_create(threads, &input.pool, error);
    if (status == TL_OK) status = tl_pool_create(threads, &output.pool, error);
    if (status == TL_OK)
        status =
            tl_run_projector_stage(&self, (tl_feed){&input, tl_read_array},
                                   &(tl_sink){&output, .take = tl_write_array}, progress, &unused, error);
    tl_pool_free(input.pool);
    tl_pool_free(output.pool);
    tl_rays_free(&self.rays);
    tl_scan_free(subset);
    return status;
}

tl_status tl_apply_in_slabs(tl_projector *plan, bool forward, const tl_array *volume,
                            const tl_array *projections, const tl_application *use, int64_t bytes,
                            tl_error *error)
{
    return apply_in_tiles(
        stage_within(plan->context, plan->scan, &plan->grid, plan->info.model, forward, bytes), volume,
        projections, use, plan->progress, error);
}

tl_status tl_apply_within(tl_context *context, const tl_scan *scan, const tl_grid *grid, tl_model model,
                          int64_t bytes, bool forward, const tl_array *volume, const tl_array *projections,
                          const int64_t *views, tl_error *error)
{
    return apply_in_tiles(stage_within(context, scan, grid, model, forward, bytes), volume, projections,
                          &(tl_application){.views = views}, (tl_progress_span){0}, error);
}

tl_status tl_count_slabs_within(tl_context *context, const tl_scan *scan, const tl_grid *grid,
                                tl_model *model, int64_t bytes, int64_t *slabs, tl_error *error)
{
    tl_projector_stage stage = stage_within(context, scan, grid, *model, true, bytes);
    const tl_status status = tl_plan_projector_stage(&stage, error);
    *model = stage.projector.model;
    *slabs = stage.slabs;
    tl_rays_free(&stage.rays);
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

static tl_status run(tl_projector *plan, tl_projector_call *call, tl_error *error)
{
    if (!passes_the_budget(plan, call)) return tl_run_projector_call(plan, call, error);
    const int64_t bytes = tl_context_device_budget(plan->context), items = call->volume.items;
    const tl_progress_span whole = plan->progress;
    for (int64_t item = 0; item < items; item++) {
        plan->progress = tl_part_of_span(whole, item, item + 1, items);
        const tl_array voxels = tl_item_of(&call->volume, item),
                       pixels = tl_item_of(&call->projections, item);
        TL_TRY(tl_apply_in_slabs(plan, call->forward, &voxels, &pixels, &call->use, bytes, error));
    }
    return TL_OK;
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
    tl_context_enter(plan->context);
    tl_status status = run(plan, &call, error);
    tl_context_leave(plan->context);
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
