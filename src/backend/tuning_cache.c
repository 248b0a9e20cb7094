#include "backend/tuning_cache.h"

#include <errno.h>
#include <stdio.h>
#include <strings.h>

static tl_status failure(const char *path, tl_status status, tl_error *error)
{
    return TL_FAIL(error, status, "cannot use the tuning cache %s: %s", path, strerror(errno));
}

tl_status tl_look_up_tuning(const char *path, const char *key, const char *const *names, int count,
                            int *choice, tl_error *error)
{
    FILE *file = fopen(path, "r");
    if (!file) return errno == ENOENT ? TL_OK : failure(path, TL_ERROR_INPUT, error);
    const size_t length = strlen(key);
    char line[2 * TL_TUNING_KEY];
    while (fgets(line, sizeof line, file)) {
        line[strcspn(line, "\r\n")] = 0;
        if (strncmp(line, key, length) != 0 || line[length] != '\t') continue;
        for (int i = 0; i < count; i++)
            if (strcasecmp(line + length + 1, names[i]) == 0) *choice = i;
    }
    fclose(file);
    return TL_OK;
}

/* One short append, so that processes may share the file. */
tl_status tl_record_tuning(const char *path, const char *key, const char *name, tl_error *error)
{
    FILE *file = fopen(path, "a");
    if (!file) return failure(path, TL_ERROR_OUTPUT, error);
    fprintf(file, "%s\t%s\n", key, name);
    return fclose(file) == 0 ? TL_OK : failure(path, TL_ERROR_OUTPUT, error);
}
