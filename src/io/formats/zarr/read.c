/* A level of an OME-Zarr image, or a bare Zarr array. */
#include "geometry/affine.h"
#include "io/formats/annotations.h"
#include "io/formats/zarr/array.h"
#include "io/path.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct zarr_reader {
    tl_reader reader;
    tl_zarr_array array;
} zarr_reader;

/* One entry of OME's "multiscales", which version 0.5 has under "ome". */
static const json_t *image_in(const json_t *attributes)
{
    const json_t *ome = json_object_get(attributes, "ome");
    return json_array_get(json_object_get(ome ? ome : attributes, "multiscales"), 0);
}

static const json_t *level_of(const json_t *image, size_t index)
{
    return json_array_get(json_object_get(image, "datasets"), index);
}

/* What a list with an entry for each of the array's axes has for the columns (0), rows (1) or frames (2). */
static const json_t *along(const json_t *list, size_t axis)
{
    return axis < json_array_size(list) ? json_array_get(list, json_array_size(list) - 1 - axis) : NULL;
}

/* Follows `map`, which is diagonal, by the transformations of a level or of the whole image. */
static tl_status transform(const json_t *owner, int axes, tl_affine *map, tl_error *error)
{
    const json_t *steps = json_object_get(owner, "coordinateTransformations");
    for (size_t i = 0; i < json_array_size(steps); i++) {
        const char *type = tl_json_text(json_array_get(steps, i), "type");
        const json_t *numbers = json_object_get(json_array_get(steps, i), type);
        if (tl_same_word(type, "identity")) continue;
        if (!tl_word_is_among(type, "scale translation") || json_array_size(numbers) != (size_t)axes)
            return TL_FAIL(
                error, TL_ERROR_INPUT,
                "it has a transformation of the type \"%.40s\", and only a scale or translation that "
                "lists a number for each axis can be read",
                type);
        for (size_t axis = 0; axis < 3 && along(numbers, axis); axis++) {
            const double number = json_number_value(along(numbers, axis));
            double *row = map->rows[axis];
            if (tl_same_word(type, "scale")) row[axis] *= number;
            row[3] = tl_same_word(type, "scale") ? row[3] * number : row[3] + number;
        }
    }
    return TL_OK;
}

/* From OME's coordinates to x, y and z in millimetres. Returns false unless they have units of length. */
static bool find_space(const json_t *axes, tl_affine *space)
{
    int targets[3] = {0, 1, 2}, named = 0;
    double units[3];
    for (size_t axis = 0; axis < 3; axis++) {
        const char *name = tl_json_text(along(axes, axis), "name");
        if (tl_word_is_among(name, "x y z")) targets[axis] = tl_lower(*name) - 'x';
        named |= 1 << targets[axis];
        units[axis] = tl_unit_in_millimetres(tl_json_text(along(axes, axis), "unit"));
    }
    if (json_array_size(axes) == 2) units[2] = 1;
    *space = (tl_affine){0};
    for (int axis = 0; axis < 3; axis++) space->rows[named == 7 ? targets[axis] : axis][axis] = units[axis];
    return units[0] > 0 && units[1] > 0 && units[2] > 0;
}

/* Our own placement is that of the finest level. */
static tl_status read_turned(zarr_reader *self, const json_t *rows, const json_t *image,
                             const tl_affine *level, tl_error *error)
{
    tl_affine stated, finest = tl_affine_identity();
    for (size_t i = 0; i < 12; i++)
        stated.rows[i / 4][i % 4] = json_number_value(json_array_get(json_array_get(rows, i / 4), i % 4));
    TL_TRY(transform(level_of(image, 0), self->array.axes, &finest, error));
    TL_TRY(tl_check_affine(&finest, "the finest level's scale", error));
    const tl_affine back = tl_affine_inverse(&finest), to_finest = tl_affine_after(&back, level);
    const bool is_finest = finest.rows[0][0] == level->rows[0][0] && finest.rows[1][1] == level->rows[1][1] &&
                           finest.rows[2][2] == level->rows[2][2];
    const tl_affine placement = is_finest ? stated : tl_affine_after(&stated, &to_finest);
    return tl_reader_set_placement(&self->reader, &placement, error);
}

static tl_status read_placement(zarr_reader *self, const json_t *attributes, const json_t *level,
                                tl_error *error)
{
    const json_t *image = image_in(attributes);
    const json_t *rows = json_object_get(json_object_get(attributes, TL_ZARR_KEY), "placement_lps_mm");
    tl_affine map = tl_affine_identity(), space;
    TL_TRY(transform(level, self->array.axes, &map, error));
    if (rows) return read_turned(self, rows, image, &map, error);
    TL_TRY(transform(image, self->array.axes, &map, error));
    if (!find_space(json_object_get(image, "axes"), &space)) return TL_OK;
    const tl_affine placement = tl_affine_after(&space, &map);
    TL_TRY(tl_reader_set_placement(&self->reader, &placement, error));
    const tl_grid grid = self->reader.info.grid;
    if (tl_affine_is_upright(&placement)) tl_reader_set_grid(&self->reader, grid.voxel, grid.centre);
    return TL_OK;
}

static tl_status read_extras(tl_reader *reader, const json_t *ours, tl_error *error)
{
    tl_reader_set_scale(reader, json_number_value(json_object_get(ours, "value_slope")),
                        json_number_value(json_object_get(ours, "value_offset")));
    return tl_reader_set_texts(reader, tl_json_text(ours, "recipe"), tl_json_text(ours, "value_unit"), error);
}

/* `level` is the array's entry in the image that `attributes` describe; or NULL. */
static tl_status describe_level(zarr_reader *self, const char *folder, const char *name,
                                const json_t *attributes, const json_t *level, tl_error *error)
{
    tl_zarr_array *array = &self->array;
    array->folder = tl_new_text(error, "%s%s%s", folder, *name ? "/" : "", name);
    if (!array->folder) return TL_ERROR_MEMORY;
    TL_TRY(tl_list_input(&self->reader.inputs, array->folder, error));
    TL_TRY(tl_zarr_describe(array, error));
    TL_TRY(tl_reader_set_array(&self->reader, "Zarr", array->type, array->chunks.shape, error));
    self->reader.info.axes = (int32_t)tl_min(array->axes, 3);
    if (array->coding.is_used) memcpy(self->reader.piece, array->chunks.brick, sizeof self->reader.piece);
    const json_t *frames = along(json_object_get(image_in(attributes), "axes"), 2);
    if (tl_same_word(tl_json_text(frames, "type"), "channel") && array->chunks.shape[0] > 1)
        return TL_FAIL(error, TL_ERROR_INPUT, "the image has several channels, and only one can be read");
    TL_TRY(read_placement(self, attributes, level, error));
    TL_TRY(read_extras(&self->reader, json_object_get(attributes, TL_ZARR_KEY), error));
    if (json_object_get(attributes, "image-label") ||
        json_object_get(json_object_get(attributes, "ome"), "image-label"))
        self->reader.info.values.unit = TL_UNIT_LABEL;
    return TL_OK;
}

static tl_status load_attributes(tl_reader *reader, const char *folder, json_t **attributes, tl_error *error)
{
    static const char *const NAMES[] = {"zarr.json", ".zattrs"};
    for (size_t i = 0; i < TL_COUNT_OF(NAMES); i++) {
        char path[PATH_MAX + NAME_MAX];
        snprintf(path, sizeof path, "%s/%s", folder, NAMES[i]);
        TL_TRY(tl_list_input(&reader->inputs, path, error));
    }
    return tl_zarr_load_attributes(folder, attributes, error);
}

/* If the array is a level of an image in a folder above it, that image's attributes replace its own. */
static tl_status find_owner(tl_reader *reader, const char *path, json_t **attributes, const json_t **level,
                            tl_error *error)
{
    char whole[PATH_MAX], owner[PATH_MAX];
    if (!realpath(path, whole)) return TL_OK;
    memcpy(owner, whole, sizeof owner);
    for (char *cut = strrchr(owner, '/'); cut && !*level; cut = strrchr(owner, '/')) {
        *cut = 0;
        if (!tl_is_zarr_folder(owner)) break;
        json_t *theirs = NULL;
        TL_TRY(tl_blame(error, load_attributes(reader, owner, &theirs, error), owner));
        const json_t *image = image_in(theirs);
        for (size_t i = 0; level_of(image, i) && !*level; i++)
            if (strcmp(tl_json_text(level_of(image, i), "path"), whole + (cut - owner) + 1) == 0)
                *level = level_of(image, i);
        json_decref(*level ? *attributes : theirs);
        if (*level) *attributes = theirs;
    }
    return TL_OK;
}

static tl_status read_zarr(tl_reader *reader, const int64_t start[3], const tl_array *into, tl_error *error)
{
    return tl_zarr_read(tl_reader_pool(reader), &((zarr_reader *)reader)->array, start, into, error);
}

static void close_zarr(tl_reader *reader) { free(((zarr_reader *)reader)->array.folder); }

tl_status tl_zarr_open(const char *path, const tl_reader_options *options, tl_reader **reader,
                       tl_error *error)
{
    static const tl_reader_kind KIND = {read_zarr, close_zarr, true};
    (void)options;
    *reader = tl_reader_new(&KIND, sizeof(zarr_reader), path, error);
    if (!*reader) return TL_ERROR_MEMORY;
    json_t *attributes = NULL;
    TL_TRY(load_attributes(*reader, path, &attributes, error));
    const json_t *level = level_of(image_in(attributes), 0);
    const char *name = tl_json_text(level, "path");
    tl_status status = level ? TL_OK : find_owner(*reader, path, &attributes, &level, error);
    if (status == TL_OK)
        status = describe_level((zarr_reader *)*reader, path, name, attributes, level, error);
    json_decref(attributes);
    return status;
}
