#include "io/scan/settings.h"

#include "core/array.h"
#include "core/memory.h"
#include "core/spelling.h"
#include "io/format.h"
#include "io/names.h"
#include "io/path.h"
#include "io/scan/stored.h"
#include "io/scan/toml.h"
#include "io/vendor/vendor.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* The forms that a value may take. */
enum {
    NUMBER = 1,
    PAIR = 2,
    TRIPLE = 4,
    LIST = 8,
    VIEWS = 16,
    BOOLEAN = 32,
    PATH = 64,
    CHOICE = 128,
    AUTO = 256,
    MATRICES = 512,
    SHIFTS = 1024
};

typedef enum range { FINITE, POSITIVE, NONZERO, LENGTH, BYTES } range;

static const char *const BEAMS[] = {
    [TL_CHOICE_PARALLEL] = "parallel", [TL_CHOICE_CONE] = "cone", [TL_CHOICE_FAN] = "fan", NULL};
static const char *const VALUES[] = {"auto", "intensities", "line_integrals", NULL};
static const char *const UNITS[] = {[TL_CHOICE_DEGREES] = "degrees", [TL_CHOICE_RADIANS] = "radians", NULL};

typedef struct rule {
    const char *table, *name;
    int forms;
    range range;
    const char *wanted;         /* ends the sentence "it must be" */
    const char *const *choices; /* end with NULL; without them, a choice is a type's name */
} rule;

#define A_NUMBER NUMBER, FINITE, "a finite number", NULL
#define A_NUMBER_OR_AUTO NUMBER | AUTO, FINITE, "a finite number or \"auto\"", NULL
#define A_POSITIVE_NUMBER NUMBER, POSITIVE, "a positive number", NULL
#define A_LENGTH NUMBER, LENGTH, "a whole number from 1 to 16777216", NULL
#define A_SWITCH BOOLEAN, FINITE, "true or false", NULL
#define A_PATH PATH, FINITE, "a path in quotes", NULL

static const rule RULES[TL_KEY_END] = {
    [TL_KEY_BEAM] = {"", "beam", CHOICE, FINITE, "\"cone\", \"fan\" or \"parallel\"", BEAMS},
    [TL_KEY_CLIP_RAYS] = {"", "clip_rays", A_SWITCH},
    [TL_KEY_VECTORS] = {"", "vectors", PATH | VIEWS, FINITE,
                        "the path of a .npy file, or a list of lists of 12 finite numbers", NULL},
    [TL_KEY_MATRICES] = {"", "matrices", PATH | VIEWS | MATRICES, FINITE,
                         "the path of a file, or a list with 3 lists of 4 finite numbers for each view",
                         NULL},
    [TL_KEY_SOURCE_TO_AXIS] = {"", "source_to_axis", A_POSITIVE_NUMBER},
    [TL_KEY_SOURCE_TO_DETECTOR] = {"", "source_to_detector", A_POSITIVE_NUMBER},
    [TL_KEY_FEED] = {"", "feed", A_NUMBER},
    [TL_KEY_AXIS_TILT] = {"", "axis_tilt", A_NUMBER},
    [TL_KEY_COLUMNS] = {"detector", "columns", A_LENGTH},
    [TL_KEY_ROWS] = {"detector", "rows", A_LENGTH},
    [TL_KEY_PIXEL] = {"detector", "pixel", NUMBER | PAIR, POSITIVE, "a positive number, or [width, height]",
                      NULL},
    [TL_KEY_AXIS_COLUMN] = {"detector", "axis_column", A_NUMBER_OR_AUTO},
    [TL_KEY_CENTRAL_ROW] = {"detector", "central_row", A_NUMBER},
    [TL_KEY_ROLL] = {"detector", "roll", A_NUMBER_OR_AUTO},
    [TL_KEY_SLANT] = {"detector", "slant", A_NUMBER},
    [TL_KEY_SHIFTS] =
        {"detector", "shifts", PATH | SHIFTS, FINITE,
         "the path of a file, or a list with [column, row] or [column, row, turn] for each view", NULL},
    [TL_KEY_CURVED] = {"detector", "curved", A_SWITCH},
    [TL_KEY_COUNT] = {"angles", "count", A_LENGTH},
    [TL_KEY_START] = {"angles", "start", A_NUMBER},
    [TL_KEY_RANGE] = {"angles", "range", NUMBER, NONZERO, "a finite number other than 0", NULL},
    [TL_KEY_LIST] = {"angles", "list", LIST, FINITE, "a list of finite numbers, such as [0.0, 0.5]", NULL},
    [TL_KEY_ANGLE_FILE] = {"angles", "file", A_PATH},
    [TL_KEY_ANGLE_UNIT] = {"angles", "unit", CHOICE, FINITE, "\"degrees\" or \"radians\"", UNITS},
    [TL_KEY_SIZE] = {"volume", "size", NUMBER | TRIPLE, LENGTH,
                     "[x, y, z], in whole numbers from 1 to 16777216", NULL},
    [TL_KEY_VOXEL] = {"volume", "voxel", NUMBER | TRIPLE, POSITIVE, "a positive number, or [x, y, z]", NULL},
    [TL_KEY_CENTRE] = {"volume", "centre", TRIPLE, FINITE, "[x, y, z], in finite numbers", NULL},
    [TL_KEY_PROJECTIONS] = {"data", "projections", A_PATH},
    [TL_KEY_FLATS] = {"data", "flats", PATH | NUMBER, POSITIVE, "a path in quotes, or a positive number",
                      NULL},
    [TL_KEY_DARKS] = {"data", "darks", PATH | NUMBER, FINITE, "a path in quotes, or a finite number", NULL},
    [TL_KEY_FRAMES] = {"data", "frames", PAIR, BYTES, "[first, end], in whole numbers", NULL},
    [TL_KEY_ALLOW_MISSING] = {"data", "allow_missing", A_SWITCH},
    [TL_KEY_FLIP_ROWS] = {"data", "flip_rows", A_SWITCH},
    [TL_KEY_FLIP_COLUMNS] = {"data", "flip_columns", A_SWITCH},
    [TL_KEY_VALUES] = {"data", "values", CHOICE, FINITE, "\"intensities\" or \"line_integrals\"", VALUES},
    [TL_KEY_AIR] = {"data", "air", A_POSITIVE_NUMBER},
    [TL_KEY_RAW_TYPE] = {"data", "raw_type", CHOICE, FINITE,
                         "the name of a type, such as \"uint16\" or \"float32\"", NULL},
    [TL_KEY_RAW_HEADER] = {"data", "raw_header", NUMBER, BYTES, "a whole number of bytes", NULL},
};

/* A name inside the other, as in "pixel_size", is near however much is added. */
static int64_t remoteness(const char *typed, const char *known)
{
    int64_t distance = tl_edit_distance(typed, known);
    return strstr(typed, known) || strstr(known, typed) ? tl_min(distance, 2) : distance;
}

tl_status tl_refuse_setting(const tl_settings *settings, tl_key key, tl_error *error, const char *format, ...)
{
    tl_error complaint;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(complaint.message, sizeof complaint.message, format, arguments);
    va_end(arguments);
    if (settings->of[key].line < 0)
        return TL_FAIL(error, TL_ERROR_INPUT, "%s: %s %s", settings->path, RULES[key].name,
                       complaint.message);
    return TL_FAIL(error, TL_ERROR_INPUT, "%s, line %d: %s %s", settings->path, settings->of[key].line,
                   RULES[key].name, complaint.message);
}

static tl_status refuse_unknown(const tl_settings *settings, const tl_toml_entry *entry, tl_error *error)
{
    bool is_table = entry->kind == TL_TOML_TABLE && !*entry->table;
    const rule *nearest = RULES;
    int64_t least = INT64_MAX;
    for (const rule *known = RULES; known < RULES + TL_KEY_END; known++) {
        if (is_table && !*known->table) continue;
        /* Of two that are equally near, the one in the same table wins. */
        int64_t score = 2 * remoteness(entry->key, is_table ? known->table : known->name) +
                        !tl_same_word(known->table, entry->table);
        if (score >= least) continue;
        least = score;
        nearest = known;
    }
    if (is_table)
        return TL_FAIL(
            error, TL_ERROR_INPUT, "%s, line %d: unknown table [%.60s]; the nearest known one is [%s]",
            settings->path, entry->line, entry->key,
            2 * remoteness(entry->key, TL_RECIPE_TABLE) < least ? TL_RECIPE_TABLE : nearest->table);
    char place[64] = "";
    if (!tl_same_word(nearest->table, entry->table))
        snprintf(place, sizeof place, *nearest->table ? ", under [%s]" : ", above the first table%s",
                 nearest->table);
    return TL_FAIL(error, TL_ERROR_INPUT,
                   "%s, line %d: unknown key \"%.60s\"%s; the nearest known one is \"%s\"%s", settings->path,
                   entry->line, entry->key, *place ? " here" : "", nearest->name, place);
}

static bool is_in_range(double value, range allowed)
{
    switch (allowed) {
    case POSITIVE:
        return value > 0 && value < DBL_MAX;
    case NONZERO:
        return value != 0 && fabs(value) < DBL_MAX;
    case LENGTH:
        return value >= 1 && value <= (double)TL_MAX_LENGTH && value == floor(value);
    case BYTES:
        return value >= 0 && value <= 0x1p53 && value == floor(value);
    default:
        return fabs(value) < DBL_MAX;
    }
}

static int forms_of(const tl_toml_entry *entry)
{
    switch (entry->kind) {
    case TL_TOML_NUMBER:
        return NUMBER;
    case TL_TOML_BOOLEAN:
        return BOOLEAN;
    case TL_TOML_LIST:
        return (entry->count > 0 ? LIST : 0) | (entry->count == 2 ? PAIR : 0) |
               (entry->count == 3 ? TRIPLE : 0);
    case TL_TOML_ROWS:
        if (entry->inner_length == 0 && (entry->row_length == 2 || entry->row_length == 3)) return SHIFTS;
        if (entry->row_length != TL_VIEW_NUMBERS) return 0;
        return entry->inner_length == 0 ? VIEWS : entry->inner_length == 4 ? MATRICES : 0;
    default:
        return 0;
    }
}

static tl_status keep_numbers(tl_setting *setting, const double *numbers, int64_t count, tl_error *error)
{
    setting->numbers = tl_allocate(count, sizeof *numbers, error);
    if (!setting->numbers) return TL_ERROR_MEMORY;
    memcpy(setting->numbers, numbers, (size_t)count * sizeof *numbers);
    setting->count = count;
    return TL_OK;
}

static tl_setting *replace_setting(tl_settings *settings, tl_key key)
{
    free(settings->of[key].numbers);
    free(settings->of[key].path);
    settings->of[key] = (tl_setting){.line = -1};
    return &settings->of[key];
}

tl_status tl_set_numbers(tl_settings *settings, tl_key key, const double *numbers, int64_t count,
                         tl_error *error)
{
    return keep_numbers(replace_setting(settings, key), numbers, count, error);
}

tl_status tl_override_numbers(tl_settings *settings, tl_key key, const double *numbers, int64_t count,
                              tl_error *error)
{
    static const tl_key LISTS[] = {TL_KEY_VECTORS, TL_KEY_MATRICES, TL_KEY_LIST, TL_KEY_ANGLE_FILE};
    /* Vectors replace the pixel, matrices the rest of the geometry too, and a list of angles the range. */
    const size_t rivals = key > TL_KEY_ANGLE_FILE ? 0 : key == TL_KEY_PIXEL ? 1 : key == TL_KEY_RANGE ? 4 : 2;
    for (size_t i = 0; i < rivals; i++)
        if (tl_has(settings, LISTS[i]))
            return tl_refuse_setting(settings, LISTS[i], error,
                                     "is given for each view, so %s cannot be given too", RULES[key].name);
    for (int64_t i = 0; i < count; i++)
        if (!is_in_range(numbers[i], RULES[key].range))
            return TL_FAIL(error, TL_ERROR_INPUT, "%s is %s, but must be %s", RULES[key].name,
                           tl_exact_number(numbers[i]).text, RULES[key].wanted);
    return tl_set_numbers(settings, key, numbers, count, error);
}

void tl_set_auto(tl_settings *settings, tl_key key) { replace_setting(settings, key)->is_auto = true; }

void tl_set_path(tl_settings *settings, tl_key key, char *path)
{
    replace_setting(settings, key)->path = path;
}

/* A scan file that was saved from a scanner's folder may name its images as part_#.tif, with only one #. */
static tl_status widen_mark(char **path, tl_error *error)
{
    const char *mark = strrchr(tl_base_name(*path), '#');
    if (!mark || !tl_same_word(mark, "#.tif") || tl_find_number_mark(tl_base_name(*path)) ||
        tl_path_exists(*path))
        return TL_OK;
    char *widened = tl_new_text(error, "%.*s###%s", (int)(mark - *path), *path, mark);
    if (!widened) return TL_ERROR_MEMORY;
    free(*path);
    *path = widened;
    return TL_OK;
}

static tl_status take_text(tl_settings *settings, tl_key key, const char *text, tl_error *error)
{
    const rule *known = &RULES[key];
    tl_setting *setting = &settings->of[key];
    setting->is_auto = (known->forms & AUTO) && tl_same_word(text, "auto");
    if (setting->is_auto) return TL_OK;
    if ((known->forms & PATH) && *text) {
        setting->path = tl_path_beside(settings->path, text, error);
        return setting->path ? widen_mark(&setting->path, error) : TL_ERROR_MEMORY;
    }
    for (int i = 0; known->forms & CHOICE; i++) {
        const char *choice = known->choices ? known->choices[i] : tl_type_name((tl_type)i);
        if (!choice) break;
        if (tl_same_word(text, choice)) return keep_numbers(setting, &(double){i}, 1, error);
    }
    return tl_refuse_setting(settings, key, error, "is the text \"%.60s\", but must be %s", text,
                             known->wanted);
}

static tl_status take_value(tl_settings *settings, tl_key key, const tl_toml_entry *entry, tl_error *error)
{
    const rule *known = &RULES[key];
    if (tl_has(settings, key))
        return tl_refuse_setting(settings, key, error, "is given again on line %d", entry->line);
    settings->of[key].line = entry->line;
    if (entry->kind == TL_TOML_STRING) return take_text(settings, key, entry->text, error);
    if (!(forms_of(entry) & known->forms))
        return tl_refuse_setting(settings, key, error, "must be %s", known->wanted);
    for (int64_t i = 0; i < entry->count; i++)
        if (!is_in_range(entry->numbers[i], known->range))
            return tl_refuse_setting(settings, key, error, "%s %s, but must be %s",
                                     entry->kind == TL_TOML_NUMBER ? "is" : "holds",
                                     tl_exact_number(entry->numbers[i]).text, known->wanted);
    settings->of[key].width = entry->row_length;
    return keep_numbers(&settings->of[key], entry->numbers, entry->count, error);
}

static tl_status take_entry(void *user, const tl_toml_entry *entry, tl_error *error)
{
    tl_settings *settings = user;
    const bool is_table = entry->kind == TL_TOML_TABLE && !*entry->table;
    if (tl_same_word(is_table ? entry->key : entry->table, TL_RECIPE_TABLE)) {
        settings->has_recipe = true;
        return TL_OK;
    }
    for (tl_key key = 0; key < TL_KEY_END; key++) {
        const rule *known = &RULES[key];
        if (tl_same_word(known->table, entry->table) && tl_same_word(known->name, entry->key))
            return take_value(settings, key, entry, error);
        if (*entry->table || !*known->table || !tl_same_word(known->table, entry->key)) continue;
        if (entry->kind == TL_TOML_TABLE) return TL_OK;
        return TL_FAIL(error, TL_ERROR_INPUT, "%s, line %d: %s must be a table, with its keys under [%s]",
                       settings->path, entry->line, entry->key, entry->key);
    }
    return refuse_unknown(settings, entry, error);
}

/* Fails if the file has `key` and also any other from `first` to `last`. */
static tl_status check_replaced(const tl_settings *settings, tl_key key, tl_key first, tl_key last,
                                tl_error *error)
{
    for (tl_key other = first; other <= last && tl_has(settings, key); other++)
        if (other != key && tl_has(settings, other))
            return tl_refuse_setting(settings, other, error,
                                     "cannot be given with %s (line %d), which replaces it", RULES[key].name,
                                     settings->of[key].line);
    return TL_OK;
}

tl_status tl_check_beam(const tl_settings *settings, tl_error *error)
{
    if (tl_has(settings, TL_KEY_MATRICES)) return TL_OK;
    if (tl_has(settings, TL_KEY_VECTORS))
        return tl_has(settings, TL_KEY_BEAM)
                   ? TL_OK
                   : tl_refuse_setting(settings, TL_KEY_VECTORS, error,
                                       "needs beam = \"cone\" or \"parallel\" as well");
    bool cone = tl_setting_or(settings, TL_KEY_BEAM, 0, TL_CHOICE_PARALLEL) != TL_CHOICE_PARALLEL;
    for (tl_key key = TL_KEY_SOURCE_TO_AXIS; key <= TL_KEY_SOURCE_TO_DETECTOR; key++) {
        if (cone && !tl_has(settings, key))
            return tl_refuse_setting(settings, TL_KEY_BEAM, error, "is a cone, which needs %s",
                                     RULES[key].name);
        if (!cone && tl_has(settings, key))
            return tl_refuse_setting(settings, key, error,
                                     "needs beam = \"cone\", as a parallel beam has no source");
    }
    return TL_OK;
}

tl_status tl_settings_load(const char *path, tl_settings *settings, tl_error *error)
{
    if (tl_is_folder(path)) TL_TRY(tl_find_vendor_file(path, &settings->path, error));
    if (!settings->path) settings->path = tl_new_text(error, "%s", path);
    if (!settings->path) return TL_ERROR_MEMORY;
    if (tl_is_vendor_file(settings->path)) return tl_read_vendor_file(settings, error);
    TL_TRY(tl_take_own_geometry(settings, path, error));
    if (tl_has(settings, TL_KEY_BEAM)) return TL_OK;
    if (tl_has_extension(path, "txrm " TL_TILT_SERIES_EXTENSIONS " " TL_DICOM_EXTENSIONS) &&
        tl_path_exists(path))
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "%s does not describe a whole scan, so it cannot stand for a scan file", path);
    if (tl_is_folder(path))
        return TL_FAIL(
            error, TL_ERROR_INPUT,
            "%s is a folder with no .xtekct, .pca, SkyScan .log, \"scan settings.txt\" or RTK .xml file",
            path);
    char *text = NULL;
    TL_TRY(tl_load_text(path, &text, error));
    tl_status status = tl_toml_parse(text, path, take_entry, settings, error);
    free(text);
    TL_TRY(status);
    TL_TRY(check_replaced(settings, TL_KEY_VECTORS, TL_KEY_PIXEL, TL_KEY_ANGLE_FILE, error));
    TL_TRY(check_replaced(settings, TL_KEY_MATRICES, TL_KEY_MATRICES, TL_KEY_ANGLE_FILE, error));
    TL_TRY(check_replaced(settings, TL_KEY_LIST, TL_KEY_COUNT, TL_KEY_ANGLE_FILE, error));
    TL_TRY(check_replaced(settings, TL_KEY_ANGLE_FILE, TL_KEY_COUNT, TL_KEY_ANGLE_FILE, error));
    if (tl_setting_or(settings, TL_KEY_ANGLE_UNIT, 0, 0) == TL_CHOICE_RADIANS &&
        (tl_has(settings, TL_KEY_START) || tl_has(settings, TL_KEY_RANGE)))
        return tl_refuse_setting(settings, TL_KEY_ANGLE_UNIT, error,
                                 "is for listed angles, as start and range are always in degrees");
    const tl_setting *list = &settings->of[TL_KEY_LIST];
    if (tl_has(settings, TL_KEY_ANGLE_UNIT))
        tl_settle_angle_unit(settings, list->numbers, list->count, &settings->notes);
    const char *given = settings->request.projections;
    TL_TRY(tl_take_own_geometry(settings, given ? given : settings->of[TL_KEY_PROJECTIONS].path, error));
    return settings->request.gives_distances ? TL_OK : tl_check_beam(settings, error);
}

void tl_settings_free(tl_settings *settings)
{
    free(settings->path);
    tl_clear_inputs(&settings->inputs);
    for (tl_key key = 0; key < TL_KEY_END; key++) {
        free(settings->of[key].numbers);
        free(settings->of[key].path);
    }
}
