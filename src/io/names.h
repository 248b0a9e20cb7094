/* The numbers in a file's name, and the patterns that stand for many names. */
#pragma once

#include "core/status.h"

/* Such as -12.5. Whether its dashes are a sign or a separator shows only beside the other names. */
typedef struct tl_name_number {
    const char *start;  /* of the dashes and pluses before the digits */
    const char *digits; /* these run to `point` */
    const char *point;  /* a full stop or a comma before a fraction; or `end` */
    const char *end;
} tl_name_number;

/* The first number of `name` that lies at or after `from`, and before the extension. Without one, it returns
 * false and all of `number` points at the extension. */
bool tl_next_name_number(const char *name, const char *from, tl_name_number *number);

/* As strcmp, for what the names have besides their numbers, extensions and letter case. */
int tl_compare_wording(const char *a, const char *b);

/* The first run of two or more #, which stands for a frame's number; or NULL. */
const char *tl_find_number_mark(const char *name);

/* `marked` may be NULL. It gets the number under the pattern's last mark, if there is one. */
bool tl_name_matches(const char *pattern, const char *name, tl_name_number *marked);
