/* The calls on a sampler: each finds its positions, and then reads, spreads or differentiates. */
#include "ops/sample/positions.h"

/* Exactly one of the two kinds of options is in use. */
typedef struct call {
    const tl_array *values;
    bool at_points, transpose, gradient;
    const tl_array *points, *image, *by_matrix, *by_vectors;
    const tl_sample_options *sample;
    const tl_resample_options *resample;
} call;

static tl_status bring_gradients(tl_sampler *plan, const tl_array *values, const tl_array *given,
                                 tl_gradients *gradients, tl_error *error)
{
    tl_array expected = *values;
    expected.shape[expected.axes++] = plan->problem.dimensions;
    TL_TRY(tl_check_operand_like(plan->context, given, &expected, "the gradients", error));
    TL_TRY(tl_operand_begin(plan->context, &plan->derivatives, given, TL_FLOAT32, 0, "the gradients", error));
    tl_array first_component = plan->derivatives.on_device;
    gradients->component_step = first_component.strides[--first_component.axes];
    gradients->field = tl_sampler_field(plan, &first_component);
    return TL_OK;
}

static tl_status read_values(tl_sampler *plan, const tl_positions *positions, const tl_array *values,
                             const tl_array *given_gradients, tl_error *error)
{
    tl_context *context = plan->context;
    tl_gradients gradients;
    if (given_gradients) TL_TRY(bring_gradients(plan, values, given_gradients, &gradients, error));
    TL_TRY(tl_operand_begin(context, &plan->values, values, tl_sampler_type(plan, values->type), 0,
                            "the output", error));
    if (!plan->filters.count && plan->values.on_device.data == plan->image.on_device.data)
        return TL_FAIL(error, TL_ERROR_INPUT, "the output cannot be the image itself");
    tl_field field = tl_sampler_field(plan, &plan->values.on_device);
    TL_TRY(context->backend->sampler->read(plan->state, positions, &field,
                                           given_gradients ? &gradients : NULL, error));
    if (given_gradients) TL_TRY(tl_operand_finish(context, &plan->derivatives, error));
    return tl_operand_finish(context, &plan->values, error);
}

static tl_status spread_values(tl_sampler *plan, const tl_positions *positions, const call *use,
                               tl_error *error)
{
    tl_context *context = plan->context;
    TL_TRY(tl_check_operand_like(context, use->image, &plan->shape, "the image", error));
    if (use->image->data == use->values->data)
        return TL_FAIL(error, TL_ERROR_INPUT, "a transpose cannot write over its own input");
    TL_TRY(tl_operand_begin(context, &plan->values, use->values, TL_FLOAT32, TL_OPERAND_READ, "the values",
                            error));
    TL_TRY(tl_operand_begin(context, &plan->transposed, use->image, TL_FLOAT32, TL_OPERAND_PACKED,
                            "the image", error));
    tl_field values = tl_sampler_field(plan, &plan->values.on_device);
    tl_field image = tl_sampler_field(plan, &plan->transposed.on_device), sums;
    TL_TRY(tl_filters_transpose_input(&plan->filters, &image, &sums, error));
    TL_TRY(context->backend->sampler->spread(plan->state, positions, &values, sums.data, error));
    TL_TRY(tl_filters_transpose(&plan->filters, &sums, &image, error));
    return tl_operand_finish(context, &plan->transposed, error);
}

static tl_status differentiate(tl_sampler *plan, const tl_positions *positions, const call *use,
                               tl_error *error)
{
    tl_context *context = plan->context;
    tl_field by_vectors;
    if (use->by_vectors) {
        const char *name = "the displacement's gradient";
        if (!positions->vectors.data) return TL_FAIL(error, TL_ERROR_INPUT, "%s needs a displacement", name);
        TL_TRY(tl_check_operand_like(context, use->by_vectors, &plan->vectors.given, name, error));
        TL_TRY(tl_operand_begin(context, &plan->derivatives, use->by_vectors, TL_FLOAT32, 0, name, error));
        by_vectors = tl_vector_field(&plan->derivatives.on_device);
    }
    if (use->by_matrix) {
        const char *name = "the matrix's gradient";
        TL_TRY(tl_check_operand_like(context, use->by_matrix, &(tl_array){.axes = 2, .shape = {3, 4}}, name,
                                     error));
        TL_TRY(tl_operand_begin(context, &plan->matrix_gradient, use->by_matrix, TL_FLOAT64,
                                TL_OPERAND_PACKED, name, error));
    }
    TL_TRY(tl_operand_begin(context, &plan->values, use->values, TL_FLOAT32, TL_OPERAND_READ, "the weights",
                            error));
    tl_field weights = tl_sampler_field(plan, &plan->values.on_device);
    TL_TRY(context->backend->sampler->differentiate(
        plan->state, positions, &weights, use->by_matrix ? plan->matrix_gradient.on_device.data : NULL,
        use->by_vectors ? &by_vectors : NULL, error));
    if (use->by_vectors) TL_TRY(tl_operand_finish(context, &plan->derivatives, error));
    return use->by_matrix ? tl_operand_finish(context, &plan->matrix_gradient, error) : TL_OK;
}

static tl_status apply_in_context(tl_sampler *plan, const call *use, tl_error *error)
{
    if (!use->transpose && !plan->loaded)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "the sampler has no values yet: give it some with tl_sampler_update");
    tl_sample_options sample = tl_sample_defaults();
    tl_resample_options resample = tl_resample_defaults();
    TL_TRY(tl_import_sized(&sample, use->sample, error));
    TL_TRY(tl_import_sized(&resample, use->resample, error));
    tl_positions positions;
    TL_TRY(use->at_points ? tl_positions_of_points(plan, use->points, use->values, &sample, &positions, error)
                          : tl_positions_of_grid(plan, use->values, &resample, &positions, error));
    if (use->transpose) return spread_values(plan, &positions, use, error);
    if (use->gradient) return differentiate(plan, &positions, use, error);
    return read_values(plan, &positions, use->values, sample.gradients, error);
}

static tl_status apply(tl_sampler *plan, call use, tl_error *error)
{
    if (!plan) return TL_FAIL(error, TL_ERROR_INPUT, "no sampler was given");
    tl_context_enter(plan->context);
    tl_status status = apply_in_context(plan, &use, error);
    tl_context_leave(plan->context);
    return status;
}

tl_status tl_sample(tl_sampler *sampler, const tl_array *points, const tl_array *values,
                    const tl_sample_options *options, tl_error *error)
{
    return apply(sampler, (call){values, .at_points = true, .points = points, .sample = options}, error);
}

tl_status tl_resample(tl_sampler *sampler, const tl_array *output, const tl_resample_options *options,
                      tl_error *error)
{
    return apply(sampler, (call){output, .resample = options}, error);
}

tl_status tl_sample_transpose(tl_sampler *sampler, const tl_array *points, const tl_array *values,
                              const tl_array *image, const tl_sample_options *options, tl_error *error)
{
    call use = {values,           .at_points = true, .transpose = true,
                .points = points, .image = image,    .sample = options};
    return apply(sampler, use, error);
}

tl_status tl_resample_transpose(tl_sampler *sampler, const tl_array *output, const tl_array *image,
                                const tl_resample_options *options, tl_error *error)
{
    return apply(sampler, (call){output, .transpose = true, .image = image, .resample = options}, error);
}

tl_status tl_resample_gradient(tl_sampler *sampler, const tl_array *weights, const tl_array *matrix_gradient,
                               const tl_array *displacement_gradient, const tl_resample_options *options,
                               tl_error *error)
{
    call use = {weights, .gradient = true, .by_matrix = matrix_gradient, .by_vectors = displacement_gradient,
                .resample = options};
    return apply(sampler, use, error);
}
