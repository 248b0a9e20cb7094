#include "io/output.h"

#include "core/clock.h"
#include "core/numbers.h"
#include "io/path.h"
#include "io/text.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

tl_status tl_output_failure(const tl_output *output, const char *cause, tl_error *error)
{
    return TL_FAIL(error, TL_ERROR_OUTPUT, "%s: the file cannot be written (%s)", output->path, cause);
}

static tl_status refuse_existing(const char *path, tl_error *error)
{
    return TL_FAIL(error, TL_ERROR_INPUT,
                   "%s already exists; choose another name, or ask to overwrite it (--force)", path);
}

tl_status tl_check_output_name(const char *path, bool overwrite, tl_error *error)
{
    struct stat entry;
    if (stat(path, &entry) == 0 && !S_ISREG(entry.st_mode))
        return TL_FAIL(error, TL_ERROR_INPUT, "%s already exists, and is not a regular file", path);
    return !overwrite && tl_path_exists(path) ? refuse_existing(path, error) : TL_OK;
}

tl_status tl_output_open(const char *path, bool overwrite, tl_output *output, tl_error *error)
{
    *output = (tl_output){.overwrite = overwrite};
    TL_TRY(tl_check_output_name(path, overwrite, error));
    output->path = tl_new_text(error, "%s", path);
    if (!output->path) return TL_ERROR_MEMORY;
    /* Not mkstemp, whose files only their owner may read. The dot hides the name from patterns. */
    uint64_t unique = tl_hash((uint64_t)(tl_now() * 1e9) ^ tl_hash((uint64_t)getpid() ^ (uintptr_t)output));
    char *temporary =
        tl_new_text(error, "%.*s.tomolith-%016" PRIx64 ".part", tl_folder_length(path), path, unique);
    if (!temporary) return TL_ERROR_MEMORY;
    output->descriptor = open(temporary, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (output->descriptor < 0) {
        const char *cause = errno == ENOENT ? "its folder does not exist" : strerror(errno);
        free(temporary);
        return tl_output_failure(output, cause, error);
    }
    output->temporary = temporary;
    output->is_open = true;
    return TL_OK;
}

tl_status tl_output_reserve(tl_output *output, int64_t bytes, tl_error *error)
{
    /* posix_fallocate would imitate this with slow writes where the file system lacks it. */
    if (fallocate(output->descriptor, 0, 0, bytes) != 0 &&
        (errno == ENOSPC || errno == EDQUOT || errno == EFBIG))
        return tl_output_failure(output, strerror(errno), error);
    return TL_OK;
}

tl_status tl_output_write(tl_output *output, const void *data, int64_t bytes, tl_error *error)
{
    for (int64_t done = 0; done < bytes;) {
        ssize_t wrote = write(output->descriptor, (const char *)data + done, (size_t)(bytes - done));
        if (wrote >= 0)
            done += wrote;
        else if (errno != EINTR)
            return tl_output_failure(output, strerror(errno), error);
    }
    return TL_OK;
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

tl_status tl_output_commit(tl_output *output, tl_error *error)
{
    TL_TRY(tl_output_close(output, error));
    if ((output->overwrite ? rename : rename_without_replacing)(output->temporary, output->path) != 0)
        return errno == EEXIST ? refuse_existing(output->path, error)
                               : tl_output_failure(output, strerror(errno), error);
    free(output->temporary);
    output->temporary = NULL;
    return TL_OK;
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
