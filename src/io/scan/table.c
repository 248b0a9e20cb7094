#include "io/scan/table.h"

#include "core/memory.h"
#include "core/numbers.h"
#include "io/path.h"
#include "io/reader.h"
#include "io/scan/number_text.h"
#include "io/text.h"
#include <tomolith/sample.h>

#include <inttypes.h>
#include <stdlib.h>

/* Commas are decimal marks only where something else separates the numbers of a line. */
static void settle_commas(char *text)
{
    int64_t lines = 0;
    for (const char *line = text; *line; line = tl_next_line(line))
        lines += !strchr("\n", line[strspn(line, TL_SEPARATORS)]);
    tl_comma_use commas = tl_classify_commas(text);
    if (!commas.chained && commas.loose == 0 && commas.fields > lines && !strchr(text, '.'))
        tl_commas_to_points(text);
}

/* Python puts them around a row, but a spreadsheet may put them around a negative number. */
static tl_status blank_out_parentheses(const char *path, char *text, tl_error *error)
{
    const char *within = strchr(text, ';') ? "0123456789.," : "0123456789.";
    for (char *c = text; *(c += strcspn(c, "()"));) {
        const size_t digits = *c == '(' ? strspn(c + 1, within) : 0;
        if (digits > 0 && c[digits + 1] == ')')
            return TL_FAIL(error, TL_ERROR_INPUT,
                           "%s, line %d: \"%.*s\" may be negative; write a minus sign, or no brackets", path,
                           tl_line_number(text, c), (int)tl_min((int64_t)digits + 2, 40), c);
        *c = ' ';
    }
    return TL_OK;
}

static int count_leading_gaps(const char *line)
{
    int gaps = 0;
    for (size_t i = strspn(line, TL_SEPARATORS); i > 0; i--) gaps += line[i - 1] == ',' || line[i - 1] == ';';
    return gaps;
}

static tl_status parse_rows(const char *path, const char *text, tl_table_kind kind, tl_number_table *table,
                            tl_error *error)
{
    int indent = 0;
    for (const char *line = text; *line; line = tl_next_line(line)) {
        const int64_t before = table->count;
        TL_TRY(tl_parse_line(path, text, line, tl_wanted_cell(kind), kind != TL_TABLE_POINTS, table->numbers,
                             &table->count, error));
        const int64_t width = table->count - before;
        if (width == 0) continue;
        if (before == 0) {
            table->width = width;
            table->first_line = tl_line_number(text, line);
            indent = count_leading_gaps(line);
        }
        if (width != table->width)
            return TL_FAIL(error, TL_ERROR_INPUT,
                           "%s, line %d: the count of numbers is %" PRId64
                           ", but the lines before have %" PRId64,
                           path, tl_line_number(text, line), width, table->width);
        if (count_leading_gaps(line) != indent)
            return TL_FAIL(error, TL_ERROR_INPUT,
                           "%s, line %d: its empty cells are not those of the lines before", path,
                           tl_line_number(text, line));
    }
    return TL_OK;
}

tl_status tl_parse_table(const char *path, char *text, tl_table_kind kind, tl_number_table *table,
                         tl_error *error)
{
    TL_TRY(tl_parse_titled_table(path, text, kind, table, error));
    if (table->numbers) return TL_OK;
    tl_blank_out_prose(text);
    TL_TRY(blank_out_parentheses(path, text, error));
    TL_TRY(tl_settle_quoted_commas(path, text, error));
    settle_commas(text);
    const int64_t words = tl_count_words(text);
    if (words == 0) return TL_OK;
    table->numbers = tl_allocate(words, sizeof *table->numbers, error);
    return table->numbers ? parse_rows(path, text, kind, table, error) : TL_ERROR_MEMORY;
}

static tl_status load_text(const char *path, tl_table_kind kind, tl_number_table *table, tl_error *error)
{
    char *text = NULL;
    TL_TRY(tl_load_text(path, &text, error));
    const tl_status status = tl_parse_table(path, text, kind, table, error);
    free(text);
    return status;
}

tl_status tl_load_table(const char *path, tl_table_kind kind, tl_number_table *table, tl_error *error)
{
    enum { WIDEST = 16 };
    *table = (tl_number_table){0};
    if (!tl_has_extension(path, "npy")) return load_text(path, kind, table, error);
    tl_reader *reader = NULL;
    TL_TRY(tl_reader_open(path, NULL, &reader, error));
    table->count = tl_element_count(reader->info.shape);
    table->width = reader->info.shape[2];
    const tl_status status = table->width > WIDEST ? TL_OK : tl_reader_load(reader, &table->numbers, error);
    tl_reader_free(reader);
    return status;
}

tl_status tl_table_load(const char *path, tl_array *table, tl_error *error)
{
    *table = (tl_array){0};
    if (!path || !*path) return TL_FAIL(error, TL_ERROR_INPUT, "no file of numbers was named");
    tl_number_table found = {0};
    tl_status status = load_text(path, TL_TABLE_POINTS, &found, error);
    if (status == TL_OK && found.count == 0)
        status = TL_FAIL(error, TL_ERROR_INPUT, "%s: the file holds no numbers", path);
    if (status == TL_OK)
        *table = tl_host_array(found.numbers, TL_FLOAT64, 1, found.count / found.width, found.width);
    else
        free(found.numbers);
    return status;
}
