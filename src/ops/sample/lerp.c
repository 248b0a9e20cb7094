#include "backend/sampling.h"
#include "ops/sample/staging.h"

typedef struct lerp_operands {
    tl_operand first, second, at_each, output;
} lerp_operands;

enum { INPUT = TL_OPERAND_READ | TL_OPERAND_PACKED };

/* `second` is NULL where `first` is a whole series of `items`. */
typedef struct lerp_call {
    tl_array first;
    const tl_array *second, *at_each, *output;
    int64_t items;
    double at;
} lerp_call;

static tl_status run(tl_context *context, const lerp_call *use, lerp_operands *operands, tl_error *error)
{
    tl_type type = use->first.type;
    if (use->second && use->second->type != type && use->first.device == TL_HOST)
        type = use->second->device == TL_HOST ? TL_FLOAT64 : use->second->type;
    tl_lerping problem = {.type = type, .items = use->items, .at = use->at, .output_type = use->output->type};
    TL_TRY(tl_check_axes(use->output, &problem.count, error));
    TL_TRY(tl_operand_begin(context, &operands->first, &use->first, type, INPUT,
                            use->second ? "a" : "the series", error));
    problem.first = operands->first.on_device.data;
    if (use->second) {
        TL_TRY(tl_operand_begin(context, &operands->second, use->second, type, INPUT, "b", error));
        problem.second = operands->second.on_device.data;
    } else {
        problem.second = (const char *)problem.first + problem.count * (int64_t)tl_type_size(type);
    }
    if (use->at_each) {
        TL_TRY(tl_check_operand_like(context, use->at_each, use->output, "the weights", error));
        TL_TRY(tl_operand_begin(context, &operands->at_each, use->at_each, TL_FLOAT32, INPUT, "the weights",
                                error));
        problem.at_each = operands->at_each.on_device.data;
    } else if (!isfinite(use->at)) {
        return TL_FAIL(error, TL_ERROR_INPUT, "the weight is %g, but it must be finite", use->at);
    }
    TL_TRY(tl_operand_begin(context, &operands->output, use->output, problem.output_type, TL_OPERAND_PACKED,
                            "the output", error));
    problem.output = operands->output.on_device.data;
    TL_TRY(context->backend->sampler->lerp(context, &problem, error));
    return tl_operand_finish(context, &operands->output, error);
}

static tl_status run_in_context(tl_context *context, lerp_call use, tl_error *error)
{
    lerp_operands operands = {0};
    tl_context_enter(context);
    tl_status status = run(context, &use, &operands, error);
    tl_operand_free(context, &operands.first);
    tl_operand_free(context, &operands.second);
    tl_operand_free(context, &operands.at_each);
    tl_operand_free(context, &operands.output);
    tl_context_leave(context);
    return status;
}

tl_status tl_lerp(tl_context *context, const tl_array *a, const tl_array *b, double at,
                  const tl_array *at_each, const tl_array *output, tl_error *error)
{
    if (!context) return TL_FAIL(error, TL_ERROR_INPUT, "no context was given");
    TL_TRY(tl_check_operand(context, a, "a", error));
    TL_TRY(tl_check_operand_like(context, b, a, "b", error));
    TL_TRY(tl_check_operand_like(context, output, a, "the output", error));
    return run_in_context(context, (lerp_call){*a, b, at_each, output, 2, at}, error);
}

static tl_array item_of(const tl_array *series, int64_t index)
{
    tl_array item = *series;
    item.data = (char *)item.data + index * series->strides[0] * (int64_t)tl_type_size(item.type);
    item.axes--;
    memcpy(item.shape, series->shape + 1, (size_t)item.axes * sizeof *item.shape);
    memcpy(item.strides, series->strides + 1, (size_t)item.axes * sizeof *item.strides);
    return item;
}

tl_status tl_lerp_series(tl_context *context, const tl_array *series, double at, const tl_array *at_each,
                         const tl_array *output, tl_error *error)
{
    if (!context) return TL_FAIL(error, TL_ERROR_INPUT, "no context was given");
    TL_TRY(tl_check_operand(context, series, "the series", error));
    if (series->axes < 2 || series->shape[0] < 2)
        return TL_FAIL(error, TL_ERROR_INPUT, "a series needs at least two arrays, along its first axis");
    int64_t pair = at_each ? 0 : tl_lerp_pair(at, series->shape[0]);
    tl_array a = item_of(series, pair), b = item_of(series, pair + 1);
    if (!at_each) return tl_lerp(context, &a, &b, at - (double)pair, NULL, output, error);
    TL_TRY(tl_check_operand_like(context, output, &a, "the output", error));
    return run_in_context(context, (lerp_call){*series, NULL, at_each, output, series->shape[0], at}, error);
}
