#include "ops/fbp/view_filter.h"

#include "core/memory.h"
#include "ops/fbp/response.h"

#include <stdlib.h>

tl_status tl_view_filter_init(tl_view_filter *filter, tl_context *context, const tl_scan *scan,
                              tl_error *error)
{
    *filter = (tl_view_filter){.context = context};
    TL_TRY(tl_weights_init(&filter->weights, scan, error));
    filter->pitch = tl_round_up(filter->weights.width, TL_PITCH_MULTIPLE);
    return TL_OK;
}

void tl_view_filter_free(tl_view_filter *filter)
{
    if (filter->state) filter->context->backend->filter->destroy(filter->state);
    tl_weights_free(&filter->weights);
    free(filter->response);
    free(filter->view_weights);
    free(filter->shares);
}

tl_status tl_view_filter_start(tl_view_filter *filter, const tl_reconstruct_options *options,
                               const tl_filter_frames *frames, tl_error *error)
{
    const tl_weights *weights = &filter->weights;
    int64_t columns = weights->scan->options.columns, length = tl_filter_length(weights->width);
    TL_TRY(tl_filter_response(options->filter, options->cutoff, length, &filter->response, error));
    tl_filtering problem = {
        .rows = frames->rows,
        .columns = columns,
        .batch = frames->batch,
        .lead = weights->lead,
        .width = weights->width,
        .length = length,
        .taper = tl_filter_taper(options->padding, columns),
        .slope_columns = tl_filter_slope_columns(options->padding, columns),
        .repeats = {frames->repeats[0], frames->repeats[1]},
        .response = filter->response,
        .intensities = frames->levels.intensities,
        .flat = frames->levels.flat,
        .dark = frames->levels.dark,
        .air = frames->levels.air,
    };
    TL_TRY(filter->context->backend->filter->create(filter->context, &problem, &filter->state, error));
    filter->first_row = frames->first_row;
    filter->view_weights = tl_allocate(frames->batch, sizeof *filter->view_weights, error);
    if (weights->shared) filter->shares = tl_allocate(frames->batch * columns, sizeof *filter->shares, error);
    return filter->view_weights && (filter->shares || !weights->shared) ? TL_OK : TL_ERROR_MEMORY;
}

void tl_view_filter_weigh(tl_view_filter *filter, int64_t first_view, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        filter->view_weights[i] = tl_weights_of_view(&filter->weights, first_view + i, filter->first_row);
    if (filter->shares)
        tl_fill_shares(&filter->weights, filter->context->pool, first_view, count, filter->shares);
}

tl_status tl_view_filter_run(const tl_view_filter *filter, const tl_array *frames, float *filtered,
                             tl_error *error)
{
    tl_filter_batch batch = {.frames = *frames,
                             .weights = filter->view_weights,
                             .redundancy = filter->shares,
                             .pitch = filter->pitch};
    batch.filtered = filtered;
    return filter->context->backend->filter->run(filter->state, &batch, error);
}
