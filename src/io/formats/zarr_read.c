/* The finest level of an OME-Zarr image, or a bare Zarr array. */
#include "io/formats/annotations.h"
#include "io/formats/zarr.h"
#include "io/path.h"

#include <math.h>
#include <stdlib.h>

typedef struct zarr_reader {
    tl_reader reader;
    tl_zarr_array array;
} zarr_reader;

/* Leaves NULL if there is no such file. */
static tl_status load_json(const char *folder, const char *name, json_t **value, tl_error *error)
{
    char *path = tl_new_text(error, "%s/%s", folder, name), *text = NULL;
    tl_status status = !path                  ? TL_ERROR_MEMORY
                       : tl_path_exists(path) ? tl_load_text(path, &text, error)
                                              : TL_OK;
    json_error_t fault;
    *value = status == TL_OK && text ? json_loads(text, 0, &fault) : NULL;
    if (status == TL_OK && text && !*value)
        status = TL_FAIL(error, TL_ERROR_INPUT, "its %s is damaged (%s)", name, fault.text);
    free(text);
    free(path);
    return status;
}

static const char *text_at(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static tl_status read_lengths(const json_t *description, const char *key, int64_t lengths[3], tl_error *error)
{
    const json_t *list = json_object_get(description, key);
    if (json_array_size(list) != 3)
        return TL_FAIL(error, TL_ERROR_INPUT, "the array has %zu axes, and only 3 can be read from Zarr",
                       json_array_size(list));
    for (size_t axis = 0; axis < 3; axis++) lengths[axis] = json_integer_value(json_array_get(list, axis));
    return tl_check_shape(lengths, "the array or a chunk", error);
}

static tl_status read_array(zarr_reader *self, const json_t *description, tl_error *error)
{
    tl_zarr_array *array = &self->array;
    if (!description)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "it is neither an array of Zarr version 2 nor an image of OME-Zarr 0.4");
    if (json_is_object(json_object_get(description, "compressor")) ||
        json_array_size(json_object_get(description, "filters")) ||
        strcmp(text_at(description, "order"), "C") != 0)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "only Zarr arrays in C order, with no compressor or filter, can be read");
    const char *type = text_at(description, "dtype");
    if (strlen(type) != 3 || !tl_find_type(type[1], (size_t)(type[2] - '0'), &array->type))
        return TL_FAIL(error, TL_ERROR_INPUT, "the array does not hold real numbers");
    TL_TRY(read_lengths(description, "shape", array->chunks.shape, error));
    TL_TRY(read_lengths(description, "chunks", array->chunks.brick, error));
    array->swapped = type[0] == (TL_LITTLE_ENDIAN ? '>' : '<');
    array->separator = *text_at(description, "dimension_separator") == '/' ? '/' : '.';
    const json_t *fill = json_object_get(description, "fill_value");
    array->fill =
        json_is_string(fill) ? tl_parse_number(json_string_value(fill), NULL) : json_number_value(fill);
    return tl_reader_set_array(&self->reader, "Zarr", array->type, array->chunks.shape, error);
}

/* Applies a list of OME's transformations to a voxel's size and the first one's centre along an axis. */
static void transform(const json_t *owner, size_t axis, double *voxel, double *origin)
{
    const json_t *steps = json_object_get(owner, "coordinateTransformations");
    for (size_t i = 0; i < json_array_size(steps); i++) {
        const json_t *step = json_array_get(steps, i), *scale = json_object_get(step, "scale");
        const double factor = scale ? json_number_value(json_array_get(scale, axis)) : 1;
        *voxel *= factor;
        *origin =
            *origin * factor + json_number_value(json_array_get(json_object_get(step, "translation"), axis));
    }
}

static void read_grid(tl_reader *reader, const json_t *image, const json_t *level)
{
    double voxel[3], centre[3];
    for (size_t axis = 0; axis < 3; axis++) {
        double size = 1, origin = 0;
        transform(level, axis, &size, &origin);
        transform(image, axis, &size, &origin);
        const double unit =
            tl_unit_in_millimetres(text_at(json_array_get(json_object_get(image, "axes"), axis), "unit"));
        voxel[2 - axis] = unit * size;
        centre[2 - axis] = unit * (origin + size * (double)(reader->info.shape[axis] - 1) / 2);
    }
    tl_reader_set_grid(reader, voxel, centre);
}

static tl_status read_extras(tl_reader *reader, const json_t *ours, tl_error *error)
{
    tl_reader_set_scale(reader, json_number_value(json_object_get(ours, "value_slope")),
                        json_number_value(json_object_get(ours, "value_offset")));
    const char *unit = text_at(ours, "value_unit"), *recipe = text_at(ours, "recipe");
    reader->info.values.unit = reader->unit = *unit ? tl_new_text(error, "%s", unit) : NULL;
    reader->info.recipe = reader->recipe = *recipe ? tl_new_text(error, "%s", recipe) : NULL;
    if ((*unit && !reader->unit) || (*recipe && !reader->recipe)) return TL_ERROR_MEMORY;
    const json_t *rows = json_object_get(ours, "placement_lps_mm");
    tl_affine placement;
    for (size_t i = 0; i < 12; i++)
        placement.rows[i / 4][i % 4] = json_number_value(json_array_get(json_array_get(rows, i / 4), i % 4));
    return rows ? tl_reader_set_placement(reader, &placement, error) : TL_OK;
}

static tl_status survey(zarr_reader *self, const char *path, const json_t *attributes, tl_error *error)
{
    const json_t *image = json_array_get(json_object_get(attributes, "multiscales"), 0);
    const json_t *finest = json_array_get(json_object_get(image, "datasets"), 0);
    self->array.folder = tl_new_text(error, "%s/%s", path, finest ? text_at(finest, "path") : ".");
    if (!self->array.folder) return TL_ERROR_MEMORY;
    json_t *description = NULL;
    TL_TRY(load_json(self->array.folder, ".zarray", &description, error));
    tl_status status = read_array(self, description, error);
    json_decref(description);
    TL_TRY(status);
    read_grid(&self->reader, image, finest);
    return read_extras(&self->reader, json_object_get(attributes, TL_ZARR_KEY), error);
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
    TL_TRY(load_json(path, ".zattrs", &attributes, error));
    tl_status status = survey((zarr_reader *)*reader, path, attributes, error);
    json_decref(attributes);
    return status;
}
