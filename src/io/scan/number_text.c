#include "io/scan/number_text.h"

#include "core/numbers.h"
#include "io/text.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define DEGREE_SIGN "\u00B0"

const char *tl_next_line(const char *line)
{
    line += strcspn(line, "\n");
    return line + (*line == '\n');
}

int tl_line_number(const char *text, const char *at)
{
    int line = 1;
    for (; text < at; text++) line += *text == '\n';
    return line;
}

static bool is_title(const char *line)
{
    line += strspn(line, TL_SEPARATORS "\f\v");
    if (*line == '\n') return true; /* where strtod would go on through all the empty lines */
    char *end = NULL;
    tl_parse_number(line, &end);
    size_t length = strcspn(line, TL_SEPARATORS "\n");
    if (length > 0 && end == line + length) return false; /* which "nan" is too */
    bool starts_with_letter = tl_lower(*line) >= 'a' && tl_lower(*line) <= 'z';
    return starts_with_letter || strcspn(line, "0123456789\n") >= length;
}

void tl_blank_out_prose(char *text)
{
    for (char *c = strchr(text, '\r'); c; c = strchr(c, '\r')) *c = c[1] == '\n' ? ' ' : '\n';
    bool in_titles = true;
    for (char *line = text; *line; line += tl_next_line(line) - line) {
        size_t length = strcspn(line, "\n"), kept = strcspn(line, "#%\n");
        const char *slashes = memmem(line, kept, "//", 2);
        if (slashes) kept = (size_t)(slashes - line);
        memset(line + kept, ' ', length - kept);
        in_titles = in_titles && is_title(line);
        if (in_titles) memset(line, ' ', length);
    }
}

tl_comma_use tl_survey_commas(const char *text)
{
    tl_comma_use use = {.indexed = true, .equal_tails = true};
    long long head = 0, tail = 0;
    for (const char *field = text; *(field += strspn(field, TL_GAPS "\n")); use.fields++) {
        const char *end = field + strcspn(field, TL_GAPS "\n");
        int64_t before = use.tight;
        long long new_head = 0;
        for (const char *c = field; c < end; c++) {
            if (*c != ',') continue;
            if (c == field || !tl_is_digit(c[-1]) || !tl_is_digit(c[1])) {
                use.loose++;
                continue;
            }
            if (use.tight == before) new_head = strtoll(field, NULL, 10);
            if (use.tight++ == 0) use.first_tight = field;
            long long new_tail = strtoll(c + 1, NULL, 10);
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

int64_t tl_count_words(const char *text)
{
    int64_t count = 0;
    for (; *(text += strspn(text, TL_SEPARATORS "\n")); count++) text += strcspn(text, TL_SEPARATORS "\n");
    return count;
}

void tl_commas_to_points(char *text)
{
    for (char *c = strchr(text, ','); c; c = strchr(c, ',')) *c = '.';
}

bool tl_parse_decimal(const char *text, double *number)
{
    char copy[200], *end = NULL;
    if (snprintf(copy, sizeof copy, "%s", text) >= (int)sizeof copy) return false;
    tl_commas_to_points(copy);
    *number = tl_parse_number(copy, &end);
    return end > copy && !end[strspn(end, " \t\r\n")] && fabs(*number) < TL_UNSET;
}

static tl_status parse_line(const char *path, const char *text, const char *line, const char *wanted,
                            bool finite, double *numbers, int64_t *count, tl_error *error)
{
    for (const char *word = line + strspn(line, TL_SEPARATORS); *word && *word != '\n';) {
        size_t length = strcspn(word, TL_SEPARATORS "\n");
        char *end = NULL;
        numbers[*count] = tl_parse_number(word, &end);
        if (end > word && tl_starts_with(end, DEGREE_SIGN)) end += strlen(DEGREE_SIGN);
        if (end != word + length || (finite && !isfinite(numbers[*count])))
            return TL_FAIL(error, TL_ERROR_INPUT, "%s, line %d: \"%.*s\" is not %s", path,
                           tl_line_number(text, word), (int)tl_min((int64_t)length, 40), word, wanted);
        ++*count;
        word = end + strspn(end, TL_SEPARATORS);
    }
    return TL_OK;
}

tl_status tl_parse_line(const char *path, const char *text, const char *line, const char *wanted,
                        double *numbers, int64_t *count, tl_error *error)
{
    return parse_line(path, text, line, wanted, true, numbers, count, error);
}

tl_status tl_parse_line_with_nans(const char *path, const char *text, const char *line, double *numbers,
                                  int64_t *count, tl_error *error)
{
    return parse_line(path, text, line, "a number", false, numbers, count, error);
}
