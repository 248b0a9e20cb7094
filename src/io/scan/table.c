/* Rows of numbers in text, such as points. They may be NaN. */
#include <tomolith/sample.h>

#include "core/memory.h"
#include "core/numbers.h"
#include "io/scan/number_text.h"
#include "io/text.h"

#include <inttypes.h>
#include <stdlib.h>

/* Titles are otherwise skipped, but these show that the columns would be misread. The second is napari's. */
static bool puts_z_first(const char *text)
{
    for (const char *line = text; *line; line = tl_next_line(line)) {
        const char *word = line + strspn(line, TL_SEPARATORS "#%");
        if (tl_is_digit(*word) || *word == '-') return false;
        size_t length = strcspn(word, "\r\n");
        if (memmem(word, length, "axis-0", strlen("axis-0"))) return true;
        const char *next = word + 1 + (*word ? strspn(word + 1, TL_SEPARATORS) : 0);
        if (length > 2 && next > word + 1 && !strchr(TL_SEPARATORS "\r\n", next[0]) &&
            strchr(TL_SEPARATORS "\r\n", next[1]) && strchr("yz", tl_lower(*word)) &&
            tl_lower(*next) == tl_lower(*word) - 1)
            return true;
    }
    return false;
}

/* Commas are decimal marks only where something else separates the numbers of a line. */
static void settle_commas(char *text)
{
    int64_t lines = 0;
    for (const char *line = text; *line; line = tl_next_line(line))
        lines += !strchr("\n", line[strspn(line, TL_SEPARATORS)]);
    tl_comma_use commas = tl_survey_commas(text);
    if (!commas.chained && commas.loose == 0 && commas.fields > lines && !strchr(text, '.'))
        tl_commas_to_points(text);
}

static tl_status parse(const char *path, char *text, tl_array *table, tl_error *error)
{
    for (char *c = text; *(c += strcspn(c, "()"));) *c = ' ';
    if (puts_z_first(text))
        return TL_FAIL(error, TL_ERROR_INPUT, "%s: the title puts x last, but the columns must be x, y, z",
                       path);
    tl_blank_out_prose(text);
    settle_commas(text);
    int64_t words = tl_count_words(text), count = 0, width = 0;
    if (words == 0) return TL_FAIL(error, TL_ERROR_INPUT, "%s: the file holds no numbers", path);
    double *numbers = table->data = tl_allocate(words, sizeof *numbers, error);
    if (!numbers) return TL_ERROR_MEMORY;
    for (const char *line = text; *line; line = tl_next_line(line)) {
        int64_t before = count;
        TL_TRY(tl_parse_line_with_nans(path, text, line, numbers, &count, error));
        if (width == 0) width = count - before;
        if (count > before && count - before != width)
            return TL_FAIL(error, TL_ERROR_INPUT,
                           "%s, line %d: the count of numbers is %" PRId64
                           ", but the lines before have %" PRId64,
                           path, tl_line_number(text, line), count - before, width);
    }
    *table = tl_host_array(numbers, TL_FLOAT64, 1, count / tl_max(width, 1), width);
    return TL_OK;
}

tl_status tl_table_load(const char *path, tl_array *table, tl_error *error)
{
    *table = (tl_array){0};
    if (!path || !*path) return TL_FAIL(error, TL_ERROR_INPUT, "no file of numbers was named");
    char *text = NULL;
    TL_TRY(tl_load_text(path, &text, error));
    tl_status status = parse(path, text, table, error);
    free(text);
    if (status == TL_OK) return TL_OK;
    free(table->data);
    table->data = NULL;
    return status;
}
