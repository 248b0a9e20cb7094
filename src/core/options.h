/* A table describes the fields of an options struct. Flags, keywords, the keys of scan files, checks, the
 * recipe and fingerprints all follow from it. */
#pragma once

#include "core/status.h"

typedef enum tl_option_kind {
    TL_OPTION_SWITCH,   /* a bool */
    TL_OPTION_CHOICE,   /* an enumeration */
    TL_OPTION_SET,      /* an int, with a bit for each choice */
    TL_OPTION_INTEGERS, /* int64_t */
    TL_OPTION_REALS,    /* double */
    TL_OPTION_RANGE,    /* two int64_t: the first, and one past the last or 0 for all the rest */
    TL_OPTION_PATH
} tl_option_kind;

typedef enum tl_option_sign { TL_FINITE, TL_NOT_NEGATIVE, TL_POSITIVE, TL_UNCHECKED } tl_option_sign;

enum {
    TL_ALIAS = 1,        /* a second name for a field that another row has */
    TL_ONE_FOR_ALL = 2,  /* one number may stand for all */
    TL_NEEDS_FILES = 4,  /* it does not apply to arrays */
    TL_NOT_REPEATED = 8, /* it leaves the volume as it is, so no recipe holds it */
    TL_CALLER_ONLY = 16  /* no file may set it */
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the order is that in which a row reads */
typedef struct tl_option {
    const char *name;
    const char *value, *help; /* as in tl_option_info */
    tl_option_kind kind;
    size_t offset;
    tl_option_sign sign;
    double most;                /* or 0 */
    int count;                  /* of numbers, where 0 means 1; of a list, the most, where 0 means any */
    size_t length_offset;       /* makes it a list: a pointer, whose length is the int64_t here */
    size_t other_offset;        /* of a bool that "auto" sets, or of a double that stands in for a path */
    const char *const *choices; /* end with NULL; for a path, the words that are not one */
    const char *needs;          /* the option without which this one does nothing */
    const char *noun;           /* for errors, in place of the name */
    unsigned traits;
} tl_option;

/* A table ends with a row that has no name. */
#define TL_EACH_OPTION(row, table) for (const tl_option *(row) = (table); (row)->name; (row)++)

static inline const void *tl_member(const void *options, size_t offset)
{
    return (const char *)options + offset;
}

/* Of an option of integers or reals, or a range. */
int64_t tl_option_length(const tl_option *row, const void *options);
double tl_option_number(const tl_option *row, const void *options, int64_t index);

/* Whether it differs from its default. */
bool tl_option_is_used(const tl_option *row, const void *options, const void *defaults);

tl_status tl_check_option_number(const tl_option *row, double number, const char *subject, tl_error *error);
tl_status tl_check_options(const tl_option *table, const void *options, const void *defaults,
                           tl_error *error);

/* Mixes in the options that are used, but for the `released` names, each of which stands between spaces.
 * Stored fingerprints fix how those are mixed, and still match while no later one is used. */
uint64_t tl_mix_later_options(uint64_t print, const tl_option *table, const void *options,
                              const void *defaults, const char *released);
