#include "support/folder.h"

#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *next_name(DIR *listing)
{
    for (const struct dirent *entry = readdir(listing); entry; entry = readdir(listing))
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0) return entry->d_name;
    return NULL;
}

static void remove_folder(const char *folder)
{
    DIR *listing = opendir(folder);
    if (!listing) return;
    for (const char *name = next_name(listing); name; name = next_name(listing))
        unlinkat(dirfd(listing), name, 0);
    closedir(listing);
    rmdir(folder);
}

static tl_status cannot_make(cli_run *run)
{
    return cli_fail(run, TL_ERROR_OUTPUT, "cannot make the folder %s: %s", run->output, strerror(errno));
}

static tl_status check_existing(cli_run *run, const cli_folder *folder)
{
    const char *path = folder->name;
    struct stat existing;
    if (lstat(path, &existing) != 0) return errno == ENOENT ? TL_OK : cannot_make(run);
    if (!S_ISDIR(existing.st_mode)) return cli_refuse(run, "%s exists and is not a folder", path);
    DIR *listing = opendir(path);
    if (!listing) return cannot_make(run);
    tl_status status = TL_OK;
    bool empty = true;
    for (const char *name = next_name(listing); name && status == TL_OK; name = next_name(listing)) {
        empty = false;
        bool is_own = false;
        status = folder->test(run, path, name, &is_own);
        if (status == TL_OK && !is_own)
            status = cli_refuse(run, "%s holds files that %s did not write, such as %s, so name a new folder",
                                path, run->command->name, name);
    }
    closedir(listing);
    if (status == TL_OK && !empty && !run->force)
        return cli_refuse(run, "%s exists: add --force to replace it", path);
    return status;
}

tl_status cli_begin_folder(cli_run *run, cli_file_test *test, cli_folder *folder)
{
    *folder = (cli_folder){.test = test};
    int length = (int)strnlen(run->output, PATH_MAX);
    while (length > 1 && run->output[length - 1] == '/') length--;
    snprintf(folder->name, sizeof folder->name, "%.*s", length, run->output);
    const char *slash = strrchr(folder->name, '/'), *last = slash ? slash + 1 : folder->name;
    if (strcmp(last, ".") == 0)
        return cli_refuse(run, "the output must be a new folder, not %s", run->output);
    TRY(tl_inputs_check_output(run->inputs, folder->name, &run->error));
    TRY(check_existing(run, folder));
    int needed = snprintf(folder->draft, sizeof folder->draft, "%.*s.tomolith-%d.partial",
                          (int)(last - folder->name), folder->name, getpid());
    errno = ENAMETOOLONG;
    if (needed < PATH_MAX && mkdir(folder->draft, 0777) == 0) return TL_OK;
    folder->draft[0] = '\0';
    return cannot_make(run);
}

cli_path cli_folder_file(const cli_folder *folder, const char *name)
{
    cli_path path;
    snprintf(path.text, sizeof path.text, "%s/%s", folder->draft, name);
    return path;
}

/* The old folder stays whole until the new one has its name. */
tl_status cli_finish_folder(cli_run *run, cli_folder *folder)
{
    cli_path aside;
    snprintf(aside.text, sizeof aside.text, "%s.old", folder->draft);
    TRY(tl_inputs_check_unchanged(run->inputs, &run->error));
    TRY(check_existing(run, folder));
    const bool replaces = access(folder->name, F_OK) == 0;
    if (replaces && rename(folder->name, aside.text) != 0) return cannot_make(run);
    if (rename(folder->draft, folder->name) != 0) {
        const tl_status status = cannot_make(run);
        if (replaces) rename(aside.text, folder->name);
        return status;
    }
    folder->draft[0] = '\0';
    remove_folder(aside.text);
    return TL_OK;
}

void cli_discard_folder(cli_folder *folder)
{
    if (folder->draft[0]) remove_folder(folder->draft);
}
