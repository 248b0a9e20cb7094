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

void tl_unify_line_ends(char *text)
{
    for (char *c = strchr(text, '\r'); c; c = strchr(c, '\r')) *c = c[1] == '\n' ? ' ' : '\n';
}

bool tl_is_among(const char *word, size_t length, const char *words)
{
    char copy[16];
    return length < sizeof copy && snprintf(copy, sizeof copy, "%.*s", (int)length, word) > 0 &&
           tl_word_is_among(copy, words);
}

/* As spreadsheets write them in any language: #N/A, #DIV/0!, #WERT!, or #### in a column that is too narrow.
 */
static bool is_error_value(const char *line, const char *word)
{
    const size_t length = strcspn(word, TL_SEPARATORS "\n");
    if (tl_is_among(word, length, "#N/A #NA #NV #N/D #N/B #I/T #YOK #SAKNAS")) return true;
    if (strspn(word, "#") == length)
        return length > 1 &&
               (word[length] == ',' || word[length] == ';' || (word > line && strchr(",;", word[-1])));
    for (size_t i = 0; i < length; i++)
        if (word[i] >= 'a' && word[i] <= 'z') return false;
    return length > 3 && strchr("!?", word[length - 1]);
}

size_t tl_comment_offset(const char *line)
{
    for (const char *at = line;; at += *at == '#' ? strcspn(at, TL_SEPARATORS "\n") : 1) {
        at += strcspn(at, "#%/\n");
        const bool in_word = at > line && !strchr(TL_SEPARATORS, at[-1]);
        /* These are parts of a cell: 5%, 1.#INF and P#1. */
        const bool is_cell = *at == '#'   ? (in_word ? !tl_is_digit(at[-1]) : is_error_value(line, at))
                             : *at == '%' ? in_word || (at > line && strchr("([", at[-1]))
                                          : *at == '/' && at[1] != '/';
        if (!is_cell) return (size_t)(at - line);
    }
}

const char *tl_read_word(const char *word, double *number)
{
    char *end = NULL;
    *number = tl_parse_number(word, &end);
    return end > word && tl_starts_with(end, DEGREE_SIGN) ? end + strlen(DEGREE_SIGN) : end;
}

tl_word_counts tl_count_line_words(const char *line, size_t length)
{
    tl_word_counts counts = {0};
    const bool has_decimal_commas = memchr(line, ';', length) || memchr(line, '\t', length);
    for (const char *word = line; (word += strspn(word, TL_SEPARATORS "()|\f\v")) < line + length;
         counts.all++) {
        const size_t own =
            (size_t)tl_min((int64_t)strcspn(word, TL_SEPARATORS "()|\n"), line + length - word);
        double number = 0;
        const bool is_number = tl_read_word(word, &number) == word + own;
        counts.numbers += is_number;
        counts.missing +=
            *word == '#' || tl_is_among(word, own, "n/a na n.a. null none nil missing - -- ? \u2013 \u2014");
        word += own;
        if (is_number && has_decimal_commas && *word == ',') word += 1 + strspn(word + 1, "0123456789");
    }
    return counts;
}

/* A line that starts as a title does may be a row whose first cell is no number. */
static bool may_be_row(const char *line, int64_t width)
{
    const tl_word_counts words = tl_count_line_words(line, strcspn(line, "\n"));
    return (words.missing > 0 && words.numbers + words.missing == words.all) ||
           (words.all == width && 2 * words.numbers >= width) ||
           (width > 1 && words.numbers >= width && words.all == words.numbers + 1);
}

void tl_blank_out_prose(char *text)
{
    tl_unify_line_ends(text);
    for (char *line = text; *line; line += tl_next_line(line) - line) {
        const size_t kept = tl_comment_offset(line);
        memset(line + kept, ' ', strcspn(line + kept, "\n"));
    }
    const char *numbers = text;
    while (*numbers && is_title(numbers)) numbers = tl_next_line(numbers);
    const int64_t width = tl_count_line_words(numbers, strcspn(numbers, "\n")).all;
    for (char *line = text; line < numbers && !(width > 0 && may_be_row(line, width));
         line += tl_next_line(line) - line)
        memset(line, ' ', strcspn(line, "\n"));
}

tl_comma_use tl_classify_commas(const char *text)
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
        const char *comma = memchr(field, ',', (size_t)(end - field));
        use.chained =
            use.chained || (comma && comma + 2 < end && memchr(comma + 1, ',', (size_t)(end - comma - 2)));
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

bool tl_may_mark_thousands(const char *number, const char *comma)
{
    number += *number == '-' || *number == '+';
    return comma > number && comma - number <= 3 && *number != '0' && strspn(comma + 1, "0123456789") == 3;
}

tl_status tl_settle_quoted_commas(const char *path, char *text, tl_error *error)
{
    for (char *start = strchr(text, '"'); start;) {
        char *end = start + 1 + strcspn(start + 1, "\"\n"),
             *comma = start + 1 + strspn(start + 1, "+-0123456789");
        const bool is_one_of_several = *end == '"' && (end[1] == ',' || (start > text && start[-1] == ','));
        if (is_one_of_several && *comma == ',') {
            if (tl_may_mark_thousands(start + 1, comma))
                return TL_FAIL(error, TL_ERROR_INPUT,
                               "%s, line %d: the comma in \"%.*s\" may mark decimals or thousands; write "
                               "decimal points, and no thousands marks",
                               path, tl_line_number(text, start), (int)tl_min(end - start - 1, 40),
                               start + 1);
            *comma = '.';
        }
        start = strchr(end + (*end == '"'), '"');
    }
    return TL_OK;
}

bool tl_parse_decimal(const char *text, double *number)
{
    char copy[200], *end = NULL;
    if (snprintf(copy, sizeof copy, "%s", text) >= (int)sizeof copy) return false;
    tl_commas_to_points(copy);
    *number = tl_parse_number(copy, &end);
    return end > copy && !end[strspn(end, " \t\r\n")] && fabs(*number) < TL_UNSET;
}

tl_status tl_parse_line(const char *path, const char *text, const char *line, const char *wanted, bool finite,
                        double *numbers, int64_t *count, tl_error *error)
{
    for (const char *word = line + strspn(line, TL_SEPARATORS); *word && *word != '\n';) {
        size_t length = strcspn(word, TL_SEPARATORS "\n");
        const char *end = tl_read_word(word, &numbers[*count]);
        if (end != word + length || (finite && !isfinite(numbers[*count])))
            return TL_FAIL(error, TL_ERROR_INPUT, "%s, line %d: \"%.*s\" is not %s", path,
                           tl_line_number(text, word), (int)tl_min((int64_t)length, 40), word, wanted);
        ++*count;
        int marks = 0;
        for (word = end; *word && strchr(TL_SEPARATORS, *word); word++) marks += *word == ',' || *word == ';';
        if (marks > 1 && *word && *word != '\n')
            return TL_FAIL(error, TL_ERROR_INPUT, "%s, line %d: an empty cell is not %s", path,
                           tl_line_number(text, word), wanted);
    }
    return TL_OK;
}
