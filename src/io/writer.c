#include "io/writer.h"

#include "core/memory.h"
#include "geometry/affine.h"
#include "geometry/grid.h"
#include "io/format.h"
#include "io/names.h"
#include "io/path.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/random.h>

/* How a writer is opened, beyond its public options. */
typedef struct manner {
    tl_draft_role role;
    bool may_be_series;
    const char *temporary;   /* of a member of a series */
    const tl_writer *series; /* likewise */
    int64_t index;
} manner;

/* What a draft was begun for. */
typedef struct layout_note {
    int64_t shape[3], type, channels, compress;
    tl_layout layout;
} layout_note;

static layout_note note_of(const tl_writer *writer)
{
    const int64_t *shape = writer->shape;
    return (layout_note){
        {shape[0], shape[1], shape[2]}, writer->type, writer->channels, writer->compress, writer->layout};
}

static tl_status recall_layout(tl_writer *writer, tl_error *error)
{
    layout_note found, wanted = note_of(writer);
    if (!tl_draft_load(&writer->draft, TL_DRAFT_LAYOUT, &found, sizeof found) ||
        memcmp(&found, &wanted, offsetof(layout_note, layout)) != 0)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "%s was begun with another shape, type or compression, so it cannot be resumed",
                       writer->name);
    writer->layout = found.layout;
    return TL_OK;
}

static tl_status start_drafted_file(tl_writer *writer, const tl_format *format, tl_error *error)
{
    const tl_draft *draft = &writer->draft;
    if (!draft->whole) TL_TRY(tl_check_output_name(writer->name, writer->overwrite, error));
    char *data = tl_draft_path(draft, TL_DRAFT_DATA, error);
    tl_status status = data ? TL_OK : TL_ERROR_MEMORY;
    if (data && (!draft->whole || tl_path_exists(data)))
        status =
            tl_output_open_at(writer->name, data, writer->overwrite, draft->reopened, &writer->output, error);
    free(data);
    TL_TRY(status);
    if (!draft->reopened) return format->start_writer(writer, error);
    tl_use_layout(writer);
    return TL_OK;
}

static tl_status refuse_sequential(const tl_writer *writer, tl_error *error)
{
    return TL_FAIL(error, TL_ERROR_INPUT,
                   "%s can be written only from start to end, so it cannot be resumed or shared between "
                   "processes; use .npy, .tif, .h5 or .zarr",
                   writer->name);
}

/* A random UUID, of version 4. */
static tl_status make_identity(tl_writer *writer, tl_error *error)
{
    uint8_t *bytes = writer->identity.bytes;
    if (getentropy(bytes, sizeof writer->identity) != 0)
        return tl_write_failure(writer->name, strerror(errno), error);
    bytes[6] = (bytes[6] & 0x0F) | 0x40;
    bytes[8] = (bytes[8] & 0x3F) | 0x80;
    return TL_OK;
}

/* Every run and process that writes into a draft must use the same. */
static tl_status share_identity(tl_writer *writer, tl_error *error)
{
    static const char NOTE[] = "identity";
    const tl_draft *draft = &writer->draft;
    if (!draft->reopened)
        return tl_draft_save(draft, NOTE, &writer->identity, sizeof writer->identity, error);
    if (tl_draft_load(draft, NOTE, &writer->identity, sizeof writer->identity) || draft->whole) return TL_OK;
    return tl_write_failure(writer->name, "its draft is damaged", error);
}

static tl_status start_in_draft(tl_writer *writer, const tl_format *format, tl_draft_role role,
                                bool is_series, tl_error *error)
{
    TL_TRY(tl_draft_open(writer->name, role, &writer->draft, error));
    if (writer->draft.reopened) TL_TRY(recall_layout(writer, error));
    if (role == TL_DRAFT_JOIN && !writer->draft.reopened) return refuse_sequential(writer, error);
    if (format->needs_identity) TL_TRY(share_identity(writer, error));
    TL_TRY(is_series           ? tl_start_series(writer, error)
           : format->is_folder ? format->start_writer(writer, error)
                               : start_drafted_file(writer, format, error));
    if (tl_writer_is_sequential(writer))
        return role == TL_DRAFT_RESUME ? refuse_sequential(writer, error) : TL_OK;
    if (role == TL_DRAFT_PRIVATE || writer->draft.reopened) return TL_OK;
    const layout_note note = note_of(writer);
    return tl_draft_save(&writer->draft, TL_DRAFT_LAYOUT, &note, sizeof note, error);
}

static tl_status start(tl_writer *writer, const char *path, const tl_value_range *range, manner how,
                       tl_error *error)
{
    const tl_format *format = NULL;
    TL_TRY(tl_find_output_format(path, &format, error));
    if (writer->channels > 1 && !format->writes_channels)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "%s: a vector image cannot be written as %s, so use .npy, .nii, .nrrd or .mha", path,
                       format->name);
    if (writer->time.volumes > 1 && !format->writes_time)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "%s: a series of volumes cannot be written as %s, so use .nii or .nii.gz", path,
                       format->name);
    if (writer->compress && !format->compresses)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "%s: %s is not written compressed, so use .nii.gz, .nrrd or .mha", path, format->name);
    if (format->is_upright && !tl_affine_is_upright(&writer->placement))
        return TL_FAIL(
            error, TL_ERROR_INPUT,
            "%s: %s has no room for a direction other than +x, +y and +z, so resample the volume first", path,
            format->name);
    writer->format = format;
    writer->name = tl_new_text(error, "%s", path);
    if (!writer->name) return TL_ERROR_MEMORY;
    if (how.series) {
        writer->index = how.index;
        writer->identity = how.series->identity;
        writer->has_grid = how.series->has_grid; /* it has its place in the default grid either way */
    } else if (format->needs_identity) {
        TL_TRY(make_identity(writer, error));
    }
    TL_TRY(tl_writer_fit_scale(writer, range, !format->is_bare, error));
    const bool is_series =
        how.may_be_series && format->writes_series && tl_find_number_mark(tl_base_name(path));
    if (is_series || format->is_folder || how.role != TL_DRAFT_PRIVATE)
        return start_in_draft(writer, format, how.role, is_series, error);
    TL_TRY(how.temporary ? tl_output_open_at(path, how.temporary, true, false, &writer->output, error)
                         : tl_output_open(path, writer->overwrite, &writer->output, error));
    TL_TRY(format->start_writer(writer, error));
    /* Each thread has a member of its own, and plain writes to those do not take turns. */
    if (how.temporary) writer->output.in_memory = false;
    return TL_OK;
}

static tl_status keep_text(const char *text, const char *name, size_t limit, char **kept, tl_error *error)
{
    if (!text || !*text) return TL_OK;
    if (strlen(text) > limit)
        return TL_FAIL(error, TL_ERROR_INPUT, "%s is past the limit of %zu bytes", name, limit);
    *kept = tl_new_text(error, "%s", text);
    return *kept ? TL_OK : TL_ERROR_MEMORY;
}

static tl_status keep_placement(tl_writer *writer, const tl_writer_options *given, tl_error *error)
{
    int64_t shape[3];
    tl_writer_volume_shape(writer, shape);
    writer->has_grid = given->placement || given->grid;
    writer->grid = (tl_grid){{shape[2], shape[1], shape[0]}, {1, 1, 1}, {0, 0, 0}};
    if (given->placement) {
        TL_TRY(tl_check_affine(given->placement, "the image's placement", error));
        writer->placement = *given->placement;
        writer->grid = tl_grid_of_placement(given->placement, writer->grid.size);
        return TL_OK;
    }
    if (given->grid) {
        TL_TRY(tl_check_grid_of_array(given->grid, shape, error));
        writer->grid = *given->grid;
    }
    writer->placement = tl_placement_of_grid(&writer->grid);
    return TL_OK;
}

static tl_status keep_time(tl_writer *writer, const tl_time_axis *time, tl_error *error)
{
    writer->time = *time;
    if (time->volumes < 1 || writer->shape[0] % time->volumes)
        return TL_FAIL(error, TL_ERROR_INPUT, "%" PRId64 " frames do not make %" PRId64 " volumes",
                       writer->shape[0], time->volumes);
    if (time->volumes > 1 && writer->channels > 1)
        return TL_FAIL(error, TL_ERROR_INPUT, "a series of volumes can have only one channel");
    if (!isfinite(time->step) || !isfinite(time->start))
        return TL_FAIL(error, TL_ERROR_INPUT, "the time step and the start must be finite");
    return TL_OK;
}

static tl_status keep_description(tl_writer *writer, const tl_writer_options *given, tl_error *error)
{
    writer->compress = given->compress;
    writer->channels = given->channels;
    writer->axes = given->axes;
    writer->slope = given->values.slope;
    writer->offset = given->values.offset;
    if (writer->channels < 1 || writer->channels > TL_MAX_CHANNELS)
        return TL_FAIL(error, TL_ERROR_INPUT, "an image has 1 to %d channels, not %d", TL_MAX_CHANNELS,
                       (int)writer->channels);
    if (writer->axes < 1 || writer->axes > 3 || (writer->axes < 3 && writer->shape[0] > 1) ||
        (writer->axes < 2 && writer->shape[1] > 1))
        return TL_FAIL(error, TL_ERROR_INPUT, "the array cannot be written with %d axes", (int)writer->axes);
    if (writer->slope == 0 || !isfinite(writer->slope) || !isfinite(writer->offset))
        return TL_FAIL(error, TL_ERROR_INPUT, "the value scale must be finite, and its slope not 0");
    TL_TRY(keep_text(given->recipe, "the recipe", TL_MAX_RECIPE_BYTES, &writer->recipe, error));
    TL_TRY(keep_text(given->values.unit, "the values' unit", TL_MAX_UNIT_BYTES, &writer->unit, error));
    TL_TRY(keep_time(writer, &given->time, error));
    return keep_placement(writer, given, error);
}

static tl_status open_writer(const char *path, tl_type type, const int64_t shape[3],
                             const tl_writer_options *options, manner how, tl_writer **writer,
                             tl_error *error)
{
    *writer = NULL;
    if (!path || !*path) return TL_FAIL(error, TL_ERROR_INPUT, "no file was named to write");
    tl_writer_options given = tl_writer_defaults();
    TL_TRY(tl_import_sized(&given, options, error));
    if (!tl_type_size(type)) return TL_FAIL(error, TL_ERROR_INPUT, "the type for %s is unknown", path);
    TL_TRY(tl_check_shape(shape, path, error));

    tl_writer *made = tl_allocate(1, sizeof *made, error);
    if (!made) return TL_ERROR_MEMORY;
    *made = (tl_writer){.type = type, .shape = {shape[0], shape[1], shape[2]}, .overwrite = given.overwrite};
    tl_status status = tl_blame(error, keep_description(made, &given, error), path);
    if (status == TL_OK) status = tl_pool_create(given.threads, &made->pool, error);
    if (status == TL_OK) status = start(made, path, given.range, how, error);
    if (status == TL_OK)
        *writer = made;
    else if (made->draft.reopened)
        tl_writer_abandon(made);
    else
        tl_writer_free(made);
    return status;
}

tl_status tl_writer_open(const char *path, tl_type type, const int64_t shape[3],
                         const tl_writer_options *options, tl_writer **writer, tl_error *error)
{
    return open_writer(path, type, shape, options, (manner){.may_be_series = true}, writer, error);
}

tl_status tl_writer_open_shared(const char *path, tl_type type, const int64_t shape[3],
                                const tl_writer_options *options, tl_draft_role role, tl_writer **writer,
                                tl_error *error)
{
    return open_writer(path, type, shape, options, (manner){.role = role, .may_be_series = true}, writer,
                       error);
}

tl_status tl_writer_open_one(const char *path, tl_type type, const int64_t shape[3],
                             const tl_writer_options *options, tl_writer **writer, tl_error *error)
{
    return open_writer(path, type, shape, options, (manner){0}, writer, error);
}

tl_status tl_writer_open_member(const tl_writer *series, int64_t index, const char *path,
                                const char *temporary, const tl_writer_options *options, tl_writer **writer,
                                tl_error *error)
{
    const int64_t shape[3] = {1, series->shape[1], series->shape[2]};
    return open_writer(path, series->type, shape, options,
                       (manner){.temporary = temporary, .series = series, .index = index}, writer, error);
}

tl_status tl_check_grid_of_array(const tl_grid *grid, const int64_t shape[3], tl_error *error)
{
    TL_TRY(tl_check_grid(grid, error));
    for (int axis = 0; axis < 3; axis++)
        if (grid->size[axis] != shape[2 - axis])
            return TL_FAIL(error, TL_ERROR_INPUT,
                           "the grid has %" PRId64 " voxels along %c, but the array has %" PRId64,
                           grid->size[axis], 'x' + axis, shape[2 - axis]);
    return TL_OK;
}
