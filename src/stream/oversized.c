#include "project/oversized.h"

#include "reconstruct/iterative/operator.h"

enum { SMALL_BYTES = 64 << 20 }; /* not worth asking about, nor worth cutting further */

bool tl_is_oversized(const tl_projector *plan, int64_t views)
{
    const tl_ray_space *space = &plan->rays.space;
    int64_t voxels = tl_element_count(space->size), pixels = space->rows * space->columns;
    int64_t held = plan->volume.device.bytes + plan->projections.device.bytes,
            arrays = (voxels + views * pixels) * (int64_t)sizeof(float),
            bytes = arrays + tl_plan_bytes(voxels, views, pixels);
    return plan->scan && bytes > SMALL_BYTES && held < arrays &&
           bytes - held > tl_context_device_budget(plan->context);
}

/* The array itself, or contiguous floats that stand in for it. */
static tl_status as_floats(tl_context *context, const tl_array *array, bool apart, tl_buffer *buffer,
                           tl_array *floats, tl_error *error)
{
    *floats = *array;
    if (!apart && array->type == TL_FLOAT32 && tl_array_is_contiguous(array)) return TL_OK;
    floats->type = TL_FLOAT32;
    return tl_buffer_hold(context, TL_HOST, buffer, floats, error);
}

typedef struct addition {
    const tl_array *floats, *earlier;
} addition;

static void add_row(void *argument, int64_t index, int worker)
{
    (void)worker;
    const addition *job = argument;
    const tl_array *earlier = job->earlier;
    float *row = (float *)job->floats->data + index * earlier->shape[2];
    for (int64_t column = 0; column < earlier->shape[2]; column++)
        row[column] += (float)tl_element(
            earlier->data, earlier->type,
            tl_array_offset(earlier, index / earlier->shape[1], index % earlier->shape[1], column));
}

tl_status tl_apply_in_slabs(tl_projector *plan, bool forward, const tl_array *volume,
                            const tl_array *projections, const tl_application *use, int64_t bytes,
                            tl_error *error)
{
    tl_context *context = plan->context;
    tl_array voxels, pixels;
    TL_TRY(as_floats(context, volume, use->add && !forward, &plan->volume.floats, &voxels, error));
    TL_TRY(as_floats(context, projections, use->add && forward, &plan->projections.floats, &pixels, error));
    const tl_array *input = forward ? volume : projections, *read = forward ? &voxels : &pixels;
    const tl_array *output = forward ? projections : volume, *result = forward ? &pixels : &voxels;
    if (read->data != input->data) tl_array_copy(context->pool, read, input);

    tl_vector_space space;
    tl_operator pair;
    tl_views views = {use->views, use->count};
    tl_space_open(&space, context, true, error);
    tl_open_slab_operator(&pair, &space, plan->scan, &plan->grid, plan->info.model, bytes);
    if (forward)
        tl_forward(&pair, voxels.data, pixels.data, views);
    else
        tl_back(&pair, pixels.data, voxels.data, views);
    tl_close_operator(&pair);
    tl_space_close(&space);
    TL_TRY(space.status);

    if (use->add)
        tl_pool_run(context->pool, result->shape[0] * result->shape[1], add_row, &(addition){result, output});
    if (result->data != output->data) tl_array_copy(context->pool, output, result);
    return TL_OK;
}
