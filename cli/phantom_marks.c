#include "phantom_marks.h"

#include "support/arrays.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>

const char PHANTOM_RECIPE[] = "{\"command\":[\"tomolith\",\"phantom\"]}";
static const char FIRST_LINE[] = "# Simulated by tomolith phantom.\n";

static tl_status cannot_use(cli_run *run, const char *path)
{
    return cli_fail(run, TL_ERROR_OUTPUT, "cannot write %s: %s", path, strerror(errno));
}

tl_status mark_scan_file(cli_run *run, const char *path)
{
    FILE *file = fopen(path, "r+e");
    if (!file) return cannot_use(run, path);
    char *text = NULL;
    size_t room = 0;
    const bool written = getdelim(&text, &room, '\0', file) > 0 && fseek(file, 0, SEEK_SET) == 0 &&
                         fprintf(file, "%s%s", FIRST_LINE, text) > 0;
    free(text);
    return fclose(file) == 0 && written ? TL_OK : cannot_use(run, path);
}

static cli_path path_in(const char *folder, const char *name)
{
    cli_path path;
    snprintf(path.text, sizeof path.text, "%s/%s", folder, name);
    return path;
}

static tl_status find_mark(cli_run *run, const char *folder, bool *found)
{
    const cli_path path = path_in(folder, "scan.toml");
    FILE *file = fopen(path.text, "re");
    if (!file) return errno == ENOENT ? TL_OK : cannot_use(run, path.text);
    char line[sizeof FIRST_LINE];
    *found = fgets(line, sizeof line, file) && strcmp(line, FIRST_LINE) == 0;
    fclose(file);
    return TL_OK;
}

/* The scan file vouches for a damaged image, but not for a whole one that was put in its place. */
tl_status is_phantom_file(cli_run *run, const char *folder, const char *name, bool *is_own)
{
    *is_own = false;
    if (strcmp(name, "scan.toml") == 0) return find_mark(run, folder, is_own);
    if (fnmatch("@(proj|flat|dark)_+([0-9]).tif", name, FNM_EXTMATCH) != 0) return TL_OK;
    tl_reader *reader = NULL;
    const tl_status status = tl_reader_open(path_in(folder, name).text, NULL, &reader, &run->error);
    if (status == TL_ERROR_INPUT) return find_mark(run, folder, is_own);
    TRY(status);
    const char *recipe = cli_describe(reader).recipe;
    *is_own = recipe && strcmp(recipe, PHANTOM_RECIPE) == 0;
    tl_reader_free(reader);
    return TL_OK;
}
