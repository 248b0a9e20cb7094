#include "backend/reference/sample/interpolate.h"

tl_status tl_host_sampler_init(tl_host_sampler *sampler, tl_context *context, const tl_sampling *problem,
                               tl_sampler_info *info, tl_error *error)
{
    if (strcmp(problem->layout, "auto") != 0 && strcmp(problem->layout, "linear") != 0)
        return TL_FAIL(error, TL_ERROR_INPUT, "the device %s has no layout \"%s\": use auto or linear",
                       context->info.name, problem->layout);
    *sampler = (tl_host_sampler){.context = context, .info = info, .problem = *problem};
    info->layout = "linear";
    return TL_OK;
}

static void find_taps(const tl_sampling *problem, int axis, double position, tl_axis_taps *taps)
{
    tl_interpolation interpolation =
        axis < problem->dimensions ? problem->interpolation : TL_INTERPOLATION_NEAREST;
    double t;
    int64_t first = tl_first_tap(position, interpolation, &t);
    *taps = (tl_axis_taps){.count = tl_tap_count(interpolation), .weight = {1}};
    for (int i = 0; i < taps->count; i++)
        taps->index[i] = tl_fold(first + i, problem->size[axis], problem->boundary);
    if (interpolation == TL_INTERPOLATION_CUBIC) {
        TL_CUBIC_WEIGHTS(double, t, taps->weight);
        TL_CUBIC_SLOPES(double, t, taps->slope);
    } else if (interpolation == TL_INTERPOLATION_LINEAR) {
        taps->weight[0] = 1 - t;
        taps->weight[1] = t;
        taps->slope[0] = -1;
        taps->slope[1] = 1;
    }
}

bool tl_find_stencil(const tl_sampling *problem, const tl_positions *positions, const int64_t at[3],
                     tl_stencil *stencil)
{
    double position[3];
    if (!tl_position(problem, positions, at[0], at[1], at[2], position)) return false;
    for (int axis = 0; axis < 3; axis++) find_taps(problem, axis, position[axis], &stencil->axes[axis]);
    return true;
}

/* Returns the value, and leaves its gradient by index. */
static double sum_stencil(const tl_host_sampler *sampler, const tl_stencil *stencil, int64_t channel,
                          double gradient[3])
{
    const tl_axis_taps *x = &stencil->axes[0], *y = &stencil->axes[1], *z = &stencil->axes[2];
    const tl_field *image = &sampler->image;
    double value = gradient[0] = gradient[1] = gradient[2] = 0;
    for (int k = 0; k < z->count; k++)
        for (int j = 0; j < y->count; j++) {
            double line = 0, line_slope = 0;
            for (int i = 0; i < x->count; i++) {
                double tap = sampler->problem.fill;
                if ((x->index[i] | y->index[j] | z->index[k]) >= 0)
                    tap = tl_element(image->data, image->type,
                                     tl_field_offset(image, channel, x->index[i], y->index[j], z->index[k]));
                line += x->weight[i] * tap;
                line_slope += x->slope[i] * tap;
            }
            value += line * y->weight[j] * z->weight[k];
            gradient[0] += line_slope * y->weight[j] * z->weight[k];
            gradient[1] += line * y->slope[j] * z->weight[k];
            gradient[2] += line * y->weight[j] * z->slope[k];
        }
    return value;
}

static float by_component(const tl_positions *positions, const double gradient[3], int component)
{
    double sum = 0;
    for (int axis = 0; axis < 3; axis++) sum += positions->basis[axis][component] * gradient[axis];
    return (float)sum;
}

void tl_read_one(const tl_host_sampler *sampler, const tl_positions *positions, const int64_t at[3],
                 const tl_field *values, const tl_gradients *gradients)
{
    const tl_sampling *problem = &sampler->problem;
    const tl_field *image = &sampler->image;
    tl_stencil stencil;
    bool reads = tl_find_stencil(problem, positions, at, &stencil);
    const tl_axis_taps *axes = stencil.axes;
    for (int64_t channel = 0; channel < problem->channels; channel++) {
        int64_t to = tl_field_offset(values, channel, at[0], at[1], at[2]);
        double gradient[3] = {0};
        if (reads && problem->interpolation != TL_INTERPOLATION_NEAREST)
            tl_set_element(values->data, values->type, to, sum_stencil(sampler, &stencil, channel, gradient));
        else if (reads && (axes[0].index[0] | axes[1].index[0] | axes[2].index[0]) >= 0)
            tl_move_element(
                values->data, values->type, to, image->data, image->type,
                tl_field_offset(image, channel, axes[0].index[0], axes[1].index[0], axes[2].index[0]));
        else
            tl_set_element(values->data, values->type, to, problem->fill);
        for (int i = 0; gradients && i < problem->dimensions; i++)
            ((float *)
                 gradients->field.data)[tl_field_offset(&gradients->field, channel, at[0], at[1], at[2]) +
                                        i * gradients->component_step] = by_component(positions, gradient, i);
    }
}

void tl_differentiate_one(const tl_host_sampler *sampler, const tl_positions *positions, const int64_t at[3],
                          const tl_field *weights, double by_matrix[12], const tl_field *by_vectors)
{
    const tl_sampling *problem = &sampler->problem;
    tl_stencil stencil;
    double total[3] = {0}, gradient[3];
    if (problem->interpolation != TL_INTERPOLATION_NEAREST &&
        tl_find_stencil(problem, positions, at, &stencil))
        for (int64_t channel = 0; channel < problem->channels; channel++) {
            sum_stencil(sampler, &stencil, channel, gradient);
            float weight = ((float *)weights->data)[tl_field_offset(weights, channel, at[0], at[1], at[2])];
            for (int axis = 0; axis < 3; axis++) total[axis] += weight * gradient[axis];
        }
    for (int i = 0; i < problem->dimensions; i++) {
        for (int j = 0; j < 4; j++) by_matrix[4 * i + j] += total[i] * (j < 3 ? (double)at[j] : 1);
        if (by_vectors)
            ((float *)by_vectors->data)[tl_field_offset(by_vectors, i, at[0], at[1], at[2])] =
                by_component(positions, total, i);
    }
}

void tl_lerp_one(const tl_lerping *problem, int64_t index)
{
    double t = problem->at_each ? problem->at_each[index] : problem->at;
    int64_t pair = tl_lerp_pair(t, problem->items);
    t -= (double)pair;
    const char *first = problem->first, *second = problem->second;
    if (pair) {
        int64_t step = second - first;
        first += pair * step;
        second += pair * step;
    }
    if (t == 0 || t == 1) {
        tl_move_element(problem->output, problem->output_type, index, t == 0 ? first : second, problem->type,
                        index);
    } else {
        double a = tl_element(first, problem->type, index), b = tl_element(second, problem->type, index);
        tl_set_element(problem->output, problem->output_type, index, TL_LERP(a, b, t));
    }
}
