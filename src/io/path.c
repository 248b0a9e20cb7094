#include "io/path.h"

#include "core/numbers.h"
#include "io/text.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

const char *tl_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool tl_has_extension(const char *path, const char *extensions)
{
    const char *dot = strrchr(tl_base_name(path), '.');
    return dot && tl_word_is_among(dot + 1, extensions);
}

char *tl_path_beside(const char *file, const char *path, tl_error *error)
{
    return tl_new_text(error, "%.*s%s", path[0] == '/' ? 0 : tl_folder_length(file), file, path);
}

tl_status tl_path_from(const char *file, const char *path, char **named, tl_error *error)
{
    char given[PATH_MAX], folder[PATH_MAX], here[PATH_MAX] = "";
    snprintf(given, sizeof given, "%.*s.", tl_folder_length(file), file);
    if (!realpath(given, folder) || (path[0] != '/' && !getcwd(here, sizeof here)))
        return TL_FAIL(error, TL_ERROR_OUTPUT, "%s: its folder cannot be reached (%s)", file,
                       strerror(errno));
    *named = tl_new_text(error, "%s%s%s", here, *here ? "/" : "", path);
    if (!*named) return TL_ERROR_MEMORY;
    size_t length = strlen(folder);
    if (strncmp(*named, folder, length) == 0 && (*named)[length] == '/')
        memmove(*named, *named + length + 1, strlen(*named) - length);
    return TL_OK;
}

bool tl_path_exists(const char *path)
{
    struct stat entry;
    return lstat(path, &entry) == 0;
}

bool tl_is_folder(const char *path)
{
    struct stat entry;
    return stat(path, &entry) == 0 && S_ISDIR(entry.st_mode);
}

bool tl_is_zarr_folder(const char *path)
{
    static const char *const SIGNS[] = {".zarray", ".zgroup", "zarr.json"};
    if (!tl_is_folder(path)) return false;
    for (size_t i = 0; i < TL_COUNT_OF(SIGNS); i++) {
        char sign[PATH_MAX];
        snprintf(sign, sizeof sign, "%s/%s", path, SIGNS[i]);
        if (tl_path_exists(sign)) return true;
    }
    return false;
}
