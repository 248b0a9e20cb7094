/* tl_grid_sample and its gradients: checks the arrays, and runs their job between the spline's prefilter and
 * its transpose. */
#include "backend/grid_sampling.h"
#include "ops/sample/positions.h"
#include <tomolith/grid_sample.h>

#include <inttypes.h>

enum { ALIGNMENT = 256, MOST_DERIVATIVES = 16 };

typedef struct call {
    tl_context *context;
    tl_grid_sample_options options;
    bool backward;
    const tl_array *image, *points, *values, *by_image, *by_points, *by_matrices;
} call;

/* A call that only measures reads no data, so this stands for any. */
static const double PLACEHOLDER = 0;

static bool holds_floats(const call *use, tl_type type)
{
    return type == TL_FLOAT32 || type == TL_FLOAT16 || (type == TL_UINT16 && use->options.bfloat16);
}

/* `like` has the shape that the array must have, or is NULL for any. */
static tl_status take(const call *use, const tl_array *given, const tl_array *like, const char *name,
                      tl_array *array, tl_error *error)
{
    if (!given) return TL_FAIL(error, TL_ERROR_INPUT, "no array was given for %s", name);
    *array = *given;
    if (use->options.needed_bytes) array->data = (void *)&PLACEHOLDER;
    TL_TRY(tl_check_operand_like(use->context, array, like ? like : array, name, error));
    if (array->device != use->context->device && given != use->options.matrices)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "the array for %s is on the host, but the context's device is %s", name,
                       use->context->info.name);
    return TL_OK;
}

/* As `take`, for an array that may have one item in place of those of `like`. */
static tl_status take_shared(const call *use, const tl_array *given, tl_array like, const char *name,
                             tl_array *array, tl_error *error)
{
    if (given && given->shape[0] == 1) like.shape[0] = 1;
    return take(use, given, &like, name, array, error);
}

static int64_t item_step(const tl_array *array) { return array->shape[0] > 1 ? array->strides[0] : 0; }

/* Of [item], `channel_axis`, and the other axes as a lattice. */
static tl_items items_of(const tl_array *array, int channel_axis)
{
    tl_items items = {
        {array->data, array->type, {1, 1, 1}, {0}, array->shape[channel_axis], array->strides[channel_axis]},
        item_step(array)};
    for (int axis = array->axes - 1, i = 0; axis > 0; axis--) {
        if (axis == channel_axis) continue;
        items.field.size[i] = array->shape[axis];
        items.field.step[i++] = array->shape[axis] > 1 ? array->strides[axis] : 0;
    }
    return items;
}

static bool has_channels_last(const tl_array *array)
{
    tl_array moved = *array;
    for (int axis = 1; axis < array->axes; axis++) {
        const int from = axis + 1 < array->axes ? axis + 1 : 1;
        moved.shape[axis] = array->shape[from];
        moved.strides[axis] = array->strides[from];
    }
    return tl_is_packed(&moved);
}

static bool uses_spline(const call *use)
{
    return use->options.interpolation == TL_INTERPOLATION_CUBIC && !use->options.pytorch;
}

static tl_status check_options(const tl_grid_sample_options *options, tl_error *error)
{
    const tl_grid_coordinates coordinates = options->coordinates;
    if ((unsigned)coordinates > TL_GRID_COORDINATES_DISPLACEMENT)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "the coordinates are not index, normalized, aligned or displacement");
    if (options->matrices && coordinates != TL_GRID_COORDINATES_DISPLACEMENT)
        return TL_FAIL(error, TL_ERROR_INPUT, "matrices go only with displacements");
    if (options->pytorch &&
        (options->boundary > TL_BOUNDARY_REFLECT || options->fill != 0 ||
         (coordinates != TL_GRID_COORDINATES_NORMALIZED && coordinates != TL_GRID_COORDINATES_ALIGNED)))
        return TL_FAIL(
            error, TL_ERROR_INPUT,
            "PyTorch's rules take normalized or aligned points, no fill, and neither wrap nor box");
    const int most = options->interpolation == TL_INTERPOLATION_NEAREST ? 0 : MOST_DERIVATIVES;
    for (int i = 0; i < 3; i++)
        if (options->derivative[i] < 0 || options->derivative[i] > most)
            return TL_FAIL(error, TL_ERROR_INPUT, "a derivative's order is %d, but must be from 0 to %d",
                           options->derivative[i], most);
    return TL_OK;
}

static tl_status take_image_and_values(const call *use, tl_grid_sampling *job, tl_error *error)
{
    const char *name = use->backward ? "the weights" : "the values";
    const bool reads = use->image || !use->by_image || use->by_points || use->by_matrices;
    tl_array image, values;
    TL_TRY(take(use, reads ? use->image : use->by_image, NULL, "the image", &image, error));
    TL_TRY(take(use, use->values, NULL, name, &values, error));
    if (image.axes < 3 || image.axes > 5 || values.axes < 3 || values.axes > 5)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "the image has %d axes and %s %d, but each needs items, channels and 1 to 3 more",
                       image.axes, name, values.axes);
    if (image.shape[1] != values.shape[1] || (image.shape[0] != 1 && image.shape[0] != values.shape[0]))
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "the image has %" PRId64 " x %" PRId64 " items and channels, but %s have %" PRId64
                       " x %" PRId64,
                       image.shape[0], image.shape[1], name, values.shape[0], values.shape[1]);
    const bool copies =
        use->options.interpolation == TL_INTERPOLATION_NEAREST && !use->backward && image.type == values.type;
    if (!copies && !(holds_floats(use, image.type) && holds_floats(use, values.type)))
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "the image is %s and %s are %s, but each must be float32, float16 or bfloat16",
                       tl_type_name(image.type), name, tl_type_name(values.type));
    if (uses_spline(use) && (!tl_is_packed(&image) || image.type == TL_UINT16))
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "the cubic spline needs a contiguous image of float32 or float16");
    if (!use->backward && !use->options.needed_bytes && image.data == values.data)
        return TL_FAIL(error, TL_ERROR_INPUT, "the output cannot be the image itself");
    job->items = values.shape[0];
    job->values = items_of(&values, 1);
    job->image = items_of(&image, 1);
    if (!reads) job->image.field.data = NULL;
    tl_sampler_options reading = tl_sampler_defaults();
    reading.interpolation = use->options.interpolation;
    reading.boundary = use->options.boundary;
    reading.fill = use->options.fill;
    TL_TRY(
        tl_state_sampling(use->context, &job->image.field, image.axes - 2, &reading, &job->problem, error));
    for (int i = job->problem.dimensions; i < 3; i++)
        if (job->derivative[i])
            return TL_FAIL(error, TL_ERROR_INPUT, "the image has no %c for a derivative", "xyz"[i]);
    return TL_OK;
}

static tl_array shape_of_points(const call *use, const tl_grid_sampling *job)
{
    tl_array shape = {.axes = use->values->axes, .shape = {job->items}};
    memcpy(shape.shape + 1, use->values->shape + 2, (size_t)(shape.axes - 2) * sizeof *shape.shape);
    shape.shape[shape.axes - 1] = job->problem.dimensions;
    return shape;
}

static tl_array shape_of_matrices(const call *use, const tl_grid_sampling *job)
{
    return (tl_array){.axes = 3, .shape = {job->items, job->problem.dimensions, use->values->axes - 1}};
}

static tl_status take_positions(const call *use, tl_grid_sampling *job, tl_error *error)
{
    const tl_grid_coordinates coordinates = use->options.coordinates;
    tl_positions *positions = &job->positions;
    memcpy(positions->size, job->values.field.size, sizeof positions->size);
    positions->scattered = coordinates != TL_GRID_COORDINATES_DISPLACEMENT;
    if (positions->size[1] > TL_MAX_LENGTH || positions->size[2] > TL_MAX_LENGTH)
        return TL_FAIL(error, TL_ERROR_INPUT, "only the last axis of the lattice may be longer than 2^24");
    for (int i = 0; i < job->problem.dimensions; i++) {
        const double size = (double)job->problem.size[i];
        const bool aligned = coordinates == TL_GRID_COORDINATES_ALIGNED;
        const bool scaled = aligned || coordinates == TL_GRID_COORDINATES_NORMALIZED;
        positions->basis[i][i] = scaled ? (size - aligned) / 2 : 1;
        positions->matrix.rows[i][3] = scaled ? (size - 1) / 2 : 0;
        positions->matrix.rows[i][i] = !positions->scattered && !use->options.matrices;
    }
    tl_array array;
    if (use->points || positions->scattered) {
        TL_TRY(take_shared(use, use->points, shape_of_points(use, job), "the points", &array, error));
        if (!holds_floats(use, array.type) && array.type != TL_FLOAT64)
            return TL_FAIL(error, TL_ERROR_INPUT, "the points are %s, but must be floats",
                           tl_type_name(array.type));
        positions->vectors = items_of(&array, array.axes - 1).field;
        job->vector_step = item_step(&array);
    }
    if (!use->options.matrices) return TL_OK;
    TL_TRY(
        take_shared(use, use->options.matrices, shape_of_matrices(use, job), "the matrices", &array, error));
    if (array.type != TL_FLOAT32 && array.type != TL_FLOAT64)
        return TL_FAIL(error, TL_ERROR_INPUT, "the matrices are %s, but must be float32 or float64",
                       tl_type_name(array.type));
    job->matrices = (tl_items){{array.data,
                                array.type,
                                {array.shape[2], array.shape[1], 1},
                                {array.strides[2], array.strides[1]},
                                1,
                                0},
                               item_step(&array)};
    job->host_matrices = array.device == TL_HOST;
    return TL_OK;
}

static tl_status take_gradient(const call *use, const tl_array *given, tl_array like, tl_type type,
                               const char *name, tl_array *array, tl_error *error)
{
    TL_TRY(take(use, given, &like, name, array, error));
    const bool may_turn = given == use->by_image && !uses_spline(use);
    if (array->type != type || !(tl_is_packed(array) || (may_turn && has_channels_last(array))))
        return TL_FAIL(error, TL_ERROR_INPUT, "%s must be contiguous %s", name, tl_type_name(type));
    const tl_array *inputs[3] = {use->image, use->points, use->values};
    for (int i = 0; i < 3; i++)
        if (inputs[i] && inputs[i]->data == array->data)
            return TL_FAIL(error, TL_ERROR_INPUT, "%s cannot be written over an input", name);
    return TL_OK;
}

static tl_status take_gradients(const call *use, tl_grid_sampling *job, tl_error *error)
{
    tl_array array;
    if ((use->by_points && !use->points) || (use->by_matrices && !use->options.matrices))
        return TL_FAIL(error, TL_ERROR_INPUT, "a gradient by points or by matrices needs them");
    if (use->by_image) {
        TL_TRY(take_gradient(use, use->by_image, use->image ? *use->image : *use->by_image, TL_FLOAT32,
                             "the image's gradient", &array, error));
        job->by_image = items_of(&array, 1);
    }
    if (use->by_points) {
        TL_TRY(take_gradient(use, use->by_points, shape_of_points(use, job), TL_FLOAT32,
                             "the points' gradient", &array, error));
        job->by_vectors = items_of(&array, array.axes - 1);
    }
    if (use->by_matrices) {
        TL_TRY(take_gradient(use, use->by_matrices, shape_of_matrices(use, job), TL_FLOAT64,
                             "the matrices' gradient", &array, error));
        job->by_matrices = array.data;
    }
    if (use->backward && !use->by_points && !use->by_matrices) job->image.field.data = NULL;
    return TL_OK;
}

/* To the filters, the channels of all the items are those of one image. */
static tl_field as_one_image(const tl_grid_sampling *job, const tl_items *items)
{
    tl_field field = items->field;
    field.channel_step = tl_element_count(field.size);
    if (items->step) field.channels *= job->items;
    return field;
}

static void take_filtered(const tl_field *filtered, tl_items *items)
{
    const int64_t channels = items->field.channels;
    items->field = *filtered;
    items->field.channels = channels;
    if (items->step) items->step = channels * filtered->channel_step;
}

/* The workspace starts with two images of `room` bytes, for the filters. */
static tl_status run_filtered(tl_context *context, tl_grid_sampling job, tl_filters *filters, char *workspace,
                              int64_t room, tl_error *error)
{
    if (!room) {
        job.scratch = workspace;
        return context->backend->sampler->grid_sample(context, &job, error);
    }
    filters->result = filters->scratch[1] = (tl_buffer){workspace, room};
    filters->scratch[0] = (tl_buffer){workspace + room, room};
    job.scratch = workspace + 2 * room;
    tl_field image = as_one_image(&job, &job.image), by_image = as_one_image(&job, &job.by_image), sums;
    if (image.data) {
        TL_TRY(tl_filters_apply(filters, &image, error));
        take_filtered(&image, &job.image);
    }
    if (!by_image.data) return context->backend->sampler->grid_sample(context, &job, error);
    TL_TRY(tl_filters_transpose_input(filters, &by_image, &sums, error));
    take_filtered(&sums, &job.by_image);
    TL_TRY(context->backend->sampler->grid_sample(context, &job, error));
    return tl_filters_transpose(filters, &sums, &by_image, error);
}

static tl_status run(const call *use, tl_grid_sampling *job, tl_error *error)
{
    tl_context *context = use->context;
    tl_filters filters = {0}; /* with no smoothing, they own no memory */
    int64_t room = 0, bytes = 0;
    if (uses_spline(use)) {
        TL_TRY(tl_filters_init(&filters, context, &job->problem, (double[3]){0}, error));
        for (int i = 0; i < job->problem.dimensions; i++)
            job->positions.matrix.rows[i][3] += (double)filters.margin;
        room = tl_round_up(as_one_image(job, &job->image).channels *
                               tl_byte_count(job->problem.size, TL_FLOAT32),
                           ALIGNMENT);
    }
    job->scratch_bytes = &bytes;
    TL_TRY(context->backend->sampler->grid_sample(context, job, error));
    job->scratch_bytes = NULL;
    bytes += 2 * room;
    if (use->options.needed_bytes) {
        *use->options.needed_bytes = bytes;
        return TL_OK;
    }
    void *workspace = use->options.workspace;
    if (workspace && (use->options.workspace_bytes < bytes || (uintptr_t)workspace % 16))
        return TL_FAIL(error, TL_ERROR_INPUT, "the workspace needs %" PRId64 " bytes, on a boundary of 16",
                       bytes);
    if (workspace || !bytes) return run_filtered(context, *job, &filters, workspace, room, error);
    TL_TRY(context->backend->memory->allocate(context, bytes, &workspace, error));
    const tl_status status = run_filtered(context, *job, &filters, workspace, room, error);
    context->backend->memory->release(context, workspace);
    return status;
}

static tl_status apply(call use, const tl_grid_sample_options *given, tl_error *error)
{
    if (!use.context) return TL_FAIL(error, TL_ERROR_INPUT, "no context was given");
    const tl_grid_sample_options *options = &use.options;
    use.options = tl_grid_sample_defaults();
    TL_TRY(tl_import_sized(&use.options, given, error));
    TL_TRY(check_options(options, error));
    tl_grid_sampling job = {.pytorch = options->pytorch,
                            .bfloat16 = options->bfloat16,
                            .repeatable = options->repeatable,
                            .backward = use.backward};
    for (int i = 0; i < 3; i++) job.derivative[i] = options->derivative[i];
    TL_TRY(take_image_and_values(&use, &job, error));
    TL_TRY(take_positions(&use, &job, error));
    TL_TRY(take_gradients(&use, &job, error));
    tl_context_enter(use.context);
    const tl_status status = run(&use, &job, error);
    tl_context_leave(use.context);
    return status;
}

tl_status tl_grid_sample(tl_context *context, const tl_array *image, const tl_array *points,
                         const tl_array *values, const tl_grid_sample_options *options, tl_error *error)
{
    return apply((call){context, .image = image, .points = points, .values = values}, options, error);
}

tl_status tl_grid_sample_gradients(tl_context *context, const tl_array *image, const tl_array *points,
                                   const tl_array *weights, const tl_array *by_image,
                                   const tl_array *by_points, const tl_array *by_matrices,
                                   const tl_grid_sample_options *options, tl_error *error)
{
    return apply((call){context, {0}, true, image, points, weights, by_image, by_points, by_matrices},
                 options, error);
}
