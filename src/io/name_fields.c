#include "io/name_fields.h"

#include "core/memory.h"
#include "core/numbers.h"
#include "io/names.h"
#include "io/path.h"
#include "io/text.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_DIGITS = 18, MOST_DECIMALS = 6, CLOCK_DIGITS = 6, DAY = 24 * 60 * 60 };

/* What all the names have at one of their numbers. */
typedef struct column {
    bool varies, whole_varies, minute_varies;
    bool lacks_fraction;             /* in some name */
    bool vast_varies, long_varies;   /* digits that do not fit 64 bits: alone, and beside a fraction */
    bool is_no_clock, ends_no_clock; /* alone; together with the two before it */
    int decimals, least_dashes, most_dashes;
} column;

typedef struct table {
    const tl_listing *files;
    const char *pattern; /* with one mark, whose number is then the only one; or NULL */
    column columns[TL_MAX_NAME_NUMBERS];
    int count;
} table;

static int split(const table *self, int64_t file, tl_name_number numbers[TL_MAX_NAME_NUMBERS])
{
    const char *name = tl_base_name(self->files->paths[file]), *from = name;
    if (self->pattern) return tl_name_matches(self->pattern, name, numbers);
    int count = 0;
    while (count < TL_MAX_NAME_NUMBERS && tl_next_name_number(name, from, &numbers[count]))
        from = numbers[count++].end;
    return count;
}

static int width_of(const tl_name_number *number) { return (int)(number->point - number->digits); }
static int decimals_of(const tl_name_number *number)
{
    return (int)tl_max(0, number->end - number->point - 1);
}

static int dashes_of(const tl_name_number *number)
{
    int dashes = 0;
    for (const char *c = number->start; c < number->digits; c++) dashes += *c == '-';
    return dashes;
}

/* Of the last `most` digits. */
static int64_t digits_value(const char *digits, const char *end, int most)
{
    int64_t value = 0;
    for (const char *c = end - tl_min(most, end - digits); c < end; c++) value = 10 * value + (*c - '0');
    return value;
}

/* In units of the last of `decimals` places, rounded. */
static int64_t with_fraction(int64_t whole, const tl_name_number *number, int decimals)
{
    const int stated = decimals_of(number);
    for (int place = 1; place <= decimals; place++)
        whole = 10 * whole + (place <= stated ? number->point[place] - '0' : 0);
    return whole + (stated > decimals && number->point[decimals + 1] >= '5');
}

static bool same_text(const char *a, const char *a_end, const char *b, const char *b_end)
{
    return a_end - a == b_end - b && memcmp(a, b, (size_t)(a_end - a)) == 0;
}

/* Without their last `skipped` digits. */
static bool same_whole(const tl_name_number *a, const tl_name_number *b, int skipped)
{
    const char *a_end = a->point - tl_min(skipped, width_of(a)),
               *b_end = b->point - tl_min(skipped, width_of(b));
    const char *x = a->digits, *y = b->digits;
    while (x < a_end && *x == '0') x++;
    while (y < b_end && *y == '0') y++;
    return same_text(x, a_end, y, b_end);
}

/* The time of day in `parts` numbers that end with `last`, in seconds; or -1. One may start with a date. */
static int64_t seconds_of(const tl_name_number *last, int parts)
{
    int64_t hhmmss = 0;
    for (const tl_name_number *part = last + 1 - parts; part <= last; part++) {
        const int width = width_of(part);
        const bool fits = parts == 1 ? width == CLOCK_DIGITS || width == 12 || width == 14 : width == 2;
        if (!fits || (part < last && decimals_of(part))) return -1;
        hhmmss = 100 * hhmmss + digits_value(part->digits, part->point, CLOCK_DIGITS);
    }
    const int64_t hours = hhmmss / 10000, minutes = hhmmss / 100 % 100, seconds = hhmmss % 100;
    return hours < 24 && minutes < 60 && seconds < 60 ? (hours * 60 + minutes) * 60 + seconds : -1;
}

static void describe_number(column *self, const tl_name_number *first, const tl_name_number *number,
                            int index)
{
    self->whole_varies |= !same_whole(first, number, 0) || dashes_of(first) != dashes_of(number);
    self->varies |= self->whole_varies || !same_text(first->point, first->end, number->point, number->end);
    self->minute_varies |= !same_whole(first, number, 2);
    self->lacks_fraction |= decimals_of(number) == 0;
    self->vast_varies |= !same_whole(first, number, MOST_DIGITS);
    self->long_varies |= !same_whole(first, number, MOST_DIGITS - MOST_DECIMALS);
    self->is_no_clock |= seconds_of(number, 1) < 0;
    self->ends_no_clock |= index < 2 || seconds_of(number, 3) < 0;
    self->decimals = (int)tl_clamp(decimals_of(number), self->decimals, MOST_DECIMALS);
    self->least_dashes = (int)tl_min(self->least_dashes, dashes_of(number));
    self->most_dashes = (int)tl_max(self->most_dashes, dashes_of(number));
}

static void describe_columns(table *self)
{
    tl_name_number first[TL_MAX_NAME_NUMBERS], numbers[TL_MAX_NAME_NUMBERS];
    self->count = split(self, 0, first);
    for (int i = 0; i < self->count; i++) self->columns[i].least_dashes = dashes_of(&first[i]);
    for (int64_t file = 0; file < self->files->count; file++) {
        self->count = (int)tl_min(self->count, split(self, file, numbers));
        for (int i = 0; i < self->count; i++) describe_number(&self->columns[i], &first[i], &numbers[i], i);
    }
}

static int compare_values(const void *first, const void *second, void *values)
{
    const int64_t i = *(const int64_t *)first, j = *(const int64_t *)second, *of = values;
    return of[i] != of[j] ? (of[i] > of[j]) - (of[i] < of[j]) : (i > j) - (i < j);
}

static void sort_by(int64_t *order, int64_t *values, int64_t count)
{
    for (int64_t i = 0; i < count; i++) order[i] = i;
    qsort_r(order, (size_t)count, sizeof *order, compare_values, values);
}

int64_t tl_field_rise(const tl_field *field, int64_t rank)
{
    return field->values[field->order[rank]] - field->values[field->order[rank - 1]];
}

int64_t tl_field_steps(const tl_field *field, int64_t rank)
{
    return llround((double)tl_field_rise(field, rank) / field->step);
}

/* Rounded angles and clocks miss their step a little, so theirs is the mean of those near the median. */
static tl_status find_step(tl_field *field, int64_t count, bool is_exact, tl_error *error)
{
    int64_t *rises = tl_allocate(2 * count, sizeof *rises, error);
    if (!rises) return TL_ERROR_MEMORY;
    int64_t *order = rises + count, near = 0;
    for (int64_t rank = 1; rank < count; rank++) rises[rank - 1] = tl_field_rise(field, rank);
    sort_by(order, rises, count - 1);
    const int64_t middle = order[(count - 2) / 2];
    const double median = (double)rises[middle];
    double sum = 0;
    while (near < count - 1 && (double)rises[order[near]] <= 1.5 * median)
        sum += (double)rises[order[near++]];
    field->step = is_exact ? median : sum / (double)near;
    free(rises);
    return TL_OK;
}

static tl_status find_spacing(tl_field *field, int64_t count, tl_error *error)
{
    sort_by(field->order, field->values, count);
    field->distinct = count;
    field->spacing = TL_REPEATING;
    for (int64_t rank = count - 1; rank > 0; rank--) {
        if (tl_field_rise(field, rank) > 0) continue;
        field->distinct--;
        field->flaw = rank;
    }
    if (field->distinct < count) return TL_OK;
    const bool is_exact = field->kind != TL_FIELD_CLOCK && field->unit == 1;
    TL_TRY(find_step(field, count, is_exact, error));
    field->spacing = TL_EVEN;
    field->places = 1;
    for (int64_t rank = 1; rank < count; rank++) {
        const int64_t steps = tl_field_steps(field, rank);
        const double miss = fabs((double)tl_field_rise(field, rank) / field->step - (double)steps);
        /* A pause in a clock need not be a missing frame. */
        if (steps < 1 || miss > (is_exact ? 0 : 0.21) || (steps > 1 && field->kind == TL_FIELD_CLOCK)) {
            field->spacing = TL_UNEVEN;
            field->flaw = rank;
            break;
        }
        if (steps > 1 && field->spacing == TL_EVEN) {
            field->spacing = TL_GAPPED;
            field->flaw = rank;
        }
        field->places += steps;
    }
    return TL_OK;
}

static tl_status add_field(const table *self, int number, int decimals, tl_fields *fields, tl_error *error)
{
    tl_field *field = &fields->of[fields->count++];
    *field = (tl_field){.number = number, .unit = llround(pow(10, decimals))};
    field->values = tl_allocate(2 * self->files->count, sizeof *field->values, error);
    if (!field->values) return TL_ERROR_MEMORY;
    field->order = field->values + self->files->count;
    return TL_OK;
}

static bool is_letter(char c) { return tl_lower(c) >= 'a' && tl_lower(c) <= 'z'; }

static bool follows_word(const char *name, const tl_name_number *number)
{
    static const char *const WORDS[] = {"scan", "run", "sample", "tomo", "part"};
    const char *digits = number->digits;
    /* A lone letter between two numbers joins them, as in 10h30. */
    if (digits > name && is_letter(digits[-1])) return digits - name < 2 || !tl_is_digit(digits[-2]);
    for (size_t i = 0; i < TL_COUNT_OF(WORDS); i++) {
        const int64_t length = (int64_t)strlen(WORDS[i]) + 1;
        if (digits - name >= length && tl_starts_with(digits - length, WORDS[i])) return true;
    }
    return false;
}

/* Straight after a letter or a digit, a dash that every name has is a separator. */
static bool stands_apart(const char *name, const tl_name_number *number)
{
    return number->start == name || strchr("_ =(-", number->start[-1]);
}

/* In scan1.7 to scan1.12, what follows the point counts. */
static tl_status try_fraction_alone(const table *self, tl_fields *fields, tl_error *error)
{
    tl_field *decimal = &fields->of[fields->count - 1], *alone = decimal + 1;
    const int64_t count = self->files->count;
    TL_TRY(add_field(self, decimal->number, 0, fields, error));
    tl_name_number numbers[TL_MAX_NAME_NUMBERS];
    const tl_name_number *number = &numbers[decimal->number];
    for (int64_t file = 0; file < count && split(self, file, numbers) > decimal->number; file++)
        alone->values[file] = digits_value(number->point + 1, number->end, MOST_DIGITS);
    TL_TRY(find_spacing(alone, count, error));
    const bool is_better = alone->spacing >= TL_GAPPED && alone->places <= 2 * count &&
                           (decimal->spacing < TL_GAPPED || alone->places < decimal->places);
    free(is_better ? decimal->values : alone->values);
    if (is_better) *decimal = *alone;
    fields->count--;
    return TL_OK;
}

static tl_status add_number(const table *self, int index, tl_fields *fields, tl_error *error)
{
    const column *all = &self->columns[index];
    TL_TRY(add_field(self, index, all->decimals, fields, error));
    tl_field *field = &fields->of[fields->count - 1];
    tl_name_number numbers[TL_MAX_NAME_NUMBERS];
    const tl_name_number *number = &numbers[index];
    for (int64_t file = 0; file < self->files->count && split(self, file, numbers) > index; file++) {
        const char *name = tl_base_name(self->files->paths[file]);
        const bool may_be_signed =
            all->least_dashes > 1 || (all->least_dashes == 1 && stands_apart(name, number));
        field->may_be_signed |= may_be_signed && all->most_dashes == all->least_dashes && !self->pattern;
        field->is_label |= follows_word(name, number);
        /* A dash that the pattern leaves to its mark is a sign. */
        const bool is_negative = dashes_of(number) > all->least_dashes || (self->pattern && may_be_signed);
        const int64_t whole = digits_value(number->digits, number->point, MOST_DIGITS - all->decimals);
        field->values[file] = (is_negative ? -1 : 1) * with_fraction(whole, number, all->decimals);
        if (is_negative || all->decimals) field->kind = TL_FIELD_REAL;
    }
    TL_TRY(find_spacing(field, self->files->count, error));
    const bool may_count = !all->whole_varies && !all->lacks_fraction && field->spacing != TL_EVEN;
    return may_count ? try_fraction_alone(self, fields, error) : TL_OK;
}

/* The scan began after the longest pause around the clock, so the times before that are of the next day. */
static void pass_midnight(tl_field *clock, int64_t count)
{
    const int64_t day = DAY * clock->unit;
    sort_by(clock->order, clock->values, count);
    int64_t first = 0,
            longest = day + clock->values[clock->order[0]] - clock->values[clock->order[count - 1]];
    for (int64_t rank = 1; rank < count; rank++) {
        if (tl_field_rise(clock, rank) <= longest) continue;
        longest = tl_field_rise(clock, rank);
        first = rank;
    }
    for (int64_t rank = 0; rank < first; rank++) clock->values[clock->order[rank]] += day;
}

static tl_status add_clock(const table *self, int last, int parts, tl_fields *fields, tl_error *error)
{
    const int decimals = self->columns[last].decimals;
    TL_TRY(add_field(self, last, decimals, fields, error));
    tl_field *clock = &fields->of[fields->count - 1];
    clock->kind = TL_FIELD_CLOCK;
    tl_name_number numbers[TL_MAX_NAME_NUMBERS];
    for (int64_t file = 0; file < self->files->count && split(self, file, numbers) > last; file++)
        clock->values[file] = with_fraction(seconds_of(&numbers[last], parts), &numbers[last], decimals);
    pass_midnight(clock, self->files->count);
    return find_spacing(clock, self->files->count, error);
}

/* Takes the last clock that runs. Within one minute it could as well be a frame's number, and is read both
 * ways. Past that, its numbers are no fields of their own. */
static tl_status find_clock(table *self, tl_fields *fields, tl_error *error)
{
    for (int last = self->count - 1; last >= 0; last--) {
        column *at = &self->columns[last];
        if (at->is_no_clock && at->ends_no_clock) continue;
        const int parts = at->is_no_clock ? 3 : 1;
        const bool minute_varies = parts == 1 ? at->minute_varies : at[-1].varies || at[-2].varies;
        if (!minute_varies && (!at->varies || self->pattern)) continue;
        for (int part = 0; part < parts && minute_varies; part++) at[-part].varies = false;
        return add_clock(self, last, parts, fields, error);
    }
    return TL_OK;
}

static tl_status read_table(table *self, tl_fields *fields, tl_error *error)
{
    describe_columns(self);
    TL_TRY(find_clock(self, fields, error));
    int varying = 0;
    for (int i = 0; i < self->count; i++) {
        const column *at = &self->columns[i];
        if (!at->varies || (at->decimals ? at->long_varies : at->vast_varies)) continue;
        if (++varying > TL_MAX_FIELDS)
            return TL_FAIL(error, TL_ERROR_INPUT,
                           "%s is past the limit of %d numbers that change; mark the one that counts with "
                           "#### in a pattern",
                           self->files->paths[0], TL_MAX_FIELDS);
        TL_TRY(add_number(self, i, fields, error));
    }
    return TL_OK;
}

tl_status tl_read_name_fields(const tl_listing *files, tl_fields *fields, tl_error *error)
{
    return read_table(&(table){.files = files}, fields, error);
}

tl_status tl_read_marked_field(const tl_listing *files, const char *pattern, tl_fields *fields,
                               tl_error *error)
{
    return read_table(&(table){.files = files, .pattern = pattern}, fields, error);
}

void tl_fields_free(tl_fields *fields)
{
    while (fields->count > 0) free(fields->of[--fields->count].values);
}
