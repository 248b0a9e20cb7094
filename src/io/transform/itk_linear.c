/* ITK's linear transforms. Each takes x to M (x - centre) + centre + translation. */
#include "core/numbers.h"
#include "io/text.h"
#include "io/transform/itk.h"

typedef enum family { MATRIX, EULER, VERSOR, SIMILARITY, SCALE, ADDED_SCALE, COMPOSED_SCALE, NO_TURN } family;

/* The parameters that set the matrix come first, then the translation, and then any scale in 3D. */
static const struct kind {
    const char *names;
    int dimensions;
    family family;
    int parameters, translation_at; /* -1 for none */
} KINDS[] = {
    {"AffineTransform MatrixOffsetTransformBase Rigid3DTransform", 3, MATRIX, 12, 9},
    {"AffineTransform MatrixOffsetTransformBase", 2, MATRIX, 6, 4},
    {"Euler3DTransform", 3, EULER, 6, 3},
    {"Euler2DTransform Rigid2DTransform", 2, EULER, 3, 1},
    {"VersorTransform", 3, VERSOR, 3, -1},
    {"VersorRigid3DTransform", 3, VERSOR, 6, 3},
    {"Similarity3DTransform", 3, SIMILARITY, 7, 3},
    {"Similarity2DTransform", 2, SIMILARITY, 4, 2},
    {"ScaleTransform", 3, SCALE, 3, -1},
    {"ScaleTransform", 2, SCALE, 2, -1},
    {"ScaleVersor3DTransform", 3, ADDED_SCALE, 9, 3},
    {"ScaleSkewVersor3DTransform", 3, ADDED_SCALE, 15, 3},
    {"ComposeScaleSkewVersor3DTransform", 3, COMPOSED_SCALE, 12, 3},
    {"TranslationTransform", 3, NO_TURN, 3, 0},
    {"TranslationTransform", 2, NO_TURN, 2, 0},
    {"IdentityTransform", 3, NO_TURN, 0, -1},
    {"IdentityTransform", 2, NO_TURN, 0, -1},
};

/* ITK turns about y, then x, then z, unless a fourth fixed parameter asks for x, y, z. */
static tl_affine euler_turn(const tl_itk_file *file)
{
    const double *angles = file->parameters.values;
    int first = file->fixed.count > 3 && file->fixed.values[3] != 0 ? 0 : 1, second = 1 - first;
    tl_affine a = tl_affine_turn(first, tl_degrees(angles[first])),
              b = tl_affine_turn(second, tl_degrees(angles[second]));
    tl_affine both = tl_affine_after(&b, &a), last = tl_affine_turn(2, tl_degrees(angles[2]));
    return tl_affine_after(&last, &both);
}

/* The parameters are the vector part of a unit quaternion. */
static tl_affine versor_turn(const double parameters[3])
{
    tl_vector part = {parameters[0], parameters[1], parameters[2]};
    if (tl_length(part) > 1) part = tl_unit(part);
    double scalar = sqrt(fmax(0, 1 - tl_dot(part, part)));
    tl_affine turn = tl_affine_identity();
    for (int axis = 0; axis < 3; axis++) {
        tl_vector unit = tl_affine_column(&turn, axis), across = tl_cross(part, unit);
        tl_affine_set_column(&turn, axis,
                             tl_moved(tl_moved(unit, 2 * scalar, across), 2, tl_cross(part, across)));
    }
    return turn;
}

/* ITK adds the scales and any skews to the turn, in the two classes that do not compose them. */
static tl_affine with_added_scale(const tl_itk_numbers *parameters)
{
    const double *scales = parameters->values + 6, *skew = scales + 3;
    tl_affine map = versor_turn(parameters->values);
    for (int i = 0; i < 9; i++)
        map.rows[i / 3][i % 3] += i % 4 == 0 ? scales[i / 4] - 1 : parameters->count > 9 ? *skew++ : 0;
    return map;
}

static tl_affine with_composed_scale(const double *parameters)
{
    const double *scale = parameters + 6, *skew = scale + 3;
    const tl_affine turn = versor_turn(parameters);
    const tl_affine stretch = {{{scale[0], scale[0] * skew[0], scale[0] * skew[1]},
                                {0, scale[1], scale[1] * skew[2]},
                                {0, 0, scale[2]}}};
    return tl_affine_after(&turn, &stretch);
}

static tl_affine matrix_of(const tl_itk_file *file, const struct kind *kind)
{
    const double *parameters = file->parameters.values;
    const int n = kind->dimensions;
    if (kind->family == ADDED_SCALE) return with_added_scale(&file->parameters);
    if (kind->family == COMPOSED_SCALE) return with_composed_scale(parameters);
    tl_affine map = tl_affine_identity();
    if (kind->family == EULER) map = n == 3 ? euler_turn(file) : tl_affine_turn(2, tl_degrees(parameters[0]));
    if (kind->family == VERSOR || kind->family == SIMILARITY)
        map = n == 3 ? versor_turn(parameters) : tl_affine_turn(2, tl_degrees(parameters[1]));
    for (int i = 0; i < n * n; i++) {
        if (kind->family == MATRIX) map.rows[i / n][i % n] = parameters[i];
        if (kind->family == SIMILARITY) map.rows[i / n][i % n] *= parameters[n == 3 ? 6 : 0];
        if (kind->family == SCALE) map.rows[i / n][i % n] *= parameters[i / n];
    }
    return map;
}

tl_status tl_itk_linear(const tl_itk_file *file, const char *class_name, int dimensions, tl_affine *map,
                        bool *known, tl_error *error)
{
    const struct kind *kind = KINDS, *end = KINDS + TL_COUNT_OF(KINDS);
    while (kind < end && (kind->dimensions != dimensions || !tl_word_is_among(class_name, kind->names)))
        kind++;
    *known = kind < end;
    if (!*known) return TL_OK;
    if (file->parameters.count != kind->parameters)
        return TL_FAIL(error, TL_ERROR_INPUT, "its %s has %lld parameters, but needs %d", file->name,
                       (long long)file->parameters.count, kind->parameters);
    if (kind->family != NO_TURN && file->fixed.count < dimensions)
        return TL_FAIL(error, TL_ERROR_INPUT, "its %s lacks the fixed parameters that give its centre",
                       file->name);
    *map = matrix_of(file, kind);
    for (int row = 0; row < dimensions; row++) {
        double shift = kind->translation_at < 0 ? 0 : file->parameters.values[kind->translation_at + row];
        for (int column = 0; column < dimensions && kind->family != NO_TURN; column++)
            shift += ((row == column) - map->rows[row][column]) * file->fixed.values[column];
        map->rows[row][3] = shift;
    }
    return TL_OK;
}
