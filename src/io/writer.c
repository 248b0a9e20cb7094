#include "io/writer.h"

#include "core/memory.h"
#include "geometry/affine.h"
#include "geometry/grid.h"
#include "io/format.h"
#include "io/path.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

static tl_status append_block(tl_writer *writer, const tl_array *frames, tl_error *error)
{
    return tl_output_write(&writer->output, frames->data, tl_byte_count(frames->shape, frames->type), error);
}

tl_status tl_commit_file(tl_writer *writer, tl_error *error)
{
    return tl_output_commit(&writer->output, error);
}

tl_status tl_start_block(tl_writer *writer, int64_t offset, tl_error *error)
{
    static const tl_writer_kind KIND = {append_block, tl_commit_file, NULL};
    writer->kind = &KIND;
    if (lseek(writer->output.descriptor, offset, SEEK_SET) < 0)
        return tl_output_failure(&writer->output, strerror(errno), error);
    return tl_output_reserve(&writer->output, offset + tl_writer_bytes(writer), error);
}

static tl_status start(tl_writer *writer, const char *path, bool may_be_series, tl_error *error)
{
    const tl_format *format = NULL;
    TL_TRY(tl_find_output_format(path, &format, error));
    if (writer->channels > 1 && !format->writes_channels)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "%s: a vector image cannot be written as %s, so use .npy, .nii, .nrrd or .mha", path,
                       format->name);
    if (writer->compress && !format->compresses)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "%s: %s is not written compressed, so use .nii.gz, .nrrd or .mha", path, format->name);
    writer->name = tl_new_text(error, "%s", path);
    if (!writer->name) return TL_ERROR_MEMORY;
    if (may_be_series && format->writes_series && strchr(tl_base_name(path), '#'))
        return tl_start_series(writer, error);
    TL_TRY(tl_output_open(path, writer->overwrite, &writer->output, error));
    return format->start_writer(writer, error);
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
    const int64_t *shape = writer->shape;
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
    return keep_placement(writer, given, error);
}

static tl_status open_writer(const char *path, tl_type type, const int64_t shape[3],
                             const tl_writer_options *options, bool may_be_series, tl_writer **writer,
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
    if (status == TL_OK) status = start(made, path, may_be_series, error);
    if (status == TL_OK)
        *writer = made;
    else
        tl_writer_free(made);
    return status;
}

tl_status tl_writer_open(const char *path, tl_type type, const int64_t shape[3],
                         const tl_writer_options *options, tl_writer **writer, tl_error *error)
{
    return open_writer(path, type, shape, options, true, writer, error);
}

tl_status tl_writer_open_one(const char *path, tl_type type, const int64_t shape[3],
                             const tl_writer_options *options, tl_writer **writer, tl_error *error)
{
    return open_writer(path, type, shape, options, false, writer, error);
}

static tl_status append_direct(tl_writer *writer, const tl_array *frames, tl_error *error)
{
    tl_status status = writer->kind->append(writer, frames, error);
    writer->written += frames->shape[0];
    writer->ended = status != TL_OK;
    return status;
}

static tl_status append_converted(tl_writer *writer, const tl_array *frames, tl_error *error)
{
    const int64_t joined[3] = {frames->shape[0], frames->shape[1], frames->shape[2] * writer->channels};
    int64_t batch = tl_staged_frames(joined, writer->type);
    void *stage = tl_allocate_aligned(batch * joined[1] * joined[2], tl_type_size(writer->type), error);
    tl_status status = stage ? TL_OK : TL_ERROR_MEMORY;
    for (int64_t first = 0; first < frames->shape[0] && status == TL_OK; first += batch) {
        tl_array part = tl_array_slice(frames, 0, first, tl_min(batch, frames->shape[0] - first));
        tl_array staged = tl_host_array(stage, writer->type, part.shape[0], joined[1], joined[2]);
        tl_array split = tl_split_channels(&staged, writer->channels);
        for (int32_t channel = 0; channel < writer->channels; channel++) {
            tl_array to = tl_channel_of(&split, channel), from = tl_channel_of(&part, channel);
            tl_array_copy(NULL, &to, &from);
        }
        status = append_direct(writer, &staged, error);
    }
    free(stage);
    return status;
}

static tl_status check_not_ended(const tl_writer *writer, tl_error *error)
{
    if (!writer->ended) return TL_OK;
    return TL_FAIL(error, TL_ERROR_INPUT, "the writer of %s has already finished or failed", writer->name);
}

tl_status tl_writer_append(tl_writer *writer, const tl_array *frames, tl_error *error)
{
    TL_TRY(check_not_ended(writer, error));
    tl_array given;
    TL_TRY(tl_blame(error, tl_import_channels(frames, writer->channels, "the array to write", &given, error),
                    writer->name));
    if (given.device != TL_HOST)
        return TL_FAIL(error, TL_ERROR_INPUT, "%s can be written only from host memory", writer->name);
    int64_t room = writer->shape[0] - writer->written;
    if (given.shape[0] > room || given.shape[1] != writer->shape[1] || given.shape[2] != writer->shape[2])
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "%s has room for %" PRId64 " more frames of %" PRId64 " x %" PRId64 ", not %" PRId64
                       " of %" PRId64 " x %" PRId64,
                       writer->name, room, writer->shape[1], writer->shape[2], given.shape[0], given.shape[1],
                       given.shape[2]);
    bool direct = writer->channels == 1 && given.type == writer->type && tl_array_is_contiguous(&given);
    return (direct ? append_direct : append_converted)(writer, &given, error);
}

tl_status tl_writer_finish(tl_writer *writer, tl_error *error)
{
    TL_TRY(check_not_ended(writer, error));
    if (writer->written < writer->shape[0])
        return TL_FAIL(error, TL_ERROR_INPUT, "%s has only %" PRId64 " of its %" PRId64 " frames",
                       writer->name, writer->written, writer->shape[0]);
    writer->ended = true;
    return writer->kind->commit(writer, error);
}

void tl_writer_free(tl_writer *writer)
{
    if (!writer) return;
    if (writer->kind && writer->kind->close) writer->kind->close(writer);
    tl_output_free(&writer->output);
    free(writer->recipe);
    free(writer->unit);
    free(writer->name);
    free(writer);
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
