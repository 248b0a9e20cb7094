#include "ops/project/backprojector.h"

#include "core/memory.h"
#include "geometry/scan.h"

#include <stdlib.h>

tl_status tl_backprojector_init(tl_backprojector *plan, tl_context *context, const tl_scan *scan,
                                const tl_grid *grid, tl_error *error)
{
    const tl_scan_options *shape = &scan->options;
    *plan =
        (tl_backprojector){.context = context, .maps = tl_allocate(shape->views, sizeof(tl_view_map), error)};
    if (!plan->maps) return TL_ERROR_MEMORY;
    TL_TRY(tl_scan_maps(scan, grid, plan->maps, error));
    plan->problem = (tl_backprojection){
        .maps = plan->maps,
        .map_class = tl_classify_maps(plan->maps, shape->views, grid->size),
        .views = shape->views,
        .rows = shape->rows,
        .columns = shape->columns,
        .size = {grid->size[0], grid->size[1], grid->size[2]},
    };
    return TL_OK;
}

void tl_backprojector_rows(const tl_backprojector *plan, int64_t *first, int64_t *count)
{
    const tl_backprojection *problem = &plan->problem;
    double low = INFINITY, high = -INFINITY;
    for (int64_t view = 0; view < problem->views; view++) {
        tl_footprint footprint = tl_box_footprint(&plan->maps[view], (int64_t[3]){0}, problem->size);
        low = fmin(low, footprint.row.low);
        high = fmax(high, footprint.row.high);
    }
    /* Independent slices that lie on rows read no others. A cone's middle slice may lie on a row too, but its
     * positions are floats, which stray to either side. */
    const double margin = problem->map_class == TL_MAPS_SLICES ? -1e-8 : 1e-3;
    *first = tl_clamp((int64_t)floor(low - margin), 0, problem->rows - 1);
    /* Kernels take rows in pairs, which must be the same in every slab for the same rounding. */
    if (problem->map_class != TL_MAPS_SLICES) *first -= *first % 2;
    *count = tl_clamp((int64_t)ceil(high + margin), *first, problem->rows - 1) - *first + 1;
}

void tl_backprojector_window(tl_backprojector *plan, int64_t first_column, int64_t columns, int64_t first_row,
                             int64_t rows)
{
    for (int64_t view = 0; view < plan->problem.views; view++)
        tl_move_map_origin(&plan->maps[view], (double)first_column, (double)first_row);
    plan->problem.columns = columns;
    plan->problem.rows = rows;
}

/* Each batch costs a pass over the volume, so a large volume is worth more memory: a quarter of its own.
 * Independent slices always take the most, as the tensor cores' rounding follows the batch's length. */
int64_t tl_usual_batch(const tl_backprojection *problem)
{
    enum { USUAL_PIXELS = 96 << 20 };
    int64_t pixels = tl_max(USUAL_PIXELS, tl_element_count(problem->size) / 4);
    int64_t most = tl_clamp(pixels / (problem->rows * problem->columns), 1, TL_MAX_BATCH);
    if (problem->map_class == TL_MAPS_SLICES) most = TL_MAX_BATCH;
    return tl_ceil_div(problem->views, tl_ceil_div(problem->views, most));
}

tl_status tl_backprojector_start(tl_backprojector *plan, tl_precision precision, tl_error *error)
{
    if (precision != TL_PRECISION_EXACT && precision != TL_PRECISION_TEXTURE)
        return TL_FAIL(error, TL_ERROR_INPUT, "the precision is neither exact nor texture");
    if (precision == TL_PRECISION_TEXTURE && !plan->context->backend->textures)
        return TL_FAIL(error, TL_ERROR_INPUT, "texture precision needs a GPU, but the device is %s",
                       plan->context->info.name);
    tl_backprojection *problem = &plan->problem;
    if (!problem->batch) problem->batch = tl_usual_batch(problem);
    problem->precision = precision;
    return plan->context->backend->backprojector->create(plan->context, problem, &plan->state, &plan->kernel,
                                                         error);
}

tl_status tl_backprojector_run(const tl_backprojector *plan, const tl_view_batch *views, float *volume,
                               tl_error *error)
{
    const tl_backprojection *problem = &plan->problem;
    for (int64_t done = 0; done < views->count; done += problem->batch) {
        tl_view_batch batch = {views->data + done * problem->rows * views->pitch, views->pitch,
                               views->first + done, tl_min(problem->batch, views->count - done)};
        TL_TRY(
            plan->context->backend->backprojector->run(plan->state, &batch, volume, batch.first > 0, error));
    }
    return TL_OK;
}

void tl_backprojector_free(tl_backprojector *plan)
{
    if (plan->state) plan->context->backend->backprojector->destroy(plan->state);
    free(plan->maps);
    *plan = (tl_backprojector){0};
}
