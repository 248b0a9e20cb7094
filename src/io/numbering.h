/* The order of a series, from the field of its names that counts. docs/files.md has the rules. */
#pragma once

#include "io/listing.h"

/* Where the files, or the frames, of a series stand among those that were taken. */
typedef struct tl_places {
    int64_t *of;          /* counted from 0, for free(); NULL if none is known to be missing */
    int64_t count;        /* from the first to the last, with the missing ones */
    int64_t first_number; /* of the first file, if the names count in ones; or -1 */
    bool are_unknown;     /* the names give an order but no step, so they cannot show what is missing */
} tl_places;

/* Puts the files that `path` gave in their order. It fails, and names some of them, if they are not one
 * series, or if some are missing and that is not allowed. */
tl_status tl_order_series(const char *path, bool allow_missing, tl_listing *files, tl_places *places,
                          tl_error *error);
