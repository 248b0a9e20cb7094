/* A table whose titles name its columns. Only those that are wanted need hold numbers. */
#include "core/memory.h"
#include "core/numbers.h"
#include "io/scan/number_text.h"
#include "io/scan/titles.h"

#include <math.h>

enum { MOST_TITLE_LINES = 1000 };

#define PADDING " \t\"[]()"

typedef struct cell {
    const char *text;
    size_t length;
} cell;

typedef struct row {
    cell cells[TL_MAX_TITLES];
    int count; /* without the empty cells at its end. It goes one past the room for them, at most */
} row;

static cell trimmed(const char *start, const char *end)
{
    const char *first = start, *last = end;
    while (start < end && strchr(PADDING, *start)) start++;
    while (end > start && strchr(PADDING, end[-1])) end--;
    /* A pair of parentheses belongs to the cell: they hold a unit, or a spreadsheet's negative number. */
    const bool closes = end < last && *end == ')';
    if (closes && start > first && start[-1] == '(') start--;
    if (closes && memchr(start, '(', (size_t)(end - start))) end++;
    if (end < last && *end == ']' && memchr(start, '[', (size_t)(end - start))) end++;
    return (cell){start, (size_t)(end - start)};
}

static bool is_at_separator(const char *at, char separator, bool in_titles)
{
    if (separator != ' ') return *at == separator;
    return (*at == ' ' || *at == '\t') && !(in_titles && (at[1] == '(' || at[1] == '[')); /* a unit follows */
}

/* A space as the separator stands for any run of spaces and tabs. */
static void split(cell line, char separator, bool in_titles, row *into)
{
    const char *start = line.text, *end = line.text + line.length;
    bool quoted = false;
    into->count = 0;
    int index = 0;
    for (const char *at = start; at <= end; at++) {
        if (at < end && *at == '"') quoted = !quoted;
        if (at < end && (quoted || !is_at_separator(at, separator, in_titles))) continue;
        const cell found = trimmed(start, at);
        start = at + 1;
        if (separator == ' ' && found.length == 0) continue;
        if (index < TL_MAX_TITLES) into->cells[index] = found;
        index += index <= TL_MAX_TITLES;
        if (found.length > 0) into->count = index;
    }
}

static cell without_comment(const char *line) { return (cell){line, tl_comment_offset(line)}; }

static bool is_blank(cell line) { return strspn(line.text, TL_SEPARATORS "()\f\v") >= line.length; }

/* The first of these that divides the line into at least `fewest` cells. */
static char find_separator(cell line, const char *candidates, int fewest)
{
    row cells;
    for (; *candidates; candidates++) {
        split(line, *candidates, false, &cells);
        if (cells.count >= fewest) return *candidates;
    }
    return ' ';
}

typedef struct header {
    const char *line; /* or NULL if there is none */
    char separator;
    row cells;
    tl_title titles[TL_MAX_TITLES];
    tl_column_choice choice;
} header;

/* A comment counts only if all its words are titles, as in the header that numpy.savetxt writes. */
static bool read_header(const char *line, tl_table_kind kind, header *into)
{
    cell text = without_comment(line);
    const bool is_comment = is_blank(text);
    if (is_comment) text = without_comment(line + text.length + strspn(line + text.length, "#%/"));
    if (is_blank(text)) return false;
    into->separator = find_separator(text, ";\t,|", 2);
    split(text, into->separator, true, &into->cells);
    const int count = into->cells.count;
    if (count == 0 || count > TL_MAX_TITLES) return false;
    for (int i = 0; i < count; i++)
        into->titles[i] = tl_read_title(into->cells.cells[i].text, into->cells.cells[i].length);
    into->choice = tl_choose_columns(kind, into->titles, count);
    into->line = line;
    return is_comment ? into->choice.count > 0 && into->choice.all_known
                      : into->choice.count > 0 || into->choice.fault;
}

/* Takes a line of units that stands under the titles. */
static bool read_units(cell line, header *self)
{
    row units;
    split(line, find_separator(line, ";\t,|", 2), false, &units);
    if (units.count > self->cells.count) return false;
    tl_title read[TL_MAX_TITLES];
    for (int i = 0; i < units.count; i++) read[i] = tl_read_title(units.cells[i].text, units.cells[i].length);
    for (int i = 0; i < self->choice.count; i++) {
        const int source = self->choice.source[i];
        if (source >= 0 && (source >= units.count || *read[source].name || read[source].unit == 0))
            return false;
    }
    for (int i = 0; i < units.count; i++) {
        self->titles[i].unit = read[i].unit;
        self->titles[i].is_angular = read[i].is_angular;
    }
    return self->choice.count > 0;
}

static bool is_rule(cell line)
{
    return strspn(line.text, TL_SEPARATORS "-=_|+") >= line.length &&
           memmem(line.text, line.length, "---", 3);
}

/* The titles are the last such line before the numbers. `*body` is the first row after them. */
static tl_status find_header(const char *path, const char *text, tl_table_kind kind, header *found,
                             const char **body, tl_error *error)
{
    header candidate;
    int lines = 0;
    for (const char *line = text; *line; line = tl_next_line(line)) {
        const cell content = without_comment(line);
        const tl_word_counts words = tl_count_line_words(content.text, content.length);
        if (words.numbers > 0 && (found->line || words.numbers == words.all)) {
            if (!*body) *body = line;
            break;
        }
        if (strspn(line, TL_SEPARATORS "#%/+-.0123456789") >= strcspn(line, "\n") && is_blank(content))
            continue;
        if (++lines > MOST_TITLE_LINES)
            return TL_FAIL(error, TL_ERROR_INPUT,
                           "%s: the text before its numbers is past the limit of %d lines", path,
                           MOST_TITLE_LINES);
        if (words.all > TL_MAX_TITLES && words.numbers == 0 &&
            find_separator(content, ";\t,|", TL_MAX_TITLES + 1) != ' ')
            return TL_FAIL(error, TL_ERROR_INPUT, "%s, line %d: the titles are past the limit of %d", path,
                           tl_line_number(text, line), TL_MAX_TITLES);
        if (is_rule(content) || (found->line && !*body && read_units(content, found))) continue;
        if (read_header(line, kind, &candidate)) {
            *found = candidate;
            *body = NULL;
        } else if (found->line && !*body && !is_blank(content)) {
            *body = line;
        }
    }
    return TL_OK;
}

typedef struct reading {
    const char *path, *text;
    tl_table_kind kind;
    header header;
    char separator;
} reading;

static bool read_cell(const reading *self, cell given, double *number)
{
    char copy[200];
    if (given.length == 0 || given.length >= sizeof copy) return false;
    memcpy(copy, given.text, given.length);
    copy[given.length] = 0;
    /* Between commas, the quotes around "1,234" may as well guard a thousands mark. */
    const char *comma = strchr(copy, ',');
    if (self->separator == ',' && comma && tl_may_mark_thousands(copy, comma)) return false;
    tl_commas_to_points(copy);
    return tl_read_word(copy, number) == copy + given.length &&
           (isfinite(*number) || self->kind == TL_TABLE_POINTS);
}

static tl_status read_row(const reading *self, cell line, tl_number_table *table, tl_error *error)
{
    const header *titles = &self->header;
    row cells;
    split(line, self->separator, false, &cells);
    if (cells.count > titles->cells.count || (cells.count < titles->cells.count && self->separator == ' '))
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "%s, line %d: the count of cells is %d, but there are %d titles", self->path,
                       tl_line_number(self->text, line.text), cells.count, titles->cells.count);
    if (cells.count > 0 &&
        tl_is_among(cells.cells[0].text, cells.cells[0].length, "total total: totals sum mean average"))
        return TL_FAIL(error, TL_ERROR_INPUT, "%s, line %d: this row sums up the others, so remove it",
                       self->path, tl_line_number(self->text, line.text));
    for (int i = 0; i < titles->choice.count; i++) {
        const int source = titles->choice.source[i];
        double *number = &table->numbers[table->count++];
        if (source < 0) continue;
        const cell given = source < cells.count ? cells.cells[source] : (cell){"", 0},
                   title = titles->cells.cells[source];
        if (!read_cell(self, given, number))
            return TL_FAIL(error, TL_ERROR_INPUT, "%s, line %d: \"%.*s\" is not %s, under the title \"%.*s\"",
                           self->path, tl_line_number(self->text, line.text),
                           (int)tl_min((int64_t)given.length, 40), given.text, tl_wanted_cell(self->kind),
                           (int)tl_min((int64_t)title.length, 40), title.text);
        const double unit = titles->titles[source].unit;
        *number *= titles->choice.factor[i] * (unit > 0 ? unit : 1);
        if (!isfinite(*number) && self->kind != TL_TABLE_POINTS)
            return TL_FAIL(error, TL_ERROR_INPUT, "%s, line %d: a number is too large", self->path,
                           tl_line_number(self->text, line.text));
    }
    return TL_OK;
}

static double angle_unit_of(const header *self)
{
    const int source = self->choice.source[0];
    return source >= 0 && self->titles[source].is_angular ? self->titles[source].unit : 0;
}

static tl_status read_rows(const reading *self, const char *body, tl_number_table *table, tl_error *error)
{
    int64_t rows = 0;
    for (const char *line = body; *line; line = tl_next_line(line)) rows += !is_blank(without_comment(line));
    if (rows > TL_MAX_TABLE_ROWS)
        return TL_FAIL(error, TL_ERROR_INPUT, "%s: the table is past the limit of %d rows", self->path,
                       TL_MAX_TABLE_ROWS);
    table->first_line = tl_line_number(self->text, body);
    table->width = self->header.choice.count;
    table->angle_unit = angle_unit_of(&self->header);
    table->numbers = tl_allocate(rows * table->width, sizeof *table->numbers, error);
    if (!table->numbers) return TL_ERROR_MEMORY;
    for (const char *line = body; *line; line = tl_next_line(line))
        if (!is_blank(without_comment(line))) TL_TRY(read_row(self, without_comment(line), table, error));
    return TL_OK;
}

/* The rows have the titles' separator, unless those are only words in a comment. */
static char separator_of_rows(const header *titles, cell first)
{
    if (titles->separator != ' ' && memchr(first.text, titles->separator, first.length))
        return titles->separator;
    return titles->cells.count == 1 ? ';' : find_separator(first, ";\t,", titles->cells.count);
}

/* As in "Rotation angle in radians", whose words are not titles of their own. */
static void join_titles(header *self)
{
    cell *first = self->cells.cells;
    const cell *last = first + self->cells.count - 1;
    first->length = (size_t)(last->text + last->length - first->text);
    self->cells.count = 1;
    self->titles[0] = tl_read_title(first->text, first->length);
    self->choice = (tl_column_choice){.count = 1, .factor = {1}};
}

tl_status tl_parse_titled_table(const char *path, char *text, tl_table_kind kind, tl_number_table *table,
                                tl_error *error)
{
    *table = (tl_number_table){0};
    tl_unify_line_ends(text);
    reading self = {.path = path, .text = text, .kind = kind};
    header *titles = &self.header;
    const char *body = NULL;
    TL_TRY(find_header(path, text, kind, titles, &body, error));
    if (!titles->line || !body) return TL_OK;
    self.separator = separator_of_rows(titles, without_comment(body));
    row first;
    split(without_comment(body), self.separator, false, &first);
    const int count = titles->cells.count;
    const bool fits =
        first.count == count || (self.separator != ' ' && first.count < count && first.count > 1);
    if (kind == TL_TABLE_ANGLES && !titles->choice.fault &&
        (count == 1 || (!fits && titles->separator == ' '))) {
        /* One title may stand over a list in any layout. Only its unit matters. */
        if (count > 1) join_titles(titles);
        self.separator = ';';
        table->angle_unit = angle_unit_of(titles);
        return table->angle_unit == 0 || table->angle_unit == 1 ? TL_OK
                                                                : read_rows(&self, body, table, error);
    }
    if (titles->choice.fault && fits) {
        const cell title = titles->cells.cells[titles->choice.faulty];
        return TL_FAIL(error, TL_ERROR_INPUT, "%s, line %d: the title \"%.*s\" %s", path,
                       tl_line_number(text, titles->line), (int)tl_min((int64_t)title.length, 40), title.text,
                       titles->choice.fault);
    }
    /* A word of prose may happen to be a title. */
    const bool are_titles = count > 1 && (fits || titles->choice.all_known);
    return are_titles && !titles->choice.fault ? read_rows(&self, body, table, error) : TL_OK;
}
