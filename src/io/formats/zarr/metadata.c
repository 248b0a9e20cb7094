#include "io/formats/zarr/array.h"

#include "io/path.h"

#include <errno.h>
#include <stdlib.h>

typedef int64_t lengths[TL_ZARR_MAX_AXES];

typedef struct description {
    tl_zarr_array *array;
    lengths shape, chunk;
    int order[TL_ZARR_MAX_AXES]; /* a stored chunk's axes, from the slowest to the fastest */
} description;

/* Leaves NULL if there is no such file. */
static tl_status load_json(const char *folder, const char *name, json_t **value, tl_error *error)
{
    char *path = tl_new_text(error, "%s/%s", folder, name), *text = NULL;
    tl_status status = !path                  ? TL_ERROR_MEMORY
                       : tl_path_exists(path) ? tl_load_text(path, &text, error)
                                              : TL_OK;
    json_error_t fault;
    errno = 0; /* Jansson does not always say that memory was the cause */
    *value = status == TL_OK && text ? json_loads(text, 0, &fault) : NULL;
    if (status == TL_OK && text && !*value)
        status = errno == ENOMEM ? TL_OUT_OF_MEMORY(error)
                                 : TL_FAIL(error, TL_ERROR_INPUT, "its %s is damaged (%s)", name, fault.text);
    free(text);
    free(path);
    return status;
}

tl_status tl_zarr_load_attributes(const char *folder, json_t **attributes, tl_error *error)
{
    json_t *node = NULL;
    TL_TRY(load_json(folder, "zarr.json", &node, error));
    if (!node) return load_json(folder, ".zattrs", attributes, error);
    *attributes = json_incref(json_object_get(node, "attributes"));
    json_decref(node);
    return TL_OK;
}

const char *tl_json_text(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

/* Version 3's codecs, grids and so on are a name, with or without a configuration. */
static const char *name_of(const json_t *extension)
{
    return json_is_string(extension) ? json_string_value(extension) : tl_json_text(extension, "name");
}

static bool is_named(const json_t *extension, const char *name)
{
    return strcmp(name_of(extension), name) == 0;
}
static const json_t *settings_of(const json_t *extension)
{
    return json_object_get(extension, "configuration");
}

static tl_status refuse(const char *what, const char *name, tl_error *error)
{
    return TL_FAIL(error, TL_ERROR_INPUT, "the array has the %s \"%.40s\", which cannot be read", what, name);
}

static tl_status find_decompressor(const char *name, tl_zarr_coding *coding, tl_error *error)
{
    if (!tl_word_is_among(name, "blosc zstd gzip zlib"))
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "the array uses the codec \"%.40s\", and only blosc, zstd, gzip and zlib can be read",
                       name);
    coding->decompress = tl_find_decompressor(name);
    if (coding->decompress) return TL_OK;
    return TL_FAIL(error, TL_ERROR_INPUT, "this build of tomolith was made without %s support", name);
}

/* `name` is the subject of the sentence. */
static tl_status read_lengths(const json_t *list, int axes, const char *name, lengths found, tl_error *error)
{
    int64_t elements = 1;
    for (int axis = 0; axis < axes; axis++) {
        found[axis] = json_integer_value(json_array_get(list, (size_t)axis));
        if (json_array_size(list) != (size_t)axes || found[axis] < 1)
            return TL_FAIL(error, TL_ERROR_INPUT, "%s needs a length of at least 1 for each of %d axes", name,
                           axes);
        if (found[axis] > TL_MAX_LENGTH || found[axis] > TL_MAX_ELEMENTS / elements)
            return TL_FAIL(error, TL_ERROR_INPUT,
                           "%s is past the limit of 16777216 along an axis, or 2^44 in all", name);
        elements *= found[axis];
    }
    return TL_OK;
}

static tl_status read_shape(description *self, const json_t *node, tl_error *error)
{
    const json_t *list = json_object_get(node, "shape");
    const size_t axes = json_array_size(list);
    if (axes < 1 || axes > TL_ZARR_MAX_AXES)
        return TL_FAIL(error, TL_ERROR_INPUT, "the array has %zu axes, and only 1 to %d can be read", axes,
                       TL_ZARR_MAX_AXES);
    self->array->axes = (int)axes;
    TL_TRY(read_lengths(list, (int)axes, "the array", self->shape, error));
    for (size_t axis = 0; axis < axes; axis++) {
        self->order[axis] = (int)axis;
        if (axis + 3 < axes && self->shape[axis] > 1)
            return TL_FAIL(
                error, TL_ERROR_INPUT,
                "the array holds several volumes, such as channels or times, and only one can be read");
    }
    return TL_OK;
}

/* A number, a word such as "NaN", or in version 3 a float's bits in hexadecimal. */
static double fill_value(const json_t *node, tl_type type)
{
    const char *text = tl_json_text(node, "fill_value");
    if (!*text) return json_number_value(json_object_get(node, "fill_value"));
    if (!tl_starts_with(text, "0x")) return tl_parse_number(text, NULL);
    const uint64_t bits = strtoull(text, NULL, 16);
    const union {
        uint64_t bits;
        double wide;
        float singles[2];
    } stated = {bits};
    if (type == TL_FLOAT16) return tl_half_to_float((uint16_t)bits);
    return type == TL_FLOAT32 ? stated.singles[!TL_LITTLE_ENDIAN] : stated.wide;
}

/* Writers before "dimension_separator" nested their chunks without saying so. */
static tl_status find_separator(tl_zarr_array *array, const json_t *node, tl_error *error)
{
    const char *stated = tl_json_text(node, "dimension_separator");
    char *first = tl_new_text(error, "%s/0", array->folder);
    if (!first) return TL_ERROR_MEMORY;
    array->separator = (*stated ? *stated == '/' : tl_is_folder(first)) ? '/' : '.';
    free(first);
    return TL_OK;
}

static tl_status read_version_2(description *self, const json_t *node, tl_error *error)
{
    tl_zarr_array *array = self->array;
    const char *type = tl_json_text(node, "dtype"), *order = tl_json_text(node, "order");
    if (strlen(type) != 3 || !tl_find_type(type[1], (size_t)(type[2] - '0'), &array->type))
        return refuse("type", type, error);
    array->swapped = type[0] == (TL_LITTLE_ENDIAN ? '>' : '<');
    TL_TRY(read_lengths(json_object_get(node, "chunks"), array->axes, "a chunk", self->chunk, error));
    if (!tl_word_is_among(order, "C F")) return refuse("order", order, error);
    for (int axis = 0; axis < array->axes && tl_same_word(order, "F"); axis++)
        self->order[axis] = array->axes - 1 - axis;
    const json_t *filter = json_array_get(json_object_get(node, "filters"), 0);
    const json_t *compressor = json_object_get(node, "compressor");
    if (filter) return refuse("filter", tl_json_text(filter, "id"), error);
    if (compressor && !json_is_null(compressor))
        TL_TRY(find_decompressor(tl_json_text(compressor, "id"), &array->coding, error));
    return find_separator(array, node, error);
}

static tl_status transpose(description *self, const json_t *codec, tl_error *error)
{
    const json_t *list = json_object_get(settings_of(codec), "order");
    const description before = *self;
    const int axes = self->array->axes;
    for (int axis = 0, seen = 0; axis < axes; axis++) {
        const json_int_t from = json_integer_value(json_array_get(list, (size_t)axis));
        if (json_array_size(list) != (size_t)axes || from < 0 || from >= axes || (seen >> from & 1))
            return TL_FAIL(error, TL_ERROR_INPUT,
                           "the order of its transpose codec must list each axis once");
        seen |= 1 << from;
        self->order[axis] = before.order[from];
    }
    return TL_OK;
}

static bool swaps(const json_t *bytes_codec)
{
    return strcmp(tl_json_text(settings_of(bytes_codec), "endian"), TL_LITTLE_ENDIAN ? "big" : "little") == 0;
}

/* Any transposes, "bytes", perhaps a compressor, and perhaps a checksum. */
static tl_status read_codecs(description *self, const json_t *codecs, tl_error *error)
{
    tl_zarr_array *array = self->array;
    size_t next = 0;
    while (is_named(json_array_get(codecs, next), "transpose"))
        TL_TRY(transpose(self, json_array_get(codecs, next++), error));
    const json_t *codec = json_array_get(codecs, next++);
    if (is_named(codec, "bytes")) {
        array->swapped = swaps(codec);
        codec = json_array_get(codecs, next++);
        if (codec && !is_named(codec, "crc32c")) {
            TL_TRY(find_decompressor(name_of(codec), &array->coding, error));
            codec = json_array_get(codecs, next++);
        }
        array->coding.has_checksum = is_named(codec, "crc32c");
        if (array->coding.has_checksum) codec = json_array_get(codecs, next);
        if (!codec) return TL_OK;
    }
    return TL_FAIL(error, TL_ERROR_INPUT,
                   "the array has the codec \"%.40s\" in a place where it cannot be read", name_of(codec));
}

/* The grid's chunks turn out to be shards, with smaller chunks inside. */
static tl_status read_shards(description *self, const json_t *settings, tl_error *error)
{
    tl_zarr_shards *shards = &self->array->shards;
    const description outer = *self;
    const int axes = self->array->axes;
    TL_TRY(read_lengths(json_object_get(settings, "chunk_shape"), axes, "a chunk", self->chunk, error));
    *shards = (tl_zarr_shards){
        1, {1, 1, 1}, .index_first = tl_same_word(tl_json_text(settings, "index_location"), "start")};
    for (int axis = 0; axis < axes; axis++) {
        if (outer.chunk[axis] % self->chunk[axis] != 0)
            return TL_FAIL(error, TL_ERROR_INPUT, "its chunks do not divide its shards");
        shards->entries *= outer.chunk[axis] / self->chunk[axis];
        if (axis + 3 >= axes) shards->chunks[axis + 3 - axes] = outer.chunk[axis] / self->chunk[axis];
    }
    const json_t *index = json_object_get(settings, "index_codecs");
    shards->swapped = swaps(json_array_get(index, 0));
    shards->has_checksum = is_named(json_array_get(index, 1), "crc32c");
    if (!is_named(json_array_get(index, 0), "bytes") || json_array_size(index) != 1U + shards->has_checksum)
        return TL_FAIL(error, TL_ERROR_INPUT, "its shards' index has other codecs than bytes and crc32c");
    return read_codecs(self, json_object_get(settings, "codecs"), error);
}

static tl_status check_extensions(json_t *node, tl_error *error)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(node, key, value)
    {
        if (!tl_word_is_among(
                key, "zarr_format node_type shape data_type chunk_grid chunk_key_encoding fill_value "
                     "codecs attributes storage_transformers dimension_names") &&
            !json_is_false(json_object_get(value, "must_understand")))
            return refuse("extension", key, error);
    }
    const json_t *transformer = json_array_get(json_object_get(node, "storage_transformers"), 0);
    return transformer ? refuse("storage transformer", name_of(transformer), error) : TL_OK;
}

static tl_status read_version_3(description *self, json_t *node, tl_error *error)
{
    tl_zarr_array *array = self->array;
    TL_TRY(check_extensions(node, error));
    const json_t *type = json_object_get(node, "data_type"), *grid = json_object_get(node, "chunk_grid");
    for (array->type = TL_FLOAT32; !is_named(type, tl_type_name(array->type)); array->type++)
        if (array->type == TL_FLOAT16) return refuse("type", name_of(type), error);
    if (!is_named(grid, "regular")) return refuse("chunk grid", name_of(grid), error);
    TL_TRY(read_lengths(json_object_get(settings_of(grid), "chunk_shape"), array->axes, "a chunk",
                        self->chunk, error));
    const json_t *keys = json_object_get(node, "chunk_key_encoding"),
                 *codecs = json_object_get(node, "codecs");
    array->prefixed = is_named(keys, "default");
    if (!array->prefixed && !is_named(keys, "v2")) return refuse("chunk key encoding", name_of(keys), error);
    const char *separator = tl_json_text(settings_of(keys), "separator");
    array->separator = (*separator ? *separator == '/' : array->prefixed) ? '/' : '.';
    if (json_array_size(codecs) == 1 && is_named(json_array_get(codecs, 0), "sharding_indexed"))
        return read_shards(self, settings_of(json_array_get(codecs, 0)), error);
    return read_codecs(self, codecs, error);
}

/* Keeps the last three axes. */
static tl_status lay_out(const description *self, tl_error *error)
{
    tl_zarr_array *array = self->array;
    tl_zarr_coding *coding = &array->coding;
    array->chunks = (tl_bricks){{1, 1, 1}, {1, 1, 1}};
    coding->elements = 1;
    coding->is_used = coding->decompress || coding->has_checksum;
    for (int place = array->axes - 1; place >= 0; place--) {
        const int axis = self->order[place], ours = axis + 3 - array->axes;
        if (ours >= 0) {
            array->chunks.shape[ours] = self->shape[axis];
            array->chunks.brick[ours] = self->chunk[axis];
            coding->strides[ours] = coding->elements;
        }
        coding->is_used = coding->is_used || axis != place || (ours < 0 && self->chunk[axis] > 1);
        coding->elements *= self->chunk[axis];
    }
    if (!coding->is_used || coding->elements * (int64_t)tl_type_size(array->type) <= TL_MAX_PIECE_BYTES)
        return TL_OK;
    return TL_FAIL(error, TL_ERROR_INPUT, "a compressed or transposed chunk is past the limit of 1 GiB");
}

static tl_status describe(tl_zarr_array *array, json_t *node, tl_error *error)
{
    if (!json_object_get(node, "shape"))
        return TL_FAIL(
            error, TL_ERROR_INPUT,
            "it is neither a Zarr array nor an OME-Zarr image; if it is a group, name a folder inside it");
    const json_int_t version = json_integer_value(json_object_get(node, "zarr_format"));
    if (version != 2 && version != 3)
        return TL_FAIL(error, TL_ERROR_INPUT, "its zarr_format is neither 2 nor 3");
    description self = {.array = array};
    TL_TRY(read_shape(&self, node, error));
    TL_TRY(version == 2 ? read_version_2(&self, node, error) : read_version_3(&self, node, error));
    array->fill = fill_value(node, array->type);
    return lay_out(&self, error);
}

tl_status tl_zarr_describe(tl_zarr_array *array, tl_error *error)
{
    json_t *node = NULL;
    TL_TRY(load_json(array->folder, "zarr.json", &node, error));
    if (!node) TL_TRY(load_json(array->folder, ".zarray", &node, error));
    tl_status status = describe(array, node, error);
    json_decref(node);
    return status;
}
