/* A scan together with its projections, flats and darks. */
#include "io/scan/dataset.h"

#include "core/memory.h"
#include "geometry/scan.h"
#include "io/path.h"
#include "io/scan/frames.h"
#include "io/scan/geometry.h"
#include "io/scan/stored.h"
#include "io/vendor/vendor.h"

#include <inttypes.h>
#include <stdlib.h>

static tl_reader_options raw_layout(const tl_settings *settings)
{
    tl_reader_options options = tl_reader_defaults();
    bool fan = tl_setting_or(settings, TL_KEY_BEAM, 0, 0) == TL_CHOICE_FAN;
    options.raw_type = (tl_type)tl_setting_or(settings, TL_KEY_RAW_TYPE, 0, options.raw_type);
    options.raw_rows = (int64_t)tl_setting_or(settings, TL_KEY_ROWS, 0, fan ? 1 : 0);
    options.raw_columns = (int64_t)tl_setting_or(settings, TL_KEY_COLUMNS, 0, 0);
    options.raw_header = (int64_t)tl_setting_or(settings, TL_KEY_RAW_HEADER, 0, 0);
    return options;
}

/* Whatever `path` holds. A bare array becomes the projections. */
static tl_status open_stored(const tl_settings *settings, const char *path, tl_numbering numbering,
                             tl_stored_scan *stored, tl_error *error)
{
    const tl_format *format = tl_find_scan_format(path);
    tl_reader_options options = raw_layout(settings);
    options.allow_missing = tl_is_on(settings, TL_KEY_ALLOW_MISSING);
    if (!format) return tl_open_array(path, &options, numbering, &stored->projections, error);
    TL_TRY(tl_blame(error, format->open_scan(path, stored, error), path));
    tl_reader **readers[] = {&stored->projections, &stored->flats, &stored->darks};
    for (size_t i = 0; i < TL_COUNT_OF(readers); i++) {
        if (!*readers[i]) continue;
        TL_TRY(tl_list_input(&(*readers[i])->inputs, path, error));
        TL_TRY(tl_merge_inputs(&(*readers[i])->inputs, &stored->inputs, error));
        TL_TRY(tl_reader_interpret(readers[i], false, error));
    }
    return TL_OK;
}

static tl_status flip_frames(const tl_settings *settings, tl_reader **frames, tl_error *error)
{
    return tl_reader_flip(frames, tl_is_on(settings, TL_KEY_FLIP_ROWS),
                          tl_is_on(settings, TL_KEY_FLIP_COLUMNS), error);
}

static tl_status open_projections(tl_settings *settings, const char *path, tl_stored_scan *data,
                                  tl_error *error)
{
    const tl_numbering numbering = {.flats = settings->of[TL_KEY_FLATS].path,
                                    .darks = settings->of[TL_KEY_DARKS].path};
    TL_TRY(open_stored(settings, path, numbering, data, error));
    if (!data->projections) return TL_FAIL(error, TL_ERROR_INPUT, "%s holds no projections", path);
    /* An image is a sinogram, unless the scan file says that its rows are the detector's. */
    bool is_one_view = tl_setting_or(settings, TL_KEY_ROWS, 0, 0) == (double)data->projections->info.shape[1];
    if (data->projections->info.axes < 3 && !is_one_view)
        TL_TRY(tl_reader_swap_axes(&data->projections, 0, 1, error));
    TL_TRY(tl_take_stored(settings, data, error));
    TL_TRY(tl_find_missing_frames(settings, data, error));
    TL_TRY(tl_choose_frames(settings, data, error));
    return flip_frames(settings, &data->projections, error);
}

/* Replaces `*frames` by what the scan file names: another scan's own flats or darks, or else its frames. */
static tl_status replace_frames(const tl_settings *settings, tl_key key, tl_reader **frames, tl_error *error)
{
    const char *path = settings->of[key].path;
    tl_stored_scan other = {0};
    tl_status status = open_stored(settings, path, (tl_numbering){.is_free = true}, &other, error);
    tl_reader **found = key == TL_KEY_FLATS ? &other.flats : &other.darks;
    if (!*found) found = &other.projections;
    if (status == TL_OK && found == &other.projections && other.written)
        status = tl_reader_select(found, other.written, 1, error);
    if (status == TL_OK && !*found)
        status =
            TL_FAIL(error, TL_ERROR_INPUT, "%s holds no %s", path, key == TL_KEY_FLATS ? "flats" : "darks");
    tl_reader_free(*frames);
    *frames = *found;
    *found = NULL;
    tl_stored_scan_free(&other);
    return status;
}

static tl_status open_frames(const tl_settings *settings, tl_key key, const tl_reader *projections,
                             tl_reader **frames, tl_error *error)
{
    if (settings->of[key].numbers) {
        tl_reader_free(*frames);
        *frames = NULL;
        return tl_open_constant(key == TL_KEY_FLATS ? "the flats" : "the darks",
                                tl_setting_or(settings, key, 0, 0), projections->info.shape, frames, error);
    }
    if (tl_has(settings, key)) TL_TRY(replace_frames(settings, key, frames, error));
    if (!*frames) return TL_OK;
    const int64_t *expected = projections->info.shape;
    bool is_sinogram = expected[1] == 1 && (*frames)->info.shape[0] == 1;
    if (is_sinogram) TL_TRY(tl_reader_swap_axes(frames, 0, 1, error));
    const int64_t *shape = (*frames)->info.shape;
    if (shape[1] == expected[1] && shape[2] == expected[2]) return flip_frames(settings, frames, error);
    return TL_FAIL(error, TL_ERROR_INPUT,
                   "the %s in %s have %" PRId64 " rows of %" PRId64 ", but the projections have %" PRId64
                   " rows of %" PRId64,
                   key == TL_KEY_FLATS ? "flats" : "darks", (*frames)->name, shape[1], shape[2], expected[1],
                   expected[2]);
}

static tl_status open_corrections(tl_dataset *self, const tl_settings *settings, tl_error *error)
{
    tl_stored_scan *data = &self->data;
    self->values = (tl_values)tl_setting_or(settings, TL_KEY_VALUES, 0, TL_VALUES_AUTO);
    if (self->values == TL_VALUES_LINE_INTEGRALS) {
        tl_reader_free(data->flats);
        tl_reader_free(data->darks);
        data->flats = data->darks = NULL;
        return TL_OK;
    }
    self->air = tl_setting_or(settings, TL_KEY_AIR, 0, 0);
    if (!data->projections) return TL_OK;
    TL_TRY(open_frames(settings, TL_KEY_FLATS, data->projections, &data->flats, error));
    return open_frames(settings, TL_KEY_DARKS, data->projections, &data->darks, error);
}

static tl_status override(tl_settings *settings, tl_key key, double value, bool is_auto, tl_error *error)
{
    if (value == TL_UNSET && !is_auto) return TL_OK;
    if (tl_places_views(settings))
        return tl_refuse_setting(settings, tl_key_of_views(settings), error,
                                 "place the detector, so %s cannot be given too",
                                 key == TL_KEY_ROLL ? "a roll" : "an axis column");
    if (value != TL_UNSET) return tl_set_number(settings, key, value, error);
    tl_set_auto(settings, key);
    return TL_OK;
}

static tl_status choose_axis(tl_dataset *self, const tl_dataset_options *options, tl_settings *settings,
                             tl_error *error)
{
    /* A measured scan's axis is never just in the middle. */
    if (self->data.is_scan && !tl_has(settings, TL_KEY_AXIS_COLUMN) && !tl_places_views(settings))
        tl_set_auto(settings, TL_KEY_AXIS_COLUMN);
    TL_TRY(override(settings, TL_KEY_AXIS_COLUMN, options->axis_column, options->auto_axis_column, error));
    TL_TRY(override(settings, TL_KEY_ROLL, options->roll_degrees, options->auto_roll, error));
    self->auto_axis_column = settings->of[TL_KEY_AXIS_COLUMN].is_auto;
    self->auto_roll = settings->of[TL_KEY_ROLL].is_auto;
    return TL_OK;
}

static tl_status load_settings(tl_dataset *self, const char *input, const char *scan_file, tl_error *error)
{
    tl_settings *settings = &self->settings;
    self->has_scan_file = true;
    if (tl_has_extension(input, "toml") || tl_is_vendor_file(input)) {
        if (!scan_file) return tl_settings_load(input, settings, error);
        return TL_FAIL(error, TL_ERROR_INPUT, "%s is itself a scan file, so %s cannot be given with it",
                       input, scan_file);
    }
    if (!scan_file && tl_is_folder(input)) {
        TL_TRY(tl_find_vendor_file(input, &settings->path, error));
        if (settings->path) return tl_read_vendor_file(settings, error);
    }
    if (scan_file) {
        settings->request.projections = input;
        TL_TRY(tl_settings_load(scan_file, settings, error));
    } else {
        self->has_scan_file = false;
        settings->path = tl_new_text(error, "%s", input);
        TL_TRY(tl_take_own_geometry(settings, settings->path, error));
    }
    tl_set_path(settings, TL_KEY_PROJECTIONS, tl_new_text(error, "%s", input));
    return settings->path && settings->of[TL_KEY_PROJECTIONS].path ? TL_OK : TL_ERROR_MEMORY;
}

static tl_status open_data(tl_dataset *self, bool is_optional, tl_error *error)
{
    tl_settings *settings = &self->settings;
    const char *path = settings->of[TL_KEY_PROJECTIONS].path;
    if (is_optional && (!path || settings->lacks_projections)) return TL_OK;
    if (!path) return TL_FAIL(error, TL_ERROR_INPUT, "%s names no projections under [data]", settings->path);
    if (settings->lacks_projections)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "the projections of %s are missing: no file matches %s, where #### is a number",
                       settings->path, path);
    /* Without a scan file, a raw file has no shape to be opened with. */
    if (!self->has_scan_file && tl_has_extension(path, TL_RAW_EXTENSIONS)) return TL_OK;
    TL_TRY(open_projections(settings, path, &self->data, error));
    tl_add_notes(&self->assumptions, &self->data.notes);
    if (tl_has_extension(path, TL_RAW_EXTENSIONS) && !tl_has(settings, TL_KEY_RAW_TYPE))
        tl_note(&self->assumptions, "the raw samples are float32");
    return TL_OK;
}

static tl_status assemble(tl_dataset *self, const char *input, const tl_dataset_options *options,
                          tl_error *error)
{
    tl_settings *settings = &self->settings;
    settings->request.moves_axis = options->axis_column != TL_UNSET || options->roll_degrees != TL_UNSET ||
                                   options->auto_axis_column || options->auto_roll;
    settings->request.gives_distances =
        options->source_to_axis != TL_UNSET || options->source_to_detector != TL_UNSET;
    TL_TRY(load_settings(self, input, options->scan_file, error));
    TL_TRY(tl_override_settings(options, settings, error));
    tl_add_notes(&self->assumptions, &settings->notes);
    TL_TRY(open_data(self, options->projections_optional, error));
    if (!self->has_scan_file && !self->data.is_scan && !tl_has(settings, TL_KEY_BEAM) &&
        !tl_options_give_geometry(options))
        return options->geometry_optional
                   ? TL_OK
                   : TL_FAIL(error, TL_ERROR_INPUT,
                             "%s is an array with no geometry, so give a scan file with it (--scan), or "
                             "--pixel and --range, and for a cone --source-to-axis and --source-to-detector",
                             input);
    if (!options->projections_optional) TL_TRY(tl_check_linear(settings, &self->data, error));
    TL_TRY(tl_check_written(settings, &self->data, error));
    TL_TRY(choose_axis(self, options, settings, error));
    self->asks_for_search = options->auto_axis_column || options->auto_roll || options->scan_file ||
                            tl_has_extension(input, "toml");
    TL_TRY(tl_build_scan(settings, &self->data, &self->scan, &self->assumptions, error));
    TL_TRY(tl_build_grid(settings, self->scan, &self->grid, error));
    return open_corrections(self, settings, error);
}

tl_status tl_dataset_open(const char *input, const tl_dataset_options *options, tl_dataset **dataset,
                          tl_error *error)
{
    *dataset = NULL;
    if (!input || !*input) return TL_FAIL(error, TL_ERROR_INPUT, "no input was named");
    tl_dataset_options given = tl_dataset_defaults();
    TL_TRY(tl_import_sized(&given, options, error));
    tl_dataset *made = tl_allocate(1, sizeof *made, error);
    if (!made) return TL_ERROR_MEMORY;
    tl_status status = assemble(made, input, &given, error);
    /* A job sees only the readers, so the projections stand for the files that describe them too. */
    if (status == TL_OK && made->scan && made->data.projections)
        status = tl_list_settings_inputs(&made->data.projections->inputs, &made->settings, error);
    if (status == TL_OK && made->scan)
        *dataset = made;
    else
        tl_dataset_free(made);
    return status;
}

void tl_dataset_describe(const tl_dataset *dataset, tl_dataset_info *info)
{
    tl_dataset_info ours = tl_dataset_info_defaults();
    ours.scan = dataset->scan;
    ours.grid = dataset->grid;
    ours.projections = dataset->data.projections;
    ours.flats = dataset->data.flats;
    ours.darks = dataset->data.darks;
    ours.values = dataset->values;
    ours.air = dataset->air;
    ours.assumptions = dataset->assumptions.text;
    ours.unapplied = dataset->settings.unapplied.text;
    ours.hardening = dataset->settings.hardening;
    ours.hardening_terms = dataset->settings.hardening_terms;
    ours.auto_axis_column = dataset->auto_axis_column;
    ours.auto_roll = dataset->auto_roll;
    const tl_settings *settings = &dataset->settings;
    ours.flip_rows = tl_is_on(settings, TL_KEY_FLIP_ROWS);
    ours.flip_columns = tl_is_on(settings, TL_KEY_FLIP_COLUMNS);
    ours.scan_file = dataset->has_scan_file ? settings->path : NULL;
    ours.projections_path = settings->of[TL_KEY_PROJECTIONS].path;
    tl_export_sized(info, &ours);
}

tl_status tl_scan_with_axis(const tl_scan *scan, double axis_column, double roll_degrees, tl_scan **moved,
                            tl_error *error)
{
    tl_scan_options options = tl_scan_defaults();
    tl_scan_describe(scan, &options);
    if (!options.degrees)
        return TL_FAIL(error, TL_ERROR_INPUT, "vectors place the detector, so its axis cannot be moved");
    options.vectors = NULL;
    if (axis_column != TL_UNSET) options.axis_column = axis_column;
    if (roll_degrees != TL_UNSET) options.roll_degrees = roll_degrees;
    return tl_scan_create(&options, moved, error);
}

tl_status tl_dataset_take_scan(tl_dataset *dataset, tl_scan *scan, tl_error *error)
{
    tl_grid grid;
    tl_status status = tl_build_grid(&dataset->settings, scan, &grid, error);
    tl_scan_free(status == TL_OK ? dataset->scan : scan);
    TL_TRY(status);
    dataset->scan = scan;
    dataset->grid = grid;
    return TL_OK;
}

tl_status tl_dataset_place_axis(tl_dataset *dataset, double axis_column, double roll_degrees, tl_error *error)
{
    tl_scan *scan = NULL;
    TL_TRY(tl_scan_with_axis(dataset->scan, axis_column, roll_degrees, &scan, error));
    TL_TRY(tl_dataset_take_scan(dataset, scan, error));
    dataset->auto_axis_column &= axis_column == TL_UNSET;
    dataset->auto_roll &= roll_degrees == TL_UNSET;
    return TL_OK;
}

tl_status tl_dataset_reverse(tl_dataset *dataset, tl_error *error)
{
    tl_settings *settings = &dataset->settings;
    const double range = -tl_even_range(settings);
    tl_scan *scan = NULL;
    TL_TRY(tl_reversed_scan(dataset->scan, tl_setting_or(settings, TL_KEY_START, 0, 0), &scan, error));
    const tl_status status = tl_set_number(settings, TL_KEY_RANGE, range, error);
    tl_scan_free(status == TL_OK ? dataset->scan : scan);
    TL_TRY(status);
    dataset->scan = scan;
    tl_note(&dataset->assumptions, "opposite views show that the sample turns the other way, so range is %s",
            tl_exact_number(range).text);
    return TL_OK;
}

void tl_dataset_free(tl_dataset *dataset)
{
    if (!dataset) return;
    tl_settings_free(&dataset->settings);
    tl_stored_scan_free(&dataset->data);
    tl_scan_free(dataset->scan);
    free(dataset);
}

static tl_status refuse_automatic(const tl_settings *settings, tl_error *error)
{
    const bool is_axis = settings->of[TL_KEY_AXIS_COLUMN].is_auto;
    if (!is_axis && !settings->of[TL_KEY_ROLL].is_auto) return TL_OK;
    return TL_FAIL(
        error, TL_ERROR_INPUT,
        "%s leaves its %s to be found from the projections, but a number is needed here; \"tomolith "
        "centre\" finds it, and \"tomolith info -o\" writes a scan file to put it in",
        settings->path, is_axis ? "axis_column" : "roll");
}

tl_status tl_scan_load(const char *path, tl_scan **scan, tl_grid *grid, tl_error *error)
{
    *scan = NULL;
    if (!path || !*path) return TL_FAIL(error, TL_ERROR_INPUT, "no scan file was named");
    tl_settings settings = {0};
    tl_stored_scan data = {0};
    tl_notes unused = {""};
    tl_status status = tl_settings_load(path, &settings, error);
    if (status == TL_OK) status = refuse_automatic(&settings, error);
    if (status == TL_OK && tl_geometry_needs_data(&settings))
        status = open_projections(&settings, settings.of[TL_KEY_PROJECTIONS].path, &data, error);
    if (status == TL_OK) status = tl_build_scan(&settings, &data, scan, &unused, error);
    if (status == TL_OK && grid) status = tl_build_grid(&settings, *scan, grid, error);
    if (status != TL_OK) {
        tl_scan_free(*scan);
        *scan = NULL;
    }
    tl_stored_scan_free(&data);
    tl_settings_free(&settings);
    return status;
}

tl_status tl_inputs_add_scan_file(tl_inputs *inputs, const char *path, tl_error *error)
{
    if (!path) return TL_OK;
    tl_settings settings = {0};
    tl_stored_scan data = {0};
    tl_status status = tl_settings_load(path, &settings, error);
    if (status == TL_OK && tl_geometry_needs_data(&settings))
        status = open_projections(&settings, settings.of[TL_KEY_PROJECTIONS].path, &data, error);
    /* What is wrong with the file is for its loader to say. */
    if (status != TL_ERROR_MEMORY) status = tl_watch_scan(inputs, &settings, &data, error);
    tl_stored_scan_free(&data);
    tl_settings_free(&settings);
    return status;
}

tl_status tl_grid_load(const char *path, tl_grid *grid, tl_error *error)
{
    if (!path || !*path) return TL_FAIL(error, TL_ERROR_INPUT, "no scan file was named");
    tl_settings settings = {0};
    tl_status status = tl_settings_load(path, &settings, error);
    if (status == TL_OK) tl_stated_grid(&settings, grid);
    tl_settings_free(&settings);
    return status;
}
