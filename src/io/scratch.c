#include "io/scratch.h"

#include "core/memory.h"
#include "io/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

tl_status tl_take_scratch(const char *beside, int64_t bytes, tl_scratch *scratch, tl_error *error)
{
    *scratch = (tl_scratch){beside ? NULL : tl_allocate_aligned(bytes, 1, error), 0};
    if (!beside) return scratch->memory ? TL_OK : TL_ERROR_MEMORY;
    char *path = tl_temporary_name(beside, error);
    if (!path) return TL_ERROR_MEMORY;
    const int file = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    /* The room is claimed now, since a full disk would later be a signal. */
    int cause = file < 0 || unlink(path) != 0 ? errno : posix_fallocate(file, 0, bytes);
    void *memory = cause ? NULL : mmap(NULL, (size_t)bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (memory == MAP_FAILED) cause = errno;
    if (file >= 0) close(file);
    free(path);
    if (cause)
        return TL_FAIL(error, TL_ERROR_OUTPUT, "cannot keep %.3g GiB that do not fit in memory beside %s: %s",
                       (double)bytes / 0x1p30, beside, strerror(cause));
    *scratch = (tl_scratch){memory, bytes};
    return TL_OK;
}

void tl_release_scratch(tl_scratch *scratch)
{
    if (scratch->mapped)
        munmap(scratch->memory, (size_t)scratch->mapped);
    else
        free(scratch->memory);
    *scratch = (tl_scratch){0};
}
