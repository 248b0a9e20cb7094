#include "io/scan/angle_list.h"

#include "core/memory.h"
#include "io/path.h"
#include "io/reader.h"
#include "io/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

/* Spreadsheets put quotes around cells, and Python puts brackets around lists. */
#define GAPS " \t;\"[]"
#define SEPARATORS GAPS ","
#define DEGREE_SIGN "\u00B0"

static const char *next_line(const char *line)
{
    line += strcspn(line, "\n");
    return line + (*line == '\n');
}

static int line_number(const char *text, const char *at)
{
    int line = 1;
    for (; text < at; text++) line += *text == '\n';
    return line;
}

static bool is_title(const char *line)
{
    line += strspn(line, SEPARATORS);
    char *end = NULL;
    tl_parse_number(line, &end);
    size_t length = strcspn(line, SEPARATORS "\n");
    if (length > 0 && end == line + length) return false; /* which "nan" is too */
    bool starts_with_letter = tl_lower(*line) >= 'a' && tl_lower(*line) <= 'z';
    return starts_with_letter || strcspn(line, "0123456789") >= length;
}

/* Leaves only the lines of numbers, each ended by \n and under its old number. */
static void blank_out_prose(char *text)
{
    for (char *c = strchr(text, '\r'); c; c = strchr(c, '\r')) *c = c[1] == '\n' ? ' ' : '\n';
    bool in_titles = true;
    for (char *line = text; *line; line += next_line(line) - line) {
        size_t length = strcspn(line, "\n"), kept = strcspn(line, "#%\n");
        const char *slashes = memmem(line, kept, "//", 2);
        if (slashes) kept = (size_t)(slashes - line);
        memset(line + kept, ' ', length - kept);
        in_titles = in_titles && is_title(line);
        if (in_titles) memset(line, ' ', length);
    }
}

/* How the commas are used. A tight one has a digit on each side, so it may be a decimal mark. */
typedef struct comma_use {
    const char *first_tight;
    int64_t fields, tight, loose;
    bool chained;     /* a field has several tight commas, as in 0,1,2 */
    bool indexed;     /* the numbers before them go up by one */
    bool equal_tails; /* the numbers after them are all the same */
} comma_use;

static comma_use survey_commas(const char *text)
{
    comma_use use = {.indexed = true, .equal_tails = true};
    long long head = 0, tail = 0;
    for (const char *field = text; *(field += strspn(field, GAPS "\n")); use.fields++) {
        const char *end = field + strcspn(field, GAPS "\n");
        int64_t before = use.tight;
        for (const char *c = field; c < end; c++) {
            if (*c != ',') continue;
            if (c == field || !tl_is_digit(c[-1]) || !tl_is_digit(c[1])) {
                use.loose++;
                continue;
            }
            if (use.tight++ == 0) use.first_tight = field;
            long long new_head = strtoll(field, NULL, 10), new_tail = strtoll(c + 1, NULL, 10);
            if (use.tight > 1 && !(new_head > head && new_head - 1 == head)) use.indexed = false;
            if (use.tight > 1 && new_tail != tail) use.equal_tails = false;
            head = new_head;
            tail = new_tail;
        }
        use.chained = use.chained || use.tight > before + 1;
        field = end;
    }
    return use;
}

static tl_status convert_decimal_commas(const char *path, char *text, tl_error *error)
{
    comma_use use = survey_commas(text);
    if (use.tight == 0 || use.chained || strchr(text, '.')) return TL_OK;
    /* Lines such as 0,0 and 1,2 and 2,4 may as well be a column of indices and one of angles. */
    bool may_be_table = use.indexed && !use.equal_tails && use.tight == use.fields;
    if (use.loose > 0 || (!strchr(text, ';') && (use.fields == 1 || may_be_table)))
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "%s, line %d: \"%.*s\" may be one angle or two numbers; write one angle a line, with "
                       "decimal points",
                       path, line_number(text, use.first_tight),
                       (int)tl_min((int64_t)strcspn(use.first_tight, GAPS "\n"), 40), use.first_tight);
    for (char *c = strchr(text, ','); c; c = strchr(c, ',')) *c = '.';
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

static int64_t count_words(const char *text)
{
    int64_t count = 0;
    for (; *(text += strspn(text, SEPARATORS "\n")); count++) text += strcspn(text, SEPARATORS "\n");
    return count;
}

static tl_status parse_angles(const char *path, const char *text, double *degrees, tl_error *error)
{
    int64_t count = 0, lines = 0;
    const char *crowded_line = NULL;
    for (const char *line = text; *line; line = next_line(line)) {
        int64_t before = count;
        for (const char *word = line + strspn(line, SEPARATORS); *word && *word != '\n';) {
            size_t length = strcspn(word, SEPARATORS "\n");
            char *end = NULL;
            degrees[count] = tl_parse_number(word, &end);
            if (end > word && tl_starts_with(end, DEGREE_SIGN)) end += strlen(DEGREE_SIGN);
            if (end != word + length || !isfinite(degrees[count++]))
                return TL_FAIL(error, TL_ERROR_INPUT, "%s, line %d: \"%.*s\" is not an angle in degrees",
                               path, line_number(text, word), (int)tl_min((int64_t)length, 40), word);
            word = end + strspn(end, SEPARATORS);
        }
        lines += count > before;
        if (count > before + 1 && !crowded_line) crowded_line = line;
    }
    /* A list that wraps over lines keeps its direction, and a table of several columns does not. */
    if (lines > 1 && crowded_line && !is_monotonic(degrees, count))
        return TL_FAIL(
            error, TL_ERROR_INPUT,
            "%s, line %d: this looks like a table of several columns; keep only the angles, one a line", path,
            line_number(text, crowded_line));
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

static tl_status load_text_angles(const char *path, double **degrees, int64_t *count, tl_error *error)
{
    char *text = NULL;
    TL_TRY(tl_load_text(path, &text, error));
    blank_out_prose(text);
    tl_status status = convert_decimal_commas(path, text, error);
    *count = count_words(text);
    if (status == TL_OK) status = allocate_angles(path, *count, degrees, error);
    if (status == TL_OK) status = parse_angles(path, text, *degrees, error);
    free(text);
    return status;
}

tl_status tl_load_angles(const char *path, double **degrees, int64_t *count, tl_error *error)
{
    if (!tl_has_extension(path, "npy")) return load_text_angles(path, degrees, count, error);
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
