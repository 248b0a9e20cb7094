#include "io/formats/tiff.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static tmsize_t read_bytes(thandle_t user, void *data, tmsize_t bytes)
{
    tl_tiff *tiff = user;
    tmsize_t done = 0;
    while (done < bytes) {
        ssize_t got = read(tiff->descriptor, (char *)data + done, (size_t)(bytes - done));
        if (got < 0 && errno != EINTR) tiff->read_fault = errno;
        if (got > 0)
            done += got;
        else if (got == 0 || errno != EINTR)
            break;
    }
    return done;
}

static tmsize_t write_bytes(thandle_t user, void *data, tmsize_t bytes)
{
    (void)user;
    (void)data;
    (void)bytes;
    return -1;
}

static toff_t seek(thandle_t user, toff_t offset, int whence)
{
    return (toff_t)lseek(((tl_tiff *)user)->descriptor, (off_t)offset, whence);
}

static toff_t file_size(thandle_t user)
{
    struct stat entry;
    return fstat(((tl_tiff *)user)->descriptor, &entry) == 0 ? (toff_t)entry.st_size : 0;
}

static int leave_open(thandle_t user)
{
    (void)user;
    return 0;
}

#if TIFFLIB_VERSION >= 20221213 /* 4.5 */

/* Warnings come with no `user`. Returning 1 keeps the message from the process's handlers. */
__attribute__((format(printf, 4, 0))) static int keep_message(TIFF *handle, void *user, const char *module,
                                                              const char *format, va_list arguments)
{
    (void)handle;
    (void)module;
    tl_tiff *tiff = user;
    if (tiff && !tiff->message[0]) vsnprintf(tiff->message, sizeof tiff->message, format, arguments);
    return 1;
}

static TIFF *open_quietly(tl_tiff *tiff, const char *mode)
{
    TIFFOpenOptions *options = TIFFOpenOptionsAlloc();
    if (!options) return NULL;
    TIFFOpenOptionsSetErrorHandlerExtR(options, keep_message, tiff);
    TIFFOpenOptionsSetWarningHandlerExtR(options, keep_message, NULL);
    TIFF *handle = TIFFClientOpenExt("libtiff", mode, tiff, read_bytes, write_bytes, seek, leave_open,
                                     file_size, NULL, NULL, options);
    TIFFOpenOptionsFree(options);
    return handle;
}

#else

/* These versions have only handlers for the whole process, and the default ones print. */
static TIFF *open_quietly(tl_tiff *tiff, const char *mode)
{
    TIFFSetErrorHandler(NULL);
    TIFFSetWarningHandler(NULL);
    return TIFFClientOpen("libtiff", mode, tiff, read_bytes, write_bytes, seek, leave_open, file_size, NULL,
                          NULL);
}

#endif

bool tl_tiff_attach(tl_tiff *tiff, int descriptor)
{
    *tiff = (tl_tiff){.descriptor = descriptor};
    /* m: no mapping, which would crash if the file shrank. c: strips stay as the file has them. */
    tiff->handle = open_quietly(tiff, "rmc");
    return tiff->handle != NULL;
}

void tl_tiff_detach(tl_tiff *tiff)
{
    if (tiff->handle) TIFFClose(tiff->handle);
    tiff->handle = NULL;
}
