#include "placeholders.h"

#include "support/text.h"

#include <libgen.h>
#include <stdlib.h>
#include <sys/stat.h>

static const char NAME[] = "{name}", FOLDER[] = "{folder}";

bool has_placeholder(const char *text) { return strstr(text, NAME) || strstr(text, FOLDER); }

static cli_path copy_of(const char *text)
{
    cli_path copy;
    snprintf(copy.text, sizeof copy.text, "%s", text);
    return copy;
}

static bool is_dots(const char *name) { return strcmp(name, ".") == 0 || strcmp(name, "..") == 0; }

/* A link keeps its own name, so only dots are looked up. */
static cli_path last_part(const char *path)
{
    cli_path given = copy_of(path), real;
    const char *name = basename(given.text);
    return copy_of(is_dots(name) && realpath(path, real.text) ? basename(real.text) : name);
}

static cli_path name_of(const char *input)
{
    cli_path name = last_part(input);
    struct stat file;
    if (stat(input, &file) == 0 && S_ISDIR(file.st_mode) && !cli_ends_with(name.text, ".zarr")) return name;
    for (int extensions = cli_ends_with(name.text, ".gz") ? 2 : 1; extensions > 0; extensions--) {
        char *dot = strrchr(name.text, '.');
        if (dot && dot != name.text) *dot = '\0';
    }
    return name;
}

static cli_path folder_of(const char *input)
{
    cli_path path = copy_of(input), above = path;
    if (!is_dots(basename(path.text))) return last_part(dirname(above.text));
    snprintf(above.text, sizeof above.text, "%s/..", input);
    return last_part(above.text);
}

tl_status fill_placeholders(cli_run *run, const char *text, const char *input, cli_path *filled)
{
    size_t length = 0;
    filled->text[0] = '\0';
    for (const char *at = text; *at;) {
        const char *mark = strncmp(at, NAME, strlen(NAME)) == 0       ? NAME
                           : strncmp(at, FOLDER, strlen(FOLDER)) == 0 ? FOLDER
                                                                      : NULL;
        const cli_path part = mark == NAME ? name_of(input)
                              : mark       ? folder_of(input)
                                           : copy_of((char[]){*at, 0});
        if (mark && (strpbrk(part.text, "*?/") || strstr(part.text, "##") || is_dots(part.text)))
            return cli_refuse(run, "the %s of %s is \"%s\", which cannot be part of a file's name%s", mark,
                              input, part.text, mark == NAME ? ": use {folder}" : "");
        length += (size_t)snprintf(filled->text + length, sizeof filled->text - length, "%s", part.text);
        if (length >= PATH_MAX) return cli_refuse(run, "%.200s is too long a name", filled->text);
        at += mark ? strlen(mark) : 1;
    }
    return TL_OK;
}
