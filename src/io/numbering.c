#include "io/numbering.h"

#include "core/memory.h"
#include "core/numbers.h"
#include "io/name_fields.h"
#include "io/names.h"
#include "io/path.h"
#include "io/text.h"

#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define MARK_IT "mark the number that counts with ####, as in "
#define ALLOW_MISSING "allow_missing (--allow-missing)"

typedef struct series {
    tl_listing *files;
    tl_fields fields;
    bool is_marked, allow_missing;
} series;

typedef struct pattern_text {
    char text[3 * NAME_MAX];
} pattern_text;

/* A name as a pattern for a message. `marked` becomes ####, `kept` stays, and other fields become `rest`. */
static pattern_text pattern_like(const char *path, const tl_fields *fields, const tl_field *marked,
                                 const tl_field *kept, const char *rest)
{
    const char *name = tl_base_name(path), *from = name, *copied = name;
    pattern_text pattern;
    int length = 0;
    tl_name_number number;
    for (int index = 0; tl_next_name_number(name, from, &number); index++, from = number.end) {
        const char *instead = NULL, *start = number.digits;
        for (const tl_field *field = fields->of; field < fields->of + fields->count; field++) {
            /* A clock in three numbers is known by its last. */
            const bool is_part = field->kind == TL_FIELD_CLOCK && number.point - number.digits == 2 &&
                                 index < field->number && index + 2 >= field->number;
            if ((field->number != index && !is_part) || field == kept) continue;
            instead = field == marked ? "####" : rest;
            if (field->kind == TL_FIELD_REAL && start > number.start && start == number.digits) start--;
            if (field == marked) break;
        }
        if (!instead) continue;
        length += snprintf(pattern.text + length, sizeof pattern.text - (size_t)length, "%.*s%s",
                           (int)(start - copied), copied, instead);
        copied = number.end;
    }
    snprintf(pattern.text + length, sizeof pattern.text - (size_t)length, "%s", copied);
    return pattern;
}

static const char *path_at(const series *self, const tl_field *field, int64_t rank)
{
    return self->files->paths[field->order[rank]];
}

static pattern_text marking(const series *self, const tl_field *field)
{
    return pattern_like(path_at(self, field, 0), &self->fields, field, NULL, "*");
}

static tl_status refuse_mixture(const char *usual, const char *other, const char *pattern, tl_error *error)
{
    return TL_FAIL(error, TL_ERROR_INPUT,
                   "%s and %s are not of one numbered series; choose one with a pattern such as %s", usual,
                   tl_base_name(other), pattern);
}

static int compare_wording(const void *first, const void *second)
{
    const char *a = tl_base_name(*(char *const *)first), *b = tl_base_name(*(char *const *)second);
    const int order = tl_compare_wording(a, b);
    return order ? order : strcmp(a, b);
}

static bool same_wording(char *const *paths, int64_t a, int64_t b)
{
    return tl_compare_wording(tl_base_name(paths[a]), tl_base_name(paths[b])) == 0;
}

/* `sorted` has more than one wording. */
static tl_status refuse_wordings(series *self, const tl_listing *sorted, tl_error *error)
{
    tl_listing most = {0};
    int64_t wordings = 0;
    for (int64_t first = 0, end = 0; first < sorted->count; first = end, wordings++) {
        while (end < sorted->count && same_wording(sorted->paths, first, end)) end++;
        if (end - first > most.count) most = (tl_listing){sorted->paths + first, end - first};
    }
    /* Beside a marked number, each name may have a tag of its own, such as a checksum. */
    if (self->is_marked && wordings > tl_max(3, sorted->count / 2)) return TL_OK;
    if (most.count > 1) TL_TRY(tl_read_name_fields(&most, &self->fields, error));
    const char *usual = most.paths[0], *other = sorted->paths[most.paths == sorted->paths ? most.count : 0];
    return refuse_mixture(usual, other, pattern_like(usual, &self->fields, NULL, NULL, "####").text, error);
}

static tl_status check_wording(series *self, tl_error *error)
{
    const tl_listing *files = self->files;
    int64_t alike = 1;
    while (alike < files->count && same_wording(files->paths, 0, alike)) alike++;
    if (alike == files->count) return TL_OK;
    tl_listing sorted = {tl_allocate(files->count, sizeof *files->paths, error), files->count};
    if (!sorted.paths) return TL_ERROR_MEMORY;
    memcpy(sorted.paths, files->paths, (size_t)files->count * sizeof *files->paths);
    qsort(sorted.paths, (size_t)sorted.count, sizeof *sorted.paths, compare_wording);
    const tl_status status = refuse_wordings(self, &sorted, error);
    free(sorted.paths);
    return status;
}

/* scan1_0001 and scan2_0181 are of two scans, though their numbers may follow on. */
static tl_status check_labels(const series *self, tl_error *error)
{
    enum { MOST_SCANS = 9, LARGEST_LABEL = 999 };
    const int64_t last = self->files->count - 1;
    for (const tl_field *field = self->fields.of; field < self->fields.of + self->fields.count; field++)
        if (field->kind == TL_FIELD_WHOLE && field->is_label &&
            field->distinct <= tl_min(MOST_SCANS, self->files->count / 2) &&
            field->values[field->order[last]] <= LARGEST_LABEL)
            return refuse_mixture(
                path_at(self, field, 0), path_at(self, field, last),
                pattern_like(path_at(self, field, 0), &self->fields, NULL, field, "####").text, error);
    return TL_OK;
}

static bool is_regular(const series *self, const tl_field *field)
{
    return field->spacing >= TL_GAPPED && field->places <= 2 * self->files->count;
}

/* A frame's number beats an angle, and that a clock. Failing those, it is the one to explain a refusal by. */
static const tl_field *likeliest_counter(const series *self)
{
    const tl_field *best = NULL;
    int best_rank = 0;
    for (const tl_field *field = self->fields.of; field < self->fields.of + self->fields.count; field++) {
        const int rank = is_regular(self, field)                                ? 6 - (int)field->kind
                         : field->kind == TL_FIELD_WHOLE && field->distinct > 2 ? 3
                         : field->kind == TL_FIELD_CLOCK                        ? 2
                                                                                : 1;
        if (rank < best_rank) continue;
        if (!best || rank > best_rank ||
            (is_regular(self, field) ? field->places < best->places : field->distinct > best->distinct))
            best = field;
        best_rank = rank;
    }
    return best;
}

static bool rises_with(const series *self, const tl_field *field, const tl_field *counter)
{
    for (int64_t rank = 1; rank < self->files->count; rank++)
        if (field->values[counter->order[rank]] < field->values[counter->order[rank - 1]]) return false;
    return true;
}

/* A clock may slip, as when several threads save the frames, and it may have only 12 hours. */
static bool runs_with(const series *self, const tl_field *clock, const tl_field *counter)
{
    const double half_day = 12 * 60 * 60 * (double)clock->unit;
    double elapsed = 0;
    int64_t forwards = 0, backwards = 0;
    for (int64_t rank = 1; rank < self->files->count; rank++) {
        const int64_t change = clock->values[counter->order[rank]] - clock->values[counter->order[rank - 1]];
        const double passed = remainder((double)change, half_day);
        elapsed += passed;
        forwards += passed > 0;
        backwards += passed < 0;
    }
    return backwards == 0 || (elapsed > 0 && 8 * backwards < forwards);
}

static int64_t common_divisor(int64_t a, int64_t b)
{
    while (b != 0) {
        const int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

/* Whether `field` could count as well as `counter` does, so that they must agree. */
static bool is_rival(const series *self, const tl_field *field, const tl_field *counter)
{
    enum { FEW = 8, SPARSEST = 4 }; /* a few numbers of any kind may be even by chance */
    const int64_t count = self->files->count;
    const bool counts_in_ones =
        counter->kind == TL_FIELD_WHOLE && counter->spacing == TL_EVEN && counter->step == 1;
    if (field->distinct == count && count < FEW && !counts_in_ones) return true;
    if (counter->kind != TL_FIELD_WHOLE)
        return field->kind == TL_FIELD_WHOLE ? field->distinct > 2 : is_regular(self, field);
    if (field->kind != TL_FIELD_WHOLE || field->distinct < count) return false;
    int64_t span = 0, step = 0;
    for (int64_t rank = 1; rank < count; rank++) {
        span += tl_field_rise(field, rank);
        step = common_divisor(step, tl_field_rise(field, rank));
    }
    return step > 0 && span / step <= SPARSEST * count;
}

/* Of the fields that agree, the one with the fewest gaps shows what is missing. */
static tl_status settle_rivals(const series *self, const tl_field **counter, tl_error *error)
{
    const tl_field *chosen = *counter;
    for (const tl_field *field = self->fields.of; field < self->fields.of + self->fields.count; field++) {
        const bool agrees = rises_with(self, field, chosen);
        if (agrees && field->kind == TL_FIELD_REAL && is_regular(self, field) &&
            field->places < (*counter)->places)
            *counter = field;
        if (agrees ||
            (field->kind == TL_FIELD_CLOCK ? runs_with(self, field, chosen) : !is_rival(self, field, chosen)))
            continue;
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "the numbers in names such as %s give two different orders; " MARK_IT "%s or %s",
                       path_at(self, chosen, 0), marking(self, chosen).text, marking(self, field).text);
    }
    if (!chosen->may_be_signed) return TL_OK;
    return TL_FAIL(error, TL_ERROR_INPUT,
                   "the dash in names such as %s may or may not be a minus sign; in a pattern, #### takes a "
                   "sign with it, and -#### leaves the dash out",
                   path_at(self, chosen, 0));
}

static tl_status refuse_gap(const series *self, const tl_field *counter, tl_error *error)
{
    const char *before = path_at(self, counter, counter->flaw - 1), *name = tl_base_name(before);
    const char *after = tl_base_name(path_at(self, counter, counter->flaw));
    const int64_t missing = counter->places - self->files->count;
    /* Where the two names differ in one number, the missing one can be spelt out. */
    int same = 0;
    while (name[same] && name[same] == after[same]) same++;
    while (same > 0 && tl_is_digit(name[same - 1])) same--;
    char *ending = NULL, *next_ending = NULL;
    const int64_t number = strtoll(name + same, &ending, 10);
    const bool can_spell = counter->kind == TL_FIELD_WHOLE && tl_is_digit(name[same]) &&
                           number == counter->values[counter->order[counter->flaw - 1]] &&
                           strtoll(after + same, &next_ending, 10) > number &&
                           tl_same_word(ending, next_ending);
    char which[PATH_MAX];
    if (can_spell)
        snprintf(which, sizeof which, "%.*s%0*" PRId64 "%s", tl_folder_length(before) + same, before,
                 (int)(ending - name) - same, number + (int64_t)counter->step, ending);
    return TL_FAIL(error, TL_ERROR_INPUT,
                   "%s is missing from the series, which goes from %s to %s and lacks %" PRId64
                   " in all; " ALLOW_MISSING " goes on with the rest",
                   can_spell ? which : "a file", can_spell ? name : before, after, missing);
}

static tl_status check_spacing(const series *self, const tl_field *counter, tl_error *error)
{
    if (counter->spacing == TL_EVEN) return TL_OK;
    const char *before = path_at(self, counter, counter->flaw - 1);
    const char *after = tl_base_name(path_at(self, counter, counter->flaw));
    if (counter->spacing == TL_REPEATING)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "%s and %s have the same number; choose one series with a pattern", before, after);
    if (counter->spacing == TL_GAPPED && !self->allow_missing) return refuse_gap(self, counter, error);
    if (counter->spacing == TL_GAPPED && self->is_marked && counter->places > TL_MAX_SERIES_FILES)
        return TL_FAIL(error, TL_ERROR_INPUT,
                       "with its missing files, the series of %s is past the limit of %d files", before,
                       TL_MAX_SERIES_FILES);
    const bool is_sure = self->is_marked || is_regular(self, counter) ||
                         (counter->kind == TL_FIELD_CLOCK && self->fields.count == 1);
    if (self->allow_missing && is_sure) return TL_OK;
    return TL_FAIL(error, TL_ERROR_INPUT,
                   "the names do not count evenly, as from %s to %s; to take them in rising order, give "
                   "%s%s%s" ALLOW_MISSING,
                   before, after, is_sure ? "" : "a pattern such as ",
                   is_sure ? "" : marking(self, counter).text, is_sure ? "" : " and ");
}

static tl_status arrange(series *self, const tl_field *counter, tl_places *places, tl_error *error)
{
    const int64_t count = self->files->count;
    char **paths = tl_allocate(count, sizeof *paths, error);
    if (!paths) return TL_ERROR_MEMORY;
    for (int64_t rank = 0; rank < count; rank++) paths[rank] = self->files->paths[counter->order[rank]];
    memcpy(self->files->paths, paths, (size_t)count * sizeof *paths);
    free(paths);
    places->are_unknown = counter->spacing == TL_UNEVEN;
    if (counter->kind == TL_FIELD_WHOLE && counter->step == 1 && !places->are_unknown)
        places->first_number = counter->values[counter->order[0]];
    if (counter->spacing != TL_GAPPED) return TL_OK;
    places->count = counter->places;
    places->of = tl_allocate(count, sizeof *places->of, error);
    if (!places->of) return TL_ERROR_MEMORY;
    for (int64_t rank = 1; rank < count; rank++)
        places->of[rank] = places->of[rank - 1] + tl_field_steps(counter, rank);
    return TL_OK;
}

static tl_status order(series *self, const char *pattern, tl_places *places, tl_error *error)
{
    TL_TRY(check_wording(self, error));
    TL_TRY(self->is_marked ? tl_read_marked_field(self->files, pattern, &self->fields, error)
                           : tl_read_name_fields(self->files, &self->fields, error));
    const tl_field *counter = likeliest_counter(self);
    if (!counter)
        return TL_FAIL(
            error, TL_ERROR_INPUT,
            "%s and %s have the same number, or none that counts; choose one series with a pattern",
            self->files->paths[0], tl_base_name(self->files->paths[1]));
    if (!self->is_marked) TL_TRY(check_labels(self, error));
    if (is_regular(self, counter)) TL_TRY(settle_rivals(self, &counter, error));
    TL_TRY(check_spacing(self, counter, error));
    return arrange(self, counter, places, error);
}

tl_status tl_order_series(const char *path, bool allow_missing, tl_listing *files, tl_places *places,
                          tl_error *error)
{
    *places = (tl_places){.count = files->count, .first_number = -1};
    if (files->count < 2) return TL_OK;
    const char *pattern = tl_is_folder(path) ? "" : tl_base_name(path), *mark = tl_find_number_mark(pattern);
    series self = {.files = files,
                   .is_marked = mark && !tl_find_number_mark(mark + strspn(mark, "#")),
                   .allow_missing = allow_missing};
    const tl_status status = order(&self, pattern, places, error);
    tl_fields_free(&self.fields);
    return status;
}
