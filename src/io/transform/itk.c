#include "io/transform/itk.h"

#include "geometry/affine.h"
#include "io/samples.h"
#include "io/scan/number_text.h"
#include "io/text.h"

#include <stdio.h>

enum { MOST_NUMBERS = 12, NAME_BYTES = 80 };

/* One transform of a file. It takes x to M (x - centre) + centre + translation. */
typedef struct entry {
    char name[NAME_BYTES]; /* such as AffineTransform_double_3_3 */
    double parameters[MOST_NUMBERS], fixed[MOST_NUMBERS];
    int64_t parameter_count, fixed_count; /* these count on past MOST_NUMBERS */
} entry;

typedef enum family { MATRIX, EULER, VERSOR, SIMILARITY, NO_TURN } family;

/* The parameters that set the matrix come first, then the translation, except in a 3D similarity. */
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
    {"TranslationTransform", 3, NO_TURN, 3, 0},
    {"TranslationTransform", 2, NO_TURN, 2, 0},
    {"IdentityTransform CompositeTransform", 3, NO_TURN, 0, -1},
    {"IdentityTransform CompositeTransform", 2, NO_TURN, 0, -1},
};

/* ITK turns about y, then x, then z, unless a fourth fixed parameter asks for x, y, z. */
static tl_affine euler_turn(const entry *given)
{
    int first = given->fixed[3] != 0 ? 0 : 1, second = 1 - first;
    tl_affine a = tl_affine_turn(first, tl_degrees(given->parameters[first])),
              b = tl_affine_turn(second, tl_degrees(given->parameters[second]));
    tl_affine both = tl_affine_after(&b, &a), last = tl_affine_turn(2, tl_degrees(given->parameters[2]));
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

static tl_affine matrix_of(const entry *given, const struct kind *kind)
{
    const double *parameters = given->parameters;
    const int n = kind->dimensions;
    tl_affine map = tl_affine_identity();
    if (kind->family == EULER)
        map = n == 3 ? euler_turn(given) : tl_affine_turn(2, tl_degrees(parameters[0]));
    if (kind->family == VERSOR || kind->family == SIMILARITY)
        map = n == 3 ? versor_turn(parameters) : tl_affine_turn(2, tl_degrees(parameters[1]));
    for (int i = 0; i < n * n; i++) {
        if (kind->family == MATRIX) map.rows[i / n][i % n] = parameters[i];
        if (kind->family == SIMILARITY) map.rows[i / n][i % n] *= parameters[n == 3 ? 6 : 0];
    }
    return map;
}

static const struct kind *find_kind(const char *name)
{
    char class_name[NAME_BYTES];
    snprintf(class_name, sizeof class_name, "%.*s", (int)strcspn(name, "_"), name);
    const char *last = strrchr(name, '_');
    for (size_t i = 0; i < TL_COUNT_OF(KINDS) && last; i++)
        if (last[1] == '0' + KINDS[i].dimensions && tl_word_is_among(class_name, KINDS[i].names))
            return &KINDS[i];
    return NULL;
}

/* The last transform of a composite acts first. */
static tl_status append(const entry *given, tl_affine *map, tl_error *error)
{
    const struct kind *kind = find_kind(given->name);
    if (!kind)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "it holds a %s, and only affine, Euler, versor, similarity and translation transforms "
                       "can be read",
                       given->name);
    if (given->parameter_count != kind->parameters)
        return TL_FAIL(error, TL_ERROR_INPUT, "its %s has %lld parameters, but needs %d", given->name,
                       (long long)given->parameter_count, kind->parameters);
    if (kind->family != NO_TURN && given->fixed_count < kind->dimensions)
        return TL_FAIL(error, TL_ERROR_INPUT, "its %s lacks the fixed parameters that give its centre",
                       given->name);
    tl_affine next = matrix_of(given, kind);
    for (int row = 0; row < kind->dimensions; row++) {
        double shift = kind->translation_at < 0 ? 0 : given->parameters[kind->translation_at + row];
        for (int column = 0; column < kind->dimensions; column++)
            shift += ((row == column) - next.rows[row][column]) * given->fixed[column];
        next.rows[row][3] = shift;
    }
    *map = tl_affine_after(map, &next);
    return TL_OK;
}

static tl_status refuse_several(tl_error *error)
{
    return TL_FAIL(error, TL_ERROR_INPUT, "it holds several transforms that are not one composite");
}

bool tl_is_itk_text(const char *text)
{
    return strcasestr(text, "Parameters:") || strcasestr(text, "#Insight");
}

static tl_status parse_numbers(const char *line, double *numbers, int64_t *count, tl_error *error)
{
    const char *word = strchr(line, ':') + 1;
    for (*count = 0; !strchr("\r\n", *(word += strspn(word, " \t"))); ++*count) {
        char *end = NULL;
        double number = tl_parse_number(word, &end);
        if (end == word)
            return TL_FAIL(error, TL_ERROR_INPUT, "\"%.*s\" among its parameters is not a number",
                           (int)tl_min((int64_t)strcspn(word, " \t\r\n"), 40), word);
        if (*count < MOST_NUMBERS) numbers[*count] = number;
        word = end;
    }
    return TL_OK;
}

tl_status tl_parse_itk_text(const char *text, tl_affine *map, tl_error *error)
{
    *map = tl_affine_identity();
    entry current = {0};
    bool composite = false;
    for (const char *line = text; *line; line = tl_next_line(line)) {
        line += strspn(line, " \t");
        if (tl_starts_with(line, "Parameters:"))
            TL_TRY(parse_numbers(line, current.parameters, &current.parameter_count, error));
        if (tl_starts_with(line, "FixedParameters:"))
            TL_TRY(parse_numbers(line, current.fixed, &current.fixed_count, error));
        if (!tl_starts_with(line, "Transform:")) continue;
        if (*current.name) TL_TRY(composite ? append(&current, map, error) : refuse_several(error));
        current = (entry){0};
        const char *name = line + strlen("Transform:");
        name += strspn(name, " \t");
        snprintf(current.name, sizeof current.name, "%.*s", (int)strcspn(name, " \t\r\n"), name);
        composite = composite || tl_starts_with(name, "CompositeTransform");
    }
    return *current.name ? append(&current, map, error)
                         : TL_FAIL(error, TL_ERROR_INPUT, "it has no line that starts with Transform:");
}

/* A variable is five integers, a name, and its numbers. Advances `offset` past it. */
static tl_status read_variable(const tl_input *input, int64_t *offset, char name[NAME_BYTES], double *numbers,
                               int64_t *count, tl_error *error)
{
    enum { DOUBLES = TL_LITTLE_ENDIAN ? 0 : 1000, FLOATS = DOUBLES + 10 };
    struct {
        int32_t type, rows, columns, is_complex, name_bytes;
    } header;
    TL_TRY(tl_input_read(input, *offset, &header, sizeof header, error));
    if ((header.type != DOUBLES && header.type != FLOATS) || header.rows < 0 || header.columns != 1 ||
        header.is_complex || header.name_bytes < 1 || header.name_bytes >= NAME_BYTES)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "this is not a transform as ITK and ANTs write it in .mat files");
    *offset += (int64_t)sizeof header;
    TL_TRY(tl_input_read(input, *offset, name, header.name_bytes, error));
    name[header.name_bytes] = 0;
    *offset += header.name_bytes;
    const tl_type type = header.type == DOUBLES ? TL_FLOAT64 : TL_FLOAT32;
    const int64_t size = (int64_t)tl_type_size(type), kept = tl_min(header.rows, MOST_NUMBERS);
    union {
        double doubles[MOST_NUMBERS];
        float floats[MOST_NUMBERS];
    } stored;
    TL_TRY(tl_input_read(input, *offset, &stored, kept * size, error));
    for (int64_t i = 0; i < kept; i++) numbers[i] = type == TL_FLOAT64 ? stored.doubles[i] : stored.floats[i];
    *count = header.rows;
    *offset += header.rows * size;
    return TL_OK;
}

static tl_status read_matlab(const tl_input *input, tl_affine *map, tl_error *error)
{
    entry only = {0};
    char second_name[NAME_BYTES];
    int64_t offset = 0;
    TL_TRY(read_variable(input, &offset, only.name, only.parameters, &only.parameter_count, error));
    TL_TRY(read_variable(input, &offset, second_name, only.fixed, &only.fixed_count, error));
    *map = tl_affine_identity();
    return offset < input->bytes ? refuse_several(error) : append(&only, map, error);
}

tl_status tl_load_itk_matlab(const char *path, tl_affine *map, tl_error *error)
{
    tl_input input;
    tl_status status = tl_input_open(path, &input, error);
    if (status == TL_OK) status = read_matlab(&input, map, error);
    tl_input_close(&input);
    return status;
}
