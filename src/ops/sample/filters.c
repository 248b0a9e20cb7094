#include "ops/sample/filters.h"

#include "core/memory.h"

#include <stdlib.h>

static const double MOST_SMOOTHING = 1024;

/* SciPy's gaussian_filter ends at the same place. */
static int64_t gaussian_radius(double deviation) { return (int64_t)(4 * deviation + 0.5); }

static double raw_tap(const tl_line_filter *pass, double deviation, int64_t k)
{
    return pass->spline ? pow(TL_SPLINE_POLE, (double)k) : exp(-0.5 * pow((double)k / deviation, 2));
}

static void fill_taps(const tl_line_filter *pass, double deviation, float *taps)
{
    double sum = 1;
    for (int64_t k = 1; k <= pass->radius; k++) sum += 2 * raw_tap(pass, deviation, k);
    for (int64_t k = 0; k <= pass->radius; k++) taps[k] = (float)(raw_tap(pass, deviation, k) / sum);
}

static tl_status upload_taps(tl_filters *filters, const double smoothing[3], tl_error *error)
{
    tl_context *context = filters->context;
    int64_t count = 0;
    for (int i = 0; i < filters->count; i++) count += filters->passes[i].radius + 1;
    tl_array on_device = tl_host_array(NULL, TL_FLOAT32, 1, 1, count), on_host = on_device;
    TL_TRY(tl_buffer_hold(context, context->device, &filters->taps, &on_device, error));
    float *taps = on_host.data = tl_allocate(count, sizeof *taps, error);
    if (!taps) return TL_ERROR_MEMORY;
    for (int64_t i = 0, used = 0; i < filters->count; used += filters->passes[i++].radius + 1) {
        tl_line_filter *pass = &filters->passes[i];
        fill_taps(pass, smoothing[pass->axis], taps + used);
        pass->taps = (float *)on_device.data + used;
    }
    tl_status status = context->backend->memory->copy(context, &on_device, &on_host, error);
    free(taps);
    return status;
}

tl_status tl_filters_init(tl_filters *filters, tl_context *context, tl_sampling *problem,
                          const double smoothing[3], tl_error *error)
{
    *filters = (tl_filters){.context = context};
    bool constant = problem->boundary == TL_BOUNDARY_CONSTANT;
    tl_line_filter pass = {.boundary = problem->boundary, .fill = constant ? (float)problem->fill : 0};
    for (pass.axis = 0; pass.axis < problem->dimensions; pass.axis++) {
        double deviation = smoothing[pass.axis];
        if (!(deviation >= 0 && deviation <= MOST_SMOOTHING))
            return TL_FAIL(error, TL_ERROR_INPUT, "the smoothing is %g samples, but it must be from 0 to %g",
                           deviation, MOST_SMOOTHING);
        pass.radius = gaussian_radius(deviation);
        if (pass.radius && problem->interpolation != TL_INTERPOLATION_NEAREST)
            filters->passes[filters->count++] = pass;
    }
    if (filters->count) TL_TRY(upload_taps(filters, smoothing, error));
    if (problem->interpolation == TL_INTERPOLATION_CUBIC) {
        /* The coefficients of a periodic image repeat as it does. Others settle only some way outside. */
        if (constant || problem->boundary == TL_BOUNDARY_CLAMP) filters->margin = TL_SPLINE_RADIUS;
        pass.spline = true;
        pass.radius = TL_SPLINE_RADIUS;
        pass.margin = filters->margin;
        pass.taps = filters->spline_taps;
        fill_taps(&pass, 0, filters->spline_taps);
        for (pass.axis = 0; pass.axis < problem->dimensions; pass.axis++) {
            filters->passes[filters->count++] = pass;
            problem->size[pass.axis] += 2 * pass.margin;
        }
    }
    return TL_OK;
}

void tl_filters_free(tl_filters *filters)
{
    if (!filters->context) return;
    const tl_buffer held[] = {filters->taps, filters->result, filters->scratch[0], filters->scratch[1]};
    for (size_t i = 0; i < TL_COUNT_OF(held); i++)
        filters->context->backend->memory->release(filters->context, held[i].memory);
}

/* Contiguous floats of the field's size and channels. */
static tl_field floats_at(void *data, tl_field field)
{
    field.data = data;
    field.type = TL_FLOAT32;
    field.step[0] = 1;
    field.step[1] = field.size[0];
    field.step[2] = field.size[0] * field.size[1];
    field.channel_step = tl_element_count(field.size);
    return field;
}

/* Every buffer has room for the image with all its margins, so none grows while a kernel uses it. */
static tl_status hold(const tl_filters *filters, tl_buffer *buffer, const tl_field *image, tl_field *widest,
                      tl_error *error)
{
    *widest = *image;
    for (int i = 0; i < filters->count; i++)
        widest->size[filters->passes[i].axis] += 2 * filters->passes[i].margin;
    tl_array room = tl_host_array(NULL, TL_FLOAT32, 1, widest->channels, tl_element_count(widest->size));
    TL_TRY(tl_buffer_hold(filters->context, filters->context->device, buffer, &room, error));
    *widest = floats_at(room.data, *widest);
    return TL_OK;
}

tl_status tl_filters_apply(tl_filters *filters, tl_field *field, tl_error *error)
{
    const tl_field image = *field;
    for (int i = 0; i < filters->count; i++) {
        const tl_line_filter *pass = &filters->passes[i];
        tl_field room, to = *field;
        TL_TRY(hold(filters, (filters->count - i) % 2 ? &filters->result : &filters->scratch[0], &image,
                    &room, error));
        to.size[pass->axis] += 2 * pass->margin;
        to = floats_at(room.data, to);
        TL_TRY(filters->context->backend->sampler->filter(filters->context, pass, field, &to, error));
        *field = to;
    }
    return TL_OK;
}

tl_status tl_filters_transpose_input(tl_filters *filters, const tl_field *image, tl_field *input,
                                     tl_error *error)
{
    *input = *image;
    return filters->count ? hold(filters, &filters->scratch[0], image, input, error) : TL_OK;
}

tl_status tl_filters_transpose(tl_filters *filters, const tl_field *input, const tl_field *image,
                               tl_error *error)
{
    tl_field from = *input;
    for (int i = filters->count - 1; i >= 0; i--) {
        tl_line_filter pass = filters->passes[i];
        pass.transpose = true;
        pass.fill = 0;
        tl_field room = *image, to = from;
        if (i > 0) TL_TRY(hold(filters, &filters->scratch[(filters->count - i) % 2], image, &room, error));
        to.size[pass.axis] -= 2 * pass.margin;
        to = floats_at(room.data, to);
        TL_TRY(filters->context->backend->sampler->filter(filters->context, &pass, &from, &to, error));
        from = to;
    }
    return TL_OK;
}
