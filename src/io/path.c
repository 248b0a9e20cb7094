#include "io/path.h"

#include "io/text.h"

#include <sys/stat.h>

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
