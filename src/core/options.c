#include "core/options.h"

#include "core/numbers.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

static bool has_numbers(const tl_option *row)
{
    return row->kind == TL_OPTION_INTEGERS || row->kind == TL_OPTION_REALS || row->kind == TL_OPTION_RANGE;
}

static const void *values_of(const tl_option *row, const void *options)
{
    const void *field = tl_member(options, row->offset);
    return row->length_offset || row->kind == TL_OPTION_PATH ? *(const void *const *)field : field;
}

int64_t tl_option_length(const tl_option *row, const void *options)
{
    if (row->length_offset) return *(const int64_t *)tl_member(options, row->length_offset);
    return row->kind == TL_OPTION_RANGE ? 2 : tl_max(row->count, 1);
}

double tl_option_number(const tl_option *row, const void *options, int64_t index)
{
    const void *values = values_of(row, options);
    if (row->kind == TL_OPTION_REALS) return ((const double *)values)[index];
    if (has_numbers(row)) return (double)((const int64_t *)values)[index];
    return row->kind == TL_OPTION_SWITCH ? *(const bool *)values : *(const int *)values;
}

bool tl_option_is_used(const tl_option *row, const void *options, const void *defaults)
{
    const bool is_path = row->kind == TL_OPTION_PATH;
    if (row->other_offset &&
        memcmp(tl_member(options, row->other_offset), tl_member(defaults, row->other_offset),
               is_path ? sizeof(double) : sizeof(bool)) != 0)
        return true;
    if (is_path) return values_of(row, options) != NULL;
    if (row->length_offset) return tl_option_length(row, options) != 0;
    for (int64_t i = 0; i < tl_option_length(row, options); i++)
        if (tl_option_number(row, options, i) != tl_option_number(row, defaults, i)) return true;
    return false;
}

tl_status tl_check_option_number(const tl_option *row, double number, const char *subject, tl_error *error)
{
    static const char *const WANTED[] = {[TL_FINITE] = "a finite number",
                                         [TL_NOT_NEGATIVE] = "0 or a positive number",
                                         [TL_POSITIVE] = "positive"};
    if (row->sign == TL_UNCHECKED) return TL_OK;
    if (!(fabs(number) < TL_UNSET) || (row->sign != TL_FINITE && number < 0) ||
        (row->sign == TL_POSITIVE && number == 0))
        return TL_FAIL(error, TL_ERROR_INPUT, "%s is %g, but must be %s", subject, number,
                       WANTED[isfinite(number) ? row->sign : TL_FINITE]);
    if (row->most == 0 || fabs(number) <= row->most) return TL_OK;
    return TL_FAIL(error, TL_ERROR_INPUT, "%s is %g, but must be at most %.10g", subject, number, row->most);
}

tl_status tl_check_options(const tl_option *table, const void *options, const void *defaults, tl_error *error)
{
    TL_EACH_OPTION(row, table)
    {
        if (!has_numbers(row) || !tl_option_is_used(row, options, defaults)) continue;
        if (row->other_offset && *(const bool *)tl_member(options, row->other_offset)) continue;
        const int64_t length = tl_option_length(row, options);
        if (length < 0 || !values_of(row, options) || (row->count && length > row->count))
            return TL_FAIL(error, TL_ERROR_INPUT, "%s cannot have %" PRId64 " numbers%s", row->name, length,
                           values_of(row, options) ? "" : " without a pointer to them");
        for (int64_t i = 0; i < length; i++)
            TL_TRY(tl_check_option_number(row, tl_option_number(row, options, i),
                                          row->noun ? row->noun : row->name, error));
    }
    return TL_OK;
}

uint64_t tl_mix_later_options(uint64_t print, const tl_option *table, const void *options,
                              const void *defaults, const char *released)
{
    TL_EACH_OPTION(row, table)
    {
        char word[64];
        snprintf(word, sizeof word, " %s ", row->name);
        if (strstr(released, word) || (row->traits & (TL_ALIAS | TL_NOT_REPEATED)) ||
            !tl_option_is_used(row, options, defaults))
            continue;
        for (const char *at = row->name; *at; at++) print = tl_hash(print ^ (uint64_t)*at);
        if (row->kind == TL_OPTION_PATH) continue; /* what a file holds is among the inputs */
        for (int64_t i = 0; i < tl_option_length(row, options); i++) {
            const double number = tl_option_number(row, options, i);
            uint64_t bits;
            memcpy(&bits, &number, sizeof bits);
            print = tl_hash(print ^ bits);
        }
    }
    return print;
}
