/* The files of a series, in numeric order. */
#pragma once

#include "core/status.h"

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

/* Fails if a number is missing or used twice, or if the names belong to different series. */
tl_status tl_check_numbering(const tl_listing *listing, tl_error *error);

void tl_listing_free(tl_listing *listing);
