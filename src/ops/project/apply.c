/* Applies a plan to the caller's arrays: checks them, and brings each item of a batch to the kernels. */
#include "ops/project/apply.h"

#include <inttypes.h>

static tl_status import(const tl_context *context, const tl_array *theirs, int new_axis,
                        const int64_t shape[3], const char *name, tl_batch *ours, tl_error *error)
{
    tl_array item;
    ours->items = 1;
    if (theirs && theirs->axes == 4) {
        ours->items = theirs->shape[0];
        ours->item_stride = theirs->strides[0];
        item = tl_contiguous_array(theirs->data, theirs->type, theirs->device, theirs->shape + 1);
        memcpy(item.strides, theirs->strides + 1, 3 * sizeof *item.strides);
        theirs = &item;
    }
    TL_TRY(tl_import_array(context, theirs, new_axis, name, &ours->first, error));
    if (ours->first.device != TL_HOST &&
        (ours->first.type != TL_FLOAT32 || !tl_array_is_contiguous(&ours->first)))
        return TL_FAIL(error, TL_ERROR_INPUT, "on a GPU, the array for %s must be contiguous float32", name);
    return tl_array_expect_shape(&ours->first, shape, name, error);
}

/* Gives an item a place where the kernels can use it. Its values get as far as the host's floats. */
static tl_status place(tl_context *context, tl_batch *array, int64_t index, bool with_values, tl_error *error)
{
    const tl_array item = array->floats = tl_item_of(array, index);
    if (item.type != TL_FLOAT32 || (context->device == TL_HOST && !tl_array_is_contiguous(&item))) {
        array->floats.type = TL_FLOAT32;
        TL_TRY(tl_buffer_hold(context, TL_HOST, &array->stand_in->floats, &array->floats, error));
        if (with_values) tl_array_copy(context->pool, &array->floats, &item);
    }
    array->on_device = array->floats;
    if (item.device == context->device) return TL_OK;
    TL_TRY(context->backend->memory->wait(context,
                                          error)); /* the last item's kernels may still read the stand-in */
    return tl_buffer_hold(context, context->device, &array->stand_in->device, &array->on_device, error);
}

/* Takes the frames from `first` to before `end`, as far as they exist, between the host and a GPU. */
static tl_status move(tl_context *context, const tl_batch *array, bool to_gpu, int64_t first, int64_t end,
                      tl_error *error)
{
    first = tl_max(first, 0);
    const int64_t count = tl_min(end, array->floats.shape[0]) - first;
    if (array->first.device == context->device || count <= 0) return TL_OK;
    const tl_array host = tl_array_slice(&array->floats, 0, first, count),
                   gpu = tl_array_slice(&array->on_device, 0, first, count);
    return context->backend->memory->copy(context, to_gpu ? &gpu : &host, to_gpu ? &host : &gpu, error);
}

/* `first` is the first frame that is still on the GPU. */
static tl_status take_out(tl_context *context, const tl_batch *array, int64_t index, int64_t first,
                          tl_error *error)
{
    const tl_array item = tl_item_of(array, index);
    if (item.device != context->device) TL_TRY(context->backend->memory->wait(context, error));
    TL_TRY(move(context, array, false, first, INT64_MAX, error));
    if (array->floats.data != item.data) tl_array_copy(context->pool, &item, &array->floats);
    return TL_OK;
}

static tl_status choose_views(const tl_projector *plan, tl_apply_options given, tl_application *use,
                              tl_error *error)
{
    *use = (tl_application){.views = given.views ? given.views : plan->all_views,
                            .count = given.views ? given.view_count : plan->rays.count,
                            .add = given.add,
                            .shape = plan->shape};
    for (int64_t i = 0; given.views && i < given.view_count; i++)
        if (given.views[i] < 0 || given.views[i] >= plan->rays.count)
            return TL_FAIL(error, TL_ERROR_INPUT, "view %" PRId64 " was asked for, but the scan has %" PRId64,
                           given.views[i], plan->rays.count);
    return TL_OK;
}

/* Up to a second's work, but enough views that a run's pass over the volume costs little. */
static int64_t views_between_reports(const tl_projector *plan, const tl_application *use)
{
    const tl_ray_space *space = &plan->rays.space;
    const bool on_host = plan->context->device == TL_HOST;
    const int64_t updates = on_host ? plan->context->info.threads << 31 : (int64_t)1 << 38,
                  fewest = on_host ? 32 : TL_MAX_BATCH;
    const double steps =
                     (double)(space->rows * space->columns) * (double)tl_max(space->size[0], space->size[1]),
                 each = fmax(steps, (double)tl_element_count(space->size)) * (double)use->items;
    return tl_round_up((int64_t)((double)updates / each) + 1, fewest);
}

/* Enough to fill the link, and to outweigh a pass over the volume. */
static int64_t views_between_copies(const tl_ray_space *space)
{
    const int64_t pixels = tl_max(16 << 20, tl_element_count(space->size) / 8);
    return tl_round_up(tl_ceil_div(pixels, space->rows * space->columns), 64);
}

static int64_t views_in_a_run(const tl_projector *plan, const tl_application *use, bool moved)
{
    if (!moved && !plan->progress.progress) return use->count;
    if (plan->run_views) return plan->run_views;
    return tl_min(plan->progress.progress ? views_between_reports(plan, use) : use->count,
                  moved ? views_between_copies(&plan->rays.space) : use->count);
}

/* Kernels are only queued, so on a GPU each run's hide the copies of the runs before and after it. */
static tl_status apply_to_item(tl_projector *plan, bool forward, tl_batch *volume, tl_batch *projections,
                               int64_t item, tl_application use, tl_error *error)
{
    tl_context *context = plan->context;
    const tl_projector_table *kernels = plan->kernels;
    const bool reads_volume = forward || use.add, reads_views = !forward || use.add,
               moved = projections->first.device != context->device;
    const int64_t length = views_in_a_run(plan, &use, moved);
    TL_TRY(place(context, volume, item, reads_volume, error));
    TL_TRY(place(context, projections, item, reads_views, error));
    if (reads_volume) TL_TRY(move(context, volume, true, 0, INT64_MAX, error));
    if (reads_views) TL_TRY(move(context, projections, true, 0, length, error));
    use.volume = volume->on_device.data;
    use.projections = projections->on_device.data;
    int64_t first = 0;
    for (; first < use.count; first += length) {
        tl_application run = use;
        run.views += first;
        run.count = tl_min(length, use.count - first);
        run.projections += first * plan->rays.space.rows * plan->rays.space.columns;
        run.add |= !forward && first > 0;
        if (forward && moved) TL_TRY(context->backend->memory->wait(context, error));
        TL_TRY((forward ? kernels->forward : kernels->back)(plan->state, &run, error));
        if (forward) TL_TRY(move(context, projections, false, first - length, first, error));
        if (reads_views) TL_TRY(move(context, projections, true, first + length, first + 2 * length, error));
        if (plan->progress.progress) TL_TRY(context->backend->memory->wait(context, error));
        if (!tl_report_span(&plan->progress, (double)(first + run.count) / (double)use.count))
            return TL_FAIL(error, TL_CANCELLED, "the projection was stopped");
    }
    return take_out(context, forward ? projections : volume, item, forward ? first - length : 0, error);
}

tl_status tl_check_projector_call(tl_projector *plan, const tl_array *volume, const tl_array *projections,
                                  const tl_apply_options *options, tl_projector_call *call, tl_error *error)
{
    const tl_ray_space *space = &plan->rays.space;
    TL_TRY(choose_views(plan, *options, &call->use, error));
    if (plan->problem.options.maximum && (!call->forward || call->use.add))
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "a maximum along each ray has no transpose, and cannot add to its output");
    call->volume.stand_in = &plan->volume;
    call->projections.stand_in = &plan->projections;
    TL_TRY(import(plan->context, volume, 0, (int64_t[]){space->size[2], space->size[1], space->size[0]},
                  "the volume", &call->volume, error));
    TL_TRY(import(plan->context, projections, 1, (int64_t[]){call->use.count, space->rows, space->columns},
                  "the projections", &call->projections, error));
    if (call->volume.items == call->projections.items && call->volume.items >= 0) return TL_OK;
    return TL_FAIL(error, TL_ERROR_INPUT,
                   "the batch has %" PRId64 " volumes, but %" PRId64 " sets of projections",
                   call->volume.items, call->projections.items);
}

tl_status tl_run_projector_call(tl_projector *plan, tl_projector_call *call, tl_error *error)
{
    tl_batch *volume = &call->volume, *projections = &call->projections;
    tl_application use = call->use;
    const tl_progress_span whole = plan->progress;
    bool all_on_gpu = volume->first.device != TL_HOST && projections->first.device != TL_HOST;
    use.items = all_on_gpu ? volume->items : 1;
    use.volume_stride = volume->item_stride;
    use.projection_stride = projections->item_stride;
    tl_status status = TL_OK;
    tl_context_enter(plan->context);
    for (int64_t item = 0; item < volume->items && status == TL_OK; item += use.items) {
        plan->progress = tl_part_of_span(whole, item, item + use.items, volume->items);
        status = apply_to_item(plan, call->forward, volume, projections, item, use, error);
    }
    tl_context_leave(plan->context);
    return status;
}
