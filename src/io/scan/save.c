/* Writes a scan file that reads back to the same bits. */
#include "io/scan/save.h"

#include "geometry/grid.h"
#include "geometry/scan.h"
#include "io/path.h"
#include "io/scan/dataset.h"
#include "io/scan/geometry.h"
#include "io/scan/toml.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static void put_real(FILE *out, double value)
{
    tl_number_text number = tl_exact_number(value);
    fprintf(out, "%s%s", number.text, strpbrk(number.text, ".e") ? "" : ".0");
}

static void put_list(FILE *out, const double *values, int64_t count)
{
    for (int64_t i = 0; i < count; i++) {
        if (i > 0) fputs(", ", out);
        put_real(out, values[i]);
    }
}

static void put_reals(FILE *out, const char *key, const double *values, int count)
{
    fprintf(out, "%s = %s", key, count > 1 ? "[" : "");
    put_list(out, values, count);
    fputs(count > 1 ? "]\n" : "\n", out);
}

static void put_number(FILE *out, const char *key, double value) { put_reals(out, key, &value, 1); }

static void put_unless_zero(FILE *out, const char *key, double value)
{
    if (value != 0) put_number(out, key, value);
}

static void put_path(FILE *out, const char *key, const char *path)
{
    if (!path) return;
    fprintf(out, "%s = \"", key);
    for (const unsigned char *c = (const unsigned char *)path; *c; c++) {
        if (*c < ' ' || *c == 0x7F)
            fprintf(out, "\\u%04X", *c);
        else
            fprintf(out, "%s%c", *c == '"' || *c == '\\' ? "\\" : "", *c);
    }
    fputs("\"\n", out);
}

/* The shortest range from which every angle comes back exactly; or 0. */
static double even_range(const double *degrees, int64_t count)
{
    double estimate = count > 1 ? (degrees[count - 1] - degrees[0]) * (double)count / (double)(count - 1) : 0;
    for (int digits = 1; digits <= DBL_DECIMAL_DIG; digits++) {
        double range = tl_parse_number(tl_rounded_number(estimate, digits).text, NULL);
        int64_t view = 0;
        while (view < count && tl_even_angle(degrees[0], range, count, view) == degrees[view]) view++;
        if (view == count) return range;
    }
    return 0;
}

/* A count and a range would be taken to include the frames that are missing. */
static void put_angles(FILE *out, const tl_scan_options *scan, bool has_gaps)
{
    enum { PER_LINE = 5 };
    fputs("\n[angles]\n", out);
    double range = even_range(scan->degrees, scan->views);
    if (range != 0 && !has_gaps) {
        fprintf(out, "count = %" PRId64 "\n", scan->views);
        put_number(out, "start", scan->degrees[0]);
        put_number(out, "range", range);
        return;
    }
    fputs("list = [\n", out);
    for (int64_t view = 0; view < scan->views; view += PER_LINE) {
        fputs("    ", out);
        put_list(out, scan->degrees + view, tl_min(PER_LINE, scan->views - view));
        fputs(",\n", out);
    }
    fputs("]\n", out);
}

static void put_vectors(FILE *out, const tl_scan_options *scan)
{
    fprintf(out,
            "# For each view: the %s, the detector's centre, the column step and the row step\nvectors = [\n",
            scan->beam == TL_BEAM_CONE ? "source" : "direction of the rays");
    for (int64_t view = 0; view < scan->views; view++) {
        fputs("    [", out);
        put_list(out, scan->vectors + view * TL_VIEW_NUMBERS, TL_VIEW_NUMBERS);
        fputs("],\n", out);
    }
    fputs("]\n", out);
}

static void put_matrices(FILE *out, const tl_scan_options *scan)
{
    fputs("# For each view: from (x, y, z, 1) to (column, row, 1), times any factor\nmatrices = [\n", out);
    for (int64_t row = 0; row < 3 * scan->views; row++) {
        fputs(row % 3 ? ", [" : "    [[", out);
        put_list(out, scan->matrices + 4 * row, 4);
        fputs(row % 3 == 2 ? "]],\n" : "]", out);
    }
    fputs("]\n", out);
}

static void put_shifts(FILE *out, const tl_scan_options *scan)
{
    bool turns = false;
    for (int64_t view = 0; view < scan->views; view++)
        turns = turns || scan->shifts[view * TL_SHIFT_NUMBERS + TL_SHIFT_TURN] != 0;
    fprintf(out, "# For each view: what it adds to %s\nshifts = [\n",
            turns ? "axis_column, central_row and roll" : "axis_column and central_row");
    for (int64_t view = 0; view < scan->views; view++) {
        fputs("    [", out);
        put_list(out, scan->shifts + view * TL_SHIFT_NUMBERS, turns ? TL_SHIFT_NUMBERS : TL_SHIFT_TURN);
        fputs("],\n", out);
    }
    fputs("]\n", out);
}

static void put_geometry(FILE *out, const tl_scan_options *scan, const tl_dataset *dataset)
{
    fprintf(out, "beam = \"%s\"\n", scan->beam == TL_BEAM_CONE ? "cone" : "parallel");
    if (scan->clip_rays) fputs("clip_rays = true\n", out);
    if (scan->matrices) {
        put_matrices(out, scan);
    } else if (!scan->degrees) {
        put_vectors(out, scan);
    } else {
        if (scan->beam == TL_BEAM_CONE) {
            put_number(out, "source_to_axis", scan->source_to_axis);
            put_number(out, "source_to_detector", scan->source_to_detector);
        }
        put_unless_zero(out, "feed", scan->feed);
        put_unless_zero(out, "axis_tilt", scan->axis_tilt_degrees);
    }
    fprintf(out, "\n[detector]\ncolumns = %" PRId64 "\nrows = %" PRId64 "\n", scan->columns, scan->rows);
    if (scan->curved) fputs("curved = true\n", out);
    if (scan->degrees || scan->matrices)
        put_reals(out, "pixel", scan->pixel, scan->pixel[0] == scan->pixel[1] ? 1 : 2);
    if (!scan->degrees) return;
    if (dataset && dataset->auto_axis_column)
        fputs("axis_column = \"auto\"\n", out);
    else
        put_number(out, "axis_column", scan->axis_column);
    put_number(out, "central_row", scan->central_row);
    if (dataset && dataset->auto_roll)
        fputs("roll = \"auto\"\n", out);
    else if (scan->roll_degrees != 0 || (dataset && dataset->data.is_rolled))
        put_number(out, "roll", scan->roll_degrees);
    put_unless_zero(out, "slant", scan->slant_degrees);
    if (scan->shifts) put_shifts(out, scan);
    put_angles(out, scan, dataset && dataset->data.places.of);
}

static void put_volume(FILE *out, const tl_grid *grid)
{
    fprintf(out, "\n[volume]\nsize = [%" PRId64 ", %" PRId64 ", %" PRId64 "]\n", grid->size[0], grid->size[1],
            grid->size[2]);
    bool cubic = grid->voxel[0] == grid->voxel[1] && grid->voxel[0] == grid->voxel[2];
    put_reals(out, "voxel", grid->voxel, cubic ? 1 : 3);
    put_reals(out, "centre", grid->centre, 3);
}

static void put_assumptions(FILE *out, const char *lines)
{
    for (size_t length = 0; (length = strcspn(lines, "\n")) > 0; lines += length + (lines[length] == '\n'))
        fprintf(out, "# Assumed: %.*s\n", (int)length, lines);
}

static void put_data_keys(FILE *out, const tl_dataset *dataset)
{
    const tl_settings *settings = &dataset->settings;
    if (settings->of[TL_KEY_FLATS].numbers)
        put_number(out, "flats", tl_setting_or(settings, TL_KEY_FLATS, 0, 0));
    if (settings->of[TL_KEY_DARKS].numbers)
        put_number(out, "darks", tl_setting_or(settings, TL_KEY_DARKS, 0, 0));
    if (tl_is_on(settings, TL_KEY_ALLOW_MISSING)) fputs("allow_missing = true\n", out);
    if (tl_has(settings, TL_KEY_FRAMES))
        fprintf(out, "frames = [%.0f, %.0f]\n", tl_setting_or(settings, TL_KEY_FRAMES, 0, 0),
                tl_setting_or(settings, TL_KEY_FRAMES, 1, 0));
    /* Left out, a flip would be the file's own. */
    const tl_stored_scan *data = &dataset->data;
    const bool rows = tl_is_on(settings, TL_KEY_FLIP_ROWS), columns = tl_is_on(settings, TL_KEY_FLIP_COLUMNS);
    if (rows || data->flip_rows || *data->unknown_flips.message)
        fprintf(out, "flip_rows = %s\n", rows ? "true" : "false");
    if (columns || data->flip_columns) fprintf(out, "flip_columns = %s\n", columns ? "true" : "false");
    if (dataset->values != TL_VALUES_AUTO)
        fprintf(out, "values = \"%s\"\n",
                dataset->values == TL_VALUES_INTENSITIES ? "intensities" : "line_integrals");
    put_unless_zero(out, "air", dataset->air);
    if (tl_has(settings, TL_KEY_RAW_TYPE))
        fprintf(out, "raw_type = \"%s\"\n",
                tl_type_name((tl_type)tl_setting_or(settings, TL_KEY_RAW_TYPE, 0, 0)));
    if (tl_has(settings, TL_KEY_RAW_HEADER))
        fprintf(out, "raw_header = %.0f\n", tl_setting_or(settings, TL_KEY_RAW_HEADER, 0, 0));
}

typedef struct contents {
    const tl_scan *scan;
    const tl_scan_save_options *options;
    const tl_dataset *dataset;   /* or NULL */
    const tl_recipe_key *recipe; /* with a dataset */
} contents;

static void put_recipe(FILE *out, const contents *self)
{
    const tl_settings *settings = &self->dataset->settings;
    if (settings->hardening_terms || self->recipe->name) fputs("\n[" TL_RECIPE_TABLE "]\n", out);
    if (settings->hardening_terms)
        put_reals(out, "hardening", settings->hardening, (int)settings->hardening_terms);
    for (const tl_recipe_key *key = self->recipe; key->name; key++)
        if (key->form == TL_WRITTEN_QUOTED)
            put_path(out, key->name, key->text);
        else
            fprintf(out, key->form == TL_WRITTEN_LIST ? "%s = [%s]\n" : "%s = %s\n", key->name, key->text);
}

static void put_contents(FILE *out, const void *subject)
{
    const contents *self = subject;
    const tl_scan_save_options *options = self->options;
    const tl_dataset *dataset = self->dataset;
    if (dataset) put_assumptions(out, dataset->assumptions.text);
    put_geometry(out, &self->scan->options, dataset);
    if (options->grid) put_volume(out, options->grid);
    if (dataset || options->projections || options->flats || options->darks) fputs("\n[data]\n", out);
    put_path(out, "projections", options->projections);
    put_path(out, "flats", options->flats);
    put_path(out, "darks", options->darks);
    if (dataset) put_data_keys(out, dataset);
    if (dataset) put_recipe(out, self);
}

/* What could not be loaded again is not saved. */
static tl_status check_loadable(const char *text, tl_error *error)
{
    if (strlen(text) > TL_MAX_TEXT_BYTES)
        return TL_FAIL(error, TL_ERROR_INPUT, "the scan file would be past the limit of %d MiB",
                       TL_MAX_TEXT_BYTES >> 20);
    const char *data = strstr(text, "\n[data]\n");
    if (data && tl_toml_parse(data, "", NULL, NULL, NULL) == TL_ERROR_INPUT)
        return TL_FAIL(error, TL_ERROR_INPUT, "a path under [data] is not UTF-8, which a scan file must be");
    return TL_OK;
}

static tl_status save(const char *path, const contents *all, tl_error *error)
{
    char *text = NULL;
    tl_status status = tl_print_text(put_contents, all, &text, error);
    if (status == TL_OK) status = check_loadable(text, error);
    status = status == TL_OK
                 ? tl_save_bytes(path, all->options->overwrite, text, (int64_t)strlen(text), error)
                 : tl_blame(error, status, path);
    free(text);
    return status;
}

tl_status tl_scan_save(const char *path, const tl_scan *scan, const tl_scan_save_options *options,
                       tl_error *error)
{
    if (!path || !*path) return TL_FAIL(error, TL_ERROR_INPUT, "no scan file was named");
    tl_scan_save_options given = tl_scan_save_defaults();
    TL_TRY(tl_import_sized(&given, options, error));
    if (given.grid) TL_TRY(tl_blame(error, tl_check_grid(given.grid, error), path));
    return save(path, &(contents){.scan = scan, .options = &given}, error);
}

tl_status tl_save_with_recipe(const char *path, const tl_dataset *dataset, const tl_recipe_key *recipe,
                              bool overwrite, tl_error *error)
{
    const tl_settings *settings = &dataset->settings;
    static const tl_key KEYS[] = {TL_KEY_PROJECTIONS, TL_KEY_FLATS, TL_KEY_DARKS};
    char *paths[TL_COUNT_OF(KEYS)] = {0};
    tl_inputs inputs = {0};
    tl_status status = tl_inputs_add_dataset(&inputs, dataset, error);
    if (status == TL_OK) status = tl_inputs_check_output(&inputs, path, error);
    tl_clear_inputs(&inputs);
    for (size_t i = 0; i < TL_COUNT_OF(KEYS) && status == TL_OK; i++)
        if (settings->of[KEYS[i]].path)
            status = tl_path_from(path, settings->of[KEYS[i]].path, &paths[i], error);
    /* A grid that nobody stated is left out, so that it follows any edits. */
    bool states_grid =
        tl_has(settings, TL_KEY_SIZE) || tl_has(settings, TL_KEY_VOXEL) || tl_has(settings, TL_KEY_CENTRE);
    tl_scan_save_options options = {
        sizeof options, states_grid ? &dataset->grid : NULL, paths[0], paths[1], paths[2], overwrite};
    if (status == TL_OK) status = save(path, &(contents){dataset->scan, &options, dataset, recipe}, error);
    for (size_t i = 0; i < TL_COUNT_OF(KEYS); i++) free(paths[i]);
    return status;
}
