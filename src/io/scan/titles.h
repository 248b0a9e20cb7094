/* What the titles of a table's columns mean. */
#pragma once

#include "io/scan/table.h"

enum { TL_MAX_TITLES = 256, TL_MAX_WANTED_COLUMNS = 16 };

typedef struct tl_title {
    char name[32]; /* its letters and digits, in lower case and without its unit */
    double unit;   /* in degrees or millimetres; or 0 if it states none */
    bool is_angular, is_length;
} tl_title;

tl_title tl_read_title(const char *text, size_t length);

/* Where each of the wanted columns is. */
typedef struct tl_column_choice {
    int count;
    int source[TL_MAX_WANTED_COLUMNS]; /* -1: it is left out, and so 0 */
    double factor[TL_MAX_WANTED_COLUMNS];
    bool all_known; /* no title is of something else */
    int faulty;     /* if there is a `fault`, the title that it is about */
    const char *fault;
} tl_column_choice;

/* It has no count if the titles do not name this kind's columns. A `fault` says why they cannot be taken in
 * their order either. */
tl_column_choice tl_choose_columns(tl_table_kind kind, const tl_title *titles, int count);
