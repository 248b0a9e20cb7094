/* The general back projector, with the caller's own maps. */
#include "core/memory.h"
#include "ops/project/backprojector.h"
#include "ops/sample/staging.h"

#include <inttypes.h>
#include <tomolith/sample.h>

typedef struct blending {
    tl_backprojector plan;
    tl_operand images, volume;
    tl_buffer weighted;
} blending;

static tl_status make_map(const double numbers[12], const int64_t size[3], int64_t index, tl_view_map *map,
                          tl_error *error)
{
    const double nearest_depth = 1e-6, farthest_pixel = 1e9;
    for (int i = 0; i < 12; i++)
        if (!isfinite(numbers[i]))
            return TL_FAIL(error, TL_ERROR_INPUT,
                           "the map of image %" PRId64 " has a number that is not finite", index);
    memcpy(map->column, numbers, sizeof map->column);
    memcpy(map->row, numbers + 4, sizeof map->row);
    memcpy(map->depth, numbers + 8, sizeof map->depth);
    tl_scale_map(map, 1 / tl_linear_form(map->depth, (double)(size[0] - 1) / 2, (double)(size[1] - 1) / 2,
                                         (double)(size[2] - 1) / 2));
    tl_footprint footprint = tl_box_footprint(map, (int64_t[3]){0}, size);
    if (!(footprint.depth.low > nearest_depth && footprint.depth.low <= footprint.depth.high))
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "the map of image %" PRId64 " has a depth of zero within the volume: its centre of "
                       "projection must lie outside",
                       index);
    if (!(fmax(footprint.column.high, footprint.row.high) < farthest_pixel &&
          fmin(footprint.column.low, footprint.row.low) > -farthest_pixel))
        return TL_FAIL(error, TL_ERROR_INPUT, "the volume lands over 10^9 pixels from image %" PRId64, index);
    return TL_OK;
}

static tl_status weigh(blending *work, const double *weights, int64_t first, tl_array *batch, tl_error *error)
{
    tl_context *context = work->plan.context;
    TL_TRY(tl_buffer_hold(context, context->device, &work->weighted, batch, error));
    for (int64_t i = 0; i < batch->shape[0]; i++) {
        if (!(fabs(weights[first + i]) <= FLT_MAX))
            return TL_FAIL(error, TL_ERROR_INPUT, "the weight of image %" PRId64 " is not a finite float",
                           first + i);
        const tl_array image = tl_array_slice(&work->images.on_device, 0, first + i, 1);
        TL_TRY(context->backend->filter->sum_frames(context, &image, (float)weights[first + i],
                                                    tl_array_slice(batch, 0, i, 1).data, false, error));
    }
    return TL_OK;
}

static tl_status add_images(blending *work, const double *weights, tl_error *error)
{
    const tl_backprojection *problem = &work->plan.problem;
    for (int64_t first = 0; first < problem->views; first += problem->batch) {
        tl_array batch =
            tl_array_slice(&work->images.on_device, 0, first, tl_min(problem->batch, problem->views - first));
        if (weights) TL_TRY(weigh(work, weights, first, &batch, error));
        TL_TRY(tl_backprojector_run(&work->plan,
                                    &(tl_view_batch){batch.data, problem->columns, first, batch.shape[0]},
                                    work->volume.on_device.data, error));
    }
    return TL_OK;
}

static tl_status run(blending *work, const tl_array *given_images, const double *maps, const double *weights,
                     tl_precision precision, const tl_array *given_volume, tl_error *error)
{
    tl_backprojector *plan = &work->plan;
    tl_context *context = plan->context;
    tl_array images, volume;
    TL_TRY(tl_import_array(context, given_images, 0, "the images", &images, error));
    TL_TRY(tl_import_array(context, given_volume, 0, "the volume", &volume, error));
    const int64_t count = images.shape[0], size[3] = {volume.shape[2], volume.shape[1], volume.shape[0]};
    plan->maps = tl_allocate(count, sizeof *plan->maps, error);
    if (!plan->maps) return TL_ERROR_MEMORY;
    for (int64_t i = 0; i < count; i++) TL_TRY(make_map(maps + 12 * i, size, i, &plan->maps[i], error));
    /* The special kernels count on what only a scan's maps promise, such as rows that cross the slices. */
    plan->problem = (tl_backprojection){.maps = plan->maps,
                                        .map_class = TL_MAPS_GENERAL,
                                        .plain = true,
                                        .views = count,
                                        .rows = images.shape[1],
                                        .columns = images.shape[2],
                                        .size = {size[0], size[1], size[2]}};
    TL_TRY(tl_backprojector_start(plan, precision, error));
    TL_TRY(tl_operand_begin(context, &work->images, &images, TL_FLOAT32, TL_OPERAND_READ | TL_OPERAND_PACKED,
                            "the images", error));
    TL_TRY(tl_operand_begin(context, &work->volume, &volume, TL_FLOAT32, TL_OPERAND_PACKED, "the volume",
                            error));
    TL_TRY(add_images(work, weights, error));
    TL_TRY(context->backend->memory->wait(context, error));
    return tl_operand_finish(context, &work->volume, error);
}

tl_status tl_blend(tl_context *context, const tl_array *images, const double *maps, const double *weights,
                   tl_precision precision, const tl_array *volume, tl_error *error)
{
    if (!context || !maps) return TL_FAIL(error, TL_ERROR_INPUT, "a blend needs a context and maps");
    blending work = {.plan = {.context = context}};
    tl_context_enter(context);
    tl_status status = run(&work, images, maps, weights, precision, volume, error);
    tl_backprojector_free(&work.plan);
    context->backend->memory->release(context, work.weighted.memory);
    tl_operand_free(context, &work.images);
    tl_operand_free(context, &work.volume);
    tl_context_leave(context);
    return status;
}
