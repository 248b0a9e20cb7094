#include "io/output.h"

#include "core/clock.h"
#include "core/numbers.h"
#include "io/path.h"
#include "io/text.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

tl_status tl_write_failure(const char *path, const char *cause, tl_error *error)
{
    return TL_FAIL(error, TL_ERROR_OUTPUT, "%s: the file cannot be written (%s)", path, cause);
}

tl_status tl_output_failure(const tl_output *output, const char *cause, tl_error *error)
{
    return tl_write_failure(output->path, cause, error);
}

tl_status tl_refuse_existing(const char *path, tl_error *error)
{
    return TL_FAIL(error, TL_ERROR_INPUT,
                   "%s already exists; choose another name, or ask to overwrite it (--force)", path);
}

tl_status tl_check_output_name(const char *path, bool overwrite, tl_error *error)
{
    struct stat entry;
    if (stat(path, &entry) == 0 && !S_ISREG(entry.st_mode))
        return TL_FAIL(error, TL_ERROR_INPUT, "%s already exists, and is not a regular file", path);
    return !overwrite && tl_path_exists(path) ? tl_refuse_existing(path, error) : TL_OK;
}

char *tl_temporary_name(const char *path, tl_error *error)
{
    /* Not mkstemp, whose files only their owner may read. The dot hides the name from patterns. */
    uint64_t unique = tl_hash((uint64_t)(tl_now() * 1e9) ^ tl_hash((uint64_t)getpid() ^ (uintptr_t)&unique));
    return tl_new_text(error, "%.*s.tomolith-%016" PRIx64 ".part", tl_folder_length(path), path, unique);
}

/* It takes `temporary`, which is NULL after a failed allocation. */
static tl_status open_temporary(const char *path, char *temporary, int flags, tl_output *output,
                                tl_error *error)
{
    output->path = temporary ? tl_new_text(error, "%s", path) : NULL;
    output->descriptor = output->path ? open(temporary, O_RDWR | O_CLOEXEC | O_NOFOLLOW | flags, 0666) : -1;
    if (output->descriptor < 0) {
        const char *missing = flags & O_CREAT ? "its folder does not exist" : "its draft is gone";
        const char *cause = errno == ENOENT ? missing : strerror(errno);
        free(temporary);
        return output->path ? tl_output_failure(output, cause, error) : TL_ERROR_MEMORY;
    }
    struct statfs system;
    output->in_memory = fstatfs(output->descriptor, &system) == 0 && system.f_type == TMPFS_MAGIC;
    output->temporary = temporary;
    output->is_open = true;
    return TL_OK;
}

tl_status tl_output_open(const char *path, bool overwrite, tl_output *output, tl_error *error)
{
    *output = (tl_output){.overwrite = overwrite};
    TL_TRY(tl_check_output_name(path, overwrite, error));
    return open_temporary(path, tl_temporary_name(path, error), O_CREAT | O_EXCL, output, error);
}

tl_status tl_output_open_at(const char *path, const char *temporary, bool overwrite, bool reopens,
                            tl_output *output, tl_error *error)
{
    *output = (tl_output){.overwrite = overwrite};
    return open_temporary(path, tl_new_text(error, "%s", temporary), reopens ? 0 : O_CREAT | O_TRUNC, output,
                          error);
}

/* Returns errno, or 0. */
static int claim_room(const tl_output *output, int64_t bytes)
{
    /* In memory, claiming pages is much of the cost of writing them, and one thread would pay it all. */
    struct statfs system;
    if (output->in_memory && fstatfs(output->descriptor, &system) == 0)
        return system.f_blocks && (int64_t)system.f_bavail < bytes / system.f_bsize ? ENOSPC : 0;
    /* posix_fallocate would imitate this with slow writes where the file system lacks it. */
    if (fallocate(output->descriptor, 0, 0, bytes) == 0) return 0;
    return errno == ENOSPC || errno == EDQUOT || errno == EFBIG ? errno : 0;
}

tl_status tl_output_reserve(tl_output *output, int64_t bytes, tl_error *error)
{
    struct stat entry;
    int fault = claim_room(output, bytes);
    if (!fault && (fstat(output->descriptor, &entry) != 0 ||
                   (entry.st_size < bytes && ftruncate(output->descriptor, bytes) != 0)))
        fault = errno;
    return fault ? tl_output_failure(output, strerror(fault), error) : TL_OK;
}

tl_status tl_output_write_at(const tl_output *output, int64_t offset, const void *data, int64_t bytes,
                             tl_error *error)
{
    for (int64_t done = 0; done < bytes;) {
        ssize_t wrote =
            pwrite(output->descriptor, (const char *)data + done, (size_t)(bytes - done), offset + done);
        if (wrote >= 0)
            done += wrote;
        else if (errno != EINTR)
            return tl_output_failure(output, strerror(errno), error);
    }
    return TL_OK;
}

tl_status tl_output_write(tl_output *output, const void *data, int64_t bytes, tl_error *error)
{
    output->appended += bytes;
    return tl_output_write_at(output, output->appended - bytes, data, bytes, error);
}

tl_status tl_output_close(tl_output *output, tl_error *error)
{
    if (!output->is_open) return TL_OK;
    output->is_open = false;
    /* Network file systems report a full disk only here. */
    return close(output->descriptor) == 0 ? TL_OK : tl_output_failure(output, strerror(errno), error);
}

static int rename_without_replacing(const char *from, const char *to)
{
    if (renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE) == 0) return 0;
    /* Not every file system has that call. */
    if (!tl_path_exists(to)) return rename(from, to);
    errno = EEXIST;
    return -1;
}

tl_status tl_give_name(const char *temporary, const char *path, bool overwrite, tl_error *error)
{
    if ((overwrite ? rename : rename_without_replacing)(temporary, path) == 0) return TL_OK;
    return errno == EEXIST ? tl_refuse_existing(path, error) : tl_write_failure(path, strerror(errno), error);
}

tl_status tl_output_commit(tl_output *output, tl_error *error)
{
    TL_TRY(tl_output_close(output, error));
    TL_TRY(tl_give_name(output->temporary, output->path, output->overwrite, error));
    tl_output_keep(output);
    return TL_OK;
}

/* Leaves `aside` NULL if there is no old file. */
static tl_status put_old_aside(const tl_output *output, char **aside, tl_error *error)
{
    if (!output->overwrite || !tl_path_exists(output->path)) return TL_OK;
    *aside = tl_temporary_name(output->path, error);
    if (!*aside) return TL_ERROR_MEMORY;
    return rename(output->path, *aside) == 0 ? TL_OK : tl_output_failure(output, strerror(errno), error);
}

/* The old header leaves first and the new one comes last, so that even a kill pairs neither with other data.
 */
tl_status tl_output_commit_pair(tl_output *header, tl_output *data, tl_error *error)
{
    tl_output *const outputs[] = {data, header};
    char *aside[] = {NULL, NULL};
    tl_status status = TL_OK;
    for (int i = 0; i < 2 && status == TL_OK; i++) status = tl_output_close(outputs[i], error);
    for (int i = 1; i >= 0 && status == TL_OK; i--) status = put_old_aside(outputs[i], &aside[i], error);
    for (int i = 0; i < 2 && status == TL_OK; i++) status = tl_output_commit(outputs[i], error);
    if (status != TL_OK && !data->temporary) unlink(data->path);
    for (int i = 0; i < 2; i++) {
        if (aside[i] && status == TL_OK) unlink(aside[i]);
        if (aside[i] && status != TL_OK) rename(aside[i], outputs[i]->path);
        free(aside[i]);
    }
    return status;
}

void tl_output_keep(tl_output *output)
{
    free(output->temporary);
    output->temporary = NULL;
}

void tl_output_free(tl_output *output)
{
    tl_output_close(output, NULL);
    if (output->temporary) unlink(output->temporary);
    free(output->temporary);
    free(output->path);
    *output = (tl_output){0};
}

tl_status tl_save_bytes(const char *path, bool overwrite, const void *data, int64_t bytes, tl_error *error)
{
    tl_output output;
    tl_status status = tl_output_open(path, overwrite, &output, error);
    if (status == TL_OK) status = tl_output_write(&output, data, bytes, error);
    if (status == TL_OK) status = tl_output_commit(&output, error);
    tl_output_free(&output);
    return status;
}
