/* The public calls that reconstruct into an array. */
#include "io/reader.h"
#include "stream/slabs.h"

static tl_status import_volume(const tl_slab_job *job, const tl_array *theirs, tl_array *ours,
                               tl_error *error)
{
    const int64_t *size = job->grid.size;
    return tl_import_result(job->context, theirs, 0, (int64_t[]){size[2], size[1], size[0]}, "the volume",
                            ours, error);
}

static tl_status fill_in_slabs(tl_slab_job *job, const tl_array *volume, tl_report *report, tl_error *error)
{
    tl_context *context = job->context;
    tl_array_end target = {.array = *volume};
    job->in_place = target.array.device != TL_HOST ||
                    (context->device == TL_HOST && !context->next && tl_array_is_contiguous(&target.array));
    TL_TRY(tl_cut_slabs(job, NULL, false, error));
    TL_TRY(tl_pool_create(tl_pool_size(context->pool), &target.pool, error));
    tl_sink sink = {.user = &target, .take = tl_write_array};
    if (job->in_place) sink.in_place = target.array;
    const tl_status status = tl_run_slabs(job, &sink, report, error);
    tl_pool_free(target.pool);
    return status;
}

tl_status tl_reconstruct_dataset(tl_context *context, const tl_dataset_info *data, const tl_grid *grid,
                                 const tl_array *volume, const tl_reconstruct_options *options,
                                 tl_report *report, tl_error *error)
{
    tl_slab_job job = {.context = context};
    tl_inputs inputs = {0};
    tl_array ours;
    tl_report done;
    tl_status status = tl_open_slab_job(&job, data, grid, options, error);
    if (status == TL_OK) status = tl_watch_dataset(&inputs, &job.data, error);
    if (status == TL_OK) status = import_volume(&job, volume, &ours, error);
    if (status == TL_OK) status = fill_in_slabs(&job, &ours, &done, error);
    if (status == TL_OK) tl_export_sized(report, &done);
    tl_close_slab_job(&job);
    return tl_end_watch(&inputs, status, error);
}

static bool needs_slabs(const tl_slab_job *job)
{
    enum { COPIES = 6 };              /* of the projections as floats, at the very most */
    enum { SMALL_BYTES = 256 << 20 }; /* not worth asking about */
    tl_context *context = job->context;
    const tl_measurement *measured = &job->measured;
    const tl_array *inputs[] = {&measured->projections, &measured->flats, &measured->darks};
    for (int i = 0; i < 3; i++)
        if (inputs[i]->data && inputs[i]->device != TL_HOST) return false;
    if (context->next) return true;
    int64_t bytes =
        (COPIES * tl_element_count(measured->projections.shape) + tl_element_count(job->grid.size)) *
        (int64_t)sizeof(float);
    return (context->memory || bytes > SMALL_BYTES) && bytes > tl_context_device_budget(context);
}

static tl_status fill_from_arrays(tl_slab_job *job, const tl_array *theirs, tl_report *report,
                                  tl_error *error)
{
    tl_array volume;
    TL_TRY(import_volume(job, theirs, &volume, error));
    TL_TRY(tl_settle_air(job->context, &job->measured, error));
    if (!needs_slabs(job)) {
        TL_TRY(tl_cut_in_memory(job, &volume, error));
        return tl_run_in_memory(job, &volume, report, error);
    }
    TL_TRY(tl_plan_fbp(job->corrections.scan, &job->grid, &job->options, &job->fbp_plan, error));
    tl_warn_of_missing_rays(job->context, &job->fbp_plan.field, &job->grid, job->options.mask);
    return fill_in_slabs(job, &volume, report, error);
}

tl_status tl_reconstruct(tl_context *context, const tl_scan *scan, const tl_grid *grid,
                         const tl_array *projections, const tl_array *volume,
                         const tl_reconstruct_options *options, tl_report *report, tl_error *error)
{
    tl_slab_job job = {.context = context};
    tl_report done;
    tl_status status = tl_open_array_job(&job, scan, grid, projections, options, error);
    if (status == TL_OK) status = fill_from_arrays(&job, volume, &done, error);
    if (status == TL_OK) tl_export_sized(report, &done);
    tl_close_slab_job(&job);
    return status;
}
