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

enum {
    TL_LIST_OPTIONAL = 1, /* it may find none, as it does in a folder that is missing or closed to the user */
    TL_LIST_EVERY_KIND = 2 /* a folder stands for all its files, and not for its images of one kind */
};

/* The files of a folder or a pattern. Free `listing` even if this fails. */
tl_status tl_list_files(const char *path, unsigned flags, tl_listing *listing, tl_error *error);

/* Takes out the files that `path` names, which is one file, a pattern or NULL. */
void tl_listing_leave_out(tl_listing *listing, const char *path);

void tl_listing_free(tl_listing *listing);
