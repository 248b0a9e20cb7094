#include "robustness/faults.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <hdf5.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Null without a sanitizer. */
__attribute__((weak)) void __lsan_disable(void);
__attribute__((weak)) void __lsan_enable(void);

int __wrap_open(const char *path, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    const mode_t mode = flags & O_CREAT ? va_arg(arguments, mode_t) : 0;
    va_end(arguments);
    return ((flags & O_ACCMODE) == O_RDONLY ? FAILS(READING) : FAILS(WRITING)) ? -1 : open(path, flags, mode);
}

FILE *__wrap_fopen(const char *path, const char *mode)
{
    return (*mode == 'r' ? FAILS(READING) : FAILS(WRITING)) ? NULL : fopen(path, mode);
}

DIR *__wrap_opendir(const char *path) { return FAILS(READING) ? NULL : opendir(path); }
ssize_t __wrap_read(int file, void *data, size_t bytes)
{
    return FAILS(READING) ? -1 : read(file, data, bytes);
}

ssize_t __wrap_pread(int file, void *data, size_t bytes, off_t offset)
{
    return FAILS(READING) ? -1 : pread(file, data, bytes, offset);
}

ssize_t __wrap_write(int file, const void *data, size_t bytes)
{
    return FAILS(WRITING) ? -1 : write(file, data, bytes);
}

/* A file without a name is in memory, where no disk is full. */
static bool is_on_disk(int file)
{
    struct stat entry;
    return fstat(file, &entry) == 0 && entry.st_nlink > 0;
}

/* These two stand in for libc's own, so that they would fail for HDF5 too. */

__attribute__((visibility("default"))) ssize_t pwrite(int fd, const void *buf, size_t n, off_t offset)
{
    return is_on_disk(fd) && FAILS(WRITING) ? -1 : syscall(SYS_pwrite64, fd, buf, n, offset);
}

__attribute__((visibility("default"))) int ftruncate(int fd, off_t length)
{
    return is_on_disk(fd) && FAILS(WRITING) ? -1 : (int)syscall(SYS_ftruncate, fd, length);
}

/* HDF5 loses a block of its own if the write with which it opens a file fails. So LeakSanitizer passes over
 * what such a call allocates, and sees all else. A file that we leave open is counted in count_resources. */
hid_t __wrap_H5Fopen(const char *path, unsigned flags, hid_t access)
{
    if (!(flags & H5F_ACC_RDWR) || !is_armed(FAULT_WRITING) || !__lsan_disable)
        return H5Fopen(path, flags, access);
    H5garbage_collect(); /* or it would reuse blocks from other calls, and lend them these */
    __lsan_disable();
    const hid_t file = H5Fopen(path, flags, access);
    __lsan_enable();
    H5garbage_collect();
    return file;
}

/* As on Linux, the descriptor is gone even if this fails. */
int __wrap_close(int file)
{
    const bool writes = (fcntl(file, F_GETFL) & O_ACCMODE) != O_RDONLY;
    return close(file) != 0 || (writes && FAILS(WRITING)) ? -1 : 0;
}

int __wrap_fallocate(int file, int mode, off_t offset, off_t bytes)
{
    return FAILS(WRITING) ? -1 : fallocate(file, mode, offset, bytes);
}

/* Waiting for the disk would only take time. */
int __wrap_fdatasync(int file) { return file < 0 || FAILS(WRITING) ? -1 : 0; }
int __wrap_syncfs(int file) { return __wrap_fdatasync(file); }

int __wrap_mkdir(const char *path, mode_t mode) { return FAILS(WRITING) ? -1 : mkdir(path, mode); }
int __wrap_rename(const char *from, const char *to) { return FAILS(RENAMING) ? -1 : rename(from, to); }

int __wrap_renameat2(int from_folder, const char *from, int to_folder, const char *to, unsigned flags)
{
    return FAILS(RENAMING) ? -1 : renameat2(from_folder, from, to_folder, to, flags);
}
