/* From the entries of an ITK file to the steps of a transform. */
#include "io/transform/itk.h"

#include "core/array.h"
#include "core/memory.h"
#include "io/text.h"

#include <inttypes.h>
#include <stdlib.h>

void tl_itk_clear(tl_itk_file *file)
{
    free(file->parameters.values);
    free(file->fixed.values);
    file->parameters = file->fixed = (tl_itk_numbers){0};
    *file->name = 0;
}

/* The fixed parameters are the grid's size, origin, spacing and direction. */
static tl_status take_grid(const tl_itk_file *file, tl_transform_step *step, tl_error *error)
{
    tl_deformation *grid = &step->deformation;
    const int64_t n = grid->dimensions;
    if (file->fixed.count != n * (n + 3))
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "its %s has %" PRId64 " fixed parameters, but needs %" PRId64 " for its grid",
                       file->name, file->fixed.count, n * (n + 3));
    const double *size = file->fixed.values, *origin = size + n, *spacing = origin + n,
                 *direction = spacing + n;
    tl_affine placement = tl_affine_identity();
    double numbers = (double)n;
    for (int axis = 0; axis < n; axis++) {
        if (!(size[axis] >= 2 * grid->inset + 1 && size[axis] >= 1 && size[axis] <= TL_ITK_MOST_NUMBERS) ||
            size[axis] != rint(size[axis]))
            return TL_FAIL(error, TL_ERROR_INPUT, "the grid of its %s cannot have %g points along %c",
                           file->name, size[axis], 'x' + axis);
        numbers *= size[axis];
        grid->size[axis] = (int64_t)size[axis];
        placement.rows[axis][3] = origin[axis];
        for (int row = 0; row < n; row++)
            placement.rows[row][axis] = direction[row * n + axis] * spacing[axis];
    }
    if (numbers != (double)file->parameters.count)
        return TL_FAIL(error, TL_ERROR_INPUT, "its %s has %" PRId64 " parameters, but its grid needs %.0f",
                       file->name, file->parameters.count, numbers);
    TL_TRY(tl_check_affine(&placement, "the grid of its transform", error));
    step->matrix = tl_affine_inverse(&placement);
    for (int64_t i = 0; i < file->parameters.count; i++)
        if (!isfinite(file->parameters.values[i]))
            return TL_FAIL(error, TL_ERROR_INPUT, "a parameter of its %s is not finite", file->name);
    return TL_OK;
}

/* A field is linear between its vectors, and reaches to their voxels' outer faces. */
static tl_status append_field(tl_itk_file *file, int dimensions, tl_error *error)
{
    tl_transform_step step = {.deformation = {NULL, {1, 1, 1}, dimensions, 1, -0.5}};
    TL_TRY(take_grid(file, &step, error));
    step.deformation.vectors = file->parameters.values;
    file->parameters.values = NULL;
    return tl_transform_append(file->transform, step, error);
}

/* A B-spline reaches as far as it has all its coefficients, which the file holds for x, then y, then z. */
static tl_status append_spline(const tl_itk_file *file, int dimensions, int order, tl_error *error)
{
    tl_transform_step step = {.deformation = {NULL, {1, 1, 1}, dimensions, order, (order - 1) / 2.0}};
    TL_TRY(take_grid(file, &step, error));
    const int64_t count = file->parameters.count, points = count / dimensions;
    double *vectors = step.deformation.vectors = tl_allocate(count, sizeof *vectors, error);
    if (!vectors) return TL_ERROR_MEMORY;
    for (int64_t i = 0; i < count; i++)
        vectors[i % points * dimensions + i / points] = file->parameters.values[i];
    return tl_transform_append(file->transform, step, error);
}

/* A name is the class, the type, the dimensions twice, and the order of a B-spline that is not cubic. */
static tl_status append_entry(tl_itk_file *file, tl_error *error)
{
    char class_name[TL_ITK_NAME_BYTES], from = 0, to = 0, order = '3';
    const int found = sscanf(file->name, "%79[^_]_%*[^_]_%c_%c_%c", class_name, &from, &to, &order);
    const bool is_sound = found >= 3 && from == to && (from == '2' || from == '3');
    if (file->entries++ > 0 && !file->is_composite)
        return TL_FAIL(error, TL_ERROR_INPUT, "it holds several transforms that are not one composite");
    if (is_sound && tl_same_word(class_name, "CompositeTransform")) {
        file->is_composite = true;
        return TL_OK;
    }
    if (is_sound && tl_same_word(class_name, "DisplacementFieldTransform"))
        return append_field(file, from - '0', error);
    if (is_sound && tl_same_word(class_name, "BSplineTransform") && order >= '1' &&
        order <= '0' + TL_MAX_SPLINE_ORDER)
        return append_spline(file, from - '0', order - '0', error);
    tl_transform_step step = {0};
    bool known = false;
    if (is_sound) TL_TRY(tl_itk_linear(file, class_name, from - '0', &step.matrix, &known, error));
    if (known) return tl_transform_append(file->transform, step, error);
    return TL_FAIL(error, TL_ERROR_INPUT,
                   "it holds a %s, and only linear transforms, B-splines and displacement fields can be read",
                   file->name);
}

tl_status tl_itk_append(tl_itk_file *file, tl_error *error)
{
    const tl_status status = append_entry(file, error);
    tl_itk_clear(file);
    return status;
}
