/* An option's value as text, as it is typed after a flag. */
#include "core/memory.h"
#include "core/numbers.h"
#include "io/path.h"
#include "io/text.h"
#include "job/job.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

bool tl_same_option_word(const char *a, const char *b)
{
    for (; *a && *b; a++, b++)
        if ((*a == '-' ? '_' : tl_lower(*a)) != (*b == '-' ? '_' : tl_lower(*b))) return false;
    return *a == *b;
}

int tl_find_word(const char *const *words, const char *word)
{
    for (int i = 0; words && words[i]; i++)
        if (tl_same_option_word(words[i], word)) return i;
    return -1;
}

/* Moves `text` past the number. */
static bool read_number(const char **text, bool is_whole, double *number)
{
    const char *start = *text;
    char *end = NULL;
    *number = tl_parse_number(start, &end);
    *text = end;
    return end != start && (!is_whole || (fabs(*number) <= 0x1p53 && *number == floor(*number)));
}

bool tl_is_number(const char *text)
{
    double number = 0;
    return read_number(&text, false, &number) && !*text && isfinite(number);
}

typedef struct parsing {
    const tl_option *row;
    const char *name, *text;
    bool is_flag;
    char *options;
    tl_error *error;
} parsing;

static tl_status refuse(const parsing *self, const char *wanted)
{
    return TL_FAIL(self->error, TL_ERROR_INPUT, "%s takes %s, not \"%.200s\"", self->name, wanted,
                   self->text);
}

static tl_status parse_choice(const parsing *self, int *choice)
{
    const char *const *words = self->row->choices;
    const int found = tl_find_word(words, self->text);
    if (found >= 0) {
        *choice = found;
        return TL_OK;
    }
    char list[256] = "";
    for (int i = 0; words[i]; i++) {
        const char *first = self->is_flag ? "" : "one of ", *later = words[i + 1] ? ", " : " or ";
        snprintf(list + strlen(list), sizeof list - strlen(list), "%s%s", i ? later : first, words[i]);
    }
    return refuse(self, list);
}

/* Words between commas. */
static tl_status parse_set(const parsing *self, int *set)
{
    *set = 0;
    for (const char *at = self->text;; at++) {
        char word[32];
        at += strspn(at, " ");
        snprintf(word, sizeof word, "%.*s", (int)strcspn(at, ","), at);
        parsing one = *self;
        one.text = word;
        int choice = 0;
        TL_TRY(parse_choice(&one, &choice));
        *set |= 1 << choice;
        if (!(at = strchr(at, ','))) return TL_OK;
    }
}

static char *format_set(const char *const *words, int set)
{
    char list[256] = "";
    for (int i = 0; words[i]; i++)
        if (set >> i & 1)
            snprintf(list + strlen(list), sizeof list - strlen(list), "%s%s", *list ? "," : "", words[i]);
    return tl_new_text(NULL, "%s", list);
}

/* As A:B, where either may be missing, or as a pair. */
static tl_status parse_range(const parsing *self, int64_t range[2])
{
    const char *at = self->text;
    double first = 0, end = 0;
    bool sound = (*at == ':' || read_number(&at, true, &first)) && (*at == ':' || *at == ',');
    const bool is_pair = sound && *at++ == ',';
    if (sound && (*at || is_pair))
        sound = read_number(&at, true, &end) && (end > first || (is_pair && end == 0));
    if (!sound || *at || first < 0) return refuse(self, "A:B with 0 <= A < B, such as 10:11 for one");
    range[0] = (int64_t)first;
    range[1] = (int64_t)end;
    return TL_OK;
}

static tl_status read_numbers(const parsing *self, int64_t count, void *into)
{
    const tl_option *row = self->row;
    const bool is_whole = row->kind == TL_OPTION_INTEGERS;
    const bool repeats = (row->traits & TL_ONE_FOR_ALL) && !strchr(self->text, ',');
    const char *at = self->text, *kind = is_whole ? "whole" : "finite";
    for (int64_t i = 0; i < count; i++) {
        double number = 0;
        if (repeats) at = self->text;
        if (!read_number(&at, is_whole, &number) || *at++ != (repeats || i == count - 1 ? '\0' : ',')) {
            tl_error wanted;
            if (row->count > 1 || row->length_offset)
                tl_set_message(&wanted, "%s as %s numbers%s", row->value, kind,
                               row->other_offset ? ", auto or none" : "");
            else
                tl_set_message(&wanted, "a %s number%s", kind, row->other_offset ? " or auto" : "");
            return refuse(self, wanted.message);
        }
        const char *subject = row->noun && !self->is_flag ? row->noun : self->name;
        TL_TRY(tl_check_option_number(row, number, subject, self->error));
        if (is_whole)
            ((int64_t *)into)[i] = (int64_t)number;
        else
            ((double *)into)[i] = number;
    }
    return TL_OK;
}

static tl_status parse_list(const parsing *self, void **list)
{
    const tl_option *row = self->row;
    if (row->other_offset) {
        const bool is_auto = *(bool *)(self->options + row->other_offset) = tl_same_word(self->text, "auto");
        *(void **)(self->options + row->offset) = NULL;
        *(int64_t *)(self->options + row->length_offset) = 0;
        if (is_auto || tl_same_word(self->text, "none")) return TL_OK;
    }
    int64_t count = 1;
    for (const char *at = self->text; *at; at++) count += *at == ',';
    if (row->count && count > row->count)
        return TL_FAIL(self->error, TL_ERROR_INPUT, "%s takes at most %d numbers", self->name, row->count);
    *list = tl_allocate(count, sizeof(double), self->error);
    if (!*list) return TL_ERROR_MEMORY;
    *(void **)(self->options + row->offset) = *list;
    *(int64_t *)(self->options + row->length_offset) = count;
    return read_numbers(self, count, *list);
}

tl_status tl_parse_option(const tl_option *row, const char *name, bool is_flag, const char *text,
                          void *options, void **list, tl_error *error)
{
    static const char *const TRUTHS[] = {"false", "true", "0", "1", NULL};
    const parsing self = {row, name, text, is_flag, options, error};
    void *field = self.options + row->offset, *other = self.options + row->other_offset;
    if (!*text) return TL_FAIL(error, TL_ERROR_INPUT, "%s needs a value", name);
    switch (row->kind) {
    case TL_OPTION_SWITCH:
        *(bool *)field = tl_find_word(TRUTHS, text) % 2 == 1;
        return tl_find_word(TRUTHS, text) < 0 ? refuse(&self, "true or false") : TL_OK;
    case TL_OPTION_CHOICE:
        return parse_choice(&self, field);
    case TL_OPTION_SET:
        return parse_set(&self, field);
    case TL_OPTION_RANGE:
        return parse_range(&self, field);
    case TL_OPTION_PATH: {
        /* A folder may be called 001. */
        const bool is_number = row->other_offset && tl_is_number(text) && !tl_path_exists(text);
        *(const char **)field = is_number ? NULL : text;
        if (row->other_offset) *(double *)other = is_number ? tl_parse_number(text, NULL) : TL_UNSET;
        return TL_OK;
    }
    default:
        if (row->length_offset) return parse_list(&self, list);
        if (row->other_offset) {
            *(double *)field = TL_UNSET;
            *(bool *)other = tl_same_word(text, "auto");
            if (*(bool *)other) return TL_OK;
        }
        return read_numbers(&self, tl_option_length(row, options), field);
    }
}

char *tl_format_numbers(const double *numbers, int64_t count)
{
    char *text = tl_allocate(count + 1, sizeof(tl_number_text), NULL), *end = text;
    for (int64_t i = 0; text && i < count; i++)
        end = stpcpy(stpcpy(end, i ? "," : ""), tl_exact_number(numbers[i]).text);
    return text;
}

char *tl_format_option(const tl_option *row, const void *options)
{
    const void *field = tl_member(options, row->offset), *other = tl_member(options, row->other_offset);
    if (row->kind == TL_OPTION_SWITCH)
        return tl_new_text(NULL, "%s", *(const bool *)field ? "true" : "false");
    if (row->kind == TL_OPTION_CHOICE) return tl_new_text(NULL, "%s", row->choices[*(const int *)field]);
    if (row->kind == TL_OPTION_SET) return format_set(row->choices, *(const int *)field);
    if (row->kind == TL_OPTION_PATH) {
        const char *path = *(const char *const *)field;
        return path ? tl_new_text(NULL, "%s", path) : tl_format_numbers(other, 1);
    }
    if (row->other_offset && *(const bool *)other) return tl_new_text(NULL, "auto");
    const int64_t count = tl_option_length(row, options);
    double *numbers = tl_allocate(count, sizeof *numbers, NULL);
    for (int64_t i = 0; numbers && i < count; i++) numbers[i] = tl_option_number(row, options, i);
    char *text = numbers ? tl_format_numbers(numbers, count) : NULL;
    free(numbers);
    return text;
}
