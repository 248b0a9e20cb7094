#include "ops/sample/sampler.h"

#include "core/memory.h"

#include <inttypes.h>
#include <stdlib.h>

tl_field tl_sampler_field(const tl_sampler *plan, const tl_array *array)
{
    tl_field field = {.data = array->data, .type = array->type, .size = {1, 1, 1}, .channels = 1};
    for (int axis = array->axes - 1, i = 0; axis >= plan->channels; axis--, i++) {
        field.size[i] = array->shape[axis];
        field.step[i] = array->strides[axis];
    }
    if (plan->channels) {
        field.channels = array->shape[0];
        field.channel_step = array->strides[0];
    }
    return field;
}

tl_type tl_sampler_type(const tl_sampler *plan, tl_type type)
{
    return tl_is_sampler_type(type) || plan->problem.interpolation == TL_INTERPOLATION_NEAREST ? type
                                                                                               : TL_FLOAT32;
}

static tl_status check_options(const tl_context *context, const tl_sampler_options *options, tl_error *error)
{
    if ((unsigned)options->interpolation > TL_INTERPOLATION_CUBIC ||
        (unsigned)options->boundary > TL_BOUNDARY_BOX || (unsigned)options->precision > TL_PRECISION_TEXTURE)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "the sampler's interpolation, boundary or precision is not a known one");
    if (options->precision == TL_PRECISION_TEXTURE && !context->backend->textures)
        return TL_FAIL(error, TL_ERROR_INPUT, "texture precision needs a GPU, but the device is %s",
                       context->info.name);
    if (options->boundary == TL_BOUNDARY_CONSTANT && options->interpolation != TL_INTERPOLATION_NEAREST &&
        !(fabs(options->fill) <= FLT_MAX))
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "a fill of %g would spread into the image's edge: use the box boundary",
                       options->fill);
    return TL_OK;
}

tl_status tl_state_sampling(const tl_context *context, const tl_field *image, int dimensions,
                            const tl_sampler_options *options, tl_sampling *problem, tl_error *error)
{
    TL_TRY(check_options(context, options, error));
    TL_TRY(tl_check_shape((int64_t[]){image->size[2], image->size[1], image->size[0]}, "the image", error));
    bool boxed = options->boundary == TL_BOUNDARY_BOX;
    tl_boundary within_box =
        options->interpolation == TL_INTERPOLATION_CUBIC ? TL_BOUNDARY_MIRROR : TL_BOUNDARY_CLAMP;
    *problem = (tl_sampling){.dimensions = dimensions,
                             .size = {image->size[0], image->size[1], image->size[2]},
                             .channels = image->channels,
                             .interpolation = options->interpolation,
                             .boundary = boxed ? within_box : options->boundary,
                             .boxed = boxed,
                             .fill = options->fill,
                             .precision = options->precision,
                             .layout = options->layout ? options->layout : "auto",
                             .tune = options->tune,
                             .tune_cache = options->tune_cache};
    return TL_OK;
}

static tl_status state_problem(tl_sampler *plan, const tl_array *image, const tl_sampler_options *options,
                               tl_error *error)
{
    int64_t elements;
    tl_status status = tl_check_axes(image, &elements, error);
    if (status != TL_OK) return tl_blame(error, status, "the image");
    plan->shape = *image;
    plan->shape.data = NULL;
    plan->channels = options->channels;
    int dimensions = image->axes - plan->channels;
    if (dimensions < 1 || dimensions > 3)
        return TL_FAIL(error, TL_ERROR_INPUT, "the image has %d dimensions%s, but a sampler takes 1 to 3",
                       dimensions, plan->channels ? " besides its channels" : "");
    tl_field field = tl_sampler_field(plan, image);
    if (field.channels > TL_MAX_CHANNELS)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "the image has %" PRId64 " channels, but a sampler takes 1 to %d", field.channels,
                       TL_MAX_CHANNELS);
    return tl_state_sampling(plan->context, &field, dimensions, options, &plan->problem, error);
}

static tl_status load(tl_sampler *plan, const tl_array *image, tl_error *error)
{
    tl_context *context = plan->context;
    TL_TRY(tl_check_operand_like(context, image, &plan->shape, "the image", error));
    plan->loaded = false;
    TL_TRY(tl_operand_begin(context, &plan->image, image, tl_sampler_type(plan, image->type), TL_OPERAND_READ,
                            "the image", error));
    tl_field field = tl_sampler_field(plan, &plan->image.on_device);
    TL_TRY(tl_filters_apply(&plan->filters, &field, error));
    TL_TRY(context->backend->sampler->load(plan->state, &field, error));
    plan->loaded = true;
    return TL_OK;
}

static tl_status start(tl_sampler *plan, const tl_array *image, const tl_sampler_options *given,
                       tl_error *error)
{
    tl_context *context = plan->context;
    tl_sampler_options options = tl_sampler_defaults();
    TL_TRY(tl_import_sized(&options, given, error));
    TL_TRY(state_problem(plan, image, &options, error));
    TL_TRY(tl_filters_init(&plan->filters, context, &plan->problem, options.smoothing, error));
    plan->info = tl_sampler_info_defaults();
    TL_TRY(context->backend->sampler->create(context, &plan->problem, &plan->state, &plan->info, error));
    return image->data ? load(plan, image, error) : TL_OK;
}

tl_status tl_sampler_create(tl_context *context, const tl_array *image, const tl_sampler_options *options,
                            tl_sampler **sampler, tl_error *error)
{
    *sampler = NULL;
    if (!context || !image) return TL_FAIL(error, TL_ERROR_INPUT, "a sampler needs a context and an image");
    tl_sampler *plan = tl_allocate(1, sizeof *plan, error);
    if (!plan) return TL_ERROR_MEMORY;
    plan->context = context;
    tl_context_enter(context);
    tl_status status = start(plan, image, options, error);
    tl_context_leave(context);
    if (status == TL_OK)
        *sampler = plan;
    else
        tl_sampler_free(plan);
    return status;
}

tl_status tl_sampler_update(tl_sampler *sampler, const tl_array *image, tl_error *error)
{
    if (!sampler) return TL_FAIL(error, TL_ERROR_INPUT, "no sampler was given");
    if (!image) return TL_FAIL(error, TL_ERROR_INPUT, "no array was given for the image");
    tl_context_enter(sampler->context);
    tl_status status = load(sampler, image, error);
    tl_context_leave(sampler->context);
    return status;
}

void tl_sampler_free(tl_sampler *sampler)
{
    if (!sampler) return;
    tl_context *context = sampler->context;
    tl_operand *operands[] = {&sampler->image,
                              &sampler->vectors,
                              &sampler->values,
                              &sampler->derivatives,
                              &sampler->matrix_gradient,
                              &sampler->transposed,
                              NULL};
    tl_context_enter(context);
    context->backend->memory->wait(context, NULL);
    context->backend->sampler->destroy(sampler->state);
    tl_filters_free(&sampler->filters);
    for (size_t i = 0; operands[i]; i++) tl_operand_free(context, operands[i]);
    tl_context_leave(context);
    free(sampler);
}

void tl_sampler_describe(const tl_sampler *sampler, tl_sampler_info *info)
{
    tl_export_sized(info, &sampler->info);
}
