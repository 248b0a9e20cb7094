/* The files of a series, sorted by name with numbers by their value. numbering.h finds their true order. */
#pragma once

#include "core/status.h"

enum { TL_MAX_SERIES_FILES = 1 << 20 };

typedef struct tl_listing {
    char **paths;
    int64_t count;
} tl_listing;

/* Whether `path` is a folder other than Zarr's, or a pattern that is not also a file's own name. */
bool tl_names_series(const char *path);

/* Finds at least one file. Free `listing` even if this fails. */
tl_status tl_list_series(const char *path, tl_listing *listing, tl_error *error);

/* The same, but it may find none, as it does in a folder that is missing or closed to the user. */
tl_status tl_list_matches(const char *path, tl_listing *listing, tl_error *error);

/* Takes out the files that `path` names, which is one file, a pattern or NULL. */
void tl_listing_leave_out(tl_listing *listing, const char *path);

void tl_listing_free(tl_listing *listing);
