#include "io/names.h"

#include "io/text.h"

#define DIGITS "0123456789"

static bool is_sign(char c) { return c == '-' || c == '+'; }
static bool starts_fraction(const char *text)
{
    return (*text == '.' || *text == ',') && tl_is_digit(text[1]);
}
static const char *after_digits(const char *text) { return text + strspn(text, DIGITS); }

static const char *extension_of(const char *name)
{
    const char *dot = strrchr(name, '.');
    return dot && !tl_is_digit(dot[1]) ? dot : name + strlen(name);
}

bool tl_next_name_number(const char *name, const char *from, tl_name_number *number)
{
    const char *extension = extension_of(name), *digits = from + strcspn(from, DIGITS);
    *number = (tl_name_number){extension, extension, extension, extension};
    if (digits >= extension) return false;
    const char *start = digits, *point = after_digits(digits), *end = point;
    while (start > from && is_sign(start[-1])) start--;
    if (starts_fraction(point)) {
        /* 10.30.15 is three numbers. */
        const char *after = after_digits(point + 1);
        const bool follows = digits - name >= 2 && digits[-1] == *point && tl_is_digit(digits[-2]);
        if (!follows && !(*after == *point && starts_fraction(after))) end = after;
    }
    *number = (tl_name_number){start, digits, point, end};
    return true;
}

/* A clock's PM counts as AM. */
static int letter_at(const char *text, const char *at)
{
    const bool is_pm = at - text <= 1 && tl_starts_with(at, "pm") && (at == text || strchr(" _-", *text));
    return is_pm ? 'a' : tl_lower(*at);
}

int tl_compare_wording(const char *a, const char *b)
{
    for (tl_name_number x = {.end = a}, y = {.end = b};;) {
        const char *p = x.end, *q = y.end;
        const bool a_goes_on = tl_next_name_number(a, p, &x), b_goes_on = tl_next_name_number(b, q, &y);
        if (x.start - p != y.start - q) return x.start - p < y.start - q ? -1 : 1;
        for (int i = 0; p + i < x.start; i++)
            if (letter_at(p, p + i) != letter_at(q, q + i)) return letter_at(p, p + i) - letter_at(q, q + i);
        if (!a_goes_on || !b_goes_on) return a_goes_on - b_goes_on;
    }
}

const char *tl_find_number_mark(const char *name) { return strstr(name, "##"); }

/* A # that the name has before its number is lost in the pattern's run of them. */
static bool take_number(const char *text, bool with_fraction, tl_name_number *number)
{
    const char *start = text + strspn(text, "#"), *digits = start + is_sign(*start);
    if (!tl_is_digit(*digits)) return false;
    const char *point = after_digits(digits);
    *number = (tl_name_number){start, digits, point,
                               with_fraction && starts_fraction(point) ? after_digits(point + 1) : point};
    return true;
}

/* Not fnmatch, which gives brackets a meaning and folds case by the locale. */
static bool matches(const char *pattern, const char *name, bool with_fractions, tl_name_number *marked)
{
    const char *after_star = NULL, *star_end = NULL;
    while (*name) {
        const bool is_mark = pattern[0] == '#' && pattern[1] == '#';
        if (*pattern == '*') {
            after_star = ++pattern;
            star_end = name;
        } else if (is_mark && take_number(name, with_fractions, marked)) {
            pattern += strspn(pattern, "#");
            name = marked->end;
        } else if (!is_mark && (*pattern == '?' || tl_lower(*pattern) == tl_lower(*name))) {
            pattern++;
            name++;
        } else if (after_star) {
            pattern = after_star;
            name = ++star_end;
        } else {
            return false;
        }
    }
    return !pattern[strspn(pattern, "*")];
}

bool tl_name_matches(const char *pattern, const char *name, tl_name_number *marked)
{
    tl_name_number unused;
    if (!marked) marked = &unused;
    return matches(pattern, name, true, marked) ||
           (tl_find_number_mark(pattern) && matches(pattern, name, false, marked));
}
