#include "io/reader.h"

#include "core/memory.h"
#include "geometry/affine.h"
#include "geometry/grid.h"
#include "io/format.h"
#include "io/listing.h"
#include "io/path.h"

#include <math.h>
#include <stdlib.h>

tl_reader *tl_reader_new(const tl_reader_kind *kind, size_t bytes, const char *name, tl_error *error)
{
    char *copy = tl_new_text(error, "%s", name);
    tl_reader *reader = copy ? tl_allocate(1, bytes, error) : NULL;
    if (!reader) {
        free(copy);
        return NULL;
    }
    *reader =
        (tl_reader){.kind = kind, .name = copy, .info = tl_file_info_defaults(), .layout = {.count = 1}};
    reader->info.axes = 3;
    reader->info.channels = 1;
    reader->info.time = (tl_time_axis){1, 1, 0, NULL};
    reader->info.values.slope = 1;
    return reader;
}

tl_status tl_list_reader_inputs(tl_inputs *inputs, const tl_reader *reader, tl_error *error)
{
    for (; reader; reader = reader->inner) TL_TRY(tl_merge_inputs(inputs, &reader->inputs, error));
    return TL_OK;
}

tl_status tl_reader_set_texts(tl_reader *reader, const char *recipe, const char *unit, tl_error *error)
{
    const bool has_recipe = recipe && *recipe, has_unit = unit && *unit;
    if (has_recipe) reader->info.recipe = reader->recipe = tl_new_text(error, "%s", recipe);
    if (has_unit) reader->info.values.unit = reader->unit = tl_new_text(error, "%s", unit);
    return (has_recipe && !reader->recipe) || (has_unit && !reader->unit) ? TL_ERROR_MEMORY : TL_OK;
}

tl_status tl_reader_set_array(tl_reader *reader, const char *format, tl_type type, const int64_t shape[3],
                              tl_error *error)
{
    TL_TRY(tl_check_shape(shape, "the array", error));
    reader->info.format = format;
    reader->info.type = reader->info.stored_type = type;
    memcpy(reader->info.shape, shape, sizeof reader->info.shape);
    reader->info.grid = (tl_grid){{shape[2], shape[1], shape[0]}, {1, 1, 1}, {0, 0, 0}};
    reader->info.placement = tl_placement_of_grid(&reader->info.grid);
    return TL_OK;
}

tl_status tl_reader_set_vectors(tl_reader *reader, const char *format, tl_type type, const int64_t shape[3],
                                tl_channel_layout layout, tl_error *error)
{
    if (layout.count < 1 || layout.count > TL_MAX_CHANNELS)
        return TL_FAIL(error, TL_ERROR_INPUT, "the image has %d channels, and only 1 to %d can be read",
                       (int)layout.count, TL_MAX_CHANNELS);
    TL_TRY(tl_reader_set_array(reader, format, type, shape, error));
    reader->layout = layout;
    reader->info.shape[layout.planar ? 0 : 2] *= layout.count;
    return TL_OK;
}

tl_status tl_reader_set_placement(tl_reader *reader, const tl_affine *placement, tl_error *error)
{
    TL_TRY(tl_check_affine(placement, "the image's placement", error));
    reader->info.placement = *placement;
    reader->info.grid = tl_grid_of_placement(placement, reader->info.grid.size);
    reader->info.has_grid = true;
    return TL_OK;
}

void tl_reader_set_grid(tl_reader *reader, const double voxel[3], const double centre[3])
{
    tl_grid grid = reader->info.grid;
    for (int axis = 0; axis < 3; axis++) {
        grid.voxel[axis] = voxel[axis];
        /* A centre that was worked out from a corner misses zero by rounding. */
        grid.centre[axis] = fabs(centre[axis]) < 1e-9 * voxel[axis] ? 0 : centre[axis];
    }
    if (tl_check_grid(&grid, NULL) != TL_OK) return;
    reader->info.grid = grid;
    reader->info.placement = tl_placement_of_grid(&grid);
    reader->info.has_grid = true;
}

static tl_status read_block(tl_reader *reader, const int64_t start[3], const tl_array *into, tl_error *error)
{
    tl_block_reader *block = (tl_block_reader *)reader;
    return tl_read_samples(&block->input, &block->samples, start, into, error);
}

static void close_block(tl_reader *reader) { tl_input_close(&((tl_block_reader *)reader)->input); }

tl_status tl_block_reader_open(const char *path, tl_reader **reader, tl_error *error)
{
    static const tl_reader_kind KIND = {read_block, close_block, false};
    *reader = tl_reader_new(&KIND, sizeof(tl_block_reader), path, error);
    if (!*reader) return TL_ERROR_MEMORY;
    return tl_input_open(path, &((tl_block_reader *)*reader)->input, error);
}

static tl_status open_file(const char *path, const tl_reader_options *options, tl_reader **reader,
                           tl_error *error)
{
    const tl_format *format = NULL;
    TL_TRY(tl_find_input_format(path, &format, error));
    TL_TRY(tl_blame(error, format->open_reader(path, options, reader, error), path));
    if (!format->is_folder) TL_TRY(tl_list_input(&(*reader)->inputs, path, error));
    for (tl_reader *layer = *reader; layer; layer = layer->inner)
        if (layer->kind->read == read_block) layer->concurrent = !((tl_block_reader *)layer)->input.decoder;
    return tl_reader_interpret(reader, options->stored_values, error);
}

tl_status tl_open_array(const char *path, const tl_reader_options *options, tl_numbering numbering,
                        tl_reader **reader, tl_error *error)
{
    *reader = NULL;
    bool is_dicom = false;
    TL_TRY(tl_names_dicom(path, &is_dicom, error));
    tl_reader_options of_members = *options;
    of_members.time_series = false;
    tl_status status = is_dicom                ? tl_open_dicom(path, reader, error)
                       : tl_names_series(path) ? tl_open_series(path, &of_members, numbering, reader, error)
                                               : open_file(path, options, reader, error);
    if (status != TL_OK) {
        tl_reader_free(*reader);
        *reader = NULL;
    }
    tl_reader_set_threads(*reader, options->threads);
    return status;
}

tl_status tl_reader_open(const char *path, const tl_reader_options *options, tl_reader **reader,
                         tl_error *error)
{
    *reader = NULL;
    if (!path || !*path) return TL_FAIL(error, TL_ERROR_INPUT, "no file was named to read");
    tl_reader_options given = tl_reader_defaults();
    TL_TRY(tl_import_sized(&given, options, error));
    if (given.threads < 0) return TL_FAIL(error, TL_ERROR_INPUT, "the number of threads is negative");
    return tl_open_array(path, &given, (tl_numbering){0}, reader, error);
}

tl_status tl_probe_shape(const char *path, int64_t shape[3], tl_error *error)
{
    tl_reader *reader = NULL;
    const tl_status status = tl_reader_open(path, NULL, &reader, error);
    if (status == TL_OK) memcpy(shape, reader->info.shape, sizeof reader->info.shape);
    tl_reader_free(reader);
    return status == TL_ERROR_MEMORY ? status : TL_OK;
}

tl_status tl_list_array_inputs(tl_inputs *inputs, const char *path, tl_error *error)
{
    tl_reader *reader = NULL;
    tl_status status = tl_reader_open(path, NULL, &reader, error);
    if (status == TL_OK)
        status = tl_list_reader_inputs(inputs, reader, error);
    else if (status == TL_ERROR_INPUT)
        status = tl_is_folder(path) ? TL_OK : tl_list_input(inputs, path, error);
    tl_reader_free(reader);
    return status;
}

void tl_reader_describe(const tl_reader *reader, tl_file_info *info) { tl_export_sized(info, &reader->info); }

tl_status tl_reader_load(tl_reader *reader, double **values, tl_error *error)
{
    const int64_t *shape = reader->info.shape;
    *values = tl_allocate(tl_element_count(shape), sizeof **values, error);
    if (!*values) return TL_ERROR_MEMORY;
    tl_array whole = tl_host_array(*values, TL_FLOAT64, shape[0], shape[1], shape[2]);
    return tl_reader_read(reader, (int64_t[]){0, 0, 0}, &whole, error);
}

// NOLINTNEXTLINE(misc-no-recursion)
void tl_reader_free(tl_reader *reader)
{
    if (!reader) return;
    if (reader->kind->close) reader->kind->close(reader);
    tl_reader_free(reader->inner);
    tl_pool_free(reader->pool);
    tl_clear_inputs(&reader->inputs);
    free(reader->recipe);
    free(reader->unit);
    free(reader->name);
    free(reader);
}
