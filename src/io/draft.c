#include "io/draft.h"

#include "io/output.h"
#include "io/path.h"
#include "io/samples.h"
#include "io/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define LOCK "lock"

char *tl_draft_path(const tl_draft *draft, const char *name, tl_error *error)
{
    return tl_new_text(error, "%s/%s", draft->folder, name);
}

static int open_folder(int parent, const char *name)
{
    return openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

/* Links are removed, and never followed. `spared` has names that spaces separate. */
// NOLINTNEXTLINE(misc-no-recursion)
static void empty_folder(int parent, const char *name, const char *spared)
{
    int folder = open_folder(parent, name);
    DIR *listing = folder >= 0 ? fdopendir(folder) : NULL;
    if (!listing) {
        if (folder >= 0) close(folder);
        return;
    }
    for (const struct dirent *entry; (entry = readdir(listing));) {
        if (tl_word_is_among(entry->d_name, spared) || unlinkat(folder, entry->d_name, 0) == 0) continue;
        empty_folder(folder, entry->d_name, ". ..");
        unlinkat(folder, entry->d_name, AT_REMOVEDIR);
    }
    closedir(listing);
}

/* Looking at a draft and removing it allocate nothing, so that a want of memory neither loses nor leaves one.
 */
typedef struct note_path {
    char text[PATH_MAX + NAME_MAX];
} note_path;

static note_path path_of(const char *folder, const char *name)
{
    note_path path;
    snprintf(path.text, sizeof path.text, "%s/%s", folder, name);
    return path;
}

static void remove_note(const tl_draft *draft, const char *name)
{
    unlink(path_of(draft->folder, name).text);
}

bool tl_draft_has(const tl_draft *draft, const char *name)
{
    return tl_path_exists(path_of(draft->folder, name).text);
}

/* The notes go first, so that a kill leaves nothing that could pass for a draft. */
static void wipe(const tl_draft *draft)
{
    remove_note(draft, TL_DRAFT_LAYOUT);
    remove_note(draft, TL_DRAFT_WHOLE);
    empty_folder(AT_FDCWD, draft->folder, ". .. " LOCK);
}

/* Some network file systems have no locks, and there the job goes on without. */
static bool set_lock(int descriptor, short type)
{
    struct flock range = {.l_type = type, .l_whence = SEEK_SET};
    return fcntl(descriptor, F_OFD_SETLK, &range) == 0 || (errno != EAGAIN && errno != EACCES);
}

/* Every process of a job shares the lock, and a new job must first have it alone. */
static tl_status take_lock(tl_draft *draft, const char *folder, tl_error *error)
{
    const bool joins = draft->role == TL_DRAFT_JOIN;
    const note_path path = path_of(folder, LOCK);
    tl_status status = TL_OK;
    struct stat held, named;
    draft->lock = open(path.text, O_RDWR | O_CLOEXEC | O_NOFOLLOW | (joins ? 0 : O_CREAT), 0666);
    if (draft->lock < 0)
        status = tl_write_failure(draft->output,
                                  joins && errno == ENOENT ? "its folder is not shared with the first process"
                                                           : strerror(errno),
                                  error);
    else if (!set_lock(draft->lock, joins ? F_RDLCK : F_WRLCK) || fstat(draft->lock, &held) != 0 ||
             stat(path.text, &named) != 0 || held.st_ino != named.st_ino || !set_lock(draft->lock, F_RDLCK))
        status = TL_FAIL(error, TL_ERROR_INPUT, "%s is being written by another job", draft->output);
    if (status != TL_OK && draft->lock >= 0) close(draft->lock);
    return status;
}

static tl_status claim(tl_draft *draft, const char *folder, tl_error *error)
{
    if (draft->role != TL_DRAFT_JOIN && mkdir(folder, 0777) != 0 && errno != EEXIST)
        return tl_write_failure(draft->output,
                                errno == ENOENT ? "its folder does not exist" : strerror(errno), error);
    const tl_status status = take_lock(draft, folder, error);
    if (status == TL_ERROR_OUTPUT && draft->role != TL_DRAFT_JOIN) rmdir(folder); /* only if it is empty */
    return status;
}

char *tl_draft_name(const char *output, tl_error *error)
{
    return tl_new_text(error, "%.*s.%s.part", tl_folder_length(output), output, tl_base_name(output));
}

tl_status tl_draft_open(const char *output, tl_draft_role role, tl_draft *draft, tl_error *error)
{
    *draft = (tl_draft){.output = output, .role = role};
    char *folder = role == TL_DRAFT_PRIVATE ? tl_temporary_name(output, error) : tl_draft_name(output, error);
    tl_status status = folder ? claim(draft, folder, error) : TL_ERROR_MEMORY;
    if (status != TL_OK) {
        free(folder);
        return status;
    }
    draft->folder = folder;
    draft->reopened =
        (role == TL_DRAFT_RESUME || role == TL_DRAFT_JOIN) && tl_draft_has(draft, TL_DRAFT_LAYOUT);
    draft->whole = draft->reopened && tl_draft_has(draft, TL_DRAFT_WHOLE);
    if (role != TL_DRAFT_JOIN && !draft->reopened) wipe(draft);
    return TL_OK;
}

tl_status tl_draft_save(const tl_draft *draft, const char *name, const void *data, int64_t bytes,
                        tl_error *error)
{
    return tl_save_bytes(path_of(draft->folder, name).text, true, data, bytes, error);
}

bool tl_draft_load(const tl_draft *draft, const char *name, void *data, int64_t bytes)
{
    return tl_read_file_start(path_of(draft->folder, name).text, data, bytes) == bytes;
}

tl_status tl_draft_load_if_any(const tl_draft *draft, const char *name, void *data, int64_t bytes,
                               tl_error *error)
{
    if (tl_draft_load(draft, name, data, bytes) || !tl_draft_has(draft, name)) return TL_OK;
    return TL_FAIL(error, TL_ERROR_INPUT,
                   "%s cannot be read, so %s cannot be resumed; try again, or start again without resuming",
                   path_of(draft->folder, name).text, draft->output);
}

tl_status tl_draft_sync(const tl_draft *draft, tl_error *error)
{
    return syncfs(draft->lock) == 0 ? TL_OK : tl_write_failure(draft->output, strerror(errno), error);
}

void tl_draft_close(tl_draft *draft, bool keep)
{
    if (!draft->folder) return;
    const bool removes = !keep && draft->role != TL_DRAFT_JOIN;
    if (removes) {
        wipe(draft);
        remove_note(draft, LOCK);
    }
    close(draft->lock);
    if (removes) rmdir(draft->folder);
    free(draft->folder);
    draft->folder = NULL;
}
