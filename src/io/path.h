/* The parts of a file's path. */
#pragma once

#include "core/status.h"

/* What follows the last slash. */
const char *tl_base_name(const char *path);

/* The length of what precedes the base name, for "%.*s". */
static inline int tl_folder_length(const char *path) { return (int)(tl_base_name(path) - path); }

/* `extensions` have no dots, and spaces separate them. Letter case is ignored. */
bool tl_has_extension(const char *path, const char *extensions);

/* `path` as seen from the folder of `file`, for free(). On failure it leaves a sentence and returns NULL. */
char *tl_path_beside(const char *file, const char *path, tl_error *error);

/* The reverse: how `file` can name `path`, for free(). It is relative if it lies below the file's folder. */
tl_status tl_path_from(const char *file, const char *path, char **named, tl_error *error);

bool tl_path_exists(const char *path);
bool tl_is_folder(const char *path);

/* Whether it holds a Zarr array or group, of any version. */
bool tl_is_zarr_folder(const char *path);
