/* toml++ behind a C interface. */
#pragma once

#include "core/status.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum tl_toml_kind {
    TL_TOML_NUMBER,
    TL_TOML_BOOLEAN,
    TL_TOML_STRING,
    TL_TOML_LIST, /* of numbers */
    TL_TOML_ROWS, /* lists of numbers, all of one length; or such lists of lists, run together */
    TL_TOML_TABLE,
    TL_TOML_OTHER
} tl_toml_kind;

/* Its pointers last only for the visit. */
typedef struct tl_toml_entry {
    const char *table; /* empty at the top level */
    const char *key;
    int line;
    tl_toml_kind kind;
    const char *text;
    const double *numbers;                   /* a boolean is one number, 0 or 1 */
    int64_t count, row_length, inner_length; /* the last is 0 unless rows hold lists */
} tl_toml_entry;

typedef tl_status (*tl_toml_visitor)(void *user, const tl_toml_entry *entry, tl_error *error);

/* Visits the top level and the tables in it, in the order of their lines, until a visit fails. The sentence
 * for text that is not TOML starts with `name` and the line. `visit` may be NULL. */
tl_status tl_toml_parse(const char *text, const char *name, tl_toml_visitor visit, void *user,
                        tl_error *error);

#ifdef __cplusplus
}
#endif
