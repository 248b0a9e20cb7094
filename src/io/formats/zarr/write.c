/* OME-Zarr 0.4: a group whose arrays "0", "1" and so on are ever coarser copies of the image. */
#include "core/memory.h"
#include "geometry/affine.h"
#include "io/formats/zarr/array.h"
#include "io/path.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_LEVELS = 24, COARSEST_LENGTH = 128, BATCH_FRAMES = 16 };
static const int64_t CHUNK[3] = {64, 128, 128};

/* The number of the new folder's inode, which tells it from an old one that has taken its place. */
#define IDENTITY "identity"

typedef struct pyramid {
    char *root;
    int count;
    tl_zarr_array levels[MAX_LEVELS];
} pyramid;

static tl_status plan_levels(const tl_writer *writer, pyramid *self, tl_error *error)
{
    self->root = tl_draft_path(&writer->draft, TL_DRAFT_DATA, error);
    if (!self->root) return TL_ERROR_MEMORY;
    for (bool is_last = false; !is_last; self->count++) {
        tl_zarr_array *level = &self->levels[self->count];
        *level = (tl_zarr_array){.name = writer->name, .type = writer->type, .axes = 3, .separator = '/'};
        level->folder = tl_new_text(error, "%s/%d", self->root, self->count);
        if (!level->folder) return TL_ERROR_MEMORY;
        is_last = true;
        for (int axis = 0; axis < 3; axis++) {
            const int64_t length = tl_ceil_div(writer->shape[axis], (int64_t)1 << self->count);
            level->chunks.shape[axis] = length;
            level->chunks.brick[axis] = tl_min(length, CHUNK[axis]);
            is_last = is_last && length <= COARSEST_LENGTH;
        }
    }
    return TL_OK;
}

/* Only a want of memory or text that is not UTF-8 stops Jansson. */
static tl_status refuse_json(const tl_writer *writer, tl_error *error)
{
    if (errno == ENOMEM) return TL_OUT_OF_MEMORY(error);
    return TL_FAIL(error, TL_ERROR_INPUT, "%s: its recipe and unit must be UTF-8 text", writer->name);
}

/* It takes `value`, which is NULL if it could not be made. json_dumps would drop a key that it has no room
 * for. */
static tl_status save_json(const tl_writer *writer, const char *folder, const char *name, json_t *value,
                           tl_error *error)
{
    const size_t bytes = json_dumpb(value, NULL, 0, JSON_INDENT(2));
    char *text = bytes ? malloc(bytes) : NULL, *path = tl_new_text(error, "%s/%s", folder, name);
    tl_output file = {0};
    tl_status status = text && path && json_dumpb(value, text, bytes, JSON_INDENT(2))
                           ? tl_output_open_at(writer->name, path, true, false, &file, error)
                           : refuse_json(writer, error);
    if (status == TL_OK) status = tl_output_write(&file, text, (int64_t)bytes, error);
    if (status == TL_OK) status = tl_output_close(&file, error);
    if (status == TL_OK) tl_output_keep(&file);
    tl_output_free(&file);
    json_decref(value);
    free(path);
    free(text);
    return status;
}

static json_t *lengths_json(const int64_t lengths[3])
{
    return json_pack("[III]", (json_int_t)lengths[0], (json_int_t)lengths[1], (json_int_t)lengths[2]);
}

static json_t *array_json(const tl_zarr_array *level)
{
    const size_t size = tl_type_size(level->type);
    const char type[] = {size == 1          ? '|'
                         : TL_LITTLE_ENDIAN ? '<'
                                            : '>',
                         tl_type_kind(level->type), (char)('0' + size), 0};
    return json_pack("{s:i, s:o, s:o, s:s, s:n, s:i, s:s, s:n, s:s}", "zarr_format", 2, "shape",
                     lengths_json(level->chunks.shape), "chunks", lengths_json(level->chunks.brick), "dtype",
                     type, "compressor", "fill_value", 0, "order", "C", "filters", "dimension_separator",
                     "/");
}

/* The translation is the centre of the first voxel. */
static json_t *level_json(const tl_writer *writer, int level)
{
    double scale[3], shift[3];
    for (int axis = 0; axis < 3; axis++) {
        const int64_t length = writer->shape[axis];
        const double voxel = writer->grid.voxel[2 - axis];
        int64_t factor = 1;
        while (factor < length && factor < (int64_t)1 << level) factor *= 2;
        scale[axis] = voxel * (double)factor;
        shift[axis] = writer->grid.centre[2 - axis] + voxel * (double)(factor - length) / 2;
    }
    return json_pack("{s:o, s:[{s:s, s:[fff]}, {s:s, s:[fff]}]}", "path", json_sprintf("%d", level),
                     "coordinateTransformations", "type", "scale", "scale", scale[0], scale[1], scale[2],
                     "type", "translation", "translation", shift[0], shift[1], shift[2]);
}

/* Both take `item` and `list` or `object`, and return NULL if either is or the result cannot be made. */
static json_t *appended(json_t *list, json_t *item)
{
    if (json_array_append_new(list, item) == 0) return list;
    json_decref(list);
    return NULL;
}

static json_t *with_member(json_t *object, const char *key, json_t *item)
{
    if (json_object_set_new(object, key, item) == 0) return object;
    json_decref(object);
    return NULL;
}

static json_t *placement_json(const tl_affine *placement)
{
    json_t *rows = json_array();
    for (int row = 0; row < 3; row++) {
        const double *at = placement->rows[row];
        rows = appended(rows, json_pack("[ffff]", at[0], at[1], at[2], at[3]));
    }
    return rows;
}

static json_t *attributes_json(const tl_writer *writer, int levels)
{
    json_t *axes = json_array(), *datasets = json_array();
    for (const char *axis = "zyx"; *axis; axis++) {
        json_t *described = json_pack("{s:s, s:s}", "name", (char[]){*axis, 0}, "type", "space");
        axes = appended(axes, writer->has_grid ? with_member(described, "unit", json_string("millimeter"))
                                               : described);
    }
    for (int level = 0; level < levels; level++) datasets = appended(datasets, level_json(writer, level));
    json_t *ours = json_pack("{s:f, s:f}", "value_slope", writer->slope, "value_offset", writer->offset);
    if (!tl_affine_is_upright(&writer->placement))
        ours = with_member(ours, "placement_lps_mm", placement_json(&writer->placement));
    if (writer->unit) ours = with_member(ours, "value_unit", json_string(writer->unit));
    if (writer->recipe) ours = with_member(ours, "recipe", json_string(writer->recipe));
    return json_pack("{s:[{s:s, s:s, s:o, s:o, s:s}], s:o}", "multiscales", "version", "0.4", "name", "image",
                     "axes", axes, "datasets", datasets, "type",
                     tl_is_unit(writer->unit, TL_UNIT_LABEL) ? "nearest" : "mean", TL_ZARR_KEY, ours);
}

static tl_status make_folder(const tl_writer *writer, const char *path, tl_error *error)
{
    return mkdir(path, 0777) == 0 ? TL_OK : tl_write_failure(writer->name, strerror(errno), error);
}

static tl_status lay_out(const tl_writer *writer, const pyramid *self, tl_error *error)
{
    TL_TRY(make_folder(writer, self->root, error));
    errno = 0;
    TL_TRY(save_json(writer, self->root, ".zgroup", json_pack("{s:i}", "zarr_format", 2), error));
    TL_TRY(save_json(writer, self->root, ".zattrs", attributes_json(writer, self->count), error));
    for (const tl_zarr_array *level = self->levels; level < self->levels + self->count; level++) {
        TL_TRY(make_folder(writer, level->folder, error));
        TL_TRY(save_json(writer, level->folder, ".zarray", array_json(level), error));
    }
    return TL_OK;
}

static tl_status write_frames(tl_writer *writer, int64_t first, const tl_array *frames, tl_error *error)
{
    const pyramid *self = writer->state;
    for (int64_t done = 0; done < frames->shape[0]; done += BATCH_FRAMES) {
        const tl_array batch = tl_array_slice(frames, 0, done, tl_min(BATCH_FRAMES, frames->shape[0] - done));
        TL_TRY(tl_zarr_write(writer->pool, self->levels, (int64_t[]){first + done, 0, 0}, &batch, error));
    }
    return TL_OK;
}

static tl_status check_name(const tl_writer *writer, tl_error *error)
{
    if (!tl_path_exists(writer->name)) return TL_OK;
    if (!tl_is_zarr_folder(writer->name))
        return TL_FAIL(error, TL_ERROR_INPUT, "%s already exists, and is not a Zarr folder", writer->name);
    return writer->overwrite ? TL_OK : tl_refuse_existing(writer->name, error);
}

static int64_t identity_of(const char *path)
{
    struct stat entry;
    return lstat(path, &entry) == 0 ? (int64_t)entry.st_ino : -1;
}

static tl_status complete(tl_writer *writer, tl_error *error)
{
    const pyramid *self = writer->state;
    for (int level = 1; level < self->count; level++)
        TL_TRY(tl_zarr_halve(writer->pool, &self->levels[level - 1], &self->levels[level],
                             tl_is_unit(writer->unit, TL_UNIT_LABEL), error));
    const int64_t identity = identity_of(self->root);
    return tl_draft_save(&writer->draft, IDENTITY, &identity, sizeof identity, error);
}

/* The old folder ends up in the draft, and goes with it. */
static tl_status replace(const tl_writer *writer, const char *root, tl_error *error)
{
    if (renameat2(AT_FDCWD, root, AT_FDCWD, writer->name, RENAME_EXCHANGE) == 0) return TL_OK;
    /* Not every file system has that call. */
    char *aside = tl_draft_path(&writer->draft, "old", error);
    if (!aside) return TL_ERROR_MEMORY;
    tl_status status = rename(writer->name, aside) == 0
                           ? tl_give_name(root, writer->name, false, error)
                           : tl_write_failure(writer->name, strerror(errno), error);
    if (status != TL_OK) rename(aside, writer->name);
    free(aside);
    return status;
}

static tl_status commit(tl_writer *writer, tl_error *error)
{
    const pyramid *self = writer->state;
    int64_t identity = 0;
    if (!tl_draft_load(&writer->draft, IDENTITY, &identity, sizeof identity))
        return tl_write_failure(writer->name, "its draft is gone", error);
    if (identity_of(writer->name) == identity) return TL_OK;
    TL_TRY(check_name(writer, error));
    return tl_path_exists(writer->name) ? replace(writer, self->root, error)
                                        : tl_give_name(self->root, writer->name, false, error);
}

static void close_pyramid(tl_writer *writer)
{
    pyramid *self = writer->state;
    for (int level = 0; level < self->count; level++) free(self->levels[level].folder);
    free(self->root);
    free(self);
}

tl_status tl_zarr_start(tl_writer *writer, tl_error *error)
{
    static const tl_writer_kind KIND = {
        .write = write_frames, .complete = complete, .commit = commit, .close = close_pyramid};
    if (!writer->draft.whole) TL_TRY(check_name(writer, error));
    pyramid *self = writer->state = tl_allocate(1, sizeof *self, error);
    if (!self) return TL_ERROR_MEMORY;
    writer->kind = &KIND;
    TL_TRY(plan_levels(writer, self, error));
    return writer->draft.reopened ? TL_OK : lay_out(writer, self, error);
}
