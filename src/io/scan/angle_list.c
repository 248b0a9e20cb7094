#include "io/scan/table.h"

#include "core/memory.h"
#include "io/path.h"
#include "io/reader.h"
#include "io/scan/number_text.h"
#include "io/text.h"

#include <inttypes.h>
#include <stdlib.h>

static tl_status convert_decimal_commas(const char *path, char *text, tl_error *error)
{
    tl_comma_use use = tl_classify_commas(text);
    if (use.tight == 0 || use.chained || strchr(text, '.')) return TL_OK;
    /* Lines such as 0,0 and 1,2 and 2,4 may as well be a column of indices and one of angles. */
    bool may_be_table = use.indexed && !use.equal_tails && use.tight == use.fields;
    if (use.loose > 0 || (!strchr(text, ';') && (use.fields == 1 || may_be_table)))
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "%s, line %d: \"%.*s\" may be one angle or two numbers; write one angle a line, with "
                       "decimal points",
                       path, tl_line_number(text, use.first_tight),
                       (int)tl_min((int64_t)strcspn(use.first_tight, TL_GAPS "\n"), 40), use.first_tight);
    tl_commas_to_points(text);
    return TL_OK;
}

static bool is_monotonic(const double *values, int64_t count)
{
    bool rises = false, falls = false;
    for (int64_t i = 1; i < count; i++) {
        rises = rises || values[i] > values[i - 1];
        falls = falls || values[i] < values[i - 1];
    }
    return !(rises && falls);
}

static tl_status parse_angles(const char *path, const char *text, double *degrees, tl_error *error)
{
    int64_t count = 0, lines = 0;
    const char *crowded_line = NULL;
    for (const char *line = text; *line; line = tl_next_line(line)) {
        int64_t before = count;
        TL_TRY(tl_parse_line(path, text, line, "an angle in degrees", true, degrees, &count, error));
        lines += count > before;
        if (count > before + 1 && !crowded_line) crowded_line = line;
    }
    /* A list that wraps over lines keeps its direction, and a table of several columns does not. */
    if (lines > 1 && crowded_line && !is_monotonic(degrees, count))
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "%s, line %d: this looks like a table of several columns; give the angles' column the "
                       "title angle, or keep only that",
                       path, tl_line_number(text, crowded_line));
    return TL_OK;
}

static tl_status allocate_angles(const char *path, int64_t count, double **degrees, tl_error *error)
{
    if (count == 0) return TL_FAIL(error, TL_ERROR_INPUT, "%s: the file holds no angles", path);
    if (count > TL_MAX_LENGTH)
        return TL_FAIL(error, TL_ERROR_INPUT, "%s: the list is past the limit of %" PRId64 " angles", path,
                       TL_MAX_LENGTH);
    *degrees = tl_allocate(count, sizeof **degrees, error);
    return *degrees ? TL_OK : TL_ERROR_MEMORY;
}

static tl_status parse_list(const char *path, char *text, double **degrees, int64_t *count, tl_error *error)
{
    tl_blank_out_prose(text);
    TL_TRY(tl_settle_quoted_commas(path, text, error));
    TL_TRY(convert_decimal_commas(path, text, error));
    *count = tl_count_words(text);
    TL_TRY(allocate_angles(path, *count, degrees, error));
    return parse_angles(path, text, *degrees, error);
}

static tl_status load_text_angles(const char *path, double **degrees, int64_t *count, double *unit,
                                  tl_error *error)
{
    char *text = NULL;
    TL_TRY(tl_load_text(path, &text, error));
    tl_number_table table;
    tl_status status = tl_parse_titled_table(path, text, TL_TABLE_ANGLES, &table, error);
    *degrees = table.numbers;
    *count = table.count;
    *unit = table.angle_unit;
    if (status == TL_OK && !table.numbers) status = parse_list(path, text, degrees, count, error);
    free(text);
    return status;
}

tl_status tl_load_angles(const char *path, double **degrees, int64_t *count, double *unit, tl_error *error)
{
    *unit = 0;
    if (!tl_has_extension(path, "npy")) return load_text_angles(path, degrees, count, unit, error);
    tl_reader *reader = NULL;
    TL_TRY(tl_reader_open(path, NULL, &reader, error));
    const int64_t *shape = reader->info.shape;
    *count = tl_element_count(shape);
    tl_status status = TL_ERROR_INPUT;
    if (*count == tl_max(shape[0], tl_max(shape[1], shape[2])))
        status = tl_reader_load(reader, degrees, error);
    else
        tl_set_message(error, "%s: the array is a table, but angles must be a plain list", path);
    tl_reader_free(reader);
    return status;
}
