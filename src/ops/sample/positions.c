#include "ops/sample/positions.h"

#include "geometry/affine.h"

#include <inttypes.h>

tl_field tl_vector_field(const tl_array *array)
{
    int last = array->axes - 1;
    tl_field field = {array->data, array->type, {1, 1, 1}, {0}, array->shape[last], array->strides[last]};
    for (int i = 0; i < last; i++) {
        field.size[i] = array->shape[last - 1 - i];
        field.step[i] = array->strides[last - 1 - i];
    }
    return field;
}

static tl_status bring_vectors(tl_sampler *plan, const tl_array *vectors, const char *name,
                               tl_positions *positions, tl_error *error)
{
    tl_type type = vectors->type == TL_FLOAT64 ? TL_FLOAT64 : TL_FLOAT32;
    TL_TRY(tl_operand_begin(plan->context, &plan->vectors, vectors, type, TL_OPERAND_READ, name, error));
    positions->vectors = tl_vector_field(&plan->vectors.on_device);
    return TL_OK;
}

/* It may be singular, as for a slice through a volume. */
static tl_status check_finite(const tl_affine *map, const char *name, tl_error *error)
{
    for (int i = 0; i < 12; i++)
        if (!isfinite(map->rows[i / 4][i % 4]))
            return TL_FAIL(error, TL_ERROR_INPUT, "%s has a number that is not finite", name);
    return TL_OK;
}

static void set_maps(const tl_sampler *plan, const tl_affine *matrix, const tl_affine *basis,
                     tl_positions *positions)
{
    int dimensions = plan->problem.dimensions;
    for (int i = 0; i < dimensions; i++) {
        memcpy(positions->matrix.rows[i], matrix->rows[i], sizeof matrix->rows[i]);
        positions->matrix.rows[i][3] += (double)plan->filters.margin;
        memcpy(positions->basis[i], basis->rows[i], (size_t)dimensions * sizeof **basis->rows);
    }
}

static tl_status find_map_to_index(const tl_sampler *plan, const tl_sample_options *options, tl_affine *map,
                                   tl_error *error)
{
    int dimensions = plan->problem.dimensions;
    *map = tl_affine_identity();
    if (options->coordinates == TL_COORDINATES_INDEX) return TL_OK;
    if (options->coordinates == TL_COORDINATES_NORMALIZED) {
        for (int i = 0; i < dimensions; i++) {
            map->rows[i][i] = (double)plan->shape.shape[plan->shape.axes - 1 - i] / 2;
            map->rows[i][3] = map->rows[i][i] - 0.5;
        }
        return TL_OK;
    }
    if (options->coordinates != TL_COORDINATES_WORLD)
        return TL_FAIL(error, TL_ERROR_INPUT, "the coordinates are not index, world or normalized");
    if (!options->placement)
        return TL_FAIL(error, TL_ERROR_INPUT, "world coordinates need the image's placement");
    tl_affine placement = *map;
    for (int i = 0; i < dimensions; i++)
        for (int j = 0; j < 4; j++)
            if (j < dimensions || j == 3) placement.rows[i][j] = options->placement->rows[i][j];
    TL_TRY(tl_check_affine(&placement, "the image's placement", error));
    *map = tl_affine_inverse(&placement);
    return TL_OK;
}

tl_status tl_positions_of_points(tl_sampler *plan, const tl_array *points, const tl_array *values,
                                 const tl_sample_options *options, tl_positions *positions, tl_error *error)
{
    TL_TRY(tl_check_operand(plan->context, points, "the points", error));
    int last = points->axes - 1;
    if (last < 1 || last > 3)
        return TL_FAIL(error, TL_ERROR_INPUT, "the array for the points has %d axes, not 2 to 4",
                       points->axes);
    if (points->shape[last] != plan->problem.dimensions)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "each point has %" PRId64 " coordinates, but the image has %d dimensions",
                       points->shape[last], plan->problem.dimensions);
    tl_array expected = {.axes = plan->channels + last, .shape = {plan->problem.channels}};
    memcpy(expected.shape + plan->channels, points->shape, (size_t)last * sizeof *points->shape);
    TL_TRY(tl_check_operand_like(plan->context, values, &expected, "the values", error));

    tl_affine map, shift = {0};
    TL_TRY(find_map_to_index(plan, options, &map, error));
    for (int i = 0; i < 3; i++) shift.rows[i][3] = map.rows[i][3];
    *positions = (tl_positions){.scattered = true};
    set_maps(plan, &shift, &map, positions);
    TL_TRY(bring_vectors(plan, points, "the points", positions, error));
    memcpy(positions->size, positions->vectors.size, sizeof positions->size);
    return TL_OK;
}

static tl_status take_gpu_matrix(const tl_sampler *plan, const tl_array *matrix, int axes, tl_field *field,
                                 tl_error *error)
{
    const tl_array expected = {.axes = 2, .shape = {plan->problem.dimensions, axes + 1}};
    TL_TRY(tl_check_operand_like(plan->context, matrix, &expected, "gpu_matrix", error));
    if (matrix->device == TL_HOST || (matrix->type != TL_FLOAT32 && matrix->type != TL_FLOAT64))
        return TL_FAIL(error, TL_ERROR_INPUT, "gpu_matrix must be float32 or float64, on the GPU");
    *field = (tl_field){matrix->data,
                        matrix->type,
                        {axes + 1, matrix->shape[0], 1},
                        {matrix->strides[1], matrix->strides[0]},
                        1,
                        0};
    return TL_OK;
}

tl_status tl_positions_of_grid(tl_sampler *plan, const tl_array *values, const tl_resample_options *options,
                               tl_positions *positions, tl_error *error)
{
    TL_TRY(tl_check_operand(plan->context, values, "the output", error));
    int axes = values->axes - plan->channels;
    if (axes < 1 || axes > 3)
        return TL_FAIL(error, TL_ERROR_INPUT, "the output has %d dimensions%s, not 1 to 3", axes,
                       plan->channels ? " besides its channels" : "");
    tl_field field = tl_sampler_field(plan, values);
    if (field.channels != plan->problem.channels)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "the output has %" PRId64 " channels, but the image has %" PRId64, field.channels,
                       plan->problem.channels);
    TL_TRY(tl_check_shape((int64_t[]){field.size[2], field.size[1], field.size[0]}, "the output", error));

    const tl_affine identity = tl_affine_identity(), zeros = {0};
    const tl_affine *matrix = options->gpu_matrix ? &zeros : options->matrix ? options->matrix : &identity;
    const tl_affine *basis = options->displacement_to_index ? options->displacement_to_index : &identity;
    TL_TRY(check_finite(matrix, "the matrix", error));
    TL_TRY(check_finite(basis, "displacement_to_index", error));
    *positions = (tl_positions){.size = {field.size[0], field.size[1], field.size[2]}};
    set_maps(plan, matrix, basis, positions);
    if (options->gpu_matrix)
        TL_TRY(take_gpu_matrix(plan, options->gpu_matrix, axes, &positions->gpu_matrix, error));
    if (!options->displacement) return TL_OK;

    tl_array expected = {.axes = axes + 1};
    memcpy(expected.shape, values->shape + plan->channels, (size_t)axes * sizeof *values->shape);
    expected.shape[axes] = plan->problem.dimensions;
    TL_TRY(tl_check_operand_like(plan->context, options->displacement, &expected, "the displacement", error));
    return bring_vectors(plan, options->displacement, "the displacement", positions, error);
}
